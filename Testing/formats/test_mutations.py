import pytest

from support.mutations import READERS, outcomes

COUNTS = {"dicom": 150, "jpeg": 20, "case": 25, "model": 40}


@pytest.mark.parametrize("name", READERS)
def test_damaged_input_gives_a_right_result_or_a_refusal(tmp_path, name):
    found = set(outcomes(READERS[name](tmp_path), range(COUNTS.get(name, 100))))
    assert found - {"accepted"} == {"refused"}
