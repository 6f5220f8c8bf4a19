"""`maps`: composed b-value images, ADC, S0 and computed DWI."""

from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from wbdwi.analysis.diffusion import computed_dwi, fit_adc, voxelwise_computed_dwi
from wbdwi.analysis.stations import compose
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam
from wbdwi.core.progress import Progress, silent, within
from wbdwi.core.version import VERSION
from wbdwi.core.volume import Volume
from wbdwi.formats.case import IDENTITY, Case
from wbdwi.formats.exam_reader import read_exam
from wbdwi.workflows.inspect import describe_exam
from wbdwi.workflows.results import Results, Review, write_results
from wbdwi.workflows.stats import stats

Fit = Literal["unweighted", "weighted"]
DEFAULT_COMPUTED_B = 1400.0


@dataclass(frozen=True)
class MapSettings:
    fit: Fit = "unweighted"
    computed_b: float = DEFAULT_COMPUTED_B

    def __post_init__(self) -> None:
        if self.fit not in get_args(Fit):
            raise InputError(f"There is no fit named {self.fit!r}.", f"Choose {' or '.join(get_args(Fit))}.")
        if not 0 <= self.computed_b <= 5000:
            raise InputError(f"A computed b-value of {self.computed_b:g} is out of range.", "Give 0 to 5000 s/mm².")


@dataclass(frozen=True, eq=False)
class Maps:
    volumes: dict[str, Volume]  # by file name
    provenance: dict[str, Any]


def maps(
    exam: str | PathLike[str],
    out: str | PathLike[str],
    *,
    fit: Fit = "unweighted",
    computed_b: float = DEFAULT_COMPUTED_B,
    progress: Progress = silent,
) -> Results:
    """Write an exam's maps to the case folder `out`. An analysis already there stays if the settings are the same."""
    settings = MapSettings(fit, computed_b)
    found, case = read_exam(Path(exam), within(progress, 0, 0.4)), Case(Path(out))
    fingerprint = found.fingerprint()
    earlier = case.provenance_for(fingerprint)
    if earlier and "analysis" in earlier and case.is_complete:
        if earlier["maps"]["settings"] != asdict(settings):
            raise InputError(
                "The case was analysed with other map settings, and new maps would not match its masks.",
                "Run `wbdwi analyze` with the new settings, or choose another folder.",
            )
        return stats(out, progress=within(progress, 0.4, 1))
    progress(0.4, "Computing ADC and S0")
    computed = compute_maps(found, settings)
    provenance = {"fingerprint": fingerprint, **computed.provenance}
    review = Review(
        provenance, found.identity, computed.volumes, {}, case.read_edited_masks(computed.volumes["adc"].grid)
    )
    with case.staged() as staging:
        progress(0.6, "Writing maps")
        write_maps(staging, found, computed)
        staging.write_provenance(provenance)
        return write_results(staging, review, case.folder, within(progress, 0.7, 1))


def compute_maps(exam: Exam, settings: MapSettings) -> Maps:
    composed = compose(exam.stations)
    grid = composed.station_numbers.grid
    adc, s0 = np.empty(grid.shape, np.float32), np.empty(grid.shape, np.float32)
    for index in range(grid.shape[0]):  # a slice at a time stays in the processor's cache
        signals = {b_value: image.array[index] for b_value, image in composed.images.items()}
        adc[index], s0[index] = fit_adc(signals, weighted=settings.fit == "weighted")
    defined = int(np.count_nonzero(np.isfinite(adc)))
    if not defined:
        raise InputError("No voxel has signal at every b-value.", "Check that the images are not blank.")
    arrays = {
        "adc": adc,
        "s0": s0,
        "computed_dwi": computed_dwi(adc, s0, settings.computed_b),
        "vcdwi": voxelwise_computed_dwi(adc, s0),
        "stations": composed.station_numbers.array,
    }
    volumes = {f"b{b_value:g}": image for b_value, image in composed.images.items()}
    volumes |= {name: Volume(array, grid) for name, array in arrays.items()}
    record = {
        "version": VERSION,
        "settings": asdict(settings),
        "station_gains": composed.gains,
        "station_shifts_mm": composed.shifts_mm,
        "voxels_without_adc": int(np.count_nonzero(composed.station_numbers.array)) - defined,
        "warnings": [asdict(notice) for notice in exam.notices + composed.notices],
    }
    return Maps(volumes, {"exam": describe_exam(exam, file_names=False), "maps": record})


def write_maps(case: Case, exam: Exam, computed: Maps) -> None:
    for name, volume in computed.volumes.items():
        case.write_map(name, volume, compress=volume.array.dtype.kind != "f")
    case.write_json(IDENTITY, asdict(exam.identity))
