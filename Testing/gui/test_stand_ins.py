"""The host must offer nothing that Slicer lacks, or the other tests prove nothing."""

import inspect
import json

import pytest

from host import application as host_application
from host import dicom_database, log, main_window, modules, scripted, segment_editor, views, widgets
from host.binding import QtCore

STAND_INS = [
    kind
    for module in (host_application, dicom_database, log, main_window, modules, segment_editor, views, widgets)
    for name, kind in vars(module).items()
    if inspect.isclass(kind) and kind.__module__ == module.__name__ and name.startswith(("ctk", "qMRML", "qSlicer"))
]


@pytest.fixture(scope="module")
def api(real_data):
    return json.loads((real_data.parent / "slicer" / "api.json").read_bytes())


@pytest.mark.parametrize("kind", STAND_INS, ids=lambda kind: kind.__name__)
def test_stand_in_has_only_what_slicer_has(api, kind):
    found = {"properties": set(), "signals": set(), "methods": set()}
    name = kind.__name__
    assert name in api["classes"]
    while real := api["classes"].get(name):
        for group, names in found.items():
            names.update(each.partition("(")[0] for each in real.get(group, ()))
        found["methods"].update(value for values in real.get("enums", {}).values() for value in values)
        name = real.get("base")

    qt_base = next(base for base in kind.__mro__ if base.__module__.startswith("PySide"))
    for name, member in vars(kind).items():
        if not (name.startswith("_") or hasattr(qt_base, name)):
            group = {QtCore.Property: "properties", QtCore.Signal: "signals"}.get(type(member), "methods")
            assert name in found[group], f"{name} is not among Slicer's {group}"


def test_python_stand_ins_take_only_slicers_arguments(api):
    functions = [
        (each, "slicer.ScriptedLoadableModule")
        for kind in filter(inspect.isclass, vars(scripted).values())
        for each in filter(inspect.isfunction, vars(kind).values())
    ]
    ours = [(each, module) for each, module in functions if each.__module__.startswith("host")]
    assert len(ours) > 5
    for function, module in ours:
        assert set(inspect.signature(function).parameters) <= set(api["python"][module][function.__qualname__])
