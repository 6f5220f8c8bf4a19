"""A slice's pixels."""

import numpy as np
import SimpleITK as sitk
from pydicom.pixels import pixel_array

from wbdwi.core.errors import InputError
from wbdwi.formats.dicom.headers import Header


def read_pixels(header: Header) -> np.ndarray:
    """Signal, with the header's rescaling applied."""
    try:
        if header.dataset.file_meta.TransferSyntaxUID.is_compressed:
            # GDCM, inside SimpleITK, decodes JPEG Lossless without a GPL library. It rescales too.
            pixels = sitk.GetArrayFromImage(sitk.ReadImage(str(header.path), imageIO="GDCMImageIO"))[0]
        else:
            slope, intercept = header.number("RescaleSlope") or 1, header.number("RescaleIntercept") or 0
            pixels = pixel_array(header.dataset) * np.float32(slope) + np.float32(intercept)
            del header.dataset.PixelData
        return pixels.reshape(header.get("Rows"), header.get("Columns"))
    except Exception as error:  # the decoders raise many kinds on damaged input
        raise damaged(header.identity.redact(header.path.name)) from error


def damaged(file_name: str) -> InputError:
    return InputError(f"The DICOM file {file_name} is cut short or damaged.", "Copy or export the exam again.")
