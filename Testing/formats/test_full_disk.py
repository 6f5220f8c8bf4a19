"""A limit on file size stands in for a full disk: either way, the system refuses a write part of the way through."""

import errno
import resource
from contextlib import contextmanager

import numpy as np
import pytest

import wbdwi
from support.exams import rewrite, snapshot, station, write_dicom
from support.vendors import as_jpeg_lossless
from wbdwi.core.failures import explain
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.images import write_volume
from wbdwi.formats.segmentations import write_mask
from wbdwi.formats.transforms import write_displacement

WRITERS = {
    "raw.nrrd": write_volume,
    "packed.nrrd": lambda image, path: write_volume(image, path, compress=True),
    "image.nii": write_volume,
    "image.nii.gz": write_volume,
    "mask.seg.nrrd": lambda image, path: write_mask(image.with_array(image.array % 2 > 1), "lesions", path),
    "field.nrrd": lambda image, path: write_displacement(np.stack([image.array] * 3, -1), image.grid, path),
}


@contextmanager
def room_for(size):
    """Python ignores the signal that comes with the limit."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("plane", [(4, 5), (60, 70)])
@pytest.mark.parametrize("name", WRITERS)
def test_image_is_written_whole_or_not_at_all(tmp_path, name, plane):
    image = station(plane=plane).images[50]
    WRITERS[name](image, tmp_path / name)
    before, size = snapshot(tmp_path), (tmp_path / name).stat().st_size
    for room in (0, 100, size // 2, size - 9, size - 1):
        with pytest.raises(OSError), room_for(room):
            WRITERS[name](image, tmp_path / name)
        assert snapshot(tmp_path) == before


def test_dicom_is_written_whole_or_not_at_all(tmp_path):
    large = [station(slices=4, plane=(160, 160), spacing=(5, 1, 1))]
    with pytest.raises(OSError) as failure, room_for(3000):
        write_dicom(tmp_path / "exam", large)
    assert (explain(failure.value)[0], snapshot(tmp_path)) == ("File too large.", {})

    write_dicom(tmp_path / "exam", large)
    case = wbdwi.maps(tmp_path / "exam", tmp_path / "case").case
    with pytest.raises(OSError) as failure, room_for(400_000):  # enough for all but the map
        wbdwi.export(case, dicom=tmp_path / "dicom")
    assert any(entry.name == "write_dataset" for entry in failure.traceback)
    assert not (tmp_path / "dicom").exists()


def test_full_temporary_folder_is_not_blamed_on_the_exam(tmp_path):
    write_dicom(tmp_path, [station(slices=2)])
    rewrite(tmp_path, as_jpeg_lossless)
    with pytest.raises(OSError) as failure, room_for(100):
        read_exam(tmp_path)
    assert failure.value.errno == errno.EFBIG
