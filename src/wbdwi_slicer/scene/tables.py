"""Exported tables as Slicer tables."""

import csv
from pathlib import Path
from typing import Any

import slicer
from vtkmodules.vtkCommonCore import vtkDoubleArray, vtkStringArray

_TEXT_COLUMNS = ("region", "kind", "bone", "side", "pattern")
_LOADED_AT = "WBDWI.LoadedAt"  # VTK's modification time of the table's cells


def exported_tables() -> list[Any]:
    """Those that are still as they were exported."""
    nodes = slicer.util.getNodesByClass("vtkMRMLTableNode")
    return [node for node in nodes if node.GetAttribute(_LOADED_AT) == str(node.GetTable().GetMTime())]


def load_table(path: Path, name: str) -> Any:
    """With number columns, so that Slicer can plot and sort them. An empty cell is NaN."""
    header, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", slicer.mrmlScene.GenerateUniqueName(name))
    for place, title in enumerate(header):
        column: Any = vtkStringArray() if title in _TEXT_COLUMNS else vtkDoubleArray()
        column.SetName(title)
        for row in rows:
            column.InsertNextValue(row[place] if title in _TEXT_COLUMNS else float(row[place] or "nan"))
        node.GetTable().AddColumn(column)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetAttribute(_LOADED_AT, str(node.GetTable().GetMTime()))
    return node
