from types import SimpleNamespace

import pytest

import wbdwi
from support.exams import station
from wbdwi.analysis.lesions import LesionRule
from wbdwi.core.exam import Exam
from wbdwi.workflows.plan import Plan


@pytest.mark.parametrize("other", [{"field_strength_t": 3.0}, {"b_values": [0, 800]}])
def test_model_does_not_read_the_t_map_of_another_protocol(monkeypatch, other):
    exam = Exam([station()], contrasts=["water", "fat"], scanner={"field_strength_t": 1.494}, simulated=True)
    plan, entry = (
        Plan.checked(LesionRule(), None, None, None, "lymphoma"),
        {"field_strength_t": 1.5, "b_values": [50, 800]},
    )
    alike, unlike = (SimpleNamespace(part=SimpleNamespace(entry=each)) for each in (entry, entry | other))
    assert plan.for_exam(exam, unlike).normal is unlike  # the bundled model reads no t-map
    monkeypatch.setattr("wbdwi.workflows.plan.needs_t_map", lambda inputs: True)
    assert plan.for_exam(exam, alike).normal is alike
    with pytest.raises(wbdwi.InputError, match="another field strength or other b-values"):
        plan.for_exam(exam, unlike)
