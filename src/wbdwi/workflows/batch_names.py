"""Which case of a batch belongs to which exam, when exams have been renamed, moved or added to."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from wbdwi.core.errors import InputError
from wbdwi.formats.case import Case
from wbdwi.formats.cohort import Cohort
from wbdwi.formats.exam_finder import FoundExam

Fingerprints = Callable[[Mapping[str, FoundExam]], Mapping[str, Sequence[str]]]


@dataclass(frozen=True)
class _Stored:
    case: Case
    fingerprint: str
    study: str  # as a found exam spells it


def name_cases(cohort: Cohort, root: Path, exams: Sequence[FoundExam], read: Fingerprints) -> dict[str, FoundExam]:
    """An exam gets the case of its images; or else of its place under the root, or of its study; or else a new one.

    `read` gives the fingerprints that each exam's case may have. It is asked only if a case may have changed hands.
    """
    places = {cohort.opaque_name("case", exam.path.as_posix(), exam.study): exam for exam in exams}
    known = cohort.read_names()
    earlier = {place: known.get(place, place) for place in places}
    names: dict[str, str] = {}
    taken: set[str] = set()

    def give(place: str, name: str) -> None:
        if place not in names and name not in taken:
            names[place] = name
            taken.add(name)

    for place, exam in places.items():
        if cohort.read_record(earlier[place]).files == exam.stamp(root):
            give(place, earlier[place])
    waiting = {place: exam for place, exam in places.items() if place not in names}
    folders = [folder for folder in cohort.case_folders() if folder.name not in taken] if waiting else []
    free = {folder.name: stored for folder in folders if (stored := _stored(folder))}
    shelved = [stored for folder in cohort.shelved_folders() if waiting and (stored := _stored(folder))]
    prints = read({place: exam for place, exam in waiting.items() if shelved or free.keys() - {earlier[place]}})

    matches = [
        (place, name) for place in prints for name, stored in free.items() if stored.fingerprint in prints[place]
    ]
    # Of copies, each keeps its own case, and one that a reader has corrected is the first to be taken up.
    for place, name in sorted(
        matches, key=lambda pair: (earlier[pair[0]] != pair[1], not free[pair[1]].case.has_edits)
    ):
        give(place, name)
    unmatched = sorted(waiting.keys() - names.keys())
    for place in unmatched:
        if earlier[place] in free:
            give(place, earlier[place])
    for place in unmatched:
        for name in (name for name, stored in free.items() if stored.study == places[place].study):
            give(place, name)
    for place in unmatched:
        spares = (cohort.opaque_name("case", place, str(number)) for number in count())
        give(place, earlier[place])
        while place not in names:
            if (spare := next(spares)) not in free:
                give(place, spare)
    names |= _corrected_twins(cohort, names)
    cohort.write_names({place: name for place, name in names.items() if place != name})
    for place in unmatched:  # images that are back as they were get their case back
        if back := next((each for each in shelved if each.fingerprint in prints.get(place, ())), None):
            shelved.remove(back)
            cohort.take_back(back.case.folder, names[place])
    return {names[place]: exam for place, exam in places.items()}


def _corrected_twins(cohort: Cohort, names: Mapping[str, str]) -> dict[str, str]:
    """An exam that was copied, and later deleted from its old place, gets the corrected case that it left there."""
    taken = set(names.values())
    left = [_stored(folder) for folder in cohort.case_folders() if folder.name not in taken]
    corrected = {each.fingerprint: each.case.folder.name for each in left if each and each.case.has_edits}
    own = {place: _stored(cohort.case(name).folder) for place, name in names.items() if corrected}
    return {
        place: corrected.pop(each.fingerprint)
        for place, each in own.items()
        if each and each.fingerprint in corrected and not each.case.has_edits
    }


def _stored(folder: Path) -> _Stored | None:
    with suppress(InputError, OSError):  # its job reports what is wrong with it
        case = Case(folder)
        identity = case.read_identity()
        return _Stored(case, case.read_provenance()["fingerprint"], f"{identity.study_uid} {identity.patient_id}")
    return None
