import json
import subprocess
import sys

import pytest

from support.exams import rewrite, station, write_dicom, write_images
from wbdwi.cli.main import main


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_inspect_as_text_and_json(simulated, capsys):
    assert run("inspect", simulated / "exam") == 0
    assert "a calculated b-value image" in capsys.readouterr().out
    assert run("inspect", simulated / "exam", "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert found["b_values"] == [50, 900]
    assert len(found["left_out"]) - 1 == 2 * found["stations"] == 2 * len(found["used"])


def test_stats_prints_what_python_returns(analysed, case, capsys):
    assert run("stats", case) == 0
    printed = capsys.readouterr()
    assert f"{analysed.tdv_ml:.1f} ml" in printed.out
    assert str(case / "report.html") in printed.out
    assert "100% Done" in printed.err


def test_simulate_takes_a_protocol(tmp_path, capsys):
    options = (
        "--format nifti --b-values 0 1000 --stations 2 --slices 6 --overlap 1 --rows 20 --columns 24 --pixel-mm 12"
    )
    assert run("simulate", "--out", tmp_path, *options.split()) == 0
    assert run("maps", tmp_path / "exam", "--out", tmp_path / "case", "--fit", "weighted") == 0
    results = json.loads((tmp_path / "case" / "results.json").read_bytes())
    assert (results["b_values"], results["stations"], results["simulated"]) == ([0, 1000], 2, True)


def single_b_value(folder):
    write_dicom(folder, [station(b_values=[900])])


def adc_only(folder):
    write_dicom(folder, []).write_derived("ADC", station().images[50], 900, [50, 900])


def truncated(folder):
    write_dicom(folder, [station()])
    rewrite(folder, PatientName="Quimby^Zelda")
    path = (folder / "series001" / "0003.dcm").rename(folder / "QUIMBY_ZELDA.MR.0003.IMA")
    path.write_bytes(path.read_bytes()[:-100])


def blank(folder):
    write_dicom(folder, [station(gain=0)])


@pytest.mark.parametrize("command", ["analyze", "maps"])
@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda folder: folder.mkdir(), "empty"),
        (lambda folder: None, "does not exist"),
        (single_b_value, "only one b-value"),
        (adc_only, "scanner ADC map"),
        (truncated, "MR.0003.IMA is cut short"),
        (blank, "No voxel has signal"),
    ],
)
def test_bad_input_gets_status_2_a_remedy_and_no_case(tmp_path, capsys, command, prepare, cause):
    prepare(tmp_path / "exam")
    assert run(command, tmp_path / "exam", "--out", tmp_path / "case") == 2
    *_, said_cause, remedy = capsys.readouterr().err.splitlines()
    assert cause in said_cause
    assert "QUIMBY" not in said_cause
    assert remedy.endswith(".")
    assert not (tmp_path / "case").exists()


def test_maps_and_stats_never_load_torch(tmp_path):
    script = (
        "import sys; from wbdwi.cli.main import main;"
        "assert main(['maps', 'exam', '--out', 'case']) == main(['stats', 'case']) == 0;"
        "assert 'torch' not in sys.modules"
    )
    write_images(tmp_path / "exam", station())
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
