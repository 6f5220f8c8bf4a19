"""Setting up the worker's environment, with the real pip and uv."""

import json
import random
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from support.processes import host_command, wait_until
from support.wheels import confine_installers, serving, write_wheel, write_wheels
from wbdwi.core.errors import InputError
from wbdwi_slicer.environment import installed, plan
from wbdwi_slicer.environment.installed import find_environment
from wbdwi_slicer.environment.output import failure_in
from wbdwi_slicer.environment.plan import Plan
from wbdwi_slicer.environment.set_up import SetUp


@pytest.fixture
def wheels(tmp_path):
    return write_wheels(tmp_path / "the wheels")


@pytest.fixture
def home(tmp_path):
    return tmp_path / "Müller's data"


@pytest.fixture
def index(wheels):
    with serving(wheels) as server:
        yield server


@pytest.fixture
def quick_check(wheels):
    """Jobs need not run, so the slow check of the real torch is answered at once."""
    answer = json.dumps({"checks": [{"name": "bundled model", "ok": True, "detail": "runs on cpu"}]})
    line = f"import os, sys; 'doctor' in sys.argv and (print({answer!r}, flush=True), os._exit(0))"
    write_wheel(wheels, "dask", {"answer.pth": line})


def finish(task):
    wait_until(task.is_done)
    return task.outcome()


def test_script_sets_up_from_a_folder_and_then_runs_jobs(repository, wheels, home, monkeypatch):
    confine_installers(monkeypatch)
    variables = {"WBDWI_PYTHON": "", "WBDWI_ENVIRONMENT": str(home), "WBDWI_WHEELS": str(wheels)}

    def script(name, *arguments):
        path = repository / "Resources" / "Scripts" / name
        return host_command("--no-main-window", "--python-script", path, *arguments, variables=variables)

    early = script("run_wbdwi.py", "--", "doctor")
    assert early.returncode == 1 and "install_packages.py" in early.stderr
    assert not home.exists()

    run = script("install_packages.py")
    assert run.returncode == 0, run.stderr
    assert "Nothing is downloaded" in run.stdout and "runs on" in run.stdout
    assert sorted(path.name[:8] for path in home.iterdir()) == ["environm", "packages"]
    assert script("run_wbdwi.py", "--", "inspect", home / "absent").returncode == 2


def test_cancel_ends_the_download_and_the_next_try_goes_on(wheels, index, home, monkeypatch, quick_check):
    for name in ("scipy", "torch"):
        write_wheel(wheels, name, {f"{name}.bin": random.Random(0).randbytes(2_000_000)})
    arguments = Plan(home, torch_backend=""), confine_installers(monkeypatch, index.url)
    index.stalled = ("torch",)
    task = SetUp(*arguments)
    wait_until(lambda: task.is_done() or "2 of 4 MB" in task.progress[1])
    (uv,) = [each for each in psutil.Process().children() if each.name() == "uv"]
    task.stop()
    assert not uv.is_running() and not find_environment(home)

    index.stalled, index.fetched = (), []
    assert finish(SetUp(*arguments)).startswith("Set-up is complete. The model runs on cpu.")
    assert "torch" in index.fetched and "scipy" not in index.fetched
    assert find_environment(home)


def test_slicers_python_serves_where_no_other_can_be_had(wheels, index, home, monkeypatch, quick_check):
    write_wheel(wheels, "tqdm", {"pytest.py": "print('ours')"})
    monkeypatch.setattr(plan, "WORKER_PYTHON", "3.99")
    variables = confine_installers(monkeypatch, index.url)
    assert "could not be downloaded" in finish(SetUp(Plan(home, torch_backend=""), variables))
    process = find_environment(home).process(home, {}, "pytest")
    assert process["args"][0] == sys.executable
    assert subprocess.run(**process, capture_output=True, check=True).stdout == b"ours\n"  # before that Python's own

    monkeypatch.setattr(installed, "SLICER_PYTHON", "3.98")
    assert not find_environment(home)


