from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wbdwi import InputError
from wbdwi.formats.participants import read_participants

CLEAN = "subject,exam,sex,age,bmi,field_strength\na,scans/a,female,31,22.5,1.5\nb,scans/b,male,64,27,3\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    for name in ("scans/a", "scans/b", "a", "b"):
        (folder / name).mkdir(parents=True)

    def read(text):
        (folder / "table.csv").write_bytes(text.encode())
        people = read_participants(folder / "table.csv")
        return [
            (each.subject, each.exam.name, each.sex, each.age, round(each.bmi, 1), each.field_strength_t)
            for each in people
        ]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        "Volunteers 2026;;\n;;\n" + CLEAN.replace(",", ";").replace(".", ",") + ";;;;;\n",
        CLEAN.replace(",", "\t").replace("/", "\\"),
        "ID, Gender, Age (years), Height [cm], Weight (kg), Tesla, Notes\n"
        'a, F, 31 y, 160, "57,6", 1.5 T, "two\nlines"\nb, M, 64, 2 m, 108, 2.89,\n',
    ],
)
def test_table_as_people_save_it(read, text):
    assert read(text) == read(CLEAN) == [("a", "a", "female", 31, 22.5, 1.5), ("b", "b", "male", 64, 27, 3)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("22.5", "22,5", "Line 2 has more cells"),
        ("female", "0", "Line 2 gives '0' for sex"),
        (",27,", ",,", "Line 3 of the participants table has no BMI"),
        ("64", "1962", "'1962' for age"),
        ("scans/b", "scans/c", "exam of line 3 does not exist"),
        ("scans/b", "scans/a", "Lines 2 and 3 name the same exam"),
        ("\nb,", "\nA,", "two sexes"),
        ("age", "gender", "two columns for sex"),
        ("bmi", "weight (lb)", "has no BMI"),
        ("sex", "s", "no header"),
    ],
)
def test_ambiguous_table_is_refused_with_its_line(read, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(CLEAN.replace(old, new))


@given(st.integers(0, len(CLEAN)), st.integers(0, 5), st.text(max_size=4))
def test_any_slip_gives_people_or_a_refusal(read, place, dropped, typed):
    with suppress(InputError):
        assert all(10 <= each[4] <= 80 for each in read(CLEAN[:place] + typed + CLEAN[place + dropped :]))
