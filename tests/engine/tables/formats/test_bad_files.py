import gzip
import random

import pandas as pd
import pyreadstat
import pytest

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Cancelled, Task
from obverse.engine.tables import files, limits
from obverse.engine.tables.formats import transport
from obverse.engine.tables.load import load_table
from obverse.engine.tables.settings import Source

TABLE = "id,sex,age\n1,Male,60\n2,Female,61\n3,Male,62\n"
BAD = [
    ("", "is empty"),
    ("\ufeff \n\n", "is empty"),
    (gzip.compress(b""), "is empty"),
    (",,\n,,\n", "holds no table"),
    ("id,sex\n", "no rows of data"),
    (TABLE + "4,Fem", "middle of row 5"),
    (TABLE + '4,Male,"6', "row 5 opens a quote"),
    (TABLE.replace("Female", '"Female'), "row 3 opens a quote"),
    (TABLE.replace("Male", '"Male'), "row 2 opens a quote"),
    (TABLE.replace("61", "61,5"), "row 3 has more cells"),
    ("id,rate\n1,0,5\n2,0,7\n", "rows 2 and 3 have more cells"),
    ("id,site,age\n1,Lip,\n2,Lip,upper,\n3,Lip,4\n", "row 3 has more cells"),
    (gzip.compress(TABLE.encode())[:-9], "cut short"),
    (random.Random(1).randbytes(4000), "is not text"),
    (bytes(4000), "is not text"),
    (TABLE.encode("utf-16-le"), "set 'encoding'"),
    (b"PK\x03\x04rest", "workbook"),
    (b"%PDF-1.7", "PDF"),
    ("<!DOCTYPE html>\n<html>a,b</html>", "web page"),
    ('[{"a": 1, "b": 2}]', "JSON"),
    (b"HEADER RECORD*******LIBRARY HEADER RECORD", "cut short"),
]


@pytest.mark.parametrize(("content", "cause"), BAD, ids=[cause for _, cause in BAD])
def test_the_message_names_the_file_and_cause(refusal, content, cause):
    error = refusal(content)
    assert "cases.csv" in error.message
    assert cause in error.message
    assert error.field == "cases.file"


def test_missing_files_and_wrong_choices(refusal, write):
    write("cases.csv", TABLE)
    assert "Did you mean 'cases.csv'" in refusal(file="case.csv").message
    assert "a folder" in refusal(file=".").message
    assert refusal(TABLE, header_row=9).field == "cases.header_row"
    assert refusal("a,b\nü,1\n".encode("cp1252"), encoding="utf-8").field == "cases.encoding"


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MOST_ROWS", 2, "2 rows"),
        ("MOST_COLUMNS", 2, "2 columns"),
        ("MOST_CELLS", 8, "8 cells"),
        ("MOST_BYTES", 9, "GB"),
    ],
)
def test_limits(refusal, monkeypatch, limit, value, cause):
    monkeypatch.setattr(limits, limit, value)
    assert cause in refusal(TABLE).message


def test_a_file_that_unpacks_beyond_reason(refusal, monkeypatch):
    monkeypatch.setattr(limits, "FREE_GROWTH_BYTES", 1000)
    assert "unpacks to more than" in refusal(gzip.compress(b"1,2\n" * 1_000_000)).message


@pytest.mark.slow
def test_damaged_text_is_read_or_refused_but_never_crashes(read):
    rng = random.Random(1)
    outcomes = set()
    for _ in range(400):
        text = list(TABLE.encode())
        for _ in range(rng.randint(1, 8)):
            at = rng.randrange(len(text) + 1)
            text[at : at + rng.choice([0, 1, 1, 9])] = rng.choices(
                b',,;\t""\n\n\r  \0\x1a\xa0\xe91.-%#', k=rng.randrange(3)
            )
        try:
            table = read(bytes(text))
        except InputError:
            outcomes.add("refused")
        else:
            assert len(table.frame) == len(table) > 0
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("version", [5, 8])
def test_transport_files_whole_and_cut(read, refusal, tmp_path, monkeypatch, version):
    monkeypatch.setattr(transport, "_PIECE_BYTES", 1)
    frame = pd.DataFrame({"ID": [f"{n:03}" for n in range(200)], "W": [0, 1.234, None, 2.5] * 50, "N": range(200)})
    pyreadstat.write_xport(frame, str(tmp_path / "a.xpt"), file_format_version=version)
    table = read(file="a.xpt")
    assert list(table.labels("id")) == frame["ID"].tolist()
    assert pd.Series(table.numbers("w")).equals(frame["W"])
    for cut in 7, 160:
        assert "cut short" in refusal((tmp_path / "a.xpt").read_bytes()[:-cut]).message


def test_a_file_is_parsed_again_only_when_it_or_its_options_change(read, monkeypatch):
    parses = []
    parse = files.read_content
    monkeypatch.setattr(files, "read_content", lambda *arguments: parses.append(1) or parse(*arguments))
    read(TABLE)
    assert len(read(file="cases.csv", keep={"sex": "Male"})) == 2
    assert len(parses) == 1
    assert len(read(file="cases.csv", header_row=0)) == 4
    assert len(read(TABLE + "4,Male,63\n")) == 4
    assert len(parses) == 3


def test_cancelling(tmp_path, write):
    task = Task(lambda progress: task.cancel())
    with pytest.raises(Cancelled):
        load_table(Source(file=write("a.csv", TABLE)), tmp_path, task)
