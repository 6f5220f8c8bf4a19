"""The table of a site's healthy volunteers, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from wbdwi.core.errors import InputError
from wbdwi.core.strata import BMI_RANGE, nominal_field_t

MAX_BYTES = 2_000_000
_COLUMNS = {
    "subject": r"(subject|participant|volunteer|patient)(id|no|number)?|id",
    "exam": r"(exam|case|scan|dicom)?(path|folder|dir|directory)|exam|case",
    "sex": r"(sex|gender)(mf|fm)?",
    "age": r"age(in)?(years?|yrs?|y)?",
    "bmi": r"(bmi|bodymassindex)(kgm2|kgm²)?",
    "height": r"height(cm|m)?",
    "weight": r"weight(kg)?",
    "field": r"(magnetic)?field(strength)?(t|tesla)?|tesla",
    "reference": r"(is)?reference",
}
_WORDS = {
    "sex": {"female": ("f", "female", "w", "woman"), "male": ("m", "male", "man")},
    "reference": {"yes": ("yes", "y", "x", "true", "1"), "": ("no", "n", "false", "0")},
}
_UNITS = {"age": "y|yrs?|years?", "bmi": "kg/m[2²]", "height": "cm|m", "weight": "kg", "field": "t|tesla"}
_RANGES = {"age": (0, 120), "bmi": BMI_RANGE, "height": (0.5, 250), "weight": (2, 400), "field": (0.01, 12)}
_BLANK = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "unknown")
_REMEDY = "Save a CSV (UTF-8) with the columns exam, sex, age, and bmi or height (cm) and weight (kg)."


@dataclass(frozen=True)
class Participant:
    """One exam of one volunteer."""

    line: int  # in the table; outputs name this, and never the volunteer
    subject: str
    exam: Path
    sex: str
    bmi: float
    age: float | None
    field_strength_t: float | None
    is_reference: bool


def read_participants(path: Path) -> list[Participant]:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"The participants table is missing, or larger than {MAX_BYTES // 10**6} MB.", _REMEDY)
    try:
        rows = _rows(path.read_text("utf-8-sig", "replace"))
        participants = [_participant(line, cells, path.parent) for line, cells in rows]
    except csv.Error as error:
        raise InputError("The participants table is not CSV text, or has an unclosed quote.", _REMEDY) from error
    if not participants:
        raise InputError("The participants table has no rows under its header.", _REMEDY)
    by_exam: dict[Path, Participant] = {}
    by_subject: dict[str, Participant] = {}
    for each in participants:
        if (first := by_exam.setdefault(each.exam.resolve(), each)) is not each:
            raise InputError(f"Lines {first.line} and {each.line} name the same exam.", "Remove one of them.")
        if (first := by_subject.setdefault(each.subject, each)).sex != each.sex:
            raise InputError(f"Lines {first.line} and {each.line} give one subject two sexes.", "Correct one of them.")
    return participants


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The separator is the one under which some line is a header."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for header in reader:
            names = list(map(_column, header))
            if "sex" in names and {"exam", "subject"} & set(names):
                if twice := {name for name in names if name and names.count(name) > 1}:
                    raise InputError(f"The participants table has two columns for {min(twice)}.", "Keep one.")
                for cells in reader:
                    cells = [cell.strip() for cell in cells]
                    if any(cells[len(names) :]) or any("\n" in cells[at] for at in _places(names, cells)):
                        remedy = "Close its quotes, and write decimals with a point where commas separate the cells."
                        raise InputError(f"Line {reader.line_num} has more cells than the header.", remedy)
                    if any(cells) and not cells[0].startswith("#") and list(map(_column, cells)) != names:
                        yield reader.line_num, {names[at]: cells[at] for at in _places(names, cells)}
                return
    raise InputError("The participants table has no header that names `sex`, and `exam` or `subject`.", _REMEDY)


def _places(names: list[str], cells: list[str]) -> list[int]:
    return [place for place, name in enumerate(names[: len(cells)]) if name]


def _column(title: str) -> str:
    plain = re.sub(r"[\W_]", "", title.casefold())
    return next((name for name, pattern in _COLUMNS.items() if re.fullmatch(pattern, plain)), "")


def _participant(line: int, cells: Mapping[str, str], folder: Path) -> Participant:
    given = {name: cell for name, cell in cells.items() if cell.casefold() not in _BLANK}
    numbers = {name: _number(line, name, given[name]) for name in _UNITS if name in given}
    words = {name: _word(line, name, given[name]) for name in _WORDS if name in given}
    if "bmi" not in numbers and {"height", "weight"} <= numbers.keys():
        metres = numbers["height"] / (100 if numbers["height"] > 3 else 1)
        numbers["bmi"] = _number(line, "bmi", f"{numbers['weight'] / metres**2:f}")
    where = given.get("exam" if "exam" in cells else "subject")
    for name, value in (("exam", where), ("sex", words.get("sex")), ("BMI, or height and weight", numbers.get("bmi"))):
        if not value:
            raise InputError(f"Line {line} of the participants table has no {name}.", _REMEDY)
    exam = folder / str(where).replace("\\", "/")
    if "\0" in str(exam) or len(str(where)) > 250 or not exam.exists():
        raise InputError(
            f"The exam of line {line} does not exist.", "Give its path in full, or from the table's folder."
        )
    field_t = nominal_field_t(numbers["field"]) if "field" in numbers else None
    subject = given.get("subject", str(exam)).casefold()
    return Participant(
        line, subject, exam, words["sex"], numbers["bmi"], numbers.get("age"), field_t, bool(words.get("reference"))
    )


def _number(line: int, name: str, cell: str) -> float:
    found = re.fullmatch(rf"'?\+?([0-9]+(?:[.,][0-9]*)?(?:e[-+]?[0-9]+)?)\s*(?:{_UNITS[name]})?", cell.casefold())
    low, high = _RANGES[name]
    if not found or not low <= (value := float(found[1].replace(",", "."))) <= high:
        raise InputError(f"Line {line} gives {cell[:20]!r} for {name}.", f"Give a number from {low:g} to {high:g}.")
    return value


def _word(line: int, name: str, cell: str) -> str:
    for meaning, spellings in _WORDS[name].items():
        if cell.casefold() in spellings:
            return meaning
    allowed = " or ".join(spellings[1 if name == "sex" else 0] for spellings in _WORDS[name].values())
    raise InputError(f"Line {line} gives {cell[:20]!r} for {name}.", f"Write {allowed}.")
