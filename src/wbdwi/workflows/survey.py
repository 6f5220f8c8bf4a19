"""Measuring volunteers in an atlas's space, one at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wbdwi.analysis.moments import Correlation
from wbdwi.analysis.pyramid import coarsened
from wbdwi.analysis.registration.transform import Transform, is_inside, positions, sample
from wbdwi.analysis.student import correlation_p
from wbdwi.analysis.tissue_tables import Measurement
from wbdwi.core.errors import InputError
from wbdwi.core.strata import Stratum
from wbdwi.core.volume import Volume
from wbdwi.formats.atlas import Atlas, Part
from wbdwi.formats.images import write_volume
from wbdwi.formats.participants import Participant
from wbdwi.formats.report.pictures import signed_picture
from wbdwi.workflows.maps import MapSettings
from wbdwi.workflows.scans import body_mask, pyramid_of
from wbdwi.workflows.volunteers import Volunteer, Volunteers

Vois = Sequence[tuple[str, Volume]]
_LEAST_MEASURED_SHARE = 0.5  # of a VOI
_SHOWN_P = 0.05


class Survey:
    def __init__(self, atlas: Atlas, vois: Mapping[str, Vois]) -> None:
        self._parts, self._vois = {part.entry["name"]: part for part in atlas.parts}, vois
        self._reference = cache(lambda name: pyramid_of(self._parts[name].read_physique()))
        self._people: dict[str, int] = {}
        self.volunteers = Volunteers(MapSettings(**atlas.index["settings"]))
        self.measurements: list[Measurement] = []
        self.age_maps: dict[tuple[str, float], AgeMaps] = {}
        for name, drawn in vois.items():
            centres_mm = torch.tensor(np.array([mask.grid.centre_mm for _, mask in drawn]), dtype=torch.float32)
            if not is_inside(self._reference(name).grid, centres_mm).all():
                raise InputError(f"A VOI lies outside the stratum {name}.", "Draw the VOIs on that stratum's images.")

    def add(self, participant: Participant) -> None:
        with self.volunteers.excusing(participant):
            volunteer = self.volunteers.read(participant)
            own, person = volunteer.stratum, self._people.setdefault(participant.subject, participant.line)
            transform_from = cache(lambda name: volunteer.registered_to(self._reference(name)).transform)
            measurements = []
            if self._vois:
                name = _nearest(
                    own, (self._parts[each] for each in self._vois), ("sex", "bmi_class", "field_strength_t")
                )
                who = (participant.line, person, own.sex, participant.age, own.field_strength_t)
                found = _measured(self._vois[name], transform_from(name), volunteer.scan.maps["adc"])
                measurements = [Measurement(*who, *each) for each in found]
            if participant.age is not None:
                name = _nearest(own, self._parts.values(), ("sex", "field_strength_t"))
                transform, key = transform_from(name), (own.sex, own.field_strength_t)
                if key not in self.age_maps:
                    self.age_maps[key] = AgeMaps("{}_{:g}T".format(*key), self._reference(name).channels)
                self.age_maps[key].add(volunteer, transform, participant.age)
            self.measurements += measurements


class AgeMaps:
    """Of one sex at one field strength, whatever their BMI."""

    def __init__(self, name: str, reference: Mapping[str, Volume]) -> None:
        self._name, self._reference, self._grid = name, reference, reference["inner"].grid
        self._sums: dict[str, Correlation] = defaultdict(partial(Correlation, self._grid.shape))
        self._subjects: set[str] = set()

    @property
    def people(self) -> int:
        return len(self._subjects)

    def add(self, volunteer: Volunteer, transform: Transform, age: float) -> None:
        if volunteer.participant.subject in self._subjects:
            return
        self._subjects.add(volunteer.participant.subject)
        maps = volunteer.scan.maps
        body = body_mask(volunteer.body.channels, maps)
        for name in filter(maps.__contains__, ("adc", "fat_fraction")):
            known = body.array & np.isfinite(maps[name].array)
            sums = [body.with_array(each) for each in (np.where(known, maps[name].array, 0), known)]
            grid, coarse = coarsened(sums, self._grid.spacing_mm, 0)
            total, share = transform.pulled_together([Volume(each, grid) for each in coarse], self._grid)
            self._sums[name].add(total.array / np.where(share.array > 0.5, share.array, np.float32(np.nan)), age)
        inside = transform.pulled(body, self._grid).array > 0.5
        self._sums["volume"].add(np.where(inside, transform.volume_ratio(self._grid).array, np.float32(np.nan)), age)

    def write(self, folder: Path) -> dict[str, Any]:
        """Returns a coronal picture of each map, through the spine."""
        (folder / "maps").mkdir(exist_ok=True)
        lean = self._reference["lean"]
        write_volume(lean, folder / "maps" / f"{self._name}_anatomy.nrrd")
        row = int(self._reference.get("spine", lean).array.sum(axis=(0, 2)).argmax())
        grey, pictures = (lean.array[::-1, row].clip(0, 1) * 170).astype(np.uint8), {}
        for name, sums in self._sums.items():
            r, p = sums.r, correlation_p(sums.r, sums.count)
            for letter, array in (("r", r), ("p", p)):
                write_volume(lean.with_array(array), folder / "maps" / f"{self._name}_{name}_{letter}.nrrd")
            pictures[name] = signed_picture(grey, np.where(p < _SHOWN_P, r, 0)[::-1, row])
        height_mm, _, width_mm = self._grid.size_mm.tolist()
        return {"name": self._name, "people": self.people, "pictures": pictures, "aspect": width_mm / height_mm}


def _nearest(stratum: Stratum, parts: Iterable[Part], keys: Sequence[str]) -> str:
    best = max(parts, key=lambda part: (*(part.entry[key] == getattr(stratum, key) for key in keys), part.count))
    return best.entry["name"]


def _measured(vois: Vois, transform: Transform, adc: Volume) -> Iterator[tuple[str, float, float, float]]:
    """Each tissue's volume, and mean and median ADC, on the volunteer's own voxels. Left and right are pooled."""
    values: dict[str, list[np.ndarray]] = defaultdict(list)
    for tissue, mask in vois:
        drawn = torch.from_numpy(mask.grid.to_patient(np.argwhere(mask.array))).float()
        index = adc.grid.to_index(transform.to_moving(drawn).numpy())
        start = np.floor(index.min(axis=0)).astype(int) - 2
        window = adc.grid.window(start, (np.ceil(index.max(axis=0)) + 3 - start).tolist())
        padded = mask.grid.window((-1, -1, -1), np.add(mask.grid.shape, 2).tolist())
        share = torch.from_numpy(mask.resampled(padded).array)[None].float()
        inside = sample(share, padded, transform.to_fixed(positions(window)))[0].numpy() >= 0.5
        values[tissue].append(adc.resampled(window, fill=np.nan).array[inside])
    for tissue, each in values.items():
        pooled = np.concatenate(each).astype(float)
        if (known := pooled[np.isfinite(pooled)]).size > _LEAST_MEASURED_SHARE * pooled.size:
            yield tissue, known.size * adc.grid.voxel_ml, float(known.mean()), float(np.median(known))
