"""From ADC and S0 to skeleton and lesions, and how far to trust them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from wbdwi.analysis.anatomy import anatomical_doubt, anatomy_notices
from wbdwi.analysis.candidates import Reason, candidate_map, suspicious_soft_tissue
from wbdwi.analysis.ghosts import ghost_notice, ghosts_among
from wbdwi.analysis.inventory import Inventory, Landmarks
from wbdwi.analysis.lesions import LesionRule, relative_signal
from wbdwi.analysis.levels import with_countable_levels
from wbdwi.analysis.marks import marks_from
from wbdwi.analysis.morphology import united
from wbdwi.analysis.network_lesions import LOWEST_CUT, NetworkSearch, corrected_lesions, search_in
from wbdwi.analysis.normalising import normalised_b900
from wbdwi.analysis.picking import with_rim
from wbdwi.analysis.red_marrow import like_red_marrow
from wbdwi.analysis.skeleton import SKELETON_THRESHOLD, doubt_about, rounded, skeleton_at, uncertainty
from wbdwi.core.correction import Correction
from wbdwi.core.exam import Notice
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.models.inputs import muscle_like

if TYPE_CHECKING:
    from wbdwi.models.prediction import Prediction
    from wbdwi.workflows.skeleton_atlas import AtlasSkeleton

_RED_MARROW_PROBABILITY = 0.375


@dataclass(frozen=True, eq=False)
class Findings:
    maps: dict[str, Volume]
    masks: dict[str, Volume]
    corrected: dict[str, Volume]  # the masks that a reader's corrections were applied to
    doubt: str | None = None  # why no lesions were looked for
    signal_reference: str | None = None
    notices: list[Notice] = field(default_factory=list)

    def inventory(self, adc: Volume) -> Inventory:
        """Of the automatic masks. It has the lesions' `rows`, the `pattern`, the `disease` and the `candidates`."""
        skeleton, lesions = Voxels.of(self.masks["skeleton"]), Voxels.of(self.masks["lesions"])
        return Inventory(Landmarks({"adc": adc, **self.maps}, skeleton), skeleton, lesions)


def find_disease(
    adc: Volume,
    s0: Volume,
    said: Prediction,
    rule: LesionRule | None,
    edited_skeleton: Volume | None = None,
    corrections: Mapping[str, Correction] = MappingProxyType({}),
    by_atlas: AtlasSkeleton | None = None,
    fat_fraction: Volume | None = None,
) -> Findings:
    """Without a `rule`, bone lesions are not looked for."""
    maps, muscle = _network_maps(said, by_atlas.probability if by_atlas else None, (rule or LesionRule()).cut)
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
    rule = replace(rule, by_network=said.names_bones)
    if rule.by_network:  # in the map, so that it is offered as equivocal, and a lower threshold brings it back
        alike = like_red_marrow(skeleton_at(maps["lesion_probability"], rule.cut), {"adc": adc, **maps}, fat_fraction)
        maps["lesion_probability"].array.put(alike.indices, _RED_MARROW_PROBABILITY)
    skeleton_correction = Correction.between(skeleton, searched) if correction is None else correction
    search = search_in({"adc": adc, **maps}, searched, skeleton_correction, rule)
    lesions = search.find(rule)
    ghosts = ghosts_among(lesions, signal, maps["organs"]) if maps.keys() >= {"organs", "lesion_probability"} else []
    if ghosts:
        for ghost in ghosts:  # in the map, so that they stay out at a reader's threshold too
            faded = with_rim(ghost) - (lesions - ghost) if rule.by_network else ghost
            maps["lesion_probability"].array.put(faded.indices, 0)
        search = search_in({"adc": adc, **maps}, searched, skeleton_correction, rule)
        lesions, notices = search.find(rule), notices + list(map(ghost_notice, ghosts))
    masks["lesions"] = lesions.mask()
    left_out = {Reason.GHOST: united(ghosts, adc.grid) - lesions} if ghosts else {}
    if isinstance(search, NetworkSearch):
        left_out = search.left_out(rule, lesions) | left_out | suspicious_soft_tissue(maps["marks"])
    if left_out:
        maps["candidates"] = candidate_map(left_out, adc.grid)
    if "lesions" in corrections:
        corrected["lesions"] = corrected_lesions(search, rule, corrections["lesions"]).mask()
    return Findings(maps, masks, corrected, None, reference, notices)


def _network_maps(
    said: Prediction, other_skeleton: Volume | None, cut: float
) -> tuple[dict[str, Volume], Volume | None]:
    """Those that the model has; and muscle, which is not kept."""
    maps = {name: said.mask(name) for name in ("canal", "organs") if said.has(name)}
    bone = rounded(other_skeleton or said.probability("skeleton"))
    if said.has("lesions"):
        lesions = maps["lesion_probability"] = rounded(said.probability("lesions"))
        if said.names_bones:  # an atlas's outline is too loose to tell what has grown out of its bone
            maps |= _anatomy_maps(said, said.probability("skeleton") if other_skeleton else bone, lesions, cut)
        elif "organs" in maps:
            lesions.array[maps["organs"].array] = 0
        np.maximum(bone.array, lesions.array, out=bone.array)  # tumour that has grown out of its bone belongs to it
    if said.has_regions:
        maps["regions"] = said.regions()
    maps |= {"skeleton_probability": bone, "skeleton_uncertainty": uncertainty(bone)}
    return maps, said.mask("muscle") if said.has("muscle") else None


def _anatomy_maps(
    said: Prediction, bone_probability: Volume, lesion_probability: Volume, cut: float
) -> dict[str, Volume]:
    bone, possible = skeleton_at(bone_probability, SKELETON_THRESHOLD), skeleton_at(lesion_probability, LOWEST_CUT)
    lesions = possible[possible.values(lesion_probability) >= cut]
    masks = {name: said.mask(name) for name in ("diffuse", "micronodular", "nodes", "viscera")}
    return {
        "bones": with_countable_levels(said.bones(), bone | lesions),
        "marks": marks_from(bone, possible, lesions, masks),
    }
