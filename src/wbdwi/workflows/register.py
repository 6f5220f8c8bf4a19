"""`register`: one exam onto another, of the same or of another person."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wbdwi.analysis.dixon import repair_swaps
from wbdwi.analysis.physique import dixon_channels, physique
from wbdwi.analysis.stations import compose
from wbdwi.analysis.swaps import find_swaps
from wbdwi.core.atomic import new_folder
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam, Request, Station
from wbdwi.core.progress import Progress, silent, within
from wbdwi.core.version import VERSION
from wbdwi.core.volume import Volume
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.images import write_volume
from wbdwi.formats.json_files import write_json
from wbdwi.formats.transforms import write_displacement
from wbdwi.models.card import BUNDLED_SKELETON_MODEL
from wbdwi.workflows.maps import MapSettings, compute_maps
from wbdwi.workflows.scans import Scan, physique_of, pyramid_of

if TYPE_CHECKING:
    from wbdwi.models.inference import Segmenter

_SCREENING_MM = 70.0


def register(
    fixed: str | PathLike[str], moving: str | PathLike[str], out: str | PathLike[str], *, progress: Progress = silent
) -> dict[str, Any]:
    """Write the displacement field and its inverse to the new folder `out`, and return their quality."""
    with new_folder(Path(out)) as folder:
        request = Request(dixon_will_do=True)
        exams = [read_exam(Path(each), within(progress, 0, 0.1), request) for each in (fixed, moving)]
        if not all(exam.stations or {"water", "fat"} <= set(exam.contrasts) for exam in exams):
            raise InputError("Registration needs DWI, or Dixon water and fat.", "Export both images of the Dixon pair.")
        progress(0.1, "Finding the bodies")
        model = None
        if all(exam.stations for exam in exams):
            from wbdwi.models.inference import Segmenter

            model = Segmenter(BUNDLED_SKELETON_MODEL)
        (fixed_images, fixed_body), (moving_images, moving_body) = (_seen(exam, model) for exam in exams)
        progress(0.4, "Registering")
        from wbdwi.analysis.registration.bodies import register_bodies  # with torch, after the checks above
        from wbdwi.analysis.registration.transform import positions

        found = register_bodies(pyramid_of(fixed_body), pyramid_of(moving_body))
        if failure := found.quality.failure:
            raise InputError(f"The registration failed: {failure}.", "Give exams that show the same part of the trunk.")

        progress(0.85, "Writing the transform")
        grid, moving_grid = (next(iter(each.values())).grid for each in (fixed_images, moving_images))
        inverse = found.transform.inverse(moving_grid)
        for name, transform, on in (("displacement", found.transform, grid), ("inverse", inverse, inverse.knots)):
            write_displacement(transform.on(on).sub_(positions(on)).numpy(), on, folder / f"{name}.nrrd")
        shown = next((name for name in fixed_images if name in moving_images), next(iter(moving_images)))
        write_volume(found.transform.pulled(moving_images[shown], grid, fill=0), folder / "moving.nrrd")
        write_volume(fixed_images.get(shown, next(iter(fixed_images.values()))), folder / "fixed.nrrd")
        content = {"format": 1, "version": VERSION, "simulated": any(exam.simulated for exam in exams)}
        content |= {"channels": sorted(fixed_body.keys() & moving_body.keys()), **asdict(found.quality)}
        write_json(folder / "registration.json", content)
    progress(1, "Done")
    return content


def _seen(exam: Exam, model: "Segmenter | None") -> tuple[dict[str, Volume], dict[str, Volume]]:
    """Images to look at, and the physique."""
    if exam.stations:
        computed = compute_maps(exam, MapSettings())
        images = {name: computed.volumes[name] for name in ("water", "s0") if name in computed.volumes}
        said = Scan(computed.volumes, computed.provenance).seen_by(model) if model else None
        body = physique_of(computed.volumes, said)
    else:
        dixon = compose(list(map(_without_swaps, exam.dixon)), shift=False).images
        images, body = {"water": dixon["water"]}, physique(*dixon_channels(dixon["water"], dixon["fat"]))
    return {name: each.with_array(np.nan_to_num(each.array)) for name, each in images.items()}, body


def _without_swaps(station: Station[str]) -> Station[str]:
    """Searching every slice takes as long as registering, so a few are screened first."""
    grid = station.grid
    few = grid.with_spacing(np.maximum(grid.spacing_mm, (_SCREENING_MM, 0, 0)))
    slices = np.rint(grid.to_index(few.to_patient(np.outer(range(few.shape[0]), (1, 0, 0))))[:, 0]).astype(int)
    screened = find_swaps(*(Volume(station.images[name].array[slices], few) for name in ("water", "fat")))
    return repair_swaps(station, 0)[0] if screened.swapped.any() else station
