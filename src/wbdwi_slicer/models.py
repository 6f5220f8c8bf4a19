"""Whether a case was made with the model that is set."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from wbdwi_slicer import application

if TYPE_CHECKING:
    from wbdwi.workflows.reading import Reading


def is_of_another_model(reading: Reading) -> bool:
    from wbdwi.models.card import BUNDLED_MODELS, WEIGHTS_FILE

    step, setting = ("marrow", "MarrowModel") if reading.subject == "marrow" else ("analysis", "Model")
    record = reading.provenance.get(step, {})
    weights = (application.path_setting(setting) or BUNDLED_MODELS / reading.subject) / WEIGHTS_FILE
    if "model" not in record or record.get("disease") == "lymphoma":  # the setting is not for lymphoma
        return False
    try:
        return bool(record["model"]["sha256"] != _digest(weights.parent, weights.stat().st_mtime_ns))
    except OSError:  # a job says what is wrong with the setting
        return False


@cache
def _digest(folder: Path, _written_ns: int) -> str:
    from wbdwi.models.card import weights_digest

    return weights_digest(folder)
