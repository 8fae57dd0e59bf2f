"""Ratios, doses, standardised ratios and the burden, against planted truths."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from obverse.engine import InputError, run_study
from obverse.engine.disclosure.release import release
from obverse.engine.stats.rate_tests.comparisons import excess_limits, ratio_limits
from obverse.engine.stats.rate_tests.estimates import Strata
from obverse.engine.stats.survival.recurrent import mean_cumulative_count
from support.late_effects.small_cohort import EVENTS, IDS, PEOPLE, PERSONS, TREATED, diagnoses, run, study
from support.questions import answered, question

MANY = 12_000
COHORT = pd.DataFrame({"id": range(MANY), "sex": "F", "born": "1975-06-01", "dx": "1985-03-10", "end": "2010-03-10"})


def at_rates(rates):
    years = np.random.default_rng(3).exponential(1 / rates)
    days = pd.Timestamp("1990-03-12") + pd.to_timedelta((years.clip(max=30) * 365.25).round(), "D")
    return pd.DataFrame({"id": range(MANY), "date": days, "code": "I42"})[years < 19.9]


@pytest.mark.parametrize("layout", ["wide", "cycles"])
def test_a_planted_dose_response_is_recovered(tmp_path, layout):
    dose = np.random.default_rng(4).choice([0, 100, 250, 400], MANY)
    exposures, changes = pd.DataFrame({"id": range(MANY), "dose": dose}), {}
    if layout == "cycles":
        exposures, changes = (
            exposures.loc[exposures.index.repeat(dose // 50)].assign(name="dose", dose=50),
            {"exposures__dose": "dose"},
        )
    result = run(
        tmp_path, exposures, COHORT, at_rates(0.01 * (1 + dose / 100)), dose_bands={"dose": [200, 300]}, **changes
    )
    bands = result["doses"]
    assert bands["dose"].tolist() == ["Unexposed", "under 200", "200 to under 300", "300 or more"]
    assert bands["rate_ratio"].tolist() == pytest.approx([1, 2, 3.5, 5], rel=0.15) and bands["p_trend"][0] < 1e-20
    assert (bands["lower"][1:] < [2, 3.5, 5]).all() and (bands["upper"][1:] > [2, 3.5, 5]).all()


def test_an_effect_that_ignores_the_dose_shows_no_trend(tmp_path):
    dose = np.random.default_rng(4).uniform(-200, 400, MANY).clip(0).round()
    result = run(
        tmp_path, pd.DataFrame({"id": range(MANY), "dose": dose}), COHORT, at_rates(0.003 * (1 + 3 * (dose > 0)))
    )
    assert len(result["doses"]) == 4 and result["doses"]["p_trend"][0] > 0.05


def test_where_everyone_is_exposed_higher_doses_are_compared_with_lower(tmp_path):
    dose = np.random.default_rng(4).uniform(10, 55, MANY).round(1)
    result = run(tmp_path, pd.DataFrame({"id": range(MANY), "dose": dose}), COHORT, at_rates(0.002 * np.exp(dose / 30)))
    assert result["links"]["exposure"].tolist() == ["dose of 40 or more"]
    assert result["doses"]["rate_ratio"].tolist() == pytest.approx([1, np.exp(0.5), np.exp(1)], rel=0.15)


def test_without_unexposed_cases_a_ratio_has_an_exact_lower_limit(tmp_path):
    ratio = Strata(*np.array([[12.0], [100], [0], [300]])).rate_ratio().with_limits(0.95)
    share = stats.binomtest(12, 12).proportion_ci().low
    assert ratio == (np.inf, pytest.approx(3 * share / (1 - share)), np.inf)
    result = run(tmp_path, events=diagnoses(0.3 * TREATED, "I50"))
    assert "rate ratio of at least" in result.headline.text
    # Where zeros are withheld, so is the sign of one.
    assert np.isfinite(release(result, profile="uscs").result["links"]["rate_ratio"]).all()


def test_limits_against_controls_cover_where_poisson_ones_do_not():
    random = np.random.default_rng(0)
    observed, controls = random.poisson(60, 4000) * 1.0, random.poisson(30, 4000) * 1.0
    for limits, truth in ((ratio_limits, 2), (excess_limits, 30)):
        right, plain = (limits(observed, controls, variance, 0.95) for variance in (controls, 0 * controls))
        assert 0.95 <= np.mean((right[0] < truth) & (truth < right[1])) < 0.975
        assert np.mean((plain[0] < truth) & (truth < plain[1])) < 0.92
    exact = stats.binomtest(60, 90).proportion_ci()
    wanted = [share / (1 - share) for share in exact]
    assert np.ravel(ratio_limits(*np.array([[60.0], [30], [30]]), 0.95)) == pytest.approx(wanted)


def test_the_burden_and_its_errors_hold_under_death_frailty_and_late_entry():
    random, found = np.random.default_rng(0), []
    for _ in range(400):
        entry, death = random.uniform(-2, 6, 300).clip(0), random.exponential(20, 300)
        entry, death = entry[death > entry], death[death > entry]
        leaves = np.minimum(death, entry + random.exponential(30, len(entry)))
        person = np.repeat(
            np.arange(len(entry)), random.poisson(0.3 * random.gamma(1, 1, len(entry)) * (leaves - entry))
        )
        times = random.uniform(entry[person], leaves[person])
        found.append(np.ravel(mean_cumulative_count(entry, leaves, leaves == death, person, times, np.array([15.0]))))
    counts, errors = np.transpose(found)
    assert counts.mean() == pytest.approx(0.3 * 20 * (1 - np.exp(-15 / 20)), rel=0.015)
    assert errors.mean() == pytest.approx(counts.std(), rel=0.08)


RATES = pd.DataFrame({"age": ["0-19", "20+"] * 2, "sex": ["Female"] * 2 + ["Male"] * 2, "rate": [100, 200, 300, 400]})
POPULATION = {"age": "age", "sex": "sex", "code": "code", "value": "rate", "per": 1e5}


def test_a_populations_rates_however_they_are_laid_out(tmp_path):
    stop = EVENTS.set_index("id")["date"].reindex(IDS, fill_value=pd.Timestamp("2010-03-10"))
    age, entry = (stop - pd.Timestamp("1975-06-01")).dt.days / 365.25, (3570 + 1826.25) / 365.25
    young = np.where(PERSONS["sex"] == "F", 100, 300)
    expected = (young * (age.clip(upper=20) - entry) + (young + 100) * (age - 20).clip(0)).sum() / 1e5
    totals = RATES.assign(sex="Both sexes").head(2), RATES.assign(age="All ages").iloc[::2]
    counts = pd.concat(
        [RATES.assign(years=30_000, rate=RATES["rate"] * 0.5), RATES.assign(years=70_000, rate=RATES["rate"] * 0.5)]
    )
    for changes in (
        {"file": pd.concat([RATES, *totals]).assign(code="i50")},
        {"file": counts.assign(code="I50"), "per": None, "person_years": "years"},
        {
            "file": RATES.assign(age=[0, 20] * 2).rename(columns={"rate": "I50"}),
            "code": None,
            "value": None,
            "each": "I50",
        },
    ):
        (row,) = run(tmp_path, population=POPULATION | changes)["sir"].itertuples()
        assert (row.observed, row.expected) == (len(EVENTS), pytest.approx(expected))


@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        (RATES.assign(code="I42"), {}, "None is among the study's outcomes"),
        (RATES, {"sex": None}, "several rows give a rate"),
        (RATES, {"per": 1}, "Check its unit"),
        (RATES.assign(age=["0-24", "20+"] * 2), {}, "overlap"),
        (RATES.assign(sex=[1, 1, 2, 2]), {}, "recode the sexes"),
    ],
)
def test_doubtful_rates_are_refused(tmp_path, table, changes, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, population=POPULATION | {"file": table.assign(code=table.get("code", "I50"))} | changes)


def test_follow_up_that_the_rates_do_not_reach_is_a_question(tmp_path):
    short = RATES.assign(age=["0-19", "20-24"] * 2, code="I50")
    question(study(tmp_path, population=POPULATION | {"file": short}), "beyond its ages or years")
    women = study(tmp_path, population=POPULATION | {"file": RATES.head(2).assign(code="I50")})
    compared = run_study(answered(women, "with no rate", "Go on"))["sir"]
    assert compared["observed"].item() == len(EVENTS.merge(PERSONS).query("sex == 'F'"))


def test_a_drug_that_only_accompanies_high_doses_is_no_cause(tmp_path):
    random = np.random.default_rng(4)
    dose = random.choice([0, 100, 200, 400], MANY)
    exposures = pd.DataFrame(
        {"id": range(MANY), "dose": dose, "B": 1 * (random.random(MANY) < np.where(dose > 300, 0.6, 0.1))}
    )
    result = run(tmp_path, exposures, COHORT, at_rates(0.002 * (1 + (dose / 130) ** 2)))
    assert result["links"]["exposure"].tolist() == ["dose"] and result["explained_away"]["exposure"].tolist() == ["B"]


def test_years_without_any_event_are_a_question_where_they_would_halve_a_ratio(tmp_path):
    late = EVENTS[EVENTS["date"] >= "2000"]
    assert (
        "Events run from 2000"
        in {one.title: one.statement.text for one in run(tmp_path, events=late).checks}["Coverage"]
    )
    compared = study(tmp_path, events=late, population=POPULATION | {"file": RATES.assign(code="I50")})
    assert str(answered(compared, "lies outside those years", "Follow people").settings.study_start) == "2000-01-01"
    question(study(tmp_path, persons=PERSONS.assign(end="2099-12-31")), "lies outside those years")


def test_a_few_cases_cannot_be_subtracted_from_the_visits(tmp_path):
    persons = pd.concat([PERSONS.assign(group="S"), PERSONS.assign(id=IDS + PEOPLE, group="C")])
    theirs = diagnoses(0.1, "I50").eval("id = id + @PEOPLE")
    others = pd.concat([diagnoses(0.05, "K50"), theirs.head(3).assign(code="K50")])
    events = pd.concat([EVENTS, theirs, others.assign(date=others["date"] + pd.Timedelta(days=1))])
    left = release(run(tmp_path, persons=persons, events=events, persons__group="group", persons__controls="C")).result
    visits = left["care"].query("group == 'Controls'")["visits"]
    assert visits.isna().any() or left["rates"].query("group == 'Controls'")["cases"].isna().all()
