"""Valid input with one seeded fault in it, and the readers that must give a result or a clear refusal."""

import json
import shutil
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

import wbdwi
from support import exams
from wbdwi.formats.bval import read_bval
from wbdwi.formats.exam_reader import read_exam
from wbdwi.formats.participants import read_participants
from wbdwi.models.inference import Segmenter
from wbdwi.workflows.t_maps import NormalChoice

STORED = Path(__file__).parents[1] / "stored"
_ODD_VALUES = (None, True, -1, 0, 0.5, 10**12, 1e300, "", "x", "../x", [], [0], ["x"], {}, {"x": 1})


def with_damaged_bytes(data, rng):
    start, length = int(rng.integers(min(len(data), 2000))), int(rng.choice((1, 1, 2, 4, 40)))
    inserted = rng.choice([rng.bytes(length), b"\0" * length, b"\xff" * length, b"", b"9" * length, data[start:][:80]])
    return data[:start] + bytes(inserted) + (data[start + length :] if rng.random() < 0.9 else b"")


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


def readers(folder):
    """By name: the files to damage, and the call that reads them."""
    shutil.unpack_archive(STORED / "0.1.0.zip", folder)
    shutil.unpack_archive(STORED / "atlas-1.zip", folder)
    dicom, bval, table = folder / "dicom", folder / "dwi.bval", folder / "participants.csv"
    exams.write_dicom(dicom, [exams.station(0, slices=3), exams.station(10, slices=3)])
    bval.write_text("50 600 900\n")
    table.write_text("subject,exam,sex,age,height,weight\na,dicom,f,31,168,61.5\nb,case,m,64,181,90\n")
    exam, case, model, atlas = read_exam(folder / "exam"), folder / "case", folder / "model", folder / "normal"
    image = exam.stations[0].images[exam.b_values[0]]
    return {
        "dicom": (sorted(dicom.rglob("*.dcm")), partial(wbdwi.inspect, dicom)),
        "bval": ([bval], partial(read_bval, bval, 3)),
        "table": ([table], partial(read_participants, table)),
        "case": (
            [case / "provenance.json"] * 4
            + [case / "identity.json", *case.glob("*/*.seg.nrrd"), case / "maps" / "adc.nrrd"],
            partial(wbdwi.stats, case),
        ),
        "atlas": ([atlas / "atlas.json"], lambda: NormalChoice.for_exam(atlas, exam, None, None).part.read_physique()),
        "model": (
            [model / "card.json"] * 3 + [model / "weights.safetensors"],
            lambda: Segmenter(model).predict(image, image),
        ),
    }


def tracebacks(files, read, seeds):
    """Of the seeds whose fault gave neither a result nor a refusal."""
    for seed in seeds:
        rng = np.random.default_rng(seed)
        path = files[rng.integers(len(files))]
        whole = path.read_bytes()
        path.write_bytes(
            (with_changed_entry if path.suffix == ".json" and rng.random() < 0.8 else with_damaged_bytes)(whole, rng)
        )
        try:
            with suppress(wbdwi.InputError):
                read()
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            yield f"seed {seed}, {path.name}: {error!r:.100} at {Path(where.filename).name}:{where.lineno}"
        finally:
            path.write_bytes(whole)
