"""The bundled skeleton atlas: the population-average body, as flawless images with fatty and with red marrow."""

from collections.abc import Iterator

import numpy as np

from wbdwi.analysis.fusion import Member
from wbdwi.analysis.physique import dixon_channels, dwi_channels, network_channels, physique
from wbdwi.core.volume import Volume, bounding_box
from wbdwi.training.simulator.label_maps import AVERAGE_BODY, read_body
from wbdwi.training.simulator.phantom import SUBSLICES, merge_subslices, sample_phantom
from wbdwi.training.simulator.protocol import Marrow
from wbdwi.training.simulator.subject import draw_subject
from wbdwi.training.simulator.tissues import STRUCTURES, Tissue

_MARROW: tuple[Marrow, ...] = ("fatty", "bright")
MEMBERS = len(_MARROW)
_MARGIN_VOXELS = 16  # for the fat that each subject adds


def template_members() -> Iterator[Member]:
    body = read_body(AVERAGE_BODY)
    box = bounding_box(body.tissues.array != Tissue.AIR, _MARGIN_VOXELS)
    grid = body.tissues.grid.window([part.start for part in box], body.tissues.array[box].shape)
    grid = grid.with_spacing((2 * SUBSLICES, 3, 3))
    for seed, marrow in enumerate(_MARROW):
        subject = draw_subject(body, np.random.default_rng(seed), marrow=marrow, variation=0)
        phantom = sample_phantom(subject, grid)
        fat = phantom.t1_weighted * phantom.fat_fraction
        adc, s0, water, fat_image = (
            Volume(merge_subslices(each).numpy(), grid)
            for each in (phantom.adc_um2_s, phantom.s0, phantom.t1_weighted - fat, fat)
        )
        shares = dict(zip(STRUCTURES, phantom.shares(tuple(STRUCTURES)).numpy(), strict=True))
        coarse, channels = dwi_channels(adc, s0, adc.with_array(np.ones(grid.shape, bool)))
        channels |= dixon_channels(water, fat_image)[1] | network_channels(shares, phantom.regions().numpy(), grid)
        yield Member(physique(coarse, channels), Volume(shares["skeleton"], grid))
