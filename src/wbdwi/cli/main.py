"""Running one command and turning its outcome into text and an exit status."""

import io
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from wbdwi.cli import summaries
from wbdwi.cli.jobs import call, spare_garbage_collection
from wbdwi.cli.parser import parse
from wbdwi.core.errors import InputError
from wbdwi.core.failures import EXPECTED, explain
from wbdwi.core.progress import Progress, silent

DONE, FAILED, REFUSED = 0, 1, 2


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows lacks most of the letters of a path
    options = parse(arguments)
    if arguments is None:
        spare_garbage_collection()
    try:
        return _run(options.pop("command"), options)
    except EXPECTED as error:
        print("wbdwi: {}\n{}".format(*explain(error)), file=sys.stderr)
        return REFUSED if isinstance(error, InputError) else FAILED
    except KeyboardInterrupt:
        print("wbdwi: Stopped.", file=sys.stderr)
        return FAILED


def _run(command: str, options: dict[str, Any]) -> int:
    as_json = options.pop("json", command in ("evaluate", "audit", "experiment"))
    with nullcontext(silent) if command == "doctor" else _progress_bar() as progress:  # tqdm may be what is missing
        outcome = call(command, options, progress)
    if as_json:
        print(json.dumps(outcome, indent=2))
    elif command == "inspect":
        print(summaries.exam(outcome))
    elif command == "compare":
        for warning in outcome["warnings"]:
            print("Warning ({code}): {message}".format(**warning), file=sys.stderr)
        print(summaries.comparison(outcome), f"Report:     {options['out'] / 'comparison.html'}", sep="\n")
    elif command == "register":
        print(summaries.registration(outcome), f"Written to {options['out']}", sep="\n")
    elif command.startswith("atlas-"):
        print(summaries.atlas(outcome), *[f"Written to {options['out']}"] if "out" in options else [], sep="\n")
    elif command == "assess":
        print(summaries.assessments(outcome))
    elif command == "batch":
        print(summaries.cohort(outcome))
    elif command == "doctor":
        print(summaries.diagnosis(outcome))
    elif command in ("demo", "maps", "analyze", "marrow", "stats", "export"):
        for notice in outcome.warnings:
            print(f"Warning ({notice.code}): {notice.message}", file=sys.stderr)
        if command == "export" and "dicom" in options:
            print(f"DICOM:      {options['dicom']}")
        print(summaries.results(outcome))
    else:
        if command == "train" and "cases" in outcome.scores:
            print(summaries.learning(outcome.scores["cases"]))
        print(f"Written to {options['out']}")
    return FAILED if command == "doctor" and not outcome["ok"] else DONE


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line for each step and each tenth of the job."""
    from tqdm import tqdm

    logged: set[tuple[str, int]] = set()
    layout = "{percentage:3.0f}% |{bar:25}| {elapsed} {desc}"
    with tqdm(total=1, bar_format=layout, leave=False, disable=None, miniters=0) as bar:

        def show(fraction: float, step: str) -> None:
            stage = (step.partition(",")[0], int(fraction * 10))
            if not bar.disable:
                bar.update(fraction - bar.n)
                bar.set_description_str(step, refresh=stage not in logged)
            elif stage not in logged:
                print(f"{fraction:4.0%} {step}", file=sys.stderr, flush=True)
            logged.add(stage)

        yield show
