"""One stratum of a normal atlas in the reading views, with its VOIs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import slicer

from wbdwi.core.atomic import replacing
from wbdwi.core.errors import InputError
from wbdwi.core.strata import TISSUES
from wbdwi.core.volume import Volume
from wbdwi.formats.atlas import VOIS, Part
from wbdwi_slicer import application
from wbdwi_slicer.scene.case_nodes import remove_node
from wbdwi_slicer.scene.convert import show_array
from wbdwi_slicer.viewer.views import AXIAL_ADC, AXIAL_DWI, CORONAL, MIP, View


class AtlasViewer:
    """Two views show the chosen image; the other two the reference's anatomy, and a volunteer over it."""

    def __init__(self, part: Part, on_drawn: Callable[[], None]) -> None:
        self._part, self._is_saved = part, True
        image, anatomy = part.read("high_b_mean"), part.read("physique/lean")
        self.masks = self._read_vois()
        self.dwi, self._reference, self._volunteer = (
            _add("vtkMRMLScalarVolumeNode", name) for name in ("image", "reference", "volunteer")
        )
        _show(self.dwi, image)
        _show(self._reference, anatomy)
        self._volunteer.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeGreen")
        self.masks.SetReferenceImageGeometryParameterFromVolumeNode(self.dwi)

        def drawn(*_: object) -> None:
            self._is_saved = False
            on_drawn()

        self._tag = self.masks.AddObserver(slicer.vtkSegmentation.SourceRepresentationModified, drawn)
        shown = {MIP: self.dwi, AXIAL_DWI: self.dwi, AXIAL_ADC: self._reference, CORONAL: self._reference}
        self._views = {name: View(name, node) for name, node in shown.items()} if application.has_views() else {}
        up, back, left = image.grid.axes.T
        for name, view in self._views.items():
            upwards, normal = (up, -back) if name in (MIP, CORONAL) else (-back, up)
            view.face(left, upwards, normal, image.grid.to_patient(np.array(image.grid.shape) // 2))
            view.layers.SetForegroundVolumeID(None)
            view.logic.FitSliceToAll()
            view.logic.SnapSliceOffsetToIJK()
        self._label({MIP: "Atlas", AXIAL_DWI: "Atlas", AXIAL_ADC: "Ref", CORONAL: "Ref"})

    def show_image(self, name: str) -> None:
        _show(self.dwi, self._part.read(name))

    def show_volunteer(self, place: int) -> None:
        """Nobody for −1."""
        if place >= 0:
            _show(
                self._volunteer, self._part.read(f"registered/line-{self._part.entry['volunteers'][place]['line']:d}")
            )
        for name in self._views.keys() & {AXIAL_ADC, CORONAL}:
            self._views[name].layers.SetForegroundVolumeID(self._volunteer.GetID() if place >= 0 else None)

    def fade(self, opacity: float) -> None:
        for view in self._views.values():
            view.layers.SetForegroundOpacity(opacity)

    def save_vois(self) -> None:
        if self._is_saved:
            return
        storage = slicer.vtkMRMLSegmentationStorageNode()
        with replacing(self._part.folder / VOIS) as temporary:
            storage.SetFileName(str(temporary))
            if not storage.WriteData(self.masks):
                raise InputError("Your VOIs are NOT saved.", "Make the atlas's folder writable, and draw again.")
        self._is_saved = True

    def close(self) -> None:
        """VOIs that could not be saved stay in the scene."""
        self.masks.RemoveObserver(self._tag)
        self.show_volunteer(-1)
        self._label({MIP: "MIP"})
        for node in (self.dwi, self._reference, self._volunteer):
            remove_node(node)
        self.masks.SetSaveWithScene(True)
        self.save_vois()
        remove_node(self.masks)

    def _label(self, labels: dict[str, str]) -> None:
        for name in self._views.keys() & labels.keys():
            self._views[name].node.SetLayoutLabel(labels[name])

    def _read_vois(self) -> Any:
        node, path = _add("vtkMRMLSegmentationNode", "VOIs"), self._part.folder / VOIS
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
    node = slicer.mrmlScene.AddNewNodeByClass(kind, f"WBDWI atlas {name}")
    node.CreateDefaultDisplayNodes()
    for each in (node, node.GetDisplayNode()):
        each.SetSaveWithScene(False)
    return node


def _show(node: Any, image: Volume) -> None:
    values = np.nan_to_num(image.array.astype(np.float32))
    show_array(node, values, image.grid)
    node.GetDisplayNode().AutoWindowLevelOff()
    node.GetDisplayNode().SetWindowLevelMinMax(
        0, float(np.percentile(values[values > 0], 98)) if values.max() > 0 else 1
    )
