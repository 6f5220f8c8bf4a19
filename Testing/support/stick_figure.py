"""A body of boxes and balls, and a stand-in for the anatomy network that says of it exactly what a test wants.

`python -m support.stick_figure FOLDER` analyses `patient()` into FOLDER/case, for tests that may not load torch.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import ndimage

import wbdwi
from support.exams import write_dicom
from wbdwi.analysis.lesions import LesionRule
from wbdwi.core.bones import BONES, REGION_OF_BONE, VERTEBRAE, bone_number
from wbdwi.core.exam import Station
from wbdwi.core.geometry import Grid
from wbdwi.core.regions import REGIONS
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

GRID = Grid.centred((130, 80, 136), (5, 2.5, 2.5))
LEFT, BACK, UP = np.moveaxis(GRID.to_patient(np.moveaxis(np.indices(GRID.shape), 0, -1)), -1, 0).astype(np.float32)
OUTPUTS = ("skeleton", "muscle", "canal", "organs", "lesions", "nodes", "viscera", "diffuse", "micronodular")
_VERTEBRA_MM, _SACRUM_TOP_MM = 20, -200


def ball(centre_mm, diameter_mm):
    left, back, up = centre_mm
    return (LEFT - left) ** 2 + (BACK - back) ** 2 + (UP - up) ** 2 <= (diameter_mm / 2) ** 2


def box(left_mm, back_mm, up_mm):
    spans = zip((LEFT, BACK, UP), (left_mm, back_mm, up_mm), strict=True)
    return np.logical_and.reduce([(each > low) & (each < high) for each, (low, high) in spans])


def voxels(mask):
    return Voxels.of(Volume(mask, GRID))


def centre_of(level):
    return 0, 40, _SACRUM_TOP_MM + _VERTEBRA_MM * (len(VERTEBRAE) - VERTEBRAE.index(level) - 0.5)


def _bones():
    numbers = np.zeros(GRID.shape, np.uint8)
    for level in VERTEBRAE:
        up = centre_of(level)[2]
        numbers[box((-20, 20), (20, 60), (up - 10, up + 10))] = bone_number(level)
    numbers[box((-30, 30), (20, 60), (-260, _SACRUM_TOP_MM))] = bone_number("sacrum")
    numbers[box((-50, 50), (-40, 60), (280, 320))] = bone_number("skull")
    numbers[box((-12, 12), (-80, -65), (20, 120))] = bone_number("sternum")
    for span in ((60, 100), (-100, -60)):
        numbers[box(span, (-20, 40), (-270, -190))] = bone_number("hip_bone")
        numbers[box(span, (-20, 20), (-325, -280))] = bone_number("femur")
        numbers[box(span, (50, 70), (40, 80))] = bone_number("rib")
    return numbers


class StickFigure:
    """Healthy at first. It has the members of `Prediction` that an analysis uses."""

    names_bones = has_regions = True
    grid = GRID

    def __init__(self):
        self.numbers = _bones()
        body, bone = box((-160, 160), (-90, 90), (-400, 400)), self.numbers > 0
        self.outputs = {name: np.zeros(GRID.shape, np.float32) for name in OUTPUTS}
        self.outputs["skeleton"][bone], self.outputs["muscle"][body & ~bone] = 1, 1
        self.adc = np.where(bone, 450, 1370).astype(np.float32)
        self.s0 = np.where(body, 100, 1).astype(np.float32)

    def bone(self, *names):
        return np.isin(self.numbers, list(map(bone_number, names)))

    def put(self, where, *, times_muscle=8, adc=900, **probabilities):
        """Tissue that is so bright at b900, and what the network says of it. Returns its voxels."""
        self.adc[where], self.s0[where] = adc, 100 * times_muscle * np.exp(900e-6 * (adc - 1370))
        for name, probability in {"muscle": 0, **probabilities}.items():
            self.outputs[name][where] = probability
        return voxels(where)

    def has(self, *names):
        return set(names) <= set(OUTPUTS)

    def probability(self, name):
        return Volume(self.outputs[name].copy(), GRID)

    def mask(self, name):
        return Volume(self.outputs[name] > 0.5, GRID)

    def bones(self):
        near = ndimage.maximum_filter(self.numbers, (3, 5, 5))
        numbers = np.where(self.numbers, self.numbers, near)
        pieces, count = ndimage.label(self.outputs["lesions"] > 0.05)
        of_piece = np.array([0, *ndimage.maximum(self.numbers, pieces, range(1, count + 1))], np.uint8)
        return Volume(np.where(numbers, numbers, of_piece[pieces]), GRID)

    def regions(self):
        of_bone = np.array([0, *(REGIONS.index(REGION_OF_BONE[name]) + 1 for name in BONES)], np.uint8)
        return Volume(of_bone[self.bones().array], GRID)

    def findings(self, rule=None, **options):
        from wbdwi.workflows.findings import find_disease

        return find_disease(Volume(self.adc, GRID), Volume(self.s0, GRID), self, rule or LesionRule(), **options)

    def inventory(self, rule=None, **options):
        return self.findings(rule, **options).inventory(Volume(self.adc, GRID))

    def analyse(self, folder, **options):
        """Into folder/case, from DICOM in folder/exam."""
        if not (folder / "exam").exists():
            images = {b: Volume(10 * self.s0 * np.exp(-b * 1e-6 * self.adc), GRID) for b in (50, 900)}
            write_dicom(folder / "exam", [Station(images)])
        with patch("wbdwi.workflows.scans.Scan.seen_by", return_value=self):
            return wbdwi.analyze(folder / "exam", folder / "case", **options)


def patient():
    """A diffuse left hip bone with a focus in it, a mass out of a right rib, a lesion in L3, and three candidates."""
    figure = StickFigure()
    figure.put(figure.bone("hip_bone") & (LEFT > 0), times_muscle=5, lesions=0.9, diffuse=1)
    figure.put(ball((80, 10, -230), 20), times_muscle=12, lesions=1, diffuse=0)
    figure.put(ball((-80, 50, 60), 40), lesions=1)
    figure.put(ball(centre_of("L3"), 16), lesions=0.8)
    figure.put(ball((40, -20, -100), 24), nodes=1)
    figure.put(ball((-100, -30, -20), 20), viscera=1)
    figure.put(ball(centre_of("T6"), 14), times_muscle=4, lesions=0.4)
    return figure


if __name__ == "__main__":
    patient().analyse(Path(sys.argv[1]))
