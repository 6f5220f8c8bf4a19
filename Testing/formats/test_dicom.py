import shutil
import zipfile

import numpy as np
import pydicom
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from support.exams import adc_error, assert_reads_as, codes, part, rewrite, station, write_dicom
from support.strategies import reordered
from wbdwi.analysis.stations import compose
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Station
from wbdwi.core.geometry import AXIAL
from wbdwi.formats.exam_reader import read_exam

B_VALUE_TAG = 0x0019100C


@given(st.randoms(use_true_random=False), st.floats(-30, 30), st.floats(1, 8))
def test_names_numbers_and_thickness_do_not_matter(tmp_path_factory, random, tilt_degrees, step_mm):
    folder = tmp_path_factory.mktemp("exam")
    axes = Rotation.from_euler("x", tilt_degrees, degrees=True).as_matrix() @ AXIAL
    stations = [station(3 * step_mm * n, slices=4, spacing=(step_mm, 4, 3), axes=axes) for n in range(2)]
    write_dicom(folder, random.sample(stations, 2))
    paths = sorted(folder.rglob("*.dcm"))
    numbers = iter(random.sample(range(len(paths)), len(paths)))
    rewrite(
        folder, lambda file: file.update({"InstanceNumber": next(numbers)}), SliceThickness=1, SpacingBetweenSlices=9
    )
    for name, path in enumerate(random.sample(paths, len(paths))):
        path.rename(folder / f"IM{name}")
    assert_reads_as(folder, stations)


def test_derived_images_and_junk_are_left_out_with_reasons(tmp_path):
    one = station()
    study = write_dicom(tmp_path, [one])
    study.write_derived("ADC", one.images[50], 900, [50, 900])
    study.write_derived("CALC_BVALUE", one.images[50], 1400, [50, 900])
    rewrite(tmp_path / "series003", ImageType=["DERIVED", "PRIMARY", "DIFFUSION", "TRACEW"], SeriesDescription="dwi")
    study.write_dixon("water", one.images[50])
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "._0001.dcm").write_bytes(b"\0\5\26\7")
    exam = assert_reads_as(tmp_path, [one])
    for source, word in zip(exam.left_out, ("ADC", "calculated", "not DICOM"), strict=True):
        assert word in source.detail
    assert exam.contrasts == ["water"]


@pytest.mark.parametrize("second_start_mm", [25, 27.5, 80])
def test_stations_merged_into_one_series_are_separated(tmp_path, second_start_mm):
    stations = [station(0), station(second_start_mm, gain=2)]
    write_dicom(tmp_path, stations)
    for number, time in ((1, "115958"), (2, "120400")):
        rewrite(tmp_path / f"series00{number}", SeriesInstanceUID="1.2.3", SeriesNumber=1, AcquisitionTime=time)
    assert_reads_as(tmp_path, stations)


@pytest.mark.parametrize(("start_mm", "step_mm"), [(60, 4), (60, 6), (38, 7), (80, 10)])
def test_stations_of_one_series_keep_their_own_slice_spacing(tmp_path, start_mm, step_mm):
    stations = [station(0, slices=10), station(start_mm, spacing=(step_mm, 4, 3))]
    write_dicom(tmp_path, stations)
    rewrite(tmp_path, SeriesInstanceUID="1.2.3", SeriesNumber=1)
    assert_reads_as(tmp_path, stations)


def test_feet_first_reads_like_head_first(tmp_path):
    stations = [station(0), station(30)]
    turned = [{b: reordered(image, (0, 1, 2), (True, False, True)) for b, image in s.images.items()} for s in stations]
    write_dicom(tmp_path, map(Station, turned))
    rewrite(tmp_path, PatientPosition="FFS")
    assert_reads_as(tmp_path, stations)


@pytest.mark.parametrize("seed", range(5))
def test_overlapping_stations_that_nothing_tells_apart_are_refused(tmp_path, seed):
    write_dicom(tmp_path, [station(0), station(30, gain=2)])
    numbers = iter(np.random.default_rng(seed).permutation(32).tolist())
    rewrite(tmp_path, lambda file: file.update({"InstanceNumber": next(numbers)}), SeriesInstanceUID="1.2.3")
    with pytest.raises(InputError, match="which slice is of which"):
        read_exam(tmp_path)


@pytest.mark.parametrize("files_in_a_piece", [1, 5, 8, 11])
def test_series_cut_into_pieces(tmp_path, files_in_a_piece):
    def cut(file):
        file.SeriesInstanceUID = f"1.{file.SeriesNumber}.{(file.InstanceNumber - 1) // files_in_a_piece}"

    stations = [station(0), station(30, gain=2)]
    write_dicom(tmp_path, stations)
    rewrite(tmp_path, cut)
    assert not assert_reads_as(tmp_path, stations).notices


def test_a_series_for_each_b_value(tmp_path):
    stations = [station(0), station(30)]
    write_dicom(tmp_path, [part(each, b_value) for b_value in (900, 50) for each in stations])
    assert_reads_as(tmp_path, stations)


