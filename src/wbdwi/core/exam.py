"""An exam as it was read, before anything is computed from it."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume, common_grid

DIXON_CONTRASTS = ("water", "fat", "in", "opp")
MAX_B_VALUE = 20_000
SAMPLE = np.s_[::3, ::3, ::3]  # of an image, enough to judge it by
SUPPLIED = "user"  # as a source of b-values


@dataclass(frozen=True)
class Request:
    """What the user says about an exam, and how much of it is wanted."""

    study: int | None = None  # numbers count from 1
    acquisition: int | None = None
    b_values: Sequence[float] | None = None  # for images that state none
    contrast: str | None = None  # of image files whose names do not say
    listing: bool = False  # only to describe it: Dixon alone will do, and beside DWI its voxels are not loaded
    dixon_will_do: bool = False  # where there is no DWI
    for_marrow: bool = False  # Dixon is needed, and DWI only to recognise the exam's case

    def __post_init__(self) -> None:
        if self.b_values and not (all(0 <= b <= MAX_B_VALUE for b in self.b_values) and max(self.b_values) >= 10):
            raise InputError(f"The given b-values ({b_list(self.b_values)}) are out of range.", "Give them in s/mm².")
        if self.contrast not in (None, *DIXON_CONTRASTS):
            raise InputError(
                f"There is no contrast named {self.contrast!r}.", f"Choose from {', '.join(DIXON_CONTRASTS)}."
            )


@dataclass(frozen=True)
class Offer:
    """An acquisition that can be analysed."""

    number: int
    label: str
    chosen: bool


@dataclass(frozen=True)
class Notice:
    """A warning for the reader. The code is stable; the message may be reworded."""

    code: str
    message: str

    @classmethod
    def dixon_unusable(cls, cause: str) -> "Notice":
        return cls("dixon-unusable", f"The Dixon images are not used. {cause}")


@dataclass(frozen=True)
class Source:
    """A series or file of the exam, and what became of it."""

    label: str  # made of numbers and the program's own words, so that it may be stored
    detail: str
    file_name: str | None = None  # may name the patient, so it is shown but never stored
    description: str = ""  # of a series; likewise

    @property
    def shown_name(self) -> str:
        return self.file_name or f"{self.label} {self.description}".strip()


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
class Station[Contrast: (float, str)]:
    """One table position: an image for each b-value or Dixon contrast, on one grid."""

    images: dict[Contrast, Volume]  # by what each shows: a b-value, or a name such as those of `DIXON_CONTRASTS`
    scanner_adc_um2_s: Volume | None = None  # 0 where the scanner computed none
    reversed_scan: tuple[float, Volume] | None = None  # the b-value and image of the opposite phase polarity
    # Where an image is the mean of several directions or repeats, a `SAMPLE` of each.
    volume_samples: dict[Contrast, list[np.ndarray]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        common_grid(*self.images.values())

    @property
    def grid(self) -> Grid:
        return next(iter(self.images.values())).grid


@dataclass(frozen=True, eq=False)
class Exam:
    stations: list[Station[float]]  # from the feet to the head, all with the same b-values
    used: list[Source] = field(default_factory=list)
    left_out: list[Source] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    contrasts: list[str] = field(default_factory=list)  # the Dixon contrasts that are present too
    identity: Identity = Identity()
    scanner: dict[str, str | float | None] = field(default_factory=dict)
    simulated: bool = False
    dixon: list[Station[str]] = field(default_factory=list)  # from the feet to the head, all with the same contrasts
    acquisitions: list[Offer] = field(default_factory=list)
    b_sources: list[str] = field(default_factory=list)  # where the b-values were read
    bmi: float | None = None  # to choose a normal atlas by; never stored

    @property
    def b_values(self) -> list[float]:
        return sorted(self.stations[0].images) if self.stations else []

    @property
    def rests_on_scanner_adc(self) -> bool:
        return len(self.b_values) == 1 and self.stations[0].scanner_adc_um2_s is not None

    @cached_property
    def dixon_digest(self) -> str | None:
        """Changes with the Dixon images, of which it samples every ninth voxel. None without any."""
        digest = hashlib.sha256()
        for station in self._telling_dixon():
            digest.update(np.rint(station.grid.corners_mm() * 10).astype("<i8").tobytes())
            for name, image in sorted(station.images.items()):
                digest.update(name.encode() + np.ascontiguousarray(image.array[:, ::3, ::3], "<f4").tobytes())
        return digest.hexdigest() if self.dixon else None

    def fingerprint_without_dwi(self) -> str:
        """What it was while the exam's folder held the Dixon images alone."""
        return replace(self, stations=[], dixon=self._telling_dixon()).fingerprint()

    def _telling_dixon(self) -> list[Station[str]]:
        """Beside water and fat, the other contrasts add nothing, and not every job loads them."""
        if not (self.dixon and {"water", "fat"} <= self.dixon[0].images.keys()):
            return self.dixon
        return [Station({name: each.images[name] for name in ("water", "fat")}) for each in self.dixon]

    def fingerprint(self) -> str:
        """The same for the same images, wherever their files lie and whatever they are called. DWI, or else Dixon."""
        digest = hashlib.sha256()
        for dixon in [] if self.stations else self.dixon:
            digest.update(np.rint(dixon.grid.corners_mm() * 10).astype("<i8").tobytes())
            for name in sorted(dixon.images):
                digest.update(name.encode())
                digest.update(np.ascontiguousarray(dixon.images[name].array, "<f4").data)
        for station in self.stations:
            digest.update(np.rint(station.grid.corners_mm() * 10).astype("<i8").tobytes())
            for b_value in self.b_values:
                digest.update(f"{b_value:g}".encode())
                digest.update(np.ascontiguousarray(station.images[b_value].array, "<f4").data)
            if self.rests_on_scanner_adc and station.scanner_adc_um2_s:
                digest.update(np.ascontiguousarray(station.scanner_adc_um2_s.array, "<f4").data)
        return digest.hexdigest()


def b_list(b_values: Iterable[float]) -> str:
    return ", ".join(f"{b_value:g}" for b_value in sorted(b_values))
