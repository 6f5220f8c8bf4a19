"""An exam's maps, from the exam or from its case, and the physique that registration matches."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wbdwi.analysis.physique import dixon_channels, dwi_channels, network_channels, physique
from wbdwi.core.volume import Volume
from wbdwi.formats.case import Case, is_case
from wbdwi.formats.exam_reader import read_exam
from wbdwi.workflows.maps import MapSettings, compute_maps
from wbdwi.workflows.review import high_b_name

if TYPE_CHECKING:
    from wbdwi.analysis.registration.fitting import Pyramid
    from wbdwi.models.inference import Segmenter
    from wbdwi.models.prediction import Prediction

_MAPS = ("vcdwi", "stations", "water", "fat", "fat_fraction", "water_fraction", "s0_matched", "high_b_matched", "t")
_LEAST_DIXON_COVERAGE = 0.8  # of the body that the DWI shows


@dataclass(frozen=True, eq=False)
class Scan:
    maps: dict[str, Volume]
    provenance: dict[str, Any]

    @classmethod
    def read(cls, path: Path, settings: MapSettings) -> Scan:
        """A case keeps the settings that it was made with."""
        if not is_case(path):
            exam = read_exam(path)
            computed = compute_maps(exam, settings)
            return cls(computed.volumes, {"fingerprint": exam.fingerprint(), **computed.provenance})
        case = Case.open(path)
        provenance, adc = case.read_provenance(), case.read_map("adc")
        names = ("s0", high_b_name(provenance), *filter(case.has_map, _MAPS))
        return cls({"adc": adc, **{name: case.read_map(name).resampled(adc.grid) for name in names}}, provenance)

    @property
    def is_simulated(self) -> bool:
        return bool(self.provenance["exam"]["simulated"])

    @property
    def is_distortion_corrected(self) -> bool:
        return any(each is not None for each in self.provenance["maps"].get("distortions_mm", ()))

    def image(self, name: str) -> Volume:
        return self.maps[high_b_name(self.provenance) if name == "high_b" else name]

    def seen_by(self, model: Segmenter) -> Prediction:
        return model.predict(
            self.maps["adc"], self.maps.get("s0_matched", self.maps["s0"]), self.maps.get("fat_fraction")
        )


def pyramid_of(channels: Mapping[str, Volume]) -> Pyramid:
    from wbdwi.analysis.registration.fitting import Pyramid  # torch is loaded only once the input has been accepted
    from wbdwi.models.devices import best_device

    device = best_device()
    return Pyramid(channels, device) if device.type == "cuda" else Pyramid(channels)  # MPS lacks some sampling modes


def physique_of(maps: Mapping[str, Volume], said: Prediction | None) -> dict[str, Volume]:
    stations = maps["stations"]
    grid, channels = dwi_channels(maps["adc"], maps["s0"], stations.with_array(stations.array > 0))
    if "water" in maps and "fat" in maps:
        of_dixon = dixon_channels(maps["water"], maps["fat"])[1]
        if of_dixon["known"][channels["inner"]].mean() >= _LEAST_DIXON_COVERAGE:
            channels |= of_dixon
    if said is None:
        return physique(grid, channels)
    names = [name for name in ("skeleton", "muscle", "canal", "organs") if said.has(name)]
    probabilities = {name: said.coarse(name).contiguous().float().sigmoid_().numpy() for name in names}
    regions = said.coarse_regions().numpy() if said.has_regions else None
    return physique(grid, channels | network_channels(probabilities, regions, said.grid))


def body_mask(channels: Mapping[str, Volume], maps: Mapping[str, Volume]) -> Volume:
    """On the maps' grid, and without the arms. On DWI alone it ends where the subcutaneous fat begins."""
    body, stations = channels.get("body", channels["inner"]), maps["stations"]
    kept = body.with_array(np.minimum(body.array, 1 - channels["arms"].array) > 0.5).resampled(stations.grid)
    return kept.with_array(kept.array & (stations.array > 0))
