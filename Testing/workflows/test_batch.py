"""`batch` on tiny exams. `Testing/benchmarks/cohort.py` does the same with 30 whole bodies."""

import json
import os
import shutil
import signal
import socket
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
import SimpleITK as sitk

import wbdwi
from support.cohorts import BROKEN, add_broken_exams, cluster, kill_while_busy, rows_by_source, write_times
from support.exams import rewrite, snapshot, station, true_adc, write_dicom, write_images
from support.processes import host_command
from wbdwi.cli.main import main
from wbdwi.core.atomic import staging_in
from wbdwi.core.progress import silent
from wbdwi.formats.cohort import Cohort, find_case
from wbdwi.formats.exam_finder import find_exams
from wbdwi.formats.segmentations import write_mask
from wbdwi.workflows.spreading import Spreading

HTML, FORMULA = "<img src=x onerror=alert(1)>", "=SUM(1+1)"


def test_cluster_survives_broken_exams_and_a_killed_worker_and_resumes(tmp_path):
    root, out = tmp_path / "root", tmp_path / "out"
    good = [f"patient {number}" for number in range(5)]
    for number, name in enumerate(good):
        write_dicom(root / name / "visit", [station(start_mm=10 * number)], name)
    add_broken_exams(root)
    orphans = []
    with cluster(tmp_path) as (address, workers):

        def kill_half_way(share, _):
            if share >= 0.25 and not orphans:
                orphans.append(kill_while_busy(workers[0]))

        outcome = wbdwi.batch(root, out, job="maps", scheduler=address, progress=kill_half_way)
        before = write_times(out)
        assert wbdwi.batch(root, out, job="maps", scheduler=address) == outcome | {"run": 0}
    assert write_times(out) == before
    assert not orphans[0].is_running() or orphans[0].status() == psutil.STATUS_ZOMBIE

    rows = rows_by_source(out)
    failed = {source.partition("/")[0]: row["failure"] for source, row in rows.items() if row["status"] == "failed"}
    assert failed.keys() == BROKEN.keys()
    assert all(cause in failed[source] for source, cause in BROKEN.items())
    for name in good:
        single = wbdwi.maps(root / name, tmp_path / name).case
        assert snapshot(out / "cases" / rows[f"{name}/visit/series001"]["case"]) == snapshot(single)


def test_analysis_equals_a_single_run_and_follows_a_correction(simulated, analysed, tmp_path, capsys):
    out = tmp_path / "out"
    shutil.copytree(simulated / "exam", root := tmp_path / "root" / "exam")
    assert main(["batch", str(root.parent), "--out", str(out), "--lesion-threshold", "3"]) == 0
    (row,) = rows_by_source(out).values()
    case = out / "cases" / row["case"]
    assert json.loads((case / "results.json").read_bytes()) == analysed.content
    assert float(row["tdv_ml"]) == pytest.approx(analysed.tdv_ml, abs=1e-4)
    assert "1 done, 0 failed" in capsys.readouterr().out

    computed = (case / "maps" / "adc.nrrd").stat().st_mtime_ns
    shutil.copy(simulated / "truth" / "lesions.seg.nrrd", case / "edited")
    assert wbdwi.batch(root.parent, out)["run"] == 1
    (row,) = rows_by_source(out).values()
    true_ml = json.loads((simulated / "truth" / "truth.json").read_bytes())["tdv_ml"]
    assert (row["lesion_mask"], float(row["tdv_ml"])) == ("edited", pytest.approx(true_ml, rel=0.01))
    assert (case / "maps" / "adc.nrrd").stat().st_mtime_ns == computed


