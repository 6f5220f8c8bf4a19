"""A whole multi-station exam of one subject, with its truth."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam, Station
from wbdwi.core.geometry import AXIAL, Grid
from wbdwi.core.progress import Progress, silent
from wbdwi.core.volume import Volume
from wbdwi.training.simulator.body import Body
from wbdwi.training.simulator.decoys import with_decoys
from wbdwi.training.simulator.disease import with_disease
from wbdwi.training.simulator.fields import Waves, log_uniform
from wbdwi.training.simulator.organs import with_organs
from wbdwi.training.simulator.phantom import sample_phantom
from wbdwi.training.simulator.protocol import Disease, Marrow, Protocol
from wbdwi.training.simulator.scanner import acquire_dixon, acquire_dwi, draw_scanner
from wbdwi.training.simulator.sites import Sites
from wbdwi.training.simulator.subject import Subject, draw_subject, varied

MAX_LESIONS = 500
_SHAPE_VARIATION = 0.5


@dataclass(frozen=True, eq=False)
class Simulation:
    exam: Exam
    dixon: list[dict[str, Volume]]  # for each station, if the protocol has it
    truth: dict[str, Volume]  # skeleton and lesions, on the grid of all stations together
    anatomy: dict[str, Volume]  # regions, bones, canal and organs, likewise

    @property
    def exam_with_dixon(self) -> Exam:
        return replace(self.exam, dixon=list(map(Station, self.dixon)))


def draw_patient(
    body: Body,
    rng: np.random.Generator,
    lesion_count: int,
    marrow: Marrow | None = None,
    disease: Disease = "focal",
    decoys: int = 0,
) -> Subject:
    """With the organs that are normally bright. `decoys` are further bright things outside bone."""
    organ_rng, decoy_rng, disease_rng = rng.spawn(3)
    subject, sites = draw_subject(body, rng, marrow=marrow, variation=_SHAPE_VARIATION), Sites(body)
    subject = with_organs(subject, sites, organ_rng, unforeseen=disease == "unforeseen")
    subject = with_disease(with_decoys(subject, sites, decoys, decoy_rng), disease, lesion_count, disease_rng)
    return varied(subject, rng) if disease == "atypical" else subject


def simulate_exam(
    body: Body,
    protocol: Protocol,
    *,
    seed: int,
    lesion_count: int,
    marrow: Marrow | None = None,
    disease: Disease = "focal",
    decoys: int = 0,
    repeat: bool = False,
    site: int | None = None,
    progress: Progress = silent,
) -> Simulation:
    """A `repeat` is the same patient and scanner, with another position, other station gains and other noise.

    Exams of one `site` share a scanner, but for the faults that depend on who lies in it.
    """
    if not 0 <= lesion_count <= MAX_LESIONS or min(seed, site or 0) < 0:
        raise InputError("The lesion count or the seed is out of range.", f"Give 0 to {MAX_LESIONS}, and 0 or more.")
    # Separate streams, so that one seed gives the same patient and scanner under any protocol, and with any disease.
    subject_rng, scanner_rng, noise_rng, dixon_rng = np.random.default_rng(seed).spawn(4)
    subject = draw_patient(body, subject_rng, lesion_count, marrow, disease, decoys)
    scanner = draw_scanner(scanner_rng)
    if site is not None:
        own: dict[str, Any] = {name: value for name, value in vars(scanner).items() if isinstance(value, Waves)}
        scanner = replace(draw_scanner(np.random.default_rng(site)), **own)
    centre_mm, axes = body.centre_mm, AXIAL
    if repeat:
        scanner_rng, noise_rng = scanner_rng.spawn(2)
        centre_mm = centre_mm + scanner_rng.uniform(-8, 8, 3)
        axes = Rotation.from_euler("xyz", scanner_rng.normal(0, (0.5, 0.5, 2)), degrees=True).as_matrix() @ AXIAL

    advance = protocol.slices - protocol.overlap
    length_slices = body.tissues.grid.size_mm[0] * subject.stretch[2] / protocol.slice_mm
    count = protocol.stations or max(math.ceil((length_slices - protocol.overlap) / advance - 0.2), 1)
    whole = Grid.centred(
        (count * advance + protocol.overlap, protocol.rows, protocol.columns),
        (protocol.slice_mm, protocol.pixel_mm, protocol.pixel_mm),
        centre_mm,
        axes,
    )
    truth = {name: np.zeros(whole.shape, bool) for name in ("skeleton", "lesions")}
    anatomy = {name: np.zeros(whole.shape, np.uint8) for name in ("regions", "bones", "canal", "organs")}
    stations, dixon = [], []
    for number in range(count):
        progress(number / count, "Simulating stations")
        grid = whole.window((number * advance, 0, 0), (protocol.slices, *whole.shape[1:]))
        phantom = sample_phantom(subject, grid)
        images = acquire_dwi(phantom, scanner, protocol.b_values, noise_rng, gain=log_uniform(scanner_rng, 0.75, 1.35))
        stations.append(Station({b_value: Volume(image, grid) for b_value, image in images.items()}))
        if protocol.dixon:
            dixon.append(
                {name: Volume(each, grid) for name, each in acquire_dixon(phantom, scanner, dixon_rng).items()}
            )
        numbered = {"regions": phantom.regions(), "bones": phantom.bone_numbers}
        for name, array in (truth | anatomy).items():
            array[number * advance :][: protocol.slices] = numbered[name] if name in numbered else phantom.mask(name)
    volumes = ({name: Volume(array, whole) for name, array in each.items()} for each in (truth, anatomy))
    return Simulation(Exam(stations, simulated=True), dixon, *volumes)
