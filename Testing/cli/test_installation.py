"""An installed package, far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import pytest


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


@pytest.fixture(scope="module")
def source(repository, tmp_path_factory):
    """A git repository of just what a package is built from."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(repository / name, folder)
    shutil.copytree(repository / "src", folder / "src", ignore=shutil.ignore_patterns("*.egg-info", "__pycache__"))
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "source"]):
        subprocess.run([*git, *command], cwd=folder, check=True)
    return folder


def install(requirement, folder):
    """Returns a function that runs the installed command."""
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", folder / "site", requirement)
    options = {"cwd": folder, "env": {**os.environ, "PYTHONPATH": str(folder / "site"), "WBDWI_SHARED": "absent"}}
    assert str(folder / "site") in python("-c", "import wbdwi; print(wbdwi.__file__)", **options)
    return partial(python, folder / "site" / "bin" / "wbdwi", **options)


def test_wheel_runs_the_demo_and_a_real_exam(source, real_data, tmp_path):
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path / "dist", source)
    wbdwi = install(*(tmp_path / "dist").glob("*.whl"), tmp_path)
    assert "The installation works" in wbdwi("doctor")
    assert "report.html" in wbdwi("analyze", real_data / "dicom" / "siemens-pelvis-a", "--out", "real")

    assert "report.html" in wbdwi("demo")
    results = json.loads((tmp_path / "wbdwi-demo" / "results.json").read_bytes())
    truth = json.loads((tmp_path / "wbdwi-demo" / "simulation" / "truth" / "truth.json").read_bytes())
    assert results["lesions"]["tdv_ml"] == pytest.approx(truth["tdv_ml"], rel=0.3)
    shutil.rmtree(tmp_path / "wbdwi-demo")


def test_package_from_a_git_address_works(source, tmp_path):
    assert "The installation works" in install(f"git+{source.as_uri()}", tmp_path)("doctor")
