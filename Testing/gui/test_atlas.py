import json
import shutil

import numpy as np
import pytest
import slicer

from support import exams
from support.processes import wbdwi_command
from wbdwi.formats.transforms import write_displacement
from wbdwi.formats.vois import read_vois

MIP, AXIAL_DWI, CORONAL = "WBDWIMip", "WBDWIAxial", "WBDWICoronal"
ABDOMEN = (
    "--stations=1",
    "--slices=32",
    "--rows=96",
    "--columns=128",
    "--pixel-mm=3.2",
    "--dixon",
    "--site=3",
    "--b-values",
    50,
    900,
)


def purple_pixels(user, view):
    red, green, blue = np.moveaxis(user.pixels(view), -1, 0)
    return np.count_nonzero((red > green + 50) & (blue > green + 50))


def test_from_volunteers_to_accepted_clusters(user, tmp_path, monkeypatch):
    wbdwi_command("simulate", "--out", tmp_path / "volunteers", "--volunteers=6", "--format=nifti", *ABDOMEN)
    wbdwi_command(
        "simulate", "--out", tmp_path / "patient", "--disease=lymphoma", "--lesions=25", "--seed=50", *ABDOMEN
    )
    user.enter("WBDWIAtlas")
    user.click("Atlas.build")
    assert "No participants table" in user.sees("Status.message")
    user.type("Atlas.participants", tmp_path / "volunteers" / "participants.csv")
    user.click("Atlas.build")
    user.wait()
    assert "6 volunteers" in user.sees("Status.message")
    (atlas,) = (tmp_path / "WBDWI" / "atlases").iterdir()

    reference, mean = (user.pixels(name) for name in (CORONAL, AXIAL_DWI))
    user.choose("Atlas.volunteer", "Line 4")
    user.choose("Atlas.image", "ADC, %CV")
    assert (user.pixels(CORONAL) != reference).any() and (user.pixels(AXIAL_DWI) != mean).any()
    user.click("Atlas.editorSection")
    user.click("Atlas.Paint")
    middle = np.array([user.view(AXIAL_DWI).width, user.view(AXIAL_DWI).height]) // 2
    user.drag(AXIAL_DWI, [middle, middle + 6])
    ((tissue, voi),) = read_vois(next(atlas.glob("*/vois.seg.nrrd")))
    assert tissue == "parietal white matter" and voi.array.sum() > 10
    user.click("Atlas.browse")
    user.wait()
    assert slicer.util.getNode("WBDWI atlas VOIs").GetSegmentation().GetNumberOfSegments() == 10

    opened = []
    monkeypatch.setattr("wbdwi_slicer.application.open_with_system", opened.append)
    user.click("Atlas.statistics")
    user.wait()
    assert "parietal white matter" in opened[0].read_text("utf-8")

    exam = shutil.move(tmp_path / "patient" / "exam", tmp_path / "exam")
    exams.rewrite(tmp_path / "exam", ManufacturerModelName="Aera")
    (atlas / "atlas.json").write_text(
        json.dumps(json.loads((atlas / "atlas.json").read_bytes()) | {"simulated": False})
    )
    user.load(exam)
    user.choose("Method.disease", "Lymphoma")
    user.click("Exam.run")
    user.wait()
    user.choose("Method.disease", "In bone")
    assert user.sees("Results.tdv") == "No TDV" and not slicer.util.getNodes("WBDWI atlas*")
    at_default = purple_pixels(user, MIP)
    user.type("Deviation.exponent", 2)
    assert 0 < at_default < purple_pixels(user, MIP)
    user.click_row("Deviation.clusters", 0)
    assert purple_pixels(user, AXIAL_DWI) > 0 and purple_pixels(user, CORONAL) > 0
    user.press("K")
    first_ml = float(user.find("Deviation.clusters").item(0, 1).text())
    assert user.sees("Results.tdv") == f"TDV {first_ml} ml"
    user.click("Deviation.acceptAll")
    saved = user.viewer.reading.case.read_json("results.json")["lesions"]
    assert saved["tdv_ml"] == pytest.approx(user.viewer.clusters.volume_ml) and saved["mask"] == "edited"
    user.type("Deviation.blend", 0.6)
    assert purple_pixels(user, AXIAL_DWI) == 0


def test_displacement_field_loads_as_a_transform(user, tmp_path):
    grid = exams.station().grid
    write_displacement(np.broadcast_to([1.0, 2.0, 3.0], (*grid.shape, 3)), grid, tmp_path / "displacement.nrrd")
    node, storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode"), slicer.vtkMRMLTransformStorageNode()
    storage.SetFileName(str(tmp_path / "displacement.nrrd"))
    assert storage.ReadData(node)
    start = grid.centre_mm * (-1, -1, 1)
    assert node.GetTransformFromParent().TransformPoint(start) - start == pytest.approx([-1, -2, 3], abs=1e-3)
