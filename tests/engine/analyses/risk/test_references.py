"""The engine against answers worked out elsewhere."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from obverse.engine import Task, load_study, run_study
from obverse.engine.analyses.risk.analysis import prepare
from obverse.engine.analyses.risk.model.inversion import Inversion
from support.shared import shared_file

KEYS = ["age", "sex", "race"]


def with_reference(prepared, name):
    reference = pd.read_csv(shared_file(f"data/risk/nhanes/{name}"))
    reference["age"] = reference["age"].replace({"18-34": "15-34", "65-69": "65-74"})
    return prepared.strata.frame.astype(str).merge(reference, on=KEYS, validate="one_to_one")


@pytest.fixture(scope="module")
def oropharynx():
    return load_study(shared_file("studies/risk-oropharynx.obverse"))


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({}, "reference_any_hpv_2011_2014.csv"),
        ({"prevalence.exposure": "ORXH16"}, "reference_hpv16_2011_2014.csv"),
        (
            {
                "prevalence.file": "../data/risk/nhanes/ORHPV_G.csv.gz",
                "prevalence.join.file": "../data/risk/nhanes/DEMO_G.xpt",
            },
            "reference_any_hpv_2011_2012.csv",
        ),
    ],
)
def test_survey_estimates_equal_r_survey(oropharynx, changes, name):
    prepared = prepare(oropharynx.changed(changes), Task())
    reference, survey = with_reference(prepared, name), prepared.prevalence.evidence
    assert len(reference) == 30
    np.testing.assert_array_equal(survey.count, reference["k"])
    np.testing.assert_array_equal(survey.size, reference["n"])
    np.testing.assert_allclose(survey.estimate, reference["p_weighted"], rtol=1e-6)
    np.testing.assert_allclose(prepared.prevalence.se, reference["se"], rtol=1e-6)
    some = reference["k"] > 0
    ratio = stats.t.ppf(0.975, reference["n"] - 1) / stats.t.ppf(0.975, reference["df"])
    expected = np.minimum(reference["n"], reference["n_eff"] * ratio**2)
    np.testing.assert_allclose(survey.effective_size[some], expected[some], rtol=1e-6)


@pytest.mark.slow
def test_the_oropharynx_study_accounts_for_everyone(oropharynx):
    result = run_study(oropharynx)
    summary = result["summary"].iloc[0]
    assert (summary["survey_people_used"], summary["cases_used"]) == (9134, 8106)
    assert summary["converged"]
    flow = result["flow"].set_index(["source", "step"])["rows"]
    assert (flow["Prevalence", "Read"], flow["Prevalence", "Exposure unknown"]) == (9853, 719)
    assert result["cases_outside"]["cases"].sum() == 8106 - result["case_counts"]["cases"].sum() == 885
    risk = result["risk"].set_index([*KEYS, "quantity"])
    assert "no cases recorded" in risk.loc[("15-34", "Female", "Black", "risk_exposed"), "note"]
    assert "covers only 65-69" in risk.loc[("65-74", "Male", "White", "risk_exposed"), "note"]


def test_the_published_method_uses_the_papers_prevalence(oropharynx):
    prepared = prepare(oropharynx.changed({"method": "published"}), Task())
    reference = with_reference(prepared, "reference_any_hpv_2011_2014.csv")
    np.testing.assert_allclose(prepared.prevalence.evidence.estimate, reference["p_unweighted"], rtol=1e-8)
    assert prepared.prevalence.evidence.fixed.all()
    assert prepared.held == {"marital": "Married"}


def test_the_papers_own_inputs_give_its_published_risks():
    paper = pd.concat(map(pd.read_csv, shared_file("data/risk/paper").glob("*.csv")))
    share, incidence, prevalence = (
        paper[name].to_numpy() for name in ("p_model", "p_HNC_incidence", "p_HPV_incidence")
    )
    found = Inversion([1 - share, share], incidence, [1 - prevalence, prevalence])
    assert len(paper) == 120
    np.testing.assert_allclose(found("risk", 1), paper["p_HNC"], rtol=1e-12)
    np.testing.assert_allclose(found("risk", 0), paper["p_HNC_no_HPV"], rtol=1e-12)


@pytest.mark.slow
def test_wilms_risks_agree_with_the_cohort():
    risk = run_study(load_study(shared_file("studies/risk-wilms.obverse")))["risk"]
    truth = pd.read_csv(shared_file("data/risk/nwtco/truth.csv"))
    truth["quantity"] = truth["histology"].map({"Unfavourable": "risk_exposed", "Favourable": "risk_unexposed"})
    both = truth.merge(risk.astype({"stage": str, "age_band": str, "quantity": str}))
    assert len(both) == 24
    assert both["risk"].between(both["lower"], both["upper"]).sum() >= 22
    assert both["median"].between(both["exact_low"], both["exact_high"]).all()
    exposed = both[both["quantity"] == "risk_exposed"]
    assert ((exposed["upper"] - exposed["lower"]) / (exposed["exact_high"] - exposed["exact_low"])).median() <= 1.7
