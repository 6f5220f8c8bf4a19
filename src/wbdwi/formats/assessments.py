"""The response categories that a reader gave, stored in the follow-up's case."""

import json
from dataclasses import asdict, dataclass

from wbdwi.core.atomic import replacing
from wbdwi.core.categories import ASSESSED_REGIONS, CATEGORIES
from wbdwi.core.errors import InputError
from wbdwi.formats.case import FORMAT, Case

ASSESSMENTS = "assessments.json"
WITHDRAWN = 0


@dataclass(frozen=True)
class Assessment:
    baseline: str  # the fingerprint of the exam that this visit was judged against
    region: str
    category: int
    secondary: int | None
    reader: str
    masks_sha256: list[str | None]  # of both visits' lesions, when it was given

    def __post_init__(self) -> None:
        if self.region not in ASSESSED_REGIONS:
            raise InputError(
                f"There is no region named {self.region!r}.", f"Choose from {', '.join(ASSESSED_REGIONS)}."
            )
        if self.category not in (WITHDRAWN, *CATEGORIES) or self.secondary not in (None, *CATEGORIES):
            raise InputError("The category is out of range.", f"Give 1 to 5, or {WITHDRAWN} to withdraw it.")


def read_assessments(case: Case) -> list[Assessment]:
    try:
        stored = json.loads((case.folder / ASSESSMENTS).read_bytes())
        if stored["format"] <= FORMAT:
            return [Assessment(**each) for each in stored["assessments"]]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, KeyError, InputError) as error:
        raise InputError(f"The case's {ASSESSMENTS} is damaged.", "Restore it, or move it away.") from error
    raise InputError(f"The case's {ASSESSMENTS} has a format newer than {FORMAT}.", "Upgrade wbdwi.")


def write_assessments(case: Case, assessments: list[Assessment]) -> None:
    with replacing(case.folder / ASSESSMENTS, flush=True) as temporary:
        case.write_json(temporary.name, {"format": FORMAT, "assessments": list(map(asdict, assessments))})
