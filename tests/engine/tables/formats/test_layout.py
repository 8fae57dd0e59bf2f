"""A file as people save it gives the same table as a clean one."""

import csv
import gzip
import io
import random

import pandas as pd
import pytest

from obverse.engine.tables.formats import records

CLEAN = (
    "age,sex,place,cases,rate\n15-34,Male,Genève,12,0.5\n35-44,Male,Zürich,1250,12.25\n35-44,Female,Genève,7,3.125\n"
)
LINES = CLEAN.splitlines()
EXPECTED = {
    "age": ["15-34", "35-44", "35-44"],
    "sex": ["Male", "Male", "Female"],
    "place": ["Genève", "Zürich", "Genève"],
    "cases": [12, 1250, 7],
    "rate": [0.5, 12.25, 3.125],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change):
    return "".join(f"{change(number, line)}\n" for number, line in enumerate(LINES))


SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
    **{f"ends {end!r}": CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n")},
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in ("\t", ";", "|", " ", ", ", "\u00a0, ")},
    "no last line end": CLEAN.rstrip(),
    "end-of-file mark": CLEAN + "\x1a",
    "decimal commas": EUROPEAN,
    "European thousands": EUROPEAN.replace("1250", "1.250"),
    "spaced thousands": EUROPEAN.replace("1250", "1\u202f250"),
    "thousands": CLEAN.replace("1250", '"1,250"'),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "title": "Incidence\n\n" + CLEAN,
    "padded title": "Incidence,,,,\n,,,,\n" + CLEAN,
    "title with commas": "Rates by age, sex, place, site, year\n" + CLEAN,
    "European title and footer": f"Rates, 2020\n{EUROPEAN}Source: registry, 2021\n",
    "details above": "Exported,2020-01-01,by,registry\nSite,Tonsil,,\n\n" + CLEAN,
    "comments": "# made by a script\n# a,b\n" + CLEAN,
    "group names above": "Group,,,Result,\n" + CLEAN,
    "units": each_line(lambda number, line: line if number else f"{line}\n,,,n,per 100000"),
    "no units": each_line(lambda number, line: line if number else f"{line}\n,,,,-"),
    "footer": CLEAN + "\nRates are per 100,000.\nConfidential\n",
    "footer with many commas": CLEAN + "Note: by age, sex, place, site, year, and stage\n",
    "ruled footer": CLEAN + '"---"\n"Query: 1"\n"2020"\n',
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": each_line(lambda _, line: f"{line}\n,,,,\n  "),
    "empty columns": each_line(lambda _, line: f",{line},,"),
    "separator after data only": each_line(lambda number, line: line + "," * bool(number)),
    "separator after header only": each_line(lambda number, line: line + "," * (not number)),
    "separator after one row": each_line(lambda number, line: line + "," * (number == 2)),
    "pandas index": each_line(lambda number, line: f"{number - 1 if number else ''},{line}"),
    "R row names": each_line(lambda number, line: f'"{number}",{line}' if number else line),
    "quoted": each_line(lambda _, line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "spaced and quoted": each_line(lambda _, line: ", ".join(f'"{cell}"' for cell in line.split(","))),
    "repeated header": each_line(lambda number, line: f"{LINES[0]}\n{line}" if number == 2 else line),
    "letter case": CLEAN.replace("35-44,Male", "35-44, MALE\0"),
}


@pytest.mark.parametrize("way", SAVED)
def test_saved_another_way(read, way):
    table = read(SAVED[way])
    assert table.frame.to_dict("list") == EXPECTED
    assert len(table) == 3


def test_says_how_it_read_and_what_it_left_out(read):
    table = read(f"Rates\n\n{EUROPEAN}\nSource: registry\n".encode("cp1252"))
    assert table.how_read == {
        "format": "delimited text",
        "encoding": "cp1252",
        "separator": "semicolon",
        "decimal": "comma",
        "header row": "3",
    }
    assert table.notes == ("Above the table in cases.csv: Rates", "Below the table in cases.csv: Source: registry")


