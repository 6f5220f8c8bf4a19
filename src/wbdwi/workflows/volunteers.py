"""Reading a cohort's exams one at a time, for building an atlas and for measuring in one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from wbdwi.analysis.registration.bodies import BodyRegistration, register_bodies
from wbdwi.analysis.registration.fitting import Pyramid
from wbdwi.core.errors import InputError
from wbdwi.core.strata import Stratum, bmi_class, nominal_field_t
from wbdwi.formats.participants import Participant
from wbdwi.formats.privacy import files_at, without_file_names
from wbdwi.models.card import BUNDLED_SKELETON_MODEL
from wbdwi.models.inference import Segmenter
from wbdwi.workflows.maps import MapSettings
from wbdwi.workflows.scans import Scan, physique_of, pyramid_of


@dataclass(frozen=True, eq=False)
class Volunteer:
    participant: Participant
    scan: Scan
    body: Pyramid
    stratum: Stratum

    def registered_to(self, reference: Pyramid) -> BodyRegistration:
        found = register_bodies(reference, self.body)
        if failure := found.quality.failure:
            raise InputError(f"Its registration to the reference failed: {failure}.", "Check what the exam covers.")
        return found


@dataclass
class Volunteers:
    settings: MapSettings
    left_out: list[dict[str, Any]] = field(default_factory=list)
    is_simulated: bool = False
    _model: Segmenter = field(default_factory=lambda: Segmenter(BUNDLED_SKELETON_MODEL))
    _lines: dict[str, int] = field(default_factory=dict)  # by fingerprint

    @contextmanager
    def excusing(self, participant: Participant) -> Iterator[None]:
        """One bad exam does not end an hour's work: it is left out, and named by its line."""
        try:
            yield
        except InputError as error:
            reason = without_file_names(str(error), files_at(participant.exam))
            self.left_out.append({"line": participant.line, "reason": reason})

    def read(self, participant: Participant) -> Volunteer:
        scan = Scan.read(participant.exam, self.settings)
        if (line := self._lines.setdefault(scan.provenance["fingerprint"], participant.line)) != participant.line:
            raise InputError(f"It has the same images as line {line}.", "Remove one of them.")
        if scan.provenance["maps"]["settings"]["fit"] != self.settings.fit or (
            scan.is_distortion_corrected and not self.settings.correct_distortion
        ):
            raise InputError("Its case has another ADC fit or distortion correction.", "Name the exam instead.")
        stratum = Stratum(participant.sex, bmi_class(participant.bmi), _field_strength_t(participant, scan))
        self.is_simulated |= scan.is_simulated
        return Volunteer(participant, scan, pyramid_of(physique_of(scan.maps, scan.seen_by(self._model))), stratum)


def _field_strength_t(participant: Participant, scan: Scan) -> float:
    """The simulator's images do not depend on it, so its headers do not count against the table."""
    stated_t = nominal_field_t(scan.provenance["exam"]["scanner"].get("field_strength_t") or 0)
    if not (field_t := participant.field_strength_t or stated_t):
        raise InputError("Its field strength is not known.", "Add a column field_strength to the table.")
    if stated_t and stated_t != field_t and not scan.is_simulated:
        raise InputError(f"Its images state {stated_t:g} T, and the table {field_t:g} T.", "Correct the table.")
    return field_t
