"""What each DICOM file says about itself."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.datadict import tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag
from pydicom.uid import DeflatedExplicitVRLittleEndian, EnhancedMRImageStorage, MRImageStorage

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Identity

_IDENTITY = {
    "patient_name": "PatientName",
    "patient_id": "PatientID",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
    "study_date": "StudyDate",
    "study_time": "StudyTime",
    "study_id": "StudyID",
    "accession_number": "AccessionNumber",
    "study_uid": "StudyInstanceUID",
    "frame_of_reference_uid": "FrameOfReferenceUID",
}
_MR_IMAGES = (MRImageStorage, EnhancedMRImageStorage)
_UNDEFINED_LENGTH = 0xFFFFFFFF
_DEFERRED_BYTES = 4096  # pixels are read later, and only for the series that are used


@dataclass(frozen=True, eq=False)
class Header:
    """A slice's elements. The files of an exam repeat most values, so each is decoded once, through `decoded`."""

    path: Path
    dataset: pydicom.Dataset
    decoded: dict[tuple[int, bytes], Any]
    own: pydicom.Dataset | None = None  # in a file of many slices, what is particular to this one
    part: tuple[int | slice, ...] = (0,)  # of the file's frames
    frames: list[np.ndarray] = field(default_factory=list)  # once decoded; the slices of a file share it

    def get(self, key: str | int) -> Any:
        try:
            return self._decode(BaseTag((tag_for_keyword(key) or 0) if isinstance(key, str) else key))
        except Exception as error:  # elements are parsed only now, and pydicom raises many kinds on damage
            raise InputError("A DICOM file has a damaged header.", "Copy or export the exam again.") from error

    def _decode(self, tag: BaseTag) -> Any:
        if self.own is not None and tag in self.own:
            return self.own[tag].value
        element = self.dataset.get_item(tag, keep_deferred=True)
        if not isinstance(element, RawDataElement) or element.value is None:
            return None if element is None else self.dataset[tag].value
        known = (int(tag), element.value)
        if known not in self.decoded:
            self.decoded[known] = self.dataset[tag].value
        return self.decoded[known]

    def words(self, key: str | int) -> list[str]:
        """Each value as text. Anonymisers leave private text values as raw bytes."""
        value = self.get(key)
        if isinstance(value, bytes):
            value = value.decode("ascii", "replace").split("\\")
        values = value if isinstance(value, list | MultiValue) else [value]
        return [text for each in values if each is not None and (text := str(each).strip(" \0"))]

    def text(self, key: str | int) -> str:
        return "\\".join(self.words(key))

    def numbers(self, key: str | int) -> np.ndarray:
        """Empty if the element is absent or is not made of finite numbers."""
        try:
            numbers = np.array(self.words(key), dtype=float)
        except ValueError:
            return np.empty(0)
        return numbers if np.isfinite(numbers).all() else np.empty(0)

    def number(self, key: str | int) -> float | None:
        numbers = self.numbers(key)
        return float(numbers[0]) if numbers.size else None

    def binary_numbers(self, key: str | int, dtype: str) -> list[float]:
        """For a private element of floats, which comes as raw bytes where its type was lost."""
        value = self.get(key)
        if isinstance(value, bytes) and len(value) % np.dtype(dtype).itemsize == 0:
            return [number for number in np.frombuffer(value, dtype).tolist() if np.isfinite(number)]
        return self.numbers(key).tolist()

    def private_tag(self, group: int, creator: str, offset: int) -> int:
        """Where this file keeps a private element; block 0x10 if an anonymiser removed the creator."""
        for block in range(0x10, 0x20):
            if self.text(group << 16 | block).upper() == creator:
                return group << 16 | block << 8 | offset
        return 0 if self.text(group << 16 | 0x10) else group << 16 | 0x1000 | offset

    @property
    def identity(self) -> Identity:
        return Identity(**{name: self.text(keyword) for name, keyword in _IDENTITY.items()})

    @property
    def is_cut_short(self) -> bool:
        pixels = self.dataset.get_item("PixelData", keep_deferred=True)
        if pixels is None:
            return self.dataset.file_meta.get("MediaStorageSOPClassUID", MRImageStorage) in _MR_IMAGES
        is_deflated = self.dataset.file_meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian
        if not isinstance(pixels, RawDataElement) or pixels.length == _UNDEFINED_LENGTH or is_deflated:
            return False  # decoding will tell
        return pixels.value_tell + pixels.length > self.path.stat().st_size


def is_dicom(path: Path) -> bool:
    """By its marker or its suffix, so that a file cut off before the marker is not passed over as junk."""
    return path.suffix.lower() in (".dcm", ".ima") or pydicom.misc.is_dicom(path)


def read_header(path: Path, decoded: dict[tuple[int, bytes], Any]) -> Header | None:
    """None if the file is too damaged to parse."""
    try:
        return Header(path, pydicom.dcmread(path, defer_size=_DEFERRED_BYTES), decoded)
    except Exception:  # pydicom raises many kinds on damaged input
        return None


@contextmanager
def quiet_pydicom() -> Iterator[None]:
    """Its warnings quote the values that break the standard, which are often names and dates."""
    was_disabled, pydicom.config.logger.disabled = pydicom.config.logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        pydicom.config.logger.disabled = was_disabled
