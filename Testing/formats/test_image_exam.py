import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from support.exams import station, true_adc, write_images
from support.strategies import AXIS_ORDERS, grids, reordered
from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume
from wbdwi.formats.bval import read_bval
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.images import read_volume, write_volume


@given(grids(), st.sampled_from(AXIS_ORDERS), st.sampled_from([".nii", ".nii.gz", ".nrrd", ".mha"]))
def test_any_format_and_axis_order_reads_back(tmp_path_factory, grid, axis_order, suffix):
    volume, path = Volume(true_adc(grid), grid), tmp_path_factory.mktemp("image") / f"image{suffix}"
    write_volume(reordered(volume, *axis_order), path)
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
    assert (exam.b_values, len(exam.left_out), exam.contrasts) == ([50, 900], 5, ["water"])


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
