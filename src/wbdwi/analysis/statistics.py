"""Volumes and ADC statistics of masks. Voxels are pooled, and every figure is exact, never read off a histogram."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from wbdwi.core.volume import Volume, common_grid

PERCENTILES = (5, 10, 25, 75, 90, 95)
ADC_BANDS_UM2_S = {"low": (None, 700), "intermediate": (700, 1400), "high": (1400, None)}
HISTOGRAM_EDGES_UM2_S = np.arange(0, 3001, 50)
_ALL_NEIGHBOURS = np.ones((3, 3, 3), bool)


@dataclass(frozen=True)
class LesionRow:
    number: int
    volume_ml: float
    adc_median_um2_s: float | None
    adc_mean_um2_s: float | None
    adc_sd_um2_s: float | None
    l_mm: float  # the centre of mass, in LPS
    p_mm: float
    s_mm: float
    width_mm: float  # of the bounding box, along the image's axes
    depth_mm: float
    height_mm: float


def volume_ml(mask: Volume) -> float:
    return int(np.count_nonzero(mask.array)) * mask.grid.voxel_ml


def adc_statistics(adc_um2_s: Volume, mask: Volume) -> dict[str, Any]:
    """Voxels without an ADC count towards volume but not towards these figures."""
    voxel_ml = common_grid(adc_um2_s, mask).voxel_ml
    inside = adc_um2_s.array[mask.array]
    values = inside[np.isfinite(inside)].astype(np.float64)
    percentiles = np.percentile(values, PERCENTILES).tolist() if values.size else [None] * len(PERCENTILES)
    skewness, kurtosis = _shape(values)
    return {
        **_centre_and_spread(values),
        "adc_percentiles_um2_s": {str(rank): value for rank, value in zip(PERCENTILES, percentiles, strict=True)},
        "adc_skewness": skewness,
        "adc_excess_kurtosis": kurtosis,
        "adc_undefined_ml": (inside.size - values.size) * voxel_ml,
        "adc_bands": [
            {"name": name, "above_um2_s": low, "up_to_um2_s": high, "volume_ml": _count(values, low, high) * voxel_ml}
            for name, (low, high) in ADC_BANDS_UM2_S.items()
        ],
        "adc_histogram": {
            "edges_um2_s": HISTOGRAM_EDGES_UM2_S.tolist(),
            "volume_ml": (np.histogram(values, HISTOGRAM_EDGES_UM2_S)[0] * voxel_ml).tolist(),
            "below_ml": int((values < HISTOGRAM_EDGES_UM2_S[0]).sum()) * voxel_ml,
            "above_ml": int((values > HISTOGRAM_EDGES_UM2_S[-1]).sum()) * voxel_ml,
        },
    }


def label_lesions(mask: np.ndarray) -> tuple[np.ndarray, list[tuple[slice, ...]]]:
    """Voxels that touch, even at a corner, are one lesion. Returns the labels and each one's bounding box."""
    labels, _ = ndimage.label(mask, _ALL_NEIGHBOURS)
    return labels, ndimage.find_objects(labels)


def lesion_rows(adc_um2_s: Volume, mask: Volume) -> list[LesionRow]:
    """A row for each lesion, the largest first."""
    grid = common_grid(adc_um2_s, mask)
    labels, boxes = label_lesions(mask.array)
    lesions = [(box, labels[box] == label) for label, box in enumerate(boxes, start=1)]
    rows = []
    for number, (box, inside) in enumerate(sorted(lesions, key=lambda lesion: -lesion[1].sum()), start=1):
        values = adc_um2_s.array[box][inside].astype(np.float64)
        left, back, up = grid.to_patient(np.argwhere(inside).mean(axis=0) + np.array([part.start for part in box]))
        height, depth, width = (inside.shape * grid.spacing_mm).tolist()
        rows.append(
            LesionRow(
                number,
                values.size * grid.voxel_ml,
                **_centre_and_spread(values[np.isfinite(values)]),
                l_mm=float(left),
                p_mm=float(back),
                s_mm=float(up),
                width_mm=width,
                depth_mm=depth,
                height_mm=height,
            )
        )
    return rows


def _count(values: np.ndarray, above: float | None, up_to: float | None) -> int:
    return int(((values > (-np.inf if above is None else above)) & (values <= (up_to or np.inf))).sum())


def _centre_and_spread(values: np.ndarray) -> dict[str, float | None]:
    return {
        "adc_median_um2_s": float(np.median(values)) if values.size else None,
        "adc_mean_um2_s": float(values.mean()) if values.size else None,
        "adc_sd_um2_s": float(values.std(ddof=1)) if values.size > 1 else None,
    }


def _shape(values: np.ndarray) -> tuple[float | None, float | None]:
    """Skewness and excess kurtosis. scipy.stats has them, but takes longer to import than a report to write."""
    if values.size < 2 or values.min() == values.max():
        return None, None
    z = (values - values.mean()) / values.std()
    return float(np.mean(z * z * z)), float(np.mean(np.square(z * z)) - 3)
