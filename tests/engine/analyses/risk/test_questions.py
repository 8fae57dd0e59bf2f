"""What a row is, which rows are lost and what the units are: each is right, or a question whose answers are."""

import copy
import io

import numpy as np
import pandas as pd
import pytest

from obverse.engine import ExportSettings, InputError, export_result
from support.questions import answered, prepared, question, remarks
from support.small_risk import INCIDENCE, SmallStudy, small_cases

RATES = [12, 4, 40, 16]
SURVEY = {"prevalence": {"file": "survey.csv", "exposure": "x", "exposed": [1], "unexposed": [0]}}


def rates(study):
    return list((prepared(study).incidence.estimate * 1e5).round(3))


def survey(people=2000, **more):
    random = np.random.default_rng(2)
    age, sex = random.integers(40, 80, people), random.choice(["Male", "Female"], people)
    return pd.DataFrame({"age": age, "sex": sex, "x": (random.random(people) < 0.3) * 1.0, **more})


def with_survey(folder, frame, changes=None, **more):
    return SmallStudy(
        folder, copy.deepcopy(SURVEY) | (changes or {}), prevalence=frame.to_csv(index=False), **more
    ).study()


@pytest.mark.parametrize("name", ["patient_id", "USUBJID", "bcr_patient_barcode", "kennung"])
def test_a_person_with_several_rows_counts_once(tmp_path, name):
    people = small_cases().assign(**{name: np.arange(600) * 7})
    visits = people.loc[people.index.repeat(np.where(people["hpv"] == "P", 4, 1))]
    visits = visits.assign(visit=visits.groupby(name).cumcount()).sample(frac=1, random_state=1)
    study = answered(SmallStudy(tmp_path, cases=visits).study(), "several rows", "Use each one's first")
    assert list(prepared(study).cases.by_group.sum(axis=0)) == [*people["hpv"].value_counts()[["P", "N"]], 0]


def test_the_chosen_row_follows_its_order(tmp_path):
    people = small_cases().assign(id=range(600), seen="2015-01-01")
    later = people[:100].assign(hpv="P", seen="2016-01-01")
    study = SmallStudy(tmp_path, {"cases.id": "id", "cases.order_by": "seen"}, pd.concat([later, people])).study()
    exposed = {
        which: prepared(study.changed({"cases.which_row": which})).cases.by_group[:, 0].sum()
        for which in ("first", "last")
    }
    assert exposed == {"first": (people["hpv"] == "P").sum(), "last": 100 + (people["hpv"][100:] == "P").sum()}


