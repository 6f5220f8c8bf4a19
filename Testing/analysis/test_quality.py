import json

import numpy as np
import pytest

from support.exams import adc_of, rewrite, station, true_adc, write_dicom
from wbdwi.analysis.quality import quality_notices
from wbdwi.cli.main import main
from wbdwi.core.exam import Exam, Station
from wbdwi.core.volume import Volume

LARGE = station(slices=15, plane=(60, 60), spacing=(5, 1, 1))


def codes_for(one_station):
    return [notice.code for notice in quality_notices(Exam([one_station]))]


@pytest.mark.parametrize(
    ("protocol", "scanner", "departure"),
    [
        ({"b_values": (0, 900)}, {}, "lowest b is 0"),
        ({"b_values": (50, 600)}, {}, "highest b is 600"),
        ({"spacing": (9, 4, 3)}, {}, "9.0 mm apart"),
        ({"spacing": (2, 5, 2)}, {}, "not axial"),
        ({}, {"slice_thickness_mm": 4}, "gaps between"),
        ({}, {"echo_time_ms": 110}, "echo time is 110"),
        ({}, {"fat_suppression": "spectral"}, "not by STIR"),
    ],
)
def test_each_departure_from_the_guidelines_is_named(protocol, scanner, departure):
    (notice,) = quality_notices(Exam([station(**protocol)], scanner=scanner))
    assert notice.code == "protocol"
    assert departure in notice.message
    assert ";" not in notice.message


@pytest.mark.parametrize(("snr", "expected"), [(50, []), (15, []), (2.5, ["noise-floor"])])
def test_noise_floor_is_warned_of_where_it_lowers_adc(snr, expected):
    rng, body, images = np.random.default_rng(0), np.zeros(LARGE.grid.shape, bool), {}
    body[:, 10:-10, 10:-10] = True
    for b_value, image in LARGE.images.items():
        real, imaginary = rng.normal(0, 10_000 / snr, (2, 12, *body.shape))
        images[b_value] = image.with_array(np.hypot(image.array * body + real, imaginary).mean(axis=0))
    assert codes_for(Station(images)) == expected
    assert (np.median((adc_of(images) / true_adc(LARGE.grid))[body]) < 0.9) == bool(expected)


@pytest.mark.parametrize(("factor", "expected"), [(1.03, []), (1.13, ["adc-disagrees"]), (0.89, ["adc-disagrees"])])
def test_disagreement_with_the_scanners_adc(factor, expected):
    assert codes_for(Station(LARGE.images, Volume(factor * true_adc(LARGE.grid), LARGE.grid))) == expected


def test_warnings_reach_inspect_terminal_results_and_report(tmp_path, capsys):
    study = write_dicom(tmp_path / "exam", [LARGE, station(85, plane=(60, 60), spacing=(5, 1, 1))])
    study.write_derived("ADC", Volume(1.13 * true_adc(LARGE.grid), LARGE.grid), 900, [50, 900])
    (tmp_path / "exam" / "series001" / "0005.dcm").unlink()
    rewrite(tmp_path / "exam", EchoTime=110)
    assert (
        main(["inspect", str(tmp_path / "exam")])
        == main(["maps", str(tmp_path / "exam"), "--out", str(tmp_path / "case")])
        == 0
    )
    printed, report = capsys.readouterr(), (tmp_path / "case" / "report.html").read_text(encoding="utf-8")
    warnings = json.loads((tmp_path / "case" / "results.json").read_bytes())["warnings"]
    assert {each["code"] for each in warnings} == {"protocol", "adc-disagrees", "missing-slices", "station-gap"}
    for each in warnings:
        assert f"({each['code']})" in printed.out
        assert f"({each['code']})" in printed.err
        assert each["message"][:30] in report
