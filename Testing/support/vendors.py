"""Turning the simulator's classic Siemens files into those of other vendors and layouts."""

import struct
import tempfile
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.encaps import encapsulate

from support.exams import rewrite

SIEMENS_B = 0x0019100C


def as_vendor(folder, manufacturer, mark, **elements):
    """`mark` gets each file and its b-value, once Siemens' own traces are gone."""

    def change(file):
        b_value = float(file[SIEMENS_B].value)
        file.remove_private_tags()
        mark(file, b_value)

    plain = {"ImageType": ["ORIGINAL", "PRIMARY", "OTHER"], "SequenceName": "", "SeriesDescription": "DWI"}
    rewrite(folder, change, Manufacturer=manufacturer, **plain | elements)


def without_b_values(folder):
    rewrite(folder, lambda file: file.remove_private_tags(), SequenceName="")


def as_jpeg_lossless(file):
    """For `rewrite`."""
    with tempfile.TemporaryDirectory() as folder:
        pixels = np.frombuffer(file.PixelData, "<u2").reshape(file.Rows, file.Columns)
        sitk.WriteImage(sitk.GetImageFromArray(pixels), Path(folder, "a.dcm"), useCompression=True, compressor="JPEG")
        file["PixelData"] = pydicom.dcmread(Path(folder, "a.dcm"))["PixelData"]
    file.file_meta.TransferSyntaxUID = pydicom.uid.JPEGLosslessSV1


def as_jpeg_12_bit(file):
    """For `rewrite`. No encoder is at hand, so each block of 8 × 8 pixels gets its first pixel's value."""

    def segment(marker, body):
        return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body

    bits = ""
    for step in np.diff(file.pixel_array[::8, ::8].ravel().astype(int), prepend=2048).tolist():
        size = abs(step).bit_length()
        bits += f"{size:04b}" + (f"{step if step > 0 else step - 1 + 2**size:0{size}b}" if size else "") + "0"
    bits += "1" * (-len(bits) % 8)
    stream = b"".join(
        [
            b"\xff\xd8",
            segment(0xDB, bytes([0] + [8] * 64)),
            segment(0xC1, struct.pack(">BHH4B", 12, file.Rows, file.Columns, 1, 1, 0x11, 0)),
            segment(0xC4, bytes([0x00, 0, 0, 0, 14, *[0] * 12, *range(14), 0x10, 1, *[0] * 15, 0])),
            segment(0xDA, bytes([1, 1, 0, 0, 63, 0])),
            int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0"),
            b"\xff\xd9",
        ]
    )
    file["PixelData"] = pydicom.DataElement("PixelData", "OB", encapsulate([stream]), is_undefined_length=True)
    file.BitsStored, file.HighBit, file.file_meta.TransferSyntaxUID = 12, 11, pydicom.uid.JPEGExtended12Bit


def item(**elements):
    dataset = pydicom.Dataset()
    dataset.update(elements)
    return [dataset]


def as_enhanced(folder, slopes=(1,), **elements):
    """Replace the files under a folder by one, with their frames shuffled and a stack for each series."""
    paths = sorted(folder.rglob("*.dcm"))
    files = [pydicom.dcmread(paths[index]) for index in np.random.default_rng(0).permutation(len(paths))]
    for path in paths:
        path.unlink()
    slopes = np.resize(slopes, len(files)).tolist()
    frames = [_frame(file, slope) for file, slope in zip(files, slopes, strict=True)]
    pixels = np.stack([file.pixel_array / slope for file, slope in zip(files, slopes, strict=True)]).astype("<u2")
    enhanced = files[0]
    enhanced.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=enhanced.ImageOrientationPatient),
        PixelMeasuresSequence=item(PixelSpacing=enhanced.PixelSpacing),
    )
    enhanced.remove_private_tags()
    del enhanced.ImagePositionPatient, enhanced.ImageOrientationPatient, enhanced.PixelSpacing, enhanced.SequenceName
    enhanced.update({"PerFrameFunctionalGroupsSequence": frames, "NumberOfFrames": len(frames), **elements})
    enhanced.SOPClassUID = enhanced.file_meta.MediaStorageSOPClassUID = pydicom.uid.EnhancedMRImageStorage
    enhanced.PixelData = pixels.tobytes()
    enhanced.save_as(folder / "enhanced.dcm")


def _frame(file, slope):
    (frame,) = item(
        PlanePositionSequence=item(ImagePositionPatient=file.ImagePositionPatient),
        FrameContentSequence=item(StackID=str(file.SeriesNumber)),
        MRImageFrameTypeSequence=item(FrameType=file.ImageType),
        PixelValueTransformationSequence=item(RescaleSlope=slope, RescaleIntercept=0),
    )
    if SIEMENS_B in file:
        frame.MRDiffusionSequence = item(DiffusionBValue=float(file[SIEMENS_B].value))
    return frame
