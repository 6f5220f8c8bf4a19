import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import wbdwi
from support import exams
from wbdwi.core.atomic import new_folder
from wbdwi.formats.case import Case


@pytest.fixture
def exam(tmp_path):
    return exams.write_images(tmp_path / "exam", exams.station())


def test_second_writer_is_refused_and_harms_nothing(exam, tmp_path):
    case, refusals = tmp_path / "case", []

    def interfere(share, step):
        if step == "Writing maps":
            with pytest.raises(wbdwi.InputError, match="Another job") as refusal:
                wbdwi.maps(exam, case, computed_b=2000)
            refusals.append(refusal)
            Case(case).clear_up()

    results = wbdwi.maps(exam, case, progress=interfere)
    assert refusals and wbdwi.stats(case).content == results.content
    assert not list(case.glob(".*"))


def test_killed_job_leaves_no_lock_and_the_next_clears_up(tmp_path):
    holding = (
        "import pathlib, sys, time; from wbdwi.core.atomic import new_folder\n"
        "with new_folder(pathlib.Path(sys.argv[1])) as folder: (folder / 'half').touch(); time.sleep(60)"
    )
    out = tmp_path / "out"
    with subprocess.Popen([sys.executable, "-c", holding, out]) as job:
        while not list(out.rglob("half")) and job.poll() is None:
            time.sleep(0.01)
        with pytest.raises(wbdwi.InputError, match="Another job"), new_folder(out):
            pass
        job.kill()
    with new_folder(out) as folder:
        (folder / "whole").touch()
    assert [path.name for path in out.rglob("*")] == ["whole"]


def test_statistics_of_masks_that_changed_meanwhile_are_not_kept(case):
    def correct(share, step):
        if step == "Drawing the report":
            (case / "edited" / "lesions.seg.nrrd").write_bytes((case / "auto" / "lesions.seg.nrrd").read_bytes())

    with pytest.raises(wbdwi.InputError, match="edited while the job ran"):
        wbdwi.stats(case, progress=correct)
    assert wbdwi.stats(case).content["lesions"]["mask"] == "edited"


def states_on_the_way(job, folder, monkeypatch):
    """What a kill would leave of `folder`, before each file that the job moves or removes."""
    states = []

    def watched(change):
        def after_a_copy(*arguments, **options):
            states.append(shutil.copytree(folder, folder.with_name(f"state{len(states)}")))
            return change(*arguments, **options)

        return after_a_copy

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(Path, name, watched(getattr(Path, name)))
        job()
    return states


def visible(folder):
    return {path: content for path, content in exams.snapshot(folder).items() if not str(path).startswith(".")}


def test_kill_at_any_step_leaves_the_old_case_or_the_new(exam, tmp_path, monkeypatch):
    case = wbdwi.maps(exam, tmp_path / "case", match_histograms=True).case
    adc = Case(case).read_map("adc")
    exams.write_image(adc.with_array(adc.array > adc.array.mean()), case / "edited" / "lesions.nrrd")
    wbdwi.stats(case)
    old = visible(case)
    states = states_on_the_way(lambda: wbdwi.maps(exam, case, computed_b=2000), case, monkeypatch)
    new = visible(case)
    assert old != new and sum(not Case(state).is_complete for state in states) > 5
    for state in states:
        Case.open(state)
        assert visible(state) in (old, new)


def test_kill_at_any_step_of_a_new_folder_is_finished_by_the_next_job(exam, tmp_path, monkeypatch):
    case, out = wbdwi.maps(exam, tmp_path / "case").case, tmp_path / "out"
    out.mkdir()
    states = states_on_the_way(lambda: wbdwi.export(case, out), out, monkeypatch)
    whole = visible(out)
    assert any(visible(state) not in ({}, whole) for state in states)
    for state in states:
        assert visible(state) == whole or not (state / "results.json").exists()
        with suppress(wbdwi.InputError):  # as not empty
            wbdwi.export(case, state)
        assert visible(state) == whole


@pytest.mark.parametrize("most_bytes", [300, 100_000])
def test_full_disk_leaves_the_case_as_it_was(simulated, case, most_bytes):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    before = exams.snapshot(case)
    arguments = ["stats", case] if most_bytes < 1000 else ["analyze", simulated / "exam", "--out", case]
    command = [sys.executable, "-B", "-m", "wbdwi", *arguments]
    job = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True, check=False)
    assert job.returncode == 1 and "disk space" in job.stderr and "Traceback" not in job.stderr
    assert exams.snapshot(case) == before
