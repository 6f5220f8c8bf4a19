import numpy as np
import pytest

from wbdwi.analysis.diffusion import fit_adc
from wbdwi.analysis.stray_fat import FatRule
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume

GRID = Grid.centred((5, 40, 40), (5, 2.5, 2.5))
SPOT = np.s_[:, 18:22, 18:22]


def tissue_share(s0, adc, fat=0):
    images = {b: (s0 * np.exp(-b * 1e-6 * adc) + fat * np.exp(-b * 1e-4)).astype(np.float32) for b in (50, 900)}
    return FatRule().tissue_share(Volume(images[900], GRID), Volume(fit_adc(images)[0], GRID))


@pytest.mark.parametrize(("around_s0", "around_adc"), [(1, 1370), (2, 420), (0.2, 100)], ids=["muscle", "red", "fatty"])
def test_dense_tumour_keeps_its_signal(around_s0, around_adc):
    s0, adc = np.full(GRID.shape, float(around_s0)), np.full(GRID.shape, around_adc)
    s0[SPOT], adc[SPOT] = 3, 510
    assert tissue_share(s0, adc)[SPOT] == pytest.approx(1)


def test_ghost_of_fat_fades_where_it_crosses_muscle_too():
    s0, adc, fat = np.full(GRID.shape, 0.05), np.full(GRID.shape, 1370), np.zeros(GRID.shape)
    s0[:, 18:22], fat[:, :, 18:22] = 1, 1
    assert tissue_share(s0, adc, fat)[SPOT].max() < 0.5
    assert tissue_share(s0, adc, fat * (s0 == 1))[SPOT].min() > 0.9
