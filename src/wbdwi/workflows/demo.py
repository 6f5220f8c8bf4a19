"""`demo`: simulate an exam of the average body, and analyse it."""

from os import PathLike
from pathlib import Path

from wbdwi.core.progress import Progress, silent, within
from wbdwi.workflows.analyze import analyze
from wbdwi.workflows.results import Results
from wbdwi.workflows.simulate import simulate

_SEED = 78  # a scanner with mild artefacts, and marrow of usual brightness


def demo(out: str | PathLike[str], *, progress: Progress = silent) -> Results:
    """`out` becomes a case, with the simulated DICOM exam and its truth in `out/simulation`."""
    simulation = Path(out) / "simulation"
    if not (simulation / "truth" / "truth.json").is_file():
        simulate(simulation, lesions=20, marrow="bright", seed=_SEED, progress=within(progress, 0, 0.55))
    return analyze(simulation / "exam", out, progress=within(progress, 0.55, 1))
