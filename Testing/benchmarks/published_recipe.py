"""The peer: the published inference as MONAI runs it. Given a case, it prints the seconds of the network alone."""

import sys
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.monai_peer import UNet, sliding_window_inference

maps = [sitk.GetArrayFromImage(sitk.ReadImage(f"{sys.argv[1]}/maps/{name}.nrrd")).T for name in ("adc", "s0")]
inputs = torch.from_numpy(np.nan_to_num(np.stack(maps)) / 1000)[None].contiguous()
# Its weights are not public, and random ones take the same time.
network = UNet(3, 2, 1, (16, 32, 64, 128, 256), (2, 2, 2, 2), num_res_units=2, norm="batch", dropout=0.3).eval()
start = time.perf_counter()
with torch.no_grad():
    sliding_window_inference(inputs, (128, 128, 64), 1, network, overlap=0.25).sigmoid()
print(time.perf_counter() - start)
