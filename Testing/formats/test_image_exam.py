import json

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from support.exams import (
    adc_error,
    assert_reads_as,
    codes,
    maps_of,
    station,
    true_adc,
    write_4d,
    write_image,
    write_images,
)
from support.strategies import AXIS_ORDERS, grids, reordered
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Request, Station
from wbdwi.core.volume import Volume
from wbdwi.formats.bval import read_bval
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.image_names import b_value_in
from wbdwi.formats.images import read_volume, write_volume


@given(grids(), st.sampled_from(AXIS_ORDERS), st.sampled_from([".nii", ".nii.gz", ".nrrd", ".mha"]))
def test_any_format_and_axis_order_reads_back(tmp_path_factory, grid, axis_order, suffix):
    volume, path = Volume(true_adc(grid), grid), tmp_path_factory.mktemp("image") / f"image{suffix}"
    write_image(reordered(volume, *axis_order), path)
    found = read_volume(path)
    assert found.grid.matches(grid)
    assert np.array_equal(found.array, volume.array)


@pytest.mark.parametrize(
    "name", ["b{b}.nii", "DWI_B{b}.nrrd", "station2_b{b}.mha", "sub01 b={b}.nii.gz", "dwi-bval{b}.nii"]
)
def test_b_value_from_the_name(tmp_path, name):
    assert (
        read_exam(write_images(tmp_path, station(), name)).fingerprint()
        == read_exam(write_images(tmp_path / ".plain", station())).fingerprint()
    )


def test_upper_case_suffix(tmp_path):
    for path in list(write_images(tmp_path, station()).iterdir()):
        path.rename(path.with_name(path.name.upper()))
    assert read_exam(tmp_path).b_values == [50, 900]


def test_maps_masks_and_dixon_are_never_fitted(tmp_path):
    write_images(tmp_path, station())
    for name in ("adc_b900", "calc_b1400", "b900_mask", "water", "t2"):
        write_volume(station(gain=5).images[50], tmp_path / f"{name}.nii.gz")
    exam = read_exam(tmp_path)
    assert (exam.b_values, len(exam.left_out), exam.contrasts) == ([50, 900], 4, ["water"])


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_four_dimensional_image_with_repeats(tmp_path, suffix):
    volumes = [station(gain=0.5).images[900], station().images[50], station(gain=2).images[900]]
    join = sitk.JoinSeries if suffix == ".nii.gz" else sitk.Compose
    sitk.WriteImage(join([volume.to_sitk() for volume in volumes]), tmp_path / f"dwi{suffix}")
    (tmp_path / "dwi.bval").write_text("900 50 900\n")
    for path in (tmp_path, tmp_path / f"dwi{suffix}"):
        found = read_exam(path).stations[0]
        assert found.grid.matches(station().grid)
        assert found.images[900].array == pytest.approx(station().images[900].array, rel=1e-4)


def test_stations_that_claim_one_place_are_refused(tmp_path):
    for number in (1, 2):
        write_images(tmp_path, station(gain=number), f"station{number}_b{{b}}.nii")
    with pytest.raises(InputError, match="same place"):
        read_exam(tmp_path)


def test_nifti_without_orientation_is_refused(tmp_path):
    nibabel.save(nibabel.Nifti1Image(np.ones((4, 4, 4), np.float32), None), tmp_path / "b50.nii")
    with pytest.raises(InputError, match="no qform or sform"):
        read_exam(tmp_path)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.97])
def test_truncated_image_is_refused(tmp_path, suffix, share):
    path = write_images(tmp_path, station(), f"b{{b}}{suffix}") / f"b900{suffix}"
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="b900"):
        read_exam(tmp_path)


@given(
    st.lists(st.integers(0, 3000), min_size=1, max_size=8).map(lambda values: [*values, 900]),
    st.sampled_from([" ", "\t", "\n", "\r\n", ",", ", ", ";", "\n\n"]),
    st.sampled_from(["{}", "{:.1f}", "{:.3f}", "{:e}", '"{}"']),
    st.sampled_from(["", "\ufeff", "b-values\n", "# exported on 2 May\n"]),
)
def test_bval_as_people_save_it(tmp_path_factory, b_values, separator, spelling, start):
    path = tmp_path_factory.mktemp("bval") / "dwi.bval"
    path.write_bytes((start + separator.join(spelling.format(value) for value in b_values) + "\n").encode())
    assert read_bval(path, len(b_values)) == b_values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("50 900", "2 b-values for 3 volumes"),
        ("50 400 1,000", "Commas separate values"),
        ("50 400 1.000", "one or a thousand"),
        ("0.05 0.4 0.9", "s/mm²"),
        ("50 nan 900", "not a b-value"),
        ("50 -400 900", "not a b-value"),
    ],
)
def test_ambiguous_bval_names_the_cause(tmp_path, text, cause):
    (tmp_path / "dwi.bval").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_bval(tmp_path / "dwi.bval", 3)


