"""A case's marrow maps and masks, and the numbers that follow from them. They lie on the Dixon images' own grid."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from wbdwi.analysis.marrow_statistics import marrow_statistics, no_marrow_statistics
from wbdwi.core.correction import Correction
from wbdwi.core.exam import Notice
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.case import Case
from wbdwi.formats.segmentations import MARROW

DROPPED_MARROW = "dropped_marrow"  # in a provenance, once the Dixon images are no longer those of its marrow
_NEEDED_MAPS = ("image", "probability", "regions", "votes", "fat_fraction")


def is_marrow_file(path: str) -> bool:
    """Of a path in a provenance's list."""
    return path.rpartition("/")[2].startswith(MARROW)


@dataclass(frozen=True, eq=False)
class MarrowReview:
    record: dict[str, Any]  # the provenance's section
    maps: dict[str, Volume]  # by file name, less `marrow_`
    automatic: Volume
    edited: Volume | None = None
    correction: Correction | None = None
    files: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, case: Case) -> MarrowReview | None:
        """None unless the folder holds a finished marrow run."""
        provenance = case.read_provenance() if case.is_complete else {}
        if MARROW not in provenance:
            return None
        files = list(filter(is_marrow_file, provenance["files"]))
        maps = {name: case.read_map(f"marrow_{name}") for name in _NEEDED_MAPS if f"maps/marrow_{name}.nrrd" in files}
        grid = maps["probability"].grid
        edited = case.read_edited_masks(grid, (MARROW,), image=maps["image"])
        correction = case.edits.read_corrections(edited).get(MARROW)
        automatic = case.read_automatic_mask(MARROW, grid)
        return cls(provenance[MARROW], maps, automatic, edited.get(MARROW), correction, files)

    @property
    def mask(self) -> Volume | None:
        """The one that numbers may rest on: a reader's, or the automatic one unless it is in doubt."""
        return self.edited or (None if self.record["doubt"] else self.automatic)

    @property
    def notices(self) -> list[Notice]:
        message = (
            f"No reliable marrow was found ({self.record['doubt']}), so there are no marrow figures. Check that these "
            "are Dixon images of a body. If they are, correct the mask, in Slicer or as edited/marrow.seg.nrrd."
        )
        doubt = [] if self.mask else [Notice("marrow-unreliable", message)]
        return doubt + [Notice(**each) for each in self.record["warnings"]]

    @cached_property
    def section(self) -> dict[str, Any]:
        """Of `results.json`."""
        about = {"contrasts": self.record["contrasts"], "passes": self.record["passes"]}
        if self.mask is None:
            return {**no_marrow_statistics(), "mask": None, **about}
        settled = None if self.edited else Voxels.none(self.mask.grid)
        if self.correction is not None and self.correction.threshold is None:
            settled = self.correction.added | self.correction.removed
        maps, passes = self.maps, self.record["passes"]
        figures = marrow_statistics(
            Voxels.of(self.mask), maps.get("fat_fraction"), maps["regions"], maps["votes"], passes, settled
        )
        return {**figures, "mask": "edited" if self.edited else "auto", **about}
