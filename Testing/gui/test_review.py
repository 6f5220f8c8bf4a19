import numpy as np
import pytest
import slicer

from support.scene import ADC, AXIAL, CORONAL, MIP, distance_from_slice_mm, middle_mm, segment


def test_click_on_the_mip_finds_the_lesion_in_depth(reader):
    reader.drag(MIP, [(100, 300), (130, 300), (160, 300)])
    assert abs(reader.viewer.display.degrees) == pytest.approx(30)
    lesion = reader.viewer.lesions[2]
    reader.click_at(MIP, middle_mm(lesion))
    assert reader.find("Results.lesions").currentRow() == 2
    points = lesion.grid.to_patient(lesion.positions.T)
    for view in (AXIAL, ADC, CORONAL):
        assert min(distance_from_slice_mm(reader, view, point) for point in points) < 0.1


def test_keys_step_through_the_lesions_and_miss_none_after_a_removal(reader):
    lesions = reader.viewer.lesions
    for key in ("N", "N", "P", "Delete", "N"):
        reader.press(key)
    assert reader.viewer.point in lesions[2].indices


def test_axial_views_scroll_together(reader):
    start = middle_mm(reader.viewer.lesions[0])
    assert reader.slice_logic(AXIAL).GetSliceNode().GetOrientation() == "Axial"
    reader.scroll(AXIAL, 3)
    moved = [distance_from_slice_mm(reader, view, start) for view in (AXIAL, ADC)]
    assert moved == pytest.approx([3 * reader.viewer.reading.grid.spacing_mm[0]] * 2)


def test_computed_b_slider_shows_the_computed_image(reader):
    reader.type("Display.computedB", 2000)
    maps = reader.viewer.reading.maps
    expected = maps["s0"].array * np.exp(-2000e-6 * maps["adc"].array.clip(0))
    shown = slicer.util.arrayFromVolume(slicer.util.getNode("WBDWI computed b2000"))
    np.testing.assert_allclose(shown[segment("lesions")], expected[segment("lesions")], rtol=1e-4)


@pytest.mark.parametrize("layer", ["skeleton", "lesions", "bands", "uncertainty"])
def test_each_layer_changes_the_mip_and_comes_off_again(reader, layer):
    before = reader.pixels(MIP)[130:]  # below the legend
    reader.click(f"Display.{layer}")
    assert (reader.pixels(MIP)[130:] != before).any(axis=2).sum() > 50
    reader.click(f"Display.{layer}")
    assert (reader.pixels(MIP)[130:] == before).all()


def test_spinning_stops_when_a_tool_is_taken(reader):
    reader.press("Space")
    reader.wait_for(lambda: reader.viewer.display.degrees > 5)
    reader.press("C")
    assert not reader.find("Display.spin").checked


def test_histogram_follows_an_edit(reader):
    before = reader.find("Results.histogram").grab().toImage()
    reader.press("Delete")
    assert reader.find("Results.histogram").grab().toImage() != before


def test_the_other_modules_show_the_same_case(reader):
    reader.press("Delete")
    tdv = reader.sees("Results.tdv")
    reader.enter("UncertaintySeg")
    assert reader.sees("Results.tdv") == tdv
    reader.click_row("Uncertainty.regions", 0)
    assert reader.viewer.point in reader.viewer.mip.unsure_regions[0].indices
    reader.enter("WBDWIAtlas")
    assert reader.viewer.display.image == "vcdwi"
    assert reader.sees("Results.tdv") == tdv
    reader.press("Z")
    assert reader.sees("Results.tdv") != tdv


def test_reloaded_module_still_follows_the_edits(reader):
    slicer.util.reloadScriptedModule("WBDWISkeleton")
    reader.enter("WBDWISkeleton")
    tdv = reader.sees("Results.tdv")
    reader.press("Delete")
    assert reader.sees("Results.tdv") not in (tdv, "")
