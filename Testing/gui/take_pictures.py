"""`make pictures` runs this in Slicer: the tutorial's steps on a simulated exam, and a picture of each."""

from PIL import Image

from support.processes import REPOSITORY, wbdwi_command
from support.scene import shown_tdv_ml


def picture(user, name, box=None):
    path = REPOSITORY / "docs" / "images" / f"{name}.png"
    user.screenshot(path)
    Image.open(path).convert("RGB").crop(box).save(path, optimize=True)


def test_tutorial(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # so that the pictures show short paths
    wbdwi_command("simulate", "--out", "simulated", "--stations=5", "--seed=7")
    user.window.resize(1600, 1000)
    user.load("simulated/exam")
    picture(user, "load", box=(0, 0, 354, 466))
    user.click("Exam.run")
    user.wait()
    assert shown_tdv_ml(user) > 0
    user.type("Export.folder", "exports")
    user.reach("Results.patient")
    picture(user, "review")
    user.click_row("Results.lesions", 2)
    user.click("Display.bands")
    user.click("Correct.remove")
    picture(user, "correct")
