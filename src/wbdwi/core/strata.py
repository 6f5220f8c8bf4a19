"""The groups of people that normal atlases are kept for."""

from dataclasses import dataclass

SEXES = ("female", "male")
BMI_CLASSES = ("bmi-under-25", "bmi-25-and-over")
BMI_RANGE = (10.0, 80.0)
TISSUES = (
    "parietal white matter",
    "cerebellar white matter",
    "liver",
    "spleen",
    "kidneys",
    "psoas muscle",
    "vertebral body",
    "pelvic bone",
    "femur",
    "thigh muscle",
)
"""Those whose ADC the normal-atlas paper measures."""


@dataclass(frozen=True)
class Stratum:
    sex: str
    bmi_class: str
    field_strength_t: float

    @property
    def name(self) -> str:
        return f"{self.sex}_{self.bmi_class}_{self.field_strength_t:g}T"


def bmi_class(bmi: float) -> str:
    return BMI_CLASSES[bmi >= 25]


def nominal_field_t(stated_t: float) -> float:
    """Scanners sold as 3 T state 2.89, and those sold as 1.5 T, 1.494."""
    return round(stated_t * 2) / 2 if stated_t > 0.9 else round(stated_t, 2)
