"""Normal atlases, t-maps and lymphoma."""

import sys
from pathlib import Path

_SOURCE = Path(__file__).resolve().parents[1] / "src"
if (_SOURCE / "wbdwi_slicer").is_dir():  # in a checkout; a build has the packages beside this file
    sys.path.insert(0, str(_SOURCE))

from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import slicer

from wbdwi_slicer import module, panels, selftest
from wbdwi_slicer.session import Session

if TYPE_CHECKING:
    from wbdwi.workflows.reading import Reading


class WBDWIAtlas(module.Module):
    title = "WBDWI Atlas"
    help_text = """
    <p>Compares an exam with healthy people of the same sex, build and scanner. Under <b>Atlas</b>, build a normal
    atlas from your volunteers. Then choose an exam and click <b>Analyse</b>: what is brighter than normal shows in
    purple, and counts in TDV once you accept it. Without an atlas, the module computes the exam's maps.</p>
    <p>The demo builds an atlas of simulated people, and finds simulated lymphoma with it.</p>"""


class WBDWIAtlasLogic(module.Logic):
    command = "maps"

    def process(self, exam: str | PathLike[str], out: str | PathLike[str], **options: Any) -> "Reading":
        """The maps; or the whole analysis, if an option names an atlas, a disease or a way to find the skeleton."""
        is_analysis = options.keys() & {"atlas", "disease", "skeleton", "skeleton_atlas"}
        self.run("analyze" if is_analysis else self.command, exam=exam, out=out, **options)
        return self.open(out)


class WBDWIAtlasWidget(module.Widget):
    logic = WBDWIAtlasLogic()

    def make_panels(self, session: Session) -> list[panels.Panel]:
        return [
            panels.AtlasExamPanel(session),
            panels.StatusPanel(session),
            panels.ResultsPanel(session),
            panels.DeviationPanel(session),
            panels.CorrectPanel(session),
            panels.DisplayPanel(session, image="vcdwi", layers=frozenset({"lesions", "clusters"})),
            panels.ExportPanel(session),
            panels.AtlasPanel(session),
            panels.SettingsPanel(session),
        ]


class WBDWIAtlasTest(selftest.SelfTest):
    logic_class = WBDWIAtlasLogic
    exam: ClassVar[dict[str, Any]] = {"stations": 1, "site": 3, "dixon": True, "disease": "lymphoma", "lesions": 30}

    def options(self) -> dict[str, Any]:
        self.delayDisplay("Building an atlas of simulated volunteers")
        volunteers, atlas = self.folder / "volunteers", self.folder / "atlas"
        self.simulate(volunteers, volunteers=6, seed=0, file_format="nifti")
        self.logic.run("atlas-build", participants=volunteers / "participants.csv", out=atlas)
        return {"atlas": atlas, "disease": "lymphoma"}

    def check(self) -> None:
        from wbdwi.formats.segmentations import read_mask

        lesions = read_mask(self.truth_folder / "lesions.seg.nrrd", self.reading.grid).array
        self.viewer.show(image="vcdwi", layers=frozenset({"lesions", "clusters"}))
        vcdwi = slicer.util.arrayFromVolume(self.viewer.nodes.dwi)
        np.testing.assert_allclose(vcdwi, self.reading.case.read_map("vcdwi").array, rtol=1e-5)

        clusters = self.viewer.clusters
        self.assertGreater(lesions.take(clusters.indices).mean(), 0.3)
        self.logic.session.edit(lambda reading: reading.accept(clusters))
        self.assertFalse(clusters - self.reading.draft.masks["lesions"])
        tdv_ml = self.reading.case.read_json("results.json")["lesions"]["tdv_ml"]
        self.assertAlmostEqual(self.segment_ml("lesions"), tdv_ml, places=2)
