"""How an exam is packed: compression, DICOMDIR and zip, and the limits on each."""

import struct
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.fileset import FileSet

from support.exams import assert_reads_as, codes, rewrite, station, write_dicom
from support.vendors import as_enhanced, as_jpeg_12_bit, as_jpeg_lossless, item
from wbdwi.core.errors import InputError
from wbdwi.formats import exam_reader
from wbdwi.formats.exam_reader import read_exam

SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"  # one image, in several encodings
PIXEL_FORMAT = ("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation")


def encoded_sample(syntax, folder):
    names = {uid.JPEGLSLossless: "jpeg_ls_lossless", uid.JPEG2000Lossless: "jp2klossless", uid.RLELossless: "RLE"}
    if syntax in names:
        return pydicom.dcmread(SAMPLES / f"MR_small_{names[syntax]}.dcm")
    image = sitk.ReadImage(SAMPLES / "MR_small.dcm")
    sitk.WriteImage(image, folder / ".sample.dcm", useCompression=True, compressor="JPEG")
    return pydicom.dcmread(folder / ".sample.dcm")


@pytest.mark.parametrize("enhanced", [False, True])
@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless])
def test_compressed_pixels_are_decoded_and_rescaled_once(tmp_path, syntax, enhanced):
    sample = encoded_sample(syntax, tmp_path)
    assert sample.file_meta.TransferSyntaxUID == syntax

    def compress(file):
        file.update({keyword: sample.get(keyword) for keyword in PIXEL_FORMAT})
        frames = [*generate_frames(sample.PixelData, number_of_frames=1)] * file.get("NumberOfFrames", 1)
        file["PixelData"] = pydicom.DataElement("PixelData", "OB", encapsulate(frames), is_undefined_length=True)
        file.file_meta.TransferSyntaxUID = syntax

    write_dicom(tmp_path / "exam", [station(slices=3, plane=(64, 64), spacing=(5, 1, 1))])
    if enhanced:
        as_enhanced(tmp_path / "exam", slopes=[2.5])
    rewrite(tmp_path / "exam", compress, **{} if enhanced else {"RescaleSlope": 2.5, "RescaleIntercept": 0})
    expected = 2.5 * pydicom.dcmread(SAMPLES / "MR_small.dcm").pixel_array
    np.testing.assert_array_equal(read_exam(tmp_path / "exam").stations[0].images[900].array, [expected] * 3)


@pytest.mark.parametrize("elements", [{"PhotometricInterpretation": "MONOCHROME1"}, {"SpacingBetweenSlices": 0}])
def test_jpeg_lossless_reads_like_uncompressed(tmp_path, elements):
    write_dicom(tmp_path, [station(slices=2)])
    rewrite(tmp_path, as_jpeg_lossless, **elements)
    assert_reads_as(tmp_path, [station(slices=2)])


def test_jpeg_of_12_bits_is_decoded_in_silence(tmp_path, capfd):
    written = station(slices=2, plane=(16, 24), gain=0.3)
    write_dicom(tmp_path, [written])
    rewrite(tmp_path, as_jpeg_12_bit)
    exam = read_exam(tmp_path)
    for b_value, image in written.images.items():
        np.testing.assert_allclose(
            exam.stations[0].images[b_value].array[:, ::8, ::8], image.array[:, ::8, ::8], atol=0.51
        )
    assert (codes(exam), capfd.readouterr().err) == (["lossy-compression"], "")


@pytest.mark.parametrize("compressed", [False, True])
def test_compressed_icon_and_bytes_after_the_pixels_are_no_damage(tmp_path, compressed):
    def add_icon(file):
        file.IconImageSequence = item(Rows=1)
        icon = encapsulate([b"\xff\xd8\xff\xe0\0\x10JFIF"])
        file.IconImageSequence[0]["PixelData"] = pydicom.DataElement("PixelData", "OB", icon, is_undefined_length=True)
        file["IconImageSequence"].is_undefined_length = True
        file.IconImageSequence[0].is_undefined_length_sequence_item = True

    write_dicom(tmp_path, [station(slices=2)])
    rewrite(tmp_path, as_jpeg_lossless if compressed else None)
    rewrite(tmp_path, add_icon)
    for path, rest in zip(tmp_path.rglob("*.dcm"), (b"\0", bytes(500), b"\r\n", b"\xff" * 30), strict=True):
        path.write_bytes(path.read_bytes() + rest)
    assert_reads_as(tmp_path, [station(slices=2)])


