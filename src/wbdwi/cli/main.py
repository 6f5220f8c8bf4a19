"""Running one command and turning its outcome into text and an exit status."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import wbdwi
from wbdwi.cli import summaries
from wbdwi.cli.parser import build_parser
from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress

DONE, FAILED, REFUSED = 0, 1, 2


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(arguments))
    try:
        _run(options.pop("command"), options)
    except InputError as error:
        print(f"wbdwi: {error.cause}\n{error.remedy}", file=sys.stderr)
        return REFUSED
    except OSError as error:  # its file name is left out, since paths often name patients
        print(f"wbdwi: {error.strerror or error}.\nCheck permissions and free disk space.", file=sys.stderr)
        return FAILED
    except MemoryError:
        print("wbdwi: Out of memory.\nClose other programs, or use a larger machine.", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("wbdwi: Stopped.", file=sys.stderr)
        return FAILED
    return DONE


def _run(command: str, options: dict[str, Any]) -> None:
    as_json = options.pop("json", command == "evaluate")
    if command == "simulate":
        given = [field.name for field in fields(wbdwi.Protocol) if field.name in options]
        options["protocol"] = wbdwi.Protocol(**{name: options.pop(name) for name in given})
    with _progress_bar() as progress:
        outcome = getattr(wbdwi, command.replace("-", "_"))(**options, progress=progress)
    if as_json:
        print(json.dumps(outcome, indent=2))
    elif command == "inspect":
        print(summaries.exam(outcome))
    elif command in ("demo", "maps", "analyze", "stats"):
        for notice in outcome.warnings:
            print(f"Warning ({notice.code}): {notice.message}", file=sys.stderr)
        print(summaries.results(outcome))
    else:
        print(f"Written to {options['out']}")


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