def test_changes_are_run_again_and_lose_no_correction(tmp_path):
    root, out, one = tmp_path / "root", tmp_path / "root" / "results" / "first", station()
    write_dicom(root / "a", [one], "a")
    write_images(root / "b", one)
    run = partial(wbdwi.batch, root, out, job="maps", workers=2)
    assert run(dicom=True)["run"] == 2
    a, b = (rows_by_source(out)[source] for source in ("a/series001", "b"))
    assert (out / "dicom" / a["case"] / "adc.dcm").exists()
    assert "dicom-not-exported" in b["warnings"]
    assert run(computed_b=1400)["run"] == 0

    write_mask(one.images[50], "lesions", out / "cases" / b["case"] / "edited" / "lesions.seg.nrrd")
    write_images(root / "b", station(gain=2))
    assert run()["run"] == 1
    assert rows_by_source(out)["b"]["tdv_ml"] == ""
    assert len(list(out.glob("replaced/*/edited/lesions.seg.nrrd"))) == 1
    assert "corrections-set-aside" in rows_by_source(out)["b"]["warnings"]

    assert run(fit="weighted")["run"] == 2
    assert "weighted" in (out / "cases" / a["case"] / "provenance.json").read_text().split('"')
    assert not (out / "dicom" / a["case"]).exists()

    (out / "cases" / a["case"] / "identity.json").write_text("{")
    assert run(fit="weighted")["failures"].keys() == {a["case"]}


def test_case_follows_its_images_whatever_their_folder_is_called(tmp_path):
    root, out, one = tmp_path / "root", tmp_path / "out", station()
    study = write_dicom(root / "dicom", [one], "a")
    write_images(root / "x", station(gain=2))
    write_images(root / "y", station(gain=3))
    run = partial(wbdwi.batch, root, out, job="maps", workers=2)

    def cases():
        return {source: (row["case"], row["tdv_ml"]) for source, row in rows_by_source(out).items()}

    run()
    before = {}
    for slices, (source, (name, _)) in enumerate(cases().items(), start=1):
        mask = one.images[50].with_array(np.indices(one.grid.shape)[0] < slices)
        write_mask(mask, "lesions", out / "cases" / name / "edited" / "lesions.seg.nrrd")
        before[source] = name, str(round(mask.array.sum() * one.grid.voxel_ml, 4))

    study.write_derived("ADC", one.images[50].with_array(true_adc(one.grid)), 900, [50, 900])
    for old, new in (("dicom", "renamed"), ("x", "z"), ("y", "x")):
        (root / old).rename(root / new)
    run()
    assert cases() == {"renamed": before["dicom/series001"], "z": before["x"], "x": before["y"]}
    assert run()["run"] == 0 and not (out / "replaced").exists()

    for gain, tdv_ml in ((4, ""), (2, before["x"][1])):
        write_images(root / "z", station(gain=gain))
        run()
        assert cases()["z"] == (before["x"][0], tdv_ml)

    shutil.copytree(root / "x", root / "copy")
    run()
    shutil.rmtree(root / "x")
    run()
    assert cases()["copy"] == before["y"]

    fingerprint, case = wbdwi.inspect(root / "z")["fingerprint"], out / "cases" / before["x"][0]
    wbdwi.maps(root / "z", tmp_path / "Slicer's" / "uncorrected")
    assert find_case(fingerprint, tmp_path / "Slicer's", root / "z") == find_case(fingerprint, out, None) == case
    assert find_case("another", out, root / "z") is None


def test_numbered_patients_are_neither_b_values_nor_stations(tmp_path):
    for number, name in enumerate(("B001", "B002", "b50", "ST001", "ST002")):
        write_images(tmp_path / "site" / name, station(start_mm=35 * number))
    for b_value in (50, 900):
        write_images(tmp_path / "one" / f"b{b_value}" / "station1", station(b_values=[b_value]))
    found = [exam.path.as_posix() for exam in find_exams(tmp_path, silent)]
    assert found == ["one", "site/B001", "site/B002", "site/ST001", "site/ST002", "site/b50"]
    assert wbdwi.inspect(tmp_path / "one")["b_values"] == [50, 900]
    with pytest.raises(wbdwi.InputError, match="numbered like patients"):
        wbdwi.inspect(tmp_path / "site")


