"""What the modules' self-tests share: a small simulated exam, and MRML's own count of a segment."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from wbdwi_slicer import application
from wbdwi_slicer.module import Logic

MODULES = ("WBDWISkeleton", "WBDWIAtlas", "UncertaintySeg")
_EXAM = {"b_values": [50, 900], "rows": 120, "columns": 160, "pixel_mm": 2.6, "marrow": "bright", "seed": 32}


def run_all() -> int:
    """Raises at the first that fails."""
    for module in MODULES:
        application.run_self_test(module)
        print(f"{module}: passed")
    return 0


class SelfTest(ScriptedLoadableModuleTest):
    logic_class: type[Logic]
    exam: ClassVar[dict[str, Any]] = {}  # options of `simulate`, over the usual ones

    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)
        self.folder = Path(tempfile.mkdtemp(prefix="wbdwi-test-"))
        self.logic = self.logic_class()

    def tearDown(self) -> None:
        slicer.mrmlScene.Clear(0)
        shutil.rmtree(self.folder, ignore_errors=True)

    def runTest(self) -> None:
        self.setUp()
        try:
            self.test_workflow()
        finally:
            self.tearDown()

    def test_workflow(self) -> None:
        self.delayDisplay("Simulating an exam")
        self.simulate(self.folder / "simulated")
        self.truth_folder = self.folder / "simulated" / "truth"
        self.truth = json.loads((self.truth_folder / "truth.json").read_bytes())
        options = self.options()
        self.delayDisplay("Processing the exam")
        self.reading = self.logic.process(self.folder / "simulated" / "exam", self.folder / "case", **options)
        assert self.logic.session.viewer
        self.viewer = self.logic.session.viewer
        self.check()
        self.delayDisplay("Test passed")

    def simulate(self, out: Path, **options: Any) -> None:
        self.logic.run("simulate", out=out, **_EXAM | self.exam | options)

    def options(self) -> dict[str, Any]:
        """Of the module's job."""
        return {}

    def check(self) -> None:
        raise NotImplementedError

    def segment_ml(self, name: str) -> float:
        nodes = self.viewer.nodes
        voxels = slicer.util.arrayFromSegmentBinaryLabelmap(nodes.masks, name, nodes.adc)
        return float(np.count_nonzero(voxels) * np.prod(nodes.adc.GetSpacing()) / 1000)
