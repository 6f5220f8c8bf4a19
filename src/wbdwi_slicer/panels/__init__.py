"""The panels that the modules are put together from."""

from wbdwi_slicer.panels.atlas import AtlasPanel
from wbdwi_slicer.panels.atlas_exam import AtlasExamPanel
from wbdwi_slicer.panels.audit import AuditPanel
from wbdwi_slicer.panels.candidates import CandidatesPanel
from wbdwi_slicer.panels.correct import CorrectPanel
from wbdwi_slicer.panels.deviation import DeviationPanel
from wbdwi_slicer.panels.display import DisplayPanel
from wbdwi_slicer.panels.exam import ExamPanel
from wbdwi_slicer.panels.export import ExportPanel
from wbdwi_slicer.panels.follow_up import FollowUpPanel
from wbdwi_slicer.panels.learn import LearnPanel
from wbdwi_slicer.panels.marrow_exam import MarrowExamPanel
from wbdwi_slicer.panels.panel import Panel
from wbdwi_slicer.panels.results import ResultsPanel
from wbdwi_slicer.panels.settings import SettingsPanel
from wbdwi_slicer.panels.status import StatusPanel
from wbdwi_slicer.panels.uncertainty import UncertaintyPanel

__all__ = [
    "AtlasExamPanel",
    "AtlasPanel",
    "AuditPanel",
    "CandidatesPanel",
    "CorrectPanel",
    "DeviationPanel",
    "DisplayPanel",
    "ExamPanel",
    "ExportPanel",
    "FollowUpPanel",
    "LearnPanel",
    "MarrowExamPanel",
    "Panel",
    "ResultsPanel",
    "SettingsPanel",
    "StatusPanel",
    "UncertaintyPanel",
]
