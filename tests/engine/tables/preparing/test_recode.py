"""Ranges and blanks in `recode`."""

import numpy as np
import pytest


def recoded(read, cells, groups, name="x"):
    text = f"id,{name}\n" + "".join(f"p{row},{cell}\n" for row, cell in enumerate(cells))
    return read(text, recode={name: groups}).labels(name).astype(object).tolist()


@pytest.mark.parametrize(
    ("cells", "groups", "expected"),
    [
        (["I21.4", "I52", "I60", "C50"], {"Heart": "I20-I52"}, ["Heart", "Heart", "I60", "C50"]),
        (["I21.4", "I219", "I22"], {"Infarct": "I21"}, ["Infarct", "Infarct", "I22"]),
        ([1, 3, 4, 18], {"Low": "1-3", "High": ["18+", 4]}, ["Low", "Low", "High", "High"]),
        ([18.5, 24.95, 25], {"Normal": "18.5 to <25", "Over": "25+"}, ["Normal", "Normal", "Over"]),
        (["1-3", "2", "4+"], {"Few": "1-3"}, ["Few", "2", "4+"]),
        (["0-9", "10-19"], {"Child": ["0-4", "5-9"]}, ["Child", "10-19"]),
        (["15-19", "20-24"], {"Adult": "18+", "Mixed": "15-19"}, ["Mixed", "Adult"]),
        (["2010-05-01", "2016-01-01"], {"Early": "2010-2014"}, ["Early", "2016-01-01"]),
        (["Yes", "", "NA", "Odd"], {"No": "(blank)", "(blank)": "Odd"}, ["Yes", "No", "No", np.nan]),
    ],
)
def test_levels_and_ranges(read, cells, groups, expected):
    assert recoded(read, cells, groups) == expected


def test_an_exact_age_lies_in_its_completed_year(read):
    assert recoded(read, [64.5, 65], {"Young": "18-64", "Old": "65+"}, "age") == ["Young", "Old"]


def test_a_cell_has_one_new_level_or_none(refusal):
    twice = refusal("id,x\na,1\nb,3\n", recode={"x": {"Low": "1-3", "High": "3+"}})
    assert "row 3: '3' would be both 'Low' and 'High'" in twice.message and twice.field == "cases.recode"
    partly = refusal("id,x\na,15-19\n", recode={"x": {"Adult": "18+"}})
    assert "row 2: '15-19' lies partly inside '18+'" in partly.message and partly.field == "cases.recode"


def test_a_range_that_holds_nothing_is_noted(read):
    table = read("id,x\na,1\n", recode={"x": {"Low": ["0-3", "7-9", "9-7"]}})
    assert table.notes == ("'recode' lists '7-9' and '9-7' for 'x', which no row of cases.csv has.",)
