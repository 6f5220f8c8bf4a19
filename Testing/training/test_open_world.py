"""What keeps a network from learning that bright means bone: organs, decoys, shapes and every kind of disease."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from wbdwi.analysis.diffusion import fit_adc
from wbdwi.core.bones import bone_number
from wbdwi.core.geometry import Grid
from wbdwi.training.loss import loss_of
from wbdwi.training.patch_plans import Cohort
from wbdwi.training.recipes import RECIPES
from wbdwi.training.samples import Simulator, fit_on_device
from wbdwi.training.simulator import blobs, shapes
from wbdwi.training.simulator.exam import draw_patient
from wbdwi.training.simulator.fields import Waves
from wbdwi.training.simulator.label_maps import AVERAGE_BODY, read_body
from wbdwi.training.simulator.phantom import CPU, sample_phantom

SEEDS = st.integers(0, 2**30)
RECIPE = RECIPES["default"]


@pytest.fixture(scope="module")
def body():
    return read_body(AVERAGE_BODY)


def phantom_of(body, **options):
    subject = draw_patient(body, np.random.default_rng(1), marrow="bright", **options)
    return sample_phantom(subject, Grid.centred((130, 70, 100), (8, 4, 4), body.centre_mm))


@given(SEEDS)
def test_waves_on_a_grid_are_the_waves_at_its_voxels(seed):
    rng = np.random.default_rng(seed)
    axes = Rotation.random(rng=rng).as_matrix()
    grid = Grid.centred(rng.integers(1, 9, 3), rng.uniform(1, 9, 3), rng.normal(0, 300, 3), axes)
    waves, index = Waves.draw(rng, (60, 600)), np.moveaxis(np.indices(grid.shape), 0, -1)
    assert waves.on(grid, CPU).numpy() == pytest.approx(waves(grid.to_patient(index)), abs=1e-4)


@given(st.sampled_from([*shapes.TRAINED_SHAPES, *shapes.UNFORESEEN_SHAPES]), st.floats(0, 0.25), SEEDS)
def test_a_shape_is_solid_and_the_same_in_any_patch(shape, roughness, seed):
    points = np.random.default_rng(0).uniform(-1.5, 1.5, (3, 4000)).astype(np.float32)
    inside = shapes.is_inside(shape, points, roughness, seed)
    assert 0.01 < inside.mean() < 0.45
    assert np.mean(shapes.is_inside(shape, points[:, :999], roughness, seed) == inside[:999]) > 0.998


@given(SEEDS, st.sampled_from([(50, 900), (0, 100, 400, 800)]))
def test_training_fits_adc_as_analysis_does(seed, b_values):
    images = {b: np.random.default_rng([seed, b]).integers(0, 40, (3, 4, 5)).astype(np.float32) for b in b_values}
    fitted = fit_on_device({b: torch.tensor(image) for b, image in images.items()})
    for ours, expected in zip(fitted, fit_adc(images), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=0.01)


def test_a_healthy_body_has_tumours_signal_outside_bone_and_against_it(body):
    phantom = phantom_of(body, lesion_count=0, decoys=20)
    bright = phantom.mask("nodes")
    assert not phantom.mask("lesions").any()
    assert not (bright & phantom.mask("skeleton")).any()
    assert np.count_nonzero(bright & ndimage.binary_dilation(phantom.mask("skeleton"))) > 50


@pytest.mark.parametrize(("disease", "least", "most"), [("focal", 0, 0), ("extraosseous", 0.4, 0.95)])
def test_only_masses_leave_their_bone(body, disease, least, most):
    phantom = phantom_of(body, lesion_count=8, disease=disease)
    assert least <= np.mean(~phantom.mask("skeleton")[phantom.mask("lesions")]) <= most


def test_what_is_kept_for_scoring_is_never_trained_on(body, monkeypatch):
    painted = set()
    monkeypatch.setattr(blobs, "is_inside", lambda shape, *rest: painted.add(shape) or shapes.is_inside(shape, *rest))
    cohort, rng = Cohort([body]), np.random.default_rng(0)
    for _ in range(15):
        cohort.plan((32, 96, 96), (5, 2.5, 2.5), rng)
    assert painted == set(shapes.TRAINED_SHAPES)


def test_a_batch_has_dixon_for_some_patches_and_targets_that_agree(body):
    inputs, targets = Simulator([body]).draw_batch(RECIPE.architecture, (16, 16, 48, 48), np.random.default_rng(0))
    shares = dict(zip(RECIPE.architecture.structures, targets.float().unbind(1), strict=False))
    assert inputs.isfinite().all()
    assert 0 < inputs[:, 2].flatten(1).any(dim=1).sum() < len(inputs)
    assert shares["lesions"].any()
    assert (shares["diffuse"] <= shares["lesions"] + 0.01).all()
    assert (shares["lesions"] + shares["organs"] + shares["muscle"]).max() < 1.01


def test_missing_a_small_lesion_costs_more_than_its_share_of_voxels():
    structures = RECIPE.architecture.structures
    targets = torch.zeros(1, len(structures) + 1, 16, 48, 48)
    lesions = targets[0, structures.index("lesions")]
    lesions[2:12, 2:22, 2:22] = lesions[8, 36:38, 36:38] = 1
    targets[0, -1] = bone_number("sacrum")

    def cost(place, recipe):
        logits = targets[:, :-1] * 20 - 10
        logits[0, structures.index("lesions")][place] = -10
        return loss_of(logits, targets, recipe).item()

    small, within_large = np.s_[8, 36:38, 36:38], np.s_[7, 10:12, 10:12]
    assert cost(small, RECIPE) > 2 * cost(within_large, RECIPE)
    plain = replace(RECIPE, favours_small_lesions=False)
    assert cost(small, plain) == pytest.approx(cost(within_large, plain), rel=0.01)
