import numpy as np
import pandas as pd
import pytest

from obverse.engine.tables.guessing.spellings import suggest, with_match
from support.small_risk import INCIDENCE, PREVALENCE, SmallStudy, estimates, small_cases

FINE = """age,sex,count,years
40-49,Male,20,600000
50-59,Male,100,400000
60-79,Male,200,500000
40-49,Female,10,500000
50-59,Female,30,500000
60-79,Female,80,500000
"""


def incidence_of(tmp_path, table, changes=None, **files):
    prepared = SmallStudy(tmp_path, changes, incidence=table, **files).prepare()
    return dict(zip(prepared.strata.labels, (prepared.incidence.estimate * 1e6).round(6).tolist(), strict=True))


EXPECTED = {"40-59, Male": 120, "40-59, Female": 40, "60-79, Male": 400, "60-79, Female": 160}


@pytest.mark.parametrize(
    "table",
    [
        INCIDENCE,
        FINE,
        FINE + "40-59,Male,120,1000000\n40-79,Female,120,1500000\nAll ages,Male,320,1500000\n",
        INCIDENCE + "40-59,Both sexes,160,2000000\nTotal,,440,3000000\nUnknown,Male,3,0.5\n",
        FINE.replace("40-49,Female,10,500000\n50-59,Female,30,500000", "40-59 years,Female ,40,1000000"),
    ],
    ids=["plain", "finer", "subtotals", "totals", "banded by sex"],
)
def test_counts_are_pooled_and_totals_never_counted_twice(tmp_path, table):
    assert incidence_of(tmp_path, table) == EXPECTED


@pytest.mark.parametrize("gap", ["", "40-49,Male,Suppressed,600000\n", "40-49,Male,~,600000\n", "40-49,Male,,600000\n"])
def test_a_withheld_or_absent_part_is_never_zero(tmp_path, gap):
    found = incidence_of(tmp_path, FINE.replace("40-49,Male,20,600000\n", gap))
    assert np.isnan(found.pop("40-59, Male"))
    assert found.items() < EXPECTED.items()


def test_years_are_pooled_only_where_every_year_is_there(tmp_path):
    header, *rows = INCIDENCE.splitlines()
    table = [f"{header},year", *(f"{row},{year}" for year in (2011, 2012) for row in rows)]
    assert incidence_of(tmp_path, "\n".join(table), {"incidence.pool": "year"}) == EXPECTED
    assert np.isnan(incidence_of(tmp_path, "\n".join(table[:-1]), {"incidence.pool": "year"})["60-79, Female"])


def test_recoding_two_levels_into_one_pools_them(tmp_path):
    table = INCIDENCE.replace("40-59,Male,120,1000000", "40-59,A,20,300000\n40-59,B,100,700000")
    table = table.replace("60-79,Male,200,500000", "60-79,A,50,100000\n60-79,B,150,400000")
    recode = {"incidence.recode": {"sex": {"Male": ["A", "B"]}}}
    assert incidence_of(tmp_path, table, recode) == EXPECTED
    assert np.isnan(incidence_of(tmp_path, table.replace("60-79,A,50,100000\n", ""), recode)["60-79, Male"])


def test_cases_in_wider_bands_widen_the_strata(tmp_path):
    cases = small_cases().assign(age="40-79 years")
    assert list(incidence_of(tmp_path, INCIDENCE, cases=cases)) == ["40-79, Male", "40-79, Female"]


@pytest.mark.slow
def test_partly_covered_and_missed_bands(tmp_path):
    table = INCIDENCE + "80+,Male,9,9000\n80+,Female,9,9000\n"
    result = SmallStudy(tmp_path, incidence=table, prevalence=PREVALENCE.replace("60-79", "60-69")).run()
    cases = small_cases().query("sex == 'Male' and age >= 60")
    risk = estimates(result, "risk_exposed")
    assert f"covers only 60-69; {(cases['age'] > 69).mean():.0%} of the cases" in risk.loc["60-79, Male", "note"]
    assert np.isnan(risk.loc["80+, Male", "median"]) and "no prevalence" in risk.loc["80+, Male", "note"]
    empty = estimates(result, "exposed_share").loc["80+, Male"]
    assert empty["note"] == "no cases" and empty["lower"] < 0.65 < empty["upper"]


def test_a_level_that_no_case_has_gets_no_number(tmp_path):
    cases = small_cases().replace({"Female": "F"})
    result = SmallStudy(tmp_path, {"cases.accept": "spellings of sex"}, cases).run()
    assert estimates(result, "risk_exposed")["median"].isna().to_dict() == {key: "Female" in key for key in EXPECTED}
    assert result["cases_outside"]["cases"].sum() == (cases["sex"] == "F").sum()


def test_missing_covariates_keep_their_rows(tmp_path):
    cases = small_cases().astype({"age": object})
    cases.loc[:9, "age"], cases.loc[10:19, "age"], cases.loc[20:29, "marital"] = "Unknown", None, None
    prepared = SmallStudy(tmp_path, {"cases.covariates": ["marital"]}, cases).prepare()
    assert prepared.cases.cells.tested.sum() == len(cases)
    assert prepared.cases.by_group[4:].sum() == 20


def test_cells_hold_exactly_the_cases(tmp_path):
    cases = small_cases(3000).assign(size=np.random.default_rng(1).normal(size=3000))
    cells = SmallStudy(tmp_path, {"cases.covariates": ["size", "marital"]}, cases).prepare().cases.cells
    assert cells.cuts.tolist() == [39, 1, 1, 100]
    assert not pd.DataFrame(cells.bins).duplicated().any()
    by_age = pd.Series(cells.exposed).groupby(cells.bins[:, 0]).sum()
    assert by_age.tolist() == (cases["hpv"] == "P").groupby(cases["age"]).sum().tolist()


def test_grades_are_not_mistaken_for_bands(tmp_path):
    cases = small_cases().assign(nodes=["N0", "N1", "N2", "Unknown"] * 150, her2=["0", "1+", "2+"] * 200)
    prepared = SmallStudy(tmp_path, {"cases.covariates": ["nodes", "her2"]}, cases).prepare()
    assert [len(covariate.levels) for covariate in prepared.covariates] == [0, 3, 4, 2]


RACES = ["White", "Black", "Hispanic", "Asian or Pacific Islander"]


@pytest.mark.parametrize(
    ("label", "levels", "expected"),
    [
        ("M", ["Male", "Female"], "Male"),
        ("Women", ["M", "F"], "F"),
        ("Non-Hispanic White", RACES, "White"),
        ("Hispanic (All Races)", RACES, "Hispanic"),
        ("Black or African American", RACES, "Black"),
        ("White", ["Hispanic", "Non-Hispanic White"], "Non-Hispanic White"),
        ("Non-Hispanic Unknown Race", RACES, None),
        ("Non-Hispanic", RACES, None),
        ("Non-white", RACES, None),
        ("1", ["Male", "Female"], None),
        ("Stage II", ["I", "II", "III"], "II"),
        ("Never smoker", ["Smoker"], None),
    ],
)
def test_suggestions(label, levels, expected):
    assert suggest(label, levels) == expected


def test_a_match_follows_an_earlier_recoding():
    assert with_match({"Male": ["man"]}, "M", "Male") == {"Male": ["man", "M"]}
    assert with_match({"Men": [1], "Women": [2]}, "Men", "Male") == {"Women": [2], "Male": [1]}
