"""What the user can say about an exam: its study, its acquisition and its b-values."""

import json

import numpy as np
import pytest

import wbdwi
from support.exams import adc_error, assert_reads_as, codes, part, rewrite, station, true_adc, write_dicom
from support.vendors import without_b_values
from wbdwi.cli import worker
from wbdwi.cli.main import main
from wbdwi.core.volume import Volume
from wbdwi.formats.case import Case
from wbdwi.formats.exam_reader import read_exam

FIRST, SECOND = station(0), station(40, gain=2)


@pytest.fixture
def two_patients(tmp_path):
    for key, each in (("B2", SECOND), ("A1", FIRST)):
        write_dicom(tmp_path / "exam" / key, [each], key)
        rewrite(tmp_path / "exam" / key, PatientID=key, PatientName="Quimby")
    return tmp_path / "exam"


def test_studies_are_listed_without_identifiers_and_one_can_be_chosen(two_patients):
    for study in (None, 0, 3):
        with pytest.raises(wbdwi.ChoiceError) as raised:
            wbdwi.inspect(two_patients, study=study)
        assert (raised.value.option, len(raised.value.choices)) == ("study", 2)
        assert not any(word in str(raised.value).upper() for word in ("QUIMBY", "A1", "B2"))
    assert assert_reads_as(two_patients, [FIRST], study=1).identity.patient_id == "A1"
    assert assert_reads_as(two_patients, [SECOND], study=2).identity.patient_id == "B2"


def test_worker_passes_on_the_choices_and_takes_the_answer(two_patients, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", None)  # the worker sets it

    def last_message(command, **options):
        job = {"command": command, "options": {"exam": str(two_patients), **options}}
        (tmp_path / worker.JOB).write_text(json.dumps(job))
        worker.main(tmp_path)
        return json.loads((tmp_path / worker.MESSAGES).read_bytes().splitlines()[-1])

    assert [last_message("inspect", **given)["option"] for given in ({}, {"study": 2, "acquisition": 5})] == [
        "study",
        "acquisition",
    ]
    assert len(last_message("inspect")["choices"]) == 2
    answer = {"study": 2, "acquisition": 1, "b_values": [50, 900]}
    fingerprint = last_message("inspect", **answer)["outcome"]["fingerprint"]
    for command in ("maps", "analyze"):
        assert last_message(command, out=str(tmp_path / command), **answer)["outcome"]["stations"] == 1
        assert Case(tmp_path / command).read_provenance()["fingerprint"] == fingerprint


def test_widest_coverage_then_most_b_values_and_the_user_picks_another(tmp_path, capsys):
    narrow, wide, wide_and_rich = (
        station(b_values=(0, 50, 400, 900)),
        station(slices=20),
        station(slices=20, b_values=(50, 400, 900)),
    )
    write_dicom(tmp_path, [narrow, wide, wide_and_rich])
    for number in (1, 2, 3):
        rewrite(tmp_path / f"series00{number}", EchoTime=60 + 10 * number)
    assert codes(assert_reads_as(tmp_path, [wide_and_rich])) == ["acquisition-chosen"]
    assert_reads_as(tmp_path, [wide], acquisition=2)
    assert "coverage-left-out" in codes(assert_reads_as(tmp_path, [narrow], acquisition=3))
    offers = wbdwi.inspect(tmp_path, acquisition=2)["acquisitions"]
    assert [(each["number"], each["chosen"]) for each in offers] == [(1, False), (2, True), (3, False)]
    assert main(["inspect", str(tmp_path), "--acquisition", "2"]) == 0
    assert "TE 80 ms; series 2 (used)" in capsys.readouterr().out


def test_earlier_scan_of_a_repeated_station_can_be_picked(tmp_path):
    write_dicom(tmp_path, [station(0), station(30), station(30, gain=2)])
    assert_reads_as(tmp_path, [station(0), station(30, gain=2)])
    assert_reads_as(tmp_path, [station(0), station(30)], acquisition=2)


def test_b_values_at_different_echo_times_are_never_fitted_together(tmp_path):
    write_dicom(tmp_path, [part(FIRST, 50), part(FIRST, 900)])
    rewrite(tmp_path / "series002", EchoTime=90)
    with pytest.raises(wbdwi.InputError, match="echo time 90 ms, not 64"):
        read_exam(tmp_path)


@pytest.mark.parametrize("split", [False, True])
def test_supplied_b_values_go_to_the_right_images(tmp_path, split):
    stations = [station(start_mm, b_values=(900, 50, 400)) for start_mm in (0, 30)]
    write_dicom(tmp_path, [part(each, b) for each in stations for b in each.images] if split else stations)
    without_b_values(tmp_path)
    rewrite(tmp_path, ImageType=["ORIGINAL", "PRIMARY"], SeriesDescription="")
    with pytest.raises(wbdwi.InputError, match="--b-values"):
        read_exam(tmp_path)
    exam = assert_reads_as(tmp_path, stations, b_values=[400, 900, 50])
    assert (exam.b_sources, codes(exam)) == (["user"], ["b-values-supplied"])
    assert main(["inspect", str(tmp_path), "--b-values", "50", "900"]) == 2


@pytest.mark.parametrize(("b_values", "cause"), [([0, 800], "states b = 50, 900"), ([0.05, 0.9], "out of range")])
def test_supplied_b_values_never_override_stated_ones(tmp_path, b_values, cause):
    write_dicom(tmp_path, [FIRST])
    with pytest.raises(wbdwi.InputError, match=cause):
        wbdwi.inspect(tmp_path, b_values=b_values)


def test_station_that_lost_its_b_values_is_not_dropped_in_silence(tmp_path):
    write_dicom(tmp_path, [FIRST, SECOND])
    without_b_values(tmp_path / "series002")
    with pytest.raises(wbdwi.InputError, match="b-value was removed"):
        read_exam(tmp_path)
    assert_reads_as(tmp_path, [FIRST, SECOND], b_values=[50, 900])
    rewrite(tmp_path / "series002", EchoTime=30)  # such as a perfusion scan
    assert codes(assert_reads_as(tmp_path, [FIRST])) == ["series-unreadable"]


@pytest.mark.parametrize("calculated", [False, True])
def test_scanner_adc_with_one_high_b_series_is_used_and_marked(tmp_path, calculated):
    study = write_dicom(tmp_path / "exam", [])
    for each in (station(0), station(30, gain=2)):
        if calculated:
            study.write_derived("CALC_BVALUE", each.images[900], 900, [50, 800])
        else:
            study.write_trace(part(each, 900).images)
        study.write_derived("ADC", Volume(true_adc(each.grid), each.grid), 900, [50, 900])
    assert adc_error(tmp_path / "exam") < 0.6
    results = wbdwi.analyze(tmp_path / "exam", tmp_path / "case")
    np.testing.assert_allclose(Case(results.case).read_map("s0").array, 10_000, rtol=2e-3)
    assert "scanner-adc" in [notice.code for notice in results.warnings]
    assert "log-linear fit" not in results.report.read_text(encoding="utf-8")
