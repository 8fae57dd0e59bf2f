import itertools

import numpy as np
import pandas as pd
import pytest

from support.level_worlds import simulate
from support.small_levels import SMALL, refusal, small
from support.small_risk import SmallStudy

pytestmark = pytest.mark.slow

LIMITS = ["median", "lower", "upper"]
CELLS = simulate("small", 1, SMALL)[1]


def move(origin="Current", to="Never", name="Quit", **more):
    return {"name": name, "from": origin, "to": to, **more}


def total(result, quantity="cases_prevented"):
    return result["scenarios"].query(f"age == 'All' and quantity == '{quantity}'")[LIMITS].to_numpy()


def test_moving_everyone_to_the_reference_prevents_the_attributable_cases():
    result = small({"scenario": [move("Current"), move("Former")]})
    totals = (
        result["totals"].query("sex == 'All' and region == 'All' and exposure_level == 'All'").set_index("quantity")
    )
    np.testing.assert_allclose(total(result)[0], totals.loc["attributable_cases", LIMITS].astype(float), rtol=1e-3)
    np.testing.assert_allclose(
        total(result, "impact_fraction")[0], totals.loc["attributable_fraction", LIMITS].astype(float), rtol=1e-3
    )


def test_two_levels_have_scenarios_too_and_the_calculator_agrees(tmp_path):
    result = SmallStudy(tmp_path, {"scenario": [move("exposed", "unexposed", share=0.3, where={"sex": "male"})]}).run()
    by_stratum = result["scenarios"].query("age != 'All' and quantity == 'impact_fraction'")
    fraction = result["risk"].query("quantity == 'attributable_fraction'")
    np.testing.assert_allclose(by_stratum["median"], fraction["median"] * np.where(fraction["sex"] == "Male", 0.3, 0))
    answer = result.calculator.scenario("exposed", "unexposed", 0.3, sex="Male")
    assert [answer.cases.median, answer.cases.lower, answer.cases.upper] == pytest.approx(total(result)[0])
    assert result.calculator.scenario("unexposed", "exposed").cases.upper < 0


def test_without_populations_only_the_strata_have_an_impact_fraction(tmp_path):
    rates = "age,sex,rate\n40-59,Male,12\n60-79,Male,40\n40-59,Female,4\n60-79,Female,16\n"
    changes = {
        "incidence": {"file": "rates.csv", "rate": "rate", "per": 1e5},
        "scenario": [move("exposed", "unexposed")],
    }
    result = SmallStudy(tmp_path, changes, incidence=rates).run()
    known = result["scenarios"].dropna(subset="median")
    assert known["quantity"].tolist() == ["impact_fraction"] * 4
    assert "no population" in result.calculator.scenario("exposed", "unexposed").cases.words


def projection():
    groups = itertools.product(range(2030, 2035), range(30, 80, 5), ["Female", "Male"], ["North", "South", "West"])
    rows = pd.DataFrame(groups, columns=["year", "start", "sex", "region"])
    return rows.assign(
        age=[f"{start}-{start + 4}" for start in rows["start"]], population=5e4 + 1e3 * (rows["year"] - 2030)
    )


def test_a_birth_cohort_is_followed_year_by_year():
    result = small({"projection": {"file": projection()}, "scenario": [move(born="1960-1969", share=0.8)]})
    sums = (
        CELLS.assign(cases=CELLS["years"] * CELLS["risk"])
        .groupby(["age", "sex", "region", "exposure_level"])[["years", "cases"]]
        .sum()
    )
    years, risk = sums["years"].unstack(), (sums["cases"] / sums["years"]).unstack()
    gain = (years["Current"] / years.sum(axis=1) * (risk["Current"] - risk["Never"])).groupby("age").sum()
    truth = [
        0.8
        * (1e4 + 200 * (year - 2030))
        * sum(gain[f"{age // 10}0-{age // 10}9"] for age in year - np.arange(1960, 1970))
        for year in range(2030, 2035)
    ]
    for quantity, values in (("cases_prevented", truth), ("cases_prevented_so_far", np.cumsum(truth))):
        np.testing.assert_allclose(result["projected"].query(f"quantity == '{quantity}'")["median"], values, rtol=0.06)
    assert "scenarios" not in result and result.plot("projected").axes


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"scenario": [move(share=50)]}, "more than everyone"),
        ({"scenario": [move(share=0.7), move(to="Former", share=0.5, where={"sex": "Male"})]}, "add up to 120%"),
        ({"scenario": [move(to="Nevr")]}, "no level 'Nevr'"),
        ({"scenario": [move(to="Current")]}, "to the same level"),
        ({"scenario": [{"name": "Quit", "to": "Never"}]}, "needs 'scenario.0.from'"),
        ({"scenario": [move(where={"age": "45-59"})]}, "only part of a band"),
        ({"scenario": [move(where={"race": "White"})]}, "not among the strata"),
        ({"scenario": [move(born="1960+")]}, "needs a table of projected populations"),
        (
            {"projection": {"file": projection().replace("West", "W")}},
            "no population for (40-49, Female, West) in 2030",
        ),
        ({"projection": {"file": projection().query("start != 55")}}, "some ages of (50-59, Female, North)"),
        ({"projection": {"file": projection().assign(population=50)}}, "Is the unit right?"),
        ({"screening": {"detects": ["Never", "Former", "Current"]}}, "every level"),
    ],
)
def test_clear_refusals(changes, words):
    assert words in refusal(changes)


def test_screening_yield_against_a_table_of_people():
    result = small({"screening": {"sensitivity": 0.9, "specificity": 0.8, "detects": "Current"}})
    own = CELLS.query("sex == 'Male' and region == 'North'")
    sums = own.assign(cases=own["years"] * own["risk"]).groupby(["age", "exposure_level"])[["years", "cases"]].sum()
    people = sums["years"]["40-49"] / sums["years"]["40-49"].sum()
    ill = people * -np.expm1(-10 * (sums["cases"] / sums["years"]).groupby("exposure_level").sum())
    positive = np.where(people.index == "Current", 0.9, 0.2)
    truth = {
        "testing_positive": people @ positive,
        "risk_if_positive": ill @ positive / (people @ positive),
        "risk_if_negative": ill @ (1 - positive) / (people @ (1 - positive)),
        "future_cases_positive": ill @ positive / ill.sum(),
        "number_to_screen": 1 / (ill @ positive),
    }
    found = result["screening"].query("sex == 'Male' and region == 'North'").set_index("quantity")["median"]
    assert found.to_dict() == pytest.approx(truth, rel=0.15)
