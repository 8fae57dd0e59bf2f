"""One table, saved in every format, reads the same."""

import datetime
import gzip
import io
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from obverse.engine.base.errors import InputError
from support.printed import as_csv

CLEAN = "id,sex,dose,seen,cases\n007,Männlich,1.234,2010-03-04,12\n010,Female,,2011-12-25,0\n200,Female,0.1,,1500\n"
FRAME = pd.DataFrame(
    {
        "id": ["007", "010", "200"],
        "sex": ["Männlich", "Female", "Female"],
        "dose": [1.234, np.nan, 0.1],
        "seen": [datetime.date(2010, 3, 4), datetime.date(2011, 12, 25), None],
        "cases": [12, 0, 1500],
    }
)
ROWS = [list(FRAME.columns), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]
CODED = {"df": FRAME.assign(sex=[1, 2, 2]), "variable_value_labels": {"sex": {1: "Männlich", 2: "Female", 9: "?"}}}


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data, zipfile.ZIP_STORED if name == "mimetype" else None)
    return content.getvalue()


def workbook(sheets, change=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(content := io.BytesIO())
    return content.getvalue()


def opendocument(rows):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{escape(value)}</text:p></table:table-cell>'
        kind, key = ("date", "date-value") if isinstance(value, datetime.date) else ("float", "value")
        stated = "" if value is None else f' office:value-type="{kind}" office:{key}="{value}"'
        return f"<table:table-cell{stated}/>"

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    content = f'<office:document-content><table:table table:name="A">{body}</table:table></office:document-content>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest:manifest/>", "content.xml": content})


WRITERS = {
    "gzip": lambda path: path.write_bytes(gzip.compress(CLEAN.encode())),
    "zip": lambda path: path.write_bytes(zipped({"a/t.csv": CLEAN, "README.txt": "Hi", "__MACOSX/a/._t.csv": "x"})),
    "xlsx": lambda path: path.write_bytes(workbook({"About": [["Made in May"]], "Data": ROWS, "Empty": []})),
    "xlsx with a title": lambda path: path.write_bytes(
        workbook({"A": [["Table 1"], [], *([None, *row] for row in ROWS), [], ["Source: the registry"]]})
    ),
    "xlsx in a zip": lambda path: path.write_bytes(zipped({"t.xlsx": workbook({"A": ROWS})})),
    "ods": lambda path: path.write_bytes(opendocument(ROWS)),
    "parquet": lambda path: FRAME.astype({"sex": "category", "dose": "float32"}).set_axis([5, 3, 9]).to_parquet(path),
    "stata": lambda path: pyreadstat.write_dta(dst_path=path, **CODED),
    "old stata": lambda path: FRAME.astype({"sex": "category", "dose": "float32", "seen": "datetime64[s]"}).to_stata(
        path, write_index=False, convert_dates={"seen": "td"}, version=114
    ),
    "spss": lambda path: pyreadstat.write_sav(dst_path=path, **CODED),
    "packed spss": lambda path: pyreadstat.write_sav(dst_path=path, compress=True, **CODED),
    "sas7bdat": lambda path: pyreadstat.write_sas7bdat(FRAME, path),
    "xpt": lambda path: pyreadstat.write_xport(FRAME, path),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_clean_table(read, tmp_path, kind):
    WRITERS[kind](tmp_path / "table")
    assert as_csv(read(file="table")) == CLEAN


def test_an_old_stata_file_that_lost_its_labels_says_so(read, tmp_path):
    WRITERS["old stata"](tmp_path / "table")
    assert "labels of 'sex', so it may be cut short" in read((tmp_path / "table").read_bytes()[:-20]).notes[0]


@pytest.mark.parametrize(
    ("kind", "kept"), [(kind, kept) for kind in WRITERS for kept in (0.1, 0.5, 0.85 if kind == "old stata" else 0.97)]
)
def test_a_file_that_is_cut_short_is_refused(refusal, tmp_path, kind, kept):
    WRITERS[kind](tmp_path / "table")
    data = (tmp_path / "table").read_bytes()
    assert "cut short" in refusal(data[: int(len(data) * kept)]).message


def test_a_workbook_with_two_tables_asks_which(read, refusal):
    content = workbook({"Men": ROWS, "Women": ROWS[:2]})
    asked = refusal(content)
    assert (asked.field, asked.choices) == ("cases.sheet", ("Men", "Women"))
    assert len(read(content, sheet="women")) == 1
    assert "Did you mean 'Women'" in refusal(content, sheet="Woman").message


def test_an_archive_with_two_tables_asks_which(read, refusal):
    content = zipped({"a/men.csv": CLEAN, "b/women.csv": "x,y\n1,2\n"})
    assert refusal(content).choices == ("a/men.csv", "b/women.csv")
    assert read(content, member="Women.csv").columns == ("x", "y")


def test_a_label_merged_over_rows_belongs_to_each(read):
    rows = [["sex", "age", "n"], ["Male", "0-4", 1], [None, "5-9", 2], ["Female", "0-4", 3], [None, "5-9", 4]]
    table = read(workbook({"A": rows}, lambda book: [book["A"].merge_cells(span) for span in ("A2:A3", "A4:A5")]))
    assert table.labels("sex").tolist() == ["Male", "Male", "Female", "Female"]


def test_stored_numbers_say_nothing_about_the_marks_in_text_cells(read):
    table = read(workbook({"A": [["rate", "cases"], [1.234, "1,234"], ["Suppressed", "2,500"], [0.5, "7,125"]]}))
    assert table.numbers("rate")[[0, 2]].tolist() == [1.234, 0.5]
    assert table.doubt("cases").field == "cases.decimal"


@pytest.mark.slow
def test_an_archive_that_swells_is_refused_before_it_is_unpacked(refusal):
    assert "unpacks to more than" in refusal(zipped({"a.csv": bytes(300_000_000)})).message


def test_the_readers_questions_have_answers(read, refusal):
    def changes(question):
        return [answer.changes for answer in question.answers]

    assert changes(refusal(workbook({"A": ROWS, "B": ROWS}))) == [{"cases.sheet": "A"}, {"cases.sheet": "B"}]
    assert changes(refusal(zipped({"a.csv": CLEAN, "b.csv": CLEAN})))[1] == {"cases.member": "b.csv"}
    table = read("n;seen\n1,234;03/04/2010\n")
    assert changes(table.doubt("n")) == [{"cases.decimal": "."}, {"cases.decimal": ","}]
    assert changes(table.doubt("seen"))[0] == {"cases.date_order": "day first"}


def test_half_converted_dates_are_a_question(read):
    rows = [["id", "seen"], [1, datetime.date(2010, 4, 3)], [2, "24/08/2011"], [3, datetime.date(2012, 5, 5)]]
    content = workbook({"A": rows})
    with pytest.raises(InputError, match="row 2: some dates are text") as caught:
        read(content).dates("seen")
    assert [answer.changes["cases.swapped_dates"] for answer in caught.value.answers] == [True, False]
    for swapped, first in (True, "2010-03-04"), (False, "2010-04-03"):
        days = read(content, swapped_dates=swapped).dates("seen")[0]
        assert days.astype(str).tolist() == [first, "2011-08-24", "2012-05-05"]
    assert read(workbook({"A": [*rows, [4, datetime.date(2012, 5, 25)]]})).doubt("seen") is None


def test_half_converted_dates_show_in_a_text_file_too(read):
    converted = "".join(f"a,{year}-04-03\n" for year in range(2000, 2012))
    assert read(f"id,seen\n{converted}b,24/08/2011\n").doubt("seen").field == "cases.swapped_dates"


def test_a_formula_without_its_value_is_named(read):
    rows = [[None, "age", "n", "rate"], [None, "0-4", 2, "=C2/10"], [None, "5-9", 3, "=C3/10"]]
    table = read(workbook({"About": [["Made in May"]], "R&D": rows}))
    assert "no stored value in D2 and D3" in table.notes[0]
    with pytest.raises(InputError, match="'rate': its formulas have no stored values"):
        table.numbers("rate", "rate")


@pytest.mark.parametrize(
    "content",
    [
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(1016) + "EncryptedPackage".encode("utf-16-le"),
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504) + b"\x09\x08\x10\0\0\x06\x05\0" + bytes(12) + b"\x2f\0",
        zipped({"content.xml": "?", "META-INF/manifest.xml": "<manifest:encryption-data/>"}),
    ],
    ids=["xlsx", "xls", "ods"],
)
def test_a_locked_workbook_is_not_called_damaged(refusal, content):
    assert "locked with a password" in refusal(content).message
