"""How a scene remembers which case its nodes show."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import slicer

_CASE, _EXAM, _SUBJECT = "WBDWI.Case", "WBDWI.Exam", "WBDWI.Subject"


def mark(node: Any, folder: Path, fingerprint: str, subject: str) -> None:
    node.SetAttribute(_CASE, quote(str(folder)))  # MRML's own escaping of attributes does not cover every path
    node.SetAttribute(_EXAM, fingerprint)
    node.SetAttribute(_SUBJECT, subject)


def unmark(node: Any) -> None:
    for name in (_CASE, _EXAM, _SUBJECT):
        node.RemoveAttribute(name)


def is_marked(node: Any) -> bool:
    return bool(node.GetAttribute(_CASE))


def stored_cases(besides: Sequence[Any]) -> list[Path]:
    return [Path(unquote(node.GetAttribute(_CASE))) for node in _marked(besides)]


def stored_subject(besides: Sequence[Any]) -> str:
    return _marked(besides)[-1].GetAttribute(_SUBJECT) or "skeleton"


def nodes_of_exam(fingerprint: str, besides: Sequence[Any]) -> list[Any]:
    return [node for node in _marked(besides) if node.GetAttribute(_EXAM) == fingerprint]


def _marked(besides: Sequence[Any]) -> list[Any]:
    nodes = slicer.util.getNodesByClass("vtkMRMLDisplayableNode")
    return [node for node in nodes if is_marked(node) and node not in besides]
