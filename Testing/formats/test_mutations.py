import pytest

from support.mutations import readers, tracebacks


@pytest.mark.parametrize(
    ("name", "count"), [("dicom", 150), ("bval", 200), ("table", 200), ("case", 25), ("atlas", 100), ("model", 40)]
)
def test_damaged_input_gives_a_result_or_a_refusal(tmp_path, name, count):
    assert not list(tracebacks(*readers(tmp_path)[name], range(count)))
