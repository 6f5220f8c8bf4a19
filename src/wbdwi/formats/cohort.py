"""The folder that a batch writes: a case for each exam under an opaque name, and what is known of each."""

from __future__ import annotations

import hmac
import json
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path

from wbdwi.core.atomic import new_folder, replacing
from wbdwi.core.errors import InputError
from wbdwi.formats.case import RESULTS, Case
from wbdwi.formats.json_files import write_json

TABLE, SOURCES, INDEX = "cohort.csv", "sources.csv", "index.html"
_STATE, _SECRET, _NAMES = ".batch", "secret", "names.json"
_FOLDERS_ABOVE = 4  # visit, patient, site and root


def is_cohort(folder: Path) -> bool:
    return (folder / _STATE / _SECRET).is_file()


def cases_in(folder: Path) -> list[Path]:
    """The finished cases directly in a folder, in the batch that it is, and in the batches directly in it."""
    patterns = (f"*/{RESULTS}", f"cases/*/{RESULTS}", f"*/cases/*/{RESULTS}")
    return [path.parent for pattern in patterns for path in sorted(folder.glob(pattern))]


def find_case(fingerprint: str, cases_folder: Path, exam: Path | None) -> Path | None:
    """An exam's case among `cases_in(cases_folder)`, or in a batch in or beside a folder above the exam.

    One that a reader has corrected comes first.
    """
    folders = cases_in(cases_folder)
    found: list[tuple[bool, int, Path]] = []
    for above in exam.resolve().parents[:_FOLDERS_ABOVE] if exam else ():
        for secret in above.glob(f"*/{_STATE}/{_SECRET}"):
            folders += Cohort(secret.parents[1]).case_folders()
    for case in map(Case, folders):
        with suppress(InputError, OSError):  # another exam's damaged case is no concern here
            if case.is_complete and case.read_provenance()["fingerprint"] == fingerprint:
                found.append((not case.has_edits, len(found), case.folder))
    return min(found)[2] if found else None


@dataclass(frozen=True)
class Record:
    """What the last attempt at an exam came to."""

    inputs: str = ""  # a digest of the exam's files, the job and its options
    case_stamp: str = ""  # of the results and corrections, as the attempt left them
    is_computed: bool = False
    with_dicom: bool = False
    failure: str = ""
    is_refusal: bool = False
    mip: str = ""
    warnings: list[dict[str, str]] = field(default_factory=list)  # besides the case's own
    files: str = ""  # a digest of the exam's files alone


@dataclass(frozen=True)
class Cohort:
    folder: Path

    @classmethod
    def open_or_start(cls, folder: Path) -> Cohort:
        if not is_cohort(folder):
            with new_folder(folder) as started:
                (started / _STATE).mkdir()
                (started / _STATE / _SECRET).write_text(secrets.token_hex(16), encoding="ascii")
        return cls(folder)

    def opaque_name(self, kind: str, *known_as: str) -> str:
        """The same at each run. It is keyed, since a plain hash of a name can be matched against a list of names."""
        secret = (self.folder / _STATE / _SECRET).read_bytes()
        return f"{kind}-{hmac.new(secret, ascii(known_as).encode(), 'sha256').hexdigest()[:12]}"

    def case(self, name: str) -> Case:
        return Case(self.folder / "cases" / name)

    def case_folders(self) -> list[Path]:
        return sorted(self.folder.glob("cases/*"))

    def shelved_folders(self, name: str = "case") -> list[Path]:
        """The cases that were set aside, the latest of each name first."""
        return sorted(self.folder.glob(f"replaced/{name}-*"), reverse=True)

    def dicom_folder(self, name: str) -> Path:
        return self.folder / "dicom" / name

    def set_aside(self, name: str) -> None:
        """Move a case, with its corrections, out of the way of a changed exam."""
        (self.folder / "replaced").mkdir(exist_ok=True)
        self.case(name).folder.rename(self.folder / "replaced" / f"{name}-{datetime.now():%Y%m%d-%H%M%S-%f}")

    def take_back(self, shelved: Path, name: str) -> None:
        if self.case(name).folder.exists():
            self.set_aside(name)
        shelved.rename(self.case(name).folder)

    def read_names(self) -> dict[str, str]:
        """The case of each exam whose case is not named for its present place. If lost, they are found again."""
        try:
            return dict(json.loads((self.folder / _STATE / _NAMES).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}

    def write_names(self, names: dict[str, str]) -> None:
        if names != self.read_names():
            with replacing(self.folder / _STATE / _NAMES) as temporary:
                write_json(temporary, names)

    def read_record(self, name: str) -> Record:
        """An empty one if there is none to be read, so that the exam is simply run again."""
        try:
            return Record(**json.loads(self._record_path(name).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return Record()

    def write_record(self, name: str, record: Record) -> None:
        with replacing(self._record_path(name)) as temporary:
            temporary.write_text(json.dumps(asdict(record)), encoding="utf-8")

    def _record_path(self, name: str) -> Path:
        return self.folder / _STATE / f"{name}.json"
