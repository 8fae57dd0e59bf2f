"""New columns: rules, the first that is not blank, time between dates, and formulas."""

import numpy as np
import pytest

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.tables.checking.units import Unit, unit_of
from obverse.engine.tables.preparing.formula import with_columns_renamed
from obverse.engine.tables.settings import Source

SMOKING = {
    "rules": [
        {"when": {"ever": 2}, "value": "Never"},
        {"when": {"ever": 1, "now": "1-2"}, "value": "Current"},
        {"when": {"ever": 1, "now": [3, "(blank)"]}, "value": "Former"},
        {"when": {"now": 1}, "value": "Last"},
    ]
}
ANSWERS = "id,ever,now\na,2,\nb,1,1\nc,1,2\nd,1,3\ne,1,\nf,9,\ng,2,1\nh,,1\n"


def labels(table, name):
    return table.labels(name).astype(object).tolist()


def test_the_first_matching_rule_gives_the_value(read):
    expected = ["Never", "Current", "Current", "Former", "Former", np.nan, "Never", "Last"]
    assert labels(read(ANSWERS, derive={"smoking": SMOKING}), "smoking") == expected
    assert read(ANSWERS, derive={"smoking": SMOKING | {"otherwise": "Other"}}).labels("smoking")[5] == "Other"


def test_new_columns_follow_renaming_and_feed_every_later_step(read):
    table = read(
        "id,kg,cm\na,64,160\nb,90,170\nc,50,170\nd,,170\n",
        columns={"weight": "kg"},
        derive={
            "bmi": {"formula": "weight / (cm / 100) ^ 2"},
            "heavy": {"rules": [{"when": {"bmi": "25+"}, "value": 1}], "otherwise": 0},
        },
        recode={"heavy": {"Yes": 1}},
        bands={"bmi": [25, 30]},
        keep={"heavy": "Yes"},
    )
    assert table.frame[["id", "bmi"]].to_dict("list") == {"id": ["a", "b"], "bmi": ["25-29", "30+"]}
    assert table.error("bmi", [1], "odd").message == "In cases.csv, column 'bmi', row 3: odd."


def test_a_band_across_a_rules_range_matters_only_where_it_would_decide(read, refusal):
    text, adult = "sex,age\nM,15-19\nF,20-24\n", {"when": {"age": "18+"}, "value": "Adult"}
    error = refusal(text, derive={"group": {"rules": [adult]}})
    assert "row 2: '15-19' lies partly inside '18+'" in error.message and error.field == "cases.derive.group"
    rules = [{"when": {"sex": "M"}, "value": "Man"}, adult]
    assert labels(read(text, derive={"group": {"rules": rules}}), "group") == ["Man", "Adult"]


def test_a_rule_that_lists_an_absent_level_is_noted(read):
    table = read("id,sex\n1,Male\n", derive={"man": {"rules": [{"when": {"sex": "Mael"}, "value": 1}]}})
    assert table.notes == ("'derive.man' lists 'Mael' for 'sex', which no row of cases.csv has.",)


def test_first_of_numbers_keeps_their_unit(read):
    text = "id,days_to_death,days_to_last\na,10,99\nb,,20\nc,Not Applicable,30\nd,0,5\ne,,\nf,,Unknown\n"
    table = read(text, derive={"time": {"first_of": ["days_to_death", "days_to_last"]}})
    np.testing.assert_array_equal(table.numbers("time"), [10, 20, 30, 0, np.nan, np.nan])
    assert table.labels("time")[5] == "Unknown"
    assert unit_of(table, "time") == Unit("days")


@pytest.mark.parametrize(
    ("heading", "unit"),
    [("per 100000", Unit(per=100_000)), ("percent", Unit(per=100)), ("in thousands", Unit(multiplier=1000))],
)
def test_first_of_keeps_other_units(read, heading, unit):
    table = read(f"a {heading},b {heading}\n2,\n,3\n", derive={"c": {"first_of": [f"a {heading}", f"b {heading}"]}})
    assert unit_of(table, "c") == unit


def test_first_of_refuses_what_cannot_be_one_column(refusal):
    text = "days,months,seen,other days\n1,2,2010-01-01,3\n"
    assert "'days' is in days and 'months' is in months" in (
        refusal(text, derive={"t": {"first_of": ["days", "months"]}}).message
    )
    assert "holds dates" in refusal(text, derive={"t": {"first_of": ["days", "seen"]}}).message
    assert "Change the name" in refusal(text, derive={"t_years": {"first_of": ["days", "other days"]}}).message


