"""A corrected lymphoma case, to learn from or to score against."""

from pathlib import Path

import torch

from wbdwi.analysis.lesions import LesionRule
from wbdwi.core.volume import Volume
from wbdwi.models.card import Architecture
from wbdwi.models.inference import Segmenter
from wbdwi.models.prediction import resized
from wbdwi.training.case_samples import PreparedCase
from wbdwi.training.scoring import Scores, lesion_scores
from wbdwi.workflows.labelled_cases import LabelledCase
from wbdwi.workflows.lymphoma import find_lymphoma, prepared_for
from wbdwi.workflows.maps import MapSettings
from wbdwi.workflows.scans import Scan

_BRIGHT = 0.1  # false lesions are bright, so patches without a lesion are drawn there


def prepare_lymphoma_case(case: LabelledCase, architecture: Architecture, path: Path) -> PreparedCase:
    scan, lesions = _read(case)
    images = prepared_for(scan, architecture)
    target = resized(torch.from_numpy(lesions.array).float()[None], images.shape[1:])[0]
    return PreparedCase.of([*images, target, torch.zeros_like(target)], images[0] > _BRIGHT, target > 0.5, path)


def score_lymphoma(case: LabelledCase, *models: Segmenter) -> list[Scores]:
    scan, truth = _read(case)
    masks = (find_lymphoma(scan, model, LesionRule().floor_ml)[1].mask() for model in models)
    return [lesion_scores(mask, truth, scan.maps["adc"]) for mask in masks]


def _read(case: LabelledCase) -> tuple[Scan, Volume]:
    scan = Scan.read(case.case.folder, MapSettings())
    return scan, case.case.read_edited_masks(scan.maps["adc"].grid)["lesions"]
