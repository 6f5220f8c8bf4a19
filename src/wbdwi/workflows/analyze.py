"""`analyze`: the main job, from an exam to skeleton, lesions, statistics and report."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Literal

from wbdwi.analysis.lesions import LesionRule
from wbdwi.analysis.skeleton import SKELETON_THRESHOLD
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam, Request, b_list
from wbdwi.core.progress import Progress, silent, within
from wbdwi.formats.case import Case
from wbdwi.formats.edits import mask_digest
from wbdwi.formats.exam_reader import read_exam
from wbdwi.workflows.dixon_changes import DixonCheck
from wbdwi.workflows.findings import Findings
from wbdwi.workflows.maps import DEFAULT_COMPUTED_B, Fit, MapSettings, compute_maps, write_maps
from wbdwi.workflows.plan import Plan
from wbdwi.workflows.results import Results, write_results
from wbdwi.workflows.review import Review
from wbdwi.workflows.scans import Scan
from wbdwi.workflows.t_maps import NormalChoice, TestedImage

_LEAST_B_SPAN = 400
_NOISY_MAPS = ("relative_signal", "normalised_b900", "t", "p", "atlas_mean")  # slow to compress


def analyze(
    exam: str | PathLike[str],
    out: str | PathLike[str],
    *,
    study: int | None = None,
    acquisition: int | None = None,
    b_values: Sequence[float] | None = None,
    model: str | PathLike[str] | None = None,
    fit: Fit = "unweighted",
    computed_b: float = DEFAULT_COMPUTED_B,
    match_histograms: bool = False,
    correct_distortion: bool = True,
    lesion_threshold: float = LesionRule.threshold,
    min_lesion_ml: float | None = None,
    skeleton: Literal["net", "atlas"] | None = None,
    skeleton_atlas: str | PathLike[str] | None = None,
    disease: Literal["bone", "lymphoma"] = "bone",
    atlas: str | PathLike[str] | None = None,
    sex: str | None = None,
    bmi: float | None = None,
    t_image: TestedImage = "vcdwi",
    progress: Progress = silent,
) -> Results:
    """Analyse an exam into the case folder `out`. Masks in `out/edited` win over the automatic ones.

    Corrections that were made in Slicer are applied again, over what is found now. Other masks there stay as they are.
    `atlas` is a normal atlas, which adds a t-map. With lymphoma, `model` is the lymphoma model.
    `min_lesion_ml` is by default 0.065, a ball of 5 mm; or 0.5 for lymphoma, and with a model that does not name bones.
    """
    settings = MapSettings(fit, computed_b, match_histograms, correct_distortion)
    rule = LesionRule(threshold=lesion_threshold, min_volume_ml=min_lesion_ml)
    plan = Plan.checked(rule, model, skeleton, skeleton_atlas, disease)
    request = Request(study, acquisition, b_values)
    found, case = read_exam(Path(exam), within(progress, 0, 0.2), request), Case(Path(out))
    _require_diffusion_weighting(found)
    fingerprint = found.fingerprint()
    plan = plan.for_exam(found, NormalChoice.for_exam(Path(atlas), found, sex, bmi, t_image) if atlas else None)

    # ITK writes without the interpreter's lock, so files are written while torch loads and the report is drawn.
    with case.staged() as staging, ThreadPoolExecutor(1) as background:
        earlier = (case.provenance_for(found, fingerprint) or {}).get("analysis")
        if earlier and earlier.get("disease", "bone") != disease and case.edits.stamps()["lesions"]:
            raise InputError(
                f"The case's lesions were corrected for another disease than {disease}.",
                "Choose another folder, or reset the corrections.",
            )
        progress(0.2, "Computing ADC and S0")
        computed = compute_maps(found, settings)
        adc = computed.volumes["adc"]
        edited = case.read_edited_masks(adc.grid, identity=found.identity, image=computed.volumes["s0"])
        corrections = case.edits.read_corrections(edited)
        writing = [background.submit(write_maps, staging, found, computed)]
        scan = Scan(computed.volumes, {"fingerprint": fingerprint, **computed.provenance})
        findings, record = plan.carry_out(scan, edited.get("skeleton"), corrections, within(progress, 0.3, 0.7))
        edited |= findings.corrected

        writing.append(background.submit(_write_findings, staging, findings))
        record |= {
            "skeleton_threshold": SKELETON_THRESHOLD,
            "edited_skeleton_sha256": mask_digest(edited.get("skeleton")),
            "doubt": findings.doubt,
            "signal_reference": findings.signal_reference,
            "warnings": [asdict(notice) for notice in findings.notices],
        }
        marrow, of_marrow = DixonCheck(Path(exam), request, found).current_marrow(case)
        provenance = {**scan.provenance, "analysis": record, **of_marrow}
        all_maps = computed.volumes | findings.maps
        review = Review(
            provenance, found.identity, all_maps, findings.masks, edited, corrections, marrow, case.edits.names()
        )
        results = write_results(staging, review, case.folder, within(progress, 0.7, 1))
        for each in writing:
            each.result()
        staging.write_provenance(provenance)
        for name, mask in findings.corrected.items():
            staging.edits.write(name, mask, corrections[name])
    return results


def _write_findings(case: Case, findings: Findings) -> None:
    for name, volume in findings.maps.items():
        case.write_map(name, volume, compress=name not in _NOISY_MAPS)
    for name, mask in findings.masks.items():
        case.write_automatic_mask(name, mask)


def _require_diffusion_weighting(exam: Exam) -> None:
    if not exam.rests_on_scanner_adc and exam.b_values[-1] - exam.b_values[0] < _LEAST_B_SPAN:
        raise InputError(
            f"The b-values ({b_list(exam.b_values)}) span under {_LEAST_B_SPAN} s/mm², too little to find disease.",
            "Export the low and the high b-value, or use `wbdwi maps` for ADC alone.",
        )