def test_bids_images_inherit_their_b_values_in_a_batch(tmp_path):
    (folder := tmp_path / "root" / "sub-01" / "dwi").mkdir(parents=True)
    sitk.WriteImage(sitk.JoinSeries([each.to_sitk() for each in station().images.values()]), folder / "sub-01_dwi.nii")
    (tmp_path / "root" / "dwi.bval").write_text("50 900")
    assert not wbdwi.batch(tmp_path / "root", tmp_path / "out", job="maps")["failures"]
    assert rows_by_source(tmp_path / "out")["sub-01"]["b_values"] == "50, 900"


def test_names_stay_private_and_text_stays_text(tmp_path, chromium_path, capsys):
    from playwright.sync_api import sync_playwright

    root, out = tmp_path / "root", tmp_path / "out"
    for name, key in ((f"{FORMULA} Quimby", "a"), ("copy;@Quimby", "a"), ("no b-values", "b")):
        write_dicom(root / name, [station()], key)
        rewrite(root / name, PatientName=f"Quimby^{FORMULA}", SeriesDescription=f"DWI {HTML}")
    rewrite(root / "no b-values", lambda dataset: dataset.remove_private_tags(), SequenceName="")
    write_images(root / "Quimby", station(), "Zelda Quimby b{b}.nii")
    (root / "Quimby" / "Zelda Quimby b50.nii").write_text("damaged")
    assert main(["batch", str(root), "--out", str(out), "--job", "maps"]) == 0

    shown = "".join([*capsys.readouterr(), *((out / name).read_text("utf-8") for name in ("cohort.csv", "index.html"))])
    assert "Quimby" not in shown + str(list(out.rglob("*"))) and "onerror" not in shown
    rows, cohort = rows_by_source(out), Cohort(out)
    cohort.write_record(name := rows["Quimby"]["case"], replace(cohort.read_record(name), failure=HTML))
    assert wbdwi.batch(root, out, job="maps")["run"] == 0
    assert rows.keys() == {f"'{FORMULA} Quimby/series001", "copy;'@Quimby/series001", "no b-values/series001", "Quimby"}
    assert "duplicate-exam" in rows["copy;'@Quimby/series001"]["warnings"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium_path).new_page()
        page.goto((out / "index.html").as_uri())
        articles = page.locator("article").all_inner_texts()
        assert ["Failed" in text for text in articles] == [True, True, False, False]
        assert HTML in "".join(articles[:2])
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
        page.locator("article h2 a").first.click()
        assert FORMULA in page.inner_text("#patient")


def test_crash_and_hang_end_only_their_own_call_and_nothing_listens():
    calls = {
        "crash": partial(signal.raise_signal, signal.SIGKILL),
        "hang": partial(time.sleep, 600),
        "bug": partial(int, "Quimby"),
        "fine": os.getpid,
    }
    outcomes, listening = {}, psutil.Process().net_connections()

    def done(name, outcome):
        outcomes[name] = outcome
        assert all(each in listening or each.status != "LISTEN" for each in psutil.Process().net_connections())

    Spreading(workers=2, timeout_minutes=0.04).run(calls, done)
    assert "status -9" in outcomes["crash"].cause
    assert "stopped after" in outcomes["hang"].cause
    assert outcomes["bug"].cause == "The program failed (ValueError)."
    assert outcomes["fine"] > 0 and outcomes["fine"] != os.getpid()


