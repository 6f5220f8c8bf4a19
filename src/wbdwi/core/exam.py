"""An exam as it was read, before anything is computed from it."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume, common_grid


@dataclass(frozen=True)
class Notice:
    """A warning for the reader. The code is stable; the message may be reworded."""

    code: str
    message: str


@dataclass(frozen=True)
class Source:
    """A series or file of the exam, and what became of it."""

    label: str
    detail: str
    file_name: str | None = None  # may name the patient, so it is shown but never stored


@dataclass(frozen=True)
class Identity:
    patient_name: str = ""
    patient_id: str = ""
    birth_date: str = ""
    sex: str = ""
    study_date: str = ""
    study_time: str = ""
    study_id: str = ""
    accession_number: str = ""
    study_uid: str = ""
    frame_of_reference_uid: str = ""

    def redact(self, text: str) -> str:
        """Free text, such as a series description or a file name, without this patient's identifiers."""
        words = [self.patient_id, self.accession_number, self.birth_date, *re.split(r"[\^=\s]+", self.patient_name)]
        for word in sorted((word for word in words if len(word) > 1), key=len, reverse=True):
            text = re.sub(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", "…", text, flags=re.IGNORECASE)
        return text


@dataclass(frozen=True, eq=False)
class Station:
    """One table position: an image for each b-value, on one grid."""

    images: dict[float, Volume]

    def __post_init__(self) -> None:
        common_grid(*self.images.values())

    @property
    def grid(self) -> Grid:
        return next(iter(self.images.values())).grid


@dataclass(frozen=True, eq=False)
class Exam:
    stations: list[Station]  # from the feet to the head, all with the same b-values
    used: list[Source] = field(default_factory=list)
    left_out: list[Source] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    contrasts: list[str] = field(default_factory=list)  # the Dixon contrasts that are present too
    identity: Identity = Identity()
    scanner: dict[str, str | float | None] = field(default_factory=dict)
    simulated: bool = False

    @property
    def b_values(self) -> list[float]:
        return sorted(self.stations[0].images)

    def fingerprint(self) -> str:
        """The same for the same images, wherever their files lie and whatever they are called."""
        digest = hashlib.sha256()
        for station in self.stations:
            digest.update(np.rint(station.grid.corners_mm() * 10).astype("<i8").tobytes())
            for b_value in self.b_values:
                digest.update(f"{b_value:g}".encode())
                digest.update(np.ascontiguousarray(station.images[b_value].array, "<f4").data)
        return digest.hexdigest()


def b_list(b_values: Iterable[float]) -> str:
    return ", ".join(f"{b_value:g}" for b_value in sorted(b_values))
