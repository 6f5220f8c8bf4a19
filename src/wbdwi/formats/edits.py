"""A case's `edited/` folder: corrected masks, and beside each the corrections that it was made from.

The mask is the record. Its corrections count only while they carry its hash, so a mask that was replaced from outside,
or saved just before a crash, is taken as it stands.
"""

import hashlib
import json
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from wbdwi.core.atomic import replacing
from wbdwi.core.correction import Correction
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Identity
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.images import image_stem
from wbdwi.formats.masks.choosing import mask_among
from wbdwi.formats.masks.files import entries_of, first_word, possible_masks
from wbdwi.formats.masks.plausibility import require_plausible
from wbdwi.formats.masks.reader import read_segments
from wbdwi.formats.segmentations import EDITABLE_MASKS, MASK_NAMES, write_mask

_REPLACED, _CORRECTIONS = "replaced", ".corrections.json"


def mask_digest(mask: Volume | None) -> str | None:
    return None if mask is None else hashlib.sha256(np.ascontiguousarray(mask.array).data).hexdigest()


@dataclass(frozen=True)
class Edits:
    folder: Path

    def read_masks(
        self, grid: Grid, names: Collection[str], identity: Identity, image: Callable[[], Volume]
    ) -> dict[str, Volume]:
        """By name. Whatever else in the folder may be a mask is refused, never passed over.

        A mask from another program is checked against the case's `identity`, and against its `image` of the body.
        """
        paths = {name: path for name, path in self._paths().items() if name in names}
        segments = {name: read_segments(path, grid, identity) for name, path in paths.items()}
        for name in set(names) - paths.keys():  # one segmentation may hold both the skeleton and the lesions
            for other in list(segments):
                if any(each.meaning == name for each in segments[other]):
                    paths[name] = paths[other]
                    segments[name] = [each for each in segments[other] if each.meaning in MASK_NAMES]
        masks = {name: mask_among(segments[name], name, grid, path.name).mask() for name, path in paths.items()}
        if from_elsewhere := sorted(masks.keys() - self.read_corrections(masks).keys()):
            body = image().resampled(grid)
            for name in from_elsewhere:
                require_plausible(masks[name], name, body, paths[name].name)
        return masks

    def names(self) -> list[str]:
        return list(self._paths())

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
        stamps = {}
        for name in EDITABLE_MASKS:
            parts = [part for part in self._parts_of(name) if part != self._corrections_path(name)]
            files = sorted(file for part in parts for file in (part.rglob("*") if part.is_dir() else [part]))
            stamps[name] = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return stamps

    def set_aside(self, name: str) -> None:
        """Move this mask into `replaced/`, where it no longer counts but is not lost."""
        if parts := self._parts_of(name):
            shelf = self.folder / _REPLACED / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
            shelf.mkdir(parents=True)  # not `mkdtemp`, whose folders colleagues cannot open
            for part in parts:
                part.rename(shelf / part.name)

    def _parts_of(self, name: str) -> list[Path]:
        """Nothing unless there is such a mask. A header may keep its voxels in a second file."""
        is_there = name in map(first_word, self._entries())
        return [path for path in entries_of(self.folder) if is_there and first_word(path) == name]

    def _entries(self) -> list[Path]:
        return [path for path in possible_masks(self.folder) if path.name != _REPLACED]

    def _paths(self) -> dict[str, Path]:
        paths: dict[str, Path] = {}
        for path in self._entries():
            name = first_word(path)
            is_variant = (image_stem(path) or name).lower() not in (name, f"{name}.seg")  # as lesions.old.nrrd is
            if name not in EDITABLE_MASKS or name in paths or is_variant:
                raise InputError(
                    f"It is not clear what edited/{path.name} corrects.",
                    "Keep one file or folder there for each mask, named lesions, skeleton or marrow, such as "
                    "lesions.seg.nrrd or lesions.dcm. Move anything else out.",
                )
            paths[name] = path
        for path in entries_of(self.folder):  # a list of points, say, in place of the mask
            name, is_ours = first_word(path), path.name.endswith(_CORRECTIONS)
            if name in EDITABLE_MASKS and not is_ours and (path.is_file() or entries_of(path)):
                paths.setdefault(name, path)
        return paths

    def _mask_path(self, name: str) -> Path:
        return self.folder / f"{name}.seg.nrrd"

    def _corrections_path(self, name: str) -> Path:
        return self.folder / f"{name}{_CORRECTIONS}"


def _from_runs(stored: list[list[int]], grid: Grid) -> Voxels:
    starts, lengths = np.array(stored, np.intp)
    if (np.append(starts, np.prod(grid.shape)) < np.append(0, starts + lengths)).any():
        raise ValueError("The runs overlap or leave the image.")
    return Voxels.from_runs(starts, lengths, grid)
