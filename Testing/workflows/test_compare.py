"""`compare` and `assess` on simulated visits. `Testing/benchmarks/follow_up.py` measures how often it is right."""

import json
import shutil

import numpy as np
import pytest

import wbdwi
from support.exams import snapshot, station, write_images
from support.visits import Patient
from wbdwi.analysis.alignment import align
from wbdwi.analysis.visit import positions_mm
from wbdwi.cli.main import main
from wbdwi.core.regions import REGIONS
from wbdwi.formats.case import Case
from wbdwi.formats.segmentations import write_mask
from wbdwi.workflows.comparison import StoredVisit

HTML = "<img src=x onerror=alert(1)>"
VISITS = {
    "baseline": ("no change", (0.05, 0.7)),
    "repeat": ("no change", (0.2, 0.8)),
    "response": ("response", (0.15, 0.7)),
    "progression": ("progression", (0.1, 0.75)),
}


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """Each visit's case and pose."""
    folder, patient, made = tmp_path_factory.mktemp("visits"), Patient(2, marrow="bright"), {}
    for number, (name, (course, stretch)) in enumerate(VISITS.items()):
        pose = patient.scan(folder / f"exam{number}", number, course, stretch=stretch)
        made[name] = wbdwi.analyze(folder / f"exam{number}", folder / name).case, pose
    return made


@pytest.fixture
def copy(visits, tmp_path):
    def copied(name, **identity):
        case = Case(shutil.copytree(visits[name][0], tmp_path / name))
        case.write_json("identity.json", identity)
        return case.folder

    return copied


def alter(folder, change):
    provenance = Case(folder).read_provenance()
    change(provenance)
    Case(folder).write_json("provenance.json", provenance)


def set_regions(folder):
    """Pelvis in the lower half and thorax in the upper, whatever the model found."""
    case = Case(folder)
    regions = np.full((adc := case.read_map("adc")).grid.shape, REGIONS.index("thorax") + 1, np.uint8)
    regions[: len(regions) // 2] = REGIONS.index("pelvis") + 1
    case.write_map("regions", adc.with_array(regions))
    alter(folder, lambda provenance: provenance["files"].append("maps/regions.nrrd"))


def drop_regions(folder):
    alter(folder, lambda each: each.update(files=[name for name in each["files"] if "regions" not in name]))


def codes(found):
    return {warning["code"] for warning in found["warnings"]}


def test_registration_finds_the_true_pose(visits):
    (first, first_pose), (second, second_pose) = visits["baseline"], visits["repeat"]
    pair = align(*(StoredVisit.read("", folder).visit for folder in (first, second)))
    bone = pair.shared_skeletons[0]
    error_mm = np.linalg.norm(first_pose(positions_mm(bone)) - second_pose(pair.forward.positions_mm(bone)), axis=1)
    assert np.median(error_mm) < 2.5 and np.percentile(error_mm, 95) < 7
    assert len(bone) < 0.95 * len(pair.baseline.skeleton)


def test_repeat_scan_of_another_stretch_is_no_change(copy, tmp_path, capsys):
    cases = copy("baseline"), copy("repeat")
    for folder in cases:
        drop_regions(folder)
    before = snapshot(tmp_path)
    assert main(["compare", *map(str, cases), "--out", str(tmp_path / "out")]) == 0
    assert "Suggestion: no change" in capsys.readouterr().out
    found = json.loads((tmp_path / "out" / "comparison.json").read_bytes())
    assert found["suggestion"] == "no change"
    assert abs(found["overall"]["volume_percent"]) < 25 and abs(found["overall"]["carried_adc_percent"]) < 9
    assert sum(each["baseline_ml"] for each in found["lesions"]) == pytest.approx(found["overall"]["baseline_ml"])
    assert found["visits"][0]["tdv_ml"] == Case(cases[0]).read_json("results.json")["lesions"]["tdv_ml"]
    assert {"identity-unchecked", "scanner-unchecked", "coverage-differs", "regions-absent"} <= codes(found)
    assert found["regions"] is None
    assert "could not check" in (tmp_path / "out" / "comparison.html").read_text(encoding="utf-8")
    assert before.items() <= snapshot(tmp_path).items()


def test_three_visits_with_regions_and_a_readers_category(copy, tmp_path, chromium_path):
    from playwright.sync_api import sync_playwright

    patient = {"patient_id": "P-4711", "patient_name": f"Quimby^{HTML}"}
    dates = {"baseline": "20240101", "response": "20240401", "progression": "20241001"}
    first, *later = (copy(name, **patient, study_date=date) for name, date in dates.items())
    set_regions(first)
    for folder in later:
        drop_regions(folder)
    wbdwi.assess(first, later[-1], region="liver", category=5, secondary=3, reader=HTML)
    found = wbdwi.compare(first, later, tmp_path / "out")

    assert found["suggestion"] == "progression"
    assert [each["against_baseline"] for each in found["trend"]] == [None, "response", "progression"]
    assert [each["days_from_baseline"] for each in found["visits"]] == [0, 91, 274]
    start, nadir, end = (each["tdv_ml"] for each in found["trend"])
    assert nadir < start < end and start <= found["overall"]["baseline_ml"]
    measured = [each["change"] for each in found["regions"] if each["change"]]
    assert sum(each["follow_up_ml"] for each in measured) == pytest.approx(found["overall"]["follow_up_ml"])
    for each in measured:
        in_bands_ml = sum(band["volume_ml"] for band in each["adc_bands"]["baseline"])
        assert in_bands_ml == pytest.approx(each["baseline_ml"])
    assert 4 in {each["suggested_category"] for each in found["regions"]}
    assert not any(text in json.dumps(found) for text in ("Quimby", "P-4711", "20240101", tmp_path.name))

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium_path).new_page()
        page.goto((tmp_path / "out" / "comparison.html").as_uri())
        assert HTML in page.inner_text("#patient")
        assert f"5 / 3 {HTML}" in page.locator("#regions tr", has_text="Liver").inner_text()
        assert [page.locator(each).count() for each in ("img", ".mips image", "#histograms path")] == [0, 3, 3]
        assert f"{found['overall']['follow_up_ml']:.1f}" in page.inner_text("#overall")
        assert page.locator("#trend tbody tr").count() == 3


