"""From ADC and S0 to skeleton and lesions, and how far to trust them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from wbdwi.analysis.anatomy import anatomical_doubt, anatomy_notices
from wbdwi.analysis.ghosts import ghost_notice, ghosts_among
from wbdwi.analysis.lesions import LesionRule, LesionSearch, relative_signal
from wbdwi.analysis.normalising import normalised_b900
from wbdwi.analysis.skeleton import SKELETON_THRESHOLD, doubt_about, rounded, skeleton_at, uncertainty
from wbdwi.core.correction import Correction
from wbdwi.core.exam import Notice
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.models.inputs import muscle_like

if TYPE_CHECKING:
    from wbdwi.models.prediction import Prediction
    from wbdwi.workflows.skeleton_atlas import AtlasSkeleton


@dataclass(frozen=True, eq=False)
class Findings:
    maps: dict[str, Volume]
    masks: dict[str, Volume]
    corrected: dict[str, Volume]  # the masks that a reader's corrections were applied to
    doubt: str | None = None  # why no lesions were looked for
    signal_reference: str | None = None
    notices: list[Notice] = field(default_factory=list)


def find_disease(
    adc: Volume,
    s0: Volume,
    said: Prediction,
    rule: LesionRule | None,
    edited_skeleton: Volume | None = None,
    corrections: Mapping[str, Correction] = MappingProxyType({}),
    by_atlas: AtlasSkeleton | None = None,
) -> Findings:
    """Without a `rule`, bone lesions are not looked for."""
    maps, muscle = _network_maps(said, by_atlas.probability if by_atlas else None)
    probability, regions = maps["skeleton_probability"], maps.get("regions")
    skeleton = skeleton_at(probability, SKELETON_THRESHOLD)
    masks, corrected = {"skeleton": skeleton.mask(), "lesions": Voxels.none(adc.grid).mask()}, {}
    if (correction := corrections.get("skeleton")) is not None:
        cut = skeleton_at(probability, correction.threshold or SKELETON_THRESHOLD)
        corrected["skeleton"] = edited_skeleton = correction.applied_to(cut).mask()

    muscle = muscle or adc.with_array(muscle_like(adc.array, s0.array) & ~masks["skeleton"].array)
    signal = relative_signal(adc, s0, muscle)
    doubt = None
    if not edited_skeleton:
        doubt = (by_atlas.doubt if by_atlas else None) or (anatomical_doubt(skeleton, regions) if regions else None)
        doubt = doubt or doubt_about(said.probability("skeleton") if by_atlas else probability, muscle)
    if signal is None or doubt:
        return Findings(maps, masks, corrected, doubt or "no muscle was recognised", None, anatomy_notices(skeleton))

    maps["relative_signal"] = signal
    maps["normalised_b900"], reference = normalised_b900(adc, s0, maps.get("canal"), muscle)
    searched = Voxels.of(edited_skeleton) if edited_skeleton else skeleton
    notices = anatomy_notices(searched, regions)
    if rule is None:
        return Findings(maps, masks, corrected, None, reference, notices)
    search = LesionSearch({"adc": adc, **maps}, searched)
    lesions = search.find(rule)
    if maps.keys() >= {"organs", "lesion_probability"} and (ghosts := ghosts_among(lesions, signal, maps["organs"])):
        for ghost in ghosts:  # in the map, so that they stay out at a reader's threshold too
            maps["lesion_probability"].array.put(ghost.indices, 0)
        search = LesionSearch({"adc": adc, **maps}, searched)
        lesions, notices = search.find(rule), notices + list(map(ghost_notice, ghosts))
    masks["lesions"] = lesions.mask()
    if "lesions" in corrections:
        corrected["lesions"] = search.corrected(rule, corrections["lesions"]).mask()
    return Findings(maps, masks, corrected, None, reference, notices)


def _network_maps(said: Prediction, other_skeleton: Volume | None) -> tuple[dict[str, Volume], Volume | None]:
    """Those that the model has; and muscle, which is not kept."""
    maps = {name: said.mask(name) for name in ("canal", "organs") if said.has(name)}
    bone = rounded(other_skeleton or said.probability("skeleton"))
    if said.has("lesions"):
        lesions = maps["lesion_probability"] = rounded(said.probability("lesions"))
        if "organs" in maps:
            lesions.array[maps["organs"].array] = 0
        np.maximum(bone.array, lesions.array, out=bone.array)  # tumour that has grown out of its bone belongs to it
    if said.has_regions:
        maps["regions"] = said.regions()
    maps |= {"skeleton_probability": bone, "skeleton_uncertainty": uncertainty(bone)}
    return maps, said.mask("muscle") if said.has("muscle") else None
