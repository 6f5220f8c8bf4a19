"""A skeleton from atlases: a site's own, or the bundled template."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wbdwi.analysis.fusion import Fusion, Member
from wbdwi.analysis.registration.bodies import Quality
from wbdwi.analysis.skeleton import SKELETON_THRESHOLD
from wbdwi.core.errors import InputError
from wbdwi.core.exam import Notice
from wbdwi.core.progress import Progress, silent
from wbdwi.core.volume import Volume
from wbdwi.formats.atlas import Atlas, Part
from wbdwi.models.card import BUNDLED_SKELETON_MODEL
from wbdwi.models.inference import Segmenter
from wbdwi.training import template
from wbdwi.workflows.labelled_cases import find_labelled_cases
from wbdwi.workflows.maps import MapSettings
from wbdwi.workflows.review import Review
from wbdwi.workflows.scans import Scan, physique_of, pyramid_of

_LEAST_NAMED_SHARE = 0.02  # of the skeleton


@dataclass(frozen=True, eq=False)
class AtlasSkeleton:
    probability: Volume
    doubt: str | None
    notices: list[Notice]
    record: dict[str, Any]  # for the provenance


def atlas_skeleton(
    physique: Mapping[str, Volume], by_network: Volume, atlas: Atlas | None, progress: Progress = silent
) -> AtlasSkeleton:
    """Where no atlas reaches, as in arms that lie otherwise, the network's probability stands."""
    fusion = Fusion(pyramid_of(physique), by_network.grid)
    qualities: list[Quality] = []
    count = len(atlas.parts) if atlas else template.MEMBERS
    for member in _members(atlas) if atlas else template.template_members():
        progress(len(qualities) / count, f"Registering atlases, {len(qualities) + 1} of {count}")
        qualities.append(fusion.add(member))
    probability, failures = fusion.probability(), [each.failure for each in qualities if each.failure]
    record = {"sha256": atlas.digest if atlas else "template", "registrations": list(map(asdict, qualities))}
    if len(failures) == count:
        nothing = by_network.with_array(np.zeros_like(by_network.array))
        return AtlasSkeleton(nothing, f"no atlas could be registered: {failures[0]}", [], record)
    notices = []
    if failures:
        message = f"{len(failures)} of {count} atlases could not be registered and were left out: {failures[0]}."
        notices.append(Notice("atlas-left-out", message))
    beyond = np.isnan(probability.array)
    np.copyto(probability.array, by_network.array, where=beyond)
    bone = probability.array >= SKELETON_THRESHOLD
    if bone.any() and (share := beyond[bone].mean()) >= _LEAST_NAMED_SHARE:
        message = f"{share:.0%} of the skeleton lies beyond the atlases, and is the network's."
        notices.append(Notice("atlas-partial", message))
    return AtlasSkeleton(probability, None, notices, record)


def write_members(cases: Sequence[str | PathLike[str]], folder: Path, progress: Progress) -> dict[str, Any]:
    """What depends on an atlas alone is computed here, once. Returns the index."""
    outlined = [each for each in find_labelled_cases(cases) if each.case.edits.stamps()["skeleton"]]
    if not outlined:
        raise InputError("No case there has an outlined skeleton.", "Give cases with edited/skeleton.seg.nrrd.")
    model, parts = Segmenter(BUNDLED_SKELETON_MODEL), []
    for number, each in enumerate(outlined, start=1):
        progress((number - 1) / len(outlined), "Preparing atlases")
        scan, name = Scan.read(each.case.folder, MapSettings()), f"skeleton-{number}"
        skeleton = Review.read(each.case).edited["skeleton"]
        if not skeleton.array.any():
            raise InputError(f"The skeleton of exam {each.fingerprint[:12]} is empty.", "Outline it, or leave it out.")
        parts.append(Part(folder / name, {"name": name, "fingerprint": each.fingerprint}))
        parts[-1].write_physique(physique_of(scan.maps, scan.seen_by(model)))
        parts[-1].write("skeleton", skeleton)
    simulated = any(each.is_simulated for each in outlined)
    return {"kind": "skeleton", "simulated": simulated, "parts": [part.entry for part in parts]}


def _members(atlas: Atlas) -> Iterator[Member]:
    return (Member(part.read_physique(), part.read("skeleton")) for part in atlas.parts)
