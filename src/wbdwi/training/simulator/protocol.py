"""What a simulated exam acquires."""

from dataclasses import dataclass
from typing import Literal

from wbdwi.core.errors import InputError

Marrow = Literal["fatty", "bright"]
Disease = Literal[
    "focal", "small", "dense", "extraosseous", "diffuse", "micronodular", "atypical", "unforeseen", "lymphoma"
]
MAX_STATIONS = 50


@dataclass(frozen=True)
class Protocol:
    b_values: tuple[float, ...] = (50, 600, 900)
    stations: int | None = None  # None: as many as cover the body
    slices: int = 44
    overlap: int = 4
    rows: int = 208
    columns: int = 256
    pixel_mm: float = 1.68
    slice_mm: float = 5.0
    dixon: bool = False

    def __post_init__(self) -> None:
        limits = {
            "the number of stations": (1 if self.stations is None else self.stations, 1, MAX_STATIONS),
            "the number of slices": (self.slices, 2, 200),
            "the overlap": (self.overlap, 0, self.slices // 2),
            "the number of rows": (self.rows, 8, 640),
            "the number of columns": (self.columns, 8, 640),
            "the pixel size": (self.pixel_mm, 0.5, 12),
            "the slice thickness": (self.slice_mm, 1, 15),
            "the number of b-values": (len(set(self.b_values)), 1, 12),
        }
        for name, (value, low, high) in [*limits.items(), *(("a b-value", (b, 0, 5000)) for b in self.b_values)]:
            if not low <= value <= high:
                raise InputError(f"{value:g} is out of range for {name}.", f"Give {low} to {high}.")
