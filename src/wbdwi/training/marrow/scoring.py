"""How well marrow was found, and whether the uncertainty points at the errors."""

import numpy as np
from scipy import ndimage, stats

from wbdwi.core.volume import Volume, bounding_box, common_grid
from wbdwi.training.scoring import Scores, dice

REVIEWED_PERCENT = (0, 5, 10, 20, 40)
_ZONE_MM = 6.0


def zone_around(labels: Volume) -> np.ndarray:
    """Where labels of some bones only can be trusted to be complete."""
    zone, spacing_mm = np.zeros(labels.grid.shape, bool), labels.grid.spacing_mm
    box = bounding_box(labels.array, margin=int(_ZONE_MM / spacing_mm.min()) + 1)
    zone[box] = ndimage.distance_transform_edt(~labels.array[box], spacing_mm) <= _ZONE_MM
    return zone


def auroc(scores: np.ndarray, is_positive: np.ndarray) -> float | None:
    """The chance that a positive scores above a negative; a tie counts half."""
    pairs = int(is_positive.sum()) * int((~is_positive).sum())
    return float(stats.mannwhitneyu(scores[is_positive], scores[~is_positive]).statistic / pairs) if pairs else None


def dice_after_review(found: np.ndarray, truth: np.ndarray, order: np.ndarray) -> list[float]:
    """Once each of `REVIEWED_PERCENT` of the voxels, taken in `order`, has been put right."""
    curve = []
    for percent in REVIEWED_PERCENT:
        mended, reviewed = found.copy(), order[: len(order) * percent // 100]
        mended[reviewed] = truth[reviewed]
        curve.append(float(2 * np.sum(mended & truth) / (mended.sum() + truth.sum())))
    return curve


def zone_scores(found: Volume, uncertainty: Volume, labels: Volume) -> Scores:
    common_grid(found, uncertainty, labels)
    zone = zone_around(labels)
    ours, theirs, doubt = (each.array[zone] for each in (found, labels, uncertainty))
    by_chance = np.random.default_rng(0).permutation(len(doubt))
    orders = {"by_uncertainty": by_chance[np.argsort(-doubt[by_chance], kind="stable")], "at_random": by_chance}
    scores = {"dice": dice(found.with_array(found.array & zone), labels), "error_auroc": auroc(doubt, ours != theirs)}
    for name, order in orders.items():
        curve = zip(REVIEWED_PERCENT[1:], dice_after_review(ours, theirs, order)[1:], strict=True)
        scores |= {f"dice_reviewed_{percent}_{name}": value for percent, value in curve}
    return scores
