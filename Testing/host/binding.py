"""PySide6, or PySide2 for Qt 5 where $WBDWI_QT is 5."""

import ctypes
import gc
import os
from importlib import import_module

QT_MAJOR = int(os.environ.get("WBDWI_QT", "6"))
_PACKAGE = {5: "PySide2", 6: "PySide6"}[QT_MAJOR]
QtCore, QtGui, QtWidgets, QtTest, QtUiTools = (
    import_module(f"{_PACKAGE}.{name}") for name in ("QtCore", "QtGui", "QtWidgets", "QtTest", "QtUiTools")
)
Qt = QtCore.Qt

if QT_MAJOR == 5:
    # Whenever an attribute is set, PySide2 reads the `tp_dict` of `object`. Python 3.12 leaves that null, so fill it.
    (_members,) = gc.get_referents(vars(object))
    ctypes.c_void_p.from_address(id(object) + type.__dictoffset__).value = id(_members)


def plain_property(kind: type | str, name: str, default: object) -> object:
    """A Qt property that only remembers its value."""
    return QtCore.Property(
        kind, lambda self: getattr(self, f"_{name}", default), lambda self, value: setattr(self, f"_{name}", value)
    )


def forwarded_property(kind: type, child: str, name: str) -> object:
    """A Qt property that a child widget keeps."""
    return QtCore.Property(
        kind,
        lambda self: getattr(self, child).property(name),
        lambda self, value: getattr(self, child).setProperty(name, value),
    )
