"""What an image file's name, and the files beside it, say that it holds."""

import glob
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wbdwi.core.exam import DIXON_CONTRASTS
from wbdwi.formats.dwi_nrrd import dwi_fields
from wbdwi.formats.images import image_stem
from wbdwi.formats.series_kinds import ADC_MAP, CALCULATED, OTHER_MAP, Kind, kind_of, names_reversed_polarity
from wbdwi.formats.stacks import PLANES, Setting, merge_near_echo_times

SIDECAR_SUFFIXES = (".bval", ".bvals", ".bvec", ".bvecs", ".json")
UNNAMED = "no b-value in its name and no .bval beside it"
_B_VALUE = re.compile(r"(?<![a-z0-9])b(?:val(?:ue)?)?[-_= ]?(\d{1,5}(?:\.\d+)?)(?![a-z0-9])")
_BIDS_LABEL = re.compile(r"(?<![a-z0-9])(?:sub|ses)-[a-z0-9]+(?=_)")
# As in `T1_reg_to_b0`: the image that this one was matched to.
_REFERENCE = re.compile(
    rf"(?<![a-z])(?:to|onto|on|like)[-_ ]{_B_VALUE.pattern}|(?:(?<![a-z])in[-_ ])?[a-z0-9]+[-_ ]space(?![a-z-])"
)
_OTHER_CONTRAST = re.compile(r"(?<![a-z0-9])(?:t[12]w?|flair|mprage|vibe|dixon|ct|pet|anat|field(?:map)?)(?![a-z0-9])")
# dcm2niix splits image types at underscores, and then takes these for phase images.
_SPLIT_TYPE = re.compile(r"\b((?:IN|OPP|OUT|OUT OF) PHASE|CALC BVALUE|FAT FRAC\w*)(.* PHASE\b)?")
_MASK = "a mask"
_WORD_KINDS = {
    _MASK: {"mask", "seg", "segmentation", "label", "labels", "truth", "roi"},
    OTHER_MAP: {"eadc", "fa", "colfa", "mip", "fraction"},
    ADC_MAP: {"adc"},
    CALCULATED: {"calc", "calculated", "computed", "synthetic", "cdwi", "vcdwi"},
}
_SUPPRESSION_WORDS = {"sat", "saturated", "suppressed", "suppression"}


class Sidecar(NamedTuple):
    kind: Kind = Kind()
    echo_time_ms: float = 0
    plane: str = ""
    series_number: int = 0
    phase_direction: str = ""
    is_readable: bool = True


@dataclass(frozen=True)
class ImageFile:
    path: Path
    bval: Path | None
    bvec: Path | None
    named_b_value: float | None
    is_lone: bool  # only its name gives a b-value, and no file of another b-value is named like it
    dixon: str | None
    reason_to_skip: str | None  # why it must not be fitted
    setting: Setting
    series_number: int
    polarity: bool
    has_broken_sidecar: bool

    @property
    def is_dwi(self) -> bool:
        return self.reason_to_skip is None


def b_value_in(name: str) -> float | None:
    """As in `dwi_b900`. None if the name states none, or several."""
    named = _named_b_values(_without_labels(name.lower()))
    return float(named.pop()) if len(named) == 1 else None


def describe_images(files: Sequence[Path]) -> list[ImageFile]:
    by_name = {(path.parent, path.name.lower()): path for path in files}
    stems = {path: stem.lower() for path in files if (stem := image_stem(path)) is not None}
    names = dict(zip(stems, _telling_names(list(stems.values())), strict=True))
    beside = {path: _files_beside(path, stem, by_name) for path, stem in stems.items()}
    sidecars = {path: _read_sidecar(beside[path].get(".json")) for path in stems}
    echo_times = merge_near_echo_times(sidecar.echo_time_ms for sidecar in sidecars.values())
    b_values: defaultdict[object, set[str]] = defaultdict(set)
    for name in names.values():
        b_values[_pattern(name)] |= _named_b_values(name)
    images = []
    for path, name in names.items():
        sidecar = sidecars[path]
        is_split_off = (path.parent, stems[path].removesuffix("_adc") + ".json") in by_name
        if name.endswith("_adc") and ".json" not in beside[path] and is_split_off:
            sidecar = Sidecar(Kind(OTHER_MAP))  # dcm2niix's name for any derived volume of a Philips series
        in_set = len(b_values[_pattern(name)]) > 1
        images.append(_describe(path, name, beside[path], sidecar, echo_times.get(sidecar.echo_time_ms, 0), in_set))
    return images


