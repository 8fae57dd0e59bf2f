import numpy as np
import pandas as pd
import pytest
from scipy import stats

from obverse.engine import build_study, run_study
from obverse.engine.analyses.risk.model.inversion import Inversion
from obverse.engine.results.summaries import central_interval
from obverse.engine.stats.survey import estimate_domains
from support.simulated_risk import EXAMPLE, STRATA, example_cases, write_study
from support.small_risk import INCIDENCE, PREVALENCE, SmallStudy, estimates, small_cases


def test_inverting_a_cohorts_margins_returns_its_risks():
    exposed, unexposed = np.random.default_rng(1).integers(100, 1000, (2, 50))
    ill_exposed, ill_unexposed = np.random.default_rng(2).integers(1, 100, (2, 50))
    ill, people = ill_exposed + ill_unexposed, exposed + unexposed
    found = Inversion([ill_unexposed / ill, ill_exposed / ill], ill / people, [unexposed / people, exposed / people])
    risk, baseline = ill_exposed / exposed, ill_unexposed / unexposed
    np.testing.assert_allclose(found("risk", 1), risk)
    np.testing.assert_allclose(found("risk", 0), baseline)
    np.testing.assert_allclose(found("relative_risk", 1), risk / baseline)
    np.testing.assert_allclose(found("risk_difference", 1), risk - baseline, atol=1e-12)
    np.testing.assert_allclose(found("attributable_fraction", 1), 1 - baseline / (ill / people), atol=1e-12)


def test_intervals_equal_numpys_quantiles():
    draws = np.random.default_rng(3).normal(size=(5, 401))
    draws[1, ::3] = np.nan
    np.testing.assert_allclose(central_interval(draws, 0.9), np.nanquantile(draws, [0.5, 0.05, 0.95], axis=1).T)
    assert np.isnan(central_interval(np.full((1, 9), np.nan), 0.9)).all()


def test_a_survey_without_clusters_has_the_textbook_error():
    positive = np.arange(200) < 30
    zeros = np.zeros(200, np.int64)
    found = estimate_domains(zeros, 1, positive, np.full(200, 7.0), zeros, np.arange(200))
    assert found.se[0] == pytest.approx(np.sqrt(0.15 * 0.85 / 199))
    assert found.effective_size[0] == pytest.approx(199)


@pytest.mark.slow
def test_unpooled_sources_are_drawn_from_their_jeffreys_posteriors(tmp_path):
    result = SmallStudy(tmp_path, {"pool_prevalence": False}).run()
    assert {check.title: check.status for check in result.checks}["Pooling"] == "caution"
    for quantity, law in (("incidence", stats.gamma(40.5, scale=1e-6)), ("prevalence", stats.beta(20.5, 380.5))):
        row = estimates(result, quantity).loc["40-59, Female", ["median", "lower", "upper"]]
        np.testing.assert_allclose(law.cdf(row.astype(float)), [0.5, 0.025, 0.975], atol=0.035)
        np.testing.assert_allclose(law.cdf(row.astype(float))[1:], [0.025, 0.975], atol=0.012)


def test_a_rate_with_its_error_is_as_good_as_its_count(tmp_path):
    counts = SmallStudy(tmp_path).prepare().incidence
    table = pd.read_csv(tmp_path / "rates.csv").eval("rate = count / years * 1e5").eval("se = rate / count ** 0.5")
    layout = {"file": "rates.csv", "rate": "rate", "se": "se", "per": 1e5}
    rates = SmallStudy(tmp_path, {"incidence": layout}, incidence=table.to_csv(index=False)).prepare().incidence
    np.testing.assert_allclose(rates.estimate, counts.estimate)
    np.testing.assert_allclose(rates.effective_size, counts.effective_size)


