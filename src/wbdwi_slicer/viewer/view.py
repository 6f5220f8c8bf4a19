"""One slice view of the reading layout, held to the image that its label names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import qt
import slicer

from wbdwi.core.geometry import Grid
from wbdwi_slicer import application
from wbdwi_slicer.layout import release_view
from wbdwi_slicer.scene.convert import LPS_TO_RAS


class View:
    """Until `release`, nothing else can put another volume in it.

    Slicer would: its Segment Editor shows the source volume everywhere, its `[` and `]` keys cycle through the
    scene's volumes, and linked views copy each other's.
    """

    def __init__(self, name: str, volume: Any, label: str) -> None:
        self.name = name
        self.logic, self.interactor = application.slice_view(name)
        self.node, self.layers = self.logic.GetSliceNode(), self.logic.GetSliceCompositeNode()
        self.renderer = self.interactor.GetRenderWindow().GetRenderers().GetFirstRenderer()
        self._volume, self._overlay, self._label = volume, None, label
        self._fitted: tuple[tuple[int, ...], tuple[float, ...]] | None = None  # size and field of view, until a zoom
        self._hold()
        self._tags = {
            self.layers: self.layers.AddObserver("ModifiedEvent", self._hold),
            self.node: self.node.AddObserver("ModifiedEvent", self._keep_fitted),
            slicer.mrmlScene: slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndBatchProcessEvent, self._hold),
        }

    def release(self) -> None:
        self._fitted = None
        while self._tags:
            node, tag = self._tags.popitem()
            node.RemoveObserver(tag)
        self.layers.SetForegroundVolumeID(None)
        self.layers.SetBackgroundVolumeID(None)
        release_view(self.name)

    def overlay(self, volume: Any | None) -> None:
        self._overlay = volume
        self._hold()

    def position_mm(self, pixel: Sequence[float]) -> np.ndarray:
        return np.array(self.node.GetXYToRAS().MultiplyPoint((*pixel, 0, 1))[:3]) * LPS_TO_RAS

    def pixel(self, position_mm: np.ndarray) -> np.ndarray:
        to_ras = slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS())
        return np.linalg.solve(to_ras, [*position_mm * LPS_TO_RAS, 1])[:2]

    def face(self, right: np.ndarray, up: np.ndarray, normal: np.ndarray, centre_mm: np.ndarray) -> None:
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([right, up, normal, centre_mm]) * LPS_TO_RAS[:, None]
        slicer.util.updateVTKMatrixFromArray(self.node.GetSliceToRAS(), matrix)
        self.node.UpdateMatrices()

    def face_voxels(self, grid: Grid, plane: str) -> None:
        """Along the voxels' own planes, so that a brush in an oblique exam paints whole slices."""
        up, back, left = grid.axes.T
        axes = {"axial": (left, -back, up), "coronal": (left, up, -back), "sagittal": (back, up, -left)}  # Slicer's
        self.face(*axes[plane], grid.to_patient(np.array(grid.shape) // 2))

    def fit(self) -> None:
        """Show the whole image, and go on doing so when the view is resized, until the reader zooms."""
        self._fitted = None
        self.logic.FitSliceToAll()
        self.logic.SnapSliceOffsetToIJK()
        self._fitted = self.node.GetDimensions(), self.node.GetFieldOfView()[:2]

    def jump(self, position_mm: np.ndarray) -> None:
        """The picture moves sideways only if the point would be out of view."""
        pixel = self.pixel(position_mm)
        if ((pixel >= 0) & (pixel < self.node.GetDimensions()[:2])).all():
            self.node.JumpSliceByOffsetting(*position_mm * LPS_TO_RAS)
        else:
            self.node.SetSliceOrigin(0, 0, 0)
            self.node.JumpSliceByCentering(*position_mm * LPS_TO_RAS)

    def _hold(self, *_: object) -> None:
        if slicer.mrmlScene.IsBatchProcessing():  # a scene that is being loaded would insist, without end
            return
        self.node.SetLayoutLabel(self._label)
        self.layers.SetDoPropagateVolumeSelection(False)  # or the next volume that is loaded would replace it
        self.layers.SetInteractionFlagsModifier(0)  # a link carries position and zoom, but no layers
        self.layers.SetBackgroundVolumeID(_id_in_scene(self._volume))
        self.layers.SetForegroundVolumeID(_id_in_scene(self._overlay))

    def _keep_fitted(self, *_: object) -> None:
        """Slicer keeps only the height in view, so a view that gets narrower would lose the arms."""
        if self._fitted is None:
            return
        size, field_mm = self._fitted
        if self.node.GetDimensions() != size:
            qt.QTimer.singleShot(0, self._fit_new_size)  # a node that is announcing a change ignores another
        elif not np.allclose(self.node.GetFieldOfView()[:2], field_mm):
            self._fitted = None

    def _fit_new_size(self) -> None:
        pixels = self.node.GetDimensions()
        if self._fitted and min(pixels) > 0:
            self._fitted, bounds_mm = None, [0.0] * 6
            self.logic.GetVolumeSliceBounds(self._volume, bounds_mm)
            pixel_mm = max(np.diff(bounds_mm)[[0, 2]] / pixels[:2])
            self.node.SetFieldOfView(pixels[0] * pixel_mm, pixels[1] * pixel_mm, self.node.GetFieldOfView()[2])
            self._fitted = pixels, self.node.GetFieldOfView()[:2]


def _id_in_scene(node: Any | None) -> str | None:
    return node.GetID() if node and slicer.mrmlScene.IsNodePresent(node) else None
