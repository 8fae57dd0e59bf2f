"""The further analyses, each against a closed form, a direct sum or a planted truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from obverse.engine import InputError, WorkFolder, build_study, run_study
from obverse.engine.analyses.risk.model.misclassification import correct_apparent_share
from obverse.engine.analyses.risk.outputs.population.standardisation import STANDARDS
from support.shared import shared_file
from support.simulated_risk import STRATA, population, write_study
from support.small_risk import PREVALENCE, SmallStudy, estimates, small_cases

WORK = WorkFolder()


def draws(result, name):
    (found,) = [one for one in result.draws if one.name == name]
    return pd.DataFrame(found.values.reshape(-1, len(found.strata)), columns=found.strata)


def median(result, table, query):
    return result[table].query(query)["median"].item()


@pytest.mark.slow
def test_cumulative_risk_is_the_closed_form(tmp_path):
    (tmp_path / "deaths.csv").write_text("age,sex,rate\n0-59,Male,1\n60+,Male,4\n0+,Female,2\n")
    ages = {"cumulative.from_age": 50, "cumulative.to_age": 72}
    plain = SmallStudy(tmp_path, ages).run(WORK)
    competing = SmallStudy(tmp_path, {**ages, "mortality": {"file": "deaths.csv", "rate": "rate", "per": 100}}).run(
        WORK
    )
    young, old = (draws(plain, "risk_exposed")[f"{age}, Male"] for age in ("40-59", "60-79"))
    row = "sex == 'Male' and to_age == 72 and quantity == 'risk_exposed'"
    # A sum over two strata keeps a quarter of a case from each one's prior, and not a half.
    prior = np.average([120.25 / 120.5, 200.25 / 200.5], weights=[10 * young.median(), 12 * old.median()])
    simple = 1 - np.exp(-10 * young - 12 * old)
    assert median(plain, "cumulative", row) == pytest.approx(prior * np.median(simple), rel=1e-9)
    first, second = np.exp(-10 * (young + 0.01)), np.exp(-12 * (old + 0.04))
    exact = young / (young + 0.01) * (1 - first) + first * old / (old + 0.04) * (1 - second)
    assert median(competing, "cumulative", row) == pytest.approx(prior * np.median(exact), rel=1e-9)


def test_contrasts_and_totals_are_sums_over_the_draws(tmp_path):
    result = SmallStudy(tmp_path, {"reference": {"sex": "female"}}).run(WORK)
    risk, unexposed, rate = (draws(result, name) for name in ("risk_exposed", "risk_unexposed", "incidence"))
    row = result["contrasts"].query("compared_by == 'sex' and age == '60-79' and quantity == 'risk_exposed'").iloc[0]
    ratio = risk["60-79, Male"] / risk["60-79, Female"]
    assert (row["median"], row["chance_higher"]) == pytest.approx((ratio.median(), (ratio > 1).mean()))
    years = pd.Series({name: 1e6 if name.startswith("40") else 5e5 for name in risk})
    counts = pd.Series({"40-59, Male": 120, "60-79, Male": 200, "40-59, Female": 40, "60-79, Female": 80})

    def summed(parts, by=None):
        """With half a case from the prior in all."""
        kept = (counts[parts.columns] + 0.5 / parts.shape[1]) / (counts[parts.columns] + 0.5)
        return parts.sum(axis=1) * np.average(kept, weights=(parts if by is None else by).median())

    excess = summed((rate - unexposed) * years, rate * years)
    assert median(result, "totals", "sex == 'All' and quantity == 'attributable_cases'") == pytest.approx(
        excess.median()
    )
    men = "sex == 'Male' and quantity == 'standardised_risk_exposed'"
    assert median(result, "totals", men) == pytest.approx(
        summed(risk[["40-59, Male", "60-79, Male"]] * [2 / 3, 1 / 3]).median()
    )
    european = SmallStudy(tmp_path, {"standard": "europe"}).run(WORK)
    weighted = summed(risk[["40-59, Male", "60-79, Male"]] * [27_500, 20_500]) / 48_000
    assert median(european, "totals", men) == pytest.approx(weighted.median())


def test_the_standard_populations_have_their_published_totals():
    assert {name: round(sum(people)) for name, people in STANDARDS.items()} == {"world": 100, "europe": 1e5, "us": 1e6}


def test_the_sources_shares_of_uncertainty_follow_their_sizes(tmp_path):
    result = SmallStudy(tmp_path, {"pool_prevalence": False}).run(WORK)
    shares = result["uncertainty"].query("age == '40-59' and sex == 'Female' and quantity == 'risk_exposed'")
    cases, incidence, prevalence = shares["variance_share"]
    assert cases + incidence + prevalence == pytest.approx(1)
    assert prevalence / incidence == pytest.approx((1 / 20 - 1 / 400) / (1 / 40), rel=0.15)


def test_a_true_share_is_the_likelihood_within_0_and_1():
    positive = np.random.default_rng(1).beta(6.5, 94.5, (1, 20_000))
    found = correct_apparent_share(positive, np.full(20_000, 0.05), np.full(20_000, 0.9))[0]

    def mass(upto):
        return integrate.quad(lambda share: stats.beta.pdf(0.05 + 0.85 * share, 6.5, 94.5), 0, upto)[0]

    assert found.min() > 0
    assert_allclose([mass(np.quantile(found, at)) / mass(1) for at in (0.1, 0.5, 0.9)], [0.1, 0.5, 0.9], atol=0.02)


@pytest.mark.slow
def test_correcting_both_tests_recovers_a_planted_truth(tmp_path):
    values, truth = write_study(tmp_path, 5, respondents=300_000)
    random = np.random.default_rng(6)
    cases, survey = pd.read_csv(tmp_path / "registry.csv"), pd.read_csv(tmp_path / "survey.csv")
    seen = random.random(len(cases)) < np.where(cases["hpv"] == "Positive", 0.88, 0.1)
    cases.assign(hpv=np.where(seen, "Positive", "Negative")).to_csv(tmp_path / "registry.csv", index=False)
    survey["k"] = random.binomial(survey["k"], 0.7) + random.binomial(survey["n"] - survey["k"], 0.04)
    survey.to_csv(tmp_path / "survey.csv", index=False)
    tests = {
        "case_test": {"sensitivity": 0.88, "specificity": 0.9, "known_exposed": 2000},
        "survey_test": {"sensitivity": 0.7, "specificity": 0.96},
    }
    both = run_study(build_study(values | tests, tmp_path))["comparison"].query("quantity == 'relative_risk'")
    both = both.astype(dict.fromkeys(STRATA, str)).merge(truth)
    held = both["relative_risk"].between(both["lower"], both["upper"].fillna(np.inf)).groupby(both["analysis"]).mean()
    assert held["This analysis"] >= 0.9 and held["Uncorrected"] <= 0.4


def test_where_false_positives_could_explain_everything_only_a_bound_is_given(tmp_path):
    risk = estimates(SmallStudy(tmp_path, {"survey_test.specificity": 0.95}).run(WORK), "risk_exposed")
    assert risk["median"].isna().to_dict() == {name: "Female" in name for name in risk.index}
    assert risk.loc["40-59, Female", "lower"] > 0 and "lower bound only" in risk.loc["40-59, Female", "note"]


def test_data_that_contradict_the_stated_accuracy_give_no_number(tmp_path):
    row = estimates(SmallStudy(tmp_path, {"survey_test.specificity": 0.85}).run(WORK), "risk_exposed").loc[
        "40-59, Female"
    ]
    assert row[["median", "lower", "upper"]].isna().all() and "fewer positive respondents" in row["note"]


@pytest.mark.slow
def test_at_the_tipping_point_the_interval_reaches_1(tmp_path):
    cases = small_cases(1600)
    cases.loc[400:, "hpv"] = "Unknown"
    result = SmallStudy(tmp_path, cases=cases).run(WORK)
    factor = result["tipping_points"].query("age == '40-59' and sex == 'Male'")["odds_factor"].item()
    shifted = SmallStudy(tmp_path, {"unknown_odds": factor}, cases).run(WORK)
    assert estimates(shifted, "relative_risk").loc["40-59, Male", "lower"] == pytest.approx(1, abs=0.005)
    men = cases.query("age < 60 and sex == 'Male'")["hpv"]
    nobody = estimates(SmallStudy(tmp_path, {"unknown_odds": 0.001}, cases).run(WORK), "exposed_share")
    assert nobody.loc["40-59, Male", "median"] == pytest.approx((men == "P").sum() / len(men), abs=0.02)


def test_importance_and_dependence_find_the_planted_effects(tmp_path):
    result = SmallStudy(tmp_path, {"cases.covariates": ["marital"]}, small_cases(6000)).run()
    assert result["importance"]["covariate"].tolist() == ["marital", "sex", "age"]
    share = result["dependence"].set_index("level")["median"]
    assert [share["Married"] - share["Single"], share["Male"] - share["Female"]] == pytest.approx([0.3, 0.2], abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_small_rarely_exposed_stratum_shows_no_effect_where_there_is_none(tmp_path, seed):
    kinds = population(relative_risk=1)
    rare = kinds["age"].between(45, 54) & (kinds["sex"] == "Male") & (kinds["race"] == "Hispanic")
    kinds["prevalence"] = np.where(rare, 0.03, 0.35)
    kinds["weight"] *= np.where(rare, (0.1, 0.3, 0.6)[seed], 1)
    kinds["exposed_rate"] = kinds["prevalence"] * kinds["rate"]
    values, _ = write_study(tmp_path, seed, respondents=80_000, kinds=kinds)
    row = estimates(run_study(build_study(values, tmp_path)), "relative_risk").loc["45-54, Male, Hispanic"]
    assert row["lower"] <= 1 <= row["upper"]


@pytest.mark.slow
def test_a_second_real_cohort_agrees_with_its_observed_risks(tmp_path):
    """Death in follow-up among RADCURE's oropharynx patients, given an HPV-negative tumour."""
    cohort = pd.read_csv(shared_file("data/surveillance/radcure_oropharynx.csv")).query(
        "hpv in ('positive', 'negative')"
    )
    cohort["stage"] = cohort["stage"].where(cohort["stage"].isin(["IVA", "IVB"]), "other")
    cohort["age"] = np.where(cohort["age"] < 60, "<60", "60+")
    groups = cohort.assign(k=cohort["hpv"] == "negative").groupby(["age", "stage"])
    table = groups.agg(count=("died", "sum"), k=("k", "sum"), n=("k", "size")).to_csv()
    changes = {
        "strata": ["age", "stage"],
        "model.trees": 50,
        "cases.exposed": "negative",
        "cases.unexposed": "positive",
    }
    changes |= {"incidence.person_years": None, "incidence.people": "n"}
    risk = SmallStudy(tmp_path, changes, cohort.query("died == 1"), table, table).run()["risk"]
    observed = cohort.replace(
        {"age": {"<60": "0-59"}, "hpv": {"negative": "risk_exposed", "positive": "risk_unexposed"}}
    )
    observed = (
        observed.rename(columns={"hpv": "quantity"}).groupby(["age", "stage", "quantity"])["died"].agg(["sum", "size"])
    )
    both = observed.reset_index().merge(risk.astype(dict.fromkeys(["age", "stage", "quantity"], str)))
    exact = np.array([stats.binomtest(*pair).proportion_ci() for pair in zip(both["sum"], both["size"], strict=True)])
    assert len(both) == 12
    assert (both["sum"] / both["size"]).between(both["lower"], both["upper"]).all()
    assert both["median"].between(*exact.T).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"survey_test": {"sensitivity": 0.5, "specificity": 0.5}}, "is no better than chance"),
        ({"case_test": {"sensitivity": 0.6, "specificity": 0.6, "known_exposed": 5}}, "may, from so few people"),
        ({"cumulative.to_age": 95}, "Age 95 is outside the data, which cover 40-79"),
        ({"reference": {"sex": "Mal"}}, "Did you mean 'Male'"),
        (
            {"mortality": {"file": "survey.csv", "rate": "k", "per": 1e3}, "mortality.keep": {"sex": "Male"}},
            "for Female",
        ),
        ({"smooth": True, "method": "published"}, "cannot smooth"),
    ],
)
def test_what_cannot_be_answered_is_refused_before_the_fit(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        SmallStudy(tmp_path, changes, prevalence=PREVALENCE).prepare()
