"""Counts that one table withholds cannot be had by subtraction from another table of the same people."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

from obverse.engine import export_result
from obverse.engine.disclosure.release import release
from support.disclosure.outsider import Knowledge, read_risk
from support.disclosure.random_studies import TABLES
from support.small_risk import SmallStudy, small_cases

pytestmark = pytest.mark.slow

RESTRICTED = {"cases.restricted": True, "incidence.restricted": True}


def test_a_covariate_that_groups_anothers_levels(tmp_path):
    cases = small_cases()
    stage = np.resize(["II", "III", "IV", "II", "IV"], len(cases)).astype(object)
    stage[np.flatnonzero(cases["hpv"] == "P")[:4]] = stage[np.flatnonzero(cases["hpv"] == "N")[:30]] = "I"
    cases = cases.assign(stage=stage, extent=np.where(np.isin(stage, ["I", "II"]), "Early", "Late"))
    result = SmallStudy(tmp_path, RESTRICTED | {"cases.covariates": ["stage", "extent"]}, cases).run()
    share = release(result).result["fit_check"].query("kind == 'Observed'").set_index("level")["share"]
    assert np.isnan(share["I"])
    assert np.isnan(share["II"]) or share[["Early", "Late"]].isna().all()


def test_rates_with_errors_from_the_registry_of_the_cases(tmp_path):
    counts = {(45, "Male"): 40, (45, "Female"): 4, (65, "Male"): 120, (65, "Female"): 60}
    rows = [(*group, "PN"[case % 2]) for group, count in counts.items() for case in range(count)]
    rates = [f"{age - 5}-{age + 14},{sex},{count / 8},{count**0.5 / 8:.4f}" for (age, sex), count in counts.items()]
    changes = {"incidence": {"file": "rates.csv", "rate": "rate", "se": "se", "per": 1e5}} | RESTRICTED
    cases, incidence = pd.DataFrame(rows, columns=["age", "sex", "hpv"]), "\n".join(["age,sex,rate,se", *rates])
    export_result(SmallStudy(tmp_path, changes, cases, incidence).run(), tmp_path / "out", TABLES)
    cases.attrs["rates_of_these"], knowledge = True, Knowledge("cms")
    read_risk(knowledge, tmp_path / "out", cases, np.ones(len(cases), bool))
    assert any("incidence" in name and np.isfinite(value) for name, _, value in knowledge.groups)
    assert knowledge.leaks() == []


def test_a_profile_that_cannot_be_answered_quotes_no_case(tmp_path):
    cases = small_cases().assign(job=["Bishop", *["Office"] * 599], bmi=[61.7, *np.resize([20, 25, 30], 599)])
    (tmp_path / "new.csv").write_text("age,sex,job,bmi\n50,Male,Retired,25\n50,Male,Office,18\n")
    changes = {"cases.covariates": ["job", "bmi"], "profiles": {"file": "new.csv", "restricted": False}}
    notes = release(SmallStudy(tmp_path, RESTRICTED | changes, cases).run()).result["profile_risks"]["note"]
    assert notes.tolist() == ["No case has job 'Retired'.", "bmi '18' is outside the data."]


def test_a_cumulative_risk_does_not_give_back_few_competing_deaths(tmp_path):
    (tmp_path / "deaths.csv").write_text("age,deaths,years\n40-59,4,1000\n60-79,300,10000\n")
    result = SmallStudy(
        tmp_path, {"mortality": {"file": "deaths.csv", "deaths": "deaths", "person_years": "years"}}
    ).run()

    def implied_deaths(shown):
        rate = shown["risk"].query("quantity == 'risk_unexposed' and age == '40-59' and sex == 'Male'")["median"].item()
        risk = (
            shown["cumulative"]
            .query("quantity == 'risk_unexposed' and to_age == 60 and sex == 'Male'")["median"]
            .item()
        )
        return 1000 * brentq(lambda m: rate / (rate + m) * -np.expm1(-20 * (rate + m)) - risk, -0.05, 1)

    assert implied_deaths(result) == pytest.approx(4, abs=0.01)
    assert len({round(implied_deaths(release(result).result)) for _ in range(12)}) > 2
