"""`atlas build`: normal atlases from healthy volunteers, or a skeleton atlas from outlined cases."""

from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any

from wbdwi.analysis.deviation import FEWEST_VOLUNTEERS
from wbdwi.core.atomic import new_folder
from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, silent
from wbdwi.core.strata import Stratum, bmi_class
from wbdwi.formats.atlas import Atlas, Part
from wbdwi.formats.participants import Participant, read_participants
from wbdwi.workflows.maps import Fit, MapSettings


def atlas_build(
    participants: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    cases: Sequence[str | PathLike[str]] = (),
    fit: Fit = "unweighted",
    correct_distortion: bool = True,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write an atlas to the new folder `out`, and return its index. Give `participants` or `cases`."""
    if not out or bool(participants) == bool(cases):
        raise InputError(
            "It is not clear which atlas to build.",
            "Give an output folder, and a participants table for a normal atlas or cases for a skeleton atlas.",
        )
    settings = MapSettings(fit=fit, correct_distortion=correct_distortion)
    table = read_participants(Path(participants)) if participants else []
    with new_folder(Path(out)) as folder:
        if table:
            index = _normal_atlas(table, folder, settings, progress)
        else:
            from wbdwi.workflows.skeleton_atlas import write_members  # with torch, after the checks above

            index = write_members(cases, folder, progress)
        Atlas(folder, index).write_index()
    progress(1, "Done")
    return index


def _normal_atlas(table: list[Participant], folder: Path, settings: MapSettings, progress: Progress) -> dict[str, Any]:
    from wbdwi.workflows.stratum import StratumSums
    from wbdwi.workflows.volunteers import Volunteers

    volunteers, parts, done = Volunteers(settings), [], 0
    for group in _groups(table):
        sums: dict[Stratum, StratumSums] = {}
        for participant in group:
            progress(done / len(table), f"Registering volunteers, line {participant.line}")
            done += 1
            with volunteers.excusing(participant):
                volunteer = volunteers.read(participant)
                stratum = volunteer.stratum
                if stratum not in sums or not sums[stratum].count:  # a reference that fails is replaced
                    sums[stratum] = StratumSums(Part(folder / stratum.name, {"name": stratum.name}), volunteer)
                sums[stratum].add(volunteer)
        parts += [each.write() for each in sums.values() if each.count]
    if not any(part.count >= FEWEST_VOLUNTEERS for part in parts):
        reasons = "".join(" Line {line}: {reason}".format(**each) for each in volunteers.left_out[:3])
        raise InputError(
            f"No stratum has {FEWEST_VOLUNTEERS} volunteers.{reasons}",
            "Add volunteers of the same sex, BMI class and field strength; about ten in each is usual.",
        )
    return {
        "kind": "normal",
        "simulated": volunteers.is_simulated,
        "settings": asdict(settings),
        "parts": sorted((part.entry for part in parts), key=lambda entry: entry["name"]),
        "left_out": sorted(volunteers.left_out, key=lambda each: each["line"]),
    }


def _groups(table: list[Participant]) -> list[list[Participant]]:
    """By sex and BMI class. The first of a stratum becomes its reference: one so marked, or of the most usual BMI."""
    groups: dict[tuple[str, str], list[Participant]] = {}
    for each in table:
        groups.setdefault((each.sex, bmi_class(each.bmi)), []).append(each)
    for group in groups.values():
        usual = median(each.bmi for each in group)
        group.sort(key=lambda each: (not each.is_reference, abs(each.bmi - usual)))
    return list(groups.values())