def test_repeated_station_takes_the_later_scan(tmp_path):
    again = station(gain=2)
    write_dicom(tmp_path, [station(), again])
    assert [notice.code for notice in assert_reads_as(tmp_path, [again]).notices] == ["station-repeated"]


def test_files_exported_twice_count_once(tmp_path):
    write_dicom(tmp_path / "first", [station()])
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    assert not assert_reads_as(tmp_path, [station()]).notices


def test_composed_copy_is_not_mixed_with_its_stations(tmp_path):
    stations = [station(0), station(30)]
    write_dicom(tmp_path, [*stations, station(0, slices=14, gain=3)])
    rewrite(tmp_path / "series003", SeriesDescription="ep2d_diff_TRACEW_COMP")
    assert "composed" in assert_reads_as(tmp_path, stations).left_out[0].detail


def test_station_with_another_echo_time_is_left_out_with_a_warning(tmp_path):
    stations = [station(0), station(30), station(60)]
    write_dicom(tmp_path, stations)
    rewrite(tmp_path / "series003", EchoTime=90)
    assert codes(assert_reads_as(tmp_path, stations[:2])) == ["acquisition-chosen", "coverage-left-out"]


@pytest.mark.parametrize("times_ms", [(64.4, 64.6, 64.4), (62, 70, 65)])
def test_stations_with_slightly_other_echo_times_are_one_exam(tmp_path, times_ms):
    stations = [station(15 * number, slices=4) for number in range(3)]
    write_dicom(tmp_path, stations)
    for number, time_ms in enumerate(times_ms, start=1):
        rewrite(tmp_path / f"series00{number}", EchoTime=time_ms)
    assert not assert_reads_as(tmp_path, stations).notices


def test_b_values_whose_echo_times_round_apart_are_fitted(tmp_path):
    write_dicom(tmp_path, [station(b_values=[50]), station(b_values=[900])])
    for number, time_ms in ((1, 64.4), (2, 64.6)):
        rewrite(tmp_path / f"series00{number}", EchoTime=time_ms)
    assert_reads_as(tmp_path, [station()])


@pytest.mark.parametrize("merged", [{}, {"SeriesInstanceUID": "1.2.3"}], ids=["a series each", "one series"])
def test_coronal_stations(tmp_path, merged):
    stations = [station(27 * number, slices=12, plane=(8, 30), spacing=(3, 5, 3), gain=1 + number) for number in (0, 1)]
    coronal = [
        {b: reordered(image, (1, 0, 2), (False, True, False)) for b, image in s.images.items()} for s in stations
    ]
    write_dicom(tmp_path, map(Station, coronal))
    rewrite(tmp_path, **merged)
    assert "coronal" in assert_reads_as(tmp_path, stations).acquisitions[0].label
    assert adc_error(tmp_path) < 1


@pytest.mark.parametrize(
    ("other", "echo_time_ms"),
    [
        (station(0, slices=14, gain=3), 64),
        (station(30, b_values=(1400, 2000)), 64),
        (station(30, plane=(6, 14), spacing=(5, 1, 1), b_values=(50, 400, 900)), 64),
        (station(0, slices=14, plane=(6, 14), spacing=(5, 1, 1), b_values=(50, 400, 900)), 55),
    ],
    ids=["composed", "synthetic", "reduced field", "long reduced field"],
)
def test_later_series_that_no_name_gives_away_does_not_displace_the_stations(tmp_path, other, echo_time_ms):
    stations = [station(0), station(30)]
    write_dicom(tmp_path, [*stations, other])
    rewrite(tmp_path / "series003", EchoTime=echo_time_ms)
    assert_reads_as(tmp_path, stations)


def test_b_value_from_raw_bytes_sequence_name_or_nowhere(tmp_path):
    write_dicom(tmp_path, [station()])
    rewrite(tmp_path, lambda file: file.add_new(B_VALUE_TAG, "OB", f"{file[B_VALUE_TAG].value:<4}".encode()))
    assert_reads_as(tmp_path, [station()])
    rewrite(tmp_path, lambda file: file.remove_private_tags())
    assert_reads_as(tmp_path, [station()])
    rewrite(tmp_path, SequenceName="")
    with pytest.raises(InputError, match="b-value was removed"):
        read_exam(tmp_path)


def test_near_equal_b_values_are_one(tmp_path):
    write_dicom(tmp_path, [station(30 * n, b_values=(0, 10, b)) for n, b in enumerate((895, 900, 905))])
    assert read_exam(tmp_path).b_values == [0, 10, 900]


