"""`stats`: statistics and report again, from a case's current masks."""

from dataclasses import fields
from os import PathLike
from pathlib import Path

from wbdwi.core.exam import Identity
from wbdwi.core.progress import Progress, silent, within
from wbdwi.formats.case import IDENTITY, Case
from wbdwi.formats.segmentations import MASK_NAMES
from wbdwi.workflows.results import Results, Review, high_b_name, write_results


def stats(case: str | PathLike[str], *, progress: Progress = silent) -> Results:
    """Recompute `results.json`, `lesions.csv` and the report. A mask in `edited/` wins over the one in `auto/`."""
    progress(0, "Reading the case")
    stored = Case.open(Path(case))
    provenance = stored.read_provenance()
    is_analysed = "analysis" in provenance
    names = ["adc", high_b_name(provenance)] + ["skeleton_uncertainty"] * is_analysed
    maps = {name: stored.read_map(name) for name in names}
    grid = maps["adc"].grid
    automatic = {name: stored.read_automatic_mask(name, grid) for name in MASK_NAMES if is_analysed}
    # A case is shared by deleting its identity.
    named = stored.read_json(IDENTITY) if (stored.folder / IDENTITY).exists() else {}
    identity = Identity(**{field.name: str(named.get(field.name, "")) for field in fields(Identity)})
    review = Review(provenance, identity, maps, automatic, stored.read_edited_masks(grid))
    with stored.staged() as staging:
        return write_results(staging, review, stored.folder, within(progress, 0.3, 1))
