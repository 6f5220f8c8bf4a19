"""Agreement between masks and their truth. A score is None where it is undefined."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import ndimage, stats
from scipy.spatial import KDTree

from wbdwi.analysis.morphology import parts
from wbdwi.analysis.statistics import LesionRow, median_of
from wbdwi.core.bones import BONES, PAIRED_BONES, VERTEBRAE
from wbdwi.core.volume import Volume, bounding_box, common_grid
from wbdwi.core.voxels import Voxels

Scores = dict[str, Any]

_SMALLEST_LESION_ML = 0.5  # with the next, the rules of the normal-atlas paper
_LEAST_LESION_DICE = 1e-4
_SMALL_ML = (0.065, 0.524)  # balls of 5 and 10 mm
_CALIBRATION_BINS = 10
_CALIBRATED_FROM = 0.05  # most voxels are plainly air or muscle, and would hide any error


def dice(found: Volume, truth: Volume) -> float:
    """1 if both are empty."""
    common_grid(found, truth)
    total = np.count_nonzero(found.array) + np.count_nonzero(truth.array)
    return float(2 * np.count_nonzero(found.array & truth.array) / total) if total else 1.0


def mask_scores(found: Volume, truth: Volume, adc_um2_s: Volume) -> Scores:
    ours, theirs = Voxels.of(found), Voxels.of(truth)
    shared = len(ours) - len(ours - theirs)
    return {
        "dice": dice(found, truth),
        "precision": shared / len(ours) if ours else None,
        "recall": shared / len(theirs) if theirs else None,
        "surface_distance_mm": _surface_distance_mm(found, truth) if ours and theirs else None,
        "volume_error_percent": percent_off(len(ours), len(theirs)),
        "adc_error_percent": percent_off(median_of(adc_um2_s, ours), median_of(adc_um2_s, theirs)),
    }


def lesion_scores(found: Volume, truth: Volume, adc_um2_s: Volume) -> Scores:
    scores = {f"lesion_{name}": each for name, each in mask_scores(found, truth, adc_um2_s).items()}
    counts = detection_counts(found, truth) | _counts_at_any_size(Voxels.of(found), Voxels.of(truth))
    return {"tdv_error_percent": scores.pop("lesion_volume_error_percent"), **scores, **counts}


def _counts_at_any_size(found: Voxels, truth: Voxels) -> Scores:
    small = [each for each in parts(truth) if _SMALL_ML[0] <= each.volume_ml <= _SMALL_ML[1]]
    small_found = sum(bool(each.among(found).any()) for each in small)
    false = [each.volume_ml for each in parts(found) if not each.among(truth).any()]
    return {
        "lesions_5_to_10_mm_found": small_found,
        "lesions_5_to_10_mm_missed": len(small) - small_found,
        "false_lesions_of_any_size": len(false),
        "false_ml": float(sum(false)),
        "false_volume_percent": 100 * sum(false) / truth.volume_ml if truth else None,
    }


def percent_off(value: float | None, reference: float | None) -> float | None:
    return 100 * (value / reference - 1) if value is not None and reference else None


def detection_counts(found: Volume, truth: Volume) -> dict[str, int]:
    ours, theirs = (
        [part for part in parts(Voxels.of(mask)) if part.volume_ml > _SMALLEST_LESION_ML] for mask in (found, truth)
    )
    numbers = np.zeros(truth.grid.shape, np.int32)
    for number, lesion in enumerate(theirs, start=1):
        numbers.put(lesion.indices, number)
    sizes = np.array([len(lesion) for lesion in theirs])
    matches = np.zeros((len(ours), len(theirs)), bool)
    for row, lesion in zip(matches, ours, strict=True):
        shared = np.bincount(numbers.take(lesion.indices), minlength=len(theirs) + 1)[1:]
        row[:] = 2 * shared / (sizes + len(lesion)) > _LEAST_LESION_DICE
    is_found, is_large = matches.any(axis=0), sizes * truth.grid.voxel_ml > 1
    return {
        "lesions_found": int(is_found.sum()),
        "lesions_missed": int((~is_found).sum()),
        "lesions_over_1_ml_found": int((is_found & is_large).sum()),
        "lesions_over_1_ml_missed": int((~is_found & is_large).sum()),
        "false_lesions": int((~matches.any(axis=1)).sum()),
    }


def placing_counts(lesions: Sequence[Voxels], rows: Sequence[LesionRow], truth: Volume, bones: Volume) -> Scores:
    """How many true lesions were given their bone and side. A vertebra's level counts as right within one."""
    placed, levels = [], []
    for lesion, row in zip(lesions, rows, strict=True):
        counts = np.bincount(lesion.values(bones)[lesion.values(truth)], minlength=2)[1:]
        if not counts.any():
            continue
        bone = BONES[counts.argmax()]
        side = "left" if row.l_mm > truth.grid.centre_mm[0] else "right"  # simulated bodies lie in the middle
        if bone in VERTEBRAE and row.bone in VERTEBRAE:
            levels.append(abs(VERTEBRAE.index(bone) - VERTEBRAE.index(row.bone)) <= 1)
            placed.append(levels[-1])
        elif bone in VERTEBRAE:
            placed.append(row.bone == bone[0])
        else:
            placed.append(row.bone == bone and row.side == (side if bone in (*PAIRED_BONES, "other") else "midline"))
    return {
        "lesions_placed_rightly": placed.count(True),
        "lesions_placed_wrongly": placed.count(False),
        "levels_within_one": levels.count(True),
        "levels_further_off": levels.count(False),
    }


