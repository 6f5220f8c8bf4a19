"""A toy label map: spine, hips, femora, liver and lung, with no outline, fat or muscle."""

import json

import numpy as np

from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.images import write_volume

NAMES = {1: "vertebrae_L4", 2: "hip_left", 3: "femur_right", 4: "liver", 5: "lung_upper_lobe_left"}


def write_label_map(folder, name="toy", scale=1.0):
    labels = np.zeros((40, 24, 32), np.uint8)
    labels[14:40, 14:21, 13:20] = 1
    labels[14:40:7][labels[14:40:7] == 1] = 0  # room for discs
    labels[8:18, 8:18, 2:7] = labels[8:18, 8:18, 25:30] = 2
    labels[0:8, 10:16, 2:8] = labels[0:8, 10:16, 24:30] = 3
    labels[22:32, 3:12, 4:16] = 4
    labels[32:40, 3:12, 16:28] = 5
    folder.mkdir(exist_ok=True)
    (folder / "labels.json").write_text(json.dumps(NAMES))
    path = folder / f"{name}_labels.nii.gz"
    write_volume(Volume(labels, Grid.centred(labels.shape, 4 * scale)), path)
    return path