def test_all_48_axis_orders_give_the_same_maps(tmp_path):
    stations, found = [station(0), station(30, gain=2)], []
    for index in range(len(AXIS_ORDERS)):
        for number, each in enumerate(stations):
            axis_order = AXIS_ORDERS[(index + 7 * number) % 48]
            stored = Station({b_value: reordered(image, *axis_order) for b_value, image in each.images.items()})
            write_images(tmp_path / str(index), stored, f"station{number}_b{{b}}.nii")
        found.append(maps_of(tmp_path / str(index)))
    assert len(found) == 48
    assert adc_error(tmp_path / "0") < 0.1
    for maps in found:
        for name, volume in maps.items():
            assert volume.grid.matches(found[0][name].grid)
            np.testing.assert_array_equal(volume.array, found[0][name].array)


@pytest.mark.parametrize(
    ("name", "b_value"), [("7: DWI_B900", 900), ("b=50 trace", 50), ("b0", 0), ("b50_b900", None), ("sub900", None)]
)
def test_b_value_in_a_volumes_name(name, b_value):
    assert b_value_in(name) == b_value


def test_four_dimensional_image_without_a_bval_takes_the_users(tmp_path):
    volumes = [station().images[b_value].to_sitk() for b_value in (900, 50)]
    sitk.WriteImage(sitk.JoinSeries(volumes), tmp_path / "dwi.nii")
    with pytest.raises(InputError, match="--b-values"):
        read_exam(tmp_path)
    with pytest.raises(InputError, match="each of the 2 volumes"):
        read_exam(tmp_path, request=Request(b_values=[50, 400, 900]))
    assert codes(assert_reads_as(tmp_path, [station()], b_values=[900, 50])) == ["b-values-supplied"]


def write_sidecar(path, **fields):
    path.write_text(json.dumps(fields))


@pytest.mark.parametrize("types", [["DERIVED", "PRIMARY", "CALC", "BVALUE"], "DERIVED\\PRIMARY\\CALC_BVALUE"])
def test_sidecar_gives_away_a_calculated_image(tmp_path, types):
    write_images(tmp_path, station(b_values=(50, 900, 1400)))
    write_sidecar(tmp_path / "b1400.json", ImageType=types, EchoTime=None)
    assert read_exam(tmp_path).b_values == [50, 900]
    (tmp_path / "b1400.json").write_bytes((tmp_path / "b1400.json").read_bytes()[:-9])
    with pytest.raises(InputError, match=r"sidecar of b1400\.nii\.gz is damaged"):
        read_exam(tmp_path)


def test_sidecars_keep_echo_times_apart_but_need_not_be_there(tmp_path):
    write_images(tmp_path, station())
    write_sidecar(tmp_path / "b50.json", EchoTime=0.06)
    assert_reads_as(tmp_path, [station()])
    write_sidecar(tmp_path / "b900.json", EchoTime=0.08)
    with pytest.raises(InputError, match="echo time 80 ms, not 60"):
        read_exam(tmp_path)


def test_scanner_adc_file_with_one_high_b_value(tmp_path):
    write_images(tmp_path, station(b_values=[900]))
    write_volume(Volume(true_adc(station().grid) * 1e-6, station().grid), tmp_path / "ADC.nii")
    assert adc_error(tmp_path) < 0.1


SHELLS = station(b_values=(0, 400, 900))
SHELL_B_VALUES = np.array([0, 400, 400, 400, 900, 900, 900])
DIRECTIONS = np.vstack([np.zeros(3), np.eye(3), np.eye(3)])
SCALED = DIRECTIONS * np.sqrt(SHELL_B_VALUES / 900)[:, None]


