"""Valid input with one seeded fault in it, and the readers that must give a right result or a clear refusal."""

import faulthandler
import io
import json
import re
import resource
import shutil
import sys
import traceback
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pydicom

import wbdwi
from support import exams
from support.vendors import as_enhanced, as_jpeg_lossless
from wbdwi.analysis.stations import station_notices
from wbdwi.formats.bval import read_bval
from wbdwi.formats.dicom.headers import quiet_pydicom
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.images import read_volumes
from wbdwi.formats.participants import read_participants
from wbdwi.models.inference import Segmenter
from wbdwi.workflows.t_maps import NormalChoice

STORED = Path(__file__).parents[1] / "stored"
MOST_NEW_BYTES, MOST_SECONDS = 2 * 2**30, 60
_ODD_VALUES = (None, True, -1, 0, 0.5, 10**12, 1e300, "", "x", "../x", [], [0], ["x"], {}, {"x": 1})
_PIXELS = ("PixelData", "BitsStored", "PixelRepresentation")
_PIXEL_DATA_TAG = b"\xe0\x7f\x10\x00"
_FRAMES = ("Rows", "Columns", "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")


class Fault(NamedTuple):
    path: Path
    whole: bytes
    damaged: bytes

    @property
    def is_cut(self):
        return self.whole.startswith(self.damaged) and self.whole.strip() != self.damaged.strip()

    @property
    def spares_text_header(self):
        header = re.match(rb"(?s)NRRD.*?\n\n|ObjectType.*?LOCAL\n|", self.whole)[0]
        return self.damaged.startswith(header)

    def changes(self, keywords):
        """As pydicom reads the file; it need not be readable."""
        whole, damaged = (_stated(each, keywords) for each in (self.whole, self.damaged))
        return damaged is not None and damaged != whole


class Reader(NamedTuple):
    files: list[Path]
    read: Callable
    is_right: Callable  # given the fault, the result, and the result without the fault
    may_lose_files: bool = False


def with_damaged_bytes(data, rng):
    start = int(rng.integers(min(len(data), 2000) if rng.random() < 0.7 else len(data)))
    length = int(rng.choice((1, 1, 2, 4, 40)))
    choices = [rng.bytes(length), b"\0" * length, b"\xff" * length, b"", b"9" * length, data[start:][:80]]
    if rng.random() < 0.1:
        return data[:start]
    return data[:start] + choices[rng.integers(len(choices))] + data[start + length :]


