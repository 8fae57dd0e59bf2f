"""Rows are pooled without counting a case or a person twice, and a missing row is never a zero."""

import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError, Task, load_study
from obverse.engine.analyses.risk.analysis import prepare
from support.shared import shared_file
from support.small_risk import INCIDENCE, PREVALENCE, SmallStudy, estimates, small_cases

GROUPS = ["40-59,Male", "60-79,Male", "40-59,Female", "60-79,Female"]


def pooled(folder, column, levels, changes=None, without=()):
    """`levels` gives each level's count and person-years, which every group has."""
    rows = [f'{group},"{level}",{count},{years}' for group in GROUPS for level, (count, years) in levels.items()]
    text = "\n".join([f"age,sex,{column},count,years", *(row for at, row in enumerate(rows) if at not in without)])
    study = SmallStudy(folder, {"incidence.pool": [column], **(changes or {})}, incidence=text + "\n")
    evidence = study.prepare().incidence
    return evidence.count, evidence.size


@pytest.mark.parametrize(
    ("column", "levels", "expected"),
    [
        ("site", {"Tonsil": (30, 1000), "Tongue": (10, 1000), "All sites": (900, 1000)}, (40, 1000)),
        ("site", {"Leeds": (30, 1000), "York": (10, 400)}, (40, 1400)),
        ("year", {2013: (30, 1000), 2014: (10, 1000)}, (40, 2000)),
        ("year", {2012: (5, 900), 2013: (30, 1000), 2014: (10, 1100), "2013-2014": (40, 2100)}, (45, 3000)),
        ("race", {"Non-Hispanic White": (30, 1000), "Hispanic (any race)": (10, 500), "Unknown": (2, 0)}, (42, 1500)),
    ],
)
def test_pooling(tmp_path, column, levels, expected):
    assert [set(values) for values in pooled(tmp_path, column, levels)] == [{value} for value in expected]


def test_equal_populations_that_nothing_explains_are_a_question(tmp_path):
    levels = {"A": (30, 1000), "B": (10, 1000)}
    with pytest.raises(InputError, match="equal populations") as asked:
        pooled(tmp_path, "kind", levels)
    assert [pooled(tmp_path, "kind", levels, {asked.value.field: same})[1][0] for same in (True, False)] == [1000, 2000]


@pytest.mark.parametrize(
    ("column", "one", "other"),
    [
        ("race", "White (includes Hispanic)", "Hispanic (any race)"),
        ("race", "White", "Non-Hispanic White"),
        ("site", "  Oral Cavity and Pharynx", "    Tonsil"),
        ("site", "C00-14", "C09"),
        ("year", "2010-2014", "2013-2017"),
    ],
)
def test_overlapping_levels_are_never_added(tmp_path, column, one, other):
    with pytest.raises(InputError, match="overlap"):
        pooled(tmp_path, column, {one: (30, 1000), other: (10, 500)})


def test_levels_that_exceed_their_total_are_never_added(tmp_path):
    with pytest.raises(InputError, match="add up to 75, but their total is 40"):
        pooled(
            tmp_path, "site", {"Gliomas": (40, 900), "Glioblastoma": (25, 900), "Other": (10, 900), "Total": (40, 900)}
        )


def test_a_group_that_lacks_a_row_gets_no_estimate_even_if_most_do(tmp_path):
    count, _ = pooled(tmp_path, "year", {2013: (30, 1000), 2014: (20, 1000)}, without=(0, 3, 4))
    assert np.isnan(count).sum() == 3 and np.nansum(count) == 50
    with pytest.raises(InputError, match="withheld, zero or absent"):
        pooled(tmp_path, "year", {2013: (30, 1000), 2014: (20, 1000)}, without=(0, 3, 4, 7))


def test_a_row_of_totals_under_the_cases_is_no_case(tmp_path):
    cases = pd.concat([small_cases()[["sex", "age", "hpv"]], pd.DataFrame({"sex": ["Total"], "age": [35_000]})])
    assert SmallStudy(tmp_path, cases=cases).prepare().cases.by_group.sum() == 600


def test_wonder_subtotals_are_set_aside(tmp_path):
    rows = (f",{group},2013,30,1000\n,{group},2014,10,1000\nTotal,{group},,40,2000\n" for group in GROUPS)
    study = SmallStudy(
        tmp_path, {"incidence.pool": "year"}, incidence="Notes,age,sex,year,count,years\n" + "".join(rows)
    )
    assert set(study.prepare().incidence.count) == {40}


def test_cut_bands_leave_out_subtotals_and_need_all_their_ages(tmp_path):
    ages = {"Male": ["40-49", "50-59", "40-59", "60-79"], "Female": ["40-49", "60-69", "70-79"]}
    rows = "".join(f"{age},{sex},10,1000\n" for sex, own in ages.items() for age in own)
    prepared = SmallStudy(
        tmp_path, {"incidence.bands": {"age": [40, 60, 80]}}, incidence="age,sex,count,years\n" + rows
    ).prepare()
    counts = pd.Series(prepared.incidence.count, prepared.strata.labels).dropna()
    assert counts.to_dict() == {"40-59, Male": 20, "60-79, Male": 10, "60-79, Female": 20}


def test_cases_with_a_crude_rate_give_the_person_years(tmp_path):
    changes = {"incidence.person_years": None, "incidence.rate": "rate", "incidence.per": 100_000}
    text = "age,sex,count,rate\n" + "".join(f"{group},50,12.5\n" for group in GROUPS)
    assert set(SmallStudy(tmp_path, changes, incidence=text).prepare().incidence.size) == {400_000}


