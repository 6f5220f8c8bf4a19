import pytest
import torch

from support.monai_peer import Convolution
from wbdwi.models.marrow_network import _convolution


@pytest.mark.parametrize("stride", [1, 2])
def test_block_takes_the_weights_of_monais_and_gives_its_outputs(stride):
    torch.manual_seed(0)
    parts = {"act": ("leakyrelu", {"negative_slope": 0.1}), "norm": ("instance", {"affine": True})}
    theirs = Convolution(2, 3, 5, strides=stride, bias=False, **parts)
    for weights in theirs.parameters():
        torch.nn.init.normal_(weights)
    ours = _convolution(3, 5, stride)
    ours.load_state_dict(theirs.state_dict())
    images = torch.randn(2, 3, 17, 12)
    torch.testing.assert_close(ours(images), theirs(images), atol=1e-4, rtol=1e-4)
