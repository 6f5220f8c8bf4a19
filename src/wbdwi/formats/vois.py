"""Named volumes of interest, from a Slicer segmentation."""

import re
from pathlib import Path

import numpy as np

from wbdwi.core.errors import InputError
from wbdwi.core.volume import Volume, bounding_box
from wbdwi.formats.images import read_volumes
from wbdwi.formats.itk_files import itk_reader

_SIDE = re.compile(r"^(left|right|l|r) | (left|right|l|r)$")
_REMEDY = "Draw the VOIs on the atlas in Slicer, name each segment for its tissue, and save them as .seg.nrrd."


def read_vois(path: Path) -> list[tuple[str, Volume]]:
    """Each segment that is not empty, cut to its box. Its name is in lower case and without left or right."""
    if not path.name.lower().endswith(".nrrd"):
        raise InputError("The VOIs are not a Slicer segmentation.", _REMEDY)
    layers, header = read_volumes(path), itk_reader(path, "NrrdImageIO")
    fields = {key: header.GetMetaData(key) for key in header.GetMetaDataKeys()}
    vois = []
    for segment in sorted(key.removesuffix("Name") for key in fields if re.fullmatch(r"Segment\d+_Name", key)):
        try:
            layer = layers[int(fields.get(f"{segment}Layer", 0))]
            mask = layer.array == int(fields[f"{segment}LabelValue"])
        except (KeyError, ValueError, IndexError) as error:
            raise InputError("The VOIs' file is damaged.", _REMEDY) from error
        if mask.any():
            box = bounding_box(mask, margin=1)
            name = _SIDE.sub("", " ".join(re.findall(r"[^\W_]+", fields[f"{segment}Name"].casefold())))
            cut = np.ascontiguousarray(mask[box])
            vois.append((name, Volume(cut, layer.grid.window([part.start for part in box], cut.shape))))
    if not vois:
        raise InputError("The VOIs' file has no named segment with anything drawn in it.", _REMEDY)
    return vois
