"""`doctor`: whether this installation works. It imports late, so that it runs in a broken one."""

import platform
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import distributions
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from wbdwi.core.progress import Progress, silent
from wbdwi.core.requirements import requirements
from wbdwi.core.version import VERSION

MODEL_CHECK = "bundled model"
_IMPORT_NAMES = {"pillow": "PIL"}


def doctor(*, progress: Progress = silent) -> dict[str, Any]:
    """Import each package and run the bundled model. The outcome names no patient, and no user's home folder."""
    checks: dict[str, tuple[Callable[[], str], str]] = {
        name: (partial(_version_of, name), _remedy_for(name, requirement))
        for name, requirement in requirements().items()
    }
    checks[MODEL_CHECK] = (_run_model, "Mend the packages above, or install wbdwi again.")
    outcomes: list[dict[str, Any]] = []
    for name, (check, remedy) in checks.items():
        progress(len(outcomes) / len(checks), f"Checking, {name}")
        try:
            outcomes.append({"name": name, "ok": True, "detail": check()})
        except Exception as error:  # a broken binary package can raise anything
            cause = f"{type(error).__name__}: {error}".replace(str(Path.home()), "~")
            outcomes.append({"name": name, "ok": False, "detail": f"{cause}. {remedy}", "cause": cause})
    return {
        "ok": all(outcome["ok"] for outcome in outcomes),
        "version": VERSION,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "checks": outcomes,
    }


def _remedy_for(package: str, requirement: str) -> str:
    if any(distributions(name=package)):
        return f'It is installed, but does not load. Try: pip install --upgrade --force-reinstall "{requirement}"'
    return f'Install it: pip install "{requirement}"'


def _version_of(package: str) -> str:
    return str(import_module(_IMPORT_NAMES.get(package, package)).__version__)


def _run_model() -> str:
    import numpy as np

    from wbdwi.core.geometry import Grid
    from wbdwi.core.volume import Volume
    from wbdwi.models.card import BUNDLED_MARROW_MODEL, BUNDLED_SKELETON_MODEL, read_card
    from wbdwi.models.devices import LOG, best_device
    from wbdwi.models.inference import Segmenter
    from wbdwi.models.marrow_inference import MarrowSegmenter

    grid = Grid.centred((16, 32, 32), (5, 3, 3))
    image = Volume(np.random.default_rng(0).uniform(500, 1500, grid.shape).astype(np.float32), grid)
    LOG.addHandler(fallbacks := BufferingHandler(capacity=100))
    try:
        found = Segmenter(BUNDLED_SKELETON_MODEL).predict(image, image).probability("skeleton")
        marrow = MarrowSegmenter(BUNDLED_MARROW_MODEL).predict({"water": image}).maps["probability"]
    finally:
        LOG.removeHandler(fallbacks)
    if not np.isfinite(found.array + marrow.array).all():
        raise ArithmeticError("the network's output is not finite")
    device = f"cpu. {fallbacks.buffer[0].getMessage()}" if fallbacks.buffer else best_device().type
    return f"{read_card(BUNDLED_SKELETON_MODEL).name} runs on {device}"
