"""Which models and atlases an analysis uses: checked before the work starts, and then run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from wbdwi.analysis.lesions import LesionRule
from wbdwi.core.correction import Correction
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam
from wbdwi.core.progress import Progress, within
from wbdwi.core.strata import nominal_field_t
from wbdwi.core.volume import Volume
from wbdwi.formats.atlas import Atlas
from wbdwi.models.card import BUNDLED_SKELETON_MODEL, read_card, weights_digest
from wbdwi.models.lymphoma_inputs import needs_t_map
from wbdwi.workflows.comparability import other_b_range
from wbdwi.workflows.findings import Findings, find_disease
from wbdwi.workflows.lymphoma import LYMPHOMA, choose_model, with_lymphoma
from wbdwi.workflows.scans import Scan, physique_of
from wbdwi.workflows.t_maps import NormalChoice, find_deviations


@dataclass(frozen=True)
class Plan:
    rule: LesionRule
    disease: str
    skeleton_model: Path
    lymphoma_model: Path | None
    by_atlas: bool
    skeleton_atlas: Atlas | None  # None for the bundled template
    normal: NormalChoice | None = None

    @classmethod
    def checked(
        cls,
        rule: LesionRule,
        model: str | PathLike[str] | None,
        skeleton: str | None,
        skeleton_atlas: str | PathLike[str] | None,
        disease: str,
    ) -> Plan:
        if skeleton not in (None, "net", "atlas") or disease not in ("bone", LYMPHOMA):
            raise InputError("The method or the disease is not known.", "Choose net or atlas, and bone or lymphoma.")
        if skeleton == "net" and skeleton_atlas:
            raise InputError("A skeleton atlas is given, but the network is asked for.", "Leave one of them out.")
        named = None if model is None else Path(model)
        if named:
            read_card(named, LYMPHOMA if disease == LYMPHOMA else "skeleton")
        models = (BUNDLED_SKELETON_MODEL, named) if disease == LYMPHOMA else (named or BUNDLED_SKELETON_MODEL, None)
        atlas = Atlas.open(Path(skeleton_atlas), "skeleton") if skeleton_atlas else None
        return cls(rule, disease, *models, skeleton == "atlas" or bool(atlas), atlas)

    def for_exam(self, exam: Exam, normal: NormalChoice | None) -> Plan:
        model = choose_model(exam, self.lymphoma_model, has_atlas=bool(normal)) if self.disease == LYMPHOMA else None
        if model and normal and needs_t_map(read_card(model, LYMPHOMA).architecture.inputs):
            require_same_protocol(exam, normal.part.entry)
        return replace(self, lymphoma_model=model, normal=normal)

    def carry_out(
        self, scan: Scan, edited_skeleton: Volume | None, corrections: Mapping[str, Correction], progress: Progress
    ) -> tuple[Findings, dict[str, Any]]:
        """With what the provenance is to say of the methods."""
        progress(0, "Finding the skeleton")
        from wbdwi.models.inference import Segmenter  # torch takes seconds to load, so bad input is refused before it

        said, by_atlas = scan.seen_by(Segmenter(self.skeleton_model)), None
        record: dict[str, Any] = {"disease": self.disease, "model": _described(self.skeleton_model)}
        physique = physique_of(scan.maps, said) if self.by_atlas or self.normal else {}
        if self.by_atlas:
            from wbdwi.workflows.skeleton_atlas import atlas_skeleton

            by_atlas = atlas_skeleton(
                physique, said.probability("skeleton"), self.skeleton_atlas, within(progress, 0.2, 0.7)
            )
            record["skeleton_atlas"] = by_atlas.record
        rule = None if self.disease == LYMPHOMA else replace(self.rule, by_network=said.names_bones)
        record["lesion_rule"] = (rule or self.rule).record()
        adc, s0, fat_fraction = scan.maps["adc"], scan.maps["s0"], scan.maps.get("fat_fraction")
        found = find_disease(adc, s0, said, rule, edited_skeleton, corrections, by_atlas, fat_fraction)
        found = replace(found, notices=found.notices + (by_atlas.notices if by_atlas else []))
        if self.normal:
            progress(0.7, "Comparing with the normal atlas")
            deviations = find_deviations(scan, physique, self.normal)
            found = replace(found, maps=found.maps | deviations.maps, notices=found.notices + deviations.notices)
            record["t_map"] = deviations.record
        if self.disease == LYMPHOMA:
            progress(0.9, "Finding lymphoma")
            model = Segmenter(self.lymphoma_model, LYMPHOMA) if self.lymphoma_model else None
            seen = Scan(scan.maps | found.maps, scan.provenance)
            found = with_lymphoma(found, seen, model, self.rule.floor_ml, corrections.get("lesions"))
            record["lymphoma_model"] = _described(self.lymphoma_model) if self.lymphoma_model else None
        return found, record


def require_same_protocol(exam: Exam, stratum: Mapping[str, Any]) -> None:
    """A reader can weigh the clusters of an ill-fitting t-map, but a network would turn them into TDV."""
    field_t = exam.scanner.get("field_strength_t")
    is_other_field = field_t and nominal_field_t(float(field_t)) != stratum["field_strength_t"]
    if is_other_field or other_b_range(exam.b_values, stratum["b_values"]):
        raise InputError(
            "The lymphoma model reads the t-map, and the normal atlas is of another field strength or other b-values.",
            "Give an atlas of this exam's protocol, or a model that needs no t-map.",
        )


def _described(folder: Path) -> dict[str, Any]:
    card = read_card(folder, None)
    return {
        "name": card.name,
        "trained_on": card.trained_on,
        "sha256": weights_digest(folder),
        "finds_lesions": "lesions" in card.architecture.outputs,
    }
