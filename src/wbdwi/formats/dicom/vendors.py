"""Where each vendor keeps the b-value, the gradient's direction, the phase polarity and the signal's scale.

A private element is known by its creator. The maker's name is never asked first, since anonymisers change it.
"""

import re
import struct

from wbdwi.core.exam import MAX_B_VALUE
from wbdwi.formats.dicom.elements import Elements
from wbdwi.formats.dicom.headers import Header

# Group, private creator, and number in the creator's usual block.
SIEMENS_TILE_COUNT = (0x0019, "SIEMENS MR HEADER", 0x100A)
SIEMENS_B_VALUE = (0x0019, "SIEMENS MR HEADER", 0x100C)
SIEMENS_DIRECTION = (0x0019, "SIEMENS MR HEADER", 0x100E)
SIEMENS_CSA = (0x0029, "SIEMENS CSA HEADER", 0x1010)
SIEMENS_XA_POLARITY = (0x0021, "SIEMENS MR SDI 02", 0x111C)
SIEMENS_XA_TYPES = (0x0021, "SIEMENS MR SDI 02", 0x1175)
SIEMENS_XA_SEQUENCE = (0x0021, "SIEMENS MR SDI 02", 0x1177)
SIEMENS_XA_FRAME_EXTRAS = (0x0021, "SIEMENS MR SDI 02", 0x11FE)
GE_B_VALUE = (0x0043, "GEMS_PARM_01", 0x1039)
GE_DIRECTION = [(0x0019, "GEMS_ACQU_01", number) for number in (0x10BB, 0x10BC, 0x10BD)]
PHILIPS_B_VALUE = (0x2001, "PHILIPS IMAGING DD 001", 0x1003)
PHILIPS_DIRECTION_CODE = (0x2001, "PHILIPS IMAGING DD 001", 0x1004)
PHILIPS_SCALE_SLOPE = (0x2005, "PHILIPS MR IMAGING DD 001", 0x100E)
PHILIPS_FRAME_EXTRAS = (0x2005, "PHILIPS MR IMAGING DD 005", 0x140F)
UIH_B_VALUE = (0x0065, "IMAGE PRIVATE HEADER", 0x1009)
UIH_DIRECTION = (0x0065, "IMAGE PRIVATE HEADER", 0x1037)
UIH_TILES = (0x0065, "IMAGE PRIVATE HEADER", 0x1051)
UIH_POLARITY = (0x0065, "IMAGE PRIVATE HEADER", 0x1058)

PUBLIC_TAG = "public tag"
_CSA_ENTRY = struct.Struct("<76xi4x")  # the number of items, among a name and a type
_CSA_ITEM = struct.Struct("<4xi8x")  # the length of the text that follows
_GE_B_OFFSET = 1e9  # added in multi-b series
_MOST_FOR_B_ZERO = 10  # a vendor's tag may count the imaging gradients
_MAKERS = re.compile(r"SIEMENS|PHILIPS|CANON|TOSHIBA|UIH|HITACHI|FUJI|^GE(?=MS|\b)")
_SIEMENS_SEQUENCE = re.compile(r"(?:ep|re)_b(\d+)(?:t|#\d+|[prs])?$")
_CANON_COMMENT = re.compile(r"^b=(\d+\.?\d*)(?:\((-?\d+\.?\d*),(-?\d+\.?\d*),(-?\d+\.?\d*)\))?")


def makers(header: Header) -> set[str]:
    """Those of which the header holds a trace. An archive may add its own to the scanner's."""
    names = [header.text("Manufacturer"), *map(header.text, header.creators)]
    return {found[0] for found in map(_MAKERS.search, map(str.upper, names)) if found}


def image_types(header: Header) -> tuple[str, ...]:
    return header.words("ImageType") + header.words(SIEMENS_XA_TYPES)


def sequence_name(header: Header) -> str:
    return header.text("SequenceName") or header.text(SIEMENS_XA_SEQUENCE)


def b_value(header: Header) -> tuple[float, str] | None:
    """The value and its source. There is no default."""
    public = _as_b_value(header.numbers("DiffusionBValue"))
    if public:
        return public, PUBLIC_TAG
    private = _as_b_value(_private_b_value(header))
    if private is not None and (public is None or private > _MOST_FOR_B_ZERO):  # an anonymiser may write zeros
        return private, "vendor tag"
    if public is not None:
        return public, PUBLIC_TAG
    if comment := _CANON_COMMENT.match(header.text("ImageComments")):
        return float(comment[1]), "image comment"
    named = _SIEMENS_SEQUENCE.search(sequence_name(header))
    return (float(named[1]), "sequence name") if named else None


