"""The extension as CMake lays it out, and its scripts for `Slicer --python-script`."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import exams
from support.missing import leave_out
from support.processes import MODULE_FOLDERS, host_command


def files_in(root, *folders):
    paths = (path for folder in folders for path in (root / folder).rglob("*"))
    return {path.relative_to(root) for path in paths if path.is_file() and "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def built(repository, tmp_path_factory):
    cmake, folder = shutil.which("cmake") or leave_out("needs CMake"), tmp_path_factory.mktemp("build")
    slicer_package = Path(__file__).with_name("slicer_package")
    subprocess.run([cmake, "-S", repository, "-B", folder, f"-DSlicer_DIR={slicer_package}"], check=True)
    return folder / "modules"


def test_build_holds_every_file_and_no_other(repository, built):
    modules = {Path(path.name) for folder in MODULE_FOLDERS for path in folder.glob("*.py")}
    packages = files_in(repository / "src", "wbdwi", "wbdwi_slicer")
    assert files_in(built, ".") == modules | packages | files_in(repository, "Resources")


@pytest.mark.parametrize("module", [folder.name for folder in MODULE_FOLDERS])
def test_ctest_sets_up_the_packages_before_a_self_test(built, module):
    run = subprocess.run(["ctest", "-R", module], cwd=built.parent, capture_output=True, text=True, check=True)
    assert re.findall(r"Start +\d+: (\w+)", run.stdout) == ["py_install_packages", f"py_{module}"]


def test_extensions_index_can_read_the_addresses_as_text(repository):
    addresses = re.findall(r'set\(EXTENSION_\w+URLS? "(.*)"', (repository / "CMakeLists.txt").read_text())
    assert len(addresses) == 2
    for address in addresses:
        assert re.fullmatch(r"https://[\w./-]+", address)
        assert (repository / address.partition("/raw/main/")[2]).is_file()


def test_self_tests_pass_from_the_build(built, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import runpy, wbdwi, wbdwi_slicer\nprint(wbdwi.__file__, wbdwi_slicer.__file__)\n"
        f"runpy.run_path({str(built / 'Resources' / 'Scripts' / 'self_test.py')!r})"
    )
    run = host_command("--additional-module-paths", built, "--python-script", script)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count(str(built)) == 2
    assert run.stdout.count(": passed") == 3


def test_script_runs_a_command_and_exits_with_its_status(repository, tmp_path):
    script = ("--no-main-window", "--python-script", repository / "Resources" / "Scripts" / "run_wbdwi.py", "--")
    exam = exams.write_images(tmp_path / "exam", exams.station())
    assert host_command(*script, "maps", exam, "--out", tmp_path / "case").returncode == 0
    assert json.loads((tmp_path / "case" / "results.json").read_bytes())["b_values"] == [50, 900]

    refused = host_command(*script, "maps", tmp_path / "absent", "--out", tmp_path / "other")
    assert refused.returncode == 2
    assert "wbdwi: " in refused.stderr and "Traceback" not in refused.stderr


def test_logic_works_without_a_main_window(case, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, slicer, WBDWISkeleton\n"
        "print(len(WBDWISkeleton.WBDWISkeletonLogic().open(sys.argv[1]).draft.lesions))\nslicer.util.exit(0)"
    )
    run = host_command(
        "--no-main-window", "--additional-module-paths", *MODULE_FOLDERS, "--python-script", script, case
    )
    assert int(run.stdout) == json.loads((case / "results.json").read_bytes())["lesions"]["count"]
