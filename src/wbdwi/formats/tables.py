"""CSV tables."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path


def write_number_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, float | None]]) -> None:
    """An undefined number is an empty cell."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(
            {name: None if value is None else round(value, 4) for name, value in row.items()} for row in rows
        )
