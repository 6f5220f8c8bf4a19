"""Files that hold many slices, enhanced multi-frame or tiled, as a header for each slice."""

import math
from dataclasses import replace

from pydicom import Dataset

from wbdwi.formats.dicom.headers import Header
from wbdwi.formats.dicom.vendors import PHILIPS_FRAME_EXTRAS, PHILIPS_SCALE_SLOPE, UIH_TILES

_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "MRImageFrameTypeSequence",
    "MREchoSequence",
    "MRDiffusionSequence",
    "FrameContentSequence",
)


def split_frames(file: Header) -> list[Header]:
    if frames := file.get("PerFrameFunctionalGroupsSequence"):
        shared = (file.get("SharedFunctionalGroupsSequence") or [Dataset()])[0]
        return [
            replace(file, own=_enhanced_frame(file, shared, frame), part=(index,)) for index, frame in enumerate(frames)
        ]
    if "VFRAME" in file.words("ImageType") and (tiles := file.get(file.private_tag(*UIH_TILES))):
        return _tiles(file, list(tiles))
    return [file]


def _enhanced_frame(file: Header, shared: Dataset, frame: Dataset) -> Dataset:
    """The frame's elements, under the tags that a classic file would use."""
    own = Dataset()
    for groups in (shared, frame):
        for keyword in _GROUPS:
            for item in groups.get(keyword) or []:
                own.update(item)
    for item in own.get("DiffusionGradientDirectionSequence") or []:
        own.update(item)
    if "FrameType" in own:
        own.ImageType = own.FrameType
    if "EffectiveEchoTime" in own:
        own.EchoTime = round(own.EffectiveEchoTime, 3)
    if "FrameAcquisitionDateTime" in own:
        own.AcquisitionTime = str(own.FrameAcquisitionDateTime)[8:14]
    # Only the scale slope is taken from Philips' extras: the position there is half a voxel off.
    if PHILIPS_FRAME_EXTRAS in frame:
        extras = replace(file, dataset=frame[PHILIPS_FRAME_EXTRAS].value[0])
        group, creator, offset = PHILIPS_SCALE_SLOPE
        if slope := extras.binary_numbers(extras.private_tag(group, creator, offset), "<f4"):
            own.private_block(group, creator, create=True).add_new(offset, "FL", slope[0])
    return own


def _tiles(file: Header, tiles: list[Dataset]) -> list[Header]:
    across = math.ceil(math.sqrt(len(tiles)))
    rows, columns = file.get("Rows") // math.ceil(len(tiles) / across), file.get("Columns") // across
    headers = []
    for index, tile in enumerate(tiles):
        own = Dataset()
        own.Rows, own.Columns, own.ImagePositionPatient = rows, columns, tile.get("ImagePositionPatient")
        top, left = index // across * rows, index % across * columns
        headers.append(replace(file, own=own, part=(0, slice(top, top + rows), slice(left, left + columns))))
    return headers
