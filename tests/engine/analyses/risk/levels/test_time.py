import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError
from obverse.engine.analyses.risk.outputs.population.trends import annual_change
from obverse.engine.disclosure.release import release
from support.level_worlds import LevelWorld, simulate
from support.small_levels import SMALL, refusal, small
from support.small_risk import SmallStudy

pytestmark = pytest.mark.slow

TREND, LAGGED = LevelWorld(years=tuple(range(2000, 2015))), LevelWorld(lag=10)


def table_of(key, world):
    return simulate("small", 1, world)[0][key]["file"]


def changes_of(result):
    return result["annual_change"].query("sex == 'All' and quantity == 'standardised_risk'")


def test_a_steady_change_is_its_own_annual_change():
    years = np.array([2000, 2003, 2010.5])
    assert annual_change(years, *(3 * 1.02 ** years[:, None] * [1, 5])) == pytest.approx([0.02, 0.02])


def test_a_group_that_one_period_lacks_makes_no_trend():
    rates = table_of("incidence", TREND).query("not (age == '70-79' and sex == 'Male' and period == '2010-2014')")
    result = small({"incidence.file": rates}, TREND)
    whole, partial = changes_of(small((), TREND)), changes_of(result)
    assert any("changed each year" in one.text and "leaves out" in one.text for one in result.findings)
    assert partial["note"].str.contains("leaves out").all()
    np.testing.assert_allclose(partial["median"], whole["median"], atol=0.012)


def test_single_years_are_in_order_too():
    world = TREND._replace(respondents=600)
    cells, cases = simulate("small", 1, world)[1], table_of("cases", world)
    by = [cases["age"].map(lambda age: f"{age // 10}0-{age // 10}9"), "sex", "period"]
    rates = cells.assign(period=cells["year"]).groupby(["age", "sex", "period"])[["years"]].sum()
    result = small({"incidence.file": rates.assign(count=cases.groupby(by).size()).reset_index()}, world)
    assert result["trends"]["period"].nunique() == 15 and result.plot("trend").axes
    np.testing.assert_allclose(changes_of(result)["median"], [0, -0.01, 0.02], atol=0.02)


def test_a_lag_pairs_cases_with_younger_respondents_in_earlier_years():
    survey = table_of("prevalence", TREND)
    earlier = survey.assign(age=survey["age"] - 7, period=survey["period"] - 7)
    pd.testing.assert_frame_equal(
        small({"prevalence.file": earlier, "lag": 7}, TREND)["risk"], small((), TREND)["risk"]
    )


def test_a_lag_moves_a_tables_bands(tmp_path):
    younger = "age,sex,k,n\n20-39,Male,60,400\n40-59,Male,45,300\n20-39,Female,20,400\n40-59,Female,18,300\n"
    lagged = SmallStudy(tmp_path, {"lag": 20}, prevalence=younger).run()
    pd.testing.assert_frame_equal(lagged["risk"], SmallStudy(tmp_path).run()["risk"])
    with pytest.raises(InputError, match="multiple of 20 years"):
        SmallStudy(tmp_path, {"lag": 5}).prepare()


def test_the_answer_is_drawn_against_the_lag():
    result = small({"lags": [0, 5], "cases.restricted": True}, LAGGED)
    ratios = result["lags"].query("quantity == 'standardised_relative_risk' and exposure_level == 'Current'")
    # Current smokers grow fewer with age, so too short a lag finds too few of them, and overstates their risk.
    assert ratios["lag"].tolist() == [0, 5, 10] and ratios["median"].is_monotonic_decreasing
    assert "Only the survey's ages are shifted" in repr(result.notes) and result.plot("lag").axes
    assert release(result, profile="uk", earlier=()).result["lags"]["median"].notna().all()


@pytest.mark.parametrize(
    ("changes", "world", "words"),
    [
        ({"lag": 45}, SMALL, "A lag of 45 years is beyond the data"),
        ({"lag": 15}, TREND, "or an earlier survey"),
        ({"lags": [10, 60]}, SMALL, "A lag of 60 years is beyond the data"),
        ({"lag": 5, "strata": ["sex", "region"], "incidence.pool": ["age"]}, SMALL, "A lag needs age or calendar"),
    ],
)
def test_clear_refusals(changes, world, words):
    assert words in refusal(changes, world)


@pytest.mark.parametrize("key", ["cases", "prevalence"])
def test_one_year_does_not_stand_for_a_period_unasked(key):
    changes = {f"{key}.file": table_of(key, TREND).query("period <= 2010")}
    with pytest.raises(InputError, match="only 2010 of the period 2010-2014") as raised:
        small(changes, TREND)
    assert small(changes | raised.value.answers[0].changes, TREND)["trends"]["period"].nunique() == 2