def _describe(
    path: Path, name: str, beside: Mapping[str, Path], sidecar: Sidecar, echo_time_ms: int, in_set: bool
) -> ImageFile:
    """`in_set` says that files of the same name hold other b-values."""
    kind, words = sidecar.kind, re.findall(r"[a-z]+", _REFERENCE.sub("", name))
    bval = beside.get(".bval") or beside.get(".bvals")
    states_b = bool(bval or dwi_fields(path))
    named = (each for each, marks in _WORD_KINDS.items() if marks.intersection(words))
    # A mask has no b-values of its own, so `dwi_roi.bval` belongs to DWI that was cropped.
    dixon, reason = None, kind.derived or next((each for each in named if each != _MASK or not states_b), None)
    if not (reason or states_b):
        if not _named_b_values(name):
            contrast = next((word for word in words[::-1] if word in DIXON_CONTRASTS), None)
            dixon = kind.dixon or (contrast if _SUPPRESSION_WORDS.isdisjoint(words) else None)
            reason = f"Dixon ({dixon}), not DWI" if dixon else UNNAMED
        elif not in_set and _OTHER_CONTRAST.search(name):
            reason = "another contrast than DWI, by its name"
    direction = sidecar.phase_direction
    return ImageFile(
        path=path,
        bval=bval,
        bvec=beside.get(".bvec") or beside.get(".bvecs"),
        named_b_value=b_value_in(name),
        is_lone=not (states_b or in_set or direction.endswith("-") or names_reversed_polarity(name)),
        dixon=dixon,
        reason_to_skip=reason,
        setting=Setting("", 0 if dixon else echo_time_ms, sidecar.plane, kind.composed),
        series_number=sidecar.series_number,
        polarity=not (direction.endswith("-") if direction else names_reversed_polarity(name)),
        has_broken_sidecar=not sidecar.is_readable,
    )


def _named_b_values(name: str) -> set[str]:
    return set(_B_VALUE.findall(_REFERENCE.sub("", name)))


def _without_labels(name: str) -> str:
    return _BIDS_LABEL.sub("", name)


def _telling_names(stems: Sequence[str]) -> list[str]:
    """Without the words that name a patient or a study, such as `B01` or `ROI2` before every file's own name."""
    names = [_without_labels(stem) for stem in stems]
    words = [set(re.findall(r"[a-z0-9]+", name)) for name in names]
    for word in set.intersection(*words) if len(names) > 1 else ():
        without = [re.sub(rf"(?<![a-z0-9]){word}(?![a-z0-9])", "", name, count=1) for name in names]
        is_misleading = _B_VALUE.fullmatch(word) or word.rstrip("0123456789") in _WORD_KINDS[_MASK]
        if is_misleading and any(map(_named_b_values, without)):
            names = without
    return names


def _pattern(name: str) -> tuple[str, ...]:
    """What the files of one scan have in common, whatever their b-values and their numbers."""
    return tuple(re.findall(r"[a-z]+", _B_VALUE.sub(" b ", name)))


def _files_beside(path: Path, stem: str, by_name: Mapping[tuple[Path, str], Path]) -> dict[str, Path]:
    """By suffix: those of its own name, or else those that it inherits."""
    own = {suffix: by_name[key] for suffix in SIDECAR_SUFFIXES if (key := (path.parent, stem + suffix)) in by_name}
    return (_inherited(path, stem) if stem.startswith("sub-") else {}) | own


def _inherited(path: Path, stem: str) -> dict[str, Path]:
    """In BIDS, a file in the same folder or above it applies to every image that has all the parts of its name."""
    *entities, ending = stem.split("_")
    folders = path.absolute().parents
    subject = next((index for index, each in enumerate(folders[:3]) if each.name.lower() in entities[:1]), -1)
    found = {}
    for folder in reversed(folders[: subject + 2]):  # from the root of the data set, which holds the subject
        for other in sorted(
            folder.glob(f"*{glob.escape(ending)}.*", case_sensitive=False), key=lambda each: len(each.name)
        ):
            *parts, last = other.stem.lower().split("_")
            if other.suffix.lower() in SIDECAR_SUFFIXES and last == ending and set(parts) <= set(entities):
                found[other.suffix.lower()] = other
    return found


def _read_sidecar(path: Path | None) -> Sidecar:
    """dcm2niix names a scanner's ADC map like its source and gives it a .bval; only its JSON tells them apart."""
    try:
        fields = {key: value for key, value in dict(json.loads(path.read_bytes()) if path else {}).items() if value}
        spelled = " ".join(re.findall(r"\w+", str([fields.get(key, "") for key in ("ImageType", "ImageTypeText")])))
        types = tuple(_SPLIT_TYPE.sub(lambda found: found[1].replace(" ", "_"), spelled).split())
        kind = kind_of(types, str(fields.get("SeriesDescription", "")), str(fields.get("SequenceName", "")))
        cosines = np.array(fields.get("ImageOrientationPatientDICOM", ()), float)
        plane = PLANES[np.abs(np.cross(cosines[:3], cosines[3:])).argmax()] if cosines.size else ""
        echo_time_ms = round(1e6 * float(fields.get("EchoTime", 0))) / 1000
        direction = str(fields.get("PhaseEncodingDirection", ""))
        return Sidecar(kind, echo_time_ms, plane, int(fields.get("SeriesNumber", 0)), direction)
    except (ValueError, TypeError, LookupError, OverflowError):
        return Sidecar(is_readable=False)
