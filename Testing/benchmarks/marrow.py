"""Times `wbdwi marrow` on a simulated 640×640×260 exam, beside the naive recipe on a few slices. Needs Linux.

Run it on an idle machine. A folder as its argument keeps the exam for the next run.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.processes import measure

SLICES, PASSES, TIMED_PASSES = 260, 20, 6
SIMULATE = """
import sys
from pathlib import Path
import numpy as np
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.images import write_volume
from wbdwi.training.simulator.exam import simulate_exam
from wbdwi.training.simulator.label_maps import AVERAGE_BODY, read_body
from wbdwi.training.simulator.protocol import Protocol
body = read_body(AVERAGE_BODY)
slice_mm = 0.9 * body.tissues.grid.size_mm[0] / 260  # so that no slice is empty
protocol = Protocol((50,), 5, 52, 0, 320, 320, 1.6, slice_mm, dixon=True)
stations, rng = simulate_exam(body, protocol, seed=7, lesion_count=12).dixon, np.random.default_rng(0)
for name in ("water", "fat"):
    array = np.concatenate([each[name].array for each in stations]).astype(np.uint16).repeat(2, 1).repeat(2, 2)
    array += rng.integers(0, 8, array.shape, np.uint16)
    image = Volume(array, Grid.centred(array.shape, (5, 0.8, 0.8)))
    write_volume(image, Path(sys.argv[1], f"{name}.nii.gz"), compress=True)
"""
NAIVE = f"""
import sys, time, torch
sys.path.insert(0, {sys.path[0]!r})
from support.monai_peer import BasicUNet
network, image = BasicUNet(2, 2, 2, dropout=0.15).train(), torch.rand(1, 2, 640, 640)
with torch.no_grad():
    network(image)
    start = time.perf_counter()
    for _ in range({TIMED_PASSES}):
        network(image).sigmoid()
print((time.perf_counter() - start) / {TIMED_PASSES})
"""


with tempfile.TemporaryDirectory() as temporary:
    exam = Path(sys.argv[1] if sys.argv[1:] else temporary, "exam")
    if not exam.exists():
        exam.mkdir(parents=True)
        measure("-c", SIMULATE, exam)
    seconds, gigabytes, printed = measure("-m", "wbdwi", "marrow", exam, "--out", Path(temporary, "case"))
one_pass = float(measure("-c", NAIVE)[2].split()[-1])
naive = one_pass * PASSES * SLICES
print(printed.splitlines()[0])
print(f"`wbdwi marrow`, files to report: {seconds:.1f} s, {gigabytes:.2f} GB")
print(f"Naive recipe: {one_pass:.2f} s a pass, so {naive / 60:.0f} minutes; {naive / seconds:.0f} times as long")
