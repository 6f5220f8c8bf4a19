import numpy as np
import pytest

from wbdwi.analysis.ghosts import ghost_notice, ghosts_among
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

GRID = Grid.centred((24, 100, 140), (5, 2.5, 2.5))
POSITIONS_MM = GRID.to_patient(np.moveaxis(np.indices(GRID.shape), 0, -1))


def ellipsoid(centre_mm, radii_mm):
    return np.linalg.norm((POSITIONS_MM - centre_mm) / radii_mm, axis=-1) < 1


def ghosts(lesion, *, brightness=5, is_organ=True):
    spleen = ellipsoid((100, 30, 0), (15, 45, 40))
    signal = np.random.default_rng(0).normal(1, 0.3, GRID.shape) + 6 * spleen + brightness * lesion
    return ghosts_among(Voxels.of(Volume(lesion, GRID)), Volume(signal, GRID), Volume(spleen & is_organ, GRID))


@pytest.mark.parametrize("centre_mm", [(0, 30, 0), (100, -70, 0)], ids=["sideways", "forwards"])
def test_copy_of_an_organ_is_a_ghost(centre_mm):
    (ghost,) = ghosts(ellipsoid(centre_mm, (15, 45, 40)))
    assert ghost_notice(ghost).message.startswith("112 ml")


@pytest.mark.parametrize(
    ("centre_mm", "radii_mm", "options"),
    [
        ((0, 30, 0), (20, 18, 14), {}),
        ((0, 30, 0), (12, 20, 15), {}),
        ((0, -20, 0), (15, 45, 40), {}),
        ((0, 30, 0), (15, 45, 40), {"is_organ": False}),
        ((0, 30, 0), (15, 45, 40), {"brightness": 20}),
    ],
    ids=["a vertebra", "fits inside the organ", "off both axes", "like another lesion", "far brighter"],
)
def test_what_is_no_ghost(centre_mm, radii_mm, options):
    assert not ghosts(ellipsoid(centre_mm, radii_mm), **options)
