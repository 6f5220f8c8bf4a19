"""Masks as DICOM: a segmentation (SEG), an RT structure set, or a series of label images."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Identity
from wbdwi.core.geometry import Grid
from wbdwi.core.voxels import Voxels
from wbdwi.formats.dicom.elements import is_dicom, scan_file
from wbdwi.formats.dicom.headers import quiet_pydicom
from wbdwi.formats.masks.contours import filled, plane_axis
from wbdwi.formats.masks.files import MASK_FORMATS
from wbdwi.formats.masks.segments import Segment
from wbdwi.formats.masks.slices import Slice, slice_step_mm, stacked
from wbdwi.formats.masks.values import labels_in

_EXPORT_AGAIN = "Export it again as DICOM SEG, NRRD or NIfTI."


def read_dicom_segments(paths: Sequence[Path], name: str, grid: Grid, identity: Identity) -> list[list[Segment]]:
    """The segments of each SEG or structure set among the files, and those of all plain slices together."""
    try:
        with quiet_pydicom():
            found, images = [], []
            for file in map(_read, paths):
                _require_same_exam(file, identity, name)
                if "StructureSetROISequence" in file:
                    found.append(_structures(file, grid, name))
                elif "SegmentSequence" in file:
                    found.append(_segmentation(file, grid, name))
                else:
                    images.append(file)
            if images:
                found.append([Segment(pieces) for pieces in _labels(images, grid, name).values()])
            return found
    except (InputError, MemoryError):
        raise
    except Exception as error:  # pydicom raises many kinds on damaged input
        cause = f"{name} is damaged, or is DICOM that holds no mask with a position in the patient."
        raise InputError(cause, _EXPORT_AGAIN) from error


def _read(path: Path) -> Dataset:
    if not is_dicom(path):
        raise InputError(f"{path.name} cannot be read as a mask.", MASK_FORMATS)
    file = pydicom.dcmread(path, force=True)
    file.file_meta.TransferSyntaxUID = file.file_meta.get("TransferSyntaxUID", ImplicitVRLittleEndian)
    if "PixelData" in file and not scan_file(path).is_whole:
        raise EOFError
    return file


def _require_same_exam(file: Dataset, identity: Identity, name: str) -> None:
    """Positions mean something only within one frame of reference."""
    frames = {each.get("ReferencedFrameOfReferenceUID") for each in file.get("StructureSetROISequence", ())}
    frames = (frames | {file.get("FrameOfReferenceUID")}) - {None, ""}
    if frames and identity.frame_of_reference_uid:
        is_other = identity.frame_of_reference_uid not in frames
    else:
        is_other = bool(identity.study_uid) and (file.get("StudyInstanceUID") or None) not in (None, identity.study_uid)
    if is_other:
        raise InputError(
            f"{name} was drawn on another exam: its study or frame of reference is not the case's.",
            "Give the mask of this exam. If only an anonymiser changed its UIDs, convert it to NRRD or NIfTI.",
        )


def _segmentation(file: Dataset, grid: Grid, name: str) -> list[Segment]:
    if file.get("SegmentationType") == "LABELMAP":
        pieces = _labels([file], grid, name)
    else:
        slices, of_segment = _slices(file), defaultdict(list)
        step_mm = slice_step_mm(slices, grid, _stated_step_mm(file))
        for index, each in enumerate(slices):
            if full := file.get("MaximumFractionalValue"):
                each = replace(each, array=each.array / np.float32(full))
            number = _of_frame(file, index, "SegmentIdentificationSequence", "ReferencedSegmentNumber")
            if number is None:
                (only,) = file.SegmentSequence
                number = only.SegmentNumber
            of_segment[number].append(each)
        pieces = {
            number: [voxels for volume in stacked(own, step_mm) for voxels in labels_in(volume, name).values()]
            for number, own in of_segment.items()
        }
    described = {each.SegmentNumber: each for each in file.SegmentSequence}
    segments = []
    for number in sorted(pieces.keys() | described.keys()):
        about = described.get(number, Dataset())
        coded = (about.get("SegmentedPropertyTypeCodeSequence") or [Dataset()])[0].get("CodeMeaning")
        segments.append(Segment(pieces.get(number, []), about.get("SegmentLabel") or "", coded or ""))
    return segments


def _labels(files: Sequence[Dataset], grid: Grid, name: str) -> dict[int, list[Voxels]]:
    slices, pieces = [each for file in files for each in _slices(file)], defaultdict(list)
    for volume in stacked(slices, slice_step_mm(slices, grid, _stated_step_mm(files[0]))):
        for label, voxels in labels_in(volume, name).items():
            pieces[label].append(voxels)
    return pieces


def _slices(file: Dataset) -> list[Slice]:
    slices = []
    for index, array in enumerate(file.pixel_array.reshape(int(file.get("NumberOfFrames") or 1), -1)):
        cosines = np.array(_of_frame(file, index, "PlaneOrientationSequence", "ImageOrientationPatient"), float)
        spacing = np.array(_of_frame(file, index, "PixelMeasuresSequence", "PixelSpacing"), float).reshape(2)
        origin = np.array(_of_frame(file, index, "PlanePositionSequence", "ImagePositionPatient"), float).reshape(3)
        if index and "PerFrameFunctionalGroupsSequence" not in file:
            raise ValueError("Only the first frame has a position.")
        if "RescaleSlope" in file:
            array = array * np.float32(file.RescaleSlope) + np.float32(file.get("RescaleIntercept") or 0)
        steps = np.column_stack([cosines[3:], cosines[:3]]) * spacing
        slices.append(Slice(array.reshape(file.Rows, file.Columns), steps, origin))
    return slices


def _stated_step_mm(file: Dataset) -> float | None:
    stated = (_of_frame(file, 0, "PixelMeasuresSequence", key) for key in ("SpacingBetweenSlices", "SliceThickness"))
    return next((abs(float(each)) for each in stated if each), None)


def _of_frame(file: Dataset, index: int, group: str, keyword: str) -> Any:
    """From the frame's own functional group, or else the shared one, or else the file."""
    own, shared = (file.get(f"{kind}FunctionalGroupsSequence") for kind in ("PerFrame", "Shared"))
    holders = [*([own[index]] if own else []), *(shared or ())]
    items = [item for holder in holders for item in holder.get(group, ())]
    return next((each.get(keyword) for each in (*items, file) if keyword in each), None)


