"""Marker strings in every tag and path reach nothing but `identity.json`, the report's header and `sources.csv`."""

import json
import re
import shutil

import pytest
from pydicom.datadict import DicomDictionary

import wbdwi
from support.exams import rewrite, snapshot, station, write_dicom, write_images
from wbdwi.formats.privacy import files_at, safe_scanner, without_file_names

MARKER = "Zq9marker"
STEERING = {"SpecificCharacterSet", "PhotometricInterpretation", "ImageType", "Modality", "SequenceName"}
EVERY_TEXT = {
    keyword: MARKER.upper() if vr == "CS" else f"{MARKER}x"
    for tag, (vr, _, _, _, keyword) in DicomDictionary.items()
    if vr in ("LO", "SH", "ST", "LT", "PN", "UT", "AE", "CS") and keyword and keyword not in STEERING
    if tag >> 16 in (0x08, 0x10, 0x12, 0x18, 0x20, 0x32, 0x38, 0x40)
}


def assert_private(folder):
    for path, content in snapshot(folder).items():
        rest = re.sub(rb"<header>.*</header>", b"", content, flags=re.DOTALL) if path.name == "report.html" else content
        assert path.name in ("identity.json", "sources.csv") or MARKER.lower().encode() not in rest.lower(), path
        assert "edited" in path.parts or MARKER.lower() not in str(path).lower()


def dicom_exam(folder):
    study = write_dicom(folder, [one := station()], folder.name)
    study.write_derived("ADC", one.images[50], 900, [50, 900])
    for contrast in ("water", "fat"):
        study.write_dixon(contrast, one.images[50])
    rewrite(folder, **EVERY_TEXT | {"PatientName": "Quimby^Zelda", "SeriesDescription": f"dwi{MARKER}"})
    files = sorted(folder.rglob("*.dcm"))
    return [path.rename(path.with_name(f"Quimby {MARKER}_{path.name}")) for path in files]


def image_exam(folder):
    write_images(folder, station(), f"{MARKER} Zelda_b{{b}}.nii")
    for name in ("Zelda_water.nii", "Zelda_fat.nii", "t1.nii"):
        (folder / f"{MARKER} {name}").write_text("damaged")
    return folder


def test_case_and_export_hold_no_text_of_the_exam(tmp_path):
    dicom_exam(tmp_path / MARKER)[-1].unlink()
    for name, exam in (("dicom", tmp_path / MARKER), ("images", image_exam(tmp_path / f"{MARKER}2"))):
        results = wbdwi.maps(exam, tmp_path / "out" / name)
        wbdwi.export(results.case, tmp_path / "out" / f"{name} export")
        assert MARKER in json.dumps(wbdwi.inspect(exam)["used"])
    assert "dixon-unusable" in [notice.code for notice in results.warnings]
    assert_private(tmp_path / "out")


def test_batch_holds_no_text_of_its_failures(tmp_path):
    root, out = tmp_path / MARKER, tmp_path / "out"
    damaged = dicom_exam(root / f"{MARKER} cut")[2]
    damaged.write_bytes(damaged.read_bytes()[:-100])
    image_exam(root / f"{MARKER} good")
    write_images(root / f"{MARKER} edited", station(gain=2))
    (write_images(root / f"{MARKER} bval", station(b_values=[0]), f"{MARKER}.nii") / f"{MARKER}.bval").write_text(
        f"0 {MARKER}"
    )
    failures = wbdwi.batch(root, out, job="maps", workers=1)["failures"]
    assert len(failures) == 2, list(failures.values())
    case = next(path.parent for path in out.glob("cases/*/results.json"))
    (case / "edited" / f"{MARKER} lesions.nii").touch()
    failures = wbdwi.batch(root, out, job="maps", workers=1)["failures"]
    assert "not clear what edited/(a file) corrects" in failures[case.name]
    assert_private(out)


def test_refusal_of_a_zip_or_a_single_image_can_be_stored(tmp_path):
    (folder := tmp_path / "exam").mkdir()
    (image := folder / f"{MARKER} b900.nii").write_text("damaged")
    for exam in (folder, image, tmp_path / shutil.make_archive(tmp_path / "packed", "zip", folder)):
        with pytest.raises(wbdwi.InputError, match=MARKER) as refusal:
            wbdwi.inspect(exam)
        assert without_file_names(str(refusal.value), files_at(exam)).startswith("(a file) cannot be read")


@pytest.mark.parametrize(
    "text", ["SIEMENS", "GE MEDICAL SYSTEMS", "Skyra_fit", "DISCOVERY MR750w", "Ingenia Elition X"]
)
def test_known_scanners_keep_their_names(text):
    assert safe_scanner({"model": text, "echo_time_ms": 64.0}) == {"model": text, "echo_time_ms": 64.0}


def test_other_text_becomes_a_code_that_tells_scanners_apart():
    safe = safe_scanner({"a": "Aera Quimby", "b": "Aera 19500101", "c": "123-45-678"})
    assert len(set(safe.values())) == 3 and all(re.fullmatch(r"unlisted \(\w{4}\)", each) for each in safe.values())
    assert safe_scanner(safe) == safe
