"""Volumes and ADC statistics of masks. Voxels are pooled, and every figure is exact, never read off a histogram."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wbdwi.analysis.anatomy import disease_by_region, regions_in_view
from wbdwi.analysis.axes import axes_mm
from wbdwi.analysis.places import Place
from wbdwi.core.regions import REGIONS
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

PERCENTILES = (5, 10, 25, 75, 90, 95)
ADC_BANDS_UM2_S = {"low": (None, 700), "intermediate": (700, 1400), "high": (1400, None)}
HISTOGRAM_EDGES_UM2_S = np.arange(0, 3001, 50)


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
    region: str | None = None  # that holds most of it
    fat_fraction_median: float | None = None  # from 0 to 1
    kind: str | None = None  # bone, paramedullary, node, viscus or other
    bone: str | None = None  # one of `core.bones.BONES`
    side: str | None = None  # left, right or midline
    long_axis_mm: float | None = None  # in the axial plane
    short_axis_mm: float | None = None


def volume_ml(mask: Volume) -> float:
    return Voxels.of(mask).volume_ml


def adc_statistics(adc_um2_s: Volume, mask: Voxels) -> dict[str, Any]:
    """Voxels without an ADC count towards volume but not towards these figures."""
    voxel_ml = mask.grid.voxel_ml
    inside = mask.values(adc_um2_s)
    values = inside[np.isfinite(inside)].astype(np.float64)
    percentiles = np.percentile(values, PERCENTILES).tolist() if values.size else [None] * len(PERCENTILES)
    skewness, kurtosis = _shape(values)
    band_counts = np.bincount(adc_band_numbers(values), minlength=len(ADC_BANDS_UM2_S)).tolist()
    return {
        **_centre_and_spread(values),
        "adc_percentiles_um2_s": {str(rank): value for rank, value in zip(PERCENTILES, percentiles, strict=True)},
        "adc_skewness": skewness,
        "adc_excess_kurtosis": kurtosis,
        "adc_undefined_ml": (inside.size - values.size) * voxel_ml,
        "adc_bands": [
            {"name": name, "above_um2_s": low, "up_to_um2_s": high, "volume_ml": count * voxel_ml}
            for (name, (low, high)), count in zip(ADC_BANDS_UM2_S.items(), band_counts, strict=True)
        ],
        "adc_histogram": {
            "edges_um2_s": HISTOGRAM_EDGES_UM2_S.tolist(),
            "volume_ml": (np.histogram(values, HISTOGRAM_EDGES_UM2_S)[0] * voxel_ml).tolist(),
            "below_ml": int((values < HISTOGRAM_EDGES_UM2_S[0]).sum()) * voxel_ml,
            "above_ml": int((values > HISTOGRAM_EDGES_UM2_S[-1]).sum()) * voxel_ml,
        },
    }


def adc_band_numbers(values_um2_s: np.ndarray) -> np.ndarray:
    """Each value's place in `ADC_BANDS_UM2_S`; one past the last for NaN."""
    return np.searchsorted([high or np.inf for _, high in ADC_BANDS_UM2_S.values()], values_um2_s)


def lesion_rows(
    adc_um2_s: Volume,
    lesions: Sequence[Voxels],
    regions: Volume | None = None,
    fat_fraction: Volume | None = None,
    places: Sequence[Place] | None = None,
) -> list[LesionRow]:
    rows = []
    for number, lesion in enumerate(lesions, start=1):
        values = lesion.values(adc_um2_s).astype(np.float64)
        left, back, up = lesion.grid.to_patient(lesion.positions.mean(axis=1)).tolist()
        height, depth, width = ((np.ptp(lesion.positions, axis=1) + 1) * lesion.grid.spacing_mm).tolist()
        place, (long_axis_mm, short_axis_mm) = places[number - 1] if places else Place(), axes_mm(lesion)
        rows.append(
            LesionRow(
                number,
                lesion.volume_ml,
                **_centre_and_spread(values[np.isfinite(values)]),
                l_mm=left,
                p_mm=back,
                s_mm=up,
                width_mm=width,
                depth_mm=depth,
                height_mm=height,
                region=_main_region(lesion, regions) if regions else None,
                fat_fraction_median=fat_fraction_of(fat_fraction, lesion),
                kind=place.kind,
                bone=place.bone,
                side=place.side,
                long_axis_mm=long_axis_mm,
                short_axis_mm=short_axis_mm,
            )
        )
    return rows


def region_statistics(adc_um2_s: Volume, regions: Volume, skeleton: Voxels, lesions: Voxels) -> list[dict[str, Any]]:
    """The volumes add up to TDV. A region that is not in view has none, rather than 0 ml, unless it holds a lesion."""
    seen, disease = regions_in_view(skeleton, regions), disease_by_region(lesions, regions)
    return [
        {
            "name": name,
            "in_view": name in seen,
            "skeleton_ml": seen[name].volume_ml if name in seen else None,
            "tdv_ml": part.volume_ml if part or name in seen else None,
            "adc_median_um2_s": median_of(adc_um2_s, part),
        }
        for name, part in disease.items()
    ]


def median_of(image: Volume, mask: Voxels) -> float | None:
    values = mask.values(image).astype(np.float64)
    return float(np.nanmedian(values)) if np.isfinite(values).any() else None


def fat_fraction_of(fat_fraction: Volume | None, mask: Voxels) -> float | None:
    """The median; None unless at least half of the mask has a fat fraction."""
    values = mask.values(fat_fraction) if fat_fraction else np.empty(0)
    known = values[np.isfinite(values)]
    return float(np.median(known)) if known.size and 2 * known.size >= values.size else None


def _main_region(lesion: Voxels, regions: Volume) -> str:
    counts = np.bincount(lesion.values(regions))[1:]
    return REGIONS[counts.argmax()] if counts.any() else "other"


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
