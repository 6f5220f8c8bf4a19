import json
import shutil

import numpy as np
import pytest
import torch

from support.strategies import reordered
from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.case import Case
from wbdwi.models import inference
from wbdwi.models.card import BUNDLED_SKELETON_MODEL
from wbdwi.models.inference import Segmenter
from wbdwi.training.scoring import dice


@pytest.fixture(scope="module")
def maps(analysed):
    return [Case(analysed.case).read_map(name) for name in ("adc", "s0")]


def skeleton(adc, s0, **options):
    probability = Segmenter(BUNDLED_SKELETON_MODEL).predict(adc, s0, **options).probability("skeleton")
    assert probability.grid.matches(adc.grid)
    return probability.with_array(probability.array >= 0.45)


@pytest.fixture(scope="module")
def expected(maps):
    found = skeleton(*maps)
    assert found.array.any()
    return found


def test_axis_order_changes_nothing(maps, expected):
    turned = [reordered(volume, (2, 0, 1), (True, False, True)) for volume in maps]
    assert dice(skeleton(*turned).canonical(), expected) == 1


def test_signal_scale_changes_nothing(maps, expected):
    adc, s0 = maps
    assert dice(skeleton(adc, s0.with_array(s0.array * 1234)), expected) > 0.995


def test_slabs_give_the_whole_volumes_mask(maps, expected):
    assert dice(skeleton(*maps, max_voxels=2_500_000), expected) > 0.99


def test_head_near_bone_gives_the_mask_of_the_head_everywhere(maps, expected):
    segmenter = Segmenter(BUNDLED_SKELETON_MODEL)
    segmenter.network.training = True  # its own switch only: batch norm stays as it is
    everywhere = segmenter.predict(*maps).probability("skeleton")
    assert dice(everywhere.with_array(everywhere.array >= 0.45), expected) > 0.999


def test_either_precision_gives_the_same_mask(maps, monkeypatch):
    pelvis = maps[0].grid.window((16, 20, 16), (32, 80, 128))  # small, since bf16 may have to be emulated
    maps = [volume.resampled(pelvis) for volume in maps]
    expected = skeleton(*maps)
    assert expected.array.any()
    usual = inference.has_fast_bf16(torch.device("cpu"))
    monkeypatch.setattr(inference, "has_fast_bf16", lambda device: not usual)
    assert dice(skeleton(*maps), expected) > 0.99


def test_failing_accelerator_falls_back_to_the_cpu(maps, expected, monkeypatch, caplog):
    monkeypatch.setattr("wbdwi.models.devices.best_device", lambda: torch.device("vulkan"))  # which no build has
    assert dice(skeleton(*maps), expected) > 0.99
    assert "using the CPU" in caplog.text


@pytest.mark.parametrize(("shape", "spacing"), [((1, 5, 7), 3), ((3, 33, 17), (9, 0.7, 11)), ((70, 2, 9), 1)])
def test_any_field_of_view(shape, spacing):
    blank = Volume(np.full(shape, np.nan, np.float32), Grid.centred(shape, spacing))
    assert not skeleton(blank, blank).array.any()


def test_damaged_or_newer_model_is_refused(tmp_path):
    folder = shutil.copytree(BUNDLED_SKELETON_MODEL, tmp_path / "model")
    (folder / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="weights are damaged"):
        Segmenter(folder)
    (folder / "card.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="newer"):
        Segmenter(folder)
    with pytest.raises(InputError, match=r"no valid card\.json"):
        Segmenter(tmp_path)
