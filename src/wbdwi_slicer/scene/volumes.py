"""Volumes that are already in the scene, as an exam."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import slicer

from wbdwi.core.errors import InputError
from wbdwi.core.exam import DIXON_CONTRASTS
from wbdwi.formats.image_names import b_value_in
from wbdwi.formats.images import write_volume
from wbdwi_slicer.scene.convert import volume_of
from wbdwi_slicer.scene.stored import is_marked


def candidates() -> list[tuple[Any, float | None]]:
    """Each scalar volume, with the b-value that its name gives."""
    nodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    plain = [node for node in nodes if node.GetClassName() == "vtkMRMLScalarVolumeNode" and node.GetImageData()]
    return [(node, b_value_in(node.GetName())) for node in plain if not is_marked(node)]


def write_exam(chosen: Sequence[tuple[Any, str]], folder: Path) -> None:
    """From volumes and their b-values or Dixon contrasts as typed. The reader sorts them into stations."""
    if len(chosen) < 2 and not any(typed in DIXON_CONTRASTS for _, typed in chosen):
        raise InputError(
            "At least two volumes of the scene are needed.",
            "Type the b-value beside each DWI volume; or water, fat, in or opp beside a Dixon volume.",
        )
    for number, (node, typed) in enumerate(chosen, start=1):
        if not (typed.isdecimal() or typed in DIXON_CONTRASTS):
            raise InputError(
                f"“{typed}” is not a b-value.", "Type a whole number of s/mm², such as 900; or water, fat, in or opp."
            )
        content = f"b{int(typed)}" if typed.isdecimal() else typed
        write_volume(volume_of(node), folder / f"volume{number}_{content}.nrrd")