def test_a_bare_rate_is_fixed_and_the_result_says_so(tmp_path):
    table = "age,sex,rate\n40-59,Male,12\n60-79,Male,40\n40-59,Female,0\n60-79,Female,16\n"
    result = SmallStudy(
        tmp_path, {"incidence": {"file": "rates.csv", "rate": "rate", "per": 1e5}}, incidence=table
    ).run()
    assert estimates(result, "incidence").loc["60-79, Male", ["lower", "upper"]].tolist() == [4e-4, 4e-4]
    zero = estimates(result, "risk_exposed").loc["40-59, Female"]
    assert np.isnan(zero["median"]) and zero["note"] == "no cases recorded"
    assert any("leave out the uncertainty of the incidence" in check.statement.text for check in result.checks)


@pytest.mark.slow
def test_thin_unpooled_surveys_give_bounds_or_marks_and_never_the_headline(tmp_path):
    thin = PREVALENCE.replace("Male,60,400", "Male,0,77").replace("Male,45,300", "Male,3,300")
    result = SmallStudy(
        tmp_path, {"pool_prevalence": False}, prevalence=thin.replace("Female,20,400", "Female,400,400")
    ).run()
    for quantity in ("risk_exposed", "relative_risk"):
        row = estimates(result, quantity).loc["40-59, Male"]
        assert row["lower"] > 0 and np.isnan(row["median"]) and np.isnan(row["upper"])
        assert "lower bound only" in row["note"]
    row = estimates(result, "relative_risk").loc["40-59, Female"]
    assert row["upper"] > 0 and np.isnan(row["median"]) and np.isnan(row["lower"])
    assert np.isnan(estimates(result, "risk_unexposed").loc["40-59, Female", "upper"])
    assert "unstable" in estimates(result, "risk_exposed").loc["60-79, Male", "note"]
    assert "women aged 60-79" in result.headline.text


def test_a_category_with_nobody_exposed_gives_a_bound_even_when_pooled(tmp_path):
    result = SmallStudy(tmp_path, prevalence=PREVALENCE.replace("Female,20", "Female,0").replace("e,18", "e,0")).run()
    risk = estimates(result, "risk_exposed")
    assert risk["median"].isna().to_dict() == {name: "Female" in name for name in risk.index}
    assert "lower bound only" in risk.loc["40-59, Female", "note"] and "Among men aged" in result.headline.text


@pytest.mark.slow
def test_impossible_draws_are_dropped_and_never_clipped(tmp_path):
    # Men are exposed in about 65% of cases, so these give risks near 0.5, near 1 and near 2.
    table = INCIDENCE.replace("120,1000000", "120,1000").replace("200,500000", "450,1000")
    people = {"incidence.person_years": None, "incidence.people": "years"}
    result = SmallStudy(tmp_path, people, incidence=table.replace("80,500000", "125,1000")).run()
    risk = estimates(result, "risk_exposed")
    assert risk.loc["60-79, Male", "note"] == "sources disagree" and np.isnan(risk.loc["60-79, Male", "median"])
    assert risk.loc["60-79, Female", "note"].startswith("constrained") and risk.loc["60-79, Female", "upper"] < 1
    assert risk.loc["40-59, Male", "note"] == ""
    yearly = SmallStudy(tmp_path, {"incidence.accept": ["unusual rates"]}, incidence=table).run()
    assert estimates(yearly, "risk_exposed").loc["60-79, Male", "median"] > 1


@pytest.mark.slow
def test_averaging_over_untested_cases_corrects_for_who_was_tested(tmp_path):
    cases = small_cases(6000)
    truth = (cases["hpv"] == "P")[(cases["sex"] == "Male") & (cases["age"] < 60)].mean()
    cases.loc[(cases["marital"] == "Single") & (cases.index % 5 > 0), "hpv"] = "Unknown"
    adjusted, naive = (
        estimates(SmallStudy(tmp_path, {"cases.covariates": names}, cases).run(), "exposed_share").loc["40-59, Male"]
        for names in (["marital"], [])
    )
    assert adjusted["lower"] < truth < adjusted["upper"]
    assert truth < naive["lower"]


