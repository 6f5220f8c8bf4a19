from pathlib import Path

import pytest
import slicer

from support import exams
from support.wheels import confine_installers, write_wheels


@pytest.fixture
def home(user, tmp_path, monkeypatch):
    """Where the worker's environment will be. There is none yet."""
    monkeypatch.delenv("WBDWI_PYTHON", raising=False)
    monkeypatch.setenv("WBDWI_ENVIRONMENT", str(tmp_path / "environment"))
    variables = confine_installers(monkeypatch)
    started_with = slicer.util.startupEnvironment() | {k: v for k, v in variables.items() if k.startswith("UV_")}
    monkeypatch.setattr(slicer.util, "startupEnvironment", lambda: started_with)
    return tmp_path / "environment"


def test_first_use_says_what_it_would_download_and_can_be_declined(user, home, tmp_path):
    asked = user.answer("Cancel")
    user.load(exams.write_images(tmp_path / "exam", exams.station(), "b{b:g}.nrrd"))
    assert "This downloads" in asked[0] and "torch" in asked[0]
    assert "not set up" in user.sees("Status.message")
    assert not home.exists()


def test_set_up_can_be_cancelled_and_the_first_job_follows_it(user, home, tmp_path):
    user.type("Settings.wheels", write_wheels(tmp_path / "wheels"))
    asked = user.answer("OK", "OK")
    user.click("Settings.setUp")
    user.wait_for(lambda: user.find("Status.progress").value > 0)
    user.click("Status.cancel")
    assert user.sees("Status.message") == "Cancelled."

    user.load(exams.write_images(tmp_path / "exam", exams.station(), "b{b:g}.nrrd"))
    assert len(asked) == 2 and "Nothing is downloaded" in asked[1]
    assert "Set-up is complete" in user.sees("Status.message")
    assert user.find("Exam.run").enabled and "900" in user.sees("Exam.contents")


def test_environment_is_in_the_users_own_folders(user, monkeypatch):
    from wbdwi_slicer import packages  # it needs the running application

    monkeypatch.delenv("WBDWI_ENVIRONMENT", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    assert packages.plan().home == Path("/data/SlicerWBDWI")
