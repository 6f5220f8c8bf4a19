"""Slice views and their layout. Slicer's core draws each view off screen, and gets the mouse events."""

import time
from xml.etree import ElementTree

import slicer
import vtk
from vtkmodules.util.numpy_support import vtk_to_numpy

from host.binding import QT_MAJOR, Qt, QtCore, QtGui, QtWidgets
from host.log import note

_BUTTONS = {Qt.LeftButton: "Left", Qt.MiddleButton: "Middle", Qt.RightButton: "Right"}
_KEY_SYMBOLS = {"[": "bracketleft", "]": "bracketright", "{": "braceleft", "}": "braceright"}
_SECONDS_PER_FRAME = 1 / 60


class qMRMLSliceView(QtWidgets.QWidget):
    def __init__(self, logic):
        super().__init__()
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.ClickFocus)
        self.setSizePolicy(QtWidgets.QSizePolicy.Ignored, QtWidgets.QSizePolicy.Ignored)
        self._logic, self._picture = logic, None
        self._pauses, self._requested_at = 0, None
        self._window, renderer = vtk.vtkRenderWindow(), vtk.vtkRenderer()
        self._window.OffScreenRenderingOn()
        self._window.SetMultiSamples(0)
        self._window.AddRenderer(renderer)
        renderer.GetActiveCamera().ParallelProjectionOn()
        self._slice = vtk.vtkActor2D()
        self._slice.SetMapper(vtk.vtkImageMapper())
        self._slice.GetMapper().SetColorWindow(255)
        self._slice.GetMapper().SetColorLevel(127.5)
        self._slice.GetProperty().SetDisplayLocationToBackground()
        renderer.AddViewProp(self._slice)

        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self._interactor.Enable()
        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.Initialize(slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(), renderer)
        self._managers.SetMRMLDisplayableNode(logic.GetSliceNode())
        self._mouse = slicer.vtkMRMLSliceViewInteractorStyle()
        self._mouse.SetSliceLogic(logic)
        self._mouse.SetDisplayableManagers(self._managers)
        self._mouse.SetInteractor(self._interactor)
        self._managers.AddObserver("UpdateEvent", lambda *_: self.scheduleRender())
        logic.AddObserver("ModifiedEvent", lambda *_: self.scheduleRender())

    def interactor(self):
        return self._interactor

    def renderWindow(self):
        return self._window

    def VTKWidget(self):
        return self

    def scheduleRender(self):
        """A render that is overdue happens at once, whatever state the scene is in."""
        self._picture = None
        self.update()
        self._requested_at = self._requested_at or time.monotonic()
        is_held = self._pauses or slicer.mrmlScene.IsBatchProcessing() or not self.isVisible()
        if time.monotonic() - self._requested_at > _SECONDS_PER_FRAME and not is_held:
            self._pixels()

    def forceRender(self):
        self._picture = None
        self._pixels()
        self.repaint()

    def _pixels(self):
        """Rows from the top, as the screen has them."""
        if self._picture is None:
            self._requested_at = None
            connection = self._logic.GetImageDataConnection()
            self._slice.GetMapper().SetInputConnection(connection)
            self._slice.SetVisibility(connection is not None)
            self._window.Render()
            (width, height), pixels = self._window.GetSize(), vtk.vtkUnsignedCharArray()
            self._window.GetPixelData(0, 0, width - 1, height - 1, 1, pixels, 0)
            self._picture = vtk_to_numpy(pixels).reshape(height, width, 3)[::-1].copy()
        return self._picture

    def paintEvent(self, _):
        pixels = self._pixels()
        image = QtGui.QImage(
            pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], QtGui.QImage.Format_RGB888
        )
        painter = QtGui.QPainter(self)
        painter.drawImage(0, 0, image)
        painter.end()

    def resizeEvent(self, _):
        size = max(self.width(), 1), max(self.height(), 1)
        self._interactor.UpdateSize(*size)
        self._logic.ResizeSliceNode(*size)
        self.scheduleRender()

    def mousePressEvent(self, event):
        self._forward(event, f"{_BUTTONS.get(event.button())}ButtonPressEvent")

    def mouseDoubleClickEvent(self, event):
        self._forward(event, f"{_BUTTONS.get(event.button())}ButtonDoubleClickEvent")

    def keyPressEvent(self, event):
        if text := event.text():
            self._interactor.SetKeyEventInformation(0, 0, text, 0, _KEY_SYMBOLS.get(text, text))
            self._interactor.InvokeEvent("KeyPressEvent")

    def mouseReleaseEvent(self, event):
        self._forward(event, f"{_BUTTONS.get(event.button())}ButtonReleaseEvent")

    def mouseMoveEvent(self, event):
        self._forward(event, "MouseMoveEvent")

    def wheelEvent(self, event):
        self._forward(event, f"MouseWheel{'Forward' if event.angleDelta().y() > 0 else 'Backward'}Event")

    def _forward(self, event, name):
        point = event.position().toPoint() if QT_MAJOR == 6 else event.pos()
        control, shift = (bool(event.modifiers() & key) for key in (Qt.ControlModifier, Qt.ShiftModifier))
        self._interactor.SetEventInformationFlipY(point.x(), point.y(), control, shift)
        self._interactor.InvokeEvent(name)