@pytest.mark.parametrize("merged", [{}, {"SeriesInstanceUID": "1.2.3"}], ids=["a series each", "one series"])
def test_directions_give_their_geometric_mean(tmp_path, merged):
    write_dicom(tmp_path, [station(b_values=[50]), *(station(gain=gain, b_values=[900]) for gain in (0.5, 1, 2))])
    for axis in range(3):
        vector = np.eye(3)[axis].tolist()
        rewrite(tmp_path / f"series00{axis + 2}", lambda file, vector=vector: file.add_new(0x0019100E, "FD", vector))
    rewrite(tmp_path, ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION", "NONE"], **merged)
    assert read_exam(tmp_path).stations[0].images[900].array == pytest.approx(station().images[900].array, rel=1e-3)


@pytest.mark.parametrize("syntax", ["ImplicitVRLittleEndian", "DeflatedExplicitVRLittleEndian", "RLELossless"])
def test_transfer_syntaxes_and_rescaling(tmp_path, syntax):
    def encode(file):
        file.PixelData = ((file.pixel_array + 6) * 2).astype("<u2").tobytes()
        if syntax == "RLELossless":
            file.compress(pydicom.uid.RLELossless)
        file.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)

    large = station(plane=(50, 60), spacing=(5, 1, 1))
    write_dicom(tmp_path, [large])
    rewrite(tmp_path, encode, RescaleSlope=0.5, RescaleIntercept=-6)
    assert_reads_as(tmp_path, [large])


@pytest.mark.parametrize(("removed", "height"), [(["0004"], 15), (["0004", "0012"], 15), (["0016"], 35), (["0001"], 0)])
def test_missing_slice_is_named_and_changes_no_spacing(tmp_path, removed, height):
    write_dicom(tmp_path, [station()])
    for name in removed:
        (tmp_path / "series001" / f"{name}.dcm").unlink()
    composed = compose(read_exam(tmp_path).stations)
    assert composed.station_numbers.grid.matches(station().grid)
    assert [notice.code for notice in composed.notices] == ["missing-slices"]
    assert f"S = {height} mm" in composed.notices[0].message


@given(st.floats(0, 0.999))
@example(0.109375)
def test_file_cut_anywhere_is_refused(tmp_path_factory, share):
    folder = tmp_path_factory.mktemp("exam")
    write_dicom(folder, [station(slices=3)])
    path = folder / "series001" / "0002.dcm"
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"0002\.dcm is cut short"):
        read_exam(folder)


@pytest.mark.parametrize(
    ("stations", "cause"),
    [
        ([station(b_values=[900])], "only one b-value"),
        ([station(0), station(40, b_values=[900])], "has only b = 900"),
        ([station(0, b_values=[50]), station(8, b_values=[900])], "lie on other slices"),
        ([station(0), station(40, b_values=[0, 900])], "do not share two b-values"),
    ],
)
def test_exam_that_cannot_be_fitted_says_why(tmp_path, stations, cause):
    write_dicom(tmp_path, stations)
    with pytest.raises(InputError, match=cause):
        read_exam(tmp_path)


def test_two_patients_or_studies_are_never_merged(tmp_path):
    write_dicom(tmp_path / "a", [station(0)], key="a")
    write_dicom(tmp_path / "b", [station(40)], key="b")
    with pytest.raises(InputError, match="2 patients"):
        read_exam(tmp_path)
    rewrite(tmp_path, PatientID="1")
    with pytest.raises(InputError, match="2 studies"):
        read_exam(tmp_path)


def test_zip_reads_like_its_folder(tmp_path):
    write_dicom(tmp_path / "Müller ü", [station()])
    assert_reads_as(tmp_path / shutil.make_archive(tmp_path / "exam", "zip", tmp_path / "Müller ü"), [station()])
    (tmp_path / "exam.zip").write_bytes((tmp_path / "exam.zip").read_bytes()[:500])
    assert not zipfile.is_zipfile(tmp_path / "exam.zip")
    with pytest.raises(InputError, match="zip is damaged"):
        read_exam(tmp_path / "exam.zip")


def test_truncated_file_of_an_unused_series_only_warns(tmp_path):
    write_dicom(tmp_path, [station()]).write_dixon("fat", station().images[50])
    path = tmp_path / "series002" / "0001.dcm"
    path.write_bytes(path.read_bytes()[:-50])
    assert [notice.code for notice in assert_reads_as(tmp_path, [station()]).notices] == ["damaged-file"]


def test_separate_scan_of_one_more_b_value_is_not_added_to_a_complete_series(tmp_path):
    write_dicom(tmp_path, [station(), station(gain=3, b_values=[1400])])
    assert "lone b-value" in assert_reads_as(tmp_path, [station()]).left_out[0].detail


def test_slope_with_a_decimal_comma_is_not_taken_for_one(tmp_path):
    write_dicom(tmp_path, [station()])
    rewrite(tmp_path, RescaleSlope="1.625")
    path = tmp_path / "series001" / "0002.dcm"
    path.write_bytes(path.read_bytes().replace(b"1.625", b"1,625"))
    with pytest.raises(InputError, match="damaged"):
        read_exam(tmp_path)


def test_pixels_that_do_not_fill_the_stated_matrix_exactly_are_refused(tmp_path):
    write_dicom(tmp_path, [station()])
    rewrite(tmp_path, Columns=13)
    with pytest.raises(InputError, match="damaged"):
        read_exam(tmp_path)
