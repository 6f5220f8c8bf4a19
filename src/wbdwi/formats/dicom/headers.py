"""What each DICOM slice says about itself."""

from __future__ import annotations

import math
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pydicom
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_has_tag, dictionary_VR, keyword_dict
from pydicom.valuerep import PN_DELIMS, TEXT_VR_DELIMS

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Identity
from wbdwi.formats.dicom.elements import Elements, File, items

Key = str | int | tuple[int, str, int]
"""A keyword, a tag, or a private element's group, creator, and number in the creator's usual block."""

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
_BINARY_VRS = {"US": "<u2", "SS": "<i2", "UL": "<u4", "SL": "<i4", "FL": "<f4", "FD": "<f8"}
_UNTYPED_VRS = (b"", b"UN", b"OB")


@dataclass(eq=False, slots=True)
class Header:
    """The files of an exam repeat most values, so each is decoded once, through `decoded`."""

    file: File
    elements: Elements  # the file's, and in a file of many slices this one's own
    decoded: dict[tuple[Any, ...], Any]
    part: tuple[int | slice, ...] | None = None  # of the file's frames, if it holds many slices
    frames: list[np.ndarray] = field(default_factory=list)  # once decoded; the slices of a file share it
    _creators: list[int] | None = field(default=None, init=False)

    def tag(self, key: Key) -> int:
        if not isinstance(key, tuple):
            return keyword_dict[key] if isinstance(key, str) else key
        group, creator, usual = key
        in_usual_block = self.text(group << 16 | usual >> 8)
        if in_usual_block.upper() == creator:
            return group << 16 | usual
        for tag in self.creators:
            if tag >> 16 == group and self.text(tag).upper() == creator:
                return group << 16 | (tag & 0xFF) << 8 | usual & 0xFF
        # An anonymiser may have removed the creator, and kept its elements.
        return 0 if in_usual_block else group << 16 | usual

    @property
    def creators(self) -> list[int]:
        """The tags that name the owners of private blocks."""
        if self._creators is None:
            self._creators = [tag for tag in self.elements if tag & 0x1FF00 == 0x10000 and tag & 0xF0]
        return self._creators

    def raw(self, key: Key) -> bytes:
        return self.elements.get(self.tag(key), (b"", b""))[1]

    def words(self, key: Key) -> tuple[str, ...]:
        """Each value as text."""
        tag = keyword_dict[key] if isinstance(key, str) else self.tag(key)
        if (element := self.elements.get(tag)) is None:
            return ()
        if (words := self.decoded.get(element)) is None:
            words = self._decode(tag, *element)
            if element[0] not in _UNTYPED_VRS:  # else the meaning of the bytes depends on the tag
                self.decoded[element] = words
        return words

    def text(self, key: Key) -> str:
        return "\\".join(self.words(key))

    def numbers(self, key: Key) -> tuple[float, ...]:
        """Empty if the element is absent or is not made of finite numbers."""
        try:
            numbers = tuple(map(float, self.words(key)))
        except ValueError:
            return ()
        return numbers if math.isfinite(sum(numbers)) else ()

    def number(self, key: Key) -> float | None:
        numbers = self.numbers(key)
        return numbers[0] if numbers else None

    def binary_numbers(self, key: Key, dtype: str) -> tuple[float, ...]:
        """For a private element of binary numbers, whose type is often lost."""
        vr, value = self.elements.get(self.tag(key), (b"", b""))
        if vr in _UNTYPED_VRS and len(value) % np.dtype(dtype).itemsize == 0:
            return tuple(filter(math.isfinite, np.frombuffer(value, dtype).tolist()))
        return self.numbers(key)

    def items(self, key: Key) -> list[Header]:
        """A sequence's items."""
        vr, value = self.elements.get(self.tag(key), (b"", b""))
        try:
            return [replace(self, elements=each) for each in items(value, vr == b"SQ")]
        except (struct.error, RecursionError) as error:
            raise self.damaged() from error

    def with_values(self, **values: Any) -> Header:
        """A copy in which these keywords have these texts, numbers or lists of them."""
        texts = {key: "\\".join(map(str, np.ravel(value).tolist())) for key, value in values.items()}
        own = {keyword_dict[key]: (b"LO", text.encode()) for key, text in texts.items()}
        return replace(self, elements=self.elements | own)

    @property
    def identity(self) -> Identity:
        return Identity(**{name: self.text(keyword) for name, keyword in _IDENTITY.items()})

    def damaged(self, identity: Identity | None = None) -> InputError:
        name = self.file.path.name
        if (identity or self.identity).redact(name) != name:  # the rest of it may name the patient too
            name = "…" + re.findall(r"(?:[._-]|\b(?:MR|IMA?|dcm)|(?<![^\W_])\d{1,4}(?!\d))*$", name[-12:])[0]
        return InputError(f"The DICOM file {name} is cut short or damaged.", "Copy or export the exam again.")

    def _decode(self, tag: int, stated_vr: bytes, value: bytes) -> tuple[str, ...]:
        vr = dictionary_VR(tag) if stated_vr in _UNTYPED_VRS and dictionary_has_tag(tag) else stated_vr.decode()
        if dtype := _BINARY_VRS.get(vr):
            return tuple(map(str, np.frombuffer(value, dtype, len(value) // int(dtype[-1])).tolist()))
        if vr == "CS" or (value.isascii() and b"\x1b" not in value):
            text = value.decode("ascii", "replace")
        else:
            encodings = convert_encodings(
                self.raw("SpecificCharacterSet").decode("ascii", "ignore").strip().split("\\")
            )
            text = decode_bytes(value, encodings, PN_DELIMS if vr == "PN" else TEXT_VR_DELIMS)
        return tuple([word for each in text.split("\\") if (word := each.strip(" \0"))])


@contextmanager
def quiet_pydicom() -> Iterator[None]:
    """Its warnings quote the values that break the standard, which are often names and dates."""
    was_disabled, pydicom.config.logger.disabled = pydicom.config.logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        pydicom.config.logger.disabled = was_disabled
