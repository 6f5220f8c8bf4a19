"""Finding a DICOM file's elements without decoding them.

An exam has thousands of files, and building a pydicom dataset for each takes longer than all the rest of reading it.
"""

import io
import mmap
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pydicom
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRBigEndian
from pydicom.valuerep import EXPLICIT_VR_LENGTH_16, EXPLICIT_VR_LENGTH_32

Elements = dict[int, tuple[bytes, bytes]]
"""By tag: the value representation (VR), which is empty where it is implicit, and the value."""

_Buffer = bytes | mmap.mmap
_MARKER = slice(128, 132)
_BARE_STARTS = (b"\x08\0\0\0", b"\x08\0\x05\0", b"\x08\0\x08\0")  # old archives write no preamble
_TRANSFER_SYNTAX, _AFTER_META, _PIXEL_DATA, _DELIMITERS = 0x00020010, 0x00030000, 0x7FE00010, 0xFFFE0000
_ITEM = b"\xfe\xff\x00\xe0"
_UNDEFINED_LENGTH = 0xFFFFFFFF
_LONGEST_KEPT = 32_768  # longer values are vendors' protocol dumps
_SHORT_VRS = frozenset(vr.encode() for vr in EXPLICIT_VR_LENGTH_16)
_LONG_VRS = frozenset(vr.encode() for vr in EXPLICIT_VR_LENGTH_32)
_RECODED = (DeflatedExplicitVRLittleEndian, ExplicitVRBigEndian)
_read_head, _read_length = struct.Struct("<HH2sH").unpack_from, struct.Struct("<I").unpack_from


@dataclass(eq=False)
class File:
    path: Path
    elements: Elements = field(default_factory=dict)
    is_explicit: bool = True
    has_pixels: bool = False
    is_whole: bool = False  # as far as the end of its pixels
    plain_pixels: range | None = None  # their bytes in the file, if uncompressed and little-endian
    end: int | None = None  # of compressed pixels; an archive may have padded the file


def is_dicom(path: Path) -> bool:
    """By its start or its suffix, so that a file cut off before the marker is not passed over as junk."""
    if path.name.lower().endswith((".dcm", ".ima")):
        return True
    with path.open("rb") as stream:
        start = stream.read(_MARKER.stop)
    return start[_MARKER] == b"DICM" or start.startswith(_BARE_STARTS)


def scan_file(path: Path) -> File:
    """As much as can be made out; a damaged file is not `is_whole`."""
    file = File(path)
    with (
        path.open("rb", buffering=0) as stream,
        suppress(ValueError, struct.error, RecursionError),
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        at = _scan(data, _MARKER.stop, True, file.elements, _AFTER_META) if data[_MARKER] == b"DICM" else 0
        if file.elements.get(_TRANSFER_SYNTAX, (b"", b""))[1].rstrip(b"\0 ").decode() in _RECODED:
            _scan_body(_recoded(path), 0, file)
            file.plain_pixels = None
        else:
            _scan_body(data, at, file)
    return file


def items(sequence: bytes, is_explicit: bool) -> list[Elements]:
    found: list[Elements] = []
    _scan_items(sequence, 0, is_explicit, found)
    return found


def _scan_body(data: _Buffer, at: int, file: File) -> None:
    vr = data[at + 4 : at + 6]
    file.is_explicit = vr in _SHORT_VRS or vr in _LONG_VRS  # files misstate their syntax
    at = _scan(data, at, file.is_explicit, file.elements, _PIXEL_DATA)
    if data[at : at + 4] == b"\xe0\x7f\x10\0":
        file.has_pixels = True
        at += 12 if file.is_explicit else 8
        (length,) = _read_length(data, at - 4)
        if length == _UNDEFINED_LENGTH:
            while data[at : at + 4] == _ITEM:
                at += 8 + _read_length(data, at + 4)[0]
            file.is_whole, file.end = at + 8 <= len(data), at + 8
        else:
            file.plain_pixels, file.is_whole = range(at, at + length), at + length <= len(data)


def _scan(data: _Buffer, at: int, is_explicit: bool, found: Elements, stop_tag: int = _DELIMITERS) -> int:
    """Add the elements before `stop_tag` to `found`, and return where they end."""
    end = len(data)
    while at < end:
        group, number, vr, length = _read_head(data, at)
        tag = group << 16 | number
        if tag >= stop_tag:
            break
        if is_explicit and vr in _SHORT_VRS:
            start = at + 8
            at = start + length
            found[tag] = vr, data[start:at]
            continue
        vr, start = (vr, at + 12) if is_explicit and vr in _LONG_VRS else (b"", at + 8)
        (length,) = _read_length(data, start - 4)
        at = _scan_items(data, start, vr == b"SQ", None) if length == _UNDEFINED_LENGTH else start + length
        if at - start <= _LONGEST_KEPT or data[start : start + 4] == _ITEM:
            found[tag] = vr, data[start:at]
    return at


def _scan_items(data: _Buffer, at: int, is_explicit: bool, found: list[Elements] | None) -> int:
    """Without `found`, only to find their end: the items of a compressed icon hold no elements."""
    while data[at : at + 4] == _ITEM:
        (length,) = _read_length(data, at + 4)
        item: Elements = {}
        if length == _UNDEFINED_LENGTH:
            at = _scan(data, at + 8, is_explicit, item) + 8
        else:
            if found is not None:
                _scan(data[at + 8 : at + 8 + length], 0, is_explicit, item)
            at += 8 + length
        if found is not None:
            found.append(item)
    return at + 8


def _recoded(path: Path) -> bytes:
    """The file's body as explicit little-endian."""
    recoded = io.BytesIO()
    try:
        dataset = pydicom.Dataset({element.tag: element for element in pydicom.dcmread(path)})
        pydicom.dcmwrite(recoded, dataset, implicit_vr=False, little_endian=True)
    except Exception as error:  # pydicom raises many kinds on damaged input
        raise ValueError("not DICOM") from error
    return recoded.getvalue()