def test_categories_stay_with_the_case_and_show_when_masks_change(copy, visits, tmp_path):
    first, second = visits["baseline"][0], copy("response")
    assert main(["assess", str(first), str(second), "--region", "pelvis", "--category", "2"]) == 0
    wbdwi.assess(first, second, region="skull", category=3)
    wbdwi.analyze(first.with_name("exam2"), second)
    assert wbdwi.assess(visits["repeat"][0], second, region="pelvis", category=4).keys() == {"pelvis"}

    adc = Case(second).read_map("adc")
    write_mask(
        Case(second).read_automatic_mask("skeleton", adc.grid), "lesions", second / "edited" / "lesions.seg.nrrd"
    )
    left = wbdwi.assess(first, second, region="skull", category=0)
    assert left == {"pelvis": {"category": 2, "secondary": None, "reader": "", "masks_changed": True}}
    for options in ({"region": "elbow", "category": 1}, {"region": "skull", "category": 6}):
        with pytest.raises(wbdwi.InputError, match=r"no region|out of range"):
            wbdwi.assess(first, second, **options)


def test_other_patients_and_the_wrong_order_are_refused(copy, tmp_path, capsys):
    known = {"patient_id": "A", "patient_name": "Quimby^Zelda", "birth_date": "19500101", "study_date": "20240601"}
    first, second = (
        copy("baseline", **known),
        wbdwi.maps(write_images(tmp_path / "exam", station()), tmp_path / "b").case,
    )
    for change, cause in (
        ({"patient_id": "B"}, "patient ID"),
        ({"patient_name": "Other^Zelda"}, "name"),
        ({"birth_date": "19600101"}, "birth date"),
        ({"study_date": "20240101"}, "order"),
    ):
        Case(second).write_json("identity.json", known | change)
        assert main(["compare", str(first), str(second), "--out", str(tmp_path / "out")]) == 2
        said = capsys.readouterr().err
        assert cause in said and "Zelda" not in said
        assert not (tmp_path / "out").exists()

    Case(second).write_json("identity.json", known | {"patient_id": "B", "patient_name": "QUIMBY^ZELDA^^"})
    found = wbdwi.compare(first, second, tmp_path / "out", same_patient=True)
    assert "differ in patient ID, and" in found["warnings"][0]["message"]
    assert (found["suggestion"], "maps only" in found["reasons"][0]) == ("not comparable", True)
    with pytest.raises(wbdwi.InputError, match="not empty"):
        wbdwi.compare(first, first, second)


def test_what_would_mislead_is_not_comparable_and_the_rest_is_named(copy, tmp_path):
    first, second = copy("baseline"), copy("response")
    scanner = {"manufacturer": "SIEMENS", "model": "Aera", "field_strength_t": 1.494, "echo_time_ms": 64.0}
    alter(first, lambda each: each["exam"].update(scanner=scanner))
    similar = scanner | {"manufacturer": "Siemens Healthineers", "model": "Sola", "field_strength_t": 1.5}
    alter(second, lambda each: each["exam"].update(scanner=similar))
    original = (second / "provenance.json").read_bytes()
    for change, reason in (
        (lambda each: each["analysis"].update(doubt="almost no bone was recognised"), "no reliable skeleton"),
        (lambda each: each["exam"]["scanner"].update(field_strength_t=3.0), "field strength in T: from 1.5 to 3"),
        (lambda each: each["exam"].update(b_values=[0, 900]), "b-values: from 50, 900 to 0, 900"),
        (lambda each: each["analysis"]["lesion_rule"].update(threshold=6), "lesion threshold"),
        (lambda each: each["analysis"]["model"].update(sha256="0" * 64), "Changed model"),
    ):
        alter(second, change)
        found = wbdwi.compare(first, second, tmp_path / "out")
        assert (found["suggestion"], found["overall"], len(found["reasons"])) == ("not comparable", None, 1)
        assert reason in found["reasons"][0]
        (second / "provenance.json").write_bytes(original)
    assert "Changed scanner model: from Aera to Sola." in [each["message"] for each in found["warnings"]]


def test_visits_of_different_parts_of_the_body_are_not_comparable(tmp_path):
    patient = Patient(2, marrow="bright")
    for number, stretch in enumerate(((0.12, 0.35), (0.55, 0.78))):
        patient.scan(tmp_path / f"exam{number}", number, stretch=stretch)
        assert wbdwi.analyze(tmp_path / f"exam{number}", tmp_path / f"case{number}").tdv_ml is not None
    assert wbdwi.compare(tmp_path / "case0", tmp_path / "case1", tmp_path / "out")["suggestion"] == "not comparable"
