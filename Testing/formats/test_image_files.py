"""Where ITK or nibabel, left to themselves, would give wrong voxels or a wrong place."""

import sys

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from support.exams import station, write_image
from wbdwi.core.errors import InputError
from wbdwi.core.geometry import AXIAL, Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.images import read_volume, write_volume

NOISE = Volume(np.random.default_rng(0).random((20, 30, 40), np.float32), Grid.centred((20, 30, 40), (5, 3, 2)))


@pytest.fixture(params=["with nibabel", "as in Slicer"])
def either_reader(request, monkeypatch):
    def read(path):
        with monkeypatch.context() as patch:
            if request.param == "as in Slicer":
                patch.setitem(sys.modules, "nibabel", None)
            return read_volume(path)

    return read


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_changed_bit_in_compressed_voxels_is_refused(tmp_path, suffix):
    write_image(NOISE, path := tmp_path / f"image{suffix}", compress=True)
    assert np.array_equal(read_volume(path).array, NOISE.array)
    content = bytearray(path.read_bytes())
    content[50_000] ^= 16
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_volume(path)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
def test_short_nifti_is_refused(tmp_path, either_reader, suffix):
    write_volume(NOISE, path := tmp_path / f"image{suffix}")
    assert np.array_equal(either_reader(path).array, NOISE.array)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cut short"):
        either_reader(path)


@pytest.mark.parametrize(("qform", "sform", "height_mm"), [(1, 0, 0), (1, 1, 50), (1, 2, 50), (0, 2, 50), (0, 0, None)])
def test_sform_wins_over_qform(tmp_path, either_reader, qform, sform, height_mm):
    image = nibabel.Nifti1Image(NOISE.array, None)
    image.set_qform(np.eye(4), qform)
    image.set_sform(nibabel.affines.from_matvec(np.eye(3), (0, 0, 50)), sform)
    nibabel.save(image, tmp_path / "image.nii")
    if height_mm is None:
        with pytest.raises(InputError, match="no qform or sform"):
            either_reader(tmp_path / "image.nii")
    else:
        assert either_reader(tmp_path / "image.nii").grid.origin_mm == pytest.approx((-19, -29, height_mm))


@pytest.mark.parametrize("suffix", [".nii", ".nrrd"])
def test_sheared_grid_is_written_as_it_is(tmp_path, suffix):
    sheared = Grid.centred(NOISE.grid.shape, (5, 3, 2), axes=AXIAL + np.diag([0.1, 0, 0]))
    write_volume(Volume(NOISE.array, sheared), tmp_path / f"image{suffix}")
    assert read_volume(tmp_path / f"image{suffix}").grid.matches(sheared)


def nrrd(folder, *fields, sizes="2 2 2"):
    lines = ["NRRD0004", "type: uchar", f"dimension: {len(sizes.split())}", f"sizes: {sizes}", "encoding: raw", *fields]
    (folder / "image.nrrd").write_bytes("\n".join([*lines, "", ""]).encode() + bytes(8))
    return folder / "image.nrrd"


def test_nrrd_space_is_followed_or_refused(tmp_path):
    place = ("space directions: (2,0,0) (0,3,0) (0,0,5)", "space origin: (10,20,30)")
    for space, origin_mm in (("LPS", (10, 20, 30)), ("LAS", (10, -23, 30)), ("RAS", (-12, -23, 30))):
        path = nrrd(tmp_path, f"space: {space}", *place, 'space units: "mm" "mm" "mm"')
        assert read_volume(path).grid.origin_mm == pytest.approx(origin_mm)
    with pytest.raises(InputError, match="no space directions"):
        read_volume(nrrd(tmp_path, "spacings: 2 3 5"))
    with pytest.raises(InputError, match="not in mm"):
        read_volume(nrrd(tmp_path, "space: LPS", *place, 'space units: "cm" "cm" "cm"'))
    timed = ("space directions: (2,0,0,0) (0,3,0,0) (0,0,5,0) (0,0,0,1)", "space origin: (10,20,30,0)")
    path = nrrd(tmp_path, "space: right-anterior-superior-time", *timed, sizes="2 2 2 1")
    assert read_volume(path).grid.origin_mm == pytest.approx((-12, -23, 30))


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
def test_header_apart_from_its_voxels(tmp_path, suffix, compress):
    sitk.WriteImage(NOISE.to_sitk(), tmp_path / f"image{suffix}", compress)
    assert np.array_equal(read_volume(tmp_path / f"image{suffix}").array, NOISE.array)


def test_metaimage_without_a_voxel_size_is_refused(tmp_path):
    header = b"ObjectType = Image\nNDims = 3\nDimSize = 2 2 2\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    (tmp_path / "image.mha").write_bytes(header + bytes(8))
    with pytest.raises(InputError, match="no ElementSpacing"):
        read_volume(tmp_path / "image.mha")


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_names_in_capitals_and_other_scripts(tmp_path, suffix):
    write_image(image := station().images[50], path := tmp_path / f"Диск 光盘{suffix}")
    assert np.array_equal(read_volume(path.rename(path.with_name(path.name.upper()))).array, image.array)


def test_name_that_is_not_utf_8_is_refused_and_does_not_end_the_process(tmp_path):
    latin = tmp_path / "caf\udce9.nrrd"
    with pytest.raises(InputError, match="not UTF-8"):
        write_volume(NOISE, latin)
    with pytest.raises(InputError, match="not UTF-8"):
        read_volume(latin)
