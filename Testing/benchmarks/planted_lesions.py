"""`planted_lesions.py DATA [MODEL]`: synthetic balls at each probe point of the two real pelvic DICOM exams."""

import sys
from itertools import product
from pathlib import Path

import numpy as np

from wbdwi.analysis.diffusion import computed_dwi
from wbdwi.analysis.statistics import volume_ml
from wbdwi.core.exam import Exam, Station
from wbdwi.formats.exam_reader import read_exam
from wbdwi.models.card import BUNDLED_SKELETON_MODEL
from wbdwi.models.inference import Segmenter
from wbdwi.training.probes import read_probes
from wbdwi.workflows.exam_scores import findings_in

RADII_MM, S0_TO_TISSUE, ADC_UM2_S = (7, 12), (3, 6), 950.0
data, model = Path(sys.argv[1]), Segmenter(Path(sys.argv[2]) if sys.argv[2:] else BUNDLED_SKELETON_MODEL)


def found_share(station, centre_mm, radius_mm, brightness):
    grid = station.grid
    ball = np.linalg.norm(grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) - centre_mm, axis=-1) < radius_mm
    s0 = ball * brightness * np.median(station.images[min(station.images)].array)
    images = {
        b_value: image.with_array(np.hypot(image.array, computed_dwi(ball * ADC_UM2_S, s0, b_value), dtype="f4"))
        for b_value, image in station.images.items()
    }
    lesions = findings_in(Exam([Station(images)]), model)[1].masks["lesions"]
    return volume_ml(lesions.with_array(lesions.array & ball)) / volume_ml(lesions.with_array(ball))


points = {True: [], False: []}
for name in ("siemens-pelvis-a", "siemens-pelvis-b"):
    probes, (station,) = read_probes(data / "probes" / f"{name}.csv"), read_exam(data / "dicom" / name).stations
    for centre_mm, is_bone in zip(probes.positions_mm, probes.is_bone, strict=True):
        points[is_bone].append((station, centre_mm))
print("| Diameter | S0 ÷ median tissue's | Found in bone | Median share of its volume | Counted outside bone |")
print("|---|---|---|---|---|")
for radius_mm, brightness in product(RADII_MM, S0_TO_TISSUE):
    inside, outside = (
        np.array([found_share(*point, radius_mm, brightness) for point in points[is_bone]]) for is_bone in (True, False)
    )
    found, counted = (f"{(shares > 0).sum()} of {len(shares)}" for shares in (inside, outside))
    print(f"| {2 * radius_mm} mm | {brightness} | {found} | {np.median(inside):.0%} | {counted} |")
