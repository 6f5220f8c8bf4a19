"""Small exams whose right answers are known."""

import numpy as np
import pydicom
import SimpleITK as sitk

from wbdwi.analysis.diffusion import fit_adc
from wbdwi.core.exam import Request, Station
from wbdwi.core.geometry import AXIAL, Grid
from wbdwi.core.volume import Volume
from wbdwi.formats.dicom.write import StudyWriter
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.images import write_volume
from wbdwi.training.simulator.protocol import Protocol
from wbdwi.workflows.maps import MapSettings, compute_maps

SMALL_PROTOCOL = Protocol(b_values=(50, 900), rows=120, columns=160, pixel_mm=2.6)


def true_adc(grid):
    """Differs along every axis, so that a flip or a misplaced slice shows."""
    left, back, up = np.moveaxis(grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    return (1000 + 5 * left + 3 * back + 2 * up).astype(np.float32)


def true_signal(grid, b_value, gain=1.0):
    return gain * 10_000 * np.exp(-b_value * 1e-6 * true_adc(grid))


def station(start_mm=0.0, slices=8, gain=1.0, b_values=(50, 900), plane=(12, 14), spacing=(5, 4, 3), axes=AXIAL):
    """`start_mm` is the height of its lowest slice."""
    grid = Grid.centred((slices, *plane), spacing, (0, 0, start_mm + (slices - 1) * spacing[0] / 2), axes)
    return Station({b: Volume(true_signal(grid, b, gain), grid) for b in b_values})


def part(whole, *b_values):
    return Station({b_value: whole.images[b_value] for b_value in b_values})


def write_dicom(folder, stations, key="study"):
    study = StudyWriter(folder, key)
    for each in stations:
        study.write_trace(each.images)
    return study


def write_image(volume, path, compress=False):
    if path.suffix == ".mha":  # which the product reads, but never writes
        sitk.WriteImage(volume.to_sitk(), path, compress)
    else:
        write_volume(volume, path, compress=compress)


def write_images(folder, one_station, name="b{b}.nii.gz"):
    folder.mkdir(parents=True, exist_ok=True)
    for b_value, image in one_station.images.items():
        write_image(image, folder / name.format(b=b_value))
    return folder


def write_4d(path, one_station, b_values, **fields):
    """A volume for each of `b_values`, which may repeat. NRRD holds `fields` in its header."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = (sitk.Compose if path.suffix == ".nrrd" else sitk.JoinSeries)(
        [one_station.images[b_value].to_sitk() for b_value in b_values]
    )
    for key, value in fields.items():
        image.SetMetaData(key, value)
    sitk.WriteImage(image, path)


def rewrite(folder, change=None, **elements):
    """Set elements in every DICOM file under a folder, and then apply `change` to it."""
    for path in sorted(folder.rglob("*.dcm")):
        dataset = pydicom.dcmread(path)
        dataset.update(elements)
        if change:
            change(dataset)
        dataset.save_as(path)


def assert_reads_as(folder, stations, **request):
    exam = read_exam(folder, request=Request(**request))
    assert len(exam.stations) == len(stations)
    for found, written in zip(exam.stations, stations, strict=True):
        assert found.grid.matches(written.grid)
        assert exam.b_values == sorted(written.images)
        for b_value, image in written.images.items():
            np.testing.assert_allclose(found.images[b_value].array, image.array, atol=0.51)
    return exam


def adc_of(images):
    return fit_adc({b_value: image.array for b_value, image in images.items()})[0]


def maps_of(folder, **request):
    return compute_maps(read_exam(folder, request=Request(**request)), MapSettings()).volumes


def adc_error(folder, **request):
    """The largest in the composed map, in µm²/s; NaN if it has a hole."""
    adc = maps_of(folder, **request)["adc"]
    return np.abs(adc.array - true_adc(adc.grid)).max()


def codes(found):
    return [notice.code for notice in found.notices]


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
