"""`export --dicom`, judged by other people's software."""

import json
import logging
import os
import shutil
import subprocess
import sys

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import wbdwi
from support.exams import rewrite, snapshot, station, write_dicom, write_images
from support.missing import leave_out
from support.pacs import dcmqi, through_orthanc, validation_errors
from wbdwi.cli.main import main
from wbdwi.formats.case import Case
from wbdwi.formats.images import read_volume
from wbdwi.formats.segmentations import write_mask

SLICERS_HIGHDICOM = "0.27.0"


@pytest.fixture(scope="module")
def slicers_highdicom(tmp_path_factory):
    folder = tmp_path_factory.mktemp("highdicom")
    install = ["-m", "pip", "install", "--no-deps", "--target", folder, f"highdicom=={SLICERS_HIGHDICOM}"]
    if subprocess.run([sys.executable, *install], capture_output=True, check=False).returncode:
        leave_out(f"needs pip to get highdicom {SLICERS_HIGHDICOM}")
    return folder


@pytest.fixture(scope="module", params=["simulated", "real pelvis"])
def source_case(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source") / "case"
    if request.param == "simulated":
        return Case(shutil.copytree(request.getfixturevalue("analysed").case, folder))
    return Case(wbdwi.analyze(request.getfixturevalue("real_data") / "dicom" / "siemens-pelvis-a", folder).case)


@pytest.fixture(scope="module", params=["newest highdicom", "Slicer's highdicom"])
def exported(request, source_case, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dicom")
    if request.param == "newest highdicom":
        wbdwi.export(source_case.folder, dicom=folder)
    else:
        paths = [str(request.getfixturevalue("slicers_highdicom")), os.environ.get("PYTHONPATH", "")]
        command = [sys.executable, "-m", "wbdwi", "export", source_case.folder, "--dicom", folder]
        subprocess.run(command, env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)}, check=True)
        assert SLICERS_HIGHDICOM in pydicom.dcmread(folder / "adc.dcm").file_meta.ImplementationVersionName
    return folder


def one_of_each_series(folder):
    return [path for path in sorted(folder.glob("*.dcm")) if "-" not in path.name or path.stem.endswith("-0002")]


def headers(folder):
    return {path.stem: pydicom.dcmread(path, stop_before_pixels=True) for path in one_of_each_series(folder)}


def read_back(program, path, folder):
    folder.mkdir()
    dcmqi(program, "--inputDICOM", path, "--outputDirectory", folder)
    (image,) = folder.glob("*.nrrd")
    return read_volume(image)


def measured(path, tmp_path):
    """By dcmqi: each group's values, by their quantity or derivation."""
    dcmqi("tid1500reader", "--inputDICOM", path, "--outputMetadata", tmp_path / "sr.json")
    return {
        group["TrackingIdentifier"]: {
            each.get("derivationModifier", each["quantity"])["CodeMeaning"]: float(each["value"])
            for each in group["measurementItems"]
        }
        for group in json.loads((tmp_path / "sr.json").read_bytes())["Measurements"]
    }


def test_every_series_is_valid_and_lies_in_the_patients_study(source_case, exported):
    identity, found = source_case.read_json("identity.json"), headers(exported)
    assert {"adc", "skeleton", "lesions", "measurements"} < found.keys()
    assert len({each.SeriesInstanceUID for each in found.values()}) == len(found)
    for name, each in found.items():
        assert validation_errors(exported / f"{name}.dcm") == []
        assert (each.PatientID, each.StudyInstanceUID) == (identity["patient_id"], identity["study_uid"])
        assert each.Modality == "SR" or each.FrameOfReferenceUID == identity["frame_of_reference_uid"]
        assert "research use only" in each.SeriesDescription
    assert found["measurements"].VerificationFlag == "UNVERIFIED"


