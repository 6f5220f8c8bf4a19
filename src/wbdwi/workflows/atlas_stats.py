"""`atlas stats`: normal tissue ADC from VOIs drawn once on the atlas, and voxel-wise correlation with age."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

from wbdwi.analysis.tissue_tables import Measurement, tissue_tables
from wbdwi.core.atomic import new_folder
from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, silent
from wbdwi.core.version import VERSION
from wbdwi.formats.atlas import VOIS, Atlas
from wbdwi.formats.json_files import write_json
from wbdwi.formats.participants import read_participants
from wbdwi.formats.report.page import template
from wbdwi.formats.tables import write_table
from wbdwi.formats.vois import read_vois


def atlas_stats(
    participants: str | PathLike[str],
    atlas: str | PathLike[str],
    out: str | PathLike[str],
    *,
    vois: str | PathLike[str] | None = None,
    stratum: str | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write tables, maps and a report to the new folder `out`, and return what `statistics.json` holds.

    `vois` were drawn on `stratum`. Without them, those that are saved in the atlas's strata are used.
    """
    table, opened = read_participants(Path(participants)), Atlas.open(Path(atlas), "normal")
    drawn = {name: read_vois(path) for name, path in _voi_files(opened, vois, stratum).items()}
    with new_folder(Path(out)) as folder:
        from wbdwi.workflows.survey import Survey  # with torch, after the checks above

        survey = Survey(opened, drawn)
        for number, participant in enumerate(table):
            progress(number / len(table), f"Measuring volunteers, line {participant.line}")
            survey.add(participant)
        if len(survey.volunteers.left_out) == len(table):
            cause = "No exam could be measured. Line {line}: {reason}".format(**survey.volunteers.left_out[0])
            raise InputError(cause, "Check the table's exams.")
        pictures = [each.write(folder) for each in survey.age_maps.values() if each.people > 2]
        content: dict[str, Any] = {
            "format": 1,
            "version": VERSION,
            "simulated": survey.volunteers.is_simulated,
            "exams": len(table) - len(survey.volunteers.left_out),
            "has_vois": bool(drawn),
            **tissue_tables(survey.measurements),
            "left_out": survey.volunteers.left_out,
        }
        columns = [each.name for each in fields(Measurement)]
        write_table(folder / "measurements.csv", columns, map(asdict, survey.measurements))
        for name in ("tissues", "bland_altman"):
            if rows := list(map(_flat, content[name])):
                write_table(folder / f"{name}.csv", list(dict.fromkeys(key for row in rows for key in row)), rows)
        write_json(folder / "statistics.json", content)
        page = template("atlas_statistics.html").render(found=content, age_maps=pictures)
        (folder / "report.html").write_text(page, encoding="utf-8")
    progress(1, "Done")
    return content


def _voi_files(atlas: Atlas, vois: str | PathLike[str] | None, stratum: str | None) -> dict[str, Path]:
    names = [part.entry["name"] for part in atlas.parts]
    if not vois:
        saved = {name: atlas.folder / name / VOIS for name in names if stratum in (None, name)}
        return {name: path for name, path in saved.items() if stratum or path.is_file()}
    if (stratum := stratum or (names[0] if len(names) == 1 else None)) not in names:
        raise InputError(
            "It is not known which stratum the VOIs were drawn on.", f"Give --stratum: {', '.join(names)}."
        )
    return {str(stratum): Path(vois)}


def _flat(row: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, dict):
            flat |= {f"{name}_{key}": each for key, each in value.items()}
        elif not isinstance(value, list) and name != "regression":
            flat[name] = value
    return flat
