"""These tests run in a process of their own, which never loads torch: in Slicer, or in the test host."""

import builtins
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from support.bundled import refuse_what_slicer_lacks
from support.exams import SMALL_PROTOCOL
from support.processes import IS_IN_SLICER, MODULE_FOLDERS, wbdwi_command

builtins.__import__ = refuse_what_slicer_lacks(builtins.__import__)

if IS_IN_SLICER:
    collect_ignore = ["test_stand_ins.py"]
else:
    from host.application import start

    _HOME = tempfile.TemporaryDirectory()
    start(Path(_HOME.name), MODULE_FOLDERS)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main():
        status = yield
        sys.stdout.flush()
        _HOME.cleanup()
        os._exit(status)  # Qt and VTK objects that refer to each other do not survive Python's clean-up


import slicer

from support.log import take_errors
from support.user import User


@pytest.fixture
def user(tmp_path):
    """In WBDWI Skeleton, with an empty scene and new settings. The test fails if the application logs an error."""
    slicer.app.userSettings().remove("WBDWI")
    slicer.app.defaultScenePath = str(tmp_path)
    person = User()
    person.enter("WBDWISkeleton")
    yield person
    person.stop_answering()
    if not hasattr(person.module, "session"):
        person.enter("WBDWISkeleton")
    person.find("Exam.folder").currentPath = ""
    slicer.mrmlScene.Clear(0)
    person.choose("Exam.source", "A folder")
    errors = take_errors()
    assert not errors, "\n".join(errors[:3])
    assert "torch" not in sys.modules


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    protocol = [
        f"--{name.replace('_', '-')}={getattr(SMALL_PROTOCOL, name)}" for name in ("rows", "columns", "pixel_mm")
    ]
    subject = ("--lesions=12", "--marrow=bright", "--seed=32")
    wbdwi_command("simulate", "--out", folder, *protocol, *subject, "--b-values", *SMALL_PROTOCOL.b_values)
    return folder


@pytest.fixture(scope="session")
def analysed_folder(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysed") / "case"
    wbdwi_command("analyze", simulated / "exam", "--out", folder)
    return folder


@pytest.fixture
def case(analysed_folder, tmp_path):
    return Path(shutil.copytree(analysed_folder, tmp_path / "Müller; 100% case"))


@pytest.fixture
def reader(user, case):
    """The user, with the case open."""
    user.load(case)
    return user
