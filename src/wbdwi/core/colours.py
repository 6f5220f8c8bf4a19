"""The colours of masks and ADC bands, the same in the report, in Slicer and in exported segmentations."""

COLOURS = {
    "skeleton": "#1f8fd6",
    "lesions": "#e5322d",
    "uncertainty": "#f2a900",
    "marrow": "#1fb557",
    "clusters": "#c026d3",
}
OPACITY = {"skeleton": 0.28, "lesions": 0.7, "uncertainty": 0.85, "marrow": 0.4, "clusters": 0.6}
BAND_COLOURS = {"low": "#a9793f", "intermediate": "#7440c2", "high": "#12a594"}


def rgb(colour: str) -> list[float]:
    """Red, green and blue from 0 to 1."""
    return [level / 255 for level in bytes.fromhex(colour[1:])]
