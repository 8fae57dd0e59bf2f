"""How often smoothed 95% bands hold the truth, and how much narrower they are, where the sources are sparse.

python tests/benchmarks/smoothing_coverage.py [STUDIES]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from obverse.engine import build_study, run_study
from support.simulated_risk import STRATA, population, write_study

QUANTITIES = ["incidence", "prevalence", "risk_exposed", "risk_unexposed"]
KEYS = [*STRATA, "quantity"]


def true_by_year():
    kinds = population()
    sums = kinds[["prevalence", "exposed_rate", "rate"]].mul(kinds["weight"], axis=0).assign(weight=kinds["weight"])
    sums = sums.groupby([kinds[name] for name in STRATA]).sum()
    return pd.DataFrame(
        {
            "incidence": sums["rate"] / sums["weight"],
            "prevalence": sums["prevalence"] / sums["weight"],
            "risk_exposed": sums["exposed_rate"] / sums["prevalence"],
            "risk_unexposed": (sums["rate"] - sums["exposed_rate"]) / (sums["weight"] - sums["prevalence"]),
        }
    ).reset_index()


def one_study(seed, folder):
    values, truth = write_study(folder, seed, person_years=6e7, respondents=5000)
    result = run_study(build_study({**values, "smooth": True}, folder))
    thin = (result["prevalence"]["positive"] < 5) | (result["incidence"]["cases"] < 10)
    sparse = result["incidence"][STRATA].astype(str).assign(sparse=thin.astype(bool))
    for table, known in (("risk", truth), ("unsmoothed", truth), ("risk_by_year", true_by_year())):
        known = known.melt(STRATA, QUANTITIES, "quantity").astype(dict.fromkeys(KEYS, str))
        both = known.merge(result[table].astype(dict.fromkeys(KEYS, str))).dropna(subset="median")
        held, width = both["value"].between(both["lower"], both["upper"]), np.log(both["upper"] / both["lower"])
        yield both.assign(table=table, seed=seed, held=held, width=width).merge(sparse, how="left")


if __name__ == "__main__":
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 60
    with tempfile.TemporaryDirectory() as folder:
        bands = pd.concat(part for seed in range(2000, 2000 + studies) for part in one_study(seed, Path(folder)))
    by_study = bands.groupby(["table", "quantity", "seed"])["held"].mean().groupby(["table", "quantity"])
    print(f"{studies} simulated studies; share of 95% bands that hold the truth")
    print(by_study.agg(coverage="mean", standard_error="sem").round(3))
    widths = bands.dropna(subset="sparse").pivot(index=["seed", "sparse", *KEYS], columns="table", values="width")
    print("\nMedian width on the log scale, smoothed over unsmoothed")
    print((widths["risk"] / widths["unsmoothed"]).groupby(["sparse", "quantity"]).median().round(2))
