"""`maps`: composed b-value images, ADC, S0 and computed DWI."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from wbdwi.analysis.diffusion import computed_dwi, fit_adc, voxelwise_computed_dwi
from wbdwi.analysis.distortion import correct_stations
from wbdwi.analysis.dixon import dixon_maps
from wbdwi.analysis.physics import physical_faults
from wbdwi.analysis.quality import quality_notices
from wbdwi.analysis.stations import compose
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam, Request, Station
from wbdwi.core.progress import Progress, silent, within
from wbdwi.core.version import VERSION
from wbdwi.core.volume import Volume, common_grid
from wbdwi.formats.case import IDENTITY, Case
from wbdwi.formats.exam_reader import read_exam
from wbdwi.workflows.dixon_changes import DIGEST, DixonCheck
from wbdwi.workflows.inspect import describe_exam
from wbdwi.workflows.results import Results, write_results
from wbdwi.workflows.review import Review

Fit = Literal["unweighted", "weighted"]
DEFAULT_COMPUTED_B = 1400.0
_HIGHEST_ADC_UM2_S = 10_000


@dataclass(frozen=True)
class MapSettings:
    fit: Fit = "unweighted"
    computed_b: float = DEFAULT_COMPUTED_B
    match_histograms: bool = False
    correct_distortion: bool = True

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
    study: int | None = None,
    acquisition: int | None = None,
    b_values: Sequence[float] | None = None,
    fit: Fit = "unweighted",
    computed_b: float = DEFAULT_COMPUTED_B,
    match_histograms: bool = False,
    correct_distortion: bool = True,
    progress: Progress = silent,
) -> Results:
    """Write an exam's maps to the case folder `out`. An analysis already there stays if the settings are the same."""
    settings = MapSettings(fit, computed_b, match_histograms, correct_distortion)
    request = Request(study, acquisition, b_values)
    found, case = read_exam(Path(exam), within(progress, 0, 0.4), request), Case(Path(out))
    fingerprint = found.fingerprint()
    with case.staged() as staging:
        earlier = case.provenance_for(found, fingerprint)
        check = DixonCheck(Path(exam), request, found)
        marrow, of_marrow = check.current_marrow(case)
        if earlier and "analysis" in earlier and case.is_complete:
            if MapSettings(**earlier["maps"]["settings"]) != settings:
                raise InputError(
                    "The case was analysed with other map settings, and new maps would not match its masks.",
                    "Run `wbdwi analyze` with the new settings, or choose another folder.",
                )
            if check.has_changed_since(earlier["maps"]) or ("marrow" in earlier and not marrow):
                raise InputError("The Dixon images have changed since the case was analysed.", "Run `wbdwi analyze`.")
            return write_results(staging, Review.read(case), case.folder, within(progress, 0.4, 1))
        progress(0.4, "Computing ADC and S0")
        computed = compute_maps(found, settings)
        s0 = computed.volumes["s0"]
        edited = case.read_edited_masks(s0.grid, identity=found.identity, image=s0)
        provenance = {"fingerprint": fingerprint, **computed.provenance, **of_marrow}
        review = Review(
            provenance, found.identity, computed.volumes, {}, edited, marrow=marrow, in_edited=case.edits.names()
        )
        progress(0.6, "Writing maps")
        write_maps(staging, found, computed)
        staging.write_provenance(provenance)
        return write_results(staging, review, case.folder, within(progress, 0.7, 1))


def compute_maps(exam: Exam, settings: MapSettings) -> Maps:
    for fault in physical_faults(exam):
        raise fault
    stations = list(map(_with_s0_of_scanner_adc, exam.stations)) if exam.rests_on_scanner_adc else exam.stations
    distortions_mm: list[float | None] = [None] * len(stations)
    notices = exam.notices + quality_notices(exam)
    if settings.correct_distortion and any(station.reversed_scan for station in stations):
        stations, distortions_mm, uncorrected = correct_stations(stations)
        notices += uncorrected
    composed = compose(stations)
    adc, s0 = _fit(composed.images, settings)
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
    if settings.match_histograms:
        matched, low = compose(stations, match_histograms=True).images, min(composed.images)
        arrays["high_b_matched"] = matched[exam.b_values[-1]].array
        arrays["s0_matched"] = s0 * matched[low].array / np.maximum(composed.images[low].array, 1e-30)
    volumes = {f"b{b_value:g}": composed.images[b_value] for b_value in exam.b_values}
    volumes |= {name: composed.station_numbers.with_array(array) for name, array in arrays.items()}
    dixon = dixon_maps(exam.dixon, composed)
    record = {
        "version": VERSION,
        "settings": asdict(settings),
        "station_gains": composed.gains,
        "station_shifts_mm": composed.shifts_mm,
        "distortions_mm": distortions_mm,
        DIGEST: exam.dixon_digest,
        "dixon_shifts_mm": dixon.shifts_mm,
        "voxels_without_adc": int(np.count_nonzero(composed.station_numbers.array)) - defined,
        "warnings": [asdict(notice) for notice in notices + composed.notices + dixon.notices],
    }
    return Maps(volumes | dixon.volumes, {"exam": describe_exam(exam, file_names=False), "maps": record})


def _with_s0_of_scanner_adc(station: Station[float]) -> Station[float]:
    """With the b = 0 image that makes a fit return the scanner's ADC, so that all later steps stay the same."""
    ((b_value, image),) = station.images.items()
    assert station.scanner_adc_um2_s is not None
    adc = station.scanner_adc_um2_s.array
    s0 = computed_dwi(np.where((adc > 0) & (adc < _HIGHEST_ADC_UM2_S), adc, np.nan), image.array, -b_value)
    return Station({0.0: image.with_array(s0), b_value: image})


def _fit(images: dict[float, Volume], settings: MapSettings) -> tuple[np.ndarray, np.ndarray]:
    shape = common_grid(*images.values()).shape
    adc, s0 = np.empty(shape, np.float32), np.empty(shape, np.float32)
    for index in range(shape[0]):  # a slice at a time stays in the processor's cache
        signals = {b_value: image.array[index] for b_value, image in images.items()}
        adc[index], s0[index] = fit_adc(signals, weighted=settings.fit == "weighted")
    return adc, s0


def write_maps(case: Case, exam: Exam, computed: Maps) -> None:
    for name, volume in computed.volumes.items():
        case.write_map(name, volume, compress=volume.array.dtype.kind != "f")
    case.write_json(IDENTITY, asdict(exam.identity))