def with_changed_entry(data, rng):
    content = holder = json.loads(data)
    while True:
        key = list(holder)[rng.integers(len(holder))] if isinstance(holder, dict) else int(rng.integers(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.85):
            break
        holder = holder[key]
    if rng.random() < 0.3:
        del holder[key]
    else:
        holder[key] = _ODD_VALUES[rng.integers(len(_ODD_VALUES))]
    return json.dumps(content).encode()


def outcomes(reader, seeds):
    """For each seed: `refused`, `accepted` by the reader and its oracle, or what went wrong."""
    expected = reader.read()
    for seed in seeds:
        rng = np.random.default_rng(seed)
        path = reader.files[rng.integers(len(reader.files))]
        change = with_changed_entry if path.suffix == ".json" and rng.random() < 0.8 else with_damaged_bytes
        fault = Fault(path, whole := path.read_bytes(), change(whole, rng))
        path.write_bytes(fault.damaged)
        if reader.may_lose_files and rng.random() < 0.02:
            path.unlink()
            fault = Fault(path, whole, b"")
        try:
            with _capped():
                found = reader.read()
        except wbdwi.InputError:
            yield "refused"
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            yield f"seed {seed}, {path.name}: {error!r:.100} at {Path(where.filename).name}:{where.lineno}"
        else:
            yield "accepted" if reader.is_right(fault, found, expected) else f"seed {seed}, {path.name}: wrong result"
        finally:
            path.write_bytes(whole)


@contextmanager
def _capped():
    """Too much memory gives a MemoryError. A hang ends the process, since it may be in a library's C."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + MOST_NEW_BYTES, before[1]))
    faulthandler.dump_traceback_later(MOST_SECONDS, exit=True, file=sys.__stderr__)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
        resource.setrlimit(resource.RLIMIT_DATA, before)


def _stated(data, keywords):
    try:
        with quiet_pydicom():
            dataset = pydicom.dcmread(io.BytesIO(data), force=True)
            return [getattr(dataset.get_item(keyword), "value", None) for keyword in keywords]
    except Exception:
        return None


def _dicom(folder, convert=lambda folder: None):
    """Each file is one of many, so a fault in anything but its pixels can be noticed."""

    def is_right(fault, found, expected):
        header = fault.whole[: fault.whole.rfind(_PIXEL_DATA_TAG) + 12]
        overwrites_pixels = fault.damaged.startswith(header) and len(fault.damaged) > len(fault.whole)
        if overwrites_pixels or (not fault.is_cut and fault.changes(_PIXELS)):
            return True
        images = [(b_value, image) for station in found.stations for b_value, image in station.images.items()]
        errors = [image.array / exams.true_signal(image.grid, b_value) - 1 for b_value, image in images]
        voxels = sum(np.isfinite(each).sum() for each in errors)
        is_whole = voxels == sum(image.array.size for each in expected.stations for image in each.images.values())
        is_warned_of = found.notices or station_notices(found.stations)
        return not any((abs(each) > 0.003).any() for each in errors) and (is_whole or is_warned_of)

    exams.write_dicom(folder, [exams.station(0, slices=4), exams.station(15, slices=4)])
    convert(folder)
    return Reader(sorted(folder.rglob("*.dcm")), partial(read_exam, folder), is_right, may_lose_files=True)


def _enhanced_dicom(folder):
    def is_right(fault, found, expected):
        return not fault.is_cut and (fault.changes(_PIXELS + _FRAMES) or found.fingerprint() == expected.fingerprint())

    exams.write_dicom(folder, [exams.station(0, slices=3, plane=(4, 5))])
    as_enhanced(folder, slopes=(1, 2))
    return Reader([folder / "enhanced.dcm"], partial(read_exam, folder), is_right)


def _image(folder, suffix):
    """Compressed voxels have a checksum. A header of text has none, and may come to state another place."""

    def is_right(fault, found, expected):
        has_its_values = np.array_equal(
            *(np.sort([each.array for each in one], axis=None) for one in (found, expected))
        )
        return has_its_values and (found[0].grid.matches(expected[0].grid) or not fault.spares_text_header)

    exams.write_image(exams.station().images[50], path := folder / f"b50{suffix}", compress=True)
    return Reader([path], partial(read_volumes, path), is_right)


def _bval(folder):
    def is_right(fault, found, _):
        return found == list(map(float, re.findall(rb"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", fault.damaged)[-3:]))

    (path := folder / "dwi.bval").write_text("50 600 900\n")
    return Reader([path], partial(read_bval, path, 3), is_right)


def _table(folder):
    """Under the same header, an untouched row is the same participant."""

    def is_right(fault, found, expected):
        (header, *rows), lines = fault.whole.splitlines(), fault.damaged.splitlines()
        untouched = {replace(each, line=0) for each, row in zip(expected, rows, strict=True) if row in lines}
        return header not in lines or untouched <= {replace(each, line=0) for each in found}

    for name in ("first", "second"):
        (folder / name).mkdir()
    path = folder / "participants.csv"
    path.write_text("subject,exam,sex,age,height,weight\na,first,f,31,168,61.5\nb,second,m,64,181,90\n")
    return Reader([path], partial(read_participants, path), is_right)


def _case(folder):
    """The provenance may come to say anything, and the ADC map's voxels have no checksum."""

    def is_right(fault, found, expected):
        is_harmless = fault.path.name == "identity.json" or (".seg" in fault.path.name and fault.spares_text_header)
        return found.content == expected.content or not (is_harmless or fault.is_cut)

    shutil.unpack_archive(STORED / "0.1.0.zip", folder)
    case = folder / "case"
    files = [case / "identity.json", *sorted(case.glob("*/*.seg.nrrd")), case / "maps" / "adc.nrrd"]
    return Reader([case / "provenance.json"] * 4 + files, partial(wbdwi.stats, case), is_right)


def _atlas(folder):
    shutil.unpack_archive(STORED / "0.1.0.zip", folder)
    shutil.unpack_archive(STORED / "atlas-1.zip", folder)
    exam, atlas = read_exam(folder / "exam"), folder / "normal"

    def read():
        return NormalChoice.for_exam(atlas, exam, None, None).part.read_physique()

    return Reader([atlas / "atlas.json"], read, lambda fault, *_: not fault.is_cut)


def _model(folder):
    shutil.unpack_archive(STORED / "0.1.0.zip", folder)
    model, image = folder / "model", next(iter(read_exam(folder / "exam").stations[0].images.values()))
    files = [model / "card.json"] * 3 + [model / "weights.safetensors"]
    return Reader(files, lambda: Segmenter(model).predict(image, image), lambda fault, *_: not fault.is_cut)


READERS = {
    "dicom": _dicom,
    "jpeg": partial(_dicom, convert=partial(exams.rewrite, change=as_jpeg_lossless)),
    "enhanced": _enhanced_dicom,
    "nifti": partial(_image, suffix=".nii.gz"),
    "nrrd": partial(_image, suffix=".nrrd"),
    "metaimage": partial(_image, suffix=".mha"),
    "bval": _bval,
    "table": _table,
    "case": _case,
    "atlas": _atlas,
    "model": _model,
}
"""By name: what makes the reader and its valid input, in an empty folder."""
