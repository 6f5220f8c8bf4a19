"""An exam whose signal is not that of DWI is refused, and a sound one never is."""

from dataclasses import replace

import numpy as np
import pytest

import wbdwi
from support.exams import station, true_adc, write_4d, write_images
from wbdwi.analysis.physics import physical_faults
from wbdwi.cli.main import main
from wbdwi.core.exam import Exam, Station
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.exam_reader import read_exam
from wbdwi.training.simulator.exam import draw_patient
from wbdwi.training.simulator.label_maps import AVERAGE_BODY, read_body
from wbdwi.training.simulator.phantom import sample_phantom
from wbdwi.training.simulator.scanner import acquire_dwi, draw_scanner

WHOLE = station(slices=15, plane=(45, 45), spacing=(5, 1.5, 1.5), b_values=(50, 600, 900))
LOW, MIDDLE, HIGH = (image.array for image in WHOLE.images.values())


def causes(*images, scanner_adc=None):
    stations = [Station({b: Volume(array, WHOLE.grid) for b, array in each.items()}, scanner_adc) for each in images]
    return " ".join(fault.cause for fault in physical_faults(Exam(stations)))


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        ({50: HIGH, 900: LOW}, "brighter at b = 900"),
        ({50: LOW, 600: HIGH, 900: MIDDLE}, "brighter at b = 900 than at b = 600"),
        ({50: LOW, 600: HIGH, 900: HIGH}, "same image"),
        ({50: LOW, 900: 2 * HIGH}, "hardly falls"),
        ({5: LOW, 90: HIGH}, "faster than in free water"),
        ({0: 3 * LOW, 50: LOW, 900: HIGH}, "faster than in free water"),
        ({50: LOW, 600: MIDDLE, 900: 0.7 * HIGH}, "no curve of decay"),
        ({0: LOW * np.where(np.arange(45) < 18, 0.3, 2), 100: LOW, 900: HIGH}, "same anatomy"),
    ],
)
def test_signal_that_no_tissue_gives(images, cause):
    assert cause in causes(images)


def test_station_without_water_passes_only_at_an_end():
    sound, fat = {50: LOW, 900: HIGH}, {50: LOW, 900: 0.9 * LOW}
    assert not causes(fat, sound, fat)
    assert "In station 2" in causes(sound, fat, sound)
    assert "In station 1" in causes({50: HIGH, 900: LOW}, sound)


@pytest.mark.parametrize(("factor", "is_refused"), [(1.1, False), (0.8, True), (1.3, True)])
def test_scanners_map_must_agree(factor, is_refused):
    found = causes({50: LOW, 900: HIGH}, scanner_adc=Volume(factor * true_adc(WHOLE.grid), WHOLE.grid))
    assert ("scanner's own ADC map" in found) == is_refused


def test_scanner_may_have_left_perfusion_out_of_its_fit():
    assert not causes({0: 1.4 * LOW, 50: LOW, 900: HIGH}, scanner_adc=Volume(true_adc(WHOLE.grid), WHOLE.grid))


@pytest.mark.parametrize(("ceiling", "noise"), [(4095, 0), (4095, 0.05), (1500, 0), (4500, 0.1)])
def test_clipped_disease_is_refused_and_clipped_fluid_is_not(ceiling, noise):
    def images(adc_um2_s, ceiling):
        s0, adc = np.full(LOW.shape, 1000.0), np.full(LOW.shape, 1300.0)
        s0[4:10, 10:30, 10:30], adc[4:10, 10:30, 10:30] = 5000, adc_um2_s
        s0 *= np.random.default_rng(0).normal(1, noise, s0.shape)
        return {b: np.rint(s0 * np.exp(-b * 1e-6 * adc)).clip(0, ceiling).astype(np.float32) for b in (50, 900)}

    assert not causes(images(800, np.inf))
    assert f"clipped at {ceiling}" in causes(images(800, ceiling))
    assert not causes(images(3000, max(ceiling, 3000)))


@pytest.mark.parametrize("order", [(900, 50, 900, 900), (50, 50, 900, 900)])
def test_bval_in_the_wrong_order_gets_no_adc(tmp_path, capsys, order):
    write_4d(tmp_path / "exam" / "dwi.nii", WHOLE, order)
    (tmp_path / "exam" / "dwi.bval").write_text("50 900 900 900")
    for command in ("maps", "analyze"):
        assert main([command, str(tmp_path / "exam"), "--out", str(tmp_path / "case")]) == 2
        assert "the order of a .bval" in capsys.readouterr().err
    assert not (tmp_path / "case").exists()
    assert "signal-implausible" in [each["code"] for each in wbdwi.inspect(tmp_path / "exam")["warnings"]]


def test_directions_may_differ_as_in_muscle(tmp_path):
    directions = station(b_values=(0, 700, 1300), plane=(30, 30))
    write_4d(tmp_path / "dwi.nii", directions, (0, 700, 700, 1300))
    (tmp_path / "dwi.bval").write_text("0 900 900 900")
    assert not list(physical_faults(read_exam(tmp_path)))


def test_real_exams_pass_and_fail_with_two_b_values_swapped(real_data, tmp_path):
    for name in (
        "nifti/calves-dwi",
        "nifti/pelvis-0207",
        "dicom/siemens-pelvis-b",
        "dicom/ge",
        "dicom/ge-implicit-noise",
    ):
        exam = read_exam(real_data / name)
        assert not list(physical_faults(exam))
        if "/ge" not in name:  # an oil phantom, and random pixels
            images, (lower, higher) = exam.stations[0].images, exam.b_values[-2:]
            write_images(
                tmp_path / name, Station(images | {lower: images[higher], higher: images[lower]}), "b{b:g}.nii"
            )
            with pytest.raises(wbdwi.InputError, match="brighter"):
                wbdwi.maps(tmp_path / name, tmp_path / "case")


def test_simulated_exams_pass_with_noise_failed_fat_suppression_and_diffuse_disease():
    body, rng = read_body(AVERAGE_BODY), np.random.default_rng(0)
    subject = draw_patient(body, rng, 12, disease="diffuse")
    whole = Grid.centred((72, 50, 64), (20, 6.5, 6.5), body.centre_mm)  # its ends lie beyond the body
    phantoms = [sample_phantom(subject, whole.window((start, 0, 0), (12, 50, 64))) for start in range(0, 72, 12)]
    for faults in ({}, {"noise_floor": 0.7}, {"residual_fat": 2, "failed_fat": 10}) * 3:
        scanner = replace(draw_scanner(rng), **faults)
        scans = [(phantom.grid, acquire_dwi(phantom, scanner, (50, 600, 900), rng)) for phantom in phantoms]
        stations = [Station({b: Volume(array, grid) for b, array in images.items()}) for grid, images in scans]
        assert not list(physical_faults(Exam(stations)))