@pytest.mark.parametrize(("unit", "days"), [("days", 1), ("weeks", 7), ("months", 30.4375), ("years", 365.25)])
def test_time_from_diagnosis_to_the_first_of_two_dates(read, unit, days):
    table = read(
        "dx,died,seen\n2010-01-01,25/03/2010,2011-01-01\n2012-02-01,,2012-03-01\n2012-02-01,,\n",
        derive={"end": {"first_of": ["died", "seen"]}, "time": {"between": ["dx", "end"], "unit": unit}},
    )
    assert labels(table, "end") == ["2010-03-25", "2012-03-01", np.nan]
    np.testing.assert_allclose(table.numbers("time"), np.array([83, 29, np.nan]) / days)
    assert unit_of(table, "time").time == unit


def test_dates_that_are_doubtful_wrong_or_backwards(read, refusal):
    time = {"time": {"between": ["a", "b"], "unit": "days"}}
    assert refusal("a,b\n01/02/2010,03/04/2010\n", derive=time).field == "cases.date_order"
    assert "row 2: '2010' is not a date" in refusal("a,b\n2010,2011\n", derive=time).message
    table = read("a,b\n20100105,20100101\n", derive=time)
    assert table.numbers("time") == [-4] and "'b' is before 'a'" in table.notes[0]


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("a + `b (cm)` * 2", 8),
        ("(A + `b (cm)`) * 2", 10),
        ("10 - a - 1", 7),
        ("12 / a / 3", 2),
        ("a ^ 3 ^ 2", 512),
        ("-a ^ 2", -4),
        ("a ^ -1 * 4", 2),
        ("a × -.5e1", -10),
        ("0.1 + 0.2", 0.3),
        ("123456789012345 + a", 123456789012347),
        ("a / 0", np.nan),
        ("1 / (a / 0)", np.nan),
        ("gap ^ 0", np.nan),
        ("(-a) ^ 0.5", np.nan),
    ],
)
def test_arithmetic(read, formula, value):
    table = read("a,b (cm),gap\n2,3,\n", derive={"x": {"formula": formula}})
    np.testing.assert_array_equal(table.numbers("x"), [value])


def test_a_sum_with_a_withheld_part_is_withheld(read):
    table = read("a,b\n1,2\nSuppressed,2\n,2\n", derive={"x": {"formula": "a + b"}})
    assert table.withheld("x").tolist() == [False, True, False]


def test_a_new_column_names_what_it_cannot_use(refusal):
    text = "a,sex\n1,Male\n"
    for how, words in (({"formula": "aa + 1"}, "Did you mean 'a'"), ({"formula": "sex * 2"}, "not a number")):
        error = refusal(text, derive={"x": how})
        assert words in error.message and error.field == "cases.derive.x"
    assert "already has a column 'sex'" in refusal(text, derive={"Sex": {"formula": "a"}}).message


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({}, "exactly one of"),
        ({"formula": "a", "first_of": "a"}, "exactly one of"),
        ({"between": ["a", "b"]}, "needs a 'unit'"),
        ({"between": "a", "unit": "days"}, "two columns"),
        ({"formula": "a", "otherwise": 1}, "only with 'rules'"),
        ({"rules": [{"when": {}, "value": 1}]}, "one or more columns"),
        ({"formula": "a +"}, "at its end"),
        ({"formula": "(a"}, "never closes"),
        ({"formula": "a)"}, "never opened"),
        ({"formula": "Age at diagnosis"}, "backticks"),
        ({"formula": "log(a)"}, "before '('"),
        ({"formula": "a > 1"}, "cannot hold '>'"),
    ],
)
def test_unsound_definitions(how, words):
    with pytest.raises(InputError) as caught:
        validate(Source, {"file": "a.csv", "derive": {"x": how}})
    assert words in caught.value.message and caught.value.field.startswith("derive.x")


def test_a_formula_follows_a_renamed_column():
    renamed = with_columns_renamed("e*1e3 + `e` / e2", lambda name: "my e" if name == "e" else name)
    assert renamed == "`my e`*1e3 + `my e` / e2"
