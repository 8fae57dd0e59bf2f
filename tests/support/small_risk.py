"""A small risk study written from text, for tests that change one thing about it."""

import copy

import numpy as np
import pandas as pd

from obverse.engine import Task, build_study, run_study
from obverse.engine.analyses.risk.analysis import prepare
from obverse.engine.study.study import set_value

INCIDENCE = """age,sex,count,years
40-59,Male,120,1000000
60-79,Male,200,500000
40-59,Female,40,1000000
60-79,Female,80,500000
"""
PREVALENCE = """age,sex,k,n
40-59,Male,60,400
60-79,Male,45,300
40-59,Female,20,400
60-79,Female,18,300
"""
STUDY = {
    "analysis": "risk",
    "strata": ["age", "sex"],
    "model": {"trees": 10},
    "cases": {"file": "registry.csv", "restricted": False, "exposure": "hpv", "exposed": ["P"], "unexposed": ["N"]},
    "incidence": {"file": "rates.csv", "restricted": False, "count": "count", "person_years": "years"},
    "prevalence": {"file": "survey.csv", "restricted": False, "positive": "k", "tested": "n"},
}


def small_cases(number=600):
    random = np.random.default_rng(7)
    sex = random.choice(["Male", "Female"], number)
    marital = random.choice(["Married", "Single"], number)
    exposed = random.random(number) < 0.3 + 0.2 * (sex == "Male") + 0.3 * (marital == "Married")
    age = random.integers(40, 80, number)
    return pd.DataFrame({"age": age, "sex": sex, "marital": marital, "hpv": np.where(exposed, "P", "N")})


class SmallStudy:
    def __init__(self, folder, changes=None, cases=None, incidence=INCIDENCE, prevalence=PREVALENCE):
        self.folder = folder
        (small_cases() if cases is None else cases).to_csv(folder / "registry.csv", index=False)
        (folder / "rates.csv").write_text(incidence)
        (folder / "survey.csv").write_text(prevalence)
        self.values = copy.deepcopy(STUDY)
        for key, value in (changes or {}).items():
            set_value(self.values, key, value)

    def study(self):
        return build_study(self.values, self.folder)

    def prepare(self):
        return prepare(self.study(), Task())

    def run(self, work=None):
        return run_study(self.study(), work)


def estimates(result, quantity):
    """One quantity's rows, under labels such as '40-59, Male'."""
    frame = result["risk"]
    rows = frame[frame["quantity"] == quantity]
    strata = rows.iloc[:, : frame.columns.get_loc("quantity")].astype(str)
    return rows.set_index(strata.agg(", ".join, axis=1))
