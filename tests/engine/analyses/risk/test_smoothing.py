import numpy as np
import pandas as pd
import pytest
from scipy import stats

from obverse.engine import Task, WorkFolder, build_study, run_study
from obverse.engine.stats.smoothing.model import Observed, smooth
from obverse.engine.stats.smoothing.prior import SCALES, Surface
from support.simulated_risk import STRATA, write_study
from support.small_risk import INCIDENCE, SmallStudy, estimates, small_cases

pytestmark = pytest.mark.slow


def test_the_sampler_matches_weighting_prior_draws_by_the_likelihood():
    """Three groups of one age: a count, a zero, and a count that is withheld as 1-10."""
    surface, group, weights = Surface(1, np.arange(3)[:, None]), np.arange(3), np.ones((3, 1))
    size = np.array([5.0, 3.0, 4.0])
    observed = Observed(group, weights, np.array([12.0, 0, 1]), np.array([12.0, 0, 10]), size, True)
    found = np.log(smooth(surface, observed, 1, "", Task())["curves"][:, :, 0])

    random = np.random.default_rng(2)
    scales = np.column_stack([np.ones(10**6), random.exponential(SCALES, (10**6, len(SCALES)))])
    logs = surface.draw(scales, random)[:, :, 0]
    expected = np.exp(logs) * size
    withheld = stats.poisson.cdf(10, expected[:, 2]) - stats.poisson.cdf(0, expected[:, 2])
    weight = stats.poisson.pmf(12, expected[:, 0]) * np.exp(-expected[:, 1]) * withheld
    mean = np.average(logs, 0, weight)
    spread = np.sqrt(np.average((logs - mean) ** 2, 0, weight))
    np.testing.assert_array_less(np.abs(found.mean(axis=0) - mean) / spread, 0.12)
    np.testing.assert_allclose(found.std(axis=0), spread, rtol=0.1)


@pytest.fixture(scope="module")
def sparse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sparse")
    values, truth = write_study(folder, 11, person_years=6e7, respondents=5000)
    rates = pd.read_csv(folder / "rates.csv")
    rates.assign(count=rates["count"].astype(str).mask(rates["count"].between(1, 10), "<11")).to_csv(
        folder / "rates.csv", index=False
    )
    return run_study(build_study({**values, "smooth": True}, folder), WorkFolder()), truth


def test_smoothed_bands_hold_the_truth_are_narrower_and_fill_withheld_counts(sparse):
    result, truth = sparse
    smoothed, raw = (result[name].query("quantity == 'risk_exposed'").reset_index() for name in ("risk", "unsmoothed"))
    both = smoothed.astype(dict.fromkeys(STRATA, str)).merge(truth)
    assert both["risk_exposed"].between(both["lower"], both["upper"]).sum() >= 27
    assert (np.log(smoothed["upper"] / smoothed["lower"]) / np.log(raw["upper"] / raw["lower"])).median() < 0.75
    withheld = result["incidence"]["cases"].isna()
    assert withheld.sum() >= 5 and smoothed["note"][withheld].str.contains("filled in by smoothing").all()
    assert {check.title: check.status for check in result.checks}["Pooling"] == "pass"


def test_the_yearly_curves_average_to_their_stratum(sparse):
    result, _ = sparse
    rows = "quantity == 'incidence' and sex == 'Male' and race == 'White'"
    years = result["risk_by_year"].query(f"{rows} and 55 <= age <= 64")["median"]
    assert len(years) == 10
    assert years.mean() == pytest.approx(result["risk"].query(f"{rows} and age == '55-64'")["median"].item(), rel=0.02)
    assert result.chart("smooth_incidence").overlays[0].table == "unsmoothed"
    assert "withheld counts as censored" in {one.heading: one for one in result.notes}["Methods"].statements[0].text


def test_a_profile_of_one_age_takes_that_years_rates_as_the_calculator_does(tmp_path):
    young, old = (SmallStudy(tmp_path, {"smooth": True, "profile": {"age": age}}).run() for age in (61, 78))
    for result, age in ((young, 61), (old, 78)):
        reported = estimates(result, "risk_exposed").loc["60-79, Male", "median"]
        assert reported == pytest.approx(result.calculator.risk(age=age, sex="Male").exposed.median, rel=1e-6)
        assert not any("outside every stratum" in one.text for note in result.notes for one in note.statements)
    rates = [estimates(result, "incidence").loc["60-79, Male", "median"] for result in (young, old)]
    assert rates[0] < 200 / 500_000 < rates[1]


def test_a_withheld_count_that_cannot_be_small_is_missing(tmp_path):
    survey = "age,sex,k,n\n" + "".join(
        f"{age},{sex},{'*' if (age, sex) == ('40-59', 'Male') else 900},3000\n"
        for age in ("40-59", "60-79", "80+")
        for sex in ("Male", "Female")
    )
    rates = INCIDENCE.replace("200,", "*,") + "80+,Male,150,200000\n80+,Female,60,200000\n"
    cases = small_cases(900).assign(age=np.resize([50, 70, 85], 900))
    result = SmallStudy(tmp_path, {"smooth": True}, cases, rates, survey).run()
    assert estimates(result, "prevalence").loc["40-59, Male", "median"] == pytest.approx(0.3, abs=0.05)
    assert estimates(result, "incidence").loc["60-79, Male", "median"] * 500_000 > 100
