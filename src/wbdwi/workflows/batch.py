"""`batch`: one job on every exam under a folder."""

import hashlib
import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import wbdwi
from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, silent
from wbdwi.core.version import VERSION
from wbdwi.formats.cohort import INDEX, TABLE, Cohort, Record
from wbdwi.formats.exam_finder import FoundExam, find_exams, stamp
from wbdwi.workflows.batch_names import name_cases
from wbdwi.workflows.batch_task import Task, case_stamp, fingerprints_of, job_function
from wbdwi.workflows.cohort_tables import write_cohort
from wbdwi.workflows.isolation import Failure
from wbdwi.workflows.spreading import Spreading


def batch(
    root: str | PathLike[str],
    out: str | PathLike[str],
    *,
    job: str = "analyze",
    dicom: bool = False,
    retry: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout_minutes: float = Spreading.timeout_minutes,
    progress: Progress = silent,
    **options: Any,
) -> dict[str, Any]:
    """Run `job`, with `options`, on each exam that `out` does not hold yet, and write the cohort's table and index.

    An exam that fails is listed, and stops no other. A refused one is tried again if it changes, or with `retry`.
    """
    spreading = Spreading(scheduler, workers, timeout_minutes)
    options, settings = _checked(job, options)
    root, out = Path(root).resolve(), Path(out).resolve()
    if root.is_relative_to(out):
        raise InputError("The output folder is the root, or holds it.", "Choose a folder beside or inside the root.")
    exams = [exam for exam in find_exams(root, progress) if exam.files or not out.is_relative_to(root / exam.path)]
    if not exams:
        raise InputError("No exam was found under the root.", "Give a folder of DICOM studies, zips or image folders.")
    cohort = Cohort.open_or_start(out)

    def read_fingerprints(changed: Mapping[str, FoundExam]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}

        def keep(place: str, outcome: list[str] | Failure) -> None:
            found[place] = [] if isinstance(outcome, Failure) else outcome
            progress(0, f"Matching changed exams with their cases, {len(found)} of {len(changed)}")

        spreading.run({key: partial(fingerprints_of, root, e, job, options) for key, e in changed.items()}, keep)
        return dict(sorted(found.items()))

    named = name_cases(cohort, root, exams, read_fingerprints)
    files = {name: exam.stamp(root) for name, exam in named.items()}
    tasks = {}
    for name, exam in named.items():
        inputs, record, case = _inputs(files[name], settings), cohort.read_record(name), cohort.case(name)
        is_current = (record.inputs, record.case_stamp) == (inputs, case_stamp(case))
        is_settled = (record.is_refusal and not retry) if record.failure else record.with_dicom >= dicom
        if not (is_current and is_settled):
            is_computed = record.inputs == inputs and record.is_computed and case.is_complete and not record.failure
            tasks[name] = Task(root, exam, cohort, name, inputs, job, options, dicom, is_computed)
            if not is_computed:
                cohort.write_record(name, Record())  # so that a run cut short leaves no claim on a changed case
        elif not record.files:  # a record of version 0.1
            cohort.write_record(name, replace(record, files=files[name]))
    waiting = set(tasks)

    def done(name: str, outcome: Record | Failure) -> None:
        waiting.discard(name)
        record = tasks[name].record_of(outcome) if isinstance(outcome, Failure) else outcome
        cohort.write_record(name, replace(record, files=files[name]))
        progress(1 - len(waiting) / len(tasks), f"{name} {'failed' if isinstance(outcome, Failure) else 'done'}")

    progress(0, f"{len(exams)} exams found; {len(tasks)} to run")
    spreading.run(tasks, done)
    failures = write_cohort(cohort, named)
    if len(failures) == len(exams):
        raise InputError(f"No exam gave a result. One of them: {next(iter(failures.values()))}", f"See {INDEX}.")
    paths = {"table": str(out / TABLE), "index": str(out / INDEX)}
    return {"exams": len(exams), "run": len(tasks), "failures": failures, **paths}


def _checked(job: str, options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The options with absolute paths, and a text that changes with anything that they would change."""
    if job not in wbdwi.EXAM_JOBS:
        raise InputError(f"A batch has no job named {job!r}.", f"Choose from {', '.join(wbdwi.EXAM_JOBS)}.")
    signature = inspect.signature(job_function(job))
    try:
        bound = signature.bind("exam", "out", **options)
    except TypeError as error:
        raise InputError(f"`{job}` {error}.", f"See `wbdwi {job} --help`.") from error
    bound.apply_defaults()
    settings = {name: value for name, value in bound.arguments.items() if name != "progress"}
    options = dict(options)
    for name, value in options.items():
        if value is not None and "PathLike" in str(signature.parameters[name].annotation):
            options[name] = folder = Path(value).resolve()
            if not folder.exists():
                raise InputError(f"The path given as {name} does not exist.", "Check its spelling.")
            settings[name] = stamp(folder.rglob("*"), folder)
    return options, repr((VERSION, job, sorted((name, _plain(value)) for name, value in settings.items())))


def _plain(value: Any) -> Any:
    """So that 3 and 3.0, or a list and a tuple, are the same setting."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return float(value) if isinstance(value, int) else value


def _inputs(files: str, settings: str) -> str:
    return hashlib.sha256(f"{files} {settings}".encode()).hexdigest()
