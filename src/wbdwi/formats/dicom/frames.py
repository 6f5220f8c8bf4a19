"""Files that hold many slices, enhanced multi-frame or tiled, as a header for each slice."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydicom.datadict import keyword_dict

from wbdwi.formats.dicom import vendors
from wbdwi.formats.dicom.elements import Elements
from wbdwi.formats.dicom.headers import Header

_MOST_TILES = 4096
_NESTS = (keyword_dict["SharedFunctionalGroupsSequence"], keyword_dict["MRDiffusionSequence"])
_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "MRImageFrameTypeSequence",
    "MREchoSequence",
    "MRDiffusionSequence",
    "MRModifierSequence",
    "FrameContentSequence",
)


def split_frames(file: Header) -> list[Header]:
    if frames := file.items("PerFrameFunctionalGroupsSequence"):
        shared = file.elements | _flattened(file.items("SharedFunctionalGroupsSequence"))
        return [
            _as_classic(replace(file, elements=shared | _flattened([frame]), part=(index,)))
            for index, frame in enumerate(frames)
        ]
    file = _with_nested_diffusion(file)
    types = file.words("ImageType")
    if "VFRAME" in types and (tiles := file.items(vendors.UIH_TILES)):
        across = math.ceil(math.sqrt(len(tiles)))
        positions = [tile.numbers("ImagePositionPatient") for tile in tiles]
        return _tiles(file, math.ceil(len(tiles) / across), across, positions)
    return _siemens_mosaic(file) if "MOSAIC" in types else [file]


def _with_nested_diffusion(file: Header) -> Header:
    """Hitachi's single-frame files state their b-value in a functional group."""
    if file.elements.keys().isdisjoint(_NESTS):
        return file
    own = _flattened([file, *file.items("SharedFunctionalGroupsSequence")], ["MRDiffusionSequence"])
    return replace(file, elements=file.elements | own)


def _flattened(groups: list[Header], keywords: Sequence[str] = _GROUPS) -> Elements:
    """The elements of functional groups, as if they stood in a classic file."""
    own: Elements = {}
    for group in groups:
        for item in (item for keyword in keywords for item in group.items(keyword)):
            own |= item.elements
            for direction in item.items("DiffusionGradientDirectionSequence"):
                own |= direction.elements
        if (mapping := group.tag("RealWorldValueMappingSequence")) in group.elements:
            own[mapping] = group.elements[mapping]
        own |= vendors.frame_extras(group)
    return own


def _as_classic(frame: Header) -> Header:
    values = {
        "ImageType": frame.words("FrameType"),
        "EchoTime": [round(echo_ms, 3) for echo_ms in frame.numbers("EffectiveEchoTime")],
        "InversionTime": frame.numbers("InversionTimes"),
        "AcquisitionTime": frame.text("FrameAcquisitionDateTime")[8:14],
    }
    return frame.with_values(**{keyword: value for keyword, value in values.items() if value})


def _siemens_mosaic(file: Header) -> list[Header]:
    """Left whole if the header no longer tells how many slices there are, or which way they run."""
    count = file.binary_numbers(vendors.SIEMENS_TILE_COUNT, "<u2") or vendors.csa(file, "NumberOfImagesInMosaic")
    normal, step_mm = vendors.csa(file, "SliceNormalVector"), file.number("SpacingBetweenSlices")
    corner, cosines, spacing = map(file.numbers, ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"))
    size = np.array([file.number("Rows") or 0, file.number("Columns") or 0])
    has_geometry = (len(normal), len(corner), len(cosines), len(spacing)) == (3, 3, 6, 2)
    if not (has_geometry and step_mm and count and 1 <= count[0] <= _MOST_TILES):
        return [file]
    across = math.ceil(math.sqrt(count[0]))
    # The stated corner is that of the whole mosaic, centred on the first slice.
    first = corner + (np.column_stack([cosines[3:], cosines[:3]]) * spacing) @ (size - size // across) / 2
    return _tiles(file, across, across, (first + np.outer(range(int(count[0])), normal) * abs(step_mm)).tolist())


def _tiles(file: Header, down: int, across: int, positions_mm: list[tuple[float, ...]]) -> list[Header]:
    rows, columns = int(file.number("Rows") or 0) // down, int(file.number("Columns") or 0) // across
    headers = []
    for index, position_mm in enumerate(positions_mm):
        top, left = index // across * rows, index % across * columns
        tile = file.with_values(Rows=rows, Columns=columns, ImagePositionPatient=position_mm)
        headers.append(replace(tile, part=(0, slice(top, top + rows), slice(left, left + columns))))
    return headers
