"""From each volunteer's tissue ADC to the normal-atlas paper's tables. People count once, by their first exam."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from wbdwi.analysis.cohort_statistics import bland_altman, regression, repeatability_percent, spread, welch_p
from wbdwi.core.strata import SEXES, TISSUES


@dataclass(frozen=True)
class Measurement:
    line: int
    person: int  # the line of their first exam
    sex: str
    age: float | None
    field_strength_t: float
    tissue: str
    volume_ml: float
    adc_mean_um2_s: float
    adc_median_um2_s: float


def tissue_tables(measurements: Sequence[Measurement]) -> dict[str, list[dict[str, Any]]]:
    names = sorted({each.tissue for each in measurements}, key=lambda name: ((*TISSUES, name).index(name), name))
    tissues, agreement = [], []
    for name in names:
        exams: dict[float, dict[int, list[Measurement]]] = {}
        for each in sorted(measurements, key=lambda each: (each.field_strength_t, each.line)):
            if each.tissue == name:
                exams.setdefault(each.field_strength_t, {}).setdefault(each.person, []).append(each)
        for field_t, people in exams.items():
            tissues.append({"tissue": name, "field_strength_t": field_t, **_summary(list(people.values()))})
            repeats = [(each[0], each[1]) for each in people.values() if len(each) > 1]
            agreement += _agreement(name, f"repeat minus first exam at {field_t:g} T", repeats)
        for low, high in combinations(exams, 2):
            both = [(exams[low][person][0], exams[high][person][0]) for person in exams[low] if person in exams[high]]
            agreement += _agreement(name, f"{high:g} T minus {low:g} T", both)
    return {"tissues": tissues, "bland_altman": agreement}


def _summary(people: Sequence[Sequence[Measurement]]) -> dict[str, Any]:
    firsts = [exams[0] for exams in people]
    by_sex = {sex: [each.adc_mean_um2_s for each in firsts if each.sex == sex] for sex in SEXES}
    aged = [(each.age, float(each.sex == "male"), each.adc_mean_um2_s) for each in firsts if each.age is not None]
    ages, males, values = zip(*aged, strict=True) if aged else ((), (), ())
    return {
        "volume_ml": spread([each.volume_ml for each in firsts]),
        "adc_mean_um2_s": spread([each.adc_mean_um2_s for each in firsts]),
        "adc_median_um2_s": spread([each.adc_median_um2_s for each in firsts]),
        **{sex: spread(each) for sex, each in by_sex.items()},
        "sex_p": welch_p(*by_sex.values()),
        "repeated": sum(len(exams) > 1 for exams in people),
        "rc_percent": repeatability_percent([[each.adc_mean_um2_s for each in exams] for exams in people]),
        "regression": regression(values, {"age": ages, "male": males}),
        "age_male_adc": aged,
    }


def _agreement(tissue: str, title: str, pairs: Sequence[tuple[Measurement, Measurement]]) -> list[dict[str, Any]]:
    first, second = ([pair[side].adc_mean_um2_s for pair in pairs] for side in (0, 1))
    found = bland_altman(first, second)
    points = [((one + other) / 2, other - one) for one, other in zip(first, second, strict=True)]
    return [{"tissue": tissue, "comparison": title, **found, "mean_difference": points}] if found else []
