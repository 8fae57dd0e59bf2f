import hashlib
import random

import pandas as pd
import pytest

from obverse.engine.base.errors import InputError
from obverse.engine.tables.dataset import FlowStep, InputFile


def test_stacked_files_match_by_name_and_keep_their_own_conventions(read, write):
    first, second = "sex,rate\nMale,1.5\n", "Title\n\nRATE ;Sex;site\n2,5;MALE;Lip\n\nhigh;Female;Lip\n"
    table = read(file=[write("a.csv", first), write("b.csv", second)])
    assert table.columns == ("sex", "rate", "site")
    assert list(table.labels("sex")) == ["Male", "Male", "Female"]
    assert table.labels("site").isna().tolist() == [True, False, False]
    assert any("a.csv has no column 'site'" in note for note in table.notes)
    assert table.inputs[1] == InputFile("b.csv", hashlib.sha256(second.encode()).hexdigest())
    with pytest.raises(InputError, match=r"^In b.csv, column 'rate', row 6: 'high'"):
        table.numbers("rate")
    assert read(file=["a.csv", "b.csv"], keep={"sex": "male"}).numbers("rate").tolist() == [1.5, 2.5]


def test_stacks_that_make_no_sense(refusal, write):
    write("a.csv", "x,y\n1,2\n")
    assert "count every row twice" in refusal(file=["a.csv", "a.csv"]).message
    assert "share no column" in refusal(file=["a.csv", write("b.csv", "p,q\n1,2\n")]).message


def test_files_of_one_name_are_told_apart(read, write, tmp_path):
    for year in "2011", "2013":
        (tmp_path / year).mkdir()
        write(f"{year}/a.csv", f"x,y\n1,{year}\n")
    assert read(file=["2011/a.csv", "2013\\a.csv"]).name == "2011/a.csv and 2013/a.csv"


def test_every_step_together(read, write):
    table = read(
        "id,hpv\n1,Yes\n2,No\n3,Yes\n,No\n5,No\n2,Yes\n",
        join={"file": write("people.csv", "ID;RIAGENDR\n5.0;2\n2.0;1\n1.0;9\n;1\n;2\n"), "on": "id"},
        columns={"sex": "riagendr"},
        recode={"sex": {"Male": 1, "Female": [2]}},
        keep={"sex": ["male", 9]},
    )
    assert table.frame.to_dict("list") == {"id": [1, 2, 2], "hpv": ["Yes", "No", "Yes"], "sex": ["9", "Male", "Male"]}
    assert table.flow == (
        FlowStep("Read", 6),
        FlowStep("No partner in people.csv", 2),
        FlowStep("Filtered out: sex is not a listed value", 1),
    )
    assert len(table) == 3
    assert table.error("sex", [0], "odd").message == "In people.csv, column 'RIAGENDR', row 4: odd."
    assert table.error("hpv", table.matches("sex", ["Male"]), "odd").message.endswith("rows 3 and 7: odd.")


@pytest.mark.slow
def test_joins_agree_with_pandas(read, write):
    rng = random.Random(1)
    pairs = [(site, number) for site in "ABC" for number in range(8)]
    for _ in range(15):
        ours = pd.DataFrame([(*rng.choice(pairs), n) for n in range(30)], columns=["site", "id", "x"])
        theirs = pd.DataFrame([(*pair, n) for n, pair in enumerate(rng.sample(pairs, 15))], columns=["site", "id", "y"])
        join = {"file": write("b.csv", theirs.to_csv(index=False)), "on": ["id", "site"]}
        table = read(ours.to_csv(index=False), join=join)
        assert table.frame.to_dict("list") == ours.merge(theirs).to_dict("list")
        assert len(table) == len(table.frame)


def test_a_join_never_multiplies_rows(refusal, write):
    error = refusal("id,x\n1,2\n", join={"file": write("b.csv", "id,y\n1,2\n2,2\n1,3\n"), "on": "id"})
    assert error.message.startswith("In b.csv, column 'id', rows 2 and 4: '1' occurs more than once")
    assert error.field == "cases.join.on"


def test_leading_zeros_in_a_join(read, write):
    lost = read("id,x\n7,a\n100,b\n", join={"file": write("b.csv", "id,y\n100,1\n007,2\n"), "on": "id"})
    assert lost.numbers("y").tolist() == [2, 1]
    assert "leading zeros" in lost.notes[0]
    both = read("id,x\n7,a\n", join={"file": write("c.csv", "id,y\n007,1\n7,2\n"), "on": "id"})
    assert both.numbers("y").tolist() == [2]


def test_errors_in_a_joined_file_point_to_the_join(read, refusal, write):
    join = {"file": write("b.csv", "id;x\n1;1,234\n"), "on": "id"}
    assert refusal("id,x\n1,2\n", join=join | {"file": "absent.csv"}).field == "cases.join.file"
    assert "No row of cases.csv has a partner" in refusal("id,x\n9,2\n", join=join).message
    table = read("id,x\n1,2\n", join=join)
    assert table.numbers("x") == [2]
    with pytest.raises(InputError) as caught:
        table.numbers("x (2)")
    assert caught.value.field == "cases.join.decimal"


def test_recoding_happens_at_once_and_leaves_the_file_as_read(read):
    table = read("id,x\na,1\nb,2\nc,3\nd,NA\n", recode={"x": {"2": 1, "1": 2, "9": "NA"}})
    assert table.numbers("x").tolist() == [2, 1, 3, 9]
    assert read(file="cases.csv").numbers("x")[0] == 1


def test_renaming_can_swap_and_replace(read):
    assert read("a,b\n1,2\n", columns={"a": "b", "b": "a"}).frame.to_dict("list") == {"b": [1], "a": [2]}
    assert read("a,b\n1,2\n", columns={"a": "b"}).frame.to_dict("list") == {"a": [2]}


def test_misspelt_levels_and_columns(read, refusal):
    text = "id,sex\n1,Male\n2,Female\n"
    assert "'Femal'" in read(text, keep={"sex": ["Male", "Femal"]}).notes[0]
    assert "holds 'Male' and 'Female'" in refusal(text, keep={"sex": "M"}).message
    for key, value in {"keep": 1, "recode": {"a": 1}, "types": "text"}.items():
        assert refusal(text, **{key: {"sx": value}}).field == f"cases.{key}"
