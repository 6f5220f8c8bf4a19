"""One simulated patient at several visits: lying differently, scanned over another stretch, with changed disease."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from support.exams import SMALL_PROTOCOL, write_images
from wbdwi.core.exam import Station
from wbdwi.core.geometry import Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.image_exam import SIMULATION_NOTE
from wbdwi.training.simulator.disease import with_disease
from wbdwi.training.simulator.exam import draw_patient
from wbdwi.training.simulator.fields import Waves, log_uniform
from wbdwi.training.simulator.label_maps import AVERAGE_BODY, read_body
from wbdwi.training.simulator.phantom import sample_phantom
from wbdwi.training.simulator.scanner import acquire_dwi, draw_scanner
from wbdwi.training.simulator.subject import Subject

COURSES = ("no change", "response", "progression", "mixed")
_MOST_LEFT_OFF = 0.2  # of the body's length, at each end
_PER_VISIT = ("muscle_signal", "shading", "noise_shading", "fat_failure", "streak_sheets", "streak_patches")
_body = cache(read_body)


@dataclass(frozen=True, eq=False)
class Pose:
    """Takes a position at a visit to the same anatomy in the patient's own frame."""

    centre_mm: np.ndarray
    rotation: np.ndarray
    table_mm: np.ndarray
    bending_mm: tuple

    def __call__(self, position_mm):
        straight = (position_mm - self.table_mm - self.centre_mm) @ self.rotation + self.centre_mm
        return straight + np.stack([waves(straight) for waves in self.bending_mm], axis=-1)


@dataclass(frozen=True, eq=False)
class _Posed(Subject):
    pose: Pose = None

    def to_body_index(self, position_mm):
        return super().to_body_index(self.pose(position_mm))


class Patient:
    def __init__(self, seed, anatomy=AVERAGE_BODY, marrow=None):
        self.seed, self.body, rng = seed, _body(anatomy), np.random.default_rng(seed)
        self.subject = draw_patient(self.body, rng, rng.integers(8, 26), marrow)
        self.scanner = draw_scanner(rng)

    def lesions(self, course, rng):
        """What becomes of the disease. New lesions lie where every visit reaches."""
        lesions = sorted(self.subject.lesions, key=lambda lesion: lesion.centre_index[0])
        if course == "response":
            return _responding(lesions, rng)
        if course == "progression":
            return self._progressing(lesions, rng)
        if course == "mixed":
            return _responding(lesions[::2], rng) + self._progressing(lesions[1::2], rng)
        return lesions

    def scan(self, folder, visit, course="no change", protocol=SMALL_PROTOCOL, stretch=None):
        """Writes an exam as NIfTI, and returns its pose. `stretch` is from where to where, as shares of the body."""
        rng = np.random.default_rng([self.seed, visit])
        pose = Pose(
            self.body.centre_mm,
            Rotation.from_euler("xyz", rng.normal(0, (1, 1.5, 2.5)), degrees=True).as_matrix(),
            rng.uniform(-1, 1, 3) * (20, 15, 300),
            tuple(Waves.draw(rng, (250, 700), 3.5) for _ in range(3)),
        )
        adc_bias = rng.normal(1, 0.025)
        lesions = tuple(
            replace(each, s0=each.s0 * rng.normal(1, 0.08), adc_um2_s=each.adc_um2_s * adc_bias * rng.normal(1, 0.03))
            for each in self.lesions(course, rng)
        )
        signals = self.subject.signals * np.float32([1, adc_bias, 1, 1, 1])
        subject = _Posed(**vars(self.subject) | {"lesions": lesions, "signals": signals}, pose=pose)
        today = draw_scanner(rng)
        scanner = replace(self.scanner, **{name: getattr(today, name) for name in _PER_VISIT})

        low, high = stretch or (rng.uniform(0, _MOST_LEFT_OFF), 1 - rng.uniform(0, _MOST_LEFT_OFF))
        length_mm = self.body.tissues.grid.size_mm[0] * self.subject.stretch[2]
        slices = round(length_mm * (high - low) / protocol.slice_mm)
        count = max(round(slices / protocol.slices), 1)
        advance = (slices - protocol.overlap) // count
        whole = Grid.centred(
            (count * advance + protocol.overlap, protocol.rows, protocol.columns),
            (protocol.slice_mm, protocol.pixel_mm, protocol.pixel_mm),
            self.body.centre_mm + np.array([0, 0, pose.table_mm[2] + length_mm * (low + high - 1) / 2]),
        )
        for number in range(count):
            grid = whole.window((number * advance, 0, 0), (advance + protocol.overlap, *whole.shape[1:]))
            phantom = sample_phantom(subject, grid)
            images = acquire_dwi(phantom, scanner, protocol.b_values, rng, gain=log_uniform(rng, 0.75, 1.35))
            one = Station({b_value: Volume(image, grid) for b_value, image in images.items()})
            write_images(folder, one, f"station{number + 1}_b{{b}}.nii")
        (folder / SIMULATION_NOTE).write_text("{}")
        return pose

    def _progressing(self, lesions, rng):
        way = rng.choice(("new", "growth", "both"))
        if way != "new":
            lesions = [replace(each, radii_mm=each.radii_mm * rng.uniform(1.35, 1.7)) for each in lesions]
        if way == "growth":
            return lesions
        drawn = with_disease(self.subject, "focal", 100, rng).lesions
        reach = (0.5 - _MOST_LEFT_OFF - 0.03) * (length := self.body.tissues.grid.shape[0])
        new = [each for each in drawn if abs(each.centre_index[0] - length / 2) < reach]
        return lesions + new[: rng.integers(2, 7)]


def _responding(lesions, rng):
    """With more ADC and the same S0, a lesion fades from the high-b image."""
    way = rng.choice(("fading", "shrinking", "clearing"))
    if way == "shrinking":
        return [replace(each, radii_mm=each.radii_mm * rng.uniform(0.5, 0.7)) for each in lesions]
    kept = lesions if way == "fading" else lesions[::2]
    return [replace(each, adc_um2_s=each.adc_um2_s * rng.uniform(1.3, 1.9)) for each in kept]
