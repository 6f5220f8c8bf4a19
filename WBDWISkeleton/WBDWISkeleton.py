"""Bone lesions, total diffusion volume and ADC from a whole-body diffusion exam."""

import sys
from pathlib import Path

_SOURCE = Path(__file__).resolve().parents[1] / "src"
if (_SOURCE / "wbdwi_slicer").is_dir():  # in a checkout; a build has the packages beside this file
    sys.path.insert(0, str(_SOURCE))

from wbdwi_slicer import module, panels, selftest
from wbdwi_slicer.session import Session


class WBDWISkeleton(module.Module):
    title = "WBDWI Skeleton"
    help_text = """
    <p>Finds the skeleton and its lesions in whole-body diffusion MRI, and gives total diffusion volume (TDV)
    and ADC.</p>
    <ol><li>Choose an exam, or the demo, and click <b>Analyse</b>.</li>
    <li>Drag the MIP to turn it. Click a lesion there or in the table to see it in the slices.</li>
    <li>Correct what is wrong. Each correction is saved as you make it.</li>
    <li>To compare with an earlier visit, choose its case under <b>Follow-up</b>.</li><li>Click <b>Export</b>.</li></ol>
    <p>Keys: <b>N</b>, <b>P</b> next and previous lesion; <b>Delete</b> removes it; <b>A</b> add; <b>D</b> remove;
    <b>C</b> cut; <b>1</b>, <b>2</b>, <b>3</b> paint, erase, scissors; <b>Esc</b> no tool; <b>Z</b>, <b>Y</b> undo and
    redo; <b>H</b> hides the overlays; <b>Space</b> spins the MIP.</p>"""


class WBDWISkeletonLogic(module.Logic):
    command = "analyze"


class WBDWISkeletonWidget(module.Widget):
    logic = WBDWISkeletonLogic()

    def make_panels(self, session: Session) -> list[panels.Panel]:
        return [
            panels.ExamPanel(session, WBDWISkeletonLogic.command, "Analyse"),
            panels.StatusPanel(session),
            panels.ResultsPanel(session),
            panels.CandidatesPanel(session),
            panels.DisplayPanel(session, image="acquired", layers=frozenset({"skeleton", "lesions"})),
            panels.CorrectPanel(session),
            panels.FollowUpPanel(session),
            panels.ExportPanel(session),
            panels.LearnPanel(session),
            panels.SettingsPanel(session),
        ]


class WBDWISkeletonTest(selftest.SelfTest):
    logic_class = WBDWISkeletonLogic

    def check(self) -> None:
        tdv_ml = self.segment_ml("lesions")
        self.assertAlmostEqual(tdv_ml / self.truth["tdv_ml"], 1, delta=0.3)
        self.assertAlmostEqual(self.segment_ml("skeleton") / self.truth["skeleton_ml"], 1, delta=0.2)

        largest = self.viewer.lesions[0]
        self.logic.session.edit(lambda reading: reading.remove_lesion(largest))
        exported = self.logic.run("export", case=self.reading.case.folder, out=self.folder / "export")["lesions"]
        self.assertAlmostEqual(exported["tdv_ml"], tdv_ml - largest.volume_ml, places=3)
        self.assertAlmostEqual(exported["tdv_ml"], self.segment_ml("lesions"), places=3)
        self.assertTrue(700 < exported["adc_median_um2_s"] < 1400)