def test_choices_override_detection(read):
    table = read(
        "a,b\nmiasto:n\nŁódź:1,250\n".encode("cp1250"), encoding="cp1250", separator=":", header_row=2, decimal=","
    )
    assert table.frame.to_dict("list") == {"miasto": ["Łódź"], "n": [1.25]}
    assert read("a,b\nc,d\n", header_row=0).frame.to_dict("list") == {"Column 1": ["a", "c"], "Column 2": ["b", "d"]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_an_accent_far_down_the_file(read, encoding):
    table = read(("place,n\n" + "Bern,1\n" * 40_000 + "Zürich,2\n").encode(encoding))
    assert list(table.labels("place").categories) == ["Bern", "Zürich"]


@pytest.mark.slow
def test_small_western_files_keep_their_letters(read):
    rng = random.Random(1)
    words = ["Zürich", "Genève", "São Paulo", "Ærø", "Île", "15–34", "µg", "Año", "±2", "Málaga", "€5", "Größe", "Bern"]
    for _ in range(40):
        cells = rng.sample(words, rng.randint(1, 4))
        text = "place,n\n" + "".join(f"{cell},1\n" for cell in cells)
        for encoding in "utf-8", "cp1252":
            assert list(read(text.encode(encoding)).labels("place")) == cells


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("site,2001,2002\nTonsil,1,2\nLip,3,4\n", ("site", "2001", "2002"), 2),
        ("Male,1,2\nMale,3,4\n", ("Column 1", "Column 2", "Column 3"), 2),
        ("age band, sex\nyoung,Male\nold,Male\n", ("age band", "sex"), 2),
        ("sex,hpv\n\nMale,Positive\nFemale,Negative\n", ("sex", "hpv"), 2),
        ("sex,rate\n\nAll,Suppressed\nMale,1\nFemale,2\n", ("sex", "rate"), 3),
        ("race\nNon-Hispanic White\nBlack\n", ("race",), 2),
        ("n,N,n\n1,2,3\n", ("n", "N (2)", "n (3)"), 1),
        (",n\nMale,1\nFemale,2\n", ("Column 1", "n"), 2),
        (",n\n17,1\n40,2\n", ("Column 1", "n"), 2),
        ("id,sex,hpv\nA1,Male,Positive\nAB2,,\n", ("id", "sex", "hpv"), 2),
        ("age,rate\n80-84,1\n85 years of age and over,\n", ("age", "rate"), 2),
        ("sex,n\nMale,1\n---\nFemale,2\n", ("sex", "n"), 3),
        ("sex,age\n,NA\nMale,1\nMale,2\nMale,3\n", ("sex", "age"), 4),
        ("sex,sites\nMale,a;b\nMale,c;d\n", ("sex", "sites"), 2),
        ("a,b,c\n1,2\n3,4,5\n6\n", ("a", "b", "c"), 3),
    ],
)
def test_records_are_never_mistaken_for_decoration(read, text, columns, rows):
    table = read(text)
    assert (table.columns, len(table)) == (columns, rows)


def test_a_short_row_keeps_its_place_and_is_noted(read):
    table = read("a,b,c\n1,2,3\n4,5\n6,7,8\n")
    assert table.frame["a"].tolist() == [1, 4, 6]
    assert table.frame["c"].isna().tolist() == [False, True, False]
    assert "fewer cells than columns in row 3" in table.notes[0]


@pytest.mark.slow
def test_random_tables_come_back_however_the_text_is_cut(read, monkeypatch):
    rng = random.Random(1)
    words = ["Male", "a, b", 'say "no" now', "two\nlines", "x; y", "Ærø", "=1+1", "<b>x</b>", ""]
    for _ in range(60):
        monkeypatch.setattr(records, "PIECE_BYTES", rng.choice([20, 100, 10_000]))
        width = rng.randint(2, 5)
        rows = [[f"p{n}", str(n), *rng.choices(words, k=width)] for n in range(rng.randint(1, 30))]
        text = io.StringIO()
        writer = csv.writer(
            text,
            delimiter=rng.choice(",;\t|"),
            lineterminator=rng.choice(["\n", "\r\n"]),
            quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        )
        titles = rng.choice([[], [["Cases"], []]])
        writer.writerows([*titles, [f"c{place}" for place in range(width + 2)], *rows])
        table = read(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
        found = [["" if pd.isna(cell) else str(cell) for cell in row] for row in table.frame.itertuples(index=False)]
        assert found == [[cell.replace("\n", " ") for cell in row] for row in rows]
        assert f"row {len(titles) + 1 + len(rows)}:" in table.error("c0", [len(rows) - 1], "last").message
