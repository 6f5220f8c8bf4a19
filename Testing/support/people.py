"""Simulated people as exams and cases, for the atlas tests and benchmarks."""

import shutil

import wbdwi
from wbdwi.formats.images import write_volume
from wbdwi.training.simulator.label_maps import BODY_SUFFIX, choose_label_maps, read_body
from wbdwi.training.simulator.protocol import Protocol

WITH_DIXON = Protocol(b_values=(50, 900), rows=120, columns=160, pixel_mm=2.6, dixon=True)
TRAINING_BODIES = ("mpum/a", "s0004", "s0327", "bodyparts3d")  # those that span the trunk
HELD_OUT_BODIES = ("mpum/b", "s0328")


def body_files(anatomy, names, folder):
    """Completed once, since that takes longer than an exam."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name.replace('/', '-')}{BODY_SUFFIX}" for name in names]
    for path, labels in zip(paths, choose_label_maps(anatomy, names).values(), strict=True):
        if not path.exists():
            write_volume(read_body(labels).tissues, path, compress=True)
    return paths


def simulated_case(case, job=wbdwi.maps, outlined=(), options=None, **simulation):
    """With the truth in `case/truth`, and as a reader's masks where `outlined` names them. A finished one is kept."""
    if not (case / "truth").exists():
        scratch = case.with_name(f".{case.name}")
        shutil.rmtree(scratch, ignore_errors=True)
        wbdwi.simulate(scratch, file_format="nifti", **{"protocol": WITH_DIXON} | simulation)
        job(scratch / "exam", case, **options or {})
        for name in outlined:
            shutil.copy(scratch / "truth" / f"{name}.seg.nrrd", case / "edited")
        (scratch / "truth").rename(case / "truth")
        shutil.rmtree(scratch)
    return case


def write_participants(path, exams, **columns):
    """All are men of one BMI class at 1.5 T, unless `columns` give a value for each."""
    usual = {"sex": "m", "bmi": 24, "field_strength": 1.5}
    columns = {"exam": exams, **{name: [value] * len(exams) for name, value in usual.items()}, **columns}
    path.write_text("\n".join(",".join(map(str, row)) for row in (columns, *zip(*columns.values(), strict=True))))
    return path
