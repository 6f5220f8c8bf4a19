import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

import wbdwi
from support.anatomy import write_label_map
from support.exams import station, write_images
from support.monai_peer import UNet
from wbdwi.analysis.pyramid import Level
from wbdwi.analysis.statistics import volume_ml
from wbdwi.core.progress import silent
from wbdwi.models.card import Architecture, read_card
from wbdwi.models.network import Network
from wbdwi.training import loop
from wbdwi.training.population import average_body
from wbdwi.training.recipes import RECIPES
from wbdwi.training.samples import Simulator
from wbdwi.training.simulator.body import add_bulk
from wbdwi.training.simulator.label_maps import read_body, read_tissues
from wbdwi.training.simulator.tissues import MARROW

TINY = replace(
    RECIPES["default"],
    architecture=Architecture(("skeleton", "muscle"), channels=(8, 16)),
    batch_shapes=((2, 8, 32, 32),),
    learning_rate=1e-2,
)


@pytest.fixture
def anatomy(tmp_path):
    for name in ("first", "second"):
        write_label_map(tmp_path / "anatomy", name)
    return tmp_path / "anatomy"


def test_loss_falls(anatomy, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_WARM_UP_STEPS", 1)
    losses = []
    draw = partial(Simulator([read_body(anatomy / "first_labels.nii.gz")]).draw_batch, TINY.architecture)
    loop.train_network(
        draw, TINY, 80, 0, tmp_path / "checkpoint.pt", lambda _, text: losses.append(float(text.split()[-1]))
    )
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_training_resumes_and_its_model_analyses(anatomy, tmp_path, monkeypatch, preset):
    monkeypatch.setitem(RECIPES, preset, replace(RECIPES[preset], batch_shapes=((2, 16, 32, 32),)))
    options = {"hold_out": ["second"], "preset": preset}
    wbdwi.train(anatomy, tmp_path / "model", steps=2, **options)
    steps = []
    wbdwi.train(anatomy, tmp_path / "model", steps=3, progress=lambda _, text: steps.append(text), **options)
    assert sum(text.startswith("Training") for text in steps) == 1
    card = read_card(tmp_path / "model")
    assert (card.bodies, card.recipe["steps"]) == (("first",), 3)

    results = wbdwi.analyze(write_images(tmp_path / "exam", station()), tmp_path / "case", model=tmp_path / "model")
    assert "anatomy of 1 " in results.report.read_text(encoding="utf-8")
    with pytest.raises(wbdwi.InputError, match="another model"):
        wbdwi.train(anatomy, tmp_path / "model", steps=1, seed=9)
    with pytest.raises(wbdwi.InputError, match="was trained on first"):
        wbdwi.evaluate(model=tmp_path / "model", anatomy=anatomy, bodies=["first"])


def test_paper_preset_is_the_published_network():
    network = Network(RECIPES["paper"].architecture)
    published = UNet(3, 2, 1, (16, 32, 64, 128, 256), (2, 2, 2, 2), num_res_units=2, norm="batch", dropout=0.3)
    network.load_state_dict(published.state_dict())
    rates = [[part.p for part in each.modules() if isinstance(part, torch.nn.Dropout)] for each in (network, published)]
    assert rates[0] == rates[1]
    assert network(torch.zeros(2, 2, 16, 16, 16)).shape == (2, 1, 16, 16, 16)


def test_bf16_gradients_are_right_for_inputs_two_slices_deep():
    torch.manual_seed(0)
    exact = torch.nn.Conv3d(64, 64, 3, padding=1)
    repaired = copy.deepcopy(exact).to(memory_format=torch.channels_last_3d)
    loop.repair_thin_convolutions(repaired)
    inputs = torch.randn(4, 64, 2, 12, 12).to(memory_format=torch.channels_last_3d)
    exact(inputs).square().sum().backward()
    with torch.autocast("cpu", torch.bfloat16):
        repaired(inputs).float().square().sum().backward()
    assert (repaired.weight.grad - exact.weight.grad).norm() < 0.02 * exact.weight.grad.norm()


def test_average_of_a_small_and_a_large_body_is_neither(tmp_path):
    small, large = (add_bulk(read_tissues(write_label_map(tmp_path, f"at{scale}", scale))) for scale in (0.9, 1.1))
    average = average_body([small, large], silent, levels=(Level(10, 30, 20),))

    def hip_span_mm(body):
        return np.ptp(np.nonzero(np.isin(body.array, MARROW))[2]) * body.grid.spacing_mm[2]

    assert hip_span_mm(average) == pytest.approx((hip_span_mm(small) + hip_span_mm(large)) / 2, abs=5)
    assert volume_ml(average) > 0.7 * volume_ml(small)
