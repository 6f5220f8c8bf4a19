"""Times each job on one station and on the reference exam, beside the published recipe, on an idle Linux machine.

python Testing/benchmarks/speed.py [--large]

`--large` times an exam of ten times the voxels instead, which needs 13 GB each of memory and disk.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.processes import measure

EXAMS = {"One station": "--stations 1", "Reference exam": "--stations 5"}
LARGE = {"Ten times": "--stations 5 --slices 88 --overlap 8 --slice-mm 2.5 --rows 464 --columns 572 --pixel-mm 0.75"}
JOBS = (
    "inspect {exam}",
    "maps {exam} --out {out}",
    "stats {case}",
    "export {case} --out {out}",
    "export {case} --dicom {out}",
    "compare {case} {later} --out {out} --same-patient",
    "register {exam} {other} --out {out}",
    "analyze {exam} --out {out} --skeleton atlas",
)
AGAIN = """
import shutil, sys, time
from wbdwi.cli.jobs import call
from wbdwi.cli.parser import parse
from wbdwi.core.progress import silent
options = parse(sys.argv[2:])
command = options.pop("command")
options.pop("json", None)
for _ in range(2):
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    start = time.perf_counter()
    call(command, options, silent)
print(time.perf_counter() - start)
"""
INFERENCE = """
import sys, time
from pathlib import Path
from wbdwi.formats.case import Case
from wbdwi.models import card, inference
if sys.argv[2] == "fp32":
    inference.has_fast_bf16 = lambda device: False
maps = [Case(Path(sys.argv[1])).read_map(name) for name in ("adc", "s0")]
segmenter = inference.Segmenter(card.BUNDLED_SKELETON_MODEL)
start = time.perf_counter()
segmenter.predict(*maps).probability("skeleton")
print(time.perf_counter() - start)
"""


def against_the_recipe(exam, case, repeats):
    runs, recipe = {}, Path(__file__).with_name("published_recipe.py")
    for _ in range(repeats):  # in turns, so that drift in the machine's speed falls on all alike
        shutil.rmtree(case, ignore_errors=True)
        ours = measure("-m", "wbdwi", "analyze", exam, "--out", case)
        shutil.rmtree(case)
        in_python = measure("-c", "import sys, wbdwi; wbdwi.analyze(*sys.argv[1:])", exam, case)
        theirs = measure(recipe, case)
        for name, (seconds, gigabytes, printed) in {
            "`wbdwi analyze`, DICOM to report": ours,
            "`wbdwi.analyze()` in Python": in_python,
            "Published recipe, from finished maps": theirs,
            "Inference alone: published recipe": theirs,
            "Inference alone: wbdwi": measure("-c", INFERENCE, case, "best"),
            "Inference alone: wbdwi without bf16": measure("-c", INFERENCE, case, "fp32"),
        }.items():
            runs.setdefault(name, []).append((float(printed) if "alone" in name else seconds, gigabytes))
    for name, measured in runs.items():
        seconds, gigabytes = zip(*measured, strict=True)
        print(f"| {name} | {statistics.median(seconds):.2f} | {max(gigabytes):.2f} | |", flush=True)


def time_exam(folder, protocol, repeats):
    paths = {name: folder / name for name in ("case", "later", "out")}
    for name, site in (("exam", ()), ("other", ("--site", 2))):  # one patient on two scanners
        measure("-m", "wbdwi", "simulate", "--out", folder / name, "--seed", 7, *site, *protocol)
        paths[name] = folder / name / "exam"
    against_the_recipe(paths["exam"], paths["case"], repeats)
    for job in JOBS:
        arguments = [word.format(**paths) for word in job.split()]
        if "{later}" in job:
            measure("-m", "wbdwi", "analyze", paths["other"], "--out", paths["later"])
        seconds, gigabytes, _ = measure("-m", "wbdwi", *arguments)
        again = f"{float(measure('-c', AGAIN, paths['out'], *arguments)[2]):.2f}" if repeats > 1 else ""
        print(f"| `{job}` | {seconds:.2f} | {gigabytes:.2f} | {again} |", flush=True)
        for name in ("out", "later"):
            shutil.rmtree(paths[name], ignore_errors=True)


print(f"`wbdwi --help`: {statistics.median(measure('-m', 'wbdwi', '--help')[0] for _ in range(5)):.2f} s")
is_large = "--large" in sys.argv
for title, protocol in (LARGE if is_large else EXAMS).items():
    print(f"\n| {title} | Seconds | Peak GB | Seconds of a second call in Python |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        time_exam(Path(temporary), protocol.split(), 1 if is_large else 3)
