"""Kills each command at random moments, then gives it a full disk, a read-only folder and a rival. Needs Linux.

python Testing/benchmarks/interruptions.py [--kills N] [COMMAND ...]

After each, its output must be as it was before or as an undisturbed run leaves it; and a last run must give the latter.
"""

import argparse
import ctypes
import hashlib
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1]))

import wbdwi
from support.people import write_participants
from wbdwi.cli.main import main
from wbdwi.core.atomic import staging_in
from wbdwi.formats.case import Case

SMALL = "--b-values 50 900 --stations 1 --slices 32 --rows 96 --columns 128 --pixel-mm 3.2 --dixon --site 3"
VOLUNTEERS = 3
ON_A_CASE = {  # which has an analysis, marrow and a corrected mask
    "analyze": "analyze first/exam --out out --lesion-threshold 4",
    "marrow": "marrow first/exam --out out",
    "stats": "stats out",
    "assess": "assess later out --region pelvis --category 2 --same-patient",
    "weak-labels": "atlas weak-labels out",
}
INTO_A_NEW_FOLDER = {
    "maps": "maps first/exam --out out",
    "export": "export case --out out",
    "dicom": "export case --dicom out",
    "compare": "compare case later --out out --same-patient",
    "register": "register first/exam second/exam --out out",
    "atlas": "atlas build table.csv --out out",
    "atlas-stats": "atlas stats table.csv --atlas atlas --out out",
    "simulate": f"simulate --out out {SMALL}",
    "train": "train --cases case later --out out --steps 2",
}
INDEXES = ("results.json", "comparison.json", "registration.json", "atlas.json", "statistics.json", "card.json")


def started(command, prepare=lambda: None):
    """Forked, so that kills fall on the job's work and not on its imports."""

    def run():
        os.setsid()
        prepare()
        try:
            with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
                os._exit(main(command.split()))
        except Exception:
            traceback.print_exc()
            os._exit(99)

    (job := multiprocessing.get_context("fork").Process(target=run)).start()
    return job


def status_of(command, prepare=lambda: None):
    (job := started(command, prepare)).join()
    return job.exitcode


def give_up_privileges():
    """Root may otherwise write to any folder."""
    version_and_process = (ctypes.c_uint32 * 2)(0x20080522, 0)
    assert ctypes.CDLL(None).capset(version_and_process, (ctypes.c_uint32 * 6)()) == 0


def content(out=Path("out")):
    """DICOM files get new identifiers each time, and a checkpoint is no result."""
    files = (path for path in out.rglob("*") if path.is_file() and path.suffix != ".pt")
    shown = (path for path in files if not any(part.startswith(".") for part in path.parts))
    return {path: path.suffix == ".dcm" or hashlib.sha256(path.read_bytes()).digest() for path in shown}


def prepare_inputs():
    steps = [f"simulate --out {name} --seed {seed} {SMALL}" for seed, name in enumerate(("first", "second"), 50)]
    steps += ["analyze first/exam --out case", "marrow first/exam --out case", "analyze second/exam --out later"]
    steps += [f"simulate --out well{seed} --seed {seed} --lesions 0 {SMALL}" for seed in range(VOLUNTEERS)]
    write_participants(Path("table.csv"), [f"well{seed}/exam" for seed in range(VOLUNTEERS)], age=range(30, 60, 10))
    for step in (*steps, "atlas build table.csv --out atlas"):
        assert status_of(step) == 0, step
    for exam, case in (("first", "case"), ("second", "later")):
        for name in ("skeleton", "lesions"):
            shutil.copy(Path(exam, "truth", f"{name}.seg.nrrd"), Path(case, "edited"))


def disturb(command, is_on_a_case, kills, rng):
    def reset():
        shutil.rmtree("out", ignore_errors=True)
        return shutil.copytree("case", "out") if is_on_a_case else Path("out").mkdir()

    reset()
    before, start = content(), time.monotonic()
    assert status_of(command) == 0
    seconds, after = time.monotonic() - start, content()

    def check(*allowed):
        if content() not in allowed and Path("out", ".finished").exists():
            assert is_on_a_case or not any(Path("out", name).exists() for name in INDEXES)
            Case(Path("out")).clear_up()
        assert content() in allowed

    reset()
    landed = 0
    while landed < kills:
        (job := started(command)).join(rng.uniform(0.01, seconds))
        with suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)
        job.join()
        landed += job.exitcode == -signal.SIGKILL
        check(before, after)
        if content() != before:
            reset()

    assert status_of(command, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))) in (1, 2)
    Path("out").chmod(0o555)
    assert status_of(command, give_up_privileges) == 2
    Path("out").chmod(0o755)
    with staging_in(Path("out")):
        assert status_of(command) == 2
    check(before)
    assert status_of(command) == 0
    check(after)
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="COMMAND", default=[*ON_A_CASE, *INTO_A_NEW_FOLDER])
    parser.add_argument("--kills", type=int, default=20)
    given = parser.parse_args()
    for name in wbdwi.__all__:
        getattr(wbdwi, name)
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(temporary)
        prepare_inputs()
        for name in given.names:
            took = disturb((ON_A_CASE | INTO_A_NEW_FOLDER)[name], name in ON_A_CASE, given.kills, Random(name))
            print(f"{name}: {given.kills} kills in {took:.1f} s, full disk, read-only, rival: sound", flush=True)
