"""`inspect`: what an exam holds, before anything is computed."""

from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from wbdwi.analysis.physics import physical_faults
from wbdwi.analysis.quality import quality_notices
from wbdwi.analysis.stations import station_notices
from wbdwi.core.exam import Exam, Notice, Request, Source
from wbdwi.core.progress import Progress, silent
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.privacy import safe_scanner


def inspect(
    exam: str | PathLike[str],
    *,
    study: int | None = None,
    acquisition: int | None = None,
    b_values: Sequence[float] | None = None,
    contrast: str | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """The stations, b-values and contrasts of an exam, and why each other series is left out."""
    found = read_exam(Path(exam), progress, Request(study, acquisition, b_values, contrast, listing=True))
    notices = found.notices + (station_notices(found.stations) + quality_notices(found) if found.stations else [])
    notices += [Notice("signal-implausible", str(fault)) for fault in physical_faults(found)]
    return {
        **describe_exam(found, file_names=True),
        "fingerprint": found.fingerprint() if found.stations or found.dixon else None,
        "warnings": [asdict(notice) for notice in notices],
    }


def describe_exam(exam: Exam, *, file_names: bool) -> dict[str, Any]:
    """Without `file_names` it holds no free text of the exam at all, and may be stored."""

    def describe(source: Source) -> dict[str, str]:
        return {"name": source.shown_name if file_names else source.label, "detail": source.detail}

    return {
        "b_values": [int(b_value) if b_value == int(b_value) else b_value for b_value in exam.b_values],
        "b_value_sources": exam.b_sources,
        "adc_source": "scanner" if exam.rests_on_scanner_adc else "fit",
        "acquisitions": [asdict(offer) for offer in exam.acquisitions],
        "stations": len(exam.stations),
        "station_grids": [
            {
                "size": station.grid.shape[::-1],
                "spacing_mm": station.grid.spacing_mm[::-1].round(4).tolist(),
                "centre_mm": station.grid.centre_mm.round(2).tolist(),
            }
            for station in exam.stations
        ],
        "contrasts": ["dwi"] * bool(exam.stations) + exam.contrasts,
        "scanner": exam.scanner if file_names else safe_scanner(exam.scanner),
        "simulated": exam.simulated,
        "used": [describe(source) for source in exam.used],
        "left_out": [describe(source) for source in exam.left_out],
    }
