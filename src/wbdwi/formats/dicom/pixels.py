"""A slice's pixels."""

import numpy as np
import SimpleITK as sitk
from pydicom.pixels import get_decoder, pixel_array

from wbdwi.core.errors import InputError
from wbdwi.formats.dicom.headers import Header
from wbdwi.formats.dicom.vendors import display_scale


def read_pixels(header: Header) -> np.ndarray:
    """Signal on a scale that the other images of its acquisition share."""
    slope, intercept = header.number("RescaleSlope") or 1, header.number("RescaleIntercept") or 0
    try:
        is_ours = get_decoder(header.dataset.file_meta.TransferSyntaxUID).is_available
        if not header.frames:
            frames = pixel_array(header.dataset) if is_ours else _decode_with_gdcm(header)
            header.frames.append(frames.reshape(-1, header.dataset.Rows, header.dataset.Columns))
            del header.dataset.PixelData
        pixels = header.frames[0][header.part].astype(np.float32)
    except Exception as error:  # the decoders raise many kinds on damaged input
        raise damaged(header.identity.redact(header.path.name)) from error
    if not is_ours:
        if header.own is not None and (slope, intercept) != (1, 0):
            raise InputError(
                "The multi-frame files are compressed in a way that cannot be decoded with each frame's own scale.",
                "Export them uncompressed.",
            )
        slope, intercept = 1, 0
    scale = display_scale(header) or 1
    return pixels if (slope, intercept, scale) == (1, 0, 1) else (pixels * slope + intercept) / scale


def damaged(file_name: str) -> InputError:
    return InputError(f"The DICOM file {file_name} is cut short or damaged.", "Copy or export the exam again.")


def _decode_with_gdcm(header: Header) -> np.ndarray:
    """GDCM, inside SimpleITK, reads JPEG Lossless and JPEG-LS without a GPL library. It rescales as well."""
    return sitk.GetArrayFromImage(sitk.ReadImage(str(header.path), imageIO="GDCMImageIO"))
