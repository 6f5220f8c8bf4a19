import json

import numpy as np
import pytest
import SimpleITK as sitk

import wbdwi
from wbdwi.cli.main import main
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.images import read_volume, write_volume
from wbdwi.training.simulator.label_maps import AVERAGE_BODY, read_body
from wbdwi.training.simulator.phantom import sample_phantom
from wbdwi.training.simulator.scanner import acquire_dixon, acquire_dwi, draw_scanner
from wbdwi.training.simulator.subject import draw_subject


def person(folder, seed, slices, height_mm=0, table_mm=(0, 0, 0), dwi=False, swapped=False):
    """Returns the skeleton."""
    body, rng = read_body(AVERAGE_BODY), np.random.default_rng(seed)
    grid = Grid.centred((slices, 80, 112), (6, 3.6, 3.6), body.centre_mm + np.array([0, 0, height_mm]))
    phantom, scanner = sample_phantom(draw_subject(body, rng, marrow="bright"), grid), draw_scanner(rng)
    images = acquire_dixon(phantom, scanner, rng)
    if swapped:
        images["water"], images["fat"] = images["fat"], images["water"]
    if dwi:
        images = {f"b{b}": each for b, each in acquire_dwi(phantom, scanner, (50, 900), rng).items()}
    placed = Grid.from_steps(grid.shape, grid.steps_mm, grid.origin_mm + table_mm)
    folder.mkdir()
    for name, image in images.items():
        write_volume(Volume(image, placed), folder / f"{name}.nrrd")
    return Volume(phantom.mask("skeleton"), placed)


@pytest.mark.parametrize("kind", [{}, {"dwi": True}, {"swapped": True}])
def test_field_carries_bone_between_people_as_itk_applies_it(tmp_path, kind):
    fixed = person(tmp_path / "fixed", 1, 50, height_mm=-90, dwi="dwi" in kind)
    moving = person(tmp_path / "moving", 2, 100, height_mm=-40, table_mm=(60, -40, 500), **kind)
    out = tmp_path / "out"
    assert main(["register", str(tmp_path / "fixed"), str(tmp_path / "moving"), "--out", str(out)]) == 0

    forward, back = (
        sitk.DisplacementFieldTransform(sitk.ReadImage(out / f"{name}.nrrd")) for name in ("displacement", "inverse")
    )
    carried = sitk.GetArrayFromImage(
        sitk.Resample(moving.to_sitk(), fixed.to_sitk(), forward, sitk.sitkNearestNeighbor)
    )
    assert 2 * (carried & fixed.array).sum() / (carried.sum() + fixed.array.sum()) > (
        0.6 if "swapped" in kind else 0.78
    )
    point = fixed.grid.centre_mm
    assert np.linalg.norm(back.TransformPoint(forward.TransformPoint(point)) - point) < 2
    assert json.loads((out / "registration.json").read_bytes())["folded_share"] == 0
    assert read_volume(out / "moving.nrrd").grid.matches(fixed.grid)


def test_failed_registration_writes_no_field(tmp_path, real_data):
    person(tmp_path / "trunk", 1, 50)
    with pytest.raises(wbdwi.InputError, match="The registration failed"):
        wbdwi.register(tmp_path / "trunk", real_data / "nifti" / "calves-dixon", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_water_alone_is_refused(tmp_path):
    person(tmp_path / "exam", 1, 10)
    with pytest.raises(wbdwi.InputError, match="water and fat"):
        wbdwi.register(tmp_path / "exam", tmp_path / "exam" / "water.nrrd", tmp_path / "out")
