"""Runs one job for the Slicer extension: `python -m wbdwi.cli.worker FOLDER`.

The job is in `FOLDER/job.json`; process id, progress and outcome go to `FOLDER/messages.jsonl`. So no path that may
name a patient stands on a command line. Temporary files go there too, for the caller to clear after a kill.
"""

import json
import os
import shutil
import sys
import tempfile
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wbdwi.cli.jobs import call, spare_garbage_collection
from wbdwi.core.errors import ChoiceError
from wbdwi.core.failures import EXPECTED, explain

JOB, MESSAGES = "job.json", "messages.jsonl"


def main(folder: Path) -> None:
    with (folder / MESSAGES).open("a", encoding="utf-8", buffering=1) as messages:

        def say(**message: Any) -> None:
            messages.write(json.dumps(message) + "\n")

        # The id goes out before the job is read: a caller that withdraws the job and then sees no id has stopped it.
        say(pid=os.getpid())
        job = json.loads((folder / JOB).read_bytes())
        tempfile.tempdir = str(folder)
        try:
            options = job["options"]
            if isinstance(options.get("exam"), list):
                options["exam"] = _gathered(options["exam"], folder / "exam")
            outcome = call(job["command"], options, lambda *progress: say(progress=progress))
            if job["command"] == "train":
                outcome = asdict(outcome)
            say(outcome=outcome if isinstance(outcome, dict) else getattr(outcome, "content", {}))
        except Exception as error:
            where = "" if isinstance(error, EXPECTED) else "".join(traceback.format_tb(error.__traceback__))
            option, choices = (error.option, error.choices) if isinstance(error, ChoiceError) else (None, [])
            say(failure=explain(error), option=option, choices=choices, traceback=where)


def _gathered(files: list[str], folder: Path) -> Path:
    """Slicer's DICOM database knows a study as a list of files, which may lie anywhere."""
    folder.mkdir()
    for number, file in enumerate(files):
        shutil.copyfile(file, folder / f"{number}.dcm")
    return folder


if __name__ == "__main__":
    spare_garbage_collection()
    main(Path(sys.argv[1]))
