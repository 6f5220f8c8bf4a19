"""A case that is open for correction. It needs nothing that Slicer does not bundle, and nothing of Slicer."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from wbdwi.analysis.deviation import ClusterSearch
from wbdwi.analysis.inventory import Inventory, Landmarks
from wbdwi.analysis.lesions import LesionRule, LesionSearch
from wbdwi.analysis.network_lesions import NetworkSearch, corrected_lesions, search_in
from wbdwi.analysis.picking import lesion_around, with_rim
from wbdwi.analysis.skeleton import skeleton_at
from wbdwi.analysis.statistics import LesionRow
from wbdwi.core.correction import Correction
from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.case import PROVENANCE, REPORT, Case
from wbdwi.formats.edits import Edits
from wbdwi.formats.segmentations import EDITABLE_MASKS
from wbdwi.workflows.review import SEARCHED_MAPS, Review, high_b_name, notices, write_numbers

UNDO_STEPS = 100
_UNKNOWN = object()
_OUTDATED_REPORT = """<!doctype html><meta charset="utf-8"><title>Report out of date</title>
<p>The masks have been corrected since the report was drawn. To draw it again, click <b>Export</b> in Slicer, or run
<code>wbdwi stats</code> on this folder. The numbers in results.json and lesions.csv are current.</p>
"""


def stamps_of(case: Case) -> dict[str, object] | None:
    """What changes when a job writes the case's maps, or anyone its masks. None while the case is not whole."""
    try:
        stamps: dict[str, object] = {PROVENANCE: (case.folder / PROVENANCE).stat().st_mtime_ns, **case.edits.stamps()}
        stamps |= {path.name: "overwritten" for path in case.overwritten_masks()}
        return stamps if case.is_complete else None
    except OSError:
        return None


@dataclass(frozen=True)
class Draft:
    """The masks at one moment."""

    masks: dict[str, Voxels]
    corrections: dict[str, Correction]  # for the masks that count as edited
    landmarks: Landmarks = field(compare=False)

    @cached_property
    def inventory(self) -> Inventory:
        nothing = Voxels.none(self.landmarks.automatic_skeleton.grid)
        skeleton, lesions = self.masks.get("skeleton", nothing), self.masks.get("lesions", nothing)
        return Inventory(self.landmarks, skeleton, lesions, self.corrections.get("lesions"))

    @property
    def lesions(self) -> list[Voxels]:
        """The focal ones, in the order of `lesions.csv`."""
        return self.inventory.disease.focal

    def edit_of(self, name: str) -> tuple[Voxels, Correction] | None:
        """What `edited/` is to hold for a mask."""
        return (self.masks[name], self.corrections[name]) if name in self.corrections else None


