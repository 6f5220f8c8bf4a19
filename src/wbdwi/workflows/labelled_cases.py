"""Cases whose masks can be learned from, and scored against."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume
from wbdwi.formats.case import IDENTITY, Case, find_cases
from wbdwi.workflows.review import Review

WEAK_LABELS = "weak_labels"


@dataclass(frozen=True)
class LabelledCase:
    case: Case
    fingerprint: str
    patient: str  # stays in memory
    is_simulated: bool

    def read(self) -> tuple[dict[str, Volume], dict[str, Volume]]:
        """Maps and labels. A reader who corrected one mask has accepted the other."""
        review = Review.read(self.case, ["s0"], with_marrow=False)
        adc, labels = review.maps["adc"], review.masks if review.edited else {}
        if review.is_lymphoma:  # its nodes are no bone lesions
            labels.pop("lesions", None)
        if self.case.has_map(WEAK_LABELS) and "skeleton" not in review.edited:
            soft = self.case.read_map(WEAK_LABELS).resampled(adc.grid)
            if not 0 <= soft.array.min() <= soft.array.max() <= 1:
                raise InputError(f"A case's {WEAK_LABELS}.nrrd is not a probability.", "Give values from 0 to 1.")
            labels = labels | {"skeleton": soft}
        if "lesions" in labels:
            labels["skeleton"] = adc.with_array(np.maximum(labels["skeleton"].array, labels["lesions"].array))
        return dict(review.maps), labels


def find_labelled_cases(folders: Sequence[str | PathLike[str]], kind: str = "skeleton") -> list[LabelledCase]:
    """At any depth; each exam once, in an order that does not depend on the folders' names."""
    found: dict[str, LabelledCase] = {}
    for case in find_cases(map(Path, [folders] if isinstance(folders, str | PathLike) else folders)):
        if _has_labels(case, kind):
            provenance = case.read_provenance()
            fingerprint = provenance["fingerprint"]
            labelled = LabelledCase(case, fingerprint, _patient(case) or fingerprint, provenance["exam"]["simulated"])
            if found.setdefault(fingerprint, labelled).case != case:
                raise InputError("Two corrected cases are of the same exam.", "Keep the one to learn from.")
    if not found and kind == "lymphoma":
        raise InputError("No lymphoma case there has corrected lesions.", "Give cases with edited/lesions.seg.nrrd.")
    if not found:
        raise InputError(
            "No case there has been corrected by a reader.",
            f"Give cases with a mask in edited/, or with soft labels in maps/{WEAK_LABELS}.nrrd.",
        )
    return [found[fingerprint] for fingerprint in sorted(found)]


def unseen_patients(cases: Sequence[LabelledCase], seen_exams: Collection[str], seed: int = 0) -> list[str]:
    """Those with no exam among `seen_exams`, shuffled."""
    patients = {each.patient for each in cases} - {each.patient for each in cases if each.fingerprint in seen_exams}
    return sorted(patients, key=lambda patient: hashlib.sha256(f"{seed} {patient}".encode()).digest())


def _has_labels(case: Case, kind: str) -> bool:
    edited, analysis = case.edits.stamps(), case.read_provenance().get("analysis")
    disease = analysis.get("disease", "bone") if analysis else None
    if kind == "lymphoma":
        return bool(edited["lesions"]) and disease != "bone"
    has_skeleton = analysis is not None and not analysis["doubt"] and disease == "bone"
    return bool(edited["skeleton"] or (edited["lesions"] and has_skeleton) or case.has_map(WEAK_LABELS))


def _patient(case: Case) -> str:
    identity = case.read_json(IDENTITY) if (case.folder / IDENTITY).exists() else {}
    return str(identity.get("patient_id") or identity.get("patient_name") or "").strip().casefold()
