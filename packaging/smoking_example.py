"""Write the simulated tables of the smoking example, whose true relative risks are 5 and 18."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

FOLDER = Path(__file__).resolve().parents[1] / "resources" / "examples" / "smoking"
LEVELS, RATIOS = ["Never", "Former", "Current"], np.array([1, 5, 18])
AGES, SEXES = range(40, 90, 10), ["Female", "Male"]


def people(age: int, year: int) -> float:
    return float(4e5 / (1 + np.exp((age + 5 - 74 - 0.15 * (year - 2010)) / 7)))


def main() -> None:
    random, cases, incidence, survey = np.random.default_rng(1), [], [], []
    for year, sex, age in itertools.product(range(2000, 2020, 5), SEXES, AGES):
        group, male, since = (f"{age}-{age + 9}", sex, f"{year}-{year + 4}"), sex == "Male", year - 2008
        shares = softmax([0, -0.7 + 0.5 * male + 0.02 * (age - 60), -1.2 + 0.4 * male - 0.03 * (age - 60 + since)])
        risks = 1.6e-4 * np.exp(0.085 * (age - 60) - 0.0012 * (age - 60) ** 2 - 0.01 * since * male) * RATIOS
        years = round(5 * people(age, year))
        ill = random.poisson(years * shares * risks)
        recorded = random.binomial(ill, 0.9)
        cases += [
            (*group, *pair) for pair in zip([*LEVELS, "Unknown"], [*recorded, (ill - recorded).sum()], strict=True)
        ]
        incidence.append((*group, ill.sum(), years))
        survey += [(*group, *pair) for pair in zip(LEVELS, random.multinomial(600, shares), strict=True)]
    future = itertools.product(range(2025, 2051), SEXES, AGES)
    by = ["age", "sex", "period"]
    tables = {
        "cases": pd.DataFrame(cases, columns=[*by, "smoking", "cases"]),
        "incidence": pd.DataFrame(incidence, columns=[*by, "cases", "person_years"]),
        "survey": pd.DataFrame(survey, columns=[*by, "smoking", "respondents"]),
        "projection": pd.DataFrame(
            [(year, f"{age}-{age + 9}", sex, round(people(age, year))) for year, sex, age in future],
            columns=["year", "age", "sex", "population"],
        ),
    }
    for name, table in tables.items():
        table.to_csv(FOLDER / f"simulated_{name}.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
