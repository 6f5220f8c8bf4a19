"""Each vendor's DICOM: real exports against dcm2niix, and known traps as made-up files."""

import subprocess

import dcm2niix
import numpy as np
import pydicom
import pytest

from support.exams import rewrite, station, true_adc, write_dicom
from wbdwi.analysis.diffusion import fit_adc
from wbdwi.core.errors import InputError
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.images import read_volumes


@pytest.mark.parametrize(
    ("name", "series", "b_values"),
    [
        ("siemens-pelvis-a", 6, [50, 400, 800]),
        ("siemens-pelvis-b", 8, [0, 100, 400, 800]),
        ("siemens-e11-phantom", 7, [50, 400, 800]),
        ("siemens-xa30-enhanced", 10, [0, 2500]),
        ("philips-classic", 601, [0, 2000]),
        ("philips-enhanced-noise", 501, [0, 1300]),
        ("philips-implicit-noise", 601, [0, 40, 273, 800]),
        ("ge", 1, [0, 1000]),
        ("ge-implicit-noise", 10, [0, 1000]),
        ("canon", 9000, [0, 1500]),
        ("uih-mosaic", 9, [1.3, 928.3]),
    ],
)
def test_real_exports_agree_with_dcm2niix(real_data, tmp_path, name, series, b_values):
    exam = read_exam(real_data / "dicom" / name)
    assert (exam.b_values, len(exam.stations), exam.notices) == (b_values, 1, [])

    command = [dcm2niix.bin, "-o", tmp_path, "-f", "%s", "-z", "n", real_data / "dicom" / name]
    subprocess.run(command, check=True, capture_output=True)
    volumes, their_b_values = read_volumes(tmp_path / f"{series}.nii"), np.loadtxt(tmp_path / f"{series}.bval")
    for b_value, ours in exam.stations[0].images.items():
        theirs = [each for each, b in zip(volumes, their_b_values, strict=True) if abs(b - b_value) < 0.5]
        assert ours.grid.matches(theirs[0].grid)
        signals = np.array([each.array for each in theirs], float)
        positive = (signals > 0).all(axis=0)
        np.testing.assert_allclose(ours.array[positive], np.exp(np.log(signals[:, positive]).mean(axis=0)), rtol=1e-3)


def adc_error(folder):
    found = read_exam(folder).stations
    return max(np.abs(fit_adc({b: v.array for b, v in s.images.items()})[0] - true_adc(s.grid)).max() for s in found)


def as_vendor(folder, manufacturer, mark, **elements):
    """`mark` gets each file and its b-value, once Siemens' own traces are gone."""

    def change(file):
        b_value = float(file[0x0019100C].value)
        file.remove_private_tags()
        mark(file, b_value)

    elements = {
        "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"],
        "SequenceName": "",
        "SeriesDescription": "DWI",
        **elements,
    }
    rewrite(folder, change, Manufacturer=manufacturer, **elements)


def test_ge_offset_synthetic_series_and_b_zero_on_other_images(tmp_path):
    def mark(file, b_value):
        file.private_block(0x0043, "GEMS_PARM_01", create=True).add_new(0x39, "IS", [int(1e9 + b_value), 8, 0, 0])

    write_dicom(tmp_path, [station(), station(gain=2, b_values=(1400, 2000)), station(100, b_values=[0])])
    as_vendor(tmp_path, "GE MEDICAL SYSTEMS", mark)
    rewrite(tmp_path / "series002", SeriesDescription="Synthetic: DWI")
    rewrite(tmp_path / "series003", ScanningSequence="SE")
    assert read_exam(tmp_path).b_values == [50, 900]
    assert adc_error(tmp_path) < 1


def test_philips_series_on_different_scales(tmp_path):
    def mark(file, b_value):
        file.DiffusionBValue, file.RescaleSlope, file.RescaleIntercept = b_value, 1 + b_value / 100, 0
        block = file.private_block(0x2005, "Philips MR Imaging DD 001", create=True)
        block.add_new(0x0E, "FL", 3.0 if b_value == 900 else 1.0)

    write_dicom(tmp_path, [station(b_values=[50]), station(gain=3, b_values=[900]), station(200, b_values=[0])])
    as_vendor(tmp_path, "Philips", mark)
    rewrite(tmp_path / "series003", EchoTime=4)  # an anatomical image, which Philips gives b = 0
    assert adc_error(tmp_path) < 1
    assert not read_exam(tmp_path).notices
    rewrite(tmp_path, lambda file: file.remove_private_tags())
    with pytest.raises(InputError, match="scale slopes were removed"):
        read_exam(tmp_path)


def test_image_without_a_b_value_is_never_taken_for_b_zero(tmp_path):
    write_dicom(tmp_path, [station(b_values=(0, 500, 900))])
    as_vendor(tmp_path, "CANON_MEC", lambda file, b_value: b_value and file.update({"DiffusionBValue": b_value}))
    with pytest.raises(InputError, match="b-value was removed"):
        read_exam(tmp_path)


def item(**elements):
    dataset = pydicom.Dataset()
    dataset.update(elements)
    return [dataset]


@pytest.mark.parametrize("compressed", [False, True])
def test_enhanced_file_with_shuffled_overlapping_stacks(tmp_path, compressed):
    write_dicom(tmp_path / ".classic", [station(0), station(30, gain=2)])
    files = [pydicom.dcmread(path) for path in sorted((tmp_path / ".classic").rglob("*.dcm"))]
    files = [files[index] for index in np.random.default_rng(0).permutation(len(files))]
    slopes = [0.5 if index % 2 else 1 for index in range(len(files))]
    frames = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=file.ImagePositionPatient),
            MRDiffusionSequence=item(DiffusionBValue=float(file[0x0019100C].value)),
            FrameContentSequence=item(FrameAcquisitionDateTime=f"20200101120{file.SeriesNumber}00"),
            PixelValueTransformationSequence=item(RescaleSlope=slope, RescaleIntercept=0),
        )[0]
        for file, slope in zip(files, slopes, strict=True)
    ]
    pixels = np.stack([file.pixel_array / slope for file, slope in zip(files, slopes, strict=True)]).astype("<u2")
    enhanced = files[0]
    enhanced.update({"PerFrameFunctionalGroupsSequence": frames, "NumberOfFrames": len(frames)})
    enhanced.PixelData = pixels.tobytes()
    if compressed:
        enhanced.compress(pydicom.uid.RLELossless, pixels)
    enhanced.save_as(tmp_path / "enhanced.dcm")
    assert [each.grid.shape[0] for each in read_exam(tmp_path).stations] == [8, 8]
    assert adc_error(tmp_path) < 1


def test_siemens_mosaic_is_refused_not_read_as_one_slice(tmp_path):
    write_dicom(tmp_path, [station()])
    rewrite(tmp_path, ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION", "NONE", "MOSAIC"])
    with pytest.raises(InputError, match="tiled or multi-frame"):
        read_exam(tmp_path)
