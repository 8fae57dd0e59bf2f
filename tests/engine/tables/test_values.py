import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from obverse.engine.base.errors import InputError


@pytest.fixture
def column(read):
    def column(cells, separator="\t", **options):
        lines = [f'r{number}{separator}"{cell}"' for number, cell in enumerate(cells)]
        return read("\n".join([f"id{separator}x", *lines, ""]), **options)

    return column


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "12.5"], [1.234, 12.5]),
        (["1,230", "769"], [1230, 769]),
        (["1 234,5", "1'234"], [1234.5, 1234]),
        (["12,34,567"], [1234567]),
        (["1e-3", "−2", "+3", ".5", "007"], [0.001, -2, 3, 0.5, 7]),
        (["12.5%", "12.3 %", "0", "1e1%"], [0.125, 0.123, 0, 0.1]),
        (["1", "", "NA", "n/a", ".", "#DIV/0!", "Unknown", "Not Applicable"], [1, *[np.nan] * 7]),
    ],
)
def test_numbers(column, cells, numbers):
    table = column(cells)
    assert_array_equal(table.numbers("x"), numbers)
    assert table.is_percent("x") == ("%" in cells[0])
    assert not table.withheld("x").any()


@pytest.mark.slow
def test_numbers_in_any_convention_come_back_exactly(column):
    rng = random.Random(1)
    for _ in range(60):
        decimal, thousands = rng.choice([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\u00a0")])
        places = rng.choice([1, 2, 3, 4])
        values = [0.5] + [round(rng.choice([-1, 1]) * 10 ** rng.uniform(-1, 9), places) for _ in range(20)]
        cells = [f"{value:,.{places}f}".translate({44: thousands, 46: decimal}) for value in values]
        assert column(cells).numbers("x").tolist() == values


def test_withheld_is_never_zero(column):
    table = column(["0", "Suppressed", "~", "<11", "-", "*", "^", ""])
    assert table.is_number("x")
    assert_array_equal(table.numbers("x"), [0, *[np.nan] * 7])
    assert table.withheld("x").tolist() == [False, *[True] * 6, False]
    assert table.frame["x"][1] == "Suppressed"


@pytest.mark.parametrize(("cell", "separator"), [("1,234", ";"), ("1,234", ","), ("1.234", ";"), ("1,234", "\t")])
def test_an_ambiguous_number_is_asked_about_only_when_used(column, cell, separator):
    table = column(["2", cell], separator)
    assert list(table.labels("x")) == ["2", cell]
    with pytest.raises(InputError, match=rf"cases.csv, column 'x', row 3: '{cell}' could be 1234") as caught:
        table.numbers("x")
    assert caught.value.field == "cases.decimal"
    assert column([cell], separator, decimal=cell[1]).numbers("x") == [1.234]
    assert column([cell], separator, decimal=",."[cell[1] == ","]).numbers("x") == [1234]


def test_other_columns_settle_a_number(read):
    assert read("n;rate\n1,234;0,5\n").numbers("n") == [1.234]
    assert read("n;rate\n1,234;0.5\n").numbers("n") == [1234]
    assert read("id,rate\na,1.234\n").numbers("rate") == [1.234]
    with pytest.raises(InputError, match="could be"):
        read("n;a;b\n1,234;0.5;0,5\n").numbers("n")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "about 3", "2", "inf"], "rows 3 and 5: 'about 3' and 'inf' are not numbers"),
        (["1.5", "2.5", "3,5"], "row 4: '3,5' is not a number"),
        (["1", "1e999"], "row 3: '1e999' is not a number"),
        (["1", "9-May"], "into dates"),
        (["12%", "13"], "row 3: other cells have a percent sign"),
    ],
)
def test_other_text_among_numbers(column, cells, message):
    with pytest.raises(InputError, match=message) as caught:
        column(cells).numbers("X ", "rate")
    assert caught.value.field == "cases.rate"


def test_labels(column):
    labels = column(["MALE", "None", "Male", " Male", "NA", "Unknown", "", "1.0", "1"]).labels("x")
    assert list(labels.categories) == ["Male", "None", "Unknown", "1"]
    assert labels.codes.tolist() == [0, 1, 0, 0, -1, 2, -1, 3, 3]


def test_a_dash_is_missing_unless_it_answers_a_plus(column):
    assert list(column(["+", "-"]).labels("x")) == ["+", "-"]
    assert pd.isna(column(["Yes", "-"]).labels("x")[1])


@pytest.mark.parametrize("cells", [["007", "7", "07"], ["12345678901234567", "12345678901234568"]])
def test_identifiers_keep_their_digits(column, cells):
    table = column(cells)
    assert not table.is_number("x")
    assert list(table.labels("x")) == table.frame["x"].tolist() == cells


def test_many_identifiers_are_shown_as_written(column):
    cells = [f"{number:06}" for number in range(11_000)]
    assert column(cells).frame["x"].tolist() == cells


def test_stated_types(column):
    assert list(column(["1.10", "1.1"], types={"X": "text"}).labels("x")) == ["1.10", "1.1"]
    assert list(column(["01", "1"], types={"x": "number"}).labels("x")) == ["1", "1"]


def test_matches(column):
    assert column(["1.0", "2", "", "1"]).matches("x", [1]).tolist() == [True, False, False, True]
    assert column(["positive ", "TRUE", "No"]).matches("x", ["Positive", True]).tolist() == [True, True, False]
    assert column(["01", "02"]).matches("x", [1]).tolist() == [True, False]
    assert column(["007", "7"]).matches("x", [7]).tolist() == [False, True]


def test_a_missing_column_gets_a_suggestion(read):
    table = read("Age band,hpv\n1,2\n")
    assert table.has(" age  BAND")
    assert not table.has("hvp")
    with pytest.raises(InputError, match=r"cases.csv has no column 'age_band'. Did you mean 'Age band'") as caught:
        table.labels("age_band", "strata")
    assert caught.value.field == "cases.strata"
