"""Matching, suggestions and categories on drawn lesions, whose registration is exact."""

from dataclasses import replace

import numpy as np
import pytest

from wbdwi.analysis.change import measure
from wbdwi.analysis.limits import Limits
from wbdwi.analysis.matching import match_lesions
from wbdwi.analysis.regional import compare_regions
from wbdwi.analysis.response import weigh
from wbdwi.analysis.trend import changes_where_all_reach
from wbdwi.analysis.visit import Crossing, Pair, Visit
from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.regions import REGIONS
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

GRID = Grid.centred((100, 8, 8), 5)  # a slice of a lesion is 2 ml
DEFAULT = Limits()


def lesion(start, slices, adc=900, signal=8, masked=True):
    return slice(start, start + slices), adc, signal, masked


def visit(*lesions, covered=slice(None), bone=slice(None), reviewed=False):
    """A column of bone: pelvis below slice 50, thorax up to 90, and no region above."""
    adc, signal = np.full(GRID.shape, 450, np.float32), np.full(GRID.shape, 2, np.float32)
    mask, reach, skeleton = np.zeros((3, *GRID.shape), bool)
    regions = np.zeros(GRID.shape, np.uint8)
    regions[:50], regions[50:90] = REGIONS.index("pelvis") + 1, REGIONS.index("thorax") + 1
    reach[covered] = skeleton[bone] = True
    for span, own_adc, own_signal, masked in lesions:
        adc[span, 2:6, 2:6], signal[span, 2:6, 2:6], mask[span, 2:6, 2:6] = own_adc, own_signal, masked
    images = (Volume(each, GRID) for each in (adc, signal, reach))
    masks = (Voxels.of(Volume(each & reach, GRID)) for each in (skeleton, mask))
    return Visit(*images, *masks, Volume(regions, GRID), reviewed)


def paired(first, second):
    return Pair(Crossing(first, second, np.asarray), Crossing(second, first, np.asarray))


def evidence(first, second, limits=DEFAULT):
    pair = paired(first, second)
    return weigh(measure(pair, *pair.shared_lesions), match_lesions(pair, limits), limits)


def test_every_lesion_gets_its_status():
    before = [(0, 3), (8, 2), (20, 7), (32, 2), (37, 3), (45, 8), (60, 4), (94, 3)]
    after = [(0, 3), (7, 5), (22, 2), (32, 8), (45, 2), (50, 3), (70, 1)]
    pair = paired(
        visit(*(lesion(*each) for each in before)), visit(*(lesion(*each) for each in after), covered=slice(90))
    )
    matches = match_lesions(pair, DEFAULT)
    assert {each.status: (each.change.baseline_ml, each.change.follow_up_ml) for each in matches} == {
        status: pytest.approx(volumes)
        for status, volumes in {
            "stable": (6, 6),
            "grown": (4, 10),
            "shrunk": (14, 4),
            "merged": (10, 16),
            "split": (16, 10),
            "gone": (8, 0),
            "new": (0, 2),
            "not covered": (0, 0),
        }.items()
    }
    assert sorted(number for each in matches for number in each.baseline_numbers) == list(range(1, 9))
    assert next(each for each in matches if each.status == "split").baseline_numbers == [1]


def with_diffuse(plain, *focal):
    """All disease in the pelvis is diffuse, but for these lesions."""
    diffuse = plain.lesions[plain.lesions.positions[0] < 50] - visit(*focal).lesions
    return replace(plain, diffuse={"pelvis": diffuse})


def described(first, second):
    matches = match_lesions(paired(first, second), DEFAULT)
    return [(each.diffuse_in, each.status, each.baseline_numbers, each.follow_up_numbers) for each in matches]


INFILTRATED = lesion(0, 40, signal=5)


def test_diffuse_disease_is_one_match_however_many_pieces_it_has():
    before, after = with_diffuse(visit(INFILTRATED)), with_diffuse(visit(*(lesion(each, 4) for each in (0, 10, 20))))
    assert described(before, after) == [("pelvis", "shrunk", [], [])]
    faded = with_diffuse(visit(lesion(0, 40, signal=2, masked=False), lesion(0, 4, signal=5)))
    assert any("diffuse disease (pelvis)" in reason for reason in evidence(before, faded).better)


def test_lesion_that_diffuse_disease_swallows_is_not_gone():
    before, after = visit(lesion(10, 4, signal=5)), with_diffuse(visit(INFILTRATED))
    assert described(before, after) == [("pelvis", "grown", [1], [])]
    assert (evidence(before, after).suggestion, evidence(after, before).suggestion) == ("progression", "response")


def test_new_bright_lesion_within_diffuse_disease_is_progression():
    before, focus = with_diffuse(visit(INFILTRATED)), lesion(10, 4, signal=12)
    after = with_diffuse(visit(INFILTRATED, focus), focus)
    assert described(before, after) == [("pelvis", "stable", [], []), (None, "new", [], [1])]
    assert evidence(before, after).suggestion == "progression"


@pytest.mark.parametrize(("start", "suggestion"), [(48, "progression"), (60, "no change")])
def test_growth_out_of_a_bone_counts_but_not_what_lies_apart_from_bone(start, suggestion):
    before, after = visit(lesion(48, 2), bone=slice(50)), visit(lesion(48, 2), lesion(start, 20), bone=slice(50))
    assert evidence(before, replace(after, follows_tumour_out_of_bone=True)).suggestion == suggestion


STEADY = lesion(10, 10)
FADED = lesion(60, 10, adc=1700, signal=3, masked=False)


