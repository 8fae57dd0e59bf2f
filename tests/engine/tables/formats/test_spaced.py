"""Text with no mark between its cells."""

import pytest

from support.printed import as_csv

LIFE = "Year,Age,mx\n2019,0,0.004\n2019,1,0.0003\n2019,110+,0.7\n"
ROWS = "  2019     0   0.00400\n  2019     1   0.00030\n  2019  110+   0.70000\n"
HEADER = "  Year   Age        mx\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS,
        (HEADER + ROWS).replace("\n", "\r\n"),
        (HEADER + ROWS).replace(".", ","),
        f"Ruritania, Life tables, Males\tLast modified: 01 Jan 2020;  Protocol: v6\n\n{HEADER}{ROWS}",
        f"Ruritanian life tables\n\n{HEADER}{ROWS}\nSource: the office\n",
        f"{HEADER}  ----  ----   -------\n{ROWS}",
        f"{HEADER}\n{ROWS}",
        "Year Age  mx\n2019  0 0.004\n2019 1    0.0003\n2019 110+ 0.7",
        "  Year  Age     mx\n1 2019    0 0.0040\n2 2019    1 0.0003\n3 2019 110+ 0.7000\n",
        '"Year" "Age" "mx"\n"1" 2019 "0" 0.004\n"2" 2019 "1" 3e-04\n"3" 2019 "110+" 0.7\n',
        "Year Age mx\n1 2019 0 0.004\n2 2019 1 3e-04\n3 2019 110+ 0.7\n",
    ],
)
@pytest.mark.parametrize("separator", [None, "space"])
def test_columns_parted_by_spaces(read, text, separator):
    assert as_csv(read(text, separator=separator)) == LIFE


def test_labels_of_several_words_and_empty_cells_keep_their_columns(read):
    text = (
        "Place         Age group     Cases   Rate\n"
        "New York      15 to 34               1.5\n"
        "Ohio          85 and over      12    2.5\n"
        "North Dakota  35 to 44          7\n"
    )
    clean = "Place,Age group,Cases,Rate\nNew York,15 to 34,,1.5\nOhio,85 and over,12,2.5\nNorth Dakota,35 to 44,7,\n"
    assert as_csv(read(text)) == clean


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_row_names_that_are_no_row_numbers_are_kept(read, separator):
    text = '"site"|"n"\n"7"|"Base of tongue"|1\n"12"|"Lip"|2\n'.replace("|", separator)
    assert as_csv(read(text)) == "Column 1,site,n\n7,Base of tongue,1\n12,Lip,2\n"


@pytest.mark.parametrize(
    "text",
    [
        "age\n15 years\n16 years\n17 years\n",
        "stage\nStage I\nStage 2\nStage 3\n",
        "id,visit day\n1,day 5\n2,day 7\n",
        "id\n1234567890123456\n1234567890123457\n",
    ],
)
def test_other_spaces_part_nothing(read, text):
    assert as_csv(read(text)) == text


def test_two_spaces_around_an_empty_cell(read):
    assert as_csv(read("a b c\n1  3\n4 5 6\n")) == "a,b,c\n1,,3\n4,5,6\n"


def test_a_late_row_that_lacks_a_cell_is_named(refusal):
    assert "row 302" in refusal(HEADER + ROWS * 100 + "  2019         0.5\n").message


@pytest.mark.parametrize(
    ("text", "widths", "last"),
    [
        ("000000011 45C099\n000000022102C019\n", [8, 1, 3, 4], "00000002,2,102,C019"),
        ("00000001145C099\n00000002262C019\n", [8, 1, 2, 4], "00000002,2,62,C019"),
        ("00001Müller  45\n00002De Wit 102\n", "5,7,3", "00002,De Wit,102"),
    ],
)
def test_fixed_widths_are_asked_for(read, refusal, text, widths, last):
    assert refusal(text).field == "cases.widths"
    assert as_csv(read(text, widths=widths)).splitlines()[2] == last


def test_fixed_widths_under_a_header(read):
    table = read("idsexage\n 1M   45x\n 2F  102x\n", widths=[2, 3, 3])
    assert as_csv(table) == "id,sex,age\n1,M,45\n2,F,102\n"
    assert "8 of the 9 characters" in table.notes[0]
