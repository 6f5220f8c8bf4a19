"""Times the three Slicer modules in the test host, which renders in software.

Run it with `Testing` on PYTHONPATH, on an idle machine. `--large` gives WBDWI Skeleton four times the voxels.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from host.application import add_modules, start
from host.binding import QtCore
from support.processes import MODULE_FOLDERS, wbdwi_command

LARGE = ("--rows=416", "--columns=512", "--pixel-mm=0.84")
ABDOMEN = ("--stations=1", "--dixon", "--site=3", "--format=nifti", "--b-values", 50, 900)


def seconds_of(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def show(name, seconds):
    print(f"| {name} | {1000 * statistics.median(seconds):.0f} | {1000 * max(seconds):.0f} |", flush=True)


def time_job(user, name, button):
    """From the click until the outcome is on screen, and the window's pauses in that time."""
    ticks, heartbeat = [], QtCore.QTimer()
    heartbeat.timeout.connect(lambda: ticks.append(time.perf_counter()))
    heartbeat.start(5)
    show(name, [seconds_of(lambda: (user.click(button), user.wait()))])
    heartbeat.stop()
    user.session.wait()  # raises if the job failed
    show("Pause of the window in that time", np.diff([*ticks, time.perf_counter()]))


def time_slider(user, name, path, values):
    def slide(value):
        user.find(path).setProperty("value", value)
        user.viewer.render_now()

    show(name, [seconds_of(slide, value) for value in values])
    user.session.edit(lambda reading: reading.reset())


def time_keys(user, name, step, key):
    """`step` goes to the next region, and `key` acts on it."""
    seconds = []
    for _ in range(5):
        user.press(step)
        seconds.append(seconds_of(user.press, key))
        user.session.wait()
    show(name, seconds)


def time_skeleton(user, folder):
    wbdwi_command("simulate", "--out", folder, "--stations=5", "--seed=7", *(LARGE if "--large" in sys.argv else ()))
    user.load(folder / "exam")
    time_job(user, "Analyse", "Exam.run")
    time_slider(user, "Lesion threshold", "Correct.lesionThreshold", [2 + step / 4 for step in range(16)])
    time_slider(user, "Bone probability", "Correct.skeletonThreshold", [0.3 + step / 50 for step in range(16)])
    time_slider(user, "MIP rotation step", "Display.angle", range(5, 180, 10))
    time_slider(user, "Computed b", "Display.computedB", range(900, 1400, 50))
    time_keys(user, "Lesion removal, shown and saved", "N", "Delete")


def time_atlas(user, folder):
    wbdwi_command("simulate", "--out", folder / "volunteers", "--volunteers=6", *ABDOMEN)
    wbdwi_command("simulate", "--out", folder / "patient", "--disease=lymphoma", "--lesions=25", "--seed=50", *ABDOMEN)
    user.type("Atlas.participants", folder / "volunteers" / "participants.csv")
    time_job(user, "Build an atlas of 6 volunteers, one station each", "Atlas.build")
    time_job(user, "Browse it", "Atlas.browse")
    show("Another image of it", [seconds_of(user.choose, "Atlas.image", name) for name in ("ADC, SD", "vcDWI, mean")])
    user.load(folder / "patient" / "exam")
    user.choose("Method.disease", "Lymphoma")
    time_job(user, "Analyse one station for lymphoma, with its t-map", "Exam.run")
    time_slider(user, "t-map threshold", "Deviation.exponent", [4 - step / 5 for step in range(11)])
    time_keys(user, "Cluster accepted, shown and saved", "M", "K")


def time_marrow(user, folder):
    wbdwi_command("simulate", "--out", folder, "--stations=2", "--dixon", "--format=nifti", "--seed=7")
    user.load(folder / "exam")
    time_job(user, "Find marrow in two stations", "Exam.run")
    time_keys(user, "Region rejected, shown and saved", "N", "L")


with tempfile.TemporaryDirectory() as temporary:
    application = start(Path(temporary, "home"), [])
    from support.user import User  # it needs the host's `qt`

    user = User()
    print("| | Median ms | Longest ms |\n|---|---|---|")
    show("Loading all three modules", [sum(seconds_of(add_modules, application, each) for each in MODULE_FOLDERS)])
    for module, time_its_work in zip(MODULE_FOLDERS, (time_skeleton, time_atlas, time_marrow), strict=True):
        show(f"**Opening {module.name}**", [seconds_of(user.enter, module.name)])
        time_its_work(user, Path(temporary, module.name))
        user.session.finish()
os._exit(0)  # Qt and VTK objects that refer to each other do not survive Python's clean-up