@pytest.mark.parametrize(
    ("after", "suggestion", "to_check"),
    [
        (visit(STEADY, lesion(60, 11, adc=950)), "no change", ""),
        (visit(STEADY, FADED), "response", ""),
        (visit(lesion(10, 3), lesion(60, 3)), "response", ""),
        (visit(lesion(10, 10, adc=1020, signal=7), lesion(60, 10, adc=1020, signal=7)), "response", ""),
        (visit(STEADY, lesion(55, 35, adc=1600, signal=5)), "response", "treated disease"),
        (visit(STEADY, lesion(60, 10), lesion(30, 2)), "progression", ""),
        (visit(STEADY, lesion(55, 25)), "progression", ""),
        (visit(STEADY, FADED, lesion(30, 2)), "mixed", ""),
        (visit(lesion(10, 10, masked=False), lesion(60, 10, masked=False)), "no change", "check both masks"),
        (visit(STEADY, lesion(60, 10, signal=16)), "no change", "brighter"),
        (visit(STEADY, covered=slice(50)), "no change", ""),
    ],
)
def test_suggestion(after, suggestion, to_check):
    found = evidence(visit(STEADY, lesion(60, 10)), after)
    assert found.suggestion == suggestion
    assert to_check in " ".join(found.to_check) and bool(to_check) == bool(found.to_check)


def test_faded_lesion_is_measured_inside_the_baselines_mask():
    pair = paired(visit(lesion(60, 10)), visit(FADED))
    change = measure(pair, *pair.shared_lesions)
    assert (change.follow_up_adc_um2_s, change.carried_adc_um2_s, change.volume_percent) == (None, 1700, -100)


def test_lesion_that_the_images_do_not_bear_out_counts_only_on_a_readers_word():
    overlooked, found = (STEADY, lesion(30, 5, masked=False)), (STEADY, lesion(30, 5))
    assert evidence(visit(*overlooked), visit(*found)).suggestion == "no change"
    assert evidence(visit(*overlooked), visit(*found, reviewed=True)).suggestion == "no change"
    assert evidence(visit(*overlooked, reviewed=True), visit(*found, reviewed=True)).suggestion == "progression"

    outside_bone = evidence(visit(STEADY, bone=slice(25)), visit(*found))
    assert (outside_bone.suggestion, "lesion 2" in outside_bone.to_check[-1]) == ("no change", True)
    assert evidence(visit(STEADY, bone=slice(25)), visit(*found, reviewed=True)).suggestion == "progression"


def test_no_disease_and_first_disease():
    assert evidence(visit(), visit()).suggestion == "no change"
    assert evidence(visit(), visit(STEADY)).suggestion == "progression"


def test_limits_follow_the_published_variation_and_can_be_set():
    assert [round(DEFAULT.tdv_percent(ml)) for ml in (0, 10, 100, 1000)] == [34, 34, 79, 140]
    assert (DEFAULT.adc_percent(50), DEFAULT.adc_percent(5)) == (9.8, 25)
    visits = visit(STEADY), visit(lesion(10, 12))
    assert evidence(*visits).suggestion == "no change"
    assert evidence(*visits, Limits(tdv_limit=10)).suggestion == "progression"
    for value in (0, -5, float("nan")):
        with pytest.raises(InputError, match="--adc-limit"):
            Limits(adc_limit=value)


@pytest.mark.parametrize(
    ("after", "categories", "why"),
    [
        ([lesion(60, 10)], (3, None), "no change"),
        ([FADED], (1, None), "past 1400"),
        ([lesion(60, 10, adc=1300, signal=5)], (1, None), "at least 40"),
        ([], (1, None), "no lesion is left"),
        ([lesion(60, 10, adc=1170, signal=6)], (2, None), "falls short"),
        ([lesion(60, 10, adc=1170, signal=9)], (3, None), "To check"),
        ([lesion(60, 10, signal=16)], (4, None), "brighter"),
        ([lesion(60, 10), lesion(80, 4)], (4, None), "New or grown"),
        ([FADED, lesion(80, 2)], (1, 4), "RAC 5 is for the reader"),
    ],
)
def test_region_gets_a_category_and_a_reason(after, categories, why):
    pair = paired(visit(STEADY, lesion(60, 10)), visit(STEADY, *after))
    regions = {each.name: each for each in compare_regions(pair, match_lesions(pair, DEFAULT), DEFAULT)}
    assert (regions["thorax"].category, regions["thorax"].secondary) == categories
    assert why in " ".join(regions["thorax"].why)
    assert (regions["pelvis"].category, regions["skull"].category, regions["skull"].change) == (3, None, None)


def test_regions_add_up_to_tdv():
    both = visit(lesion(45, 10), lesion(88, 6))
    regions = compare_regions(pair := paired(both, both), match_lesions(pair, DEFAULT), DEFAULT)
    found = {each.name: each.change.follow_up_ml for each in regions if each.change}
    assert found == pytest.approx({"pelvis": 10, "thorax": 14, "unassigned": 8})


def test_trend_leaves_out_what_any_visit_misses():
    top, middle = lesion(90, 5), lesion(50, 4)
    baseline = visit(STEADY, middle, top)
    later = visit(STEADY, lesion(50, 2), covered=slice(80)), visit(lesion(50, 8), top, covered=slice(30, None))
    changes = changes_where_all_reach([paired(baseline, each) for each in later])
    assert np.allclose([(each.baseline_ml, each.follow_up_ml) for each in changes], [(8, 4), (8, 16)])