@pytest.mark.slow
def test_filtering_a_survey_leaves_its_design_whole():
    study = load_study(shared_file("studies/risk-oropharynx.obverse"))
    whole, part = (
        prepare(study.changed(changes), Task())
        for changes in ({}, {"prevalence.keep": {"race": ["Black"]}, "prevalence.ranges": {"age": "55-64"}})
    )
    errors = [pd.Series(one.prevalence.se, one.strata.labels).dropna() for one in (whole, part)]
    assert len(errors[1]) == 2
    np.testing.assert_allclose(errors[1], errors[0][errors[1].index], rtol=1e-12)


@pytest.mark.parametrize(
    ("column", "levels", "same", "expected"),
    [
        ("site", {"Anus": (30, 1000), "Cervix": (0, 0)}, None, (30, 1000)),
        ("Year of cancer diagnosis", {2013: (30, 1000), 2014: (10, 1000)}, None, (40, 2000)),
        ("ICD7", {1910: (30, 1000), 1930: (10, 1000)}, None, (40, 1000)),
        ("registry", {"Liverpool": (30, 1000), "Keelung": (10, 400)}, None, (40, 1400)),
        ("year", {2013: (30, 1000), 2014: (10, 1000)}, True, (40, 2000)),
        ("Anatomical region", {"Mouth": (30, 1000), "Throat": (10, 1000)}, True, (40, 1000)),
        ("site", {"North": (30, 1000), "South": (10, 1000)}, False, (40, 2000)),
        ("site", {"Tonsil": (30, 1000), "Tongue": (10, 998)}, True, (40, 1000)),
        ("site", {"Tonsil": (30, 1000), "Tongue": (10, 1000), "All subsites": (40, 1000)}, None, (40, 1000)),
        ("region", {"North": (30, 1000), "South": (10, 400), "All regions": (40, 1400)}, None, (40, 1400)),
    ],
)
def test_people_are_counted_once(tmp_path, column, levels, same, expected):
    found = pooled(tmp_path, column, levels, {"incidence.same_people": same})
    assert [set(values) for values in found] == [{value} for value in expected]


def test_a_site_of_one_sex_does_not_double_the_other_sex(tmp_path):
    rows = [f"{group},Anus,30,1000\n{group},Cervix,{'20,1000' if 'Female' in group else '0,0'}" for group in GROUPS]
    study = SmallStudy(tmp_path, {"incidence.pool": ["site"]}, incidence="\n".join(["age,sex,site,count,years", *rows]))
    assert set(study.prepare().incidence.size) == {1000}


@pytest.mark.parametrize(
    ("levels", "cause"),
    [
        (
            {"Tonsil": (30, 900), "Tongue": (10, 900), "Oropharynx": (40, 900)},
            "'Oropharynx' is the sum of 'Tonsil' and 'Tongue'",
        ),
        ({"Tonsil": (30, 900), "Larynx": (9, 900), "Oropharynx, total": (40, 900)}, "overlap"),
        ({"Tonsil": (30, 900), "Tongue": (10, 899)}, "different populations"),
        ({"C09": (30, 900), "C01": (10, 899)}, "different populations"),
        ({"Tonsil": (30, 900), "Tongue": (10, 900), "Pharynx": (40, 900), "Anus": (7, 900)}, "'Pharynx' is the sum"),
        ({"North": (30, 900), "South": (10, 400), "Sweden": (41, 1300)}, "'Sweden' is about the sum"),
    ],
)
def test_doubtful_sites_are_not_added(tmp_path, levels, cause):
    with pytest.raises(InputError, match=cause):
        pooled(tmp_path, "site", levels)


def test_an_age_of_999_is_unknown_and_not_old(tmp_path):
    cases = pd.concat([small_cases(), small_cases(50).assign(age=999)])
    tables = {"incidence": INCIDENCE.replace("60-79", "60+"), "prevalence": PREVALENCE.replace("60-79", "60+")}
    by_group = SmallStudy(tmp_path, cases=cases, **tables).prepare().cases.by_group
    assert (by_group[:4].sum(), by_group[4:].sum()) == (600, 50)
    with pytest.raises(InputError, match="nobody is aged '200'"):
        SmallStudy(tmp_path, cases=cases.replace({999: 200}), **tables).prepare()


def test_a_case_that_is_listed_twice_counts_once(tmp_path):
    cases = small_cases().assign(patient_id=range(600), registry_id=1)
    twice = pd.concat([cases, cases.query("hpv == 'P'"), cases[:1].assign(age=79)])
    found = (
        SmallStudy(tmp_path, {"cases.id": "patient_id", "cases.which_row": "distinct"}, twice).prepare().cases.by_group
    )
    assert found.sum() == 601


def test_a_table_of_frequencies_is_not_a_list_of_cases(tmp_path):
    table = small_cases().groupby(["sex", "age", "hpv"]).size().rename("Count").reset_index()
    with pytest.raises(InputError, match="its size in 'Count'"):
        SmallStudy(tmp_path, cases=table).prepare()
    assert SmallStudy(tmp_path, cases=small_cases().assign(N=np.arange(600) % 4)).prepare().cases.by_group.sum() == 600


@pytest.mark.slow
def test_a_band_that_the_cases_only_partly_cover_is_marked(tmp_path):
    notes = estimates(SmallStudy(tmp_path, cases=small_cases(2000).query("age >= 52")).run(), "relative_risk")["note"]
    assert set(notes.index[notes.str.contains("only part of this band")]) == {"40-59, Male", "40-59, Female"}
