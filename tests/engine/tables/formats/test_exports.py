"""Registry exports, in the forms for which there is no public sample."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from obverse.engine.analyses.risk.inputs.roles import guess_incidence
from obverse.engine.base.errors import InputError
from obverse.engine.tables.formats.seerstat import parse_dictionary
from support.printed import as_csv
from support.seerstat import dictionary

VARIABLES = ["Sex", "Age recode with <1 year olds", "Crude Rate", "Count", "Population"]
LABELS = {"Sex": ["Male and female", "  Male"], VARIABLES[1]: ["00 years", "85+ years"]}
CLEAN = f"{','.join(VARIABLES)}\nMale and female,00 years,,0,1234\nMale,85+ years,12.5,25,200000\n"
EXPORTS = {
    "codes": ("0,0,NA,0,1234\n1,1,12.5,25,200000\n", {"labels": LABELS, "delimiter": "comma"}),
    "codes under a header": ("a;b;c;d;e\n0;0;.;0;1234\n1;1;12.5;25;200000\n", {
        "labels": LABELS, "delimiter": "semicolon", "header": True,
    }),
    "labels": ("Male and female\t00 years\t \t0\t1,234\n  Male\t85+ years\t12.5\t25\t200,000\n", {}),
    "spaces": ('"Male and female" "00 years" . 0 1234\n"  Male" "85+ years" 12.5 25 200000\n', {"delimiter": "space"}),
    "flags": ("Male and female\t00 years\t~\t0\t1234\n  Male\t85+ years\t12.5#\t25\t200000\n", {"flags": True}),
}  # fmt: skip


@pytest.mark.parametrize("form", EXPORTS)
@pytest.mark.parametrize(("data", "chosen"), [("r.txt", "r.txt"), ("r.txt.gz", "R.DIC"), ("export.txt", "R.DIC")])
def test_seerstat_data_are_read_with_their_dictionary(read, write, form, data, chosen):
    text, options = EXPORTS[form]
    write("R.DIC", dictionary(VARIABLES, **options))
    write(data, gzip.compress(text.encode()) if data.endswith(".gz") else text)
    table = read(file=chosen)
    assert as_csv(table) == CLEAN
    assert {file.name for file in table.inputs} == {"R.DIC", data}


def test_a_changed_dictionary_is_noticed_and_a_foreign_one_refused(read, write, refusal):
    write("r.txt", "a\t1\nb\t2\n")
    write("r.dic", dictionary(["Site", "Count"]))
    assert read(file="r.txt").columns == ("Site", "Count")
    write("r.dic", dictionary(["Site", "Count", "Population"]))
    assert "2 columns, but r.dic lists 3 variables" in refusal(file="r.txt").message


NAMES = st.text("abZ 09<>()[]/,;:=%#+-&é", min_size=1, max_size=20).map(str.strip).filter(bool)


@pytest.mark.slow
@given(st.dictionaries(NAMES, st.lists(st.tuples(st.integers(0, 3), NAMES), max_size=5), min_size=1, max_size=12))
def test_any_dictionary_reads_back(variables):
    labels = {name: ["  " * depth + label for depth, label in own] for name, own in variables.items()}
    found = parse_dictionary(dictionary(list(variables), labels), "x.dic")
    assert found.variables == tuple(variables)
    assert {name: list(own.values()) for name, own in found.labels.items()} == labels


@pytest.mark.slow
@given(st.integers(0, 400), st.text(max_size=30))
def test_a_damaged_dictionary_never_crashes(length, tail):
    try:
        found = parse_dictionary(dictionary(VARIABLES, LABELS)[:length] + tail, "x.dic")
    except InputError as problem:
        assert "x.dic" in problem.message
    else:
        assert all(found.variables)


@pytest.mark.parametrize(
    ("headings", "measure"),
    [
        ("N0_4,N5_9,N10", "Cases"),
        ("0-4,5-9,10+", "Value"),
        ("00-04 years,05-09 years,10 and over", "Value"),
        ("X0.4,X5.9,X10.", "Value"),
        ("pop_0_4,pop_5_9,pop_10plus", "Population"),
    ],
)
def test_a_column_for_each_age_band_becomes_a_row_for_each(read, headings, measure):
    table = read(f"sex,Total,{headings}\nM,60,10,20,30\nF,9,4,5,~\n")
    assert as_csv(table) == f"sex,Age,{measure}\nM,0-4,10\nM,5-9,20\nM,10+,30\nF,0-4,4\nF,5-9,5\nF,10+,\n"
    assert table.withheld(measure).sum() == 1
    assert "row 3" in table.error(measure, [5], "x").message


@pytest.mark.parametrize(
    "text", ["id,age_0_4,age_5_9,age_10_14\na,0,1,0\nb,1,0,0\n", "id,packs_20_29,packs_30_39,packs_40_49\na,3,4,5\n"]
)
def test_facts_about_people_are_not_made_long(read, text):
    assert as_csv(read(text)) == text


def test_headings_that_a_spreadsheet_made_into_dates_are_named(refusal):
    assert "'9-May' and 'Oct-14' into dates" in refusal("sex,0-4,9-May,Oct-14,15-19,20-24\nM,1,2,3,4,5\n").message


def test_an_explorer_trend_gets_a_row_for_each_group(read):
    table = read(
        '"Oropharynx"\n"Recent Trends, 2000-2001"\n"By Sex, All Races, All Ages"\n\n'
        '"","Female","Female","Female","Male","Male","Male"\n'
        '"Year of Diagnosis"' + ',"Rate per 100,000","Lower 95% C.I.","Upper 95% C.I."' * 2 + "\n"
        '"2000","1.1","1.0","1.2","4.1","3.9","4.3"\n"2001","1.2","1.1","1.3","4.4","4.2","4.6"\n\n\n'
        '"Methodology:"\n"-Rates are per 100,000 and are age-adjusted to the 2000 US Std Population."\n'
        "Created by https://seer.cancer.gov/statistics-network/explorer/ on Tue May 05 2026."
    )
    assert table.how_read["format"] == "SEER*Explorer export"
    assert table.labels("Sex").tolist() == ["Female", "Male"] * 2
    assert table.numbers("Rate per 100,000").tolist() == [1.1, 4.1, 1.2, 4.4]
    assert guess_incidence(table) == {
        "rate": "Rate per 100,000",
        "per": 100_000,
        "lower": "Lower 95% C.I.",
        "upper": "Upper 95% C.I.",
        "age_adjusted": True,
    }


def test_unpacked_ci5_files_are_read_together_with_each_registrys_open_band(read, write):
    write("pop.csv", "REGISTRY,SEX,AGE_GROUP,P0_4,P5_9,P10_14,P15,P_unk\n1,1,4,10,20,30,40,0\n2,2,3,50,60,70,0,0\n")
    write("Registry.txt", "1 * Ruritania, North: White    2013-2017\n2   Ruritania   2013-2016\n")
    table = read("REGISTRY,SEX,CANCER,TOTAL,N0_4,N5_9,N10_14,N15,N_unk\n1,1,5,11,1,2,3,4,1\n2,2,5,18,5,6,7,0,0\n")
    assert table.labels("Age").tolist() == ["0-4", "5-9", "10-14", "15+", "Unknown", "0-4", "5-9", "10+", "Unknown"]
    np.testing.assert_array_equal(table.numbers("Person-years"), [10, 20, 30, 40, 0, 50, 60, 70, 0])
    assert list(table.labels("Ethnic group").categories) == ["White", "All"]
    assert table.outline("Registry") == {"ruritania,north": {"ruritania"}}
