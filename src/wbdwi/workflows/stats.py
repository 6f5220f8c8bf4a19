"""`stats`: statistics and report again, from a case's current masks."""

from os import PathLike
from pathlib import Path

from wbdwi.core.progress import Progress, silent, within
from wbdwi.formats.case import Case
from wbdwi.workflows.results import Results, write_results
from wbdwi.workflows.review import Review


def stats(case: str | PathLike[str], *, progress: Progress = silent) -> Results:
    """Recompute `results.json`, `lesions.csv` and the report. A mask in `edited/` wins over the one in `auto/`."""
    progress(0, "Reading the case")
    stored = Case.open(Path(case))
    with stored.staged() as staging:
        review = Review.read(stored, needs_dwi=False)
        return write_results(staging, review, stored.folder, within(progress, 0.3, 1))
