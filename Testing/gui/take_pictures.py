"""For `Slicer --python-script`: takes the tutorial's steps on a simulated exam, and a picture of each."""

import tempfile
from contextlib import chdir

import slicer
from PIL import Image

from support.processes import REPOSITORY, wbdwi_command
from support.user import User
from wbdwi_slicer import headless


def picture(user, name, box=None):
    path = REPOSITORY / "docs" / "images" / f"{name}.png"
    user.screenshot(path)
    Image.open(path).convert("RGB").crop(box).save(path, optimize=True)


def take_pictures():
    with tempfile.TemporaryDirectory() as temporary, chdir(temporary):  # so that the pictures show short paths
        wbdwi_command("simulate", "--out", "simulated", "--stations=5", "--seed=7")
        slicer.app.defaultScenePath = temporary
        user = User()
        user.window.resize(1600, 1000)
        user.enter("WBDWISkeleton")
        user.load("simulated/exam")
        picture(user, "load", box=(0, 0, 440, 400))
        user.click("Exam.run")
        user.wait()
        user.type("Export.folder", "exports")
        user.reach("Exam.section")
        picture(user, "review")
        user.click_row("Results.lesions", 2)
        user.click("Display.bands")
        user.click("Correct.remove")
        picture(user, "correct")
        slicer.mrmlScene.Clear(0)
    return 0


headless.run_and_leave(take_pictures)
