"""The case folder: the record of one exam's maps, masks and results."""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from wbdwi.core.atomic import ANOTHER_FOLDER, replacing, staging_in
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam, Identity
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.edits import Edits
from wbdwi.formats.images import read_volume, write_volume
from wbdwi.formats.json_files import write_json
from wbdwi.formats.masks.files import first_word
from wbdwi.formats.provenance import is_whole
from wbdwi.formats.segmentations import EDITABLE_MASKS, MASK_NAMES, read_mask, write_mask

FORMAT = 1
RESULTS, REPORT, LESION_TABLE = "results.json", "report.html", "lesions.csv"
CANDIDATE_TABLE = "candidates.csv"
PROVENANCE, IDENTITY = "provenance.json", "identity.json"
_COMPUTED = ("maps", "auto", LESION_TABLE, CANDIDATE_TABLE, REPORT, IDENTITY)


class OtherExamError(InputError):
    """The folder is the case of other images."""


def is_case(folder: Path) -> bool:
    return (folder / PROVENANCE).is_file() and (folder / "maps").is_dir()


def find_cases(folders: Iterable[Path]) -> list[Case]:
    """The finished ones, at any depth."""
    found = []
    for folder in folders:
        if not folder.is_dir():
            raise InputError("A folder of cases does not exist.", "Check its spelling.")
        found += [path.parent.resolve() for path in sorted(folder.rglob(PROVENANCE)) if _is_shown(path.parent)]
    return [case for case in map(Case, dict.fromkeys(found)) if case.is_complete]


def _damaged(name: str) -> InputError:
    return InputError(f"The case's {name} is damaged.", "Analyse the exam into a new folder, and copy edited/ there.")


def _is_shown(folder: Path) -> bool:
    return is_case(folder) and not folder.resolve().name.startswith(".")  # as a job's staging is