def test_a_profile_gives_its_own_share_and_only_its_strata(tmp_path):
    changes = {"cases.covariates": ["marital"], "profile": {"marital": "married", "age": 50}}
    result = SmallStudy(tmp_path, changes, small_cases(6000)).run()
    shares = estimates(result, "exposed_share")["median"]
    assert shares.to_dict() == pytest.approx({"40-59, Male": 0.8, "40-59, Female": 0.6}, abs=0.04)
    assert "marital married" in result.headline.text


@pytest.mark.slow
def test_the_order_of_rows_and_columns_changes_no_number(tmp_path):
    first = SmallStudy(tmp_path, {"cases.covariates": ["marital", "age"]}).run()
    header, *rows = INCIDENCE.splitlines()
    shuffled = small_cases().sample(frac=1, random_state=1).iloc[:, ::-1]
    backwards = "\n".join([header, *reversed(rows)])
    second = SmallStudy(tmp_path, {"cases.covariates": ["age", "marital"]}, shuffled, backwards).run()
    pd.testing.assert_frame_equal(
        *(estimates(one, "risk_exposed")[["median", "lower", "upper"]].sort_index() for one in (first, second))
    )


@pytest.mark.slow
def test_a_stored_fit_gives_the_numbers_of_a_fresh_one(tmp_path):
    SmallStudy(tmp_path).run(tmp_path / "work")
    stored = {file.name for file in (tmp_path / "work").iterdir()}
    other = SmallStudy(tmp_path, {"level": 0.9}, incidence=INCIDENCE.replace("120,", "150,"))
    pd.testing.assert_frame_equal(other.run(tmp_path / "work")["risk"], other.run()["risk"])
    assert {file.name for file in (tmp_path / "work").iterdir()} == stored
    coarser = SmallStudy(tmp_path, prevalence="age,sex,k,n\n40-79,Male,105,700\n40-79,Female,38,700\n")
    pd.testing.assert_frame_equal(coarser.run(tmp_path / "work")["risk"], coarser.run()["risk"])


@pytest.mark.slow
def test_a_damaged_fit_is_made_again(tmp_path):
    study = SmallStudy(tmp_path)
    expected = study.run(tmp_path / "work")["risk"]
    for file in (tmp_path / "work").iterdir():
        file.write_bytes(file.read_bytes()[:2000])
    pd.testing.assert_frame_equal(study.run(tmp_path / "work")["risk"], expected)


def test_reaching_the_cap_is_stated_with_a_way_on(tmp_path):
    result = SmallStudy(tmp_path, {"model.max_sweeps": 100, "model.trees": 1}, small_cases(20_000)).run()
    assert not result["summary"].loc[0, "converged"]
    assert result.headline.text.startswith("Provisional") and result.continuation == {"model.max_sweeps": 400}


@pytest.mark.slow
def test_bands_hold_a_planted_truth_where_the_published_ones_do_not(tmp_path):
    held = {"full": [], "published": []}
    for seed in range(6):
        values, truth = write_study(tmp_path, seed, cases=3000)
        truth = truth.melt(STRATA, ["risk_exposed", "risk_unexposed"], "quantity")
        for method in held if seed < 2 else ["full"]:
            risk = run_study(build_study({**values, "method": method}, tmp_path))["risk"]
            both = truth.merge(risk.astype(dict.fromkeys([*STRATA, "quantity"], str))).dropna()
            held[method] += both["value"].between(both["lower"], both["upper"]).tolist()
    assert 0.90 <= np.mean(held["full"]) <= 0.99
    assert np.mean(held["published"]) < 0.8


def test_the_bundled_cases_are_the_generators():
    pd.testing.assert_frame_equal(pd.read_csv(EXAMPLE / "simulated_cases.csv"), example_cases(), check_dtype=False)
