"""`atlas weak-labels`: soft skeleton labels for exams that nobody has outlined."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from wbdwi.analysis.skeleton import rounded, uncertainty
from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, silent, within
from wbdwi.core.volume import Volume
from wbdwi.formats.atlas import Atlas
from wbdwi.formats.case import Case, find_cases
from wbdwi.formats.exam_reader import read_exam
from wbdwi.models.card import BUNDLED_SKELETON_MODEL
from wbdwi.workflows.labelled_cases import WEAK_LABELS
from wbdwi.workflows.maps import MapSettings, maps
from wbdwi.workflows.scans import Scan, physique_of


def atlas_weak_labels(
    sources: Sequence[str | PathLike[str]],
    *,
    out: str | PathLike[str] | None = None,
    skeleton_atlas: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Label the cases under `sources`. With `out`, the sources are exams, and each first gets a case there."""
    atlas = Atlas.open(Path(skeleton_atlas), "skeleton") if skeleton_atlas else None
    paths = list(map(Path, [sources] if isinstance(sources, str | PathLike) else sources))
    if out:
        progress(0, "Computing maps")
        paths = [maps(path, Path(out, read_exam(path).fingerprint()[:12])).case for path in paths]
    if not (cases := find_cases(paths)):
        raise InputError("No case was found there.", "Give cases, or folders of them; or give exams, and --out.")
    from wbdwi.models.inference import Segmenter  # with torch, after the checks above
    from wbdwi.workflows.skeleton_atlas import atlas_skeleton

    model, left_out = Segmenter(BUNDLED_SKELETON_MODEL), []
    for number, case in enumerate(cases):
        part = within(progress, number / len(cases), (number + 1) / len(cases))
        try:
            scan = Scan.read(case.folder, MapSettings())
            said = scan.seen_by(model)
            found = atlas_skeleton(physique_of(scan.maps, said), said.probability("skeleton"), atlas, part)
            if found.doubt:
                raise InputError(f"It has no labels, since {found.doubt}.", "Check what the exam covers.")
            _write(case, rounded(found.probability))
        except InputError as error:
            left_out.append({"exam": case.read_provenance()["fingerprint"][:12], "reason": error.cause})
    if len(left_out) == len(cases):
        raise InputError(f"No case could be labelled. The first: {left_out[0]['reason']}", "Give DWI of the trunk.")
    progress(1, "Done")
    return {"labelled": len(cases) - len(left_out), "left_out": left_out}


def _write(case: Case, labels: Volume) -> None:
    with case.staged() as staging:
        staging.write_map(WEAK_LABELS, labels, compress=True)
        staging.write_map(f"{WEAK_LABELS}_uncertainty", uncertainty(labels), compress=True)
