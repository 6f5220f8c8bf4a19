"""An atlas is a folder: `atlas.json`, and a subfolder of images for each stratum or each outlined skeleton."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.strata import BMI_CLASSES, SEXES, Stratum
from wbdwi.core.version import VERSION
from wbdwi.core.volume import Volume
from wbdwi.formats.images import read_volume, write_volume
from wbdwi.formats.json_files import write_json

FORMAT = 2
INDEX = "atlas.json"
IMAGES = ("high_b", "vcdwi", "adc", "water_fraction")
STATISTICS = ("mean", "sd", "cv", "count")
VOIS = "vois.seg.nrrd"
_STEPS = 50  # of a physique's channels, from 0 to 1
_BUILT_BY = {
    "normal": "`wbdwi atlas build PARTICIPANTS.csv --out DIR`",
    "skeleton": "`wbdwi atlas build --cases DIR --out DIR`",
}


@dataclass(frozen=True)
class Part:
    """The folder of one stratum or one skeleton, and its entry in the index."""

    folder: Path
    entry: dict[str, Any]

    @property
    def stratum(self) -> Stratum:
        return Stratum(self.entry["sex"], self.entry["bmi_class"], float(self.entry["field_strength_t"]))

    @property
    def count(self) -> int:
        return len(self.entry["volunteers"])

    def has(self, name: str) -> bool:
        return self._path(name).is_file()

    def read(self, name: str) -> Volume:
        return read_volume(self._path(name))

    def write(self, name: str, volume: Volume) -> None:
        self._path(name).parent.mkdir(parents=True, exist_ok=True)
        write_volume(volume, self._path(name), compress=volume.array.dtype.kind != "f")

    def read_physique(self) -> dict[str, Volume]:
        stored = {name: self.read(f"physique/{name}") for name in self.entry["physique"]}
        grid = stored["inner"].grid
        return {name: Volume(each.resampled(grid).array / np.float32(_STEPS), grid) for name, each in stored.items()}

    def write_physique(self, physique: Mapping[str, Volume]) -> None:
        self.entry["physique"] = list(physique)
        for name, volume in physique.items():
            self.write(f"physique/{name}", in_steps(volume))

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.nrrd"


@dataclass(frozen=True)
class Atlas:
    folder: Path
    index: dict[str, Any]

    @classmethod
    def open(cls, folder: Path, kind: str) -> Atlas:
        remedy = f"Give a folder that {_BUILT_BY[kind]} wrote."
        try:
            atlas = cls(folder, json.loads((folder / INDEX).read_bytes()))
            if atlas.index["format"] > FORMAT:
                raise InputError(
                    f"The atlas has format {atlas.index['format']}, newer than {FORMAT}.", "Upgrade wbdwi."
                )
            if atlas.index["kind"] != kind:
                raise InputError(f"This is not a {kind} atlas.", remedy)
            atlas._check()
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"The atlas folder has no valid {INDEX}.", remedy) from error
        return atlas

    @property
    def parts(self) -> list[Part]:
        return [Part(self.folder / entry["name"], entry) for entry in self.index["parts"]]

    @property
    def is_simulated(self) -> bool:
        return self.index["simulated"]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.index, sort_keys=True).encode()).hexdigest()

    def write_index(self) -> None:
        write_json(self.folder / INDEX, {"format": FORMAT, "version": VERSION, **self.index})

    def _check(self) -> None:
        is_valid = bool(self.parts) and isinstance(self.index["simulated"], bool) and self.index["format"] in (1, 2)
        for part in self.parts:
            names = (part.entry["name"], *part.entry["physique"])
            is_valid &= all(re.fullmatch(r"\w[\w.-]*", name) for name in names)
            is_valid &= {"inner", "lean", "arms"} <= set(names)
            if self.index["kind"] == "normal":
                is_valid &= part.stratum.sex in SEXES and part.stratum.bmi_class in BMI_CLASSES and part.count > 0
                is_valid &= min(part.entry["b_values"]) >= 0 and isinstance(part.entry["scanner"], dict)
                is_valid &= isinstance(part.entry["distortion_corrected"], bool) and "fit" in self.index["settings"]
                is_valid &= all(0 < part.entry["sd_scale"][image] < 100 for image in ("high_b", "vcdwi"))
        if not is_valid:
            raise ValueError("not an atlas index")


def in_steps(channel: Volume) -> Volume:
    """A physique's channel as it is stored."""
    return channel.with_array(np.rint(np.nan_to_num(channel.array) * _STEPS).clip(-127, 127).astype(np.int8))
