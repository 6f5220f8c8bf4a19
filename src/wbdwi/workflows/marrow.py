"""`marrow`: from Dixon images to a marrow mask, its uncertainty, and its volume and fat fraction."""

import shutil
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wbdwi.analysis.marrow import MARROW_THRESHOLD, doubt_about_marrow, exclude_fatty_muscle, prepare_dixon
from wbdwi.analysis.skeleton import skeleton_at
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Request
from wbdwi.core.planes import PLANES, plane_of
from wbdwi.core.progress import Progress, silent, within
from wbdwi.core.version import VERSION
from wbdwi.core.volume import Volume
from wbdwi.formats.case import IDENTITY, Case
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.segmentations import MARROW
from wbdwi.models.card import BUNDLED_MARROW_MODEL, read_card, weights_digest
from wbdwi.workflows.dixon_changes import DIGEST, DixonCheck, refuse_mask_of_other_images
from wbdwi.workflows.inspect import describe_exam
from wbdwi.workflows.marrow_review import DROPPED_MARROW, MarrowReview, is_marrow_file
from wbdwi.workflows.results import Results, write_results
from wbdwi.workflows.review import Review

_NOISY_MAPS = ("image", "fat_fraction")  # slow to compress
_IMAGE_TITLES = {"water": "water", "fat": "fat", "in": "in phase", "opp": "opposed phase"}


def marrow(
    exam: str | PathLike[str],
    out: str | PathLike[str],
    *,
    study: int | None = None,
    acquisition: int | None = None,
    b_values: list[float] | None = None,
    contrast: str | None = None,
    model: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Results:
    """Segment marrow into the case folder `out`, beside any analysis of the exam's DWI. `out/edited` wins.

    Corrections that were made in Slicer are applied again, over what is found now.
    """
    model_folder = BUNDLED_MARROW_MODEL if model is None else Path(model)
    card = read_card(model_folder, MARROW)
    request = Request(study, acquisition, b_values, contrast, for_marrow=True)
    found, case = read_exam(Path(exam), within(progress, 0, 0.1), request), Case(Path(out))
    fingerprint, identity = found.fingerprint(), found.identity
    described, stations = describe_exam(found, file_names=False), len(found.dixon)
    notices = [notice for notice in found.notices if notice.code in ("dwi-unusable", "damaged-file")]

    with case.staged() as staging:
        earlier = case.provenance_for(found, fingerprint)
        has_dwi_maps = earlier is not None and "maps" in earlier and case.is_complete
        refuse_mask_of_other_images(case, earlier or {}, digest := found.dixon_digest)
        if earlier and has_dwi_maps:
            earlier = DixonCheck(Path(exam), request, found).without_outdated_maps(earlier)
        progress(0.1, "Composing the Dixon images")
        plane = plane_of(found.dixon[0].grid)
        dixon = prepare_dixon(found.dixon, is_axial=plane == "axial")
        del found  # gigabytes, for a whole body
        if not any(image.array.max() > 0 for image in dixon.images.values()):
            raise InputError("The Dixon images are blank.", "Export them again.")
        body = dixon.images.get("water") or next(iter(dixon.images.values()))
        grid = body.grid
        edited = case.read_edited_masks(grid, (MARROW,), identity=identity, image=body)
        correction = case.edits.read_corrections(edited).get(MARROW)
        from wbdwi.models.marrow_inference import MarrowSegmenter  # torch takes seconds to load

        segmenter = MarrowSegmenter(model_folder)
        said = segmenter.predict(dixon.images, within(progress, 0.2, 0.8), plane)

        progress(0.8, "Writing maps and masks")
        probability, shown = said.maps["probability"], said.contrasts[0]
        maps = said.maps | {"image": dixon.images[shown]}
        notices += dixon.notices
        if dixon.fat_fraction:
            maps["fat_fraction"] = dixon.fat_fraction
            if plane != "axial":
                muscle = segmenter.muscle_in_sum(dixon.images, plane)
                notices += exclude_fatty_muscle(dixon.fat_fraction, muscle, PLANES[plane][0])
        automatic = probability.with_array(probability.array >= MARROW_THRESHOLD)
        _write_images(staging, maps, automatic, as_the_cases_fat_fraction=not has_dwi_maps)
        if correction is not None:
            cut = skeleton_at(probability, correction.threshold or MARROW_THRESHOLD)
            edited[MARROW] = correction.applied_to(cut).mask()
        record = {
            "version": VERSION,
            "model": {"name": card.name, "trained_on": card.trained_on, "sha256": weights_digest(model_folder)},
            "uncertainty": card.architecture.uncertainty,
            "passes": segmenter.passes,
            "threshold": MARROW_THRESHOLD,
            "contrasts": list(said.contrasts),
            "contrast": contrast,
            DIGEST: digest,
            "image": _IMAGE_TITLES[shown],
            "plane": plane,
            "stations": stations,
            "spacing_mm": np.round(grid.spacing_mm[::-1], 4).tolist(),
            "doubt": doubt_about_marrow(probability, said.muscle),
            "warnings": [asdict(notice) for notice in notices],
        }
        provenance: dict[str, Any] = {"fingerprint": fingerprint, "exam": described}
        if earlier and has_dwi_maps:
            provenance = earlier | {"files": [path for path in earlier["files"] if not is_marrow_file(path)]}
        provenance |= {MARROW: record}
        provenance.pop(DROPPED_MARROW, None)
        staging.write_provenance(provenance)
        staging.write_json(IDENTITY, asdict(identity))
        if correction is not None:  # after the provenance, which would list it as computed
            staging.edits.write(MARROW, edited[MARROW], correction)

        review = Review.read(case, with_marrow=False) if has_dwi_maps else Review(provenance, identity, {}, {}, {})
        own = MarrowReview(record, maps, automatic, edited.get(MARROW), correction)
        kept = {name: each for name, each in review.maps.items() if f"maps/{name}.nrrd" in provenance.get("files", ())}
        review = replace(
            review, provenance=provenance, identity=identity, maps=kept, marrow=own, in_edited=case.edits.names()
        )
        return write_results(staging, review, case.folder, within(progress, 0.9, 1))


def _write_images(staging: Case, maps: dict[str, Volume], mask: Volume, *, as_the_cases_fat_fraction: bool) -> None:
    """`fat_fraction.nrrd` is on the DWI's grid once the case has one, and until then on this."""
    for name, volume in maps.items():
        staging.write_map(f"marrow_{name}", volume, compress=name not in _NOISY_MAPS)
    staging.write_automatic_mask(MARROW, mask)
    if as_the_cases_fat_fraction and "fat_fraction" in maps:
        shutil.copyfile(staging.map_path("marrow_fat_fraction"), staging.map_path("fat_fraction"))