def calibration_error(probability: Volume, truth: Volume) -> float | None:
    """Expected calibration error: by how much the probability differs from how often such voxels are bone."""
    possible = probability.array >= _CALIBRATED_FROM
    said, actual = probability.array[possible].astype(float), truth.array[possible]
    bins = np.minimum(said * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, said - actual)).sum() / said.size) if said.size else None


def summarise(exams: Sequence[Mapping[str, Any]]) -> Scores:
    """Each score's spread over the exams that have it, and detection pooled over all."""
    summary: Scores = {"exams": len(exams)}
    for name in dict.fromkeys(name for exam in exams for name, value in exam.items() if isinstance(value, float)):
        values = np.array([exam[name] for exam in exams if exam.get(name) is not None])
        figures = {"mean": values.mean(), "median": np.median(values), "min": values.min(), "max": values.max()}
        figures |= {"mean_absolute": np.abs(values).mean()} if name.endswith("percent") else {}
        summary[name] = {key: round(float(value), 3) for key, value in figures.items()}
    if patterns := Counter(exam["pattern"] for exam in exams if exam.get("pattern")):
        summary["patterns"] = dict(patterns)
    if searched := [exam for exam in exams if "false_lesions" in exam]:

        def share(hits: str, misses: str) -> float | None:
            good, bad = (sum(exam.get(name, 0) for exam in searched) for name in (hits, misses))
            return round(good / (good + bad), 3) if good + bad else None

        summary["detection"] = {
            "sensitivity": share("lesions_found", "lesions_missed"),
            "sensitivity_over_1_ml": share("lesions_over_1_ml_found", "lesions_over_1_ml_missed"),
            "sensitivity_5_to_10_mm": share("lesions_5_to_10_mm_found", "lesions_5_to_10_mm_missed"),
            "bone_and_side_accuracy": share("lesions_placed_rightly", "lesions_placed_wrongly"),
            "level_accuracy": share("levels_within_one", "levels_further_off"),
            "precision": share("lesions_found", "false_lesions"),
            "false_lesions_per_exam": round(float(np.mean([exam["false_lesions"] for exam in searched])), 3),
            "false_lesions_of_any_size_per_exam": round(
                float(np.mean([exam.get("false_lesions_of_any_size", exam["false_lesions"]) for exam in searched])), 3
            ),
        }
    return summary


def compare_dice(
    ours: Sequence[Scores],
    theirs: Sequence[Scores],
    groups: Sequence[object],
    names: Sequence[str] = ("skeleton_dice", "lesion_dice"),
) -> Scores:
    """Two models on the same exams. Exams of one group, such as a patient, count as one pair in the Wilcoxon test."""
    comparison = {}
    for name in names:
        pairs: dict[object, list[tuple[float, float]]] = {}
        for first, second, group in zip(ours, theirs, groups, strict=True):
            if name in first and name in second:
                pairs.setdefault(group, []).append((first[name], second[name]))
        if pairs:
            model, other = np.transpose([np.mean(each, axis=0) for each in pairs.values()])
            comparison[name] = {
                "model": round(float(model.mean()), 3),
                "other": round(float(other.mean()), 3),
                "pairs": len(pairs),
                "wilcoxon_p": float(stats.wilcoxon(model, other).pvalue) if (model != other).any() else 1.0,
            }
    return comparison


def _surface_distance_mm(found: Volume, truth: Volume) -> float:
    """The mean over both surfaces of the distance to the other."""
    box = bounding_box(found.array | truth.array)
    first, second = (
        np.argwhere(mask & ~ndimage.binary_erosion(mask)) * found.grid.spacing_mm
        for mask in (found.array[box], truth.array[box])
    )
    return float(np.concatenate([KDTree(first).query(second)[0], KDTree(second).query(first)[0]]).mean())
