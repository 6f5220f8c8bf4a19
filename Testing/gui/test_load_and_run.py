import os
import shutil
from pathlib import Path

import ctk
import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from support import exams
from support.masks import write_seg
from support.processes import MODULE_FOLDERS, WORKER_PYTHON, host_command, wbdwi_command
from support.scene import saved, segment, shown_tdv_ml

OPEN_ALL = """
import sys, slicer
for name in ("WBDWISkeleton", "WBDWIAtlas", "UncertaintySeg"):
    slicer.util.selectModule(name)
print("loaded:", *sys.modules.keys() & {"scipy.ndimage", "SimpleITK"})  # Slicer itself loads scipy.linalg
slicer.util.exit(0)
"""


def strip_b_value(dataset):
    dataset.remove_private_tags()
    dataset.pop("DiffusionBValue", None)
    dataset.SequenceName = ""


def compute_maps(user):
    user.wait()
    user.click("Exam.run")
    user.wait()
    adc = user.viewer.reading.maps["adc"]
    np.testing.assert_allclose(adc.array, exams.true_adc(adc.grid), atol=2)
    return adc


def test_study_from_the_dicom_database(user, tmp_path, request):
    exams.write_dicom(tmp_path / "dicom", [exams.station(0), exams.station(40)])
    database = slicer.app.dicomDatabase()
    database.openDatabase(str(tmp_path / "ctkDICOM.sql"))
    request.addfinalizer(database.closeDatabase)
    ctk.ctkDICOMIndexer().addDirectory(database, str(tmp_path / "dicom"))
    user.enter("WBDWIAtlas")
    user.choose("Exam.source", "DICOM database")
    user.choose("Exam.studies", "Simulated")
    assert compute_maps(user).grid.shape[0] == 16


def test_exam_that_a_batch_has_done_opens_that_case_with_its_dicom_mask(user, tmp_path):
    exams.write_dicom(tmp_path / "root" / "exam", [one := exams.station()])
    wbdwi_command("batch", tmp_path / "root", "--out", tmp_path / "cohort", "--job", "maps")
    (case,) = (tmp_path / "cohort" / "cases").iterdir()
    lesion = np.indices(one.grid.shape)[0] < 2
    write_seg(case / "edited" / "lesions.dcm", {"Lesion": lesion}, grid=one.grid)
    user.enter("WBDWIAtlas")
    user.load(tmp_path / "root" / "exam")
    user.click("Exam.openCase")
    user.wait()
    assert user.viewer.reading.case.folder == case and (segment("lesions") == lesion).all()


def test_b_values_that_the_headers_lack_are_typed_for_one_exam(user, tmp_path):
    exams.write_dicom(tmp_path / "dicom", [exams.station()])
    exams.rewrite(tmp_path / "dicom", strip_b_value)
    user.enter("WBDWIAtlas")
    user.load(tmp_path / "dicom")
    assert "b-values" in user.sees("Status.message") and not user.find("Exam.run").enabled
    user.type("Exam.bValues", "50, 900")
    user.wait_for(lambda: user.session.task)
    compute_maps(user)
    user.type("Exam.folder", tmp_path)
    assert not user.find("Exam.bValues").text


def test_modules_open_without_the_slow_packages(tmp_path):
    (tmp_path / "open.py").write_text(OPEN_ALL)
    opened = host_command("--additional-module-paths", *MODULE_FOLDERS, "--python-script", tmp_path / "open.py")
    assert "loaded:" in opened.stdout.splitlines()


def test_exports_follow_the_cases_folder_until_one_is_typed(reader, tmp_path):
    reader.type("Settings.cases", tmp_path / "elsewhere")
    assert reader.find("Export.folder").currentPath == str(tmp_path / "elsewhere" / "exports")


def test_volumes_of_the_scene(user, tmp_path):
    for path in exams.write_images(tmp_path / "images", exams.station(), "dwi_b{b}.nrrd").iterdir():
        slicer.modules.volumes.logic().AddArchetypeVolume(str(path), path.stem, 0)
    user.enter("WBDWIAtlas")
    user.choose("Exam.source", "Volumes in the scene")
    user.click("Exam.useVolumes")
    assert compute_maps(user).grid.matches(exams.station().grid)


def test_saved_case_from_the_list(user, case, tmp_path):
    shutil.copytree(case, tmp_path / "WBDWI" / "case-1")
    user.choose("Exam.source", "A saved case")
    user.choose("Exam.cases", "Simulated")
    user.wait()
    assert shown_tdv_ml(user) == pytest.approx(saved(case)["lesions"]["tdv_ml"], abs=0.051)


def test_folder_of_two_studies_offers_them(user, tmp_path):
    exams.write_dicom(tmp_path / "two" / "a", [exams.station(slices=6)], key="a")
    exams.write_dicom(tmp_path / "two" / "b", [exams.station(slices=9)], key="b")
    user.enter("WBDWIAtlas")
    user.load(tmp_path / "two")
    assert not user.find("Exam.run").enabled
    user.choose("Exam.choice", "18 images")
    assert compute_maps(user).grid.shape[0] == 9


def test_folder_without_an_exam_is_refused_with_a_remedy(user, tmp_path):
    (tmp_path / "empty").mkdir()
    user.load(tmp_path / "empty")
    cause, remedy = user.sees("Status.message").splitlines()
    assert cause and remedy and "Error" not in cause
    assert not user.find("Exam.run").enabled


def test_head_gets_no_tdv(user, real_data):
    user.load(real_data / "dicom" / "canon")
    user.click("Exam.run")
    user.wait()
    assert user.sees("Results.tdv") == "No TDV"
    assert "No reliable skeleton" in user.sees("Results.warnings")


def test_mask_dropped_in_as_nifti_counts_without_nibabel(user, case):
    mask = sitk.ReadImage(case / "auto" / "lesions.seg.nrrd")
    mask[:, :, 60:] = 0
    sitk.WriteImage(mask, case / "edited" / "lesions.nii.gz")
    user.load(case)
    assert (segment("lesions") == sitk.GetArrayFromImage(mask)).all()


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().split()[2] != "Z"


def test_cancel_stops_the_process_behind_a_launcher(user, simulated, tmp_path):
    launcher = tmp_path / "launcher"  # like PythonSlicer, it is not the process that does the work
    launcher.write_text(f'#!/bin/sh\n"{WORKER_PYTHON}" "$@" &\necho $! > "{tmp_path}/pid"\nwait\n')
    launcher.chmod(0o755)
    user.type("Settings.python", launcher)
    user.load(simulated / "exam")
    user.click("Exam.run")
    user.wait_for(lambda: user.find("Status.progress").value >= 20)
    pid = int((tmp_path / "pid").read_text())
    assert is_running(pid)
    user.click("Status.cancel")
    assert not is_running(pid)
    assert user.sees("Status.message") == "Cancelled."
    assert not [path for path in (tmp_path / "WBDWI").rglob("*") if path.is_file()]
    assert user.find("Exam.run").enabled


@pytest.mark.parametrize("python", ["absent", os.devnull, shutil.which("false")])
def test_python_that_does_not_work_is_named_as_the_cause(user, python):
    user.type("Settings.python", python)
    user.click("Settings.diagnose")
    user.wait()
    assert "Python that is set" in user.sees("Status.message")


def test_diagnostics(user):
    user.click("Settings.diagnose")
    user.wait()
    assert "runs on" in user.sees("Settings.report")
