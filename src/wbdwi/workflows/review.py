"""A case's maps and masks, and the numbers that follow from them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from wbdwi.analysis.inventory import Inventory, Landmarks
from wbdwi.analysis.lesions import LesionRule
from wbdwi.analysis.network_lesions import search_in
from wbdwi.analysis.statistics import (
    ADC_BANDS_UM2_S,
    LesionRow,
    adc_statistics,
    fat_fraction_of,
    median_of,
    region_statistics,
)
from wbdwi.core.correction import Correction
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Identity, Notice
from wbdwi.core.regions import REGIONS
from wbdwi.core.version import VERSION
from wbdwi.core.volume import Volume
from wbdwi.core.voxels import Voxels
from wbdwi.formats.case import CANDIDATE_TABLE, FORMAT, LESION_TABLE, RESULTS, Case
from wbdwi.formats.edits import mask_digest
from wbdwi.formats.segmentations import MARROW, MASK_NAMES
from wbdwi.formats.tables import write_table
from wbdwi.workflows.disease_figures import (
    CANDIDATE_COLUMNS,
    LESION_COLUMNS,
    candidate_figures,
    pattern_figures,
    with_current_notices,
    with_diffuse_volumes,
)
from wbdwi.workflows.marrow_review import DROPPED_MARROW, MarrowReview

SEARCHED_MAPS = ("s0", "skeleton_probability", "lesion_probability", "relative_signal")
_OPTIONAL_MAPS = (
    *("skeleton_uncertainty", "high_b_matched", "normalised_b900", "fat_fraction", "t_clusters"),
    *("regions", "bones", "marks", "candidates"),
)


@dataclass(frozen=True, eq=False)
class Review:
    """All that the results are made from."""

    provenance: dict[str, Any]
    identity: Identity
    maps: dict[str, Volume]
    automatic: dict[str, Volume]
    edited: dict[str, Volume]
    corrections: dict[str, Correction] = field(default_factory=dict)
    marrow: MarrowReview | None = None
    in_edited: Collection[str] = ()  # the names of all the masks there, whether or not the case can use them

    @classmethod
    def read(
        cls, case: Case, more_maps: Iterable[str] = (), *, needs_dwi: bool = True, with_marrow: bool = True
    ) -> Review:
        """With the report's maps, and those of `more_maps` that the case has. Results need `with_marrow`."""
        provenance = case.read_provenance()
        if needs_dwi and "maps" not in provenance:
            raise InputError("The case holds marrow on Dixon, and no DWI.", "Run `wbdwi analyze` on an exam with DWI.")
        identity = case.read_identity()
        marrow = MarrowReview.read(case) if with_marrow else None
        names = [name for name in case.edits.names() if with_marrow or name != MARROW]
        if "maps" not in provenance:
            return cls(provenance, identity, {}, {}, {}, marrow=marrow, in_edited=names)
        listed = [name for name in (*_OPTIONAL_MAPS, *more_maps) if f"maps/{name}.nrrd" in provenance["files"]]
        adc = case.read_map("adc")
        maps = {name: case.read_map(name).resampled(adc.grid) for name in (high_b_name(provenance), *listed)}
        automatic = {name: case.read_automatic_mask(name, adc.grid) for name in MASK_NAMES if "analysis" in provenance}
        edited = case.read_edited_masks(adc.grid)
        corrections = case.edits.read_corrections(edited)
        review = cls(provenance, identity, {"adc": adc, **maps}, automatic, edited, corrections, marrow, names)
        if not review.must_search_again:
            return review
        unread = [name for name in SEARCHED_MAPS if name not in maps and f"maps/{name}.nrrd" in provenance["files"]]
        return replace(review, maps=review.maps | {name: case.read_map(name).resampled(adc.grid) for name in unread})

    @property
    def doubt(self) -> str | None:
        return self.provenance.get("analysis", {}).get("doubt")

    @property
    def is_lymphoma(self) -> bool:
        return self.provenance.get("analysis", {}).get("disease") == "lymphoma"

    @property
    def has_other_skeleton(self) -> bool:
        """Than the one that the automatic lesions were looked for in."""
        searched = self.provenance.get("analysis", {}).get("edited_skeleton_sha256")
        return searched != mask_digest(self.edited.get("skeleton"))

    @cached_property
    def must_search_again(self) -> bool:
        """A case of version 0.1, which keeps no copy of its masks, keeps its numbers until it is analysed again."""
        is_searchable = "maps/lesions_as_found.nrrd" in self.provenance.get("files", ())
        return is_searchable and not (self.doubt or self.is_lymphoma) and self.has_other_skeleton

    @cached_property
    def found(self) -> dict[str, Volume]:
        """The automatic masks, with the lesions as they are found within the present skeleton."""
        if not self.must_search_again:
            return self.automatic
        automatic, rule = Voxels.of(self.automatic["skeleton"]), self.provenance["analysis"]["lesion_rule"]
        skeleton, rule = Voxels.of((self.automatic | self.edited)["skeleton"]), LesionRule.from_record(rule)
        correction = self.corrections.get("skeleton") or Correction.between(automatic, skeleton)
        return self.automatic | {"lesions": search_in(self.maps, skeleton, correction, rule).find(rule).mask()}

    @property
    def trusted(self) -> dict[str, Volume]:
        """The automatic masks, unless they are in doubt, or lymphoma was only offered as clusters of the t-map."""
        is_offered = self.is_lymphoma and not self.provenance["analysis"]["lymphoma_model"]
        untrusted = MASK_NAMES if self.doubt else ["lesions"] * is_offered
        masks = self.automatic if "lesions" in self.edited else self.found
        return {name: mask for name, mask in masks.items() if name not in untrusted}

    @property
    def masks(self) -> dict[str, Volume]:
        """Those that numbers may rest on."""
        return self.trusted | self.edited

    @cached_property
    def landmarks(self) -> Landmarks:
        skeleton = self.automatic.get("skeleton")
        voxels = Voxels.of(skeleton) if skeleton else Voxels.none(self.maps["adc"].grid)
        return Landmarks(self.maps, voxels, self.is_lymphoma)

    @cached_property
    def inventory(self) -> Inventory | None:
        """None where there is no TDV."""
        if "lesions" not in self.masks:
            return None
        skeleton = Voxels.of(edited) if (edited := self.edited.get("skeleton")) else self.landmarks.automatic_skeleton
        return Inventory(self.landmarks, skeleton, Voxels.of(self.masks["lesions"]), self.corrections.get("lesions"))


