"""What differs on Windows, on shared drives and with a GPU. Stand-ins play what this system lacks."""

import errno
import fcntl
import locale
import os
import stat
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

import wbdwi
from support import exams
from wbdwi.analysis.registration.bodies import register_bodies
from wbdwi.analysis.registration.fitting import Pyramid
from wbdwi.core import atomic
from wbdwi.formats import itk_files
from wbdwi.formats.case import Case
from wbdwi.formats.images import read_volume
from wbdwi.models import devices
from wbdwi.workflows.scans import physique_of

WINDOWS = SimpleNamespace(platform="win32")
BROKEN_GPU = torch.device("vulkan")  # which no build has


def details(diagnosis):
    return {check["name"]: check["detail"] for check in diagnosis["checks"]}


def test_output_that_lacks_a_paths_letters_does_not_end_the_job(tmp_path):
    exam = exams.write_images(tmp_path / "exam", exams.station())
    command = [sys.executable, "-m", "wbdwi", "maps", exam, "--out", tmp_path / "Иванов"]
    run = subprocess.run(command, env={**os.environ, "PYTHONIOENCODING": "cp1252"}, capture_output=True, check=False)
    assert run.returncode == 0, run.stderr
    assert rb"\u0418" in run.stdout


def test_itk_gets_a_utf_8_locale_on_windows(monkeypatch, tmp_path):
    locales = []
    monkeypatch.setattr(itk_files, "sys", WINDOWS)
    monkeypatch.setattr(locale, "setlocale", lambda *setting: locales.append(setting))
    assert itk_files.itk_name(tmp_path / "Müller.nrrd").endswith("Müller.nrrd")
    assert locales == [(locale.LC_CTYPE, ".UTF-8")]


def test_lock_file_that_was_left_behind_blocks_nothing_on_windows(monkeypatch, tmp_path):
    def locking(descriptor, mode, size):
        try:
            fcntl.flock(descriptor, mode)
        except BlockingIOError:
            raise OSError(errno.EACCES, "Permission denied") from None

    monkeypatch.setattr(atomic, "sys", WINDOWS)
    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(locking=locking, LK_NBLCK=fcntl.LOCK_EX | fcntl.LOCK_NB))
    (tmp_path / ".lock").touch()
    with atomic.new_folder(tmp_path) as folder:
        (folder / "whole").touch()
        with pytest.raises(wbdwi.InputError, match="Another job"), atomic.new_folder(tmp_path):
            pass
    assert [path.name for path in tmp_path.iterdir()] == ["whole"]


def test_everything_in_a_case_is_open_to_colleagues(case):
    (case / "edited" / "lesions.seg.nrrd").write_bytes((case / "auto" / "lesions.seg.nrrd").read_bytes())
    Case(case).edits.set_aside("lesions")
    assert list(case.glob("edited/replaced/*/lesions.seg.nrrd"))
    (case / "usual").mkdir()
    (case / "usual" / "file").touch()
    assert len({(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in case.rglob("*")}) == 2


def test_gpu_that_is_listed_but_cannot_compute_is_not_chosen(monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", refuse)
    assert devices.best_device().type == "cpu"


def test_registration_goes_on_when_the_gpu_fails(analysed):
    maps = {name: read_volume(analysed.case / "maps" / f"{name}.nrrd") for name in ("adc", "s0", "stations")}
    body = Pyramid(physique_of(maps, None), BROKEN_GPU)
    assert not register_bodies(body, body).quality.failure


def test_doctor_names_the_device_that_did_the_work(monkeypatch):
    monkeypatch.setattr(devices, "best_device", lambda: BROKEN_GPU)
    assert "runs on cpu. The vulkan device failed" in details(wbdwi.doctor())["bundled model"]


def test_doctor_does_not_advise_installing_what_is_there(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm", None)
    found = wbdwi.doctor()
    assert not found["ok"]
    assert "It is installed, but does not load" in details(found)["tqdm"]