def _private_b_value(header: Header) -> tuple[float, ...]:
    scanning = header.words("ScanningSequence")
    return (
        header.numbers(SIEMENS_B_VALUE)
        or csa(header, "B_value")
        or header.binary_numbers(PHILIPS_B_VALUE, "<f4")
        or header.binary_numbers(UIH_B_VALUE, "<f8")
        or (header.numbers(GE_B_VALUE) if "EP" in scanning or not scanning else ())  # every GE image has this tag
    )


def _as_b_value(numbers: tuple[float, ...]) -> float | None:
    """Scanners write a negative or a huge number where there is none."""
    is_stated = numbers and 0 <= numbers[0] < 2 * _GE_B_OFFSET and numbers[0] % _GE_B_OFFSET <= MAX_B_VALUE
    return numbers[0] % _GE_B_OFFSET if is_stated else None


def direction(header: Header) -> tuple[float, ...]:
    """The gradient's direction; empty for a trace image or b = 0."""
    if "TRACEW" in header.words("ImageType") or header.text("DiffusionDirectionality") == "ISOTROPIC":
        return ()
    if header.text(PHILIPS_DIRECTION_CODE) == "I":
        return ()
    vector = (
        header.numbers("DiffusionGradientOrientation")
        or header.binary_numbers(SIEMENS_DIRECTION, "<f8")
        or csa(header, "DiffusionGradientDirection")
        or header.binary_numbers(UIH_DIRECTION, "<f8")
        or ge_gradient(header)
    )
    if not vector and (comment := _CANON_COMMENT.match(header.text("ImageComments"))):
        vector = tuple(float(component or 0) for component in comment.groups()[1:])
    return tuple(round(component, 2) for component in vector) if any(vector) else ()


def ge_gradient(header: Header) -> tuple[float, ...]:
    """Unlike other vendors' directions, it has a length that counts. Empty if there is none."""
    vector = tuple(header.number(tag) or 0.0 for tag in GE_DIRECTION)
    return vector if any(vector) else ()


def polarity(header: Header) -> bool | None:
    """Which way the phase is encoded, to be compared within an exam only. Philips and Canon do not record it."""
    if stated := header.numbers(SIEMENS_XA_POLARITY) or csa(header, "PhaseEncodingDirectionPositive"):
        return bool(stated[0])
    if stated := header.numbers(UIH_POLARITY):
        return not stated[0]
    if "GE" in makers(header) and (order := header.text("RectilinearPhaseEncodeReordering")):
        return order.startswith("REVERSE")
    return None


def display_scale(header: Header) -> float | None:
    """What Philips multiplied the signal by for display, which differs between series. None if it is not stated."""
    slopes = header.binary_numbers(PHILIPS_SCALE_SLOPE, "<f4")
    return slopes[0] * (header.number("RescaleSlope") or 1) if slopes and slopes[0] > 0 else None


def has_lost_scale(header: Header) -> bool:
    """Where no maker is left, Philips shows in its image types, or in rescaling DWI at all."""
    if display_scale(header):
        return False
    named = makers(header)
    is_rescaled = header.number("RescaleSlope") not in (None, 1)
    return "PHILIPS" in named or "M_SE" in header.words("ImageType") or (is_rescaled and not named)


def frame_extras(frame: Header) -> Elements:
    """An enhanced frame's private elements. The public ones beside them are left: Philips' position there is off."""
    extras = frame.items(PHILIPS_FRAME_EXTRAS) + frame.items(SIEMENS_XA_FRAME_EXTRAS)
    return {tag: element for item in extras for tag, element in item.elements.items() if tag >> 16 in (0x0021, 0x2005)}


def csa(header: Header, name: str) -> tuple[float, ...]:
    """The numbers of one entry of Siemens' CSA image header; parsing all of its hundred entries is slow."""
    block = header.raw(SIEMENS_CSA)
    at = block.find(b"\0" + name.encode() + b"\0") + 1
    if not at or not block.startswith(b"SV10"):
        return ()
    texts = []
    try:
        (count,) = _CSA_ENTRY.unpack_from(block, at)
        at += _CSA_ENTRY.size
        for _ in range(min(count, 6)):
            (length,) = _CSA_ITEM.unpack_from(block, at)
            at += _CSA_ITEM.size
            texts.append(block[at : at + length].partition(b"\0")[0].strip())
            at += (length + 3) // 4 * 4
        return tuple(float(text) for text in texts if text)
    except (struct.error, ValueError):
        return ()
