import subprocess
import sys
import time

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
            Case(case).discard_staged()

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
            (case / "edited" / "lesions.seg.nrrd").write_bytes((case / "auto" / "skeleton.seg.nrrd").read_bytes())

    with pytest.raises(wbdwi.InputError, match="edited while the job ran"):
        wbdwi.stats(case, progress=correct)
    assert wbdwi.stats(case).content["lesions"]["mask"] == "edited"
