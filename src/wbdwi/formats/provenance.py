"""What a case's `provenance.json` must hold, in any release, for its results to be made again."""

from typing import Any

_NUMBER, _TEXT = (int, float), (str, type(None))
_WARNINGS = [{"code": str, "message": str}]
_SOURCES = [{"name": str, "detail": str}]
_MODEL = {"name": str, "trained_on": str, "sha256": str}
_SHAPE = {
    "fingerprint": str,
    "files": [str],
    "exam": {
        "b_values": [_NUMBER],
        "stations": int,
        "station_grids": [{"size": [int], "spacing_mm": [_NUMBER], "centre_mm": [_NUMBER]}],
        "scanner": dict,
        "simulated": bool,
        "used": _SOURCES,
        "left_out": _SOURCES,
    },
    "maps?": {
        "settings": {"fit": str, "computed_b": _NUMBER},
        "station_gains": [_NUMBER],
        "station_shifts_mm": [[_NUMBER]],
        "distortions_mm?": [(*_NUMBER, type(None))],
        "warnings": _WARNINGS,
    },
    "analysis?": {
        "model": _MODEL,
        "skeleton_threshold": _NUMBER,
        "lesion_rule": {"threshold": _NUMBER, "min_volume_ml": _NUMBER, "core_adc_um2_s": [_NUMBER]},
        "doubt": _TEXT,
        "skeleton_atlas?": {"sha256": str, "registrations": list},
        "t_map?": {"stratum": str, "volunteers": int, "simulated": bool, "image": str},
        "warnings": _WARNINGS,
    },
    "marrow?": {
        "model": _MODEL,
        "contrasts": [str],
        "plane": str,
        "passes": int,
        "doubt": _TEXT,
        "warnings": _WARNINGS,
    },
}


def is_whole(provenance: dict[str, Any]) -> bool:
    if not _fits(provenance, _SHAPE):
        return False
    if "maps" not in provenance:
        return "marrow" in provenance and "analysis" not in provenance
    exam = provenance["exam"]
    return bool(exam["b_values"]) and exam["stations"] == len(exam["station_grids"]) > 0


def _fits(value: object, shape: Any) -> bool:
    """A key that ends in a question mark may be absent, and a list's one entry stands for each."""
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(
            _fits(value[name], part) if (name := key.removesuffix("?")) in value else key.endswith("?")
            for key, part in shape.items()
        )
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(each, shape[0]) for each in value)
    return isinstance(value, shape)
