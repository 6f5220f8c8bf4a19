"""PySide objects behind PythonQt's rules, so that code which Slicer would reject fails here too."""

import enum
import inspect
import sys
import threading
import types
from functools import cache

from host.binding import QT_MAJOR, QtCore, QtGui, QtWidgets
from host.log import note


class Constant(int):
    """An enum value, which in PythonQt is a number."""

    def __new__(cls, original):
        constant = super().__new__(cls, getattr(original, "value", original))
        constant._original = original
        return constant

    def __or__(self, other):
        return Constant(self._original | other._original)


class WrapperType(type):
    def __getattr__(cls, name):
        return _plain_member(cls._class, name)


class Wrapper(metaclass=WrapperType):
    _class = object

    def __init__(self, *arguments):
        kind = self._class
        if "eventFilter" in vars(type(self)):  # a class of the extension's own
            kind = type(kind.__name__, (kind,), {"eventFilter": lambda _, *passed: self.eventFilter(*wrap(passed))})
        vars(self)["_object"] = kind(*unwrap(arguments))

    def __getattr__(self, name):
        target = self._object
        if isinstance(target, QtCore.QObject):
            if found := _property(target, name):  # a property hides the method of its name
                return wrap(target.property(found.name()))
            if name in ("connect", "disconnect"):
                return types.MethodType({"connect": _connect, "disconnect": _disconnect}[name], target)
            if name == "className":
                return target.metaObject().className
            if isinstance(getattr(type(target), name, None), QtCore.Signal):
                raise AttributeError(f"Connect to {name} by its full signature: Qt 5 and 6 pick different overloads.")
        return _plain_member(target, name)

    def __setattr__(self, name, value):
        found = isinstance(self._object, QtCore.QObject) and _property(self._object, name)
        if not found and "_class" not in vars(type(self)):  # an instance of a Python subclass takes attributes
            return super().__setattr__(name, value)
        if not (found and found.isWritable()):
            raise AttributeError(f"{type(self).__name__} has no writable property {name}, and takes no new attributes.")
        if not self._object.setProperty(found.name(), unwrap(value)):
            raise AttributeError(f"The property {name} refuses {value!r}.")

    def __eq__(self, other):
        return self._object == unwrap(other)

    def __hash__(self):
        return id(self._object)


@cache
def wrapper_class(original):
    parent = next((base for base in original.__bases__ if _is_from_qt(base)), None)
    return WrapperType(original.__name__, (wrapper_class(parent) if parent else Wrapper,), {"_class": original})


def wrap(value):
    if isinstance(value, (list, tuple)):
        return tuple(map(wrap, value))
    if not _is_from_qt(type(value)):
        return value
    if isinstance(value, enum.Enum) or (QT_MAJOR == 5 and hasattr(value, "__int__")):
        return Constant(value)
    wrapped = object.__new__(wrapper_class(type(value)))
    vars(wrapped)["_object"] = value
    return wrapped


def unwrap(value):
    if isinstance(value, (list, tuple)):
        return [unwrap(each) for each in value]
    if isinstance(value, Constant):
        return value._original
    if isinstance(value, WrapperType):
        return value._class
    return value._object if isinstance(value, Wrapper) else value


def qt_module(**replaced):
    """The module that Slicer calls `qt`."""
    module = types.ModuleType("qt")

    def find(name):
        sources = (types.SimpleNamespace(**replaced), QtCore, QtGui, QtWidgets)
        found = next((getattr(source, name) for source in sources if hasattr(source, name)), None)
        if not (name.startswith("Q") and isinstance(found, type)):
            raise AttributeError(f"qt.{name}")
        return wrapper_class(found)

    module.__getattr__ = find
    return module


@cache
def _is_from_qt(kind):
    return any(base.__module__.startswith("PySide") for base in kind.__mro__)


def _property(target, name):
    meta = target.metaObject()
    index = meta.indexOfProperty("objectName" if name == "name" else name)
    # QTimer's static function wins over its property.
    return meta.property(index) if index >= 0 and name != "singleShot" else None


def _plain_member(holder, name):
    if name.startswith("_"):
        raise AttributeError(name)
    member = getattr(holder, name)
    if not callable(member) or isinstance(member, enum.Enum):
        return wrap(member)

    def call(*arguments):  # and no keywords
        if threading.current_thread() is not threading.main_thread():
            raise RuntimeError(f"{name} was called off the main thread.")
        return wrap(member(*unwrap(arguments)))

    return call


def _connect(target, signature, slot):
    if target.metaObject().indexOfSignal(signature) < 0:
        note(f"{target.metaObject().className()} has no signal {signature}.")
        return False

    def relay(*arguments):
        try:
            slot(*wrap(arguments)[: _argument_count(slot)])
        except Exception:
            sys.excepthook(*sys.exc_info())

    vars(target).setdefault("_relays", {})[signature, slot] = relay
    return bool(QtCore.QObject.connect(target, QtCore.SIGNAL(signature), relay))


def _disconnect(target, signature, slot):
    return QtCore.QObject.disconnect(target, QtCore.SIGNAL(signature), target._relays.pop((signature, slot)))


def _argument_count(slot):
    """A plain function gets as many of the signal's arguments as it can take, defaults or not; others get all."""
    if not (inspect.isfunction(slot) or inspect.ismethod(slot)):
        return None
    parameters = inspect.signature(slot).parameters.values()
    return None if any(each.kind is each.VAR_POSITIONAL for each in parameters) else len(parameters)