@pytest.mark.parametrize(
    ("stated", "table"),
    [
        ([0] + [900] * 6, SCALED.T),
        ([0] + [900] * 6, SCALED),
        (SHELL_B_VALUES, SCALED.T),
        (SHELL_B_VALUES, DIRECTIONS.T),
    ],
)
def test_gradients_length_scales_the_b_value_once(tmp_path, stated, table):
    write_4d(tmp_path / "dwi.nii", SHELLS, SHELL_B_VALUES)
    np.savetxt(tmp_path / "dwi.bval", stated)
    np.savetxt(tmp_path / "dwi.bvec", table, "%.4f")
    assert_reads_as(tmp_path / "dwi.nii", [SHELLS])


@pytest.mark.parametrize(("table", "cause"), [(DIRECTIONS.T / 2, "not of length 1"), (SCALED[1:].T, "each of 7")])
def test_ambiguous_bvec_is_refused(tmp_path, table, cause):
    write_4d(tmp_path / "dwi.nii", SHELLS, SHELL_B_VALUES)
    np.savetxt(tmp_path / "dwi.bval", SHELL_B_VALUES)
    np.savetxt(tmp_path / "dwi.bvec", table)
    with pytest.raises(InputError, match=cause):
        read_exam(tmp_path)


def test_volume_without_a_gradient_is_not_pooled_with_three_directions(tmp_path):
    write_4d(tmp_path / "dwi.nii", SHELLS, [*SHELL_B_VALUES, 0])
    np.savetxt(tmp_path / "dwi.bval", [*SHELL_B_VALUES, 900])
    np.savetxt(tmp_path / "dwi.bvec", np.vstack([DIRECTIONS, np.zeros(3)]).T)
    assert_reads_as(tmp_path, [SHELLS])


@pytest.mark.parametrize("longest", [1, 2**0.5])
def test_slicers_dwi_nrrd(tmp_path, longest):
    fields = {f"DWMRI_gradient_{n:04}": " ".join(map(str, each)) for n, each in enumerate(longest * SCALED)}
    write_4d(tmp_path / "scan.nrrd", SHELLS, SHELL_B_VALUES, **fields, **{"DWMRI_b-value": "900"})
    assert assert_reads_as(tmp_path, [SHELLS]).b_sources == ["NRRD header"]
    write_4d(tmp_path / "scan.nrrd", SHELLS, SHELL_B_VALUES, **fields)
    with pytest.raises(InputError, match="lacks the b-value"):
        read_exam(tmp_path)


@pytest.mark.parametrize("subject", ["sub-01", "sub-B01", "sub-ROI2", "sub-adc", "sub-PA"])
@pytest.mark.parametrize("bval", ["{0}/dwi/{0}_dwi.bval", "{0}/{0}_dwi.bval", "dwi.bval"])
def test_bids_subject_with_an_inherited_bval(tmp_path, subject, bval):
    stations = [station(0, slices=3), station(10, slices=3)]
    (tmp_path / subject / "anat").mkdir(parents=True)
    for number, each in enumerate(stations):
        write_4d(tmp_path / subject / "dwi" / f"{subject}_chunk-{number}_dwi.nii", each, (50, 900))
        write_volume(each.images[50], tmp_path / subject / "anat" / f"{subject}_chunk-{number}_T1w.nii")
    (tmp_path / "dwi.bval").write_text("0 1000")
    (tmp_path / subject / "dwi" / f"{subject}_acq-other_dwi.bval").write_text("0 1000")
    (tmp_path / bval.format(subject)).write_text("50 900")
    assert_reads_as(tmp_path / subject, stations)


@pytest.mark.parametrize("label", ["B01", "B002", "ROI2", "t1"])
def test_label_before_every_name_is_neither_a_b_value_nor_a_mask(tmp_path, label):
    write_images(tmp_path, station(), label + "_b{b}.nii")
    write_volume(station(gain=5).images[50], tmp_path / f"{label}_anatomy.nii")
    assert_reads_as(tmp_path, [station()])


@pytest.mark.parametrize("name", ["T1_reg_to_b0", "T2w_b0", "anatomy_in_b0_space", "mean_b0", "tumour_b1400"])
def test_neighbour_that_names_a_b_value_is_not_fitted(tmp_path, name):
    write_images(tmp_path, station())
    write_volume(station(gain=1.5).images[50], tmp_path / f"{name}.nii")
    assert [source.file_name for source in assert_reads_as(tmp_path, [station()]).left_out] == [f"{name}.nii"]


def test_other_contrast_does_not_stand_in_for_a_missing_b_value(tmp_path):
    write_images(tmp_path, station(b_values=[900]))
    write_volume(station().images[50], tmp_path / "T1_b0.nii")
    with pytest.raises(InputError, match="only one b-value"):
        read_exam(tmp_path)
