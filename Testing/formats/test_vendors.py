"""Each vendor's DICOM: real exports against dcm2niix, and known traps as made-up files."""

import shutil
import struct
import subprocess
from pathlib import Path

import dcm2niix
import numpy as np
import pytest

from support.exams import adc_error, assert_reads_as, codes, maps_of, rewrite, station, write_dicom
from support.vendors import as_vendor
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Station
from wbdwi.core.volume import Volume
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
    assert (exam.b_values, len(exam.stations), codes(exam)) == (b_values, 1, ["acquisition-chosen"] * ("-b" in name))

    command = [dcm2niix.bin, "-o", tmp_path, "-f", "%s", "-z", "n", real_data / "dicom" / name]
    subprocess.run(command, check=True, capture_output=True)
    volumes, their_b_values = read_volumes(tmp_path / f"{series}.nii"), np.loadtxt(tmp_path / f"{series}.bval")
    for b_value, ours in exam.stations[0].images.items():
        theirs = [each for each, b in zip(volumes, their_b_values, strict=True) if abs(b - b_value) < 0.5]
        assert ours.grid.matches(theirs[0].grid)
        signals = np.array([each.array for each in theirs], float)
        positive = (signals > 0).all(axis=0)
        np.testing.assert_allclose(ours.array[positive], np.exp(np.log(signals[:, positive]).mean(axis=0)), rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("siemens-xa30-enhanced", (72, 72, 39)),
        ("philips-classic", (80, 80, 4)),
        ("ge", (256, 256, 2)),
        ("canon", (80, 80, 6)),
        ("uih-mosaic", (64, 64, 20)),
    ],
)
def test_real_exports_have_their_known_size(real_data, name, size):
    assert read_exam(real_data / "dicom" / name).stations[0].grid.shape[::-1] == size


@pytest.mark.parametrize("manufacturer", ["Philips", "", "ANONYMOUS"])
def test_philips_series_on_different_scales(tmp_path, manufacturer):
    def mark(file, b_value):
        file.DiffusionBValue, file.RescaleSlope, file.RescaleIntercept = b_value, 1 + b_value / 100, 0
        block = file.private_block(0x2005, "Philips MR Imaging DD 001", create=True)
        block.add_new(0x0E, "FL", 3.0 if b_value == 900 else 1.0)

    write_dicom(tmp_path, [station(b_values=[50]), station(gain=3, b_values=[900]), station(200, b_values=[0])])
    as_vendor(tmp_path, manufacturer, mark)
    rewrite(tmp_path / "series003", EchoTime=4)  # an anatomical image, which Philips gives b = 0
    assert adc_error(tmp_path) < 1
    assert not read_exam(tmp_path).notices
    rewrite(tmp_path / "series002", lambda file: file.remove_private_tags())
    with pytest.raises(InputError, match="scale slopes were removed"):
        read_exam(tmp_path)


def write_with_one_untagged(folder, b_values, untagged, manufacturer, **elements):
    write_dicom(folder, [station(slices=3, b_values=b_values)])
    as_vendor(folder, manufacturer, lambda file, b: b == untagged or file.update({"DiffusionBValue": b}), **elements)


@pytest.mark.parametrize("manufacturer", ["TOSHIBA", "CANON_MEC", "GE MEDICAL SYSTEMS", ""])
def test_b_zero_that_carries_no_tag(tmp_path, manufacturer):
    write_with_one_untagged(tmp_path, (0, 500, 900), 0, manufacturer)
    assert_reads_as(tmp_path, [station(slices=3, b_values=(0, 500, 900))])


