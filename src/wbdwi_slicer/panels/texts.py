"""Wording that several panels share."""

from typing import Any


def counted(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def whole(value: float | None) -> str:
    return "–" if value is None else f"{value:z.0f}"


def title_of(identity: dict[str, Any]) -> str:
    """Who and when, for the screen only."""
    name, date = " ".join(str(identity.get("patient_name", "")).split("^")).strip(), str(identity.get("study_date", ""))
    date = f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 else date
    return " · ".join(filter(None, [name, str(identity.get("patient_id", "")), date]))
