"""Long to wide, and filling down."""

import numpy as np

from obverse.engine.tables.checking.units import unit_of
from obverse.engine.tables.dataset import FlowStep
from obverse.engine.tables.preparing.reshape import MERGED

LONG = "id,sex,status,days,etype\n7,M,1,900,2\n7,m,1,400,1\n3,F,0,800,2\n5,F,1,70,1\n3,F,0,800,1\n5,F,0,95,2\n"
BY_TYPE = {"id": "id", "by": "etype"}


def test_columns_that_vary_within_a_person_are_spread(read):
    table = read(LONG, widen=BY_TYPE)
    assert list(table.frame.to_dict("list").items()) == [
        ("id", [7, 3, 5]),
        ("sex", ["M", "F", "F"]),
        ("status_1", [1, 0, 1]),
        ("status_2", [1, 0, 0]),
        ("days_1", [400, 800, 70]),
        ("days_2", [900, 800, 95]),
    ]
    assert len(table) == 3 and table.flow == (FlowStep("Read", 6), FlowStep(MERGED, 3))
    assert unit_of(table, "days_2").time == "days"
    assert table.error("days_1", [1], "odd").message == "In cases.csv, column 'days', row 6: odd."


def test_a_level_that_a_person_lacks_is_blank(read):
    text = "site,id,visit,x\nA,1,pre,5\nB,1,pre,6\nA,1,post,7\n"
    table = read(text, widen={"id": ["site", "id"], "by": "visit"})
    assert table.columns == ("site", "id", "x_pre", "x_post")
    np.testing.assert_array_equal(table.numbers("x_post"), [7, np.nan])


def test_listed_columns_are_spread_and_no_other_is_given_one_of_several_values(read):
    text = "id,etype,arm,age,days\n1,1,A,,5\n1,2,A,60,6\n"
    table = read(text, widen=BY_TYPE | {"columns": "arm"})
    assert table.frame.to_dict("list") == {"id": [1], "arm_1": ["A"], "arm_2": ["A"], "age": [60]}
    assert "'days'" in table.notes[0]


def test_rows_that_have_no_one_place(refusal):
    repeated = refusal(LONG + "3,F,1,5,2\n", widen=BY_TYPE)
    assert "rows 4 and 8: '3' has more than one row in which 'etype' is '2'" in repeated.message
    for row, field in ((",F,1,5,2\n", "cases.widen.id"), ("9,F,1,5,\n", "cases.widen.by")):
        error = refusal(LONG + row, widen=BY_TYPE)
        assert "row 8: it is blank" in error.message and error.field == field


def test_a_joined_table_is_filled_down_and_widened_first(read, refusal, write):
    join = {"file": write("labs.csv", "id,test,value\n1,hb,13\n,ldh,200\n2,hb,11\n,ldh,300\n"), "on": "id"}
    join["widen"] = {"id": "id", "by": "test"}
    table = read("id,sex\n2,F\n1,M\n", join=join | {"fill_down": "id"})
    assert table.frame.to_dict("list") == {
        "id": [2, 1],
        "sex": ["F", "M"],
        "value_hb": [11, 13],
        "value_ldh": [300, 200],
    }
    assert refusal(file="cases.csv", join=[join]).field == "cases.join.0.widen.id"


def test_filling_down_stops_at_the_end_of_a_file(read, write):
    files = [write("a.csv", "sex,n\nMale,1\n,2\nFemale,3\n,-\n"), write("b.csv", "sex,n\n,5\n,6\nMale,7\n,\n")]
    table = read(file=files, fill_down=["sex", "n"])
    assert table.labels("sex").astype(object).tolist() == ["Male", "Male", "Female", "Female", np.nan, np.nan, "Male"]
    assert table.withheld("n").tolist() == [False, False, False, True, False, False, False]
