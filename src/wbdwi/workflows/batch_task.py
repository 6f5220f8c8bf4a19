"""What a batch does for one exam, in that exam's own process."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Notice, Request
from wbdwi.formats.case import RESULTS, Case, OtherExamError
from wbdwi.formats.cohort import Cohort, Record, is_cohort
from wbdwi.formats.exam_finder import FoundExam, stamp
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.privacy import files_at, without_file_names
from wbdwi.workflows.export import export
from wbdwi.workflows.frontal import thumbnail
from wbdwi.workflows.isolation import Failure
from wbdwi.workflows.review import Review
from wbdwi.workflows.stats import stats

_OUR_MASK_NAME = re.compile(r"(lesions|skeleton|marrow)(\.seg)?(\.(nrrd|nii|nii\.gz|dcm|mha|hdr))?", re.IGNORECASE)


def job_function(job: str) -> Callable[..., Any]:
    return getattr(import_module(f"wbdwi.workflows.{job}"), job)


def case_stamp(case: Case) -> str:
    in_folders = [
        path for path in case.edits.folder.glob("*/**/*") if "replaced" not in path.relative_to(case.folder).parts
    ]
    return stamp(
        [case.folder / RESULTS, *case.edits.folder.glob("*"), *in_folders, *case.overwritten_masks()], case.folder
    )


def fingerprints_of(root: Path, exam: FoundExam, job: str, options: dict[str, Any]) -> list[str]:
    """Those that a case of this exam may have: as it is, and from before its DWI was added."""
    chosen: dict[str, Any] = {key: options.get(key) for key in ("study", "acquisition", "b_values", "contrast")}
    with _gathered(root, exam) as folder:
        found = read_exam(folder, request=Request(**chosen, for_marrow=job == "marrow"))
    return [found.fingerprint(), *([found.fingerprint_without_dwi()] if found.dixon else [])]


@contextmanager
def _gathered(root: Path, exam: FoundExam) -> Iterator[Path]:
    """A folder with this exam's files alone, since other exams may lie among them."""
    if not exam.files:
        yield root / exam.path
        return
    place: Callable[[Path, Path], object] = os.symlink if os.name == "posix" else shutil.copyfile
    # Only sidecars that BIDS images inherit lie above their exam's folder.
    top = exam.path if all(Path(file).is_relative_to(exam.path) for file in exam.files) else Path()
    with tempfile.TemporaryDirectory() as folder:
        for file in exam.files:
            target = folder / Path(file).relative_to(top)
            target.parent.mkdir(parents=True, exist_ok=True)
            (root / file).stat()  # the reader would pass over a link to nothing
            place(root / file, target)
        yield folder / exam.path.relative_to(top)


@dataclass(frozen=True)
class Task:
    root: Path
    exam: FoundExam
    cohort: Cohort
    name: str
    inputs: str
    job: str
    options: dict[str, Any]
    with_dicom: bool
    is_computed: bool  # so only its statistics and export are to be brought up to date

    def __call__(self) -> Record:
        if not (is_cohort(self.cohort.folder) and self.root.is_dir()):
            raise OSError("The worker does not see the root and the output folder under the same paths")
        case = self.cohort.case(self.name)
        case.clear_up()
        shutil.rmtree(self.cohort.dicom_folder(self.name), ignore_errors=True)  # it may be of other masks
        if self.is_computed:
            stats(case.folder)
        else:
            with _gathered(self.root, self.exam) as exam:
                self._compute(exam, case)
        warnings = [asdict(notice) for notice in self._export(case)]
        mip = thumbnail(Review.read(case, needs_dwi=False))
        return Record(self.inputs, case_stamp(case), True, self.with_dicom, mip=mip, warnings=warnings)

    def record_of(self, failure: Failure) -> Record:
        case = self.cohort.case(self.name)
        readers = [path for path in case.edits.folder.rglob("*") if not _OUR_MASK_NAME.fullmatch(path.name)]
        files = list(map(Path, self.exam.files)) or files_at(self.root / self.exam.path)
        message = without_file_names(f"{failure.cause} {failure.remedy}", files + readers)
        return Record(self.inputs, case_stamp(case), self.is_computed, self.with_dicom, message, failure.is_refusal)

    def _compute(self, exam: Path, case: Case) -> None:
        """The job itself finds out whether the exam's images have changed."""
        run = partial(job_function(self.job), exam, case.folder, **self.options)
        try:
            run()
            return
        except OtherExamError:
            self.cohort.set_aside(self.name)
        run()

    def _export(self, case: Case) -> list[Notice]:
        try:
            if self.with_dicom:
                export(case.folder, dicom=self.cohort.dicom_folder(self.name))
        except InputError as error:
            return [Notice("dicom-not-exported", error.cause)]
        return []
