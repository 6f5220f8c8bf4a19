"""Reading anatomical label maps as simulator tissues."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wbdwi.core.bones import VERTEBRAE, bone_number
from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume
from wbdwi.formats.images import image_stem, read_volume
from wbdwi.training.simulator.body import Body, complete_body
from wbdwi.training.simulator.ct import soft_tissues, tissues_by_threshold
from wbdwi.training.simulator.tissues import MARROW, Tissue

# The first pattern found in a label's name wins.
_PATTERNS = {
    Tissue.AIR: r"^background$",
    Tissue.CARTILAGE: r"cartilage",
    Tissue.DISC: r"disc",
    Tissue.SKULL: r"skull|mandible",
    Tissue.PELVIS: r"^hip|pelvis",
    Tissue.CERVICAL_SPINE: r"vertebrae?_c\d|cervical",
    Tissue.LUMBOSACRAL_SPINE: r"vertebrae?_[ls]\d|lumbar|sacrum",
    Tissue.SPINE: r"vertebra|spine",
    Tissue.THORAX: r"^rib|sternum|clavic|scapula",
    Tissue.LIMB: r"femur|humerus|tibia|fibula|patella|radius|ulna|bone",
    Tissue.CSF: r"spinal_c",
    Tissue.HEART: r"heart|atrial",
    Tissue.FLUID: r"bladder|cyst|eye|ventricle",
    Tissue.BRAIN: r"brain|^[lr]-|callosum",
    Tissue.BLOOD: r"aorta|arter|vein|vena|trunk",
    Tissue.LUNG: r"lung|trachea|bronch",
    Tissue.LIVER: r"liver",
    Tissue.SPLEEN: r"spleen",
    Tissue.KIDNEY: r"kidney",
    Tissue.GLAND: r"pancreas|gland|thyroid|thymus",
    Tissue.BOWEL: r"bowel|duodenum|colon|rectum|stomach|esophagus",
    Tissue.PROSTATE: r"prostate|uter",
    Tissue.GONAD: r"gonad|testis|ovary",
    Tissue.MUSCLE: r"muscle|gluteus|psoas|autochthon|cheek",
    Tissue.FAT: r"fat|skin|breast|abdominal_tissue|mediastinal_tissue",
}
_BONE_PATTERNS = {
    "skull": r"skull|mandible",
    **{name: rf"vertebrae?_{name.lower()}\b" for name in VERTEBRAE},
    "sacrum": r"sacrum|vertebrae?_s\d",
    "hip_bone": r"^hip|pelvis",
    "rib": r"^rib",
    "sternum": r"sternum",
    "clavicle": r"clavic",
    "scapula": r"scapula",
    "humerus": r"humerus",
    "femur": r"femur",
    "other": r"tibia|fibula|patella|radius|ulna|other_bone",
}
BODY_SUFFIX = ".body.nrrd"
AVERAGE_BODY = Path(__file__).parent / "bundled" / f"average{BODY_SUFFIX}"


def find_label_maps(folder: Path) -> dict[str, Path]:
    """The `*labels` images under a folder, and `*_ct` that have none, by name: `mpum/a_labels.nii.gz` is `mpum/a`."""
    found = {}
    for ending in ("_ct", "labels"):
        for path in folder.rglob("*"):
            if (stem := image_stem(path)) and stem.endswith(ending):
                found[(path.parent.relative_to(folder) / stem.removesuffix(ending).rstrip("_")).as_posix()] = path
    if not found:
        raise InputError("No label maps were found.", "Give a folder of `*labels.nii.gz` files with a labels.json.")
    return dict(sorted(found.items()))


def choose_label_maps(folder: Path, names: Sequence[str]) -> dict[str, Path]:
    """Those of `find_label_maps` that are named, in full (`totalsegmentator/s0006`) or by their end (`s0006`)."""
    found, chosen = find_label_maps(folder), {}
    for name in names:
        matches = [each for each in found if f"/{each}".endswith(f"/{name}")]
        if len(matches) != 1:
            raise InputError(f"{name!r} does not name one body.", f"Choose from: {', '.join(found)}.")
        chosen[matches[0]] = found[matches[0]]
    return chosen


def read_body(path: Path) -> Body:
    """A body file as it is, or a label map made complete."""
    if not path.name.endswith(BODY_SUFFIX):
        return complete_body(read_tissues(path), _read_bone_numbers(path))
    tissues = read_volume(path)
    if tissues.array.dtype != np.uint8 or tissues.array.max() >= len(Tissue):
        raise InputError(f"{path.name} is not a body file of this version.", "Make it with `wbdwi average-body`.")
    return Body(tissues)


def read_tissues(path: Path) -> Volume:
    """A label map as `Tissue` values. A CT beside it (`x_ct` for `x_labels`) supplies real fat and muscle."""
    if (image_stem(path) or "").endswith("_ct"):
        return tissues_by_threshold(read_volume(path))
    labels = read_volume(path)
    names = _read_names(path.with_name("labels.json"))
    values = np.rint(labels.array).astype(np.int32)
    unnamed = set(np.unique(values).tolist()) - set(names) - {0}
    if unnamed:
        raise InputError(f"labels.json does not name label {min(unnamed)} of {path.name}.", "Add it there.")
    table = np.zeros(values.max() + 1, np.uint8)
    for value in range(1, len(table)):
        table[value] = tissue_named(names.get(value, ""))
    tissues = table[values]
    if not np.isin(tissues, MARROW).any():
        raise InputError(f"{path.name} has no label named as a bone.", "Use names such as `femur_left` or `sacrum`.")
    ct_path = path.with_name(path.name.replace("labels", "ct"))
    if ct_path != path and ct_path.exists():
        hounsfield = read_volume(ct_path).resampled(labels.grid, fill=-1000).array
        tissues = np.where(tissues == Tissue.AIR, soft_tissues(hounsfield), tissues)
    return labels.with_array(tissues)


def tissue_named(name: str) -> Tissue:
    return next(
        (tissue for tissue, pattern in _PATTERNS.items() if re.search(pattern, name.lower())), Tissue.UNLABELLED
    )


def _bone_named(name: str) -> int:
    """Its number in a bone map, or 0."""
    matches = (bone for bone, pattern in _BONE_PATTERNS.items() if re.search(pattern, name.lower()))
    return next(map(bone_number, matches), 0) if tissue_named(name) in MARROW else 0


def _read_bone_numbers(path: Path) -> Volume | None:
    if (image_stem(path) or "").endswith("_ct"):
        return None
    labels, names = read_volume(path), _read_names(path.with_name("labels.json"))
    values = np.rint(labels.array).astype(np.int32)
    table = np.array([_bone_named(names.get(value, "")) for value in range(values.max() + 1)], np.uint8)
    return labels.with_array(table[values])


def _read_names(path: Path) -> dict[int, str]:
    try:
        return {int(value): str(name) for value, name in json.loads(path.read_bytes()).items()}
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(
            "A label map needs a readable labels.json beside it.", 'Write one such as {"1": "liver", "2": "sacrum"}.'
        ) from error
