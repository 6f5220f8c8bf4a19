"""The demo from an installed package, far from the checkout and the shared data."""

import json
import os
import shutil
import subprocess
import sys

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


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_demo_runs_from_an_installed_package(source, tmp_path, origin):
    requirement = f"git+{source.as_uri()}"
    if origin == "wheel":
        python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path / "dist", source)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site", requirement)
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "WBDWI_SHARED": "absent"}}
    assert str(tmp_path / "site") in python("-c", "import wbdwi; print(wbdwi.__file__)", **options)

    assert "report.html" in python(tmp_path / "site" / "bin" / "wbdwi", "demo", **options)
    results = json.loads((tmp_path / "wbdwi-demo" / "results.json").read_bytes())
    truth = json.loads((tmp_path / "wbdwi-demo" / "simulation" / "truth" / "truth.json").read_bytes())
    assert results["lesions"]["tdv_ml"] == pytest.approx(truth["tdv_ml"], rel=0.3)
    shutil.rmtree(tmp_path / "wbdwi-demo")
