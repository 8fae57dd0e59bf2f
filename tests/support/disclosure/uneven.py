"""Simulated registries whose strata are very uneven in size, as regions and races are."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import expit

from obverse.engine import build_study
from support.small_risk import SmallStudy

ALL_RESTRICTED = {f"{source}.restricted": True for source in ("cases", "incidence", "prevalence")}


def uneven_study(folder, ages, regions, cases, seed=0):
    """It has 2 * ages * regions strata. The cases are restricted, and the two tables public."""
    random = np.random.default_rng(seed)
    starts, names = 15 + 5 * np.arange(ages), [f"Region {number}" for number in range(regions)]
    strata = pd.DataFrame(itertools.product(starts, ["Female", "Male"], names), columns=["start", "sex", "region"])
    size = strata["region"].map(dict(zip(names, random.lognormal(0, 1, regions), strict=True)))
    rate = np.exp(0.04 * strata["start"]) * np.where(strata["sex"] == "Male", 3, 1)
    expected = cases * size * rate / (size * rate).sum()
    strata["age"] = [f"{start}-{start + 4}" for start in strata["start"]]
    strata["years"] = (expected / rate * 2e5).round()
    strata["cases"], strata["tested"] = random.poisson(4 * expected), 150
    strata["positive"] = random.binomial(150, np.where(strata["sex"] == "Male", 0.12, 0.06))
    rows = strata.loc[strata.index.repeat(random.poisson(expected))]
    exposed = random.random(len(rows)) < expit(0.5 * (rows["sex"] == "Male") - 0.02 * (rows["start"] - 60))
    registry = rows[["sex", "region"]].assign(
        age=rows["start"] + random.integers(5, size=len(rows)),
        stage=random.choice(["I", "II", "III", "IV"], len(rows), p=[0.1, 0.2, 0.3, 0.4]),
        hpv=np.where(random.random(len(rows)) < 0.15, "Unknown", np.where(exposed, "Positive", "Negative")),
    )
    registry.to_csv(folder / "cases.csv", index=False)
    strata[["age", "sex", "region", "cases", "years"]].to_csv(folder / "rates.csv", index=False)
    strata[["age", "sex", "region", "positive", "tested"]].to_csv(folder / "survey.csv", index=False)
    public = {"restricted": False, "simulated": True}
    values = {
        "analysis": "risk",
        "strata": ["age", "sex", "region"],
        "cases": {
            "file": "cases.csv",
            "exposure": "hpv",
            "exposed": ["Positive"],
            "unexposed": ["Negative"],
            "covariates": ["stage"],
            "simulated": True,
        },
        "incidence": {"file": "rates.csv", "count": "cases", "person_years": "years", **public},
        "prevalence": {"file": "survey.csv", "positive": "positive", "tested": "tested", **public},
    }
    return build_study(values, folder)


def five_small_strata_of_24(folder, changes=()):
    """Simulated. The youngest women, and the youngest men, have few cases and few exposed respondents."""
    random = np.random.default_rng(3)
    strata = pd.DataFrame(itertools.product(["Female", "Male"], range(25, 85, 5)), columns=["sex", "start"])
    few = (strata["start"] < np.where(strata["sex"] == "Female", 40, 35)).to_numpy()
    strata["age"] = [f"{start}-{start + 4}" for start in strata["start"]]
    strata["count"], strata["years"] = np.where(few, random.integers(3, 10, 24), random.integers(200, 600, 24)), 2e6
    strata["k"], strata["n"] = np.where(few, random.integers(4, 10, 24), random.integers(25, 50, 24)), 400
    cases = strata.loc[strata.index.repeat(np.where(few, strata["count"], strata["count"] // 2))]
    cases = cases[["sex"]].assign(age=cases["start"] + random.integers(5, size=len(cases)))
    cases["hpv"] = np.where(random.random(len(cases)) < 0.6, "P", "N")
    rates, survey = (strata[["age", "sex", *own]].to_csv(index=False) for own in (["count", "years"], ["k", "n"]))
    return SmallStudy(folder, ALL_RESTRICTED | dict(changes), cases, rates, survey)
