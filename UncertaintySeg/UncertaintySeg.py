"""Where a segmentation is in doubt, so that the reader looks there first."""

import sys
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

_SOURCE = Path(__file__).resolve().parents[1] / "src"
if (_SOURCE / "wbdwi_slicer").is_dir():  # in a checkout; a build has the packages beside this file
    sys.path.insert(0, str(_SOURCE))

from wbdwi_slicer import module, panels, selftest
from wbdwi_slicer.panels.marrow_exam import job_for
from wbdwi_slicer.session import Session

if TYPE_CHECKING:
    from wbdwi.workflows.reading import Reading


class UncertaintySeg(module.Module):
    title = "Uncertainty Segmentation"
    help_text = """
    <p>Finds bone marrow on Dixon images, or the skeleton on whole-body DWI, and shows where the network is undecided.
    Choose an exam and run it, or open a case. Step through the uncertain regions with <b>N</b> and <b>P</b>, and
    accept (<b>K</b>), reject (<b>L</b>) or edit (<b>E</b>) each.</p>
    <p>The label audit shows where someone's labels disagree with what the model is confident of.</p>"""


class UncertaintySegLogic(module.Logic):
    subject = "marrow"  # set it to "skeleton" for the DWI of an exam that has Dixon too

    def process(self, exam: str | PathLike[str], out: str | PathLike[str], **options: Any) -> "Reading":
        """Runs `marrow`, or `analyze` where the exam has no Dixon images."""
        chosen = {name: options[name] for name in ("study", "acquisition", "b_values", "contrast") if name in options}
        self.command = job_for(self.run("inspect", exam=exam, **chosen)["contrasts"], self.subject)
        return super().process(exam, out, **options)


class UncertaintySegWidget(module.Widget):
    logic = UncertaintySegLogic()

    def make_panels(self, session: Session) -> list[panels.Panel]:
        self._exam, correct = panels.MarrowExamPanel(session), panels.CorrectPanel(session)
        return [
            self._exam,
            panels.StatusPanel(session),
            panels.ResultsPanel(session, with_lesions=False),
            panels.UncertaintyPanel(session, correct.paint_subject),
            panels.DisplayPanel(session, image="acquired", layers=frozenset({"skeleton", "uncertainty"})),
            correct,
            panels.AuditPanel(session),
            panels.ExportPanel(session),
            panels.SettingsPanel(session),
        ]

    def subject(self) -> str:
        return self._exam.subject


class UncertaintySegTest(selftest.SelfTest):
    logic_class = UncertaintySegLogic
    exam: ClassVar[dict[str, Any]] = {"dixon": True, "stations": 2, "slices": 30, "file_format": "nifti"}

    def check(self) -> None:
        from wbdwi.formats.segmentations import read_mask

        bone = read_mask(self.truth_folder / "skeleton.seg.nrrd", self.reading.grid)
        marrow, regions = self.reading.draft.masks["marrow"], self.viewer.mip.unsure_regions
        self.assertGreater(marrow.values(bone).mean(), 0.8)
        wrong = bone.with_array(bone.array != marrow.mask().array)
        wrong_where_unsure = sum(region.values(wrong).sum() for region in regions) / sum(map(len, regions))
        self.assertGreater(wrong_where_unsure, 1.5 * marrow.values(wrong).mean())

        self.logic.session.edit(lambda reading: reading.decide(regions[0], keep=False))
        saved = self.logic.run("stats", case=self.reading.case.folder)["marrow"]
        self.assertAlmostEqual(saved["volume_ml"], (marrow - regions[0]).volume_ml, places=3)
        self.assertAlmostEqual(saved["volume_ml"], self.segment_ml("marrow"), places=2)
        self.assertTrue(0.3 < saved["fat_fraction_median"] < 0.8)
