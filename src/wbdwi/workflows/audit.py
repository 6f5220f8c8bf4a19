"""`audit`: where someone's labels disagree with what the model is confident of."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wbdwi.analysis.doubts import Disagreement, audit_labels
from wbdwi.core.atomic import new_folder
from wbdwi.core.errors import InputError
from wbdwi.core.progress import Progress, silent
from wbdwi.core.volume import Volume
from wbdwi.formats.case import Case
from wbdwi.formats.images import write_volume
from wbdwi.formats.segmentations import MARROW, read_mask
from wbdwi.formats.tables import write_table

_KINDS = ("unlabelled", "mislabelled")
_COLUMNS = ("number", "kind", "volume_ml", "l_mm", "p_mm", "s_mm")


def audit(
    case: str | PathLike[str],
    labels: str | PathLike[str],
    *,
    mask: str | None = None,
    out: str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Compare `labels` with the case's `marrow` or `skeleton` probability. `out` gets a table and a label image."""
    stored = Case.open(Path(case))
    offered = [name for name in (MARROW, "skeleton") if stored.has_map(f"{name}_probability")]
    if mask is None and len(offered) > 1:
        raise InputError("The case has both marrow and a skeleton.", "Say with --mask which the labels are of.")
    if not offered or mask not in (None, *offered):
        raise InputError(
            f"The case has no {mask or 'mask'} to audit by.", "Run `wbdwi marrow` or `wbdwi analyze` on its exam."
        )
    name = mask or offered[0]
    progress(0, "Comparing the labels")
    probability = stored.read_map(f"{name}_probability")
    found = disagreements(Path(labels), probability, name)
    rows = [describe_disagreement(number, each) for number, each in enumerate(found, start=1)]
    if out is not None:
        with new_folder(Path(out)) as folder:
            image = np.zeros(probability.grid.shape, np.uint8)
            for each in found:
                image.put(each.voxels.indices, _KINDS.index(each.kind) + 1)
            write_volume(probability.with_array(image), folder / "disagreements.nrrd", compress=True)
            write_table(folder / "disagreements.csv", _COLUMNS, rows)
    progress(1, "Done")
    totals = {f"{kind}_ml": sum(each.voxels.volume_ml for each in found if each.kind == kind) for kind in _KINDS}
    return {"mask": name, **totals, "disagreements": rows}


def disagreements(labels: Path, probability: Volume, name: str | None = None) -> list[Disagreement]:
    return audit_labels(read_mask(labels, probability.grid, name), probability)


def describe_disagreement(number: int, found: Disagreement) -> dict[str, Any]:
    centre_mm = found.voxels.grid.to_patient(found.voxels.positions.mean(axis=1)).tolist()
    return dict(zip(_COLUMNS, (number, found.kind, found.voxels.volume_ml, *centre_mm), strict=True))
