"""Fat that escapes suppression is as bright as tumour and can be folded in anywhere; but its ADC is far lower."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from wbdwi.analysis.morphology import block_of
from wbdwi.core.volume import Volume

_FAT_TO_MARROW_UM2_S = (300, 400)


@dataclass(frozen=True)
class FatRule:
    """A patient's signal must be cleared of fat by the same rule as the atlas's."""

    fat_to_tumour_um2_s: tuple[float, float] = (400, 500)
    reach_mm: float = 7.0  # of fat's signal, into the tissue around it

    def tissue_share(self, high_b: Volume, adc_um2_s: Volume) -> np.ndarray:
        """For each voxel, from 0 where its signal is fat's to 1.

        A ghost of fat on muscle has the ADC of dense tumour. What gives it away is that it goes on, as bright and with
        fat's own ADC, through the fat and air beside the muscle.
        """
        share = _ramp(adc_um2_s.array, *self.fat_to_tumour_um2_s)
        if not self.reach_mm:
            return share
        signal = np.fmax(high_b.array, np.float32(1e-20))
        fat = signal * np.nan_to_num(1 - _ramp(adc_um2_s.array, *_FAT_TO_MARROW_UM2_S))
        nearby = ndimage.maximum_filter(fat, 2 * np.array(block_of(self.reach_mm, high_b.grid)) + 1)
        return share * _ramp(1 - nearby / signal, 0, 0.5)


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return ((values - low) / (high - low)).clip(0, 1)
