"""Skeleton, bone lesions, total diffusion volume and ADC from whole-body diffusion MRI. For research use only."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wbdwi.core.errors import ChoiceError, InputError, WbdwiError
from wbdwi.core.version import VERSION

if TYPE_CHECKING:
    from wbdwi.training.simulator.protocol import Protocol
    from wbdwi.workflows.analyze import analyze
    from wbdwi.workflows.assess import assess
    from wbdwi.workflows.atlas_build import atlas_build
    from wbdwi.workflows.atlas_stats import atlas_stats
    from wbdwi.workflows.atlas_weak_labels import atlas_weak_labels
    from wbdwi.workflows.audit import audit
    from wbdwi.workflows.average_body import average_body
    from wbdwi.workflows.batch import batch
    from wbdwi.workflows.compare import compare
    from wbdwi.workflows.demo import demo
    from wbdwi.workflows.doctor import doctor
    from wbdwi.workflows.evaluate import evaluate
    from wbdwi.workflows.experiment import experiment
    from wbdwi.workflows.export import export
    from wbdwi.workflows.inspect import inspect
    from wbdwi.workflows.maps import maps
    from wbdwi.workflows.marrow import marrow
    from wbdwi.workflows.register import register
    from wbdwi.workflows.results import Results
    from wbdwi.workflows.simulate import simulate
    from wbdwi.workflows.stats import stats
    from wbdwi.workflows.train import train

__version__ = VERSION
__all__ = [
    "ChoiceError",
    "InputError",
    "Protocol",
    "Results",
    "WbdwiError",
    "analyze",
    "assess",
    "atlas_build",
    "atlas_stats",
    "atlas_weak_labels",
    "audit",
    "average_body",
    "batch",
    "compare",
    "demo",
    "doctor",
    "evaluate",
    "experiment",
    "export",
    "inspect",
    "maps",
    "marrow",
    "register",
    "simulate",
    "stats",
    "train",
]
EXAM_JOBS = ("analyze", "maps", "marrow")
"""Those that turn an exam into a case, which a batch can run."""
_CLASS_MODULES = {"Protocol": "training.simulator.protocol", "Results": "workflows.results"}


def __getattr__(name: str) -> Any:
    """Each job is imported on first use, so that only those that need torch wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'wbdwi' has no attribute {name!r}")
    return getattr(import_module(f"wbdwi.{_CLASS_MODULES.get(name, f'workflows.{name}')}"), name)
