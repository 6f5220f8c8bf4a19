import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import wbdwi
from support.anatomy import write_label_map
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.models.marrow_inference import MarrowSegmenter
from wbdwi.training.marrow.noisy_labels import draw_augmented
from wbdwi.training.marrow.recipes import MARROW_RECIPES
from wbdwi.training.marrow.samples import draw_slices
from wbdwi.training.marrow.scoring import auroc, dice_after_review, zone_around
from wbdwi.training.simulator.bones import STEPS_PER_MM, with_bones
from wbdwi.training.simulator.legs import draw_legs


@pytest.fixture(scope="module")
def legs():
    return with_bones(draw_legs(np.random.default_rng(0)))


def test_shafts_have_a_thick_cortex_and_the_knee_a_thin_one(legs):
    thigh, knee = (np.median(legs.cortex[at][legs.depth[at] > 0]) / STEPS_PER_MM for at in (300, 198))
    assert 4 < thigh < 8 and knee < 2.5


def test_slices_repeat_with_their_seed_and_have_no_marrow_beyond_the_field_of_view(legs, monkeypatch):
    monkeypatch.setattr(
        "wbdwi.training.marrow.samples.scan_dixon", lambda water, *rest, **_: torch.stack([water + 1] * len(rest[3]))
    )
    architecture = MARROW_RECIPES["default"].architecture
    (inputs, targets), again = (draw_slices([legs], architecture, (40, 48, 48), np.random.default_rng(1)) for _ in "ab")
    assert inputs.equal(again[0]) and inputs.isfinite().all()
    marrow = targets[:, 0] > 0.9
    blank_columns = (inputs.amax(dim=(1, 2), keepdim=True)[:, 0] == -0.7).expand_as(marrow)
    assert marrow.sum() > 500 and blank_columns.any() and not marrow[blank_columns].any()


def test_augmentation_moves_images_and_labels_alike():
    slices = torch.zeros(1, 3, 64, 80)
    slices[0, :, 20:40, 30:44] = 1
    inputs, labels = draw_augmented(slices, (6, 64, 64), np.random.default_rng(0))
    assert (inputs[:, :1][labels > 0.9] > 0).all() and (inputs[:, :1][labels == 0] < -0.69).all()
    assert len({int(each.argmax()) for each in labels}) == 6


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=12))
def test_auroc_counts_pairs(pairs):
    scores, flags = map(np.array, zip(*pairs, strict=True))
    wins = [(a > b) + (a == b) / 2 for a in scores[flags] for b in scores[~flags]]
    assert auroc(scores, flags) == (pytest.approx(np.mean(wins)) if wins else None)


def test_zone_and_review_curve():
    labels = np.zeros((5, 21, 21), bool)
    labels[2, 10, 10] = True
    zone = zone_around(Volume(labels, Grid.centred(labels.shape, (5, 1, 1))))
    assert (zone[2, 10].sum(), zone[:, 10, 10].sum()) == (13, 3)
    truth, found = np.arange(100) < 50, np.arange(100) < 40
    assert dice_after_review(found, truth, np.arange(49, -51, -1)) == pytest.approx([8 / 9, 18 / 19, 1, 1, 1])


def test_papers_preset_trains_into_a_model_with_the_papers_maps(tmp_path, monkeypatch):
    monkeypatch.setattr("wbdwi.training.marrow.samples._PAIRS_OF_LEGS", 0)
    write_label_map(tmp_path / "anatomy")
    card = wbdwi.train(tmp_path / "anatomy", tmp_path / "model", kind="marrow", preset="paper", steps=2)
    assert (card.architecture.uncertainty, card.recipe["steps"]) == ("paper", 2)
    image = Volume(np.random.default_rng(0).random((2, 40, 40), np.float32), Grid.centred((2, 40, 40), (5, 2, 2)))
    maps = {name: each.array for name, each in MarrowSegmenter(tmp_path / "model").predict({"in": image}).maps.items()}
    np.testing.assert_allclose(maps["uncertainty"], maps["aleatoric"] + maps["epistemic"])
    assert maps["epistemic"].mean() < maps["aleatoric"].mean() < 0.5  # variances of the logit, which start small
    with pytest.raises(wbdwi.InputError, match="was trained on"):
        wbdwi.evaluate(kind="marrow", model=tmp_path / "model", anatomy=tmp_path / "anatomy", bodies=["toy"])


def test_experiment_scores_every_body_once_with_each_network(tmp_path, monkeypatch):
    monkeypatch.setattr("wbdwi.workflows.experiment._SUBJECTS_PER_BODY", 1)
    monkeypatch.setattr("wbdwi.training.marrow.exams._FIELD_MM", (128.0, 160.0))
    for name in "ab":
        write_label_map(tmp_path, name, scale=1.4)
    scores = wbdwi.experiment(tmp_path, folds=2, steps=1)
    assert scores["distinct_bodies"] == 2 and scores["pelvis"].keys() == {"plain", "paper", "sound"}
    comparison = scores["pelvis"]["paper"]["against_plain"]["dice_against_truth"]
    assert comparison["pairs"] == 2 and 0 < comparison["wilcoxon_p"] <= 1
    with pytest.raises(wbdwi.InputError, match="2 or more folds"):
        wbdwi.experiment(tmp_path, folds=1)
