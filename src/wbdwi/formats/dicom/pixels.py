"""A slice's pixels."""

import io
import math
import tempfile
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.pixels import pixel_array

from wbdwi.formats.dicom.headers import Header
from wbdwi.formats.dicom.vendors import display_scale
from wbdwi.formats.dicom.write import write_dataset
from wbdwi.formats.itk_files import itk_name

_RESCALE = ("RescaleSlope", "RescaleIntercept")
_PIXEL_FORMAT = ("SamplesPerPixel", "NumberOfFrames", "Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit")


def read_signal(header: Header) -> np.ndarray:
    """On a scale that the other images of its acquisition share."""
    pixels, scale = _rescaled(header), display_scale(header) or 1
    return pixels if scale == 1 else pixels.astype(np.float32, copy=False) / scale


def read_quantity(header: Header) -> np.ndarray:
    """A map's values in its own unit."""
    pixels = _rescaled(header)
    if _rescale(header) == (1, 0):  # the mapping starts from the stored values
        for mapping in header.items("RealWorldValueMappingSequence")[:1]:
            slope, intercept = map(mapping.number, ("RealWorldValueSlope", "RealWorldValueIntercept"))
            return pixels * np.float32(slope or 1) + (intercept or 0)
    return pixels


def _rescale(header: Header) -> tuple[float, float]:
    """Slope and intercept. One that cannot be read, such as `1,5`, is not taken for absent."""
    slope, intercept = map(header.numbers, _RESCALE)
    if (len(slope), len(intercept)) != tuple(min(len(header.words(keyword)), 1) for keyword in _RESCALE):
        raise header.damaged()
    return (slope[0] or 1) if slope else 1, intercept[0] if intercept else 0


def _rescaled(header: Header) -> np.ndarray:
    slope, intercept = _rescale(header)
    try:
        pixels = _stored(header)
    except Exception as error:  # the decoders raise many kinds on damaged input
        if isinstance(error, MemoryError) or getattr(error, "errno", None):  # the machine's fault
            raise
        raise header.damaged() from error
    return pixels if (slope, intercept) == (1, 0) else pixels.astype(np.float32) * slope + intercept


def _stored(header: Header) -> np.ndarray:
    if header.part is None:
        return _decode(header).reshape(_shape(header))
    if not header.frames:
        header.frames.append(_decode(header))
    return header.frames[0][header.part]


def _shape(header: Header) -> tuple[int, int]:
    return int(header.number("Rows") or 0), int(header.number("Columns") or 0)


def _decode(header: Header) -> np.ndarray:
    file = header.file
    if file.plain_pixels and header.part is None and header.words("BitsAllocated") == ("16",):
        return _read_plain(header, file.plain_pixels)
    with file.path.open("rb") as stream:
        dataset = pydicom.dcmread(io.BytesIO(stream.read(file.end)), force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    frames = _decompress(dataset) if dataset.file_meta.TransferSyntaxUID.is_compressed else pixel_array(dataset)
    return frames.reshape(-1, dataset.Rows, dataset.Columns)


def _read_plain(header: Header, place: range) -> np.ndarray:
    """Nearly every MR file; reading it here is several times quicker than through pydicom."""
    with header.file.path.open("rb", buffering=0) as stream:
        stream.seek(place.start)
        pixels = np.frombuffer(
            stream.read(len(place) // 2 * 2), "<i2" if header.number("PixelRepresentation") else "<u2"
        )
    shape = _shape(header)
    pixels, rest = pixels[: math.prod(shape)], pixels[math.prod(shape) :]
    if len(rest) >= (len(pixels) if not rest.any() else min(shape)):  # padding is blank, or shorter than a row
        raise ValueError("the pixels are of another matrix")
    unused_bits = 16 - int(header.number("BitsStored") or 16)
    return pixels << unused_bits >> unused_bits if unused_bits else pixels


def _decompress(dataset: pydicom.Dataset) -> np.ndarray:
    """GDCM, inside SimpleITK, reads every JPEG of DICOM, 12-bit too, without a GPL library. It reads files only.

    It gets little but the pixels, since ITK rescales all frames alike, inverts MONOCHROME1 and refuses odd geometry.
    """
    kept = (*_PIXEL_FORMAT, "PixelRepresentation", "PixelData")
    bare = pydicom.Dataset({dataset[keyword].tag: dataset[keyword] for keyword in kept if keyword in dataset})
    bare.SOPClassUID, bare.SOPInstanceUID = pydicom.uid.MRImageStorage, "1"
    bare.PhotometricInterpretation = "MONOCHROME2"
    if dataset.file_meta.TransferSyntaxUID == pydicom.uid.JPEGExtended12Bit and dataset.BitsStored == 12:
        bare.BitsAllocated = 12  # else GDCM tries its 16-bit decoder first, which complains on the terminal
    bare.ensure_file_meta()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with tempfile.TemporaryDirectory(prefix="wbdwi-") as folder:
        path = Path(folder, "image.dcm")
        write_dataset(bare, path)
        return sitk.GetArrayFromImage(sitk.ReadImage(itk_name(path), imageIO="GDCMImageIO"))
