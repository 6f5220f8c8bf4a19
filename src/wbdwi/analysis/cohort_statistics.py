"""The normal-atlas paper's statistics of tissue ADC. Each is None where there are too few people for it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

_RC_PER_CV = 2.77


def spread(values: Sequence[float]) -> dict[str, Any]:
    lower, median, upper = np.percentile(values, (25, 50, 75)).tolist() if len(values) else (0, None, 0)
    return {
        "n": len(values),
        "mean": float(np.mean(values)) if len(values) else None,
        "sd": float(np.std(values, ddof=1)) if len(values) > 1 else None,
        "median": median,
        "iqr": upper - lower if len(values) else None,
    }


def repeatability_percent(repeats: Sequence[Sequence[float]]) -> float | None:
    """QIBA's %RC, from the people who were measured more than once."""
    squares = [np.var(each, ddof=1) / np.mean(each) ** 2 for each in repeats if len(each) > 1]
    return float(100 * _RC_PER_CV * np.sqrt(np.mean(squares))) if squares else None


def bland_altman(first: Sequence[float], second: Sequence[float]) -> dict[str, float] | None:
    """Of second minus first; p is the paired t-test's."""
    differences = np.subtract(second, first)
    if len(differences) < 2 or not np.ptp(differences):
        return None
    bias, reach = float(differences.mean()), 1.96 * float(differences.std(ddof=1))
    p = float(stats.ttest_rel(second, first).pvalue)
    return {"n": len(differences), "bias": bias, "lower_limit": bias - reach, "upper_limit": bias + reach, "p": p}


def welch_p(first: Sequence[float], second: Sequence[float]) -> float | None:
    if min(len(first), len(second)) < 2 or not (np.ptp(first) or np.ptp(second)):
        return None
    return float(stats.ttest_ind(first, second, equal_var=False).pvalue)


def regression(values: Sequence[float], predictors: Mapping[str, Sequence[float]]) -> dict[str, float] | None:
    """Ordinary least squares, on those predictors that vary."""
    predictors = {name: each for name, each in predictors.items() if len(set(each)) > 1}
    design = np.column_stack([np.ones(len(values)), *predictors.values()])
    freedom = len(values) - design.shape[1]
    if not predictors or freedom < 1 or np.linalg.matrix_rank(design) < design.shape[1] or not np.ptp(values):
        return None
    slopes = np.linalg.lstsq(design, values)[0]
    total = np.var(values) * len(values)
    left = max(np.square(values - design @ slopes).sum(), 1e-24 * total)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * left / freedom)
    found = {"n": len(values), "intercept": float(slopes[0]), "r_squared": float(1 - left / total)}
    found["model_p"] = float(stats.f.sf((total - left) / len(predictors) / (left / freedom), len(predictors), freedom))
    for name, slope, error in zip(predictors, slopes[1:], errors[1:], strict=True):
        found |= {f"{name}_slope": float(slope), f"{name}_p": float(2 * stats.t.sf(abs(slope / error), freedom))}
    return found
