"""All that is said of one lesion mask: its lesions, its diffuse disease, its pattern, and what was left out of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from wbdwi.analysis.anatomy import disease_by_region
from wbdwi.analysis.candidates import Candidate, Reason, candidates_in, still_open
from wbdwi.analysis.pattern import Disease, micronodular_ml, pattern_of, split_disease
from wbdwi.analysis.places import Place, Places
from wbdwi.analysis.statistics import LesionRow, lesion_rows
from wbdwi.core.correction import Correction
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

_SOFT_TISSUE_KINDS = {Reason.NODE: "node", Reason.VISCUS: "viscus"}


@dataclass(frozen=True, eq=False)
class Landmarks:
    """What an analysis knows of an exam, whatever a reader does to its masks."""

    maps: Mapping[str, Volume]  # `adc`; and `regions`, `bones`, `marks`, `candidates` and `fat_fraction` if it has them
    automatic_skeleton: Voxels
    is_lymphoma: bool = False

    @property
    def regions(self) -> Volume | None:
        """The regions are bones, so they say nothing of lymphoma."""
        return None if self.is_lymphoma else self.maps.get("regions")

    @property
    def bone_disease_marks(self) -> Volume | None:
        """None where the pattern cannot be told: in lymphoma, and with a model that does not name bones."""
        return None if self.is_lymphoma else self.maps.get("marks")

    @cached_property
    def places(self) -> Places | None:
        return Places(self.maps["bones"], self.maps["marks"]) if "bones" in self.maps else None

    @cached_property
    def micronodular_ml(self) -> float:
        return micronodular_ml(marks) if (marks := self.bone_disease_marks) else 0.0

    @cached_property
    def candidates(self) -> list[Candidate]:
        return candidates_in(self.maps["candidates"]) if "candidates" in self.maps else []


@dataclass(frozen=True, eq=False)
class Inventory:
    """Each part is computed when it is first asked for."""

    landmarks: Landmarks
    skeleton: Voxels
    lesions: Voxels  # all of TDV
    correction: Correction | None = None  # the reader's, of the lesions

    @cached_property
    def disease(self) -> Disease:
        marks, studded_ml = self.landmarks.bone_disease_marks, self.landmarks.micronodular_ml
        return split_disease(self.lesions, marks, is_micronodular=studded_ml > 0)

    @cached_property
    def diffuse_by_region(self) -> dict[str, Voxels]:
        """The regions that have some, from the head down."""
        regions, diffuse = self.landmarks.regions, self.disease.diffuse
        found = disease_by_region(diffuse, regions) if regions else {"other": diffuse}
        return {name: part for name, part in found.items() if part}

    @cached_property
    def pieces(self) -> list[Voxels]:
        """What a reader picks or removes as one: each focal lesion, and then each region's diffuse disease."""
        return [*self.disease.focal, *self.diffuse_by_region.values()]

    @cached_property
    def pattern(self) -> str | None:
        """`normal`, `focal`, `diffuse`, `focal on diffuse` or `micronodular`; None where it cannot be told."""
        if (marks := self.landmarks.bone_disease_marks) is None:
            return None
        is_cleared = self.correction is not None and bool(self.correction.removed) and not self.lesions
        return pattern_of(self.disease, marks, 0.0 if is_cleared else self.landmarks.micronodular_ml)

    @cached_property
    def rows(self) -> list[LesionRow]:
        """The focal lesions, as in `lesions.csv`."""
        return self.rows_of(self.disease.focal)

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Those that the reader has neither put into TDV nor dismissed."""
        dismissed = Voxels.none(self.lesions.grid) if self.correction is None else self.correction.removed
        return still_open(self.landmarks.candidates, self.lesions, dismissed)

    @property
    def soft_tissue(self) -> dict[str, list[Voxels]]:
        """The candidates that are `nodes`, and those that are `viscera`; nothing if they were not looked for."""
        reasons = {"nodes": Reason.NODE, "viscera": Reason.VISCUS} if self.landmarks.bone_disease_marks else {}
        return {name: [each.voxels for each in self.candidates if each.reason == why] for name, why in reasons.items()}

    @cached_property
    def candidate_rows(self) -> list[LesionRow]:
        """A row for each of `candidates`. The regions are bones, so a node or an organ has none."""
        rows = self.rows_of([each.voxels for each in self.candidates])
        kinds = [_SOFT_TISSUE_KINDS.get(each.reason) for each in self.candidates]
        return [replace(row, kind=kind, region=None) if kind else row for row, kind in zip(rows, kinds, strict=True)]

    def rows_of(self, findings: Sequence[Voxels]) -> list[LesionRow]:
        landmarks = self.landmarks
        if landmarks.places:
            places = [landmarks.places.of(each, self._added_bone) for each in findings]
        else:
            places = [Place(None if landmarks.is_lymphoma else "bone")] * len(findings)
        maps = landmarks.maps
        return lesion_rows(maps["adc"], findings, landmarks.regions, maps.get("fat_fraction"), places)

    @cached_property
    def _added_bone(self) -> Voxels:
        automatic = self.landmarks.automatic_skeleton
        return Voxels.none(automatic.grid) if self.skeleton == automatic else self.skeleton - automatic