@pytest.mark.parametrize(
    ("b_values", "untagged", "manufacturer", "elements"),
    [
        ((50, 900), 50, "SIEMENS", {}),
        ((50, 900), 50, "TOSHIBA", {"DiffusionBValue": None}),
        ((50, 900), 50, "TOSHIBA", {"DiffusionGradientOrientation": [1.0, 0.0, 0.0]}),
        ((50, 900), 900, "TOSHIBA", {}),
        ((0, 50, 900), 50, "TOSHIBA", {}),
    ],
)
def test_other_images_without_a_b_value_are_not_taken_for_b_zero(tmp_path, b_values, untagged, manufacturer, elements):
    write_with_one_untagged(tmp_path, b_values, untagged, manufacturer, **elements)
    with pytest.raises(InputError, match="b-value was removed"):
        read_exam(tmp_path)


@pytest.mark.parametrize(
    "elements",
    [
        {"ImageType": ["DERIVED", "SECONDARY"]},
        {"SeriesDescription": "DWI with ADC"},
        {"SeriesDescription": "DWI for synthetic b1400"},
        {"ImageType": ["ORIGINAL", "PRIMARY", "W"]},
        {"DiffusionBValue": 0.0},
    ],
)
def test_b_values_outweigh_types_names_and_zeroed_tags(tmp_path, elements):
    write_dicom(tmp_path, [station(slices=2)])
    rewrite(tmp_path, **elements)
    assert_reads_as(tmp_path, [station(slices=2)])


def test_canon_b_zero_from_the_image_comment(tmp_path):
    write_dicom(tmp_path, [station(b_values=(0, 800))])
    as_vendor(tmp_path, "TOSHIBA_MEC", lambda file, b_value: file.update({"ImageComments": f"b={b_value:g}"}))
    assert adc_error(tmp_path) < 1


def csa_header(**entries):
    block = b"SV10\4\3\2\1" + struct.pack("<II", len(entries), 77)
    for name, values in entries.items():
        block += struct.pack("<64si4siii", name.encode(), len(values), b"FD", 4, len(values), 77)
        for value in values:
            block += struct.pack("<4i12s", 12, 12, 77, 12, f"{value:.5f}".encode())
    return block


