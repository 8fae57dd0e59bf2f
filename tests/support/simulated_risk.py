"""A simulated population whose true risks are known, and the three sources drawn from it.

`python -m support.simulated_risk`, run in `tests/`, writes the bundled example's cases again.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

STRATA = ["age", "sex", "race"]
BAND_EDGES = [18, 35, 45, 55, 65, 75]
BANDS = ["18-34", "35-44", "45-54", "55-64", "65-74"]
RACES = {"White": 0.66, "Black": 0.11, "Hispanic": 0.15, "Other": 0.08}
MARITAL = {"Married": 0.54, "Single": 0.22, "Divorced": 0.13, "Widowed": 0.06, "Unknown": 0.05}
EXAMPLE = Path(__file__).resolve().parents[2] / "resources" / "examples" / "risk"


def population(relative_risk=None):
    """Every kind of person, with their share of the population, prevalence, and yearly risks."""
    kinds = pd.MultiIndex.from_product(
        [range(18, 90), ["Male", "Female"], RACES, MARITAL], names=[*STRATA, "marital"]
    ).to_frame(index=False)
    age, male, race = kinds["age"], kinds["sex"] == "Male", kinds["race"]
    weight = race.map(RACES) * kinds["marital"].map(MARITAL) * expit((74 - age) / 7)
    kinds["weight"] = weight / weight.sum()
    hump = np.exp(-(((age - 57) / 16) ** 2))
    kinds["prevalence"] = expit(-3.6 + 1.25 * male + 0.5 * hump + 0.3 * (race == "Black"))
    by_race = race.map({"White": 1, "Black": 1.5, "Hispanic": 0.75, "Other": 0.5})
    kinds["risk_unexposed"] = 6e-5 * expit((age - 55) / 5.5) * np.where(male, 1, 0.3) * by_race
    if relative_risk is None:
        by_race = race.map({"White": 1, "Black": 0.3, "Hispanic": 0.7, "Other": 0.75})
        relative_risk = 24 * np.exp(-0.03 * (age - 57).abs()) * np.where(male, 1, 2) * by_race
        relative_risk *= np.where(kinds["marital"] == "Married", 1.6, 1)
    kinds["risk_exposed"] = kinds["risk_unexposed"] * relative_risk
    kinds["exposed_rate"] = kinds["prevalence"] * kinds["risk_exposed"]
    kinds["rate"] = kinds["exposed_rate"] + (1 - kinds["prevalence"]) * kinds["risk_unexposed"]
    return kinds


def simulate_cases(kinds, number, random):
    chance = kinds["weight"] * kinds["rate"]
    cases = kinds.iloc[random.choice(len(kinds), number, p=chance / chance.sum())].reset_index(drop=True)
    exposed = random.random(number) < cases["exposed_rate"] / cases["rate"]
    return cases[[*STRATA, "marital"]].assign(hpv=np.where(exposed, "Positive", "Negative"))


def true_values(kinds):
    """For each stratum. The race Other and the ages from 75 are in none."""
    inside = kinds[kinds["race"] != "Other"].assign(age=pd.cut(kinds["age"], BAND_EDGES, right=False, labels=BANDS))
    sums = inside[["prevalence", "exposed_rate", "rate"]].mul(inside["weight"], axis=0).assign(weight=inside["weight"])
    sums = sums.groupby([inside[name] for name in STRATA], observed=True, sort=False).sum()
    truth = pd.DataFrame(
        {
            "weight": sums["weight"],
            "incidence": sums["rate"] / sums["weight"],
            "prevalence": sums["prevalence"] / sums["weight"],
            "exposed_share": sums["exposed_rate"] / sums["rate"],
            "risk_exposed": sums["exposed_rate"] / sums["prevalence"],
            "risk_unexposed": (sums["rate"] - sums["exposed_rate"]) / (sums["weight"] - sums["prevalence"]),
        }
    )
    truth["relative_risk"] = truth["risk_exposed"] / truth["risk_unexposed"]
    return truth.reset_index().astype({"age": str})


def write_study(folder, seed, cases=8106, person_years=3e8, respondents=8000, kinds=None):
    """Write three independent sources, and return the study's keys and the truth."""
    random = np.random.default_rng(seed)
    kinds = population() if kinds is None else kinds
    truth = true_values(kinds)
    simulate_cases(kinds, cases, random).to_csv(folder / "registry.csv", index=False)
    years = (truth["weight"] * person_years).round()
    incidence = truth[STRATA].assign(count=random.poisson(years * truth["incidence"]), years=years.astype(int))
    incidence.to_csv(folder / "rates.csv", index=False)
    # Like a national survey, this one oversamples the smaller groups.
    tested = (respondents * np.sqrt(truth["weight"]) / np.sqrt(truth["weight"]).sum()).round().astype(int)
    survey = truth[STRATA].assign(k=random.binomial(tested, truth["prevalence"]), n=tested)
    survey.to_csv(folder / "survey.csv", index=False)
    public = {"restricted": False, "simulated": True}
    exposure = {"exposure": "hpv", "exposed": ["Positive"], "unexposed": ["Negative"]}
    study = {
        "analysis": "risk",
        "seed": seed,
        "strata": STRATA,
        "cases": {"file": "registry.csv", **exposure, "covariates": ["marital"], **public},
        "incidence": {"file": "rates.csv", "count": "count", "person_years": "years", **public},
        "prevalence": {"file": "survey.csv", "positive": "k", "tested": "n", **public},
    }
    return study, truth


def example_cases():
    return simulate_cases(population(), 8106, np.random.default_rng(2021))


if __name__ == "__main__":
    example_cases().to_csv(EXAMPLE / "simulated_cases.csv", index=False)
