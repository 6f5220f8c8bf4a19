"""Small exams whose right answers are known."""

import numpy as np
import pydicom

from wbdwi.core.exam import Station
from wbdwi.core.geometry import AXIAL, Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.dicom.write import StudyWriter
from wbdwi.formats.images import write_volume
from wbdwi.training.simulator.protocol import Protocol

SMALL_PROTOCOL = Protocol(b_values=(50, 900), rows=120, columns=160, pixel_mm=2.6)


def true_adc(grid):
    """Differs along every axis, so that a flip or a misplaced slice shows."""
    left, back, up = np.moveaxis(grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    return (1000 + 5 * left + 3 * back + 2 * up).astype(np.float32)


def station(start_mm=0.0, slices=8, gain=1.0, b_values=(50, 900), plane=(12, 14), spacing=(5, 4, 3), axes=AXIAL):
    """`start_mm` is the height of its lowest slice."""
    grid = Grid.centred((slices, *plane), spacing, (0, 0, start_mm + (slices - 1) * spacing[0] / 2), axes)
    return Station({b: Volume(gain * 10_000 * np.exp(-b * 1e-6 * true_adc(grid)), grid) for b in b_values})


def write_dicom(folder, stations, key="study"):
    study = StudyWriter(folder, key)
    for each in stations:
        study.write_trace(each.images)
    return study


def write_images(folder, one_station, name="b{b}.nii.gz"):
    folder.mkdir(parents=True, exist_ok=True)
    for b_value, image in one_station.images.items():
        write_volume(image, folder / name.format(b=b_value))
    return folder


def rewrite(folder, change=None, **elements):
    """Set elements in every DICOM file under a folder, and then apply `change` to it."""
    for path in sorted(folder.rglob("*.dcm")):
        dataset = pydicom.dcmread(path)
        dataset.update(elements)
        if change:
            change(dataset)
        dataset.save_as(path)


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
