import json
import shutil

import numpy as np
import pytest
import torch
from torch.nn.functional import interpolate

from support.monai_peer import UNet
from support.strategies import reordered
from wbdwi.cli.main import main
from wbdwi.core.bones import NAMED_BONES, bone_number
from wbdwi.core.errors import InputError
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.case import Case
from wbdwi.models import inference
from wbdwi.models.anatomy_network import AnatomyNetwork, bone_numbers
from wbdwi.models.card import BUNDLED_SKELETON_MODEL, Architecture
from wbdwi.models.inference import Segmenter
from wbdwi.models.network import Network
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


def test_inference_says_what_the_network_says_as_it_is_trained(maps):
    model = Segmenter(BUNDLED_SKELETON_MODEL)
    inputs = inference.prepared_inputs(*maps, None, model.architecture)[None, :, 16:64, 16:112, 16:144]
    with torch.no_grad():
        logits, names = model.network(inputs)
    said = model.network.for_inference().infer(inputs)
    is_bone = logits[0, 0] > 0
    assert is_bone.sum() > 5000
    for place in map(model.architecture.outputs.index, ("skeleton", "lesions", "nodes")):
        assert ((said[0, place] > 0) != (logits[0, place] > 0)).sum() <= 20
    numbers = bone_numbers(interpolate(names, scale_factor=2)[0].movedim(0, -1)[is_bone])
    assert (said[0, -1][is_bone] == numbers).float().mean() > 0.999


@pytest.mark.parametrize(
    ("shares", "name"),
    [
        ({"L3": 0.6, "L4": 0.35, "L1": 0.05}, "L3"),
        ({"T4": 0.4, "T7": 0.3, "T9": 0.3}, "T"),
        ({"rib": 0.4, "T5": 0.3, "T6": 0.3}, "T5"),
        ({"sacrum": 0.6, "L5": 0.4}, "sacrum"),
    ],
)
def test_a_level_is_named_only_when_it_is_sure_to_within_one(shares, name):
    logits = torch.tensor([[shares.get(bone, 1e-9) for bone in NAMED_BONES]]).log()
    assert bone_numbers(logits).item() == bone_number(name)


@pytest.mark.parametrize("channels", [(4, 8), (4, 4, 6, 8)])
def test_unet_is_monais(channels):
    torch.manual_seed(0)
    theirs = UNet(3, 2, 3, channels, (2,) * (len(channels) - 1), num_res_units=2, norm="batch", dropout=0.3)
    inputs = torch.randn(1, 2, 80, 16, 24)
    theirs(inputs * 3 + 1)  # so that batch norm has something to fold
    ours = Network(Architecture(("skeleton", "muscle", "canal"), channels, dropout=0.3)).eval()
    ours.load_state_dict(theirs.state_dict())
    for found in (ours(inputs), ours.for_inference().infer(inputs)):
        torch.testing.assert_close(found, theirs.eval()(inputs), atol=1e-4, rtol=1e-4)


def test_short_of_memory_it_goes_by_slabs(maps, expected, monkeypatch):
    infer, thicknesses = AnatomyNetwork.infer, []

    def with_little_memory(network, inputs):
        thicknesses.append(inputs.shape[2])
        return infer(network, inputs) if inputs.shape[2] <= 128 else torch.empty(2**60, dtype=torch.uint8)

    monkeypatch.setattr(AnatomyNetwork, "infer", with_little_memory)
    assert dice(skeleton(*maps), expected) > 0.99
    assert thicknesses[0] > 128


def test_no_memory_at_all_is_said_plainly(simulated, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(AnatomyNetwork, "infer", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    assert main(["analyze", str(simulated / "exam"), "--out", str(tmp_path / "case")]) == 1
    assert "Out of memory" in capsys.readouterr().err
    assert not (tmp_path / "case").exists()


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
    (folder / "card.json").write_text(json.dumps({"format": 4}))
    with pytest.raises(InputError, match="newer"):
        Segmenter(folder)
    with pytest.raises(InputError, match=r"no valid card\.json"):
        Segmenter(tmp_path)
