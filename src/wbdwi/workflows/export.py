"""`export`: a case's numbers, report and masks, in a folder to hand on or as DICOM."""

import errno
import shutil
import tempfile
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from wbdwi.core.atomic import new_folder
from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, silent, within
from wbdwi.formats.case import CANDIDATE_TABLE, LESION_TABLE, REPORT, RESULTS, Case
from wbdwi.formats.images import write_volume
from wbdwi.formats.segmentations import MARROW, write_mask
from wbdwi.formats.tables import write_table
from wbdwi.workflows.results import Results, write_results
from wbdwi.workflows.review import Review, summary

_MARROW_MAPS = [f"marrow_{name}" for name in ("probability", "uncertainty", "aleatoric", "epistemic", "fat_fraction")]


def export(
    case: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    dicom: str | PathLike[str] | None = None,
    signed_by: str | None = None,
    organization: str | None = None,
    progress: Progress = silent,
) -> Results:
    """Do what `stats` does, and put the outcome with its masks in new folders: as files in `out`, as DICOM in `dicom`.

    The DICOM report is unverified unless `signed_by` and `organization` name the reader who has checked the masks.
    """
    if (out and Path(out).resolve()) == (dicom and Path(dicom).resolve()) or not (out or dicom):
        raise InputError("Each kind of export needs a folder of its own.", "Give --out DIR, --dicom DIR, or both.")
    if not dicom and (signed_by or organization):
        raise InputError("Only a DICOM export can be signed off.", "Give --dicom DIR too.")
    progress(0, "Reading the case")
    stored = Case.open(Path(case))
    with ExitStack() as stack:
        staging = _staging_for(stored, stack)
        review = Review.read(stored, needs_dwi=bool(dicom))
        if dicom:
            from wbdwi.workflows.dicom_export import DicomExport  # highdicom takes a second to load

            dicom_export = DicomExport(stored, review, signed_by, organization)
        folder, dicom_folder = (stack.enter_context(new_folder(Path(each))) if each else None for each in (out, dicom))
        results = write_results(staging, review, Path(out or case), within(progress, 0.1, 0.5))
        if folder:
            progress(0.5, "Writing masks")
            _write_files(folder, staging, review, results)
            for name in _MARROW_MAPS if review.marrow else ():
                if stored.has_map(name):
                    shutil.copyfile(stored.map_path(name), folder / stored.map_path(name).name)
        if dicom_folder:
            dicom_export.write(dicom_folder, results.content, within(progress, 0.6, 1))
    return results


def _staging_for(case: Case, stack: ExitStack) -> Case:
    """A read-only case is exported without being brought up to date."""
    try:
        return stack.enter_context(case.staged())
    except InputError as error:
        if getattr(error.__cause__, "errno", None) not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        return Case(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wbdwi-"))))


def _write_files(folder: Path, staging: Case, review: Review, results: Results) -> None:
    for name in (RESULTS, REPORT, LESION_TABLE, CANDIDATE_TABLE):
        if (staging.folder / name).exists():
            shutil.copyfile(staging.folder / name, folder / name)
    row = summary(results.content)
    write_table(folder / "summary.csv", list(row), [row])
    marrow = {MARROW: review.marrow.mask} if review.marrow and review.marrow.mask else {}
    for name, mask in (review.masks | marrow).items():
        write_mask(mask, name, folder / f"{name}.seg.nrrd")
        write_volume(mask, folder / f"{name}.nii.gz", compress=True)
