"""`simulate`: an exam with known truth."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from wbdwi.analysis.diffusion import computed_dwi, fit_adc
from wbdwi.analysis.statistics import volume_ml
from wbdwi.core.atomic import new_folder
from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, silent, within
from wbdwi.core.volume import Volume
from wbdwi.formats.dicom.write import StudyWriter
from wbdwi.formats.image_exam import SIMULATION_NOTE
from wbdwi.formats.images import write_volume
from wbdwi.formats.json_files import write_json
from wbdwi.formats.segmentations import write_mask
from wbdwi.formats.tables import write_table
from wbdwi.training.simulator.exam import Simulation, simulate_exam
from wbdwi.training.simulator.label_maps import AVERAGE_BODY, read_body
from wbdwi.training.simulator.protocol import Disease, Marrow, Protocol

_CALCULATED_B = 1400.0
_MOST_VOLUNTEERS = 200


def simulate(
    out: str | PathLike[str],
    *,
    anatomy: str | PathLike[str] | None = None,
    protocol: Protocol | None = None,
    file_format: Literal["dicom", "nifti"] = "dicom",
    lesions: int = 12,
    marrow: Marrow | None = None,
    disease: Disease = "focal",
    seed: int = 0,
    site: int | None = None,
    volunteers: int = 0,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write `out/exam` and `out/truth`, and return the truth. `anatomy` is a label map, or else the average body.

    With `volunteers`, `out` gets that many healthy people's exams instead, and their `participants.csv`.
    """
    protocol = protocol or Protocol()
    if volunteers:
        one = partial(simulate, anatomy=anatomy, protocol=protocol, file_format=file_format, marrow=marrow, site=site)
        return _simulate_volunteers(Path(out), one, volunteers, seed, progress)
    with new_folder(Path(out)) as folder:
        progress(0, "Preparing the body")
        body = read_body(AVERAGE_BODY if anatomy is None else Path(anatomy))
        simulation = simulate_exam(
            body,
            protocol,
            seed=seed,
            lesion_count=lesions,
            marrow=marrow,
            disease=disease,
            site=site,
            progress=within(progress, 0.1, 0.6),
        )
        (folder / "exam").mkdir()
        (folder / "truth").mkdir()
        writer = _write_dicom if file_format == "dicom" else _write_nifti
        writer(simulation, folder / "exam", within(progress, 0.6, 0.95))
        settings = {
            "seed": seed,
            "site": site,
            "lesions": lesions,
            "marrow": marrow,
            "disease": disease,
            "protocol": asdict(protocol),
        }
        write_json(folder / "exam" / SIMULATION_NOTE, settings)
        for name, mask in simulation.truth.items():
            write_mask(mask, name, folder / "truth" / f"{name}.seg.nrrd")
        truth = {
            "skeleton_ml": volume_ml(simulation.truth["skeleton"]),
            "tdv_ml": volume_ml(simulation.truth["lesions"]),
        }
        write_json(folder / "truth" / "truth.json", truth)
    progress(1, "Simulation written")
    return truth


def _simulate_volunteers(
    out: Path, simulate_one: Callable[..., object], count: int, seed: int, progress: Progress
) -> dict[str, Any]:
    """All are of one stratum, and age has no effect on them."""
    if not 0 < count <= _MOST_VOLUNTEERS:
        raise InputError("The number of volunteers is out of range.", f"Give 1 to {_MOST_VOLUNTEERS}.")
    rows: list[dict[str, Any]] = []
    with new_folder(out) as folder:
        for number in range(count):
            progress(number / count, "Simulating volunteers")
            name, age = f"volunteer-{number + 1}", 25 + 50 * number // count
            simulate_one(folder / name, lesions=0, seed=seed + number)
            rows.append({"exam": f"{name}/exam", "sex": "male", "age": age, "bmi": 24, "field_strength": 1.5})
        write_table(folder / "participants.csv", list(rows[0]), rows)
    return {"volunteers": count}


def _write_dicom(simulation: Simulation, folder: Path, progress: Progress) -> None:
    """With the ADC and calculated-b series that a scanner adds, and that a reader must leave out."""
    exam = simulation.exam
    study = StudyWriter(folder, exam.fingerprint())
    for number, station in reversed(list(enumerate(exam.stations))):  # scanners start at the head
        progress(1 - (number + 1) / len(exam.stations), "Writing DICOM")
        study.write_trace(station.images)
        if len(exam.b_values) > 1:
            adc, s0 = fit_adc({b_value: image.array for b_value, image in station.images.items()})
            calculated = computed_dwi(adc, s0, _CALCULATED_B)
            study.write_derived("ADC", Volume(adc, station.grid), exam.b_values[-1], exam.b_values)
            study.write_derived("CALC_BVALUE", Volume(calculated, station.grid), _CALCULATED_B, exam.b_values)
    for images in simulation.dixon:
        for contrast, image in images.items():
            study.write_dixon(contrast, image)


def _write_nifti(simulation: Simulation, folder: Path, progress: Progress) -> None:
    stations = simulation.exam.stations
    for index, station in enumerate(stations):
        progress(index / len(stations), "Writing NIfTI")
        images = {f"b{b_value:g}": image for b_value, image in station.images.items()}
        for name, image in (images | (simulation.dixon[index] if simulation.dixon else {})).items():
            stored = image.with_array(image.array.clip(0, 65535).astype("uint16"))
            write_volume(stored, folder / f"station{index + 1}_{name}.nii.gz", compress=True)
