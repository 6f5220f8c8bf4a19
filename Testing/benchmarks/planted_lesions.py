"""`planted_lesions.py DATA [MODEL]`: synthetic lesions at each bone probe point of the two real pelvic DICOM exams."""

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


points = []
for name in ("siemens-pelvis-a", "siemens-pelvis-b"):
    probes, (station,) = read_probes(data / "probes" / f"{name}.csv"), read_exam(data / "dicom" / name).stations
    points += [(station, centre_mm) for centre_mm in probes.positions_mm[probes.is_bone]]
print("| Diameter | S0 ÷ median tissue's | Found | Median share of its volume |\n|---|---|---|---|")
for radius_mm, brightness in product(RADII_MM, S0_TO_TISSUE):
    shares = np.array([found_share(*point, radius_mm, brightness) for point in points])
    print(f"| {2 * radius_mm} mm | {brightness} | {(shares > 0).sum()} of {len(shares)} | {np.median(shares):.0%} |")
