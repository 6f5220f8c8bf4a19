"""Filling the report's template."""

import math
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from wbdwi.core.colours import BAND_COLOURS, COLOURS
from wbdwi.core.exam import Identity
from wbdwi.core.places import place_title
from wbdwi.formats.report.pictures import Figures


def render_report(
    results: dict[str, Any],
    provenance: dict[str, Any],
    identity: Identity,
    rows: list[dict[str, Any]],
    figures: Figures | None,
    marrow_figures: dict[str, Any] | None = None,
) -> str:
    """`figures` are the DWI's, which a case of marrow alone lacks."""
    return template("report.html" if figures else "marrow_report.html").render(
        results=results,
        provenance=provenance,
        identity=identity,
        rows=rows,
        figures=figures,
        marrow_figures=marrow_figures,
    )


def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("wbdwi.formats.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "date": _date, "axis_top": _axis_top, "place": place_title}
    environment.globals["colours"] = COLOURS | BAND_COLOURS
    return environment.get_template(name)


def _number(value: float | None, decimals: int = 0) -> str:
    return "–" if value is None else f"{value:z.{decimals}f}".replace("-", "−")


def _date(dicom_date: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", dicom_date)


def _axis_top(largest: float) -> float:
    """The next round number, of those that halve neatly."""
    unit = 10.0 ** math.floor(math.log10(largest or 1))
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10) if step * unit >= largest * 0.999)
