import random

import pyarrow as pa
import pytest

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.tables.cells import level_keys, tidy_all
from obverse.engine.tables.levels import is_total, level_key, tidy
from obverse.engine.tables.settings import Source


@pytest.mark.parametrize(
    "same",
    [
        [1, 1.0, "1", " 1.00", "１"],
        [" MALE ", "Male", "male\u00a0", '"Male"', "Male."],
        [True, "TRUE"],
        ["15 - 34", "15–34"],
        ["Caf\u00e9", "Cafe\u0301"],
    ],
)
def test_spellings_of_one_level(same):
    assert len(set(map(level_key, same))) == 1


def test_distinct_values_stay_distinct():
    values = ["007", "7", "07", "70", "7.5", "1.10", "1.1", "1e3", "1000", "-7", "HPV+", "HPV-", 1, True, "1 2", "12"]
    values += ["12345678901234567", "12345678901234568"]
    assert len(set(map(level_key, values))) == len(values)


def test_totals():
    totals = ["Total", "ALL", "Both Sexes", "Male and female", "All Races (includes Hispanic)", "All ages", "All Sites"]
    assert all(map(is_total, totals))
    assert not any(map(is_total, ["Hispanic (All Races)", "All other", "Total laryngectomy", "Allogeneic", "Male", 1]))


def test_whole_arrays_agree_with_single_values():
    rng = random.Random(1)
    texts = ["".join(rng.choices("aB_01.0-+ '\"=é\u00a0\n–", k=rng.randrange(6))) for _ in range(20_000)]
    assert tidy_all(pa.array(texts)).to_pylist() == list(map(tidy, texts))
    assert level_keys(pa.array(texts)).to_pylist() == list(map(level_key, texts))


def test_lone_values_become_lists():
    source = Source(file="a.csv", keep={"sex": 1}, join={"file": "b.csv", "on": "id"}, separator="tab")
    assert (source.file, source.keep, source.join.on, source.separator) == (("a.csv",), {"sex": (1,)}, ("id",), "\t")


@pytest.mark.parametrize(
    ("options", "field", "cause"),
    [
        ({"recode": {"sex": {"Male": [1], "Female": ["1.0"]}}}, "recode", "listed twice"),
        ({"encoding": "klingon"}, "encoding", "not an encoding"),
        ({"encoding": "hex"}, "encoding", "not an encoding"),
        ({"separator": ";;"}, "separator", "cannot separate"),
        ({"file": []}, "file", "choose a file"),
    ],
)
def test_bad_settings(options, field, cause):
    with pytest.raises(InputError, match=cause) as caught:
        validate(Source, {"file": "a.csv", **options}, "cases")
    assert caught.value.field == f"cases.{field}"