def test_dcmqi_reads_back_the_same_voxels_and_figures(source_case, exported, tmp_path):
    adc, results = source_case.read_map("adc"), source_case.read_json("results.json")
    found = read_back("paramap2itkimage", exported / "adc.dcm", tmp_path / "adc")
    assert found.grid.matches(adc.grid)
    np.testing.assert_array_equal(found.array, adc.array)
    stored = pydicom.dcmread(exported / "adc.dcm")  # dcmqi goes by the frames' order, and others by their positions
    positions = [each.PlanePositionSequence[0].ImagePositionPatient for each in stored.PerFrameFunctionalGroupsSequence]
    corners = [(index, 0, 0) for index in range(len(adc.array))]
    np.testing.assert_allclose(np.array(positions, float), adc.grid.to_patient(corners), atol=1e-3)
    np.testing.assert_array_equal(stored.pixel_array, adc.array)
    reported = measured(exported / "measurements.dcm", tmp_path)
    for name, key in (("skeleton", "volume_ml"), ("lesions", "tdv_ml")):
        mask = read_back("segimage2itkimage", exported / f"{name}.dcm", tmp_path / name)
        assert mask.grid.matches(adc.grid)
        assert np.array_equal(mask.array != 0, source_case.read_automatic_mask(name, adc.grid).array)
        assert np.count_nonzero(mask.array) * mask.grid.voxel_ml == pytest.approx(results[name][key], rel=1e-4)
        assert reported[f"WBDWI {name}"]["Volume"] == pytest.approx(results[name][key])
        assert reported[f"WBDWI {name}"].get("Median") == pytest.approx(results[name]["adc_median_um2_s"])


def test_itk_reads_the_composed_series_that_the_masks_refer_to(source_case, exported, tmp_path):
    name = f"b{source_case.read_json('results.json')['b_values'][-1]}"
    files, expected = sorted(exported.glob(f"{name}-*.dcm")), source_case.read_map(name)
    sitk.WriteImage(sitk.ReadImage([str(path) for path in files], sitk.sitkFloat32), tmp_path / "series.nrrd")
    found = read_volume(tmp_path / "series.nrrd")
    assert found.grid.matches(expected.grid)
    np.testing.assert_allclose(found.array, np.nan_to_num(expected.array), atol=0.051)
    (series,) = pydicom.dcmread(exported / "lesions.dcm").ReferencedSeriesSequence
    referenced = {each.ReferencedSOPInstanceUID for each in series.ReferencedInstanceSequence}
    assert referenced == {pydicom.dcmread(path).SOPInstanceUID for path in files}


def test_orthanc_stores_and_returns_it_as_one_study(exported, tmp_path):
    files = sorted(exported.iterdir())
    stored = through_orthanc(files, tmp_path)
    assert [(each["Status"], each["Unchanged"]) for each in stored] == [("Success", True)] * len(files)
    assert len({each["ParentStudy"] for each in stored}) == 1
    assert len({each["ParentSeries"] for each in stored}) == len(one_of_each_series(exported))


