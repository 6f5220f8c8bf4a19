"""What a skeleton's regions tell: how much of the body is in view, and whether it is built like one."""

from itertools import pairwise

import numpy as np

from wbdwi.core.exam import Notice
from wbdwi.core.regions import REGIONS, region_title
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels

# About a tenth of each. Less is usually another bone, wrongly named.
_IN_VIEW_ML = dict(zip(REGIONS, (70, 15, 30, 40, 40, 40, 30), strict=True))
_PARTIAL_BELOW_MM = 600
_NECK_TO_PELVIS = REGIONS[1:5]
_TRUNK = ("thoracic_spine", "lumbosacral_spine", "pelvis", "thorax")
_LARGEST_SKELETON_ML = 10_000
_LONGEST_SPINE_GAP_MM = 30
_LEAST_SYMMETRY = 0.5
_ENOUGH_TO_JUDGE_ML = 200.0


def split_by_region(mask: Voxels, regions: Volume) -> dict[str, Voxels]:
    numbers = mask.values(regions)
    return {name: mask[numbers == number] for number, name in enumerate(REGIONS, start=1)}


def disease_by_region(disease: Voxels, regions: Volume) -> dict[str, Voxels]:
    """What lies in no region, if anything does, is `other`."""
    unplaced = disease[disease.values(regions) == 0]
    return split_by_region(disease, regions) | ({"other": unplaced} if unplaced else {})


def regions_in_view(skeleton: Voxels, regions: Volume) -> dict[str, Voxels]:
    return {
        name: part for name, part in split_by_region(skeleton, regions).items() if part.volume_ml >= _IN_VIEW_ML[name]
    }


def anatomical_doubt(skeleton: Voxels, regions: Volume) -> str | None:
    """Why this cannot be the skeleton of a body that the model knows, if it cannot."""
    seen = regions_in_view(skeleton, regions)
    if not seen.keys() & set(_TRUNK):
        return "no bone of the trunk was recognised, and a head or limbs alone are outside the model's coverage"
    if skeleton.volume_ml > _LARGEST_SKELETON_ML:
        return "there is more bone than any body has"
    # Levels of the spine are too easily confused with each other to judge by.
    for upper, lower in pairwise(name for name in ("skull", "thorax", "pelvis") if name in seen):
        is_large = min(seen[upper].volume_ml, seen[lower].volume_ml) >= _ENOUGH_TO_JUDGE_ML
        if is_large and np.median(seen[upper].positions[0]) < np.median(seen[lower].positions[0]):
            return f"the {region_title(upper)} lies below the {region_title(lower)}"
    return None


def anatomy_notices(skeleton: Voxels, regions: Volume | None = None) -> list[Notice]:
    """Without regions, only the length is known."""
    length_mm = skeleton.grid.size_mm[0]
    seen = regions_in_view(skeleton, regions) if regions else {}
    missing = [region_title(name) for name in REGIONS if regions and name not in seen]
    notices = []
    if length_mm < _PARTIAL_BELOW_MM or (regions and not seen.keys() >= set(_NECK_TO_PELVIS)):
        message = f"The images cover {length_mm / 10:.0f} cm of the body; TDV is for that part only."
        notices.append(Notice("partial-coverage", message + f" Not seen: {', '.join(missing)}." * bool(missing)))
    for fault in filter(None, (_gap_in_spine(seen), _lopsided_pelvis(seen))):
        notices.append(Notice("skeleton-incomplete", f"{fault} Disease there is not counted: check the skeleton."))
    return notices


def _gap_in_spine(seen: dict[str, Voxels]) -> str | None:
    spine = [part for name, part in seen.items() if name.endswith("spine")]
    if not spine:
        return None
    grid, counts = spine[0].grid, np.bincount(np.concatenate([part.positions[0] for part in spine]))
    if "pelvis" in seen:  # a knee can pass for a vertebra
        counts[: int(np.median(seen["pelvis"].positions[0]))] = 0
    if not counts.any():
        return None
    solid = np.flatnonzero(counts > 0.25 * np.median(counts[counts > 0]))
    gaps_mm = (np.diff(solid) - 1) * grid.spacing_mm[0]
    if not (gaps_mm > _LONGEST_SPINE_GAP_MM).any():
        return None
    low, high = (grid.slice_height_mm(solid[gaps_mm.argmax() + side]) for side in (0, 1))
    return f"No spine was found from S = {low:.0f} to {high:.0f} mm."


def _lopsided_pelvis(seen: dict[str, Voxels]) -> str | None:
    pelvis, spine = seen.get("pelvis"), seen.get("lumbosacral_spine")
    if not (pelvis and spine):
        return None
    on_left = np.mean(pelvis.positions[2] > np.median(spine.positions[2]))
    if min(on_left, 1 - on_left) >= _LEAST_SYMMETRY * max(on_left, 1 - on_left):
        return None
    return f"Much of the pelvis was not found on the patient's {'right' if on_left > 0.5 else 'left'}."
