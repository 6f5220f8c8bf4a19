"""From a folder to exported numbers, by mouse and keyboard."""

import csv

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from support.processes import wbdwi_command
from support.scene import (
    ADC,
    AXIAL,
    CORONAL,
    MIP,
    distance_from_slice_mm,
    is_red,
    middle_mm,
    saved,
    segment,
    segment_ml,
    shown_tdv_ml,
)


def export_and_check(user, tmp_path):
    user.type("Export.folder", tmp_path / "exports")
    user.click("Export.exportButton")
    user.wait()
    (folder,) = (tmp_path / "exports").iterdir()
    assert str(folder) in user.sees("Status.message")

    exported, adc = saved(folder), slicer.util.arrayFromVolume(slicer.util.getNode("WBDWI ADC"))
    assert exported["lesions"]["tdv_ml"] == pytest.approx(segment_ml("lesions"), rel=1e-6)
    assert exported["skeleton"]["volume_ml"] == pytest.approx(segment_ml("skeleton"), rel=1e-6)
    assert exported["lesions"]["adc_median_um2_s"] == pytest.approx(np.nanmedian(adc[segment("lesions")]))
    assert shown_tdv_ml(user) == pytest.approx(exported["lesions"]["tdv_ml"], abs=0.051)
    for name in ("lesions.seg.nrrd", "lesions.nii.gz"):
        assert (sitk.GetArrayFromImage(sitk.ReadImage(folder / name)) == segment("lesions")).all()
    (summary,) = csv.DictReader((folder / "summary.csv").read_text().splitlines())
    assert float(summary["tdv_ml"]) == pytest.approx(segment_ml("lesions"), abs=0.01)
    assert slicer.util.getNode("WBDWI lesions").GetNumberOfRows() == exported["lesions"]["count"]
    assert f"{shown_tdv_ml(user):.1f}" in (folder / "report.html").read_text(encoding="utf-8")

    case = user.viewer.reading.case.folder
    wbdwi_command("stats", case)
    assert saved(case) == exported


def test_demo_from_start_to_export(user, tmp_path):
    user.choose("Exam.source", "The demo")
    user.click("Exam.run")
    user.wait()
    truth = sitk.ReadImage(tmp_path / "WBDWI" / "demo" / "simulation" / "truth" / "lesions.seg.nrrd")
    true_ml = sitk.GetArrayFromImage(truth).sum() * np.prod(truth.GetSpacing()) / 1000
    assert user.sees("Results.patient") == "Simulated exam"
    assert shown_tdv_ml(user) == pytest.approx(true_ml, rel=0.3)

    by_depth = sorted(user.viewer.lesions[:10], key=lambda lesion: middle_mm(lesion)[1])
    three = [middle_mm(by_depth[place]) for place in (0, 4, 9)]
    assert np.diff(np.array(three)[:, 1]).min() > 10
    for _ in range(2):
        assert all(is_red(user.colour_at(MIP, point)) for point in three)
        user.scroll(MIP, 5)
    user.click("Display.lesions")
    assert not any(is_red(user.colour_at(MIP, point)) for point in three)
    user.click("Display.lesions")

    user.click_row("Results.lesions", 3)
    lesion = user.viewer.lesions[3]
    assert all(distance_from_slice_mm(user, view, middle_mm(lesion)) < 1 for view in (AXIAL, ADC, CORONAL))
    before_ml = segment_ml("lesions")
    user.press("Delete")
    assert segment_ml("lesions") == pytest.approx(before_ml - lesion.volume_ml)
    export_and_check(user, tmp_path)


def test_oblique_real_pelvis_from_folder_to_export(user, real_data, tmp_path):
    user.load(real_data / "dicom" / "siemens-pelvis-a")
    assert "b = 50, 400, 800" in user.sees("Exam.contents")
    assert "Left out" in user.sees("Exam.contents")
    assert not (tmp_path / "WBDWI").exists()
    user.click("Exam.run")
    user.wait()
    grid = user.viewer.reading.grid
    assert abs(grid.axes[2, 0]) < 0.99
    assert shown_tdv_ml(user) == 0
    assert "cm of the body" in user.sees("Results.warnings")

    # Three strokes in different slices and at different depths stand for lesions.
    user.press("1")
    points = grid.to_patient([(4, 25, 15), (9, 60, 42), (14, 100, 65)])
    for point in points:
        user.press("Escape")
        user.click_at(CORONAL, point)
        user.press("1")
        user.click_at(AXIAL, point)
    user.press("Escape")
    assert "3 lesions" in user.sees("Results.more")
    assert segment("lesions")[(4, 9, 14), (25, 60, 100), (15, 42, 65)].all()
    assert all(is_red(user.colour_at(MIP, point)) for point in points)
    export_and_check(user, tmp_path)
