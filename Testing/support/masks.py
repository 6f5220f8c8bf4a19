"""A tiny case, and its masks as other programs save them."""

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, MRImageStorage, RTStructureSetStorage, SegmentationStorage

import wbdwi
from support.exams import station, write_dicom
from wbdwi.core.exam import Station
from wbdwi.core.volume import Volume

_PLAIN = station(slices=12, plane=(40, 48), spacing=(5, 3, 2))
GRID = _PLAIN.grid


def box(*edges):
    array = np.zeros(GRID.shape, bool)
    array[tuple(slice(*edge) for edge in edges)] = True
    return array


BODY = box((0, 12), (8, 34), (12, 40))
SKELETON = box((0, 12), (10, 24), (14, 30))
FIRST, SECOND = box((1, 5), (12, 20), (16, 26)), box((8, 11), (13, 22), (17, 28)) & ~box((8, 11), (16, 18), (21, 23))
LESIONS = FIRST | SECOND


def tiny_case(folder):
    """Maps of a box of tissue in noisy air."""
    noise = np.random.default_rng(0).rayleigh(200, (2, *GRID.shape))
    images = {
        b: each.with_array(np.where(BODY, each.array, air))
        for (b, each), air in zip(_PLAIN.images.items(), noise, strict=True)
    }
    write_dicom(folder / "exam", [Station(images)])
    return wbdwi.maps(folder / "exam", folder / "case").case


def image(array, grid=GRID):
    return Volume(array, grid).to_sitk()


def write_segmentation(path, *, layered, **segments):
    """As Slicer does. In one layer, a later segment overwrites an earlier one."""
    labels = np.zeros(GRID.shape, np.uint8)
    for number, mask in enumerate(segments.values(), start=1):
        labels[mask] = number
    saved = sitk.Compose(list(map(image, segments.values()))) if layered else image(labels)
    for number, name in enumerate(segments):
        for key, value in {"Name": name, "Layer": number * layered, "LabelValue": 1 if layered else number + 1}.items():
            saved.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(saved, path)


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def save_dicom(path, sop_class, **elements):
    dataset = item(SpecificCharacterSet="ISO_IR 192", SOPClassUID=sop_class, SOPInstanceUID="1.2.3", **elements)
    dataset.file_meta = FileMetaDataset(item(TransferSyntaxUID=ImplicitVRLittleEndian))
    path.parent.mkdir(exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def _decimals(values):
    return [f"{value:.4f}" for value in np.ravel(values)]


def _pixels(frames, bits):
    packed = pydicom.pixels.pack_bits(frames) if bits == 1 else frames.astype(np.uint8).tobytes()
    sizes = {"BitsAllocated": bits, "BitsStored": bits, "HighBit": bits - 1, "PixelRepresentation": 0}
    shape = {"NumberOfFrames": len(frames), "Rows": frames.shape[1], "Columns": frames.shape[2], "SamplesPerPixel": 1}
    return {"PixelData": packed, "PhotometricInterpretation": "MONOCHROME2", **sizes, **shape}


def _plane(grid):
    return {
        "ImageOrientationPatient": _decimals([grid.axes[:, 2], grid.axes[:, 1]]),
        "PixelSpacing": _decimals(grid.spacing_mm[1:]),
    }


def write_seg(path, segments, kind="BINARY", grid=GRID, thickness_mm=None, **elements):
    """Empty frames are left out, and the rest run from the head down."""
    numbered = dict(enumerate(segments.values(), start=1))
    layers = {0: sum(number * mask for number, mask in numbered.items())} if kind == "LABELMAP" else numbered
    frames = [(n, k) for n, mask in layers.items() for k in range(len(mask))[::-1] if mask[k].any()]
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=_decimals(grid.to_patient((k, 0, 0))))],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=n)] if n else [],
        )
        for n, k in frames
    ]
    measures = item(PixelSpacing=_plane(grid)["PixelSpacing"], SliceThickness=thickness_mm or grid.spacing_mm[0])
    orientation = item(ImageOrientationPatient=_plane(grid)["ImageOrientationPatient"])
    pixels = np.array([layers[n][k] for n, k in frames])
    if kind == "FRACTIONAL":
        pixels, elements["MaximumFractionalValue"] = np.where(pixels, 180, 10), 200
    save_dicom(
        path,
        SegmentationStorage,
        SegmentationType=kind,
        SegmentSequence=[item(SegmentNumber=n, SegmentLabel=name) for n, name in enumerate(segments, start=1)],
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])],
        PerFrameFunctionalGroupsSequence=groups,
        **_pixels(pixels, 1 if kind == "BINARY" else 8),
        **elements,
    )


def write_slices(folder, mask):
    for k, frame in enumerate(mask):
        position = _decimals(GRID.to_patient((k, 0, 0)))
        elements = {"ImagePositionPatient": position, **_plane(GRID), **_pixels(frame[None] * 255, 8)}
        save_dicom(folder / f"IM{7 * k % len(mask)}", MRImageStorage, **elements)


def rectangles(slices, rows, columns):
    return [[(k, rows[a], columns[b]) for a, b in ((0, 0), (0, 1), (1, 1), (1, 0))] for k in slices]


def lesion_contours(inset):
    """Along the pixels' edges, or with an inset of 0.5 through the centres of the outermost pixels."""
    edges = [(range(1, 5), 12, 20, 16, 26, inset), (range(8, 11), 13, 22, 17, 28, inset)]
    return [
        contour
        for slices, top, bottom, left, right, by in [*edges, (range(8, 11), 16, 18, 21, 23, -inset)]
        for contour in rectangles(slices, (top - 0.5 + by, bottom - 0.5 - by), (left - 0.5 + by, right - 0.5 - by))
    ]


def write_rtstruct(path, structures, frame_of_reference=""):
    """Contours are given as indices of `GRID`."""

    def contour(points):
        data = _decimals(GRID.to_patient(points))
        return item(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points), ContourData=data)

    save_dicom(
        path,
        RTStructureSetStorage,
        StructureSetROISequence=[
            item(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=frame_of_reference)
            for n, name in enumerate(structures, start=1)
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=list(map(contour, contours)))
            for n, contours in enumerate(structures.values(), start=1)
        ],
    )
