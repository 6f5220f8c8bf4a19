"""One patient against a normal atlas: which stratum, whether it fits, and the t and p maps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from wbdwi.analysis.deviation import (
    FEWEST_VOLUNTEERS,
    P_THRESHOLD,
    ClusterSearch,
    Normal,
    crawford_howell,
    least_detectable,
    steadied,
    tested_signal,
)
from wbdwi.analysis.morphology import parts
from wbdwi.analysis.stray_fat import FatRule
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Exam, Notice, b_list
from wbdwi.core.strata import BMI_RANGE, SEXES, bmi_class, nominal_field_t
from wbdwi.core.volume import Volume
from wbdwi.formats.atlas import Atlas, Part
from wbdwi.formats.privacy import safe_scanner
from wbdwi.workflows.scans import Scan, body_mask, pyramid_of

TestedImage = Literal["vcdwi", "high_b"]
_FAT_RULES = {1: FatRule((350, 650), reach_mm=0), 2: FatRule()}  # by the atlas's format
_LEAST_TESTED_SHARE = 0.9
_BRIGHT_TUMOUR = 10  # as a multiple of the body's upper quartile
_HOW_TO_BUILD = "Build one from your site's healthy volunteers: `wbdwi atlas build PARTICIPANTS.csv --out DIR`."


@dataclass(frozen=True, eq=False)
class Deviations:
    maps: dict[str, Volume]
    notices: list[Notice]
    record: dict[str, Any]  # for the provenance and the results


@dataclass(frozen=True)
class NormalChoice:
    atlas: Atlas
    part: Part
    image: TestedImage
    notices: list[Notice]

    @classmethod
    def for_exam(
        cls, folder: Path, exam: Exam, sex: str | None, bmi: float | None, image: TestedImage = "vcdwi"
    ) -> NormalChoice:
        """Sex and BMI come from the exam unless they are given."""
        atlas = Atlas.open(folder, "normal")
        if atlas.is_simulated and not exam.simulated:
            raise InputError("The atlas is of simulated people, whose normal values are no scanner's.", _HOW_TO_BUILD)
        if sex not in (None, *SEXES) or not (bmi is None or BMI_RANGE[0] <= bmi <= BMI_RANGE[1]):
            raise InputError("The sex or the BMI is not valid.", "Give female or male, and 10 to 80 kg/m².")
        if image not in get_args(TestedImage):
            raise InputError(f"A t-map cannot be made of {image!r}.", f"Choose {' or '.join(get_args(TestedImage))}.")
        field_t, bmi = exam.scanner.get("field_strength_t"), bmi or exam.bmi
        wanted = {
            "field_strength_t": nominal_field_t(float(field_t)) if field_t else None,
            "sex": sex or {"F": SEXES[0], "M": SEXES[1]}.get(exam.identity.sex.upper()),
            "bmi_class": bmi_class(bmi) if bmi else None,
        }
        part, notices = _stratum(atlas, wanted)
        return cls(atlas, part, image, notices)


def _stratum(atlas: Atlas, wanted: Mapping[str, Any]) -> tuple[Part, list[Notice]]:
    candidates, notices = [part for part in atlas.parts if part.count >= FEWEST_VOLUNTEERS], []
    if not candidates:
        raise InputError(f"No stratum of the atlas has {FEWEST_VOLUNTEERS} volunteers.", _HOW_TO_BUILD)
    for key, title, remedy in (
        ("field_strength_t", "field strength in T", "Give the exam as DICOM, or an atlas of one field strength."),
        ("sex", "sex", "Give it with --sex."),
        ("bmi_class", "BMI class", "Give it with --bmi."),
    ):
        if wanted[key] is None and len({part.entry[key] for part in candidates}) > 1:
            raise InputError(f"The atlas is divided by {title}, which the exam does not state.", remedy)
        matching = [part for part in candidates if wanted[key] in (None, part.entry[key])]
        if not matching:
            other = max(candidates, key=lambda part: part.count).entry[key]
            matching = [part for part in candidates if part.entry[key] == other]
            notices.append(_mismatch(title, wanted[key], other))
        candidates = matching
    return candidates[0], notices


def find_deviations(scan: Scan, physique: Mapping[str, Volume], choice: NormalChoice) -> Deviations:
    """The patient is registered as the volunteers were, and the atlas is brought back through the inverse."""
    from wbdwi.analysis.registration.bodies import register_bodies  # the choice is made before torch is loaded

    part, body = choice.part, body_mask(physique, scan.maps)
    found = register_bodies(pyramid_of(part.read_physique()), pyramid_of(physique))
    record = {"stratum": part.entry["name"], "volunteers": part.count, "simulated": choice.atlas.is_simulated}
    record |= {"sha256": choice.atlas.digest, "image": choice.image, "registration": asdict(found.quality)}
    notices = choice.notices + _mismatches(scan, choice)
    if failure := found.quality.failure:
        message = f"There is no t-map, because the atlas could not be registered: {failure}."
        return Deviations({}, [*notices, Notice("atlas-unregistered", message)], record)

    mean, sd, count = (part.read(f"{choice.image}_log_{name}") for name in ("mean", "sd", "count"))
    stored = [mean, steadied(sd), count, part.read(f"{choice.image}_mean")]
    *pulled, usual = found.transform.inverse(found.moving.grid).pulled_together(stored, body.grid)
    normal = Normal(
        pulled[0].array,
        pulled[1].array * np.float32(part.entry["sd_scale"][choice.image]),
        np.where(body.array, np.rint(pulled[2].array), 0),
    )
    signal, adc = scan.image(choice.image), scan.maps["adc"]
    tissue_share = _FAT_RULES[choice.atlas.index["format"]].tissue_share(scan.image("high_b"), adc)
    values = tested_signal(signal, tissue_share, body, will_be_resampled=False).array
    t, p = map(body.with_array, crawford_howell(values, normal))
    clusters = ClusterSearch(p, signal, adc, scan.maps.get("fat_fraction")).find()

    tested = int(np.count_nonzero(np.isfinite(p.array)))
    share = tested / int(np.count_nonzero(body.array))
    record |= {"tested_share": share, "p_threshold": P_THRESHOLD, "clusters": len(parts(clusters))}
    record |= {"cluster_ml": clusters.volume_ml, "share_under_p": int(np.sum(p.array < P_THRESHOLD)) / max(tested, 1)}
    if share < _LEAST_TESTED_SHARE:
        message = f"The t-map covers {share:.0%} of the body; the rest lies beyond the normal atlas."
        notices.append(Notice("t-map-partial", message))
    record["least_detectable"] = least = least_detectable(normal)
    if least and least > _BRIGHT_TUMOUR:
        notices.append(_too_small(part.count, least))
    return Deviations({"t": t, "p": p, "atlas_mean": usual, "t_clusters": clusters.mask()}, notices, record)


def _too_small(volunteers: int, least: float) -> Notice:
    return Notice(
        "atlas-too-small",
        f"The t-map will miss most disease: the atlas's {volunteers} volunteers are too few or too unlike each other. "
        f"A lesion must be about {least:.0f} times as bright as ordinary tissue to pass p < {P_THRESHOLD}, and tumour "
        f"is seldom over {_BRIGHT_TUMOUR} times. Add volunteers of the same scanner and group; aim for ten or more.",
    )


def _mismatches(scan: Scan, choice: NormalChoice) -> list[Notice]:
    exam, entry = scan.provenance["exam"], choice.part.entry
    pairs = {
        "b-values": (b_list(exam["b_values"]), b_list(entry["b_values"])),
        "scanner model": [safe_scanner(each["scanner"]).get("model") for each in (exam, entry)],
        "fat suppression": (exam["scanner"].get("fat_suppression"), entry["scanner"].get("fat_suppression")),
        "ADC fit": (scan.provenance["maps"]["settings"]["fit"], choice.atlas.index["settings"]["fit"]),
        "distortion correction": [
            ("off", "on")[on] for on in (scan.is_distortion_corrected, entry["distortion_corrected"])
        ],
    }
    notices = [_mismatch(title, *pair) for title, pair in pairs.items() if all(pair) and pair[0] != pair[1]]
    if any(each.get("fingerprint") == scan.provenance["fingerprint"] for each in entry["volunteers"]):
        notices.append(Notice("atlas-mismatch", "This exam is itself in the normal atlas, so t is too low."))
    return notices


def _mismatch(title: str, ours: object, theirs: object) -> Notice:
    return Notice("atlas-mismatch", f"The exam and the normal atlas differ in {title} ({ours} against {theirs}).")
