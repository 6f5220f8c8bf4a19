"""One stratum of a normal atlas in the reading views, with its VOIs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from wbdwi.core.atomic import replacing
from wbdwi.core.errors import InputError
from wbdwi.core.strata import TISSUES
from wbdwi.core.volume import Volume
from wbdwi.formats.atlas import VOIS, Part
from wbdwi_slicer import application
from wbdwi_slicer.layout import AXIAL_ADC, AXIAL_DWI, CORONAL, MIP
from wbdwi_slicer.scene.convert import show_array
from wbdwi_slicer.scene.nodes import add_node, observe_segments, remove_node
from wbdwi_slicer.unsaved import save_or_ask
from wbdwi_slicer.viewer.view import View

_SAMPLE_STRIDE = 7


@dataclass(frozen=True)
class Picture:
    """An image of a stratum, ready to show. Reading one touches no node."""

    image: Volume
    white: float

    @classmethod
    def read(cls, part: Part, name: str) -> "Picture":
        image = part.read(name)
        values = np.nan_to_num(image.array.astype(np.float32), copy=False)
        sample = values.ravel()[::_SAMPLE_STRIDE]
        return cls(image.with_array(values), float(np.percentile(sample[sample > 0], 98)) if sample.max() > 0 else 1)

    def show_in(self, node: Any) -> None:
        show_array(node, self.image.array, self.image.grid)
        node.GetDisplayNode().SetWindowLevelMinMax(0, self.white)


class AtlasViewer:
    """Two views show the chosen image; the other two the reference's anatomy, and a volunteer over it."""

    def __init__(self, part: Part, mean: Picture, anatomy: Picture, on_drawn: Callable[[], None]) -> None:
        self.part, self._is_saved = part, True
        self.masks = self._read_vois()
        self.dwi, self._reference, self._volunteer = (
            _add("vtkMRMLScalarVolumeNode", name) for name in ("high b mean", "reference", "volunteer")
        )
        mean.show_in(self.dwi)
        anatomy.show_in(self._reference)
        self._volunteer.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeGreen")
        self.masks.SetReferenceImageGeometryParameterFromVolumeNode(self.dwi)

        def drawn(*_: object) -> None:
            self._is_saved = False
            on_drawn()

        self._tags = observe_segments(self.masks, drawn)
        image, reference = (self.dwi, "Atlas"), (self._reference, "Ref")
        shown = {MIP: image, AXIAL_DWI: image, AXIAL_ADC: reference, CORONAL: reference}
        self._views = {name: View(name, *each) for name, each in shown.items()} if application.has_views() else {}
        for name, view in self._views.items():
            view.face_voxels(mean.image.grid, "coronal" if name in (MIP, CORONAL) else "axial")
            view.fit()

    def show_image(self, name: str) -> None:
        Picture.read(self.part, name).show_in(self.dwi)
        self.dwi.SetName(f"WBDWI atlas {name.replace('_', ' ')}")

    def show_volunteer(self, place: int) -> None:
        """Nobody for −1."""
        if place >= 0:
            line = self.part.entry["volunteers"][place]["line"]
            Picture.read(self.part, f"registered/line-{line:d}").show_in(self._volunteer)
        for name in self._views.keys() & {AXIAL_ADC, CORONAL}:
            self._views[name].overlay(self._volunteer if place >= 0 else None)

    def fade(self, opacity: float) -> None:
        for view in self._views.values():
            view.layers.SetForegroundOpacity(opacity)

    def save_vois(self) -> None:
        if not self._is_saved:
            self._write_vois(self.part.folder)
            self._is_saved = True

    def close(self) -> None:
        for tag in self._tags:
            self.masks.RemoveObserver(tag)
        for view in self._views.values():
            view.release()
        save_or_ask("VOIs", self.save_vois, self._write_vois, f"vois-{self.part.entry['name']}")
        with slicer.util.RenderBlocker():
            for node in (self.dwi, self._reference, self._volunteer, self.masks):
                remove_node(node)

    def _write_vois(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        storage = slicer.vtkMRMLSegmentationStorageNode()
        with replacing(folder / VOIS, flush=True) as temporary:
            storage.SetFileName(str(temporary))
            if not storage.WriteData(self.masks):
                raise InputError(
                    "The VOIs are NOT saved: their folder is read-only or full.", "The next stroke tries again."
                )

    def _read_vois(self) -> Any:
        node, path = _add("vtkMRMLSegmentationNode", "VOIs"), self.part.folder / VOIS
        if path.exists():
            storage = slicer.vtkMRMLSegmentationStorageNode()
            storage.SetFileName(str(path))
            if not storage.ReadData(node):
                remove_node(node)
                raise InputError(f"The stratum's {VOIS} is damaged.", "Put back a copy, or move it away.")
        else:
            for tissue in TISSUES:
                node.GetSegmentation().AddEmptySegment(tissue, tissue.capitalize())
        return node


def _add(kind: str, name: str) -> Any:
    node = add_node(kind, f"WBDWI atlas {name}")
    for each in (node, node.GetDisplayNode()):
        each.SetSaveWithScene(False)
    return node
