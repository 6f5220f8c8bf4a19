"""The four views of the reading layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkRenderingCore import vtkActor2D, vtkPolyDataMapper2D, vtkTextActor

from wbdwi.core.colours import rgb
from wbdwi.core.geometry import Grid
from wbdwi_slicer import application
from wbdwi_slicer.scene.case_nodes import CaseNodes
from wbdwi_slicer.scene.convert import LPS_TO_RAS

MIP, AXIAL_DWI, AXIAL_ADC, CORONAL = "WBDWIMip", "WBDWIAxial", "WBDWIAdc", "WBDWICoronal"
_LABEL_COLOUR = "#3a3f47"
_LINE_POINTS = 21
_OVERLAY_OPACITY = 0.55


class View:
    def __init__(self, name: str, volume: Any) -> None:
        self.name = name
        self.logic, self.interactor = application.slice_view(name)
        self.node, self.layers = self.logic.GetSliceNode(), self.logic.GetSliceCompositeNode()
        self.layers.SetBackgroundVolumeID(volume.GetID())
        self.layers.SetDoPropagateVolumeSelection(False)  # or the next volume that is loaded would replace it
        self.renderer = self.interactor.GetRenderWindow().GetRenderers().GetFirstRenderer()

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
        self.logic.FitSliceToAll()
        self.logic.SnapSliceOffsetToIJK()

    def jump(self, position_mm: np.ndarray) -> None:
        """The picture moves sideways only if the point would be out of view."""
        pixel = self.pixel(position_mm)
        if ((pixel >= 0) & (pixel < self.node.GetDimensions()[:2])).all():
            self.node.JumpSliceByOffsetting(*position_mm * LPS_TO_RAS)
        else:
            self.node.SetSliceOrigin(0, 0, 0)
            self.node.JumpSliceByCentering(*position_mm * LPS_TO_RAS)


class Views:
    def __init__(self, nodes: CaseNodes, grid: Grid, labels: Sequence[str], *, sagittal: bool = False) -> None:
        """`labels` are for the two axial views. The third is coronal, unless the scan was `sagittal`."""
        self.mip = View(MIP, nodes.mip)
        self.slices = [View(AXIAL_DWI, nodes.dwi), View(AXIAL_ADC, nodes.adc), View(CORONAL, nodes.dwi)]
        self.all = [self.mip, *self.slices]
        self._crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        self._crosshair_mode = self._crosshair.GetCrosshairMode()
        self._labels: list[Any] = []
        self._outline = vtkActor2D()
        self._outline.SetMapper(vtkPolyDataMapper2D())
        self._outline.GetProperty().SetColor(1, 0.4, 0)
        self._outline.GetProperty().SetLineWidth(2)
        self.show_outline([])
        self.mip.renderer.AddViewProp(self._outline)

        third = "sagittal" if sagittal else "coronal"
        for view, label in zip(self.slices, (*labels, third[:3].capitalize()), strict=True):
            view.node.SetLayoutLabel(label)
            view.face_voxels(grid, third if view.name == CORONAL else "axial")
            view.layers.SetLinkedControl(view.name != CORONAL)
            view.layers.SetHotLinkedControl(view.name != CORONAL)
            nodes.masks.GetDisplayNode().AddViewNodeID(view.node.GetID())

    def overlay(self, node: Any | None, opacity: float = 0) -> None:
        """On the anatomical views; the map beside them stays clear."""
        for view in self.slices:
            if view.name != AXIAL_ADC:
                view.layers.SetForegroundVolumeID(node.GetID() if node else None)
                view.layers.SetForegroundOpacity(opacity or _OVERLAY_OPACITY)

    def fit(self) -> None:
        for view in self.all:
            view.fit()

    def face_mip(self, plane: Grid, legend: Sequence[tuple[str, str]]) -> None:
        """`legend` is a text and its colour for each line."""
        normal, down, right = plane.axes.T
        self.mip.face(right, -down, normal, plane.centre_mm)
        self._remove_labels()
        scale = self.mip.interactor.GetRenderWindow().GetDPI() / 72  # text grows with it, on a screen of small pixels
        for line, (text, colour) in enumerate(reversed(legend), start=1):  # Slicer names the volume on the lowest
            self._label(text, colour).SetPosition(6 * scale, (6 + line * _LINE_POINTS) * scale)
        for side, across in ((-1, 0.02), (1, 0.98)):
            label = self._label(_towards(side * right), _LABEL_COLOUR)
            label.GetPositionCoordinate().SetCoordinateSystemToNormalizedViewport()
            label.SetPosition(across, 0.5)
            label.GetTextProperty().SetJustification(side + 1)
        self.mip.node.Modified()  # which asks for a render

    def show_outline(self, pixels: Sequence[Sequence[int]]) -> None:
        points, lines, outline = vtkPoints(), vtkCellArray(), vtkPolyData()
        if pixels:
            points.SetData(numpy_to_vtk(np.array([(*pixel, 0.0) for pixel in pixels]), deep=True))
            lines.InsertNextCell(len(pixels) + 1, [*range(len(pixels)), 0])
        outline.SetPoints(points)
        outline.SetLines(lines)
        self._outline.GetMapper().SetInputData(outline)
        self.mip.node.Modified()

    def point_at(self, position_mm: np.ndarray) -> None:
        for view in self.slices:
            view.jump(position_mm)
        self._crosshair.SetCrosshairRAS(*position_mm * LPS_TO_RAS)
        self._crosshair.SetCrosshairMode(self._crosshair.ShowSmallBasic)

    def render_now(self) -> None:
        for view in self.all:
            application.render_now(view.name)

    def close(self) -> None:
        self._remove_labels()
        self.overlay(None)
        self.mip.renderer.RemoveViewProp(self._outline)
        self._crosshair.SetCrosshairMode(self._crosshair_mode)

    def _label(self, text: str, colour: str) -> Any:
        label = vtkTextActor()
        label.SetInput(f" {text} ")
        style = label.GetTextProperty()
        style.SetFontSize(14)
        style.BoldOn()
        style.SetBackgroundColor(rgb(colour))
        style.SetBackgroundOpacity(1)
        self.mip.renderer.AddViewProp(label)
        self._labels.append(label)
        return label

    def _remove_labels(self) -> None:
        while self._labels:
            self.mip.renderer.RemoveViewProp(self._labels.pop())


def _towards(direction: np.ndarray) -> str:
    """Such as L, or LP."""
    left, back, _ = direction
    sides = sorted([(abs(left), "RL"[int(left > 0)]), (abs(back), "AP"[int(back > 0)])], reverse=True)
    return "".join(letter for share, letter in sides if share > 0.3)
