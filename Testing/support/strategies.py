from itertools import permutations, product

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from wbdwi.core.geometry import AXIAL, Grid
from wbdwi.core.volume import Volume

AXIS_ORDERS = list(product(permutations(range(3)), product((False, True), repeat=3)))


def triples(elements):
    return st.tuples(elements, elements, elements)


@st.composite
def grids(draw):
    """Canonical, and tilted by up to 20° about each axis."""
    tilt = Rotation.from_euler("xyz", draw(triples(st.floats(-20, 20))), degrees=True).as_matrix()
    shape, spacing = draw(triples(st.integers(2, 7))), draw(triples(st.floats(0.5, 8)))
    return Grid.centred(shape, spacing, draw(triples(st.floats(-500, 500))), tilt @ AXIAL)


def reordered(volume, order, flips):
    """The same image, stored with other axes."""
    array, steps, origin = volume.array.transpose(order), volume.grid.steps_mm[:, order], volume.grid.origin_mm
    for axis in np.flatnonzero(flips):
        array = np.flip(array, axis)
        origin = origin + steps[:, axis] * (array.shape[axis] - 1)
        steps[:, axis] *= -1
    return Volume(np.ascontiguousarray(array), Grid.from_steps(array.shape, steps, origin))