class Reading:
    """Each change shows in `draft` at once; `save` writes it to the case. Opening changes no mask and no file."""

    subject = "skeleton"  # the mask that a network's probability gives

    def __init__(self, folder: Path) -> None:
        self.case = Case.open(folder)
        self._stamps = stamps_of(self.case) or {}
        automatic, edited_masks, corrections = self._load()
        self.provenance, self.identity = self._review.provenance, self._review.identity
        self.grid, self.notices = self.image.grid, notices(self._review)

        self._automatic = found = {name: Voxels.of(mask) for name, mask in automatic.items()}
        if "skeleton" in edited_masks:  # without that correction, other lesions are found
            uncorrected = replace(self._review, edited={}, corrections={}).found
            self._automatic = {name: Voxels.of(mask) for name, mask in uncorrected.items()}
        edited = {name: Voxels.of(mask) for name, mask in edited_masks.items()}
        nothing = Voxels.none(self.grid)
        dropped_in = {
            name: Correction.between(found.get(name, nothing), edited[name])
            for name in edited.keys() - corrections.keys()
        }
        self._landmarks = self._review.landmarks if self.subject == Reading.subject else Landmarks({}, nothing)
        self.draft = self._saved = Draft(found | edited, corrections | dropped_in, self._landmarks)
        self._replaceable = set(corrections)  # masks in `edited/` that hold nothing but these corrections
        self._written: dict[str, object] = {}  # the edits that an unfinished save has left there
        self._earlier: deque[Draft] = deque(maxlen=UNDO_STEPS)
        self._later: list[Draft] = []
        self._sliding: str | None = None
        self._search: NetworkSearch | LesionSearch | None = None

    @property
    def is_analysed(self) -> bool:
        return "analysis" in self.provenance

    @property
    def has_thresholds(self) -> bool:
        """Whether the masks can be found again, which they cannot for lymphoma, or where the skeleton was in doubt."""
        return self.is_analysed and not (self._review.doubt or self._review.is_lymphoma)

    @property
    def probability(self) -> Volume:
        return self.maps[f"{self.subject}_probability"]

    def uncertainty(self, kind: str = "uncertainty") -> Volume:
        """In bits. The skeleton's network gives one kind only."""
        return self.maps["skeleton_uncertainty"]

    def is_measured(self, name: str) -> bool:
        return name in self._review.trusted or name in self.draft.corrections

    def rows_of(self, lesions: Sequence[Voxels]) -> list[LesionRow]:
        return self.draft.inventory.rows_of(lesions)

    def cluster_search(self) -> ClusterSearch | None:
        """None without a t-map."""
        if self.subject != Reading.subject or "maps/p.nrrd" not in self.provenance["files"]:
            return None
        tested = (
            self.image if self.provenance["analysis"]["t_map"]["image"] == "high_b" else self.case.read_map("vcdwi")
        )
        return ClusterSearch(self.case.read_map("p"), tested, self.maps["adc"], self.maps.get("fat_fraction"))

    def threshold(self, name: str) -> float:
        return self._correction(name).threshold or self._analysed_threshold(name)

    def set_threshold(self, name: str, threshold: float) -> None:
        """Moves of one slider, with nothing in between, are one step to undo."""
        if not self.has_thresholds or threshold == self.threshold(name):
            return
        chosen = None if threshold == self._analysed_threshold(name) else threshold
        correction = replace(self._correction(name), threshold=chosen)
        if name == "skeleton":
            mask = correction.applied_to(skeleton_at(self.maps["skeleton_probability"], threshold))
        else:
            mask = self._lesions_in(self.draft.masks["skeleton"], self._correction("skeleton"), correction)
        self._advance(self._draft_with(name, mask, correction), sliding=name)

    def add_lesion(self, index: int) -> Voxels:
        """The bright spot at this voxel. Returns it."""
        lesion = lesion_around(self.image, self.maps["adc"], self.draft.masks["skeleton"].mask(), index)
        self._correct("lesions", Correction(lesion, Voxels.none(self.grid)))
        return lesion

    def accept(self, finding: Voxels) -> None:
        """Count clusters of the t-map, or a candidate, in TDV."""
        self._correct("lesions", Correction(finding, Voxels.none(self.grid)))

    def dismiss(self, clusters: Voxels) -> None:
        """Say that there is no disease, where none was measured: TDV becomes 0."""
        if not self.is_measured("lesions"):
            correction = Correction(Voxels.none(self.grid), clusters)
            self._advance(replace(self.draft, corrections=self.draft.corrections | {"lesions": correction}))

    def remove_lesion(self, lesion: Voxels) -> None:
        """With its rim, which a lower threshold would otherwise bring back as a shell. It dismisses a candidate too."""
        self.cut("lesions", with_rim(lesion) - (self.draft.masks["lesions"] - lesion))

    def cut(self, name: str, region: Voxels) -> None:
        """Nothing in the region counts from now on, at any threshold."""
        self._correct(name, Correction(Voxels.none(self.grid), region))

    def decide(self, region: Voxels, *, keep: bool) -> None:
        """Settle an uncertain region: as it stands, or as outside the mask. A later run leaves it so."""
        mask = self.draft.masks[self.subject]
        outside = region - mask if keep else region
        change = Correction(region - outside, outside)
        correction = self._correction(self.subject).then(change)
        if correction != self._correction(self.subject):
            self._advance(self._draft_with(self.subject, change.applied_to(mask), correction))

    def verdict_on(self, region: Voxels) -> str:
        """`accepted`, `rejected`, `edited`, or nothing for a region that no correction has touched."""
        correction = self._correction(self.subject)
        untouched = region - correction.added - correction.removed
        if len(untouched) == len(region):
            return ""
        if not untouched and region - self.draft.masks[self.subject] == region - self._automatic[self.subject]:
            return "accepted"
        return "edited" if region - correction.removed else "rejected"

    def redraw(self, masks: Mapping[str, Voxels]) -> None:
        """Take masks as an editor left them. The differences are the corrections."""
        before = self.draft.masks
        for name, mask in masks.items():
            self._correct(name, Correction.between(before[name], mask))

    def reset(self) -> None:
        """Back to the automatic masks. It can be undone, and saving it keeps the old masks in `edited/replaced`."""
        self.save()
        self._replaceable.clear()
        self._advance(Draft(self._automatic, {}, self._landmarks))

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    @property
    def can_redo(self) -> bool:
        return bool(self._later)

    def undo(self) -> None:
        if self._earlier:
            self._later.append(self.draft)
            self.draft, self._sliding = self._earlier.pop(), None

    def redo(self) -> None:
        if self._later:
            self._earlier.append(self.draft)
            self.draft, self._sliding = self._later.pop(), None

    @property
    def is_saved(self) -> bool:
        return not self._written and self.draft == self._saved

    @property
    def is_outdated(self) -> bool:
        """Whether something else has changed the case's maps or masks since it was opened."""
        return stamps_of(self.case) not in (None, self._stamps)

    def save(self) -> None:
        """Write the corrected masks, then the numbers. After a failure, call it again."""
        if self.is_saved:
            return
        if self.case.read_provenance()["fingerprint"] != self.provenance["fingerprint"]:
            raise InputError("The case's folder now holds another exam.", "Put the case back, then try again.")
        for name in EDITABLE_MASKS:  # without the lock: a job that holds it gives way to a reader's edit
            is_in_anothers_file = name in self.draft.corrections and not self._stamps.get(name)
            if name in self._written or is_in_anothers_file or self.draft.edit_of(name) != self._saved.edit_of(name):
                self._save_mask(name)
        with self.case.staged() as staging:
            Case.open(self.case.folder)  # results would make a killed job's case look whole
            review = Review.read(self.case, needs_dwi=False) if self.is_outdated else self._review_of(self.draft)
            write_numbers(staging, review)
            (staging.folder / REPORT).write_text(_OUTDATED_REPORT, encoding="utf-8")
        self._saved, self._written, self.notices = self.draft, {}, notices(review)

    def save_masks_in(self, folder: Path) -> None:
        """What `edited/` should hold, for when the case cannot be written."""
        for name, correction in self.draft.corrections.items():
            Edits(folder).write(name, self.draft.masks[name].mask(), correction)

    def _save_mask(self, name: str) -> None:
        """One that was not written here is set aside, not overwritten."""
        edits, edit = self.case.edits, self.draft.edit_of(name)
        is_ours = name in self._replaceable and edits.stamps()[name] == self._stamps.get(name)
        if is_ours and self._written.get(name, _UNKNOWN) == edit:
            return
        self._written[name] = _UNKNOWN
        if not is_ours:
            edits.set_aside(name)
        self._replaceable.add(name)
        try:
            if edit:
                edits.write(name, edit[0].mask(), edit[1])
            else:
                edits.delete(name)
        finally:
            self._stamps[name] = edits.stamps()[name]
        self._written[name] = edit

    def _load(self) -> tuple[dict[str, Volume], dict[str, Volume], dict[str, Correction]]:
        """Reads the maps, and returns the automatic masks, the edited ones and their corrections."""
        self._review = review = Review.read(self.case, SEARCHED_MAPS)
        self.maps = review.maps
        self.image, self.second_image = self.maps[high_b_name(review.provenance)], self.maps["adc"]
        return review.found, review.edited, review.corrections

    def _review_of(self, draft: Draft) -> Review:
        edited = {name: draft.masks[name].mask() for name in draft.corrections}
        return replace(self._review, edited=edited, corrections=draft.corrections)

    def _correct(self, name: str, change: Correction) -> None:
        if not self.is_analysed:
            raise InputError("This case has maps but no masks.", "Analyse the exam first.")
        mask = change.applied_to(self.draft.masks[name])
        candidates = self.draft.inventory.candidates if name == "lesions" else []
        if mask != self.draft.masks[name] or any(each.voxels.among(change.removed).any() for each in candidates):
            self._advance(self._draft_with(name, mask, self._correction(name).then(change)))

    def _draft_with(self, name: str, mask: Voxels, correction: Correction) -> Draft:
        masks, corrections = self.draft.masks | {name: mask}, self.draft.corrections | {name: correction}
        if name == "skeleton" and self.has_thresholds:
            corrections["lesions"] = self._correction("lesions")
            masks["lesions"] = self._lesions_in(mask, correction, corrections["lesions"])
        if not any(corrections.values()) and masks == self._automatic:
            return Draft(self._automatic, {}, self._landmarks)
        return Draft(masks, corrections, self._landmarks)

    def _advance(self, draft: Draft, sliding: str | None = None) -> None:
        if sliding is None or sliding != self._sliding:
            self._earlier.append(self.draft)
        self._later.clear()
        self.draft, self._sliding = draft, sliding

    def _lesions_in(self, skeleton: Voxels, skeleton_correction: Correction, correction: Correction) -> Voxels:
        rule = LesionRule.from_record(self.provenance["analysis"]["lesion_rule"])
        if self._search is None or self._search.skeleton is not skeleton:
            self._search = search_in(self.maps, skeleton, skeleton_correction, rule)
        return corrected_lesions(self._search, rule, correction)

    def _correction(self, name: str) -> Correction:
        return self.draft.corrections.get(name, Correction.none(self.grid))

    def _analysed_threshold(self, name: str) -> float:
        analysis = self.provenance["analysis"]
        return analysis["skeleton_threshold"] if name == "skeleton" else analysis["lesion_rule"]["threshold"]
