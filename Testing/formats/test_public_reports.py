"""Inputs that other programs were reported to get wrong, each made anew. A test's docstring names the report."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from support.exams import (
    adc_error,
    assert_reads_as,
    codes,
    maps_of,
    part,
    rewrite,
    station,
    true_adc,
    write_dicom,
    write_images,
)
from support.strategies import reordered
from support.vendors import as_enhanced, as_vendor, item
from wbdwi.analysis.stations import compose
from wbdwi.analysis.statistics import adc_statistics, volume_ml
from wbdwi.core.exam import Station
from wbdwi.core.geometry import AXIAL, Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.images import write_volume
from wbdwi.formats.segmentations import read_mask

TILTED = Rotation.from_euler("x", 25, degrees=True).as_matrix() @ AXIAL


def test_stations_with_other_matrices_and_junk(tmp_path):
    """MultiVolumeImporter 48."""
    b_values = (50, 400, 800)
    stations = [station(30 * n, b_values=b_values, plane=(22, 22), spacing=(5, 2, 2)) for n in range(3)]
    stations.append(station(90, b_values=b_values, plane=(11, 11), spacing=(5, 4, 4)))
    write_dicom(tmp_path, stations)
    (tmp_path / "series001" / "._0001.dcm").write_bytes(b"\0\5\26\7")
    assert_reads_as(tmp_path, stations)
    assert adc_error(tmp_path) < 9  # half a coarse voxel each way


def test_trace_images_with_zero_vectors_keep_their_b_values(tmp_path):
    """dcm2niix 405 and 690."""

    def mark(file, b_value):
        file.DiffusionGradientOrientation = [0.0, 0.0, 0.0]
        block = file.private_block(0x2001, "Philips Imaging DD 001", create=True)
        block.add_new(0x03, "FL", b_value)
        block.add_new(0x04, "CS", "I")

    write_dicom(tmp_path, [station(b_values=(0, 500, 1500))])
    as_vendor(tmp_path, "Philips", mark)
    assert assert_reads_as(tmp_path, [station(b_values=(0, 500, 1500))]).b_sources == ["vendor tag"]


def test_ge_offset_and_synthetic_series(tmp_path):
    """dcm2niix 149 and 602."""

    def mark(file, b_value):
        file.private_block(0x0043, "GEMS_PARM_01", create=True).add_new(0x39, "IS", [int(1e9 + b_value), 8, 0, 0])

    write_dicom(tmp_path, [station(), station(gain=2, b_values=(1400, 2000)), station(100, b_values=[0])])
    as_vendor(tmp_path, "GE MEDICAL SYSTEMS", mark)
    rewrite(tmp_path / "series002", SeriesDescription="Synthetic: DWI")
    rewrite(tmp_path / "series003", ScanningSequence="SE")  # GE writes b = 0 on every image
    assert_reads_as(tmp_path, [station()])


def test_an_enhanced_file_for_each_b_value_and_no_b_zero(tmp_path):
    """dcm2niix 657."""
    whole = station(b_values=(50, 800))
    write_dicom(tmp_path, [part(whole, 50), part(whole, 800)])
    for series in ("series001", "series002"):
        as_enhanced(tmp_path / series, SeriesInstanceUID="1.2.3", SeriesNumber=1)
    assert_reads_as(tmp_path, [whole])


def test_low_b_values_do_not_become_zero(tmp_path):
    """dcm2niix 394."""
    whole = station(b_values=(0, 10, 20, 30, 40, 50, 800))
    write_dicom(tmp_path, [whole])
    rewrite(tmp_path, SequenceName="*ep_b0")
    assert_reads_as(tmp_path, [whole])


def test_consecutive_philips_scans_on_different_scales(tmp_path):
    """MRtrix3 2499 and dcm2niix 493."""

    def mark(file, b_value):
        file.DiffusionBValue, file.RescaleSlope, file.RescaleIntercept = b_value, 7 / file.SeriesNumber, 0
        file.private_block(0x2005, "Philips MR Imaging DD 001", create=True).add_new(0x0E, "FL", file.SeriesNumber)

    write_dicom(tmp_path, [station(0), station(30, gain=2)])
    as_vendor(tmp_path, "Philips", mark)
    assert_reads_as(tmp_path, [station(0), station(30)])


@pytest.mark.parametrize("slope", ["1", "0.001", "1e-6", "1e-12"])
def test_scanner_adc_with_a_tiny_slope(tmp_path, slope):
    """Weasis 614."""
    grid = station().grid
    write_dicom(tmp_path, [station(b_values=[900])]).write_derived(
        "ADC", Volume(2 * true_adc(grid), grid), 900, [0, 900]
    )
    rewrite(tmp_path / "series002", RescaleSlope=float(slope) / 2, RescaleIntercept=0)
    assert adc_error(tmp_path) < 1


def test_enhanced_file_with_three_stacks(tmp_path):
    """dcm2niix 839."""
    stations = [station(0), station(30, gain=2), station(60, gain=0.5)]
    write_dicom(tmp_path, stations)
    as_enhanced(tmp_path, slopes=(1, 0.5))
    assert_reads_as(tmp_path, stations)


def test_spacing_is_not_thickness(tmp_path):
    """BRAINSTools 334."""
    write_dicom(tmp_path, [station(spacing=(6, 4, 3))])
    rewrite(tmp_path, lambda file: file.pop("SpacingBetweenSlices"), SliceThickness=5)
    assert maps_of(tmp_path)["adc"].grid.voxel_ml == pytest.approx(0.072)


def test_fields_of_view_are_not_cropped_in_any_order(tmp_path):
    """Spinal Cord Toolbox 3983 and 5107."""
    stations = [station(0), station(30, plane=(20, 30))]
    for folder, ordered in (("up", stations), ("down", stations[::-1])):
        write_dicom(tmp_path / folder, ordered)
    up, down = (maps_of(tmp_path / folder)["adc"] for folder in ("up", "down"))
    assert up.grid.shape == (14, 20, 30)
    assert up.array[7:] == pytest.approx(true_adc(up.grid)[7:], abs=1)
    np.testing.assert_array_equal(up.array, down.array)


def test_overlap_shows_no_seam_and_no_offset(tmp_path):
    """Spinal Cord Toolbox 5106."""
    whole = station(slices=14, plane=(40, 40))
    texture = np.exp(3 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=whole.grid.shape), 1.5))
    images = {b_value: image.with_array(image.array * texture) for b_value, image in whole.images.items()}
    stations = []
    for start, gain, rows in ((0, 1, 0), (6, 1.7, 3)):
        grid = whole.grid.window((start, 0, 0), (8, 40, 40))
        cut = {b: gain * np.roll(image.array[start : start + 8], rows, axis=1) for b, image in images.items()}
        stations.append(Station({b_value: Volume(array, grid) for b_value, array in cut.items()}))
    write_dicom(tmp_path, stations)
    composed = maps_of(tmp_path)["b900"].resampled(whole.grid)
    np.testing.assert_allclose(composed.array[:, :-3], images[900].array[:, :-3], rtol=1e-3)


def test_missing_slice_leaves_the_others_in_place(tmp_path):
    """ITK 441 and dcmstack 55."""
    write_dicom(tmp_path, [station()])
    for name in ("0004", "0012"):
        (tmp_path / "series001" / f"{name}.dcm").unlink()
    expected = true_adc(station().grid)
    expected[3] = np.nan
    np.testing.assert_allclose(maps_of(tmp_path)["adc"].array, expected, atol=1)
    assert codes(compose(read_exam(tmp_path).stations)) == ["missing-slices"]


def test_slice_distance_is_along_the_normal(tmp_path):
    """Z-Rad 191."""
    write_dicom(tmp_path, [station(axes=TILTED)])
    assert maps_of(tmp_path)["adc"].grid.spacing_mm == pytest.approx([5, 4, 3], abs=1e-4)
    assert adc_error(tmp_path) < 1


@pytest.mark.parametrize("words", [("W", "F", "IP", "OP"), ("WATER", "FAT", "IN_PHASE", "OUT_OF_PHASE")])
def test_enhanced_dixon_is_told_apart_frame_by_frame(tmp_path, words):
    """dcm2niix 1022."""
    study, grid = write_dicom(tmp_path, [station()]), station().grid
    study.folder = tmp_path / "dixon"
    for number, word in enumerate((*words, "FAT_FRACTION"), start=2):
        study.write_dixon("water", Volume(np.full(grid.shape, 100.0 * number), grid))
        rewrite(study.folder / f"series00{number}", ImageType=["DERIVED", "PRIMARY", "T1", word])
    as_enhanced(study.folder, Manufacturer="Philips", SeriesDescription="mDIXON", ImageType=["DERIVED", "MIXED"])
    (dixon,) = read_exam(tmp_path).dixon
    values = {name: np.unique(image.array).tolist() for name, image in dixon.images.items()}
    assert values == {"water": [200], "fat": [300], "in": [400], "opp": [500]}


def test_dixon_stations_stored_with_other_orientations(tmp_path):
    """VIBESegmentator 6."""
    whole = station(slices=14)
    write_images(tmp_path, whole)
    for number, (order, flips) in enumerate((((2, 0, 1), (True, False, False)), ((0, 2, 1), (True, True, True)))):
        write_volume(reordered(station(30 * number).images[900], order, flips), tmp_path / f"part{number}_in.nii")
    np.testing.assert_allclose(maps_of(tmp_path)["in_phase"].array, whole.images[900].array, rtol=1e-4)


def test_series_with_several_orientations_gives_one_grid(tmp_path):
    """pydicom-seg 38."""
    stations = [station(0), station(35, axes=TILTED)]
    write_dicom(tmp_path, stations)
    rewrite(tmp_path, SeriesInstanceUID="1.2.3")
    assert_reads_as(tmp_path, stations)
    adc = maps_of(tmp_path)["adc"]
    known = np.isfinite(adc.array)
    assert known[-6].any()
    assert adc.array[known] == pytest.approx(true_adc(adc.grid)[known], abs=25)  # half a voxel each way


def test_volume_is_the_count_of_the_label_map(tmp_path):
    """Slicer 6739."""
    grid = Grid.centred((9, 9, 9), (5, 2, 2), axes=TILTED)
    labels = np.zeros(grid.shape, np.uint8)
    labels[2:5, 3:6, 4], labels[7, 7, 7] = 1, 2  # a surface mesh would shrink both
    write_volume(Volume(labels, grid), tmp_path / "mask.nrrd")
    assert volume_ml(read_mask(tmp_path / "mask.nrrd", grid)) == pytest.approx(10 * 0.02)


def test_median_does_not_drift_with_outliers():
    """ANTs 1854."""
    grid = Grid.centred((1, 1, 1001), 1)
    adc = Volume(np.array([[[*np.arange(1000) / 4 + 700, 1e8]]], np.float32), grid)
    assert adc_statistics(adc, Voxels(np.arange(1001), grid))["adc_median_um2_s"] == 825


@pytest.mark.parametrize("one_series", [False, True])
@pytest.mark.parametrize("move_mm", [(0, 0, 3.5), (0, 0, 2.5), (0, 3.5, 0)])
def test_b_values_at_other_positions_are_not_fitted_as_they_lie(tmp_path, one_series, move_mm):
    """dcm2niix 888."""
    grid = station().grid
    moved = Grid.from_steps(grid.shape, grid.steps_mm, grid.origin_mm + move_mm)
    high = Volume(10_000 * np.exp(-2000e-6 * true_adc(moved)), moved)
    write_dicom(tmp_path, [station(b_values=[0]), Station({2000: high})])
    if one_series:
        rewrite(tmp_path, SeriesInstanceUID="1.2.3", SeriesNumber=1)
    assert codes(read_exam(tmp_path)) == ["b-geometry"]
    adc = maps_of(tmp_path)["adc"]
    assert adc.grid.shape == grid.shape
    assert adc.array[1:-1, 1:-1] == pytest.approx(true_adc(adc.grid)[1:-1, 1:-1], abs=1)


@pytest.mark.parametrize("states_each_b", [False, True])
def test_ge_b_value_is_scaled_by_the_gradients_length(tmp_path, states_each_b):
    """dcm2niix 456."""

    def mark(file, b_value):
        stated = b_value if states_each_b or not b_value else 900
        file.private_block(0x0043, "GEMS_PARM_01", create=True).add_new(0x39, "IS", [int(stated), 8, 0, 0])
        block = file.private_block(0x0019, "GEMS_ACQU_01", create=True)
        block.add_new(0xBA + file.SeriesNumber, "DS", f"{(b_value / 900) ** 0.5:.6f}")

    whole = station(slices=2, b_values=(0, 50, 400, 900))
    write_dicom(tmp_path, [whole] * 3)
    as_vendor(tmp_path, "", mark, SeriesInstanceUID="1.2.3")
    assert_reads_as(tmp_path, [whole])


@pytest.mark.parametrize("holder", ["SharedFunctionalGroupsSequence", None])
def test_hitachi_b_value_within_a_sequence(tmp_path, holder):
    """BRAINSTools 294."""

    def mark(file, b_value):
        nested = {"MRDiffusionSequence": item(DiffusionBValue=b_value)}
        file.update({holder: item(**nested)} if holder else nested)

    write_dicom(tmp_path, [station(slices=2, b_values=(0, 900))])
    as_vendor(tmp_path, "Hitachi Medical Corporation", mark)
    assert_reads_as(tmp_path, [station(slices=2, b_values=(0, 900))])
