"""Where each vendor keeps the b-value, the gradient's direction and the signal's scale."""

import re

from wbdwi.formats.dicom.headers import Header

# Group, private creator, and offset within the creator's block.
SIEMENS_B_VALUE = (0x0019, "SIEMENS MR HEADER", 0x0C)
SIEMENS_DIRECTION = (0x0019, "SIEMENS MR HEADER", 0x0E)
GE_B_VALUE = (0x0043, "GEMS_PARM_01", 0x39)
GE_DIRECTION = [(0x0019, "GEMS_ACQU_01", offset) for offset in (0xBB, 0xBC, 0xBD)]
PHILIPS_B_VALUE = (0x2001, "PHILIPS IMAGING DD 001", 0x03)
PHILIPS_DIRECTION_CODE = (0x2001, "PHILIPS IMAGING DD 001", 0x04)
PHILIPS_SCALE_SLOPE = (0x2005, "PHILIPS MR IMAGING DD 001", 0x0E)
PHILIPS_FRAME_EXTRAS = 0x2005140F
UIH_B_VALUE = (0x0065, "IMAGE PRIVATE HEADER", 0x09)
UIH_DIRECTION = (0x0065, "IMAGE PRIVATE HEADER", 0x37)
UIH_TILES = (0x0065, "IMAGE PRIVATE HEADER", 0x51)

_GE_B_OFFSET = 1e9  # added in multi-b series
_SIEMENS_SEQUENCE = re.compile(r"(?:ep|re)_b(\d+)(?:t|#\d+|[prs])?$")
_CANON_COMMENT = re.compile(r"^b=([\d.]+)(?:\((-?[\d.]+),(-?[\d.]+),(-?[\d.]+)\))?")


def vendor(header: Header) -> str:
    named = re.search(r"SIEMENS|PHILIPS|CANON|TOSHIBA|UIH|^GE", header.text("Manufacturer").upper())
    return named[0].replace("TOSHIBA", "CANON") if named else ""


def b_value(header: Header) -> float | None:
    """From the public tag, the vendor's tag or the sequence's name, and never by default."""
    if (public := header.number("DiffusionBValue")) is not None and public >= 0:
        return public
    match vendor(header):
        case "SIEMENS":
            private = header.number(header.private_tag(*SIEMENS_B_VALUE))
            named = _SIEMENS_SEQUENCE.search(header.text("SequenceName"))
            return private if private is not None and private >= 0 else float(named[1]) if named else None
        case "GE" if "EP" in header.words("ScanningSequence"):  # every GE image has this tag, DWI or not
            private = header.number(header.private_tag(*GE_B_VALUE))
            return None if private is None else private % _GE_B_OFFSET
        case "PHILIPS":
            return next(iter(header.binary_numbers(header.private_tag(*PHILIPS_B_VALUE), "<f4")), None)
        case "UIH":
            return next(iter(header.binary_numbers(header.private_tag(*UIH_B_VALUE), "<f8")), None)
        case "CANON" if comment := _CANON_COMMENT.match(header.text("ImageComments")):
            return float(comment[1])
    return None


def direction(header: Header) -> tuple[float, ...]:
    """The gradient's direction; empty for a trace image or b = 0."""
    if "TRACEW" in header.words("ImageType") or header.text("DiffusionDirectionality") == "ISOTROPIC":
        return ()
    vector = header.numbers("DiffusionGradientOrientation").tolist()
    match vendor(header):
        case "SIEMENS" if not vector:
            vector = header.binary_numbers(header.private_tag(*SIEMENS_DIRECTION), "<f8")
        case "GE" if not vector:
            vector = [header.number(header.private_tag(*tag)) or 0.0 for tag in GE_DIRECTION]
        case "PHILIPS" if header.text(header.private_tag(*PHILIPS_DIRECTION_CODE)) == "I":
            vector = []
        case "UIH" if not vector:
            vector = header.binary_numbers(header.private_tag(*UIH_DIRECTION), "<f8")
        case "CANON" if not vector and (comment := _CANON_COMMENT.match(header.text("ImageComments"))):
            vector = [float(component or 0) for component in comment.groups()[1:]]
    return tuple(round(component, 2) for component in vector) if any(vector) else ()


def display_scale(header: Header) -> float | None:
    """What Philips multiplied the signal by for display, which differs between series; None if that was removed."""
    if vendor(header) != "PHILIPS":
        return 1.0
    slopes = header.binary_numbers(header.private_tag(*PHILIPS_SCALE_SLOPE), "<f4")
    return slopes[0] * (header.number("RescaleSlope") or 1) if slopes and slopes[0] > 0 else None
