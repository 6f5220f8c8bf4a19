"""Kind, bone, side, level and axes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.stick_figure import GRID, LEFT, UP, StickFigure, ball, box, centre_of, voxels
from wbdwi.analysis.axes import axes_mm
from wbdwi.analysis.inventory import Inventory
from wbdwi.core.bones import bone_number
from wbdwi.core.geometry import Grid
from wbdwi.core.places import place_title
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels


def place(row):
    return row.kind, row.bone, row.side


@pytest.mark.parametrize(
    ("centre_mm", "diameter_mm", "expected", "title"),
    [
        ((12, 40, centre_of("T6")[2]), 12, ("bone", "T6", "midline"), "T6"),
        ((0, -72, 70), 12, ("bone", "sternum", "midline"), "Sternum"),
        ((80, 10, -230), 20, ("bone", "hip_bone", "left"), "Left hip bone"),
        ((-80, 0, -300), 20, ("bone", "femur", "right"), "Right femur"),
        ((80, 60, 60), 26, ("bone", "rib", "left"), "Left rib"),
        ((-80, 50, 60), 40, ("paramedullary", "rib", "right"), "Right rib, paramedullary"),
    ],
    ids=["off centre", "sternum", "hip", "below the spine", "blurred past its bone", "grown out"],
)
def test_lesion_is_placed(centre_mm, diameter_mm, expected, title):
    figure = StickFigure()
    figure.put(ball(centre_mm, diameter_mm), lesions=1)
    (row,) = figure.inventory().rows
    assert place(row) == expected
    assert place_title(vars(row)) == title


def test_side_follows_the_spine_and_not_the_middle_of_the_image():
    figure = StickFigure()
    lesion = figure.put(ball((-65, 60, 60), 10), lesions=1)
    for array in (figure.numbers, figure.adc, figure.s0, *figure.outputs.values()):
        array[:] = np.roll(array, 27, axis=2)
    (row,) = figure.inventory().rows
    assert row.l_mm > 0 and row.volume_ml == lesion.volume_ml
    assert row.side == "right"


@pytest.mark.parametrize(
    ("missing_mm", "expected"),
    [
        ([(275, 400)], {"T2", "T10", "L3"}),
        ([(-400, -200)], {"T2", "T10", "L3"}),
        ([(275, 400), (-400, -200)], {"T", "L"}),
        ([(275, 400), (20, 60)], {"T", "T10", "L3"}),
        ([(160, 200), (-100, -60)], {"T", "L3"}),
        ([(275, 400), (20, 30)], {"T2", "T10", "L3"}),
    ],
    ids=["from the sacrum", "from the skull", "neither", "above a gap", "between two gaps", "across a disc"],
)
def test_level_is_given_only_where_it_can_be_counted(missing_mm, expected):
    figure = StickFigure()
    for low, high in missing_mm:
        figure.outputs["skeleton"][(low < UP) & (high > UP)] = 0
    for level in ("T2", "T10", "L3"):
        figure.put(ball(centre_of(level), 12), lesions=1)
    assert {row.bone for row in figure.inventory().rows} == expected


def test_mass_is_named_after_the_bone_that_it_grew_out_of():
    figure = StickFigure()
    mass = box((45, 65), (20, 50), (-240, -210))
    figure.put(mass, lesions=1)
    names = figure.bones()
    names.array[mass & (LEFT < 60)] = bone_number("sacrum")
    figure.bones = lambda: names
    assert place(figure.inventory().rows[0]) == ("paramedullary", "hip_bone", "left")


def test_what_a_reader_adds_is_placed_too():
    figure = StickFigure()
    node, new_bone = figure.put(ball((40, -20, -100), 14), nodes=1), box((110, 140), (-20, 10), (0, 100))
    found = figure.inventory()
    drawn = [ball(centre_of("L2"), 12), ball((-80, 50, 60), 40), ball((-120, -50, 0), 12), ball((125, -5, 50), 12)]
    inventory = Inventory(found.landmarks, found.skeleton | voxels(new_bone), Voxels.none(GRID))
    assert list(map(place, inventory.rows_of([*map(voxels, drawn), node]))) == [
        ("bone", "L2", "midline"),
        ("paramedullary", "rib", "right"),
        ("other", None, "right"),
        ("bone", None, "left"),
        ("node", None, "left"),
    ]


@given(st.floats(12, 60), st.floats(0.5, 1), st.floats(0, np.pi), st.floats(0.8, 2), st.floats(0.8, 2))
def test_axes_of_an_ellipsoid_are_right_to_a_pixel_and_a_half(long_mm, ratio, angle, row_mm, column_mm):
    grid = Grid.centred((21, 90, 90), (5, row_mm, column_mm))
    left, back, up = np.moveaxis(grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    along, across = left * np.cos(angle) + back * np.sin(angle), back * np.cos(angle) - left * np.sin(angle)
    inside = (along / long_mm) ** 2 + (across / (ratio * long_mm)) ** 2 + (up / 90) ** 2 <= 0.25
    long, short = axes_mm(Voxels.of(Volume(inside, grid)))
    assert long == pytest.approx(long_mm, abs=1.5 * max(row_mm, column_mm))
    assert short == pytest.approx(ratio * long_mm, abs=1.5 * max(row_mm, column_mm))


def test_axes_of_a_curved_rib_and_of_lobes_that_meet_in_another_slice():
    arc = ball((0, 0, 2.5), 120) & ~ball((0, 0, 2.5), 100) & box((-40, 40), (0, 90), (0, 5))
    long, short = axes_mm(voxels(arc))
    assert long == pytest.approx(80, abs=3) and short < 18
    lobes = box((-30, 30), (0, 10), (0, 5)) & (np.abs(LEFT) > 10) | box((-15, 15), (0, 10), (5, 10))
    assert axes_mm(voxels(lobes))[0] == pytest.approx(30, abs=2.5)
    assert axes_mm(voxels(box((0, 2), (0, 2), (0, 5)))) == pytest.approx((2.5, 2.5))