def write_mosaics(folder, whole, direction):
    """As Siemens VB to VE write them, with the slices running up or down."""
    slices, rows, columns = whole.grid.shape
    tiled = whole.grid.window(((slices - 1) * (direction < 0), -rows, -columns), (1, 3 * rows, 3 * columns))
    mosaics = {}
    for b_value, image in whole.images.items():
        tiles = np.concatenate([image.array[::direction], np.zeros((9 - slices, rows, columns))])
        mosaics[b_value] = Volume(tiles.reshape(3, 3, rows, columns).swapaxes(1, 2).reshape(tiled.shape), tiled)
    write_dicom(folder, [Station(mosaics)])

    def mark(file, b_value):
        csa = csa_header(B_value=[b_value], NumberOfImagesInMosaic=[slices], SliceNormalVector=[0, 0, direction])
        file.private_block(0x0029, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", csa)
        file.AcquisitionNumber = file.InstanceNumber

    as_vendor(folder, "SIEMENS", mark, ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION", "NONE", "MOSAIC"])


@pytest.mark.parametrize("direction", [1, -1])
def test_siemens_mosaic_agrees_with_dcm2niix(tmp_path, direction):
    write_mosaics(tmp_path / "exam", station(), direction)
    assert adc_error(tmp_path / "exam") < 1
    subprocess.run([dcm2niix.bin, "-o", tmp_path, "-f", "dwi", tmp_path / "exam"], check=True, capture_output=True)
    ours, theirs = read_exam(tmp_path / "exam").stations[0].images[50], read_volumes(tmp_path / "dwi.nii")[0]
    assert ours.grid.matches(theirs.grid)
    np.testing.assert_array_equal(ours.array, theirs.array)


def test_mosaic_without_its_private_header_is_refused_not_read_as_one_slice(tmp_path):
    write_mosaics(tmp_path, station(), 1)
    rewrite(tmp_path, lambda file: file.remove_private_tags())
    with pytest.raises(InputError, match="does not say where its slices lie"):
        read_exam(tmp_path)


@pytest.mark.parametrize(
    ("types", "description"),
    [
        (("WATER", "FAT", "IN_PHASE", "OPP_PHASE"), "t1_vibe"),  # Siemens
        (("WATER", "FAT", "IN_PHASE", "OUT_PHASE"), "LAVA"),  # GE
        (("W", "F", "IP", "OP"), "mDIXON"),  # Philips
        (("W", "F", "in", "opp"), "t1_vibe_dixon_{}"),
        (("WATER", "FAT", "InPhase", "OutPhase"), "{}: Ax LAVA-Flex"),
        (("Water", "Fat", "IP", "OP"), "t1_quick3d_wfi_{}"),  # UIH
    ],
)
def test_dixon_contrasts_by_type_or_name(tmp_path, types, description):
    study = write_dicom(tmp_path, [station()])
    for number, word in enumerate(types, start=2):
        study.write_dixon("water", station(gain=number / 2).images[50])
        image_type = ["DERIVED", "PRIMARY", "OTHER" if "{}" in description else word]
        rewrite(tmp_path / f"series00{number}", ImageType=image_type, SeriesDescription=description.format(word))
    (dixon,) = read_exam(tmp_path).dixon
    gains = {
        name: round(image.array.mean() / station().images[50].array.mean(), 2) for name, image in dixon.images.items()
    }
    assert gains == {"water": 1, "fat": 1.5, "in": 2, "opp": 2.5}


def test_dixon_before_a_contrast_agent_is_preferred(tmp_path):
    study = write_dicom(tmp_path, [station()])
    for gain in (1, 2):
        study.write_dixon("water", station(gain=gain).images[50])
    rewrite(tmp_path / "series003", ContrastBolusAgent="Gadobutrol")
    assert read_exam(tmp_path).dixon[0].images["water"].array == pytest.approx(station().images[50].array, abs=0.51)


@pytest.mark.parametrize("name", ["siemens-pelvis-b", "philips-classic", "siemens-xa30-enhanced"])
def test_shuffled_real_files_give_the_same_maps(real_data, tmp_path, name):
    paths = sorted(path for path in (real_data / "dicom" / name).rglob("*") if path.is_file())
    for number, path in zip(np.random.default_rng(0).permutation(len(paths)), paths, strict=True):
        shutil.copyfile(path, tmp_path / f"IM{number}")
    np.testing.assert_allclose(
        maps_of(tmp_path)["adc"].array, maps_of(real_data / "dicom" / name)["adc"].array, atol=0.01
    )


@pytest.mark.parametrize("name", ["siemens-e11-phantom", "philips-classic", "ge", "uih-mosaic"])
def test_real_exports_need_no_makers_name(real_data, tmp_path, name):
    for number, path in enumerate(sorted(filter(Path.is_file, (real_data / "dicom" / name).rglob("*")))):
        content = path.read_bytes()
        at = content.index(b"\x08\0\x70\0LO") + 8
        (length,) = struct.unpack_from("<H", content, at - 2)
        (tmp_path / f"IM{number:04}").write_bytes(content[:at] + b" " * length + content[at + length :])
    exam = read_exam(tmp_path)
    assert (exam.scanner["manufacturer"], exam.fingerprint()) == (
        "",
        read_exam(real_data / "dicom" / name).fingerprint(),
    )


@pytest.mark.parametrize(("creator", "block"), [("SIEMENS MR SDI 02", 0x10), ("SIEMENS MR SDI 02", 0x42), ("", 0x11)])
def test_private_element_is_found_in_its_creators_block(tmp_path, creator, block):
    def mark(file, b_value):
        file.add_new((0x0021, block), "LO", creator)
        file.add_new((0x0021, block << 8 | 0x77), "LO", f"*ep_b{b_value:g}t")

    write_dicom(tmp_path, [station(slices=2)])
    as_vendor(tmp_path, "", mark)
    assert adc_error(tmp_path) < 1