@pytest.mark.parametrize("padding", [b"\1\2", bytes(176)])
def test_padding_within_the_pixel_data_is_left_off(tmp_path, padding):
    write_dicom(tmp_path, [station(slices=2)])
    rewrite(tmp_path, lambda file: file.update({"PixelData": file.PixelData + padding}))
    assert_reads_as(tmp_path, [station(slices=2)])


def test_lossy_syntax_is_warned_of_without_its_flag(tmp_path):
    write_dicom(tmp_path, [station(slices=2, plane=(32, 32))])
    rewrite(tmp_path, lambda file: file.compress(uid.JPEGLSNearLossless, jls_error=3))
    assert codes(read_exam(tmp_path)) == ["lossy-compression"]


def test_lossy_compression_is_warned_of(tmp_path):
    write_dicom(tmp_path, [station()])
    rewrite(tmp_path, LossyImageCompression="01")
    assert codes(read_exam(tmp_path)) == ["lossy-compression"]


def test_files_without_a_preamble(tmp_path):
    write_dicom(tmp_path, [station()])
    for path in list(tmp_path.rglob("*.dcm")):
        pydicom.dcmwrite(path.with_suffix(""), pydicom.Dataset(dict(pydicom.dcmread(path).items())), implicit_vr=True)
        path.unlink()
    assert_reads_as(tmp_path, [station()])


def test_disc_with_a_dicomdir(tmp_path):
    write_dicom(tmp_path / "loose", [station()])
    rewrite(tmp_path / "loose", StudyDate="20200101", StudyTime="120000", StudyID="1")
    files = FileSet()
    for path in (tmp_path / "loose").rglob("*.dcm"):
        files.add(path)
    disc = tmp_path / "Диск 光盘"
    files.write(disc)
    (disc / "viewer.exe").write_bytes(b"MZ" + bytes(300))
    assert_reads_as(disc, [station()])
    assert_reads_as(disc / "DICOMDIR", [station()])


def test_zip_never_writes_outside_its_folder(tmp_path, monkeypatch):
    write_dicom(tmp_path / "exam", [station()])
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    with zipfile.ZipFile(tmp_path / "exam.zip", "w") as archive:
        for path in (tmp_path / "exam").rglob("*.dcm"):
            archive.write(path, path.name)
        for name in ("../up.txt", "../../further.txt", str(tmp_path / "absolute.txt")):
            archive.writestr(zipfile.ZipInfo(name), "text")
    assert_reads_as(tmp_path / "exam.zip", [station()])
    assert not list(tmp_path.rglob("*.txt"))


@pytest.mark.parametrize(
    ("limit", "exam", "cause"),
    [
        ("MAX_FILES", "exam", "more than 9 files"),
        ("MAX_FILES", "exam.zip", "more than 9 files"),
        ("MAX_UNPACKED_BYTES", "exam.zip", "unpacks to more"),
    ],
)
def test_limits_are_checked_before_anything_is_read(tmp_path, monkeypatch, limit, exam, cause):
    (tmp_path / "exam").mkdir()
    with zipfile.ZipFile(tmp_path / "exam.zip", "w") as archive:
        for number in range(10):
            archive.writestr(f"{number}.dcm", "damaged")
            (tmp_path / "exam" / f"{number}.dcm").write_text("damaged")
    monkeypatch.setattr(exam_reader, limit, 9)
    with pytest.raises(InputError, match=cause):
        read_exam(tmp_path / exam)


def test_image_that_claims_to_be_huge_is_refused_by_its_header(tmp_path):
    write_dicom(tmp_path / "dicom", [station()])
    rewrite(tmp_path / "dicom", Rows=60_000, Columns=60_000)
    with pytest.raises(InputError, match="too large"):
        read_exam(tmp_path / "dicom")
    content = bytearray(nibabel.Nifti1Image(np.ones((4, 4, 4), np.float32), np.eye(4)).to_bytes())
    struct.pack_into("<3h", content, 42, 30_000, 30_000, 30_000)
    (tmp_path / "b50.nii").write_bytes(content)
    with pytest.raises(InputError, match="the limit is"):
        read_exam(tmp_path / "b50.nii")