class qMRMLSliceWidget(QtWidgets.QWidget):
    def __init__(self, node, application_logic):
        super().__init__()
        self._logic = logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(application_logic)
        logic.SetMRMLScene(slicer.mrmlScene)
        logic.SetSliceNode(node)
        application_logic.GetSliceLogics().AddItem(logic)
        self._view = qMRMLSliceView(logic)
        title = QtWidgets.QLabel(f" {node.GetLayoutLabel()}")
        node.AddObserver("ModifiedEvent", lambda caller, _: title.setText(f" {caller.GetLayoutLabel()}"))
        title.setStyleSheet(f"color: black; background: {QtGui.QColor.fromRgbF(*node.GetLayoutColor()).name()}")
        column = QtWidgets.QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(title)
        column.addWidget(self._view, 1)
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeRemovedEvent, self._announce_selection)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _announce_selection(self, scene, _event, removed):
        """The view's list of volumes does so when a row above its selection goes, and linked views take it up."""
        if removed.IsA("vtkMRMLVolumeNode") and not scene.IsClosing():
            self._logic.StartSliceCompositeNodeInteraction(slicer.vtkMRMLSliceCompositeNode.BackgroundVolumeFlag)
            self._logic.EndSliceCompositeNodeInteraction()

    def sliceLogic(self):
        return self._logic

    def sliceView(self):
        return self._view


class qSlicerLayoutManager(QtCore.QObject):
    """Slicer's layout logic reads the description and makes the view nodes. Only slice views are shown."""

    layout = QtCore.Property(int, lambda self: self._logic.GetLayoutNode().GetViewArrangement())

    def __init__(self, window, application_logic):
        super().__init__()
        self._pages, self._application_logic, self._widgets, self._built = (
            window.centralWidget(),
            application_logic,
            {},
            {},
        )
        self._logic = slicer.vtkMRMLLayoutLogic()
        self._logic.SetMRMLScene(slicer.mrmlScene)
        self._logic.GetLayoutNode().AddObserver("ModifiedEvent", lambda *_: self._show())

    def layoutLogic(self):
        return self._logic

    def setLayout(self, layout):
        node = self._logic.GetLayoutNode()
        if not node.IsLayoutDescription(layout):
            note(f"Can't find layout: {layout}")
        node.SetViewArrangement(layout)
        self._show()

    def sliceWidget(self, name):
        return self._widgets.get(name)

    def pauseRender(self):
        for widget in self._widgets.values():
            widget.sliceView()._pauses += 1

    def resumeRender(self):
        for widget in self._widgets.values():
            widget.sliceView()._pauses = max(widget.sliceView()._pauses - 1, 0)

    def _show(self):
        if description := self._logic.GetLayoutNode().GetCurrentLayoutDescription():
            if description not in self._built:
                self._built[description] = self._build(ElementTree.fromstring(description))
                self._pages.addWidget(self._built[description])
            self._pages.setCurrentWidget(self._built[description])

    def _build(self, element):
        if element.tag != "view":
            splitter = QtWidgets.QSplitter(Qt.Horizontal if element.get("type") == "horizontal" else Qt.Vertical)
            for item in element:
                splitter.addWidget(self._build(item[0]))
            splitter.setSizes([10 * int(item.get("splitSize", 500)) for item in element])
            return splitter
        if element.get("class") != "vtkMRMLSliceNode":
            return QtWidgets.QWidget()
        name = element.get("singletontag")
        if name not in self._widgets:
            node = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")
            self._widgets[name] = qMRMLSliceWidget(node, self._application_logic)
        return self._widgets[name]