@pytest.mark.parametrize("is_reachable", [True, False])
def test_torch_comes_from_pytorch_if_that_answers(wheels, index, home, monkeypatch, quick_check, is_reachable):
    asked = wheels / "asked.txt"
    script = f'#!/bin/sh\necho "$@" >> "{asked}"\ncase "$*" in *--torch-backend*) exit {int(not is_reachable)};; esac\n'
    write_wheel(wheels, "uv", {"uv-9999.0.0.data/scripts/uv": script + f'echo "{sys.executable}"'})
    task = SetUp(Plan(home, system="Windows"), confine_installers(monkeypatch, index.url))
    wait_until(lambda: task.is_done() or "checking" in task.progress[1])
    task.stop()
    last = asked.read_text().splitlines()[-1]
    assert "--dry-run" not in last and ("--torch-backend auto" in last) == is_reachable


def test_failure_keeps_the_earlier_environment_and_success_replaces_it(wheels, home, monkeypatch, quick_check):
    arguments = Plan(home, wheels), confine_installers(monkeypatch)
    finish(SetUp(*arguments))
    first = find_environment(home)
    next(wheels.glob("torch-*")).unlink()
    with pytest.raises(InputError, match="lacks a wheel") as failure:
        finish(SetUp(*arguments))
    assert "torch" in failure.value.remedy and find_environment(home) == first

    write_wheel(wheels, "torch")
    finish(SetUp(*arguments))
    assert [path.name for path in home.glob("packages-*")] == [find_environment(home).packages] != [first.packages]
    replace(find_environment(home), requirements=["monai"]).write(home)
    assert not find_environment(home)


def test_package_that_does_not_load_is_named(wheels, home, monkeypatch):
    write_wheel(wheels, "torch", {"torch.py": "raise OSError('c10.dll cannot be loaded')"})
    with pytest.raises(InputError, match="torch does not work") as failure:
        finish(SetUp(Plan(home, wheels), confine_installers(monkeypatch)))
    assert "c10.dll" in failure.value.cause and not find_environment(home)


def test_server_that_has_gone_is_named(wheels, home, monkeypatch):
    with serving(wheels) as server:
        variables = confine_installers(monkeypatch, server.url)
    with pytest.raises(InputError, match="could not be reached"):
        finish(SetUp(Plan(home, torch_backend=""), variables))


def test_wrong_folder_of_wheels_is_refused(home, tmp_path):
    with pytest.raises(InputError, match="has no wheel of numpy"):
        finish(SetUp(Plan(home, tmp_path), {}))


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("error: Failed to fetch: torch\n  cause: No space left on device (os error 28)", "disk is full"),
        ("error: Failed to fetch: torch\n  cause: invalid peer certificate: UnknownIssuer", "certificate"),
        ("error: No solution found when resolving dependencies", "no build for this computer"),
        ("error: something new", "installer failed"),
    ],
)
def test_failure_names_its_cause(output, cause):
    failure = failure_in(output, from_wheels=False)
    assert cause in failure.cause and failure.remedy.endswith(output.split()[-1])


@pytest.mark.parametrize(
    ("computer", "announced"),
    [
        ({"system": "Windows", "has_nvidia_gpu": True}, "GPU libraries (about 3 GB"),
        ({"system": "Windows"}, "for the CPU (about 200 MB)"),
        ({"system": "Linux"}, "or 3 GB if"),
        ({"system": "Linux", "torch_backend": ""}, "GPU libraries (about 3 GB"),
        ({"system": "Darwin", "is_apple_silicon": True}, "for Apple silicon"),
        ({"system": "Darwin"}, "no model can run"),
    ],
)
def test_download_is_announced(home, computer, announced):
    assert announced in Plan(home, **{"has_nvidia_gpu": False, "is_apple_silicon": False} | computer).announcement()


def test_intel_slicer_on_apple_silicon_gets_a_native_python(home, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.version", lambda: "Darwin Kernel Version 24.1.0: root:xnu-11215/RELEASE_ARM64_T6020")
    native = Plan(home, system="Darwin")
    assert native.python_request() == "cpython-3.15-macos-aarch64-none"
    assert not native.can_use_slicers_python() and not native.asks_pytorch
    assert "torch" in " ".join(native.requirements())
    assert "torch" not in " ".join(replace(native, is_apple_silicon=False).requirements())
