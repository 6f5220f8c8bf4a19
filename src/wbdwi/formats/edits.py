"""A case's `edited/` folder: corrected masks, and beside each the corrections that it was made from.

The mask is the record. Its corrections count only while they carry its hash, so a mask that was replaced from outside,
or saved just before a crash, is taken as it stands.
"""

import hashlib
import json
import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from wbdwi.core.atomic import replacing
from wbdwi.core.correction import Correction
from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.images import image_stem
from wbdwi.formats.segmentations import EDITABLE_MASKS, MASK_NAMES, read_mask, write_mask


def mask_digest(mask: Volume | None) -> str | None:
    return None if mask is None else hashlib.sha256(np.ascontiguousarray(mask.array).data).hexdigest()


@dataclass(frozen=True)
class Edits:
    folder: Path

    def read_masks(self, grid: Grid, names: Collection[str] = MASK_NAMES) -> dict[str, Volume]:
        """By name. Any image format and letter case will do; a mask that would be passed over is refused."""
        paths: dict[str, Path] = {}
        for name, path in self._mask_files():
            if name not in EDITABLE_MASKS or name in paths:
                raise InputError(
                    f"It is not clear what edited/{path.name} corrects.",
                    f"Keep one file each there, named {' or '.join(f'{each}.seg.nrrd' for each in EDITABLE_MASKS)}.",
                )
            paths[name] = path
        return {name: read_mask(path, grid) for name, path in paths.items() if name in names}

    def read_corrections(self, masks: dict[str, Volume]) -> dict[str, Correction]:
        """For those of `masks` that have them."""
        corrections = {}
        for name, mask in masks.items():
            with suppress(FileNotFoundError, ValueError, TypeError, KeyError):  # the mask holds every edit even so
                stored = json.loads(self._corrections_path(name).read_bytes())
                if self._mask_path(name).is_file() and stored["mask_sha256"] == mask_digest(mask):
                    added, removed = (_from_runs(stored[key], mask.grid) for key in ("added", "removed"))
                    corrections[name] = Correction(added, removed, stored["threshold"] and float(stored["threshold"]))
        return corrections

    def write(self, name: str, mask: Volume, correction: Correction) -> None:
        self.folder.mkdir(exist_ok=True)
        with replacing(self._mask_path(name), flush=True) as temporary:
            write_mask(mask, name, temporary)
        stored = {
            "mask_sha256": mask_digest(mask),
            "threshold": correction.threshold,
            "added": np.stack(correction.added.runs()).tolist(),
            "removed": np.stack(correction.removed.runs()).tolist(),
        }
        with replacing(self._corrections_path(name)) as temporary:
            temporary.write_text(json.dumps(stored), encoding="utf-8")

    def delete(self, name: str) -> None:
        for path in (self._mask_path(name), self._corrections_path(name)):
            path.unlink(missing_ok=True)

    def stamps(self) -> dict[str, list[tuple[str, int, int]]]:
        """For each mask, something that changes when someone writes it."""
        return {
            name: [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in self._files_of(name)]
            for name in EDITABLE_MASKS
        }

    def set_aside(self, name: str) -> None:
        """Move this mask into `replaced/`, where it no longer counts but is not lost."""
        if self._files_of(name):
            shelf = self.folder / "replaced" / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
            shelf.mkdir(parents=True)  # not `mkdtemp`, whose folders colleagues cannot open
            for part in self.folder.iterdir():  # a header may keep its voxels in a second file
                if part.name.lower().startswith(f"{name}."):
                    part.rename(shelf / part.name)

    def _files_of(self, name: str) -> list[Path]:
        return [path for each, path in self._mask_files() if each == name]

    def _mask_files(self) -> list[tuple[str, Path]]:
        stems = ((image_stem(path), path) for path in sorted(self.folder.glob("[!.]*")))
        return [(stem.lower().removesuffix(".seg"), path) for stem, path in stems if stem is not None]

    def _mask_path(self, name: str) -> Path:
        return self.folder / f"{name}.seg.nrrd"

    def _corrections_path(self, name: str) -> Path:
        return self.folder / f"{name}.corrections.json"


def _from_runs(stored: list[list[int]], grid: Grid) -> Voxels:
    starts, lengths = np.array(stored, np.intp)
    if (np.append(starts, np.prod(grid.shape)) < np.append(0, starts + lengths)).any():
        raise ValueError("The runs overlap or leave the image.")
    return Voxels.from_runs(starts, lengths, grid)
