import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from wbdwi.core.geometry import AXIAL, Grid
from wbdwi.core.planes import plane_of
from wbdwi.core.volume import Volume
from wbdwi.models.card import BUNDLED_MARROW_MODEL, WEIGHTS_FILE
from wbdwi.models.marrow_inference import MarrowSegmenter
from wbdwi.models.marrow_inputs import network_inputs
from wbdwi.models.marrow_network import InstanceNorm
from wbdwi.models.uncertainty import Passes, expected_probability
from wbdwi.training.marrow.loss import paper_loss, sound_loss


@pytest.fixture(scope="module")
def model():
    return MarrowSegmenter(BUNDLED_MARROW_MODEL)


def maps_of(method, logits, variances):
    passes = Passes(method)
    for logit, variance in zip(logits, variances, strict=True):
        passes.add(torch.tensor([[logit]]), torch.tensor([[variance]]))
    return [float(each) for each in passes.maps()]


def test_entropy_tells_disagreement_from_shared_doubt_and_the_papers_maps_do_not():
    assert maps_of("entropy", [30.0, -30.0], [1.0, 1.0]) == pytest.approx([0.5, 0, 1], abs=1e-4)
    assert maps_of("entropy", [0.0, 0.0], [1.0, 1.0]) == pytest.approx([0.5, 1, 0], abs=1e-4)
    assert maps_of("paper", [30.0, -30.0], [1.0, 1.0]) == pytest.approx([0.5, 1, 0])
    assert maps_of("paper", [0.0, 0.0], [1.0, 5.0]) == pytest.approx([0.5, 3, 4])


@given(st.floats(-8, 8), st.floats(0, 9))
def test_expected_probability_is_that_of_many_random_draws(logit, variance):
    draws = torch.randn(50_000, generator=torch.Generator().manual_seed(0))
    exact = (logit + variance**0.5 * draws).sigmoid().mean()
    assert abs(expected_probability(torch.tensor(logit), torch.tensor(variance)) - exact) < 0.03


def test_variance_excuses_a_wrong_label_under_the_sound_loss_only():
    logit, truth, slopes = torch.tensor([3.0]), torch.tensor([0.0]), []
    for loss in (lambda v: sound_loss(expected_probability(logit, v), truth), lambda v: paper_loss(logit, v, truth)):
        variance = torch.tensor([1.0], requires_grad=True)
        loss(variance).backward()
        slopes.append(float(variance.grad))
    assert slopes[0] < 0 < slopes[1]


def test_fast_instance_norm_is_torchs():
    images = torch.randn(3, 4, 5, 6, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(InstanceNorm(4, affine=True)(images), torch.nn.InstanceNorm2d(4, affine=True)(images))


@given(st.floats(-8, 8))
def test_inputs_are_free_of_the_signal_scale(exponent):
    stacks = torch.rand(1, 2, 3, 32, 48, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(network_inputs(stacks * 10**exponent), network_inputs(stacks), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("shape", "spacing_mm", "plane"),
    [((40, 300, 300), (5, 1, 1), "axial"), ((300, 40, 300), (1, 4, 1), "coronal"), ((220, 220, 77), 1, "sagittal")],
)
def test_slices_are_taken_as_they_were_acquired(shape, spacing_mm, plane):
    assert plane_of(Grid.centred(shape, spacing_mm)) == plane


@given(st.permutations(range(3)), st.tuples(*[st.booleans()] * 3))
def test_storage_order_does_not_matter(model, order, flips):
    array = np.random.default_rng(0).uniform(0, 1, (2, 9, 11)).astype(np.float32)
    upright = Volume(array, Grid.centred(array.shape, (7, 3, 2.5)))
    signs = np.where(flips, -1, 1)
    shape, spacing_mm = np.take(array.shape, order), upright.grid.spacing_mm[order]
    stored = upright.resampled(Grid.centred(shape.tolist(), spacing_mm, axes=AXIAL[:, order] * signs), nearest=True)
    ours, theirs = (model.predict({"water": each}).maps for each in (stored, upright))
    assert all((ours[name].canonical().array == theirs[name].array).all() for name in theirs)


def test_bundled_model_is_small_and_has_not_seen_the_scoring_bodies(model):
    assert (BUNDLED_MARROW_MODEL / WEIGHTS_FILE).stat().st_size < 4e6
    assert model.card.bodies and not any(body.endswith(("mpum/b", "s0328", "s0006")) for body in model.card.bodies)
    assert (model.passes, model.architecture.dropout) == (20, 0.15)