def _structures(file: Dataset, grid: Grid, name: str) -> list[Segment]:
    names = {each.ROINumber: each.get("ROIName") or "" for each in file.StructureSetROISequence}
    drawn = {each.ReferencedROINumber: each.get("ContourSequence") or () for each in file.ROIContourSequence}
    if names.keys() != drawn.keys():  # as when the file is cut short
        raise EOFError
    slices = {}
    for number, contours in drawn.items():
        closed = [_points(each) for each in contours if each.ContourGeometricType.startswith("CLOSED")]
        if (axis := plane_axis(closed, grid) if closed else 0) is None:
            raise InputError(f"The contours of {name} are oblique to the case's slices.", _EXPORT_AGAIN)
        if closed or not contours:  # a point or a line marks a place, and has no volume
            slices[number] = filled(closed, grid, axis) if closed else []
    if not slices:
        raise InputError(f"{name} holds no closed contour.", _EXPORT_AGAIN)
    every = [each for own in slices.values() for each in own]
    segments = []
    for number, own in slices.items():
        parallel = [each for each in every if own and abs(each.normal @ own[0].normal) > 0.99]
        volumes = stacked(own, slice_step_mm(parallel, grid, None)) if own else []
        segments.append(Segment(list(map(Voxels.of, volumes)), names[number]))
    return segments


def _points(contour: Dataset) -> np.ndarray:
    points = contour.ContourData
    if isinstance(points, bytes):  # a value too long for its type is stored without one
        points = points.strip(b"\0 ").split(b"\\")
    return np.array(points, float).reshape(int(contour.get("NumberOfContourPoints") or -1), 3)
