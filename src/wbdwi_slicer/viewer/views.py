"""The four views of the reading layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkRenderingCore import vtkActor2D, vtkCoordinate, vtkPolyDataMapper2D, vtkTextActor

from wbdwi.core.colours import rgb
from wbdwi.core.geometry import Grid
from wbdwi_slicer import application
from wbdwi_slicer.layout import AXIAL_ADC, AXIAL_DWI, CORONAL, MIP
from wbdwi_slicer.scene.case_nodes import CaseNodes
from wbdwi_slicer.scene.convert import LPS_TO_RAS
from wbdwi_slicer.viewer.view import View

_LABEL_COLOUR = "#3a3f47"
_LINE_POINTS = 21
_OVERLAY_OPACITY = 0.55


class Views:
    def __init__(self, nodes: CaseNodes, grid: Grid, labels: Sequence[str], *, sagittal: bool = False) -> None:
        """`labels` are for the two axial views. The third is coronal, unless the scan was `sagittal`."""
        third = "sagittal" if sagittal else "coronal"
        self.mip = View(MIP, nodes.mip, "MIP")
        self.slices = [
            View(AXIAL_DWI, nodes.dwi, labels[0]),
            View(AXIAL_ADC, nodes.adc, labels[1]),
            View(CORONAL, nodes.dwi, third[:3].capitalize()),
        ]
        self.all = [self.mip, *self.slices]
        self._crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        self._crosshair_mode = self._crosshair.GetCrosshairMode()
        self._labels: list[Any] = []
        self._top_left = vtkCoordinate()
        self._top_left.SetCoordinateSystemToNormalizedViewport()
        self._top_left.SetValue(0, 1)
        self._outline = vtkActor2D()
        self._outline.SetMapper(vtkPolyDataMapper2D())
        self._outline.GetProperty().SetColor(1, 0.4, 0)
        self._outline.GetProperty().SetLineWidth(2)
        self.show_outline([])
        self.mip.renderer.AddViewProp(self._outline)

        for view in self.slices:
            view.face_voxels(grid, third if view.name == CORONAL else "axial")
            view.layers.SetLinkedControl(view.name != CORONAL)
            view.layers.SetHotLinkedControl(view.name != CORONAL)
            nodes.masks.GetDisplayNode().AddViewNodeID(view.node.GetID())

    def overlay(self, node: Any | None, opacity: float = 0) -> None:
        """On the anatomical views; the map beside them stays clear."""
        for view in self.slices:
            if view.name != AXIAL_ADC:
                view.overlay(node)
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
        for line, (text, colour) in enumerate(legend, start=1):  # at the top: Slicer names the volume at the bottom
            position = self._label(text, colour).GetPositionCoordinate()
            position.SetReferenceCoordinate(self._top_left)
            position.SetValue(6 * scale, -(2 + line * _LINE_POINTS) * scale)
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
        for view in self.all:
            view.release()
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
