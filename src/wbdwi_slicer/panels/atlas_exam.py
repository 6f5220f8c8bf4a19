"""The exam panel of the atlas module: maps alone, or an analysis with a normal or a skeleton atlas."""

from pathlib import Path
from typing import Any

import ctk

from wbdwi.core.strata import SEXES
from wbdwi_slicer import application
from wbdwi_slicer.panels.exam import ExamPanel
from wbdwi_slicer.session import Session

_BMI_OF_CLASS = (None, 22, 28)


class AtlasExamPanel(ExamPanel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "maps", "Compute maps")
        widget, self._method = application.load_ui("Method")
        self.ui.chooser.layout().addWidget(widget)
        method = self._method
        paths = {
            "NormalAtlas": method.normalAtlas,
            "LymphomaModel": method.lymphomaModel,
            "SkeletonAtlas": method.skeletonAtlas,
        }
        for name, box in paths.items():
            box.filters = ctk.ctkPathLineEdit.Dirs
            self.keep_in_setting(box, name)
        for box in (method.disease, method.skeletonBy):
            self.on(box, "activated(int)", lambda _: None)  # which refreshes the panels

    def show(self) -> None:
        method = self._method
        method.sex.enabled = method.bmi.enabled = bool(application.path_setting("NormalAtlas"))
        method.lymphomaModel.enabled = bool(method.disease.currentIndex)
        method.skeletonAtlas.enabled = bool(method.skeletonBy.currentIndex)
        self._command, self._verb = ("analyze", "Analyse") if self._methods() else ("maps", "Compute maps")
        super().show()

    def _clear_particulars(self) -> None:
        """One patient's sex and BMI must not choose the next one's atlas."""
        super()._clear_particulars()
        self._method.sex.currentIndex = self._method.bmi.currentIndex = 0

    def _methods(self) -> dict[str, Any]:
        method, options = self._method, dict[str, Any]()
        if atlas := application.path_setting("NormalAtlas"):
            sex, bmi = (None, *SEXES)[method.sex.currentIndex], _BMI_OF_CLASS[method.bmi.currentIndex]
            options |= {"atlas": atlas, "sex": sex, "bmi": bmi}
        if method.disease.currentIndex:
            options |= {"disease": "lymphoma", "model": application.path_setting("LymphomaModel")}
        if method.skeletonBy.currentIndex:
            options |= {"skeleton": "atlas", "skeleton_atlas": application.path_setting("SkeletonAtlas")}
        return options

    def _settings(self, case: Path) -> dict[str, Any]:
        return super()._settings(case) | self._methods()

    def _demo(self) -> tuple[str, dict[str, Any]]:
        return "demo-lymphoma", {"disease": "lymphoma"}