def test_finds_exams_in_any_layout(tmp_path):
    write_dicom(tmp_path / "patient" / "first", [station(), station(40)], "first")
    write_dicom(tmp_path / "patient" / "second", [station(), station(40)], "second")
    shutil.copytree(tmp_path / "patient" / "second" / "series001", tmp_path / "patient" / "second" / "twice")
    (tmp_path / "patient" / "first" / "series003").mkdir()
    (tmp_path / "patient" / "first" / "series003" / "emptied.dcm").touch()
    (tmp_path / "patient" / "loop").symlink_to(tmp_path)
    for key in "xy":
        write_dicom(tmp_path / "mixed" / key, [station()], key)
        for path in (tmp_path / "mixed" / key).rglob("*.dcm"):
            path.rename(tmp_path / "mixed" / f"{key}{path.name}")
    for folder in ("station1", "station2"):
        write_images(tmp_path / "nifti" / folder, station())
    write_images(tmp_path / "nifti" / "drawn", station(b_values=[0]), "mask.nii")
    (tmp_path / "empty").mkdir()
    (tmp_path / "packed.zip").touch()
    (tmp_path / "notes.txt").touch()
    wbdwi.maps(tmp_path / "patient" / "second", tmp_path / "a case")

    found = [(exam.path.as_posix(), len(exam.files)) for exam in find_exams(tmp_path, silent)]
    assert found == [
        ("empty", 0),
        ("mixed", 16),
        ("mixed", 16),
        ("nifti", 4),
        ("packed.zip", 0),
        ("patient/first", 33),
        ("patient/second", 48),
    ]
    assert [exam.path for exam in find_exams(tmp_path / "patient" / "second", silent)] == [Path()]


def test_refusals_start_nothing(tmp_path):
    root, out = write_images(tmp_path / "root", station()), tmp_path / "out"
    (tmp_path / "empty").mkdir()
    for folders, options, cause in (
        ((tmp_path / "absent", out), {}, "not a folder"),
        ((tmp_path / "empty", out), {}, "No exam was found"),
        ((root, root), {}, "is the root"),
        ((root, out), {"job": "train"}, "no job named"),
        ((root, out), {"job": "maps", "lesion_threshold": 4}, "unexpected keyword"),
        ((root, out), {"model": tmp_path / "absent"}, "does not exist"),
        ((root, out), {"workers": 0}, "out of range"),
    ):
        with pytest.raises(wbdwi.InputError, match=cause):
            wbdwi.batch(*folders, **options)
    assert not out.exists()
    with pytest.raises(wbdwi.InputError, match="not empty"):
        wbdwi.batch(root, write_images(tmp_path / "other", station()))


def test_absent_scheduler_and_a_cohort_without_any_result_are_refused(tmp_path, monkeypatch):
    root = write_images(tmp_path / "root", station(b_values=[900]))
    monkeypatch.setattr("wbdwi.workflows.spreading._CONNECT_S", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(wbdwi.InputError, match="does not answer"):
            wbdwi.batch(root, tmp_path / "out", scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    with pytest.raises(wbdwi.InputError, match=r"No exam gave a result.*one b-value"):
        wbdwi.batch(root, tmp_path / "out", job="maps")


def test_runs_through_slicers_script(repository, tmp_path):
    script = ("--no-main-window", "--python-script", repository / "Resources" / "Scripts" / "run_wbdwi.py", "--")
    write_images(tmp_path / "root" / "exam", station())
    run = host_command(*script, "batch", tmp_path / "root", "--out", tmp_path / "out", "--job", "maps")
    assert run.returncode == 0, run.stderr
    assert rows_by_source(tmp_path / "out")["exam"]["b_values"] == "50, 900"


def test_cancel_ends_the_calls_that_have_begun():
    def cancel(name, outcome):
        raise KeyboardInterrupt

    before = psutil.Process().children()
    with pytest.raises(KeyboardInterrupt):
        Spreading(workers=2).run({"hang": partial(time.sleep, 600), "fine": os.getpid}, cancel)
    assert set(psutil.Process().children()) <= set(before)


def test_exam_whose_case_was_busy_is_tried_again(tmp_path):
    run = partial(wbdwi.batch, write_images(tmp_path / "root", station()), tmp_path / "out", job="maps")
    run()
    (case,) = (tmp_path / "out" / "cases").iterdir()
    with staging_in(case), pytest.raises(wbdwi.InputError, match="Another job"):
        run(fit="weighted")
    assert not run(fit="weighted")["failures"]