def high_b_name(provenance: dict[str, Any]) -> str:
    return f"b{max(provenance['exam']['b_values']):g}"


def write_numbers(staging: Case, review: Review) -> tuple[dict[str, Any], list[LesionRow]]:
    """Writes `results.json` and the tables, and returns the former with the lesions' rows."""
    masks = {name: Voxels.of(mask) for name, mask in review.masks.items()}
    rows = review.inventory.rows if review.inventory else []
    content = _content(review, masks, rows)
    if "lesions" in content:
        write_table(staging.folder / LESION_TABLE, LESION_COLUMNS, map(asdict, rows))
    if "candidates" in content:
        write_table(staging.folder / CANDIDATE_TABLE, CANDIDATE_COLUMNS, content["candidates"])
    staging.write_json(RESULTS, content)
    return content, rows


def summary(content: dict[str, Any]) -> dict[str, float | str | None]:
    """The main figures of `results.json` as one flat row."""
    lesions, skeleton = content.get("lesions", {}), content.get("skeleton", {})
    bands = {band["name"]: band["volume_ml"] for band in lesions.get("adc_bands", [])}
    regions = {region["name"]: region["tdv_ml"] for region in content.get("regions", [])}
    return {
        "tdv_ml": lesions.get("tdv_ml"),
        "lesion_count": lesions.get("count"),
        **{key: lesions.get(key) for key in ("adc_median_um2_s", "adc_mean_um2_s", "adc_sd_um2_s")},
        **{f"adc_{name}_ml": bands.get(name) for name in ADC_BANDS_UM2_S},
        "skeleton_ml": skeleton.get("volume_ml"),
        "skeleton_adc_median_um2_s": skeleton.get("adc_median_um2_s"),
        **{f"tdv_{name}_ml": regions.get(name) for name in REGIONS},
        **{key: lesions.get(key) for key in ("pattern", "focal_ml", "diffuse_ml")},
        **{f"{name}_ml": content.get(name, {}).get("volume_ml") for name in ("nodes", "viscera")},
        **(_marrow_summary(content["marrow"]) if "marrow" in content else {}),
    }


def _marrow_summary(marrow: dict[str, Any]) -> dict[str, float | None]:
    regions = {region["name"]: region for region in marrow["regions"]}
    row = {}
    for prefix, figures in (("marrow", marrow), *((f"marrow_{name}", regions.get(name, {})) for name in REGIONS)):
        row[f"{prefix}_ml"] = figures.get("volume_ml")
        row[f"{prefix}_fat_fraction_median"] = figures.get("fat_fraction_median")
    return row


