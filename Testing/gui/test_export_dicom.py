import pydicom
import pytest

from support.scene import segment


def test_dicom_holds_the_corrected_mask_and_a_signature_lapses_with_a_correction(reader, tmp_path):
    reader.type("Export.folder", tmp_path / "exports")
    for box, text in (("signedBy", "Reader"), ("organization", "Test site")):
        reader.type(f"Export.{box}", text)
    reader.click_row("Results.lesions", 0)
    reader.press("Delete")
    assert reader.sees("Export.signedBy") == ""

    reader.type("Export.signedBy", "Reader")
    reader.click("Export.dicom")
    reader.wait()
    (folder,) = (tmp_path / "exports").iterdir()
    assert str(folder) in reader.sees("Status.message")
    assert pydicom.dcmread(folder / "lesions.dcm").pixel_array.sum() == segment("lesions").sum()
    assert pydicom.dcmread(folder / "measurements.dcm").VerificationFlag == "VERIFIED"
    assert reader.sees("Export.signedBy") == ""


@pytest.mark.parametrize("module", ["WBDWIAtlas", "UncertaintySeg"])
def test_other_modules_have_the_button(reader, module):
    reader.enter(module)
    assert reader.reach("Export.dicom").text == "Export DICOM"
