"""`demo`: simulate an exam of the average body, and analyse it."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal

from wbdwi.core.progress import Progress, silent, within
from wbdwi.formats.atlas import INDEX
from wbdwi.training.simulator.protocol import Protocol
from wbdwi.workflows.analyze import analyze
from wbdwi.workflows.atlas_build import atlas_build
from wbdwi.workflows.results import Results
from wbdwi.workflows.simulate import simulate

_SEED = 78  # a scanner with mild artefacts, and marrow of usual brightness
_SITE, _VOLUNTEERS = 3, 8
_WITH_DIXON = Protocol(b_values=(50, 900), rows=120, columns=160, pixel_mm=2.6, dixon=True)


def demo(
    out: str | PathLike[str], *, disease: Literal["bone", "lymphoma"] = "bone", progress: Progress = silent
) -> Results:
    """`out` becomes a case, with the simulated DICOM exam and its truth in `out/simulation`.

    For lymphoma, simulated volunteers and their normal atlas are in `out/volunteers` and `out/atlas`.
    """
    simulation, volunteers, atlas = (Path(out, name) for name in ("simulation", "volunteers", "atlas"))
    is_simulated = (simulation / "truth" / "truth.json").is_file()
    if disease == "bone":
        if not is_simulated:
            simulate(simulation, lesions=20, marrow="bright", seed=_SEED, progress=within(progress, 0, 0.55))
        return analyze(simulation / "exam", out, progress=within(progress, 0.55, 1))
    at_site = partial(simulate, protocol=_WITH_DIXON, site=_SITE)
    if not is_simulated:
        at_site(simulation, lesions=12, disease="lymphoma", seed=_SEED, progress=within(progress, 0, 0.05))
    if not (volunteers / "participants.csv").is_file():
        at_site(volunteers, volunteers=_VOLUNTEERS, file_format="nifti", progress=within(progress, 0.05, 0.35))
    if not (atlas / INDEX).is_file():
        atlas_build(volunteers / "participants.csv", atlas, progress=within(progress, 0.35, 0.88))
    return analyze(simulation / "exam", out, disease=disease, atlas=atlas, progress=within(progress, 0.88, 1))