def test_corrected_mask_is_exported_and_signed_under_the_same_tracking_uid(case, tmp_path):
    wbdwi.export(case, dicom=tmp_path / "before")
    lesions = read_volume(case / "auto" / "lesions.seg.nrrd")
    lesions.array[: lesions.grid.shape[0] // 2] = 0
    write_mask(lesions, "lesions", case / "edited" / "lesions.seg.nrrd")
    signature = ["--signed-by", "Reader^Ärztin", "--organization", "Test site"]
    assert main(["export", str(case), "--dicom", str(tmp_path / "after"), *signature]) == 0

    before, after = headers(tmp_path / "before"), headers(tmp_path / "after")
    changed = {name for name in before if before[name].SOPInstanceUID != after[name].SOPInstanceUID}
    assert changed == {"lesions", "measurements"}
    (old,), (new,) = before["lesions"].SegmentSequence, after["lesions"].SegmentSequence
    assert (old.SegmentAlgorithmType, new.SegmentAlgorithmType) == ("AUTOMATIC", "SEMIAUTOMATIC")
    assert (new.SegmentLabel, new.TrackingUID) == ("Lesions (corrected)", old.TrackingUID)
    assert np.array_equal(pydicom.dcmread(tmp_path / "after" / "lesions.dcm").pixel_array.sum(), lesions.array.sum())
    report = tmp_path / "after" / "measurements.dcm"
    expected_ml = lesions.array.sum() * lesions.grid.voxel_ml
    assert measured(report, tmp_path)["WBDWI lesions"]["Volume"] == pytest.approx(expected_ml)
    assert after["measurements"].VerificationFlag == "VERIFIED"
    assert after["measurements"].VerifyingObserverSequence[0].VerifyingObserverName == "Reader^Ärztin"
    assert validation_errors(report) == []


def small_case(folder, key="study", **elements):
    """Maps, with Dixon, and a mask that a user dropped in."""
    study = write_dicom(folder / "exam", [one := station()], key)
    for contrast, level in (("water", 300), ("fat", 100)):
        study.write_dixon(contrast, one.images[50].with_array(np.full(one.grid.shape, level, np.float32)))
    rewrite(folder / "exam", **elements)
    case = wbdwi.maps(folder / "exam", folder / "case").case
    write_mask(one.images[50].with_array(one.images[900].array > 4000), "lesions", case / "edited" / "lesions.seg.nrrd")
    return case


def test_tracking_uid_follows_the_patient_from_visit_to_visit(tmp_path):
    uids = []
    for visit, patient in enumerate("AAB"):
        wbdwi.export(small_case(tmp_path / f"{visit}", f"{visit}", PatientID=patient), dicom=tmp_path / f"out{visit}")
        uids.append(headers(tmp_path / f"out{visit}")["lesions"].SegmentSequence[0].TrackingUID)
    assert uids[0] == uids[1] != uids[2]


def test_fat_fraction_is_a_map_too(tmp_path):
    case = small_case(tmp_path)
    wbdwi.export(case, dicom=tmp_path / "dicom")
    assert validation_errors(tmp_path / "dicom" / "fat_fraction.dcm") == []
    found = read_back("paramap2itkimage", tmp_path / "dicom" / "fat_fraction.dcm", tmp_path / "back")
    assert np.isfinite(found.array).any()
    np.testing.assert_array_equal(found.array, Case(case).read_map("fat_fraction").array)


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_odd_identity_is_kept_or_blanked_and_never_logged(tmp_path, caplog, recwarn):
    odd = {"PatientName": "Ødegård 山田", "SpecificCharacterSet": "ISO_IR 192", "PatientSex": "U"}
    case = small_case(tmp_path, **odd, PatientBirthDate="00000000", LossyImageCompression="01")
    recwarn.clear()
    caplog.clear()
    with caplog.at_level(logging.DEBUG):
        wbdwi.export(case, dicom=tmp_path / "dicom")
    assert "山田" not in caplog.text + str([str(each.message) for each in recwarn])
    for name, each in headers(tmp_path / "dicom").items():
        assert (each.PatientName, each.PatientBirthDate, each.PatientSex) == (odd["PatientName"], "", "")
        assert each.Modality == "SR" or each.LossyImageCompression == "01"
        assert validation_errors(tmp_path / "dicom" / f"{name}.dcm") == []
    assert b"compressed with loss" in (tmp_path / "dicom" / "measurements.dcm").read_bytes()


def test_study_that_holds_the_export_is_read_as_before(tmp_path):
    case = small_case(tmp_path)
    before = wbdwi.inspect(tmp_path / "exam")
    wbdwi.export(case, dicom=tmp_path / "exam" / "results")
    after = wbdwi.inspect(tmp_path / "exam")
    assert all(before[key] == after[key] for key in ("fingerprint", "used", "acquisitions", "warnings"))


def test_unreliable_skeleton_gives_no_segmentation_and_no_report(case, tmp_path):
    provenance = json.loads((case / "provenance.json").read_bytes())
    provenance["analysis"]["doubt"] = "almost no bone was recognised"
    (case / "provenance.json").write_text(json.dumps(provenance))
    wbdwi.export(case, dicom=tmp_path / "dicom")
    assert {each.Modality for each in headers(tmp_path / "dicom").values()} == {"MR", "OT"}


def test_refusals_write_nothing(tmp_path):
    from_nifti = wbdwi.maps(write_images(tmp_path / "nifti", station()), tmp_path / "from_nifti").case
    case, anonymous, out = small_case(tmp_path / "a"), small_case(tmp_path / "b"), tmp_path / "out"
    (anonymous / "identity.json").unlink()
    before = snapshot(tmp_path)
    for folder, options, cause in (
        (from_nifti, {"dicom": out}, "came from NIfTI"),
        (anonymous, {"dicom": out}, "no identity.json"),
        (case, {}, "folder of its own"),
        (case, {"dicom": out, "out": out}, "folder of its own"),
        (case, {"dicom": from_nifti, "out": out}, "not empty"),
        (case, {"dicom": out, "signed_by": "Reader"}, "organization"),
        (case, {"out": out, "signed_by": "Reader"}, "Only a DICOM export"),
    ):
        with pytest.raises(wbdwi.InputError, match=cause):
            wbdwi.export(folder, **options)
    assert snapshot(tmp_path) == before
    assert not out.exists()
