"""Several joins, and rows without a partner."""

import numpy as np
import pytest

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.tables.checking.losses import review_losses
from obverse.engine.tables.dataset import FlowStep
from obverse.engine.tables.settings import Source

CASES = "id,sex\n1,M\n2,F\n3,F\n4,M\n"


@pytest.fixture
def joins(write):
    def joins(first=None, second=None):
        return [
            {"file": write("homes.csv", "id,county\n4,Kent\n1,Avon\n2,Fife\n"), "on": "id", "unmatched": first},
            {"file": write("areas.csv", "area,score\nAvon,5\nKent,7\n"), "on": "county", "to": "area"}
            | {"unmatched": second},
        ]

    return joins


def test_a_second_join_uses_a_column_that_the_first_brought(read, joins):
    table = read(CASES, join=joins())
    assert table.frame.to_dict("list") == {"id": [1, 4], "sex": ["M", "M"], "county": ["Avon", "Kent"], "score": [5, 7]}
    assert table.flow[1:] == (FlowStep("No partner in homes.csv", 1), FlowStep("No partner in areas.csv", 1))
    assert [file.name for file in table.inputs] == ["cases.csv", "homes.csv", "areas.csv"]
    assert table.error("score", [1], "odd").message == "In areas.csv, column 'score', row 3: odd."


def test_kept_rows_are_blank_and_point_to_no_row_of_the_other_file(read, joins):
    table = read(CASES, join=joins("keep", "keep"), recode={"county": {"Abroad": "(blank)"}})
    assert list(table.labels("county")) == ["Avon", "Fife", "Abroad", "Kent"]
    np.testing.assert_array_equal(table.numbers("score"), [5, np.nan, np.nan, 7])
    assert len(table) == 4 and not table.losses
    assert "homes.csv has no partner for 1 row, kept with blanks." in table.notes
    assert table.error("score", [1], "odd").message == "In areas.csv, column 'score', the rows that it lacks: odd."


def test_each_join_has_its_own_fate_for_rows_without_a_partner(read, joins):
    assert read(CASES, join=joins("leave out", "keep")).numbers("id").tolist() == [1, 2, 4]
    assert read(CASES, join=joins("keep", "leave out")).numbers("id").tolist() == [1, 4]


@pytest.mark.parametrize("renamed", [{}, {"person": "id"}])
def test_a_large_loss_is_asked_about_under_its_own_join(read, joins, renamed):
    with pytest.raises(InputError) as caught:
        review_losses(read(CASES, join=joins("keep"), columns=renamed), [])
    assert [answer.changes for answer in caught.value.answers] == [
        {"cases.join.1.unmatched": "keep"},
        {"cases.join.1.unmatched": "leave out"},
    ]


def test_problems_name_the_join_that_has_them(refusal, joins):
    first, second = joins()
    for key, value in {"on": "absent", "to": "absent", "file": "absent.csv"}.items():
        assert refusal(CASES, join=[first, second | {key: value}]).field == f"cases.join.1.{key}"
    with pytest.raises(InputError) as caught:
        validate(Source, {"file": "cases.csv", "join": [first, {"file": "areas.csv"}]}, "cases")
    assert caught.value.field == "cases.join.1.on"


def test_a_loss_that_was_answered_is_still_listed(read, joins):
    (remark,) = review_losses(read(CASES, join=joins("leave out")[0]), []).remarks
    assert remark.caution and "1 row (25%) was left out: they have no partner in homes.csv" in remark.text


@pytest.mark.parametrize("unmatched", ["keep", "leave out", None])
def test_identifiers_that_differ_only_in_punctuation_are_a_question(read, write, unmatched):
    people = "id,sex\nP01,M\nP02,F\nP03,F\n"
    join = {"file": write("more.csv", "id,score\nP-03,3\nP01,1\np 02,2\n"), "on": "id", "unmatched": unmatched}
    with pytest.raises(InputError, match="'P02' may mean the same as 'p 02'") as caught:
        review_losses(read(people, join=join), [])
    table = read(people, join=join, accept=caught.value.answers[0].changes["cases.accept"])
    assert review_losses(table, []).numbers("score").tolist() == [1, 2, 3]


def test_joined_rows_that_match_nobody_are_listed_where_blanks_are_kept(read, write):
    join = {"file": write("more.csv", "id,score\n1,1\n0.2,2\n9,3\n"), "on": "id", "unmatched": "keep"}
    (remark,) = review_losses(read(CASES, join=join), []).remarks
    assert remark.caution and remark.text == "2 rows of more.csv had no partner in cases.csv."
