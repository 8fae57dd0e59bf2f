"""Whole simulated populations: a small seeded version of the coverage benchmark."""

import numpy as np
import pandas as pd
import pytest

from obverse.engine import build_study, run_study
from support.small_risk import PREVALENCE, SmallStudy, estimates, small_cases
from support.worlds import score, simulate

pytestmark = pytest.mark.slow


def scores(world, studies, changes=None):
    simulated = (simulate(world, seed) for seed in range(studies))
    return pd.DataFrame(score(run_study(build_study(own | (changes or {}), ".")), truth) for own, truth in simulated)


@pytest.mark.parametrize("world", ["null", "rare", "checkerboard", "clusters"])
def test_bands_hold_the_truth(world):
    found = scores(world, 4)
    assert found["converged"].all()
    assert found["held.strata"].sum() >= 0.9 * found["rows.strata"].sum()
    assert found["held.all.standardised_relative_risk"].sum() >= 3
    assert found["bias"].median() < 2, "without pooling, it is over 5 where the exposure is rare"
    assert found["claim"].sum() <= 1 if world == "null" else found["claim"].all()


def test_pooling_narrows_the_bands():
    pooled, alone = (scores("ordinary", 2, {"pool_prevalence": one})["width"].mean() for one in (True, False))
    assert pooled <= 0.75 * alone


def test_pymc_is_a_second_opinion_that_agrees(tmp_path):
    ours, theirs = (
        np.log(estimates(SmallStudy(tmp_path, changes).run(), "prevalence")[["median", "lower", "upper"]])
        for changes in ({}, {"model.smoother": "pymc"})
    )
    assert ((ours - theirs).abs().max(axis=1) < 0.15 * (theirs["upper"] - theirs["lower"])).all()


def test_totals_are_for_everyone_whatever_the_profile(tmp_path):
    covariates = {"cases.covariates": ["marital"]}
    plain, held = (
        SmallStudy(tmp_path, covariates | more).run()["totals"] for more in ({}, {"profile": {"marital": "Single"}})
    )
    pd.testing.assert_frame_equal(plain, held)


def test_a_protective_exposure_gets_the_cases_prevented(tmp_path):
    cases = small_cases(4000).assign(hpv=np.resize(["P", "N", "N", "N", "N"], 4000))
    survey = pd.read_csv(SmallStudy(tmp_path, prevalence=PREVALENCE).folder / "survey.csv").assign(k=2000, n=4000)
    result = SmallStudy(tmp_path, cases=cases, prevalence=survey.to_csv(index=False)).run()
    totals = result["totals"].query("sex == 'All'").set_index("quantity")["median"]
    # The unexposed half has 80% of the 440 cases, so without the exposure there would be 704.
    assert totals["prevented_cases"] == pytest.approx(704 - 440, rel=0.05)
    assert totals["prevented_fraction"] == pytest.approx(1 - 440 / 704, abs=0.01)
    assert any("were prevented by" in finding.text for finding in result.findings)
