"""A case whose marrow is open for correction."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from wbdwi.core.correction import Correction
from wbdwi.core.volume import Volume
from wbdwi.formats.case import Case
from wbdwi.formats.segmentations import MARROW
from wbdwi.workflows.marrow_review import MarrowReview
from wbdwi.workflows.reading import Draft, Reading
from wbdwi.workflows.review import Review


class MarrowReading(Reading):
    """Its one mask lies on the Dixon images. The case's DWI masks, if it has any, stay as they are."""

    subject = MARROW

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._measured = self.draft

    @property
    def is_analysed(self) -> bool:
        return True

    @property
    def has_thresholds(self) -> bool:
        return False

    def is_measured(self, name: str) -> bool:
        return name == MARROW and self.figures["mask"] is not None

    @property
    def figures(self) -> dict[str, Any]:
        """The marrow's section of `results.json`, as it is for the draft."""
        return self._marrow_of(self.draft).section

    def uncertainty(self, kind: str = "uncertainty") -> Volume:
        """Or its `aleatoric` or `epistemic` part."""
        return self.case.read_map(f"marrow_{kind}")

    def _load(self) -> tuple[dict[str, Volume], dict[str, Volume], dict[str, Correction]]:
        self._review = Review.read(self.case, needs_dwi=False)
        assert self._review.marrow
        self._marrow = marrow = self._review.marrow
        self.maps = {f"marrow_{name}": volume for name, volume in marrow.maps.items()}
        self.image, self.second_image = (
            marrow.maps["image"],
            marrow.maps.get("fat_fraction", marrow.maps["probability"]),
        )
        edited = {MARROW: marrow.edited} if marrow.edited else {}
        return {MARROW: marrow.automatic}, edited, {} if marrow.correction is None else {MARROW: marrow.correction}

    def _marrow_of(self, draft: Draft) -> MarrowReview:
        if draft is not self._measured:
            correction = draft.corrections.get(MARROW)
            edited = None if correction is None else draft.masks[MARROW].mask()
            self._marrow = replace(self._marrow, edited=edited, correction=correction)
        self._measured = draft
        return self._marrow

    def _review_of(self, draft: Draft) -> Review:
        return replace(self._review, marrow=self._marrow_of(draft))


def subject_of(provenance: dict[str, Any], wanted: str) -> str:
    """`marrow` or `skeleton`: the one that is wanted, unless the case has only the other."""
    return MARROW if MARROW in provenance and (wanted == MARROW or "maps" not in provenance) else Reading.subject


def open_reading(folder: Path, wanted: str) -> Reading:
    return (MarrowReading if subject_of(Case.open(folder).read_provenance(), wanted) == MARROW else Reading)(folder)
