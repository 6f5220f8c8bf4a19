"""Pictures as data URIs, so that the report is one file."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageColor
from scipy import ndimage

from wbdwi.core.colours import COLOURS, OPACITY

_SLICE_WIDTH_PIXELS = 440


@dataclass(frozen=True)
class KeySlice:
    s_mm: float
    lesion_numbers: list[int]
    high_b: str
    adc: str


@dataclass(frozen=True)
class Figures:
    frames: dict[str, list[str]]  # by layer: the MIP at each angle of half a turn
    step_degrees: int
    width_mm: float
    height_mm: float
    lesion_offsets_mm: list[list[float]]  # from the MIP's centre: up, back, left
    candidate_offsets_mm: list[list[float]]
    key_slices: list[KeySlice]


def grey_picture(levels: np.ndarray) -> str:
    return _data_uri(Image.fromarray(np.ascontiguousarray(levels)), "jpeg", quality=88)


def overlay_picture(strength: np.ndarray, layer: str) -> str:
    """The layer's colour, as opaque as `strength` (0 to 255) says, in 16 steps."""
    picture = Image.fromarray(np.ascontiguousarray(strength >> 4))
    picture.putpalette(ImageColor.getrgb(COLOURS[layer]) * 16)
    opacity = bytes(round(step * 17 * OPACITY[layer]) for step in range(16))
    return _data_uri(picture, "png", transparency=opacity, compress_level=3)


def outlined_picture(levels: np.ndarray, spacing_mm: np.ndarray, masks: Mapping[str, np.ndarray]) -> str:
    height_mm, width_mm = levels.shape * spacing_mm
    size = (_SLICE_WIDTH_PIXELS, int(np.clip(_SLICE_WIDTH_PIXELS * height_mm / width_mm, 1, 4000)))
    pixels = np.array(Image.fromarray(levels).resize(size, Image.Resampling.BICUBIC).convert("RGB"))
    for name in (name for name in COLOURS if name in masks):
        inside = np.array(Image.fromarray(masks[name]).resize(size, Image.Resampling.NEAREST))
        edge = ndimage.binary_dilation(inside, iterations=2 if name == "lesions" else 1) & ~inside
        pixels[edge] = ImageColor.getrgb(COLOURS[name])
    return _data_uri(Image.fromarray(pixels), "jpeg", quality=90, subsampling=0)


def signed_picture(levels: np.ndarray, values: np.ndarray) -> str:
    """Grey, tinted red where `values` (−1 to 1) are positive and blue where they are negative."""
    tints = np.array([ImageColor.getrgb(COLOURS[name]) for name in ("skeleton", "lesions")])[(values > 0).astype(int)]
    share = np.abs(values)[..., None]
    return _data_uri(Image.fromarray((levels[..., None] * (1 - share) + tints * share).astype(np.uint8)), "png")


def _data_uri(picture: Image.Image, kind: str, **options: Any) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