@dataclass(frozen=True)
class Case:
    """Reads and writes a case's files."""

    folder: Path

    @classmethod
    def open(cls, folder: Path) -> Case:
        case = cls(folder)
        if (folder / PROVENANCE).is_file() and not case.is_complete:
            case.clear_up()
        if not (folder / PROVENANCE).is_file():
            raise InputError(
                "The folder is not a case.", "Give a folder that `wbdwi analyze`, `maps` or `marrow` wrote."
            )
        if not case.is_complete:
            raise InputError(
                "The last run on this case did not finish.", "Run `wbdwi analyze` or `marrow` on it again."
            )
        if changed := case.overwritten_masks():
            try:
                with case.staged():  # which moves them into `edited/`
                    pass
            except InputError as error:
                cause = f"auto/{changed[0].name} was changed after the analysis. {error.cause}"
                raise InputError(cause, error.remedy) from error
        return case

    @property
    def is_complete(self) -> bool:
        return (self.folder / RESULTS).is_file()

    @property
    def edits(self) -> Edits:
        return Edits(self.folder / "edited")

    @property
    def has_edits(self) -> bool:
        return any(self.edits.stamps().values()) or bool(self.overwritten_masks())

    def provenance_for(self, exam: Exam, fingerprint: str) -> dict[str, Any] | None:
        """What an earlier run recorded, or None if there was none. Refuses a folder that is not this exam's."""
        if (self.folder / PROVENANCE).is_file():
            provenance = self.read_provenance()
            is_of_dixon = "maps" not in provenance and provenance["fingerprint"] != fingerprint  # DWI was added since
            if provenance["fingerprint"] != (exam.fingerprint_without_dwi() if is_of_dixon else fingerprint):
                raise OtherExamError("The output folder is the case of another exam.", ANOTHER_FOLDER)
            self._refuse_changed_masks_without_a_copy()
            return provenance
        if self.folder.is_file():
            raise InputError("The output path is a file.", ANOTHER_FOLDER)
        for name in (*_COMPUTED, RESULTS):
            if (self.folder / name).exists():
                raise InputError(f"The output folder is not a case, and its {name} would be replaced.", ANOTHER_FOLDER)
        return None

    def read_provenance(self) -> dict[str, Any]:
        provenance = self.read_json(PROVENANCE)
        if not isinstance(provenance.get("format"), int) or "fingerprint" not in provenance:
            raise InputError(f"The folder's {PROVENANCE} is not that of a case.", ANOTHER_FOLDER)
        if provenance["format"] > FORMAT:
            raise InputError(f"The case has format {provenance['format']}, newer than {FORMAT}.", "Upgrade wbdwi.")
        if not is_whole(provenance):
            raise _damaged(PROVENANCE)
        return provenance

    def write_provenance(self, provenance: dict[str, Any]) -> None:
        """Call it after the maps and masks are written, since it lists them. Files that it lists already are kept."""
        written = (path.relative_to(self.folder).as_posix() for path in self.folder.glob("*/*.nrrd"))
        files = sorted({*written, *provenance.get("files", ())})
        self.write_json(PROVENANCE, {"format": FORMAT, **provenance, "files": files})

    def read_identity(self) -> Identity:
        """An empty one if there is none: a case is shared by deleting its identity."""
        named = self.read_json(IDENTITY) if (self.folder / IDENTITY).exists() else {}
        return Identity(**{each.name: str(named.get(each.name, "")) for each in fields(Identity)})

    def read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except (ValueError, TypeError) as error:
            raise _damaged(name) from error

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        write_json(self.folder / name, content)

    def has_map(self, name: str) -> bool:
        return self.map_path(name).is_file()

    def read_map(self, name: str) -> Volume:
        return read_volume(self.map_path(name))

    def write_map(self, name: str, volume: Volume, *, compress: bool = False) -> None:
        self.map_path(name).parent.mkdir(exist_ok=True)
        write_volume(volume, self.map_path(name), compress=compress)

    def read_automatic_mask(self, name: str, grid: Grid) -> Volume:
        return read_mask(self._copy_path(name) if self.has_copy_of(name) else self._automatic_path(name), grid)

    def write_automatic_mask(self, name: str, mask: Volume) -> None:
        """With a copy in `maps/`, since a reader who opens the mask in an editor may well save over it."""
        for path in (self._automatic_path(name), self._copy_path(name)):
            path.parent.mkdir(exist_ok=True)
        write_mask(mask, name, self._automatic_path(name))
        shutil.copyfile(self._automatic_path(name), self._copy_path(name))

    def has_copy_of(self, name: str) -> bool:
        """A case of version 0.1 keeps no copy of its automatic masks."""
        return self._copy_path(name).is_file()

    def overwritten_masks(self) -> list[Path]:
        """The files of `auto/` that someone has saved over."""
        paths = {self._automatic_path(name): self._copy_path(name) for name in EDITABLE_MASKS if self.has_copy_of(name)}
        return [path for path, copy in paths.items() if path.is_file() and path.read_bytes() != copy.read_bytes()]

    def read_edited_masks(
        self,
        grid: Grid,
        names: Collection[str] = MASK_NAMES,
        *,
        identity: Identity | None = None,
        image: Volume | None = None,
    ) -> dict[str, Volume]:
        """They are checked against the patient's `identity` and an `image` of the body: by default the case's S0."""
        identity = identity or self.read_identity()
        return self.edits.read_masks(grid, names, identity, lambda: image or self.read_map("s0"))

    @contextmanager
    def staged(self) -> Iterator[Case]:
        """A case to write into, whose files move into this one only if the block succeeds.

        If it holds a provenance, computed files that it does not list are removed. `results.json` is then taken away
        first and put back last, so a case that has one is whole. Read the case within the block: no other job can
        write to it then.
        """
        with staging_in(self.folder, self._take_from) as staging:
            self._keep_overwritten_masks()
            stamps = self.edits.stamps()
            yield Case(staging)
            if stamps != self.edits.stamps() or self.overwritten_masks():
                raise InputError("The case's masks were edited while the job ran.", "Run it again.")
            # At once, since a later job that finished the move might overwrite a newer correction.
            for path in sorted(Case(staging).edits.folder.glob("*")):
                path.replace(self.edits.folder / path.name)

    def clear_up(self) -> None:
        """Clear away what a killed job left, or move in what it had finished, unless another is at work."""
        with suppress(InputError), staging_in(self.folder, self._take_from):
            pass

    def _keep_overwritten_masks(self) -> None:
        """They are the reader's corrections, so they move into `edited/`, and the automatic ones are put back."""
        for path in self.overwritten_masks():
            if self.edits.stamps()[name := first_word(path)]:
                raise InputError(
                    f"Both auto/{path.name} and edited/ hold a reader's {name}.",
                    "Keep the one that is to count in edited/, and move the other out of the case.",
                )
            self.edits.folder.mkdir(exist_ok=True)
            path.rename(self.edits.folder / path.name)
            with replacing(path) as temporary:
                shutil.copyfile(self._copy_path(name), temporary)

    def _refuse_changed_masks_without_a_copy(self) -> None:
        """In such a case, only the volumes in its results can tell that a reader has saved over a mask."""
        for name in EDITABLE_MASKS if self.is_complete else ():
            path = self._automatic_path(name)
            if self.has_copy_of(name) or not path.is_file():
                continue
            figures, grid = self.read_json(RESULTS).get(name, {}), self._grid_of(name)
            volume_ml = Voxels.of(read_mask(path, grid)).volume_ml
            if (
                figures.get("mask") == "auto"
                and abs(volume_ml - figures.get("tdv_ml", figures.get("volume_ml"))) > 1e-4
            ):
                raise InputError(
                    f"auto/{path.name} was changed after the analysis, and this job would overwrite it.",
                    "Move it into edited/ if it is a correction, or else delete it. Then run the job again.",
                )

    def _grid_of(self, name: str) -> Grid:
        return self.read_map("adc" if name in MASK_NAMES else f"{name}_probability").grid

    def _shelve_masks_without_a_copy(self, staging: Case) -> None:
        """Nothing proves that they are not a reader's."""
        for name in EDITABLE_MASKS:
            path = self._automatic_path(name)
            shelved = path.parent / "earlier" / path.name
            if staging.has_copy_of(name) and path.is_file() and not (self.has_copy_of(name) or shelved.exists()):
                shelved.parent.mkdir(exist_ok=True)
                path.rename(shelved)

    def _take_from(self, staging: Path) -> None:
        if (staging / PROVENANCE).exists():
            (self.folder / RESULTS).unlink(missing_ok=True)
            self._shelve_masks_without_a_copy(Case(staging))
            self._remove_computed_files(kept=Case(staging).read_provenance()["files"])
            self.edits.folder.mkdir(exist_ok=True)
            (staging / PROVENANCE).replace(self.folder / PROVENANCE)
        for path in sorted(staging.rglob("*"), key=lambda path: path.name == RESULTS):
            target = self.folder / path.relative_to(staging)
            if path.is_dir():
                target.mkdir(exist_ok=True)
            else:
                path.replace(target)

    def _remove_computed_files(self, kept: list[str]) -> None:
        """Only those that the last run listed: a user's own files stay, wherever they were put."""
        listed = self.read_provenance()["files"] if (self.folder / PROVENANCE).exists() else []
        (self.folder / LESION_TABLE).unlink(missing_ok=True)
        if "maps/candidates.nrrd" in listed:
            (self.folder / CANDIDATE_TABLE).unlink(missing_ok=True)
        for path in [*self.folder.glob("maps/*"), *self.folder.glob("auto/*")]:
            if path.relative_to(self.folder).as_posix() in set(listed) - set(kept):
                path.unlink(missing_ok=True)

    def map_path(self, name: str) -> Path:
        return self.folder / "maps" / f"{name}.nrrd"

    def _copy_path(self, name: str) -> Path:
        return self.map_path(f"{name}_as_found")

    def _automatic_path(self, name: str) -> Path:
        return self.folder / "auto" / f"{name}.seg.nrrd"