def test_nobody_is_dropped_because_a_household_is_called_id(tmp_path):
    cases = small_cases()[["sex", "hpv"]].assign(age=50, id=np.arange(600) // 2)
    study = answered(SmallStudy(tmp_path, cases=cases).study(), "several rows", "Every row")
    assert len(prepared(study).data["cases"]) == 600


def test_a_table_of_groups_can_be_counted(tmp_path):
    cases = small_cases()[["sex", "hpv"]].assign(age=np.tile([50, 70], 300))
    groups = cases.value_counts().reset_index()
    study = answered(SmallStudy(tmp_path, cases=groups).study(), "a row for each group", "A row is as many")
    assert np.array_equal(prepared(study).cases.by_group, SmallStudy(tmp_path, cases=cases).prepare().cases.by_group)


@pytest.mark.parametrize("more", [1.0, 1.08])
def test_a_total_that_is_not_exact_is_confirmed(tmp_path, more):
    nation = pd.read_csv(io.StringIO(INCIDENCE))
    shares = {"East": 0.5 / more, "West": 0.3 / more, "North": 0.2 / more, "Utopia": 1}
    table = pd.concat(
        nation.assign(
            region=name, count=(nation["count"] * share / 5).round() * 5, years=(nation["years"] * share).round(-2)
        )
        for name, share in shares.items()
    )
    study = SmallStudy(tmp_path, {"incidence.pool": ["region"]}, incidence=table.to_csv(index=False)).study()
    assert rates(answered(study, "'Utopia' is (about )?the sum", "Leave out its parts")) == RATES


def test_blanks_can_mean_unexposed(tmp_path):
    whole = survey()
    skipped = whole.assign(x=whole["x"].mask((whole["x"] == 0) & (whole.index % 2 == 0)))
    found = prepared(answered(with_survey(tmp_path, skipped), "'x' is blank", "Blank means unexposed"))
    assert np.array_equal(
        found.prevalence.evidence.estimate, prepared(with_survey(tmp_path, whole)).prevalence.evidence.estimate
    )


@pytest.mark.slow
def test_a_small_loss_stands_in_a_check_and_its_count_does_not_leave(tmp_path):
    cases = small_cases()
    cases.loc[:2, "sex"] = None
    result = SmallStudy(tmp_path, {"cases.restricted": True}, cases).run()
    (check,) = [check for check in result.checks if check.title == "Inputs"]
    assert check.status == "caution" and "3 rows (under 1%)" in check.statement.text
    released = export_result(result, tmp_path / "out", ExportSettings(charts=(), report=())).release.result
    assert next(check for check in released.checks if check.title == "Inputs").statement.text == (
        "In registry.csv, some rows were left out of every stratum: 'sex' is blank."
    )


def test_another_spelling_of_a_stratum_is_matched_on_request(tmp_path):
    cases = small_cases()
    right = SmallStudy(tmp_path, cases=cases).prepare().cases.by_group
    cases.loc[:5, "sex"] = cases["sex"].str[0]
    study = answered(SmallStudy(tmp_path, cases=cases).study(), "may mean the same", "They mean the same")
    assert np.array_equal(prepared(study).cases.by_group, right)


def test_a_filter_asks_about_blanks_and_other_spellings(tmp_path):
    cases = small_cases().assign(site=np.resize(["Tonsil"] * 6 + ["Tonsils", None, None, "Lung"], 600))
    study = SmallStudy(tmp_path, {"cases.keep": {"site": "Tonsil"}}, cases).study()
    study = answered(
        answered(study, "'site', which a filter looks at, is blank", "Leave"), "'Tonsils'", "They mean the"
    )
    assert len(prepared(study).data["cases"]) == 420


def test_blanks_among_rows_that_are_filtered_out_anyway_are_no_loss(tmp_path):
    cases = small_cases().assign(year=np.resize([2009, 2010], 600), site=np.resize([None, "Tonsil"], 600))
    found = SmallStudy(tmp_path, {"cases.keep": {"site": "Tonsil"}, "cases.ranges": {"year": "2010+"}}, cases).prepare()
    assert len(found.data["cases"]) == 300 and not remarks(found.data["cases"])


@pytest.mark.parametrize("column", ["hpv", "marital"])
def test_a_small_file_that_lacks_a_column_is_a_question(tmp_path, column):
    small_cases(20).drop(columns=column).to_csv(tmp_path / "more.csv", index=False)
    changes = {"cases.file": ["registry.csv", "more.csv"], "cases.covariates": ["marital"]}
    question(SmallStudy(tmp_path, changes).study(), "nearly all of 'more.csv'")


def test_rows_without_a_partner_are_a_question_where_they_share_an_outcome(tmp_path):
    cases = small_cases().assign(id=range(600))
    absent = cases.index[cases["hpv"] == "N"][:40]
    cases.drop(index=absent)[["id", "marital"]].to_csv(tmp_path / "more.csv", index=False)
    study = SmallStudy(
        tmp_path, {"cases.join": {"file": "more.csv", "on": "id"}}, cases.drop(columns="marital")
    ).study()
    sizes = [len(prepared(answered(study, "'hpv' is 'N'", title)).data["cases"]) for title in ("Keep", "Leave")]
    assert sizes == [600, 560]


@pytest.mark.parametrize(
    ("heading", "worth"),
    [
        *(
            (name, 1000)
            for name in (
                "Population (thousands)",
                "Pop ('000)",
                "pop_000s",
                "Population x1000",
                "Pop (1,000s)",
                "pop_k",
            )
        ),
        ("Population in millions", 1e6),
        ("Person-years (100,000s)", 1e5),
        ("pop_100k", 1e5),
        ("Person-months", 1 / 12),
        ("Population 2000", 1),
        ("Mid-year population", 1),
    ],
)
@pytest.mark.parametrize("renamed", [False, True])
def test_a_population_is_in_the_unit_of_its_heading(tmp_path, heading, worth, renamed):
    table = pd.read_csv(io.StringIO(INCIDENCE))
    table[heading] = table.pop("years") / worth
    changes = {"incidence.columns": {"years": heading}} if renamed else {"incidence.person_years": heading}
    assert rates(SmallStudy(tmp_path, changes, incidence=table.to_csv(index=False)).study()) == RATES


def test_unlabelled_thousands_are_a_question(tmp_path):
    study = SmallStudy(tmp_path, incidence=INCIDENCE.replace("000\n", "\n")).study()
    assert rates(answered(study, "Is the unit right", "years is in thousands")) == RATES


@pytest.mark.parametrize("changes", [{}, {"prevalence.bands": {"age": [40, 60, 70]}}])
def test_a_top_coded_age_is_an_open_band(tmp_path, changes):
    incidence = "age,sex,count,years\n" + "".join(
        f"{age},{sex},50,500000\n" for age in ("40-59", "60-69", "70-74", "75+") for sex in ("Male", "Female")
    )
    found = prepared(
        with_survey(tmp_path, survey().assign(age=lambda own: own["age"].clip(upper=70)), changes, incidence=incidence)
    )
    assert found.strata.by[0].levels == ("40-59", "60-69", "70+")


@pytest.mark.parametrize("changes", [{}, {"cases.bands": {"year": [2010, 2015]}}])
def test_years_fall_into_periods(tmp_path, changes):
    cases = small_cases().assign(year=np.resize(np.arange(2010, 2020), 600))
    years = "".join(f"{year},{year - 2000},100000\n" for year in range(2010, 2020))
    incidence, prevalence = (
        f"year,count,years\n{years}2015-2019,85,500000\n",
        "year,k,n\n2010-14,40,400\n2015-19,30,400\n",
    )
    found = SmallStudy(tmp_path, {"strata": ["year"], **changes}, cases, incidence, prevalence).prepare()
    assert found.strata.labels == ("2010-2014", "2015-2019")
    assert list(found.cases.by_group.sum(axis=1)) == [300, 300]
    assert list(found.incidence.estimate * 1e5) == pytest.approx([12, 17])


def test_counts_with_rates_pool_into_wider_bands(tmp_path):
    rows = [("40-49", 10, 5), ("50-59", 30, 30), ("60-79", 20, 40)]
    table = "age,count,rate\n" + "".join(f"{age},{count},{rate}\n" for age, count, rate in rows)
    changes = {"strata": ["age"], "incidence": {"file": "rates.csv", "count": "count", "rate": "rate", "per": 1e5}}
    study = SmallStudy(tmp_path, changes, incidence=table, prevalence="age,k,n\n40-59,9,90\n60-79,9,90\n").study()
    assert rates(study) == [13.333, 40]


def test_only_an_open_band_may_hold_its_population_in_one_row(tmp_path):
    changes = {"strata": ["age"], "incidence.recode": {"age": {"60+": [2, 3], "40-59": [1]}}}
    prevalence = "age,k,n\n40-59,9,90\n60+,9,90\n"
    table = "age,count,years\n1,10,100000\n2,20,100000\n3,15,0\n"
    assert rates(SmallStudy(tmp_path, changes, incidence=table, prevalence=prevalence).study()) == [10, 35]
    with pytest.raises(InputError, match="zero, yet there are cases"):
        SmallStudy(tmp_path, changes, incidence=table.replace("20,100000", "20,0"), prevalence=prevalence).prepare()


def test_a_survey_is_given_the_weight_of_those_who_answered(tmp_path):
    examined = np.arange(2000) % 20 > 0
    frame = survey(WTINT2YR=1.5 + np.arange(2000) % 7, WTMEC2YR=2.5 * examined, WTMEC4YR=1.5 * examined)
    for chosen in ({}, {"prevalence.design.weight": "WTMEC2YR"}):
        assert question(with_survey(tmp_path, frame, chosen), "weight").answers[0].title == "Weight by WTINT2YR"
    asked = question(with_survey(tmp_path, frame[examined]), "none is chosen")
    assert [answer.title for answer in asked.answers] == ["Weight by WTMEC2YR", "Weight by WTMEC4YR", "Use no weight"]


@pytest.mark.parametrize(
    ("cases", "population", "scales", "asked"),
    [
        ("Cases 2015-2019", "population", (1, 0.2), "5 times too high"),
        ("cases_2010_19", "Mean population 2010-2019 (thousands)", (1, 1e-4), "10 times too high"),
        ("Average Annual Count", "Population 2015-2019", (0.2, 1), "5 times too low"),
        ("Cases 2015-2019", "Population 2015-2019", (1, 1), None),
        ("Cases 2015-2019", "Person-years", (1, 1), None),
        ("Average Annual Count", "Population", (1, 1), None),
        ("Cases 2019/20", "Population 2019", (1, 1), None),
    ],
)
def test_cases_and_population_cover_the_same_years(tmp_path, cases, population, scales, asked):
    table = pd.read_csv(io.StringIO(INCIDENCE))
    table[cases], table[population] = table.pop("count") * scales[0], table.pop("years") * scales[1]
    changes = {"incidence.count": cases, "incidence.person_years": population}
    study = SmallStudy(tmp_path, changes, incidence=table.to_csv(index=False)).study()
    assert rates(answered(study, asked, "Multiply") if asked else study) == RATES


def test_thousands_show_in_the_oldest_though_the_median_is_usual(tmp_path):
    table = "age,sex,count,years\n40-59,Male,2,1000\n60-79,Male,75,500\n40-59,Female,1,1000\n60-79,Female,40,500\n"
    study = SmallStudy(tmp_path, incidence=table).study()
    assert rates(answered(study, "Is the unit right", "years is in thousands")) == [0.2, 0.1, 15, 8]


@pytest.mark.parametrize("others", [{}, {"Anus": 0.25}])
def test_names_that_overlap_are_not_pooled_unasked(tmp_path, others):
    table = pd.read_csv(io.StringIO(INCIDENCE))

    def study(shares):
        sites = pd.concat(table.assign(site=name, count=table["count"] * share) for name, share in shares.items())
        changes = {"incidence.pool": ["site"], "incidence.same_people": True}
        return SmallStudy(tmp_path, changes, incidence=sites.to_csv(index=False)).study()

    rest = 1 - sum(others.values())
    overlapping = study({"Colon": 0.3, "Colon and rectum": rest, **others})
    assert rates(answered(overlapping, "by its name to include 'Colon'", "Leave out its parts")) == RATES
    assert rates(study({"Rectum": 0.1, "Colon excluding rectum and anus": rest - 0.1, **others})) == RATES


def test_blanks_that_mean_unknown_are_still_listed(tmp_path):
    frame = survey().assign(x=lambda own: own["x"].mask(own.index % 4 == 0))
    found = prepared(answered(with_survey(tmp_path, frame), "'x' is blank", "Blank means unknown"))
    assert "500 rows (25%) were taken to be of unknown exposure" in remarks(found.data["prevalence"])


def test_blanks_outside_every_stratum_are_no_loss(tmp_path):
    adults = survey().assign(x=lambda own: own["x"].mask(own.index < 20))
    found = prepared(with_survey(tmp_path, pd.concat([adults, survey(900).assign(age=15, x=np.nan)])))
    assert "20 rows (1%)" in remarks(found.data["prevalence"])


def test_a_top_coded_survey_covers_all_of_an_open_stratum(tmp_path):
    frame = survey().assign(age=lambda own: own["age"].clip(upper=70))
    found = prepared(with_survey(tmp_path, frame, incidence=INCIDENCE.replace("60-79", "60+")))
    assert found.prevalence.covered["age"][-1][0].upper == np.inf
    assert not any(remark.corrects for remark in found.data["prevalence"].remarks)


def test_the_earliest_row_is_offered_by_its_date(tmp_path):
    people = small_cases().assign(id=range(600), seen="2015-01-01")
    study = SmallStudy(tmp_path, cases=pd.concat([people[:100].assign(hpv="P", seen="2016-01-01"), people])).study()
    found = prepared(answered(study, "several rows", "Use the earliest seen"))
    assert found.cases.by_group[:, 0].sum() == (people["hpv"] == "P").sum()