def notices(review: Review) -> list[Notice]:
    steps = (review.provenance.get(step, {}) for step in ("maps", "analysis"))
    found = [*_mask_notices(review), *(Notice(**each) for step in steps for each in step.get("warnings", []))]
    found = with_current_notices(found, review.inventory) if review.inventory else found
    found += _unused_notices(review)
    return found + [each for each in (review.marrow.notices if review.marrow else ()) if each not in found]


def _content(review: Review, masks: dict[str, Voxels], rows: list[LesionRow]) -> dict[str, Any]:
    exam = review.provenance["exam"]
    content = {
        "format": FORMAT,
        "version": VERSION,
        "intended_use": "Research use only",
        "simulated": exam["simulated"],
        "b_values": exam["b_values"],
        "stations": exam["stations"] or review.provenance["marrow"]["stations"],
    }
    for name, volume_key in (("skeleton", "volume_ml"), ("lesions", "tdv_ml")):
        if name in masks:
            content[name] = {
                volume_key: masks[name].volume_ml,
                "mask": "edited" if name in review.edited else "auto",
                "reader_threshold": review.corrections[name].threshold if name in review.corrections else None,
                **adc_statistics(review.maps["adc"], masks[name]),
            }
        elif name in review.automatic:
            content[name] = {volume_key: None, "mask": None, "adc_median_um2_s": None}
    if "lesions" in content:
        content["lesions"]["count"] = len(rows) if "lesions" in masks else None
        content["lesions"] |= pattern_figures(review.inventory)
    if "lesions" in masks and "normalised_b900" in review.maps:
        content["lesions"]["normalised_b900_median"] = median_of(review.maps["normalised_b900"], masks["lesions"])
        content["lesions"]["signal_reference"] = review.provenance["analysis"]["signal_reference"]
    if "lesions" in masks and "fat_fraction" in review.maps:
        content["lesions"]["fat_fraction_median"] = fat_fraction_of(review.maps["fat_fraction"], masks["lesions"])
    if analysis := review.provenance.get("analysis"):
        content["disease"] = analysis.get("disease", "bone")
        content |= {"t_map": analysis["t_map"]} if "t_map" in analysis else {}
    if review.inventory and "skeleton" in masks and (regions := review.landmarks.regions):
        figures = region_statistics(review.maps["adc"], regions, **masks)
        content["regions"] = with_diffuse_volumes(figures, review.inventory)
    if review.inventory and "candidates" in review.maps:
        content |= candidate_figures(review.inventory)
    if review.marrow:
        content["marrow"] = review.marrow.section
    content["warnings"] = [asdict(notice) for notice in notices(review)]
    return content


def _unused_notices(review: Review) -> list[Notice]:
    found = []
    if DROPPED_MARROW in review.provenance:
        message = "The Dixon images have changed or gone, so the marrow figures were removed. Run `wbdwi marrow` again."
        found.append(Notice("marrow-outdated", message))
    for name in review.in_edited:
        if not (review.marrow if name == MARROW else review.maps):
            images, job = ("marrow results", "marrow") if name == MARROW else ("DWI", "analyze")
            message = f"The {name} mask in edited/ is not used, since the case has no {images}. Run `wbdwi {job}`."
            found.append(Notice("mask-unused", message))
    return found


def _mask_notices(review: Review) -> list[Notice]:
    masks = review.masks
    if review.doubt and "lesions" not in masks:
        message = (
            f"No reliable skeleton was found ({review.doubt}), so there is no TDV. Check that this is body DWI. "
            "If it is, correct the skeleton, in Slicer or as a mask in edited/, and analyse the exam again."
        )
        return [Notice("skeleton-unreliable", message)]
    if review.is_lymphoma:
        message = (
            "No lymphoma model was named, so there is no TDV until a reader accepts clusters of the t-map: in the "
            "WBDWIAtlas module, or by correcting maps/t_clusters.nrrd and saving it as edited/lesions.seg.nrrd."
        )
        return [] if "lesions" in masks else [Notice("clusters-to-accept", message)]
    if "lesions" in masks and "lesions" not in review.edited and review.has_other_skeleton:
        outdated = "TDV follows it, but auto/ and the findings to check do" if review.must_search_again else "TDV does"
        message = f"The skeleton was changed after the analysis. {outdated} not yet reflect that: analyse it again."
        return [Notice("skeleton-changed", message)]
    return []
