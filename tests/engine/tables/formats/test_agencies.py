"""The marks, spellings and layouts of statistical agencies."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from obverse.engine.base.errors import InputError
from obverse.engine.tables.ages import Band, parse_band
from obverse.engine.tables.levels import is_total
from support.printed import as_csv


def one_column(cells):
    return "id;x\n" + "".join(f"r{number};{cell}\n" for number, cell in enumerate(cells))


@pytest.mark.parametrize(
    "mark", ["[u]", "[c]", "[x]", "[low]", "n.p.", "np", ". .", "F", "x", "...", ":", ": c", "¶¶", "3 or fewer"]
)
def test_a_mark_in_place_of_a_number_is_withheld(read, mark):
    table = read(one_column(["12.5", mark, "[z]", "data not available"]))
    assert_array_equal(table.numbers("x"), [12.5, np.nan, np.nan, np.nan])
    assert table.withheld("x").tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    "cell", ["13.3 #", "13.3*", "*13.3", "13.3 E", "13.3E", "13.3ᴱ", "13.3 bp", "13.3 [u]", "13.3†‡", "13,3 (a)"]
)
def test_a_flagged_number_keeps_its_value(read, cell):
    assert_array_equal(read(one_column(["12", cell, "F"])).numbers("x"), [12, 13.3, np.nan])


@pytest.mark.parametrize(
    "cells", [["1", "2 b", "2 c"], ["1", "1E", "2E"], ["*1", "*17"], ["7 d", "30 d"], ["M", "F"], ["45 F", "50 M"]]
)
def test_labels_are_not_taken_for_flagged_numbers(read, cells):
    table = read(one_column(cells))
    assert list(table.labels("x")) == cells
    assert not table.is_number("x") and not table.withheld("x").any()


AGES = {
    Band(0, 5): ["<5 years", "unter 5 Jahre", "Moins de 5 ans", "Menores de 5 años", "0-4 år", "0～4歳", "Age_0_to_4"],
    Band(15, 20): [
        "15 bis unter 20 Jahre", "15 bis 19", "De 15 a 19 años", "15 à 19 ans", "15 tot 20 jaar", "15 tot 19 jaar",
        "da 15 a 19 anni", "15\u00ad19", "Y15-19", "15 to 19",
    ],
    Band(85, math.inf): [
        "85 plus", "85 Jahre und älter", "85 ans et plus", "85 ans ou plus", "85 y más años", "85 anos ou mais",
        "85 anni e più", "85 jaar of ouder", "85 år och äldre", "85歳以上", "ab 85", "Y_GE85", "age_85_and_over",
    ],
    Band(1, 2): ["12 to 23 months"],
}  # fmt: skip


@pytest.mark.parametrize(("label", "band"), [(label, band) for band, labels in AGES.items() for label in labels])
def test_ages_in_other_languages(label, band):
    assert parse_band(label) == band


def test_a_standardised_rate_is_a_total_and_codes_are_no_ages():
    assert all(map(is_total, ["Age-standardized", "Age standardised", "Insgesamt"]))
    assert not any(map(parse_band, ["AB85", "1a2", "2a", "A1", "0-6 months"]))


@pytest.mark.parametrize(
    "headings",
    [
        "Age_0_to_4,Age_5_to_9,Age_10+",
        "Aged 0 to 4,Aged 5 to 9,Aged 10 and over",
        "age_lt5,age_5_9,age_ge10",
        "X0.to.4,X5.to.9,X10.and.over",
        "unter 5,5 bis unter 10,10 und älter",
        "Y_LT5,Y5-9,Y_GE10",
        "0\u00ad4,5\u00ad9,10+",
    ],
)
def test_headings_that_spell_out_their_bands(read, headings):
    assert as_csv(read(f"sex,{headings}\nM,3,5,9\n")) == "sex,Age,Value\nM,0-4,3\nM,5-9,5\nM,10+,9\n"


@pytest.mark.parametrize(
    ("text", "footer"),
    [
        ("year;n\n2015;1\n2016;2\n", "Myndighetens statistikdatabas"),
        ("place;n\nRiket;1\nSkåne;2\n", "Databas 2020-01-01"),
    ],
)
def test_a_short_footer_without_a_line_end(read, text, footer):
    table = read(text + footer)
    assert len(table) == 2 and footer in table.notes[0]


def test_a_cbioportal_header_is_under_its_comments(read):
    table = read("#Patient\tSurvival (Months)\n#Id\tTime\n#STRING\tNUMBER\n#1\t1\nID\tOS\nA\t4.5\nB\t[Not Available]\n")
    assert as_csv(table) == "ID,OS\nA,4.5\nB,\n"
    assert table.column("OS").description == "Survival (Months)"


def test_a_row_of_units_describes_its_columns(read):
    assert read(",id,time\n,,(days)\n,a,3\n,b,4\n").column("time").description == "(days)"


def test_a_number_for_all_ages_is_not_each_bands(read):
    table = read("Sex,Year,Population,cases_0_4,cases_5_9,cases_10_14\nM,2010,9000,2,3,4\n")
    with pytest.raises(InputError, match="'Population': it has one value for all the age bands") as caught:
        table.numbers("Population", "person_years")
    assert caught.value.field == "cases.person_years"
    assert table.numbers("Year", "year").tolist() == [2010] * 3


def test_the_bands_own_numbers_get_the_plain_name(read):
    table = read("Sex,Population,pop_0_4,pop_5_9,pop_10_14\nM,90,20,30,40\n")
    assert table.numbers("Population", "person_years").tolist() == [20, 30, 40]
    assert table.has("Population (all ages)")
