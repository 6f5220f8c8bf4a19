"""What every exported object has in common: patient, study, equipment and UIDs."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from logging import CRITICAL, getLogger
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.uid import UID, generate_uid
from pydicom.valuerep import DA, TM

from wbdwi.core.exam import Identity
from wbdwi.core.version import VERSION
from wbdwi.core.volume import Volume
from wbdwi.formats.dicom.headers import quiet_pydicom
from wbdwi.formats.dicom.write import write_dataset

PRODUCT = "SlicerWBDWI"
RESEARCH_USE = "research use only"
EQUIPMENT: dict[str, Any] = {
    "manufacturer": PRODUCT,
    "manufacturer_model_name": "wbdwi",
    "software_versions": VERSION,
    "device_serial_number": "none",
}
FIRST_SERIES_NUMBER = 9001  # after the scanner's own


@dataclass
class Study:
    """Hands out series. The same content gets the same UIDs, so an archive keeps one copy of a repeated export."""

    identity: Identity
    is_lossy: bool = False
    series_count: int = 0

    def patient_and_study(self) -> dict[str, Any]:
        """As highdicom takes them. A date, time or sex that breaks the standard is left empty."""
        identity = self.identity
        return {
            "study_instance_uid": identity.study_uid,
            "patient_id": identity.patient_id,
            "patient_name": identity.patient_name,
            "patient_birth_date": _if_valid(DA, identity.birth_date),
            "patient_sex": identity.sex if identity.sex in ("M", "F", "O") else "",
            "accession_number": identity.accession_number,
            "study_id": identity.study_id,
            "study_date": _if_valid(DA, identity.study_date),
            "study_time": _if_valid(TM, identity.study_time),
        }

    @property
    def frame_of_reference_uid(self) -> str:
        return self.identity.frame_of_reference_uid or uid_of("frame", self.identity.study_uid)

    def new_series(self, title: str, *content: object) -> dict[str, Any]:
        """`content` is all that would make it another series."""
        number = FIRST_SERIES_NUMBER + self.series_count
        self.series_count += 1
        uid = uid_of(VERSION, *astuple(self.identity), number, title, *content)
        return {
            "series_instance_uid": uid,
            "series_number": number,
            "series_description": f"WBDWI {title} - {RESEARCH_USE}",
            "sop_instance_uid": uid_of(uid, 1),
            "instance_number": 1,
            **EQUIPMENT,
        }

    def tracking_uid(self, name: str) -> UID:
        """The same at each of a patient's visits."""
        identity = self.identity
        return uid_of("tracking", name, identity.patient_id or identity.study_uid, identity.birth_date)

    def save(self, dataset: Dataset, path: Path) -> None:
        dataset.SpecificCharacterSet = "ISO_IR 192"
        if self.is_lossy and dataset.Modality != "SR":
            dataset.LossyImageCompression = "01"
        write_dataset(dataset, path)
        dataset.pop("LossyImageCompression", None)  # highdicom 0.27 fails on a source that has it without a ratio


def uid_of(*parts: object) -> UID:
    return generate_uid(entropy_srcs=[repr([_digest(part) if isinstance(part, Volume) else part for part in parts])])


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """highdicom, like pydicom, quotes the names that it finds odd."""
    logger = getLogger("highdicom")
    level = logger.level
    logger.setLevel(CRITICAL)
    try:
        with quiet_pydicom():
            yield
    finally:
        logger.setLevel(level)


def _digest(volume: Volume) -> str:
    return hashlib.sha256(np.ascontiguousarray(volume.array).data).hexdigest() + str(volume.grid)


def _if_valid(kind: Callable[[str], object], text: str) -> str:
    try:
        kind(text)
    except ValueError:
        return ""
    return text
