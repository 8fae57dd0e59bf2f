"""How often the 95% bands hold the truth, over many simulated studies.

python tests/benchmarks/risk_coverage.py [STUDIES]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from obverse.engine import WorkFolder, build_study, run_study
from support.simulated_risk import STRATA, write_study

QUANTITIES = ["risk_exposed", "risk_unexposed", "relative_risk", "exposed_share"]


def one_study(seed, folder):
    values, truth = write_study(folder, seed)
    truth = truth.melt(STRATA, QUANTITIES, "quantity")
    work = WorkFolder()
    for method in ("full", "published"):
        risk = run_study(build_study({**values, "method": method}, folder), work)["risk"]
        both = truth.merge(risk.astype(dict.fromkeys([*STRATA, "quantity"], str))).dropna()
        yield both.assign(method=method, seed=seed, held=both["value"].between(both["lower"], both["upper"]))


if __name__ == "__main__":
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    with tempfile.TemporaryDirectory() as folder:
        bands = pd.concat(part for seed in range(1000, 1000 + studies) for part in one_study(seed, Path(folder)))
    by_study = bands.groupby(["method", "quantity", "seed"])["held"].mean().groupby(["method", "quantity"])
    print(f"{studies} simulated studies of 8,106 cases in 30 strata; share of 95% bands that hold the truth")
    print(by_study.agg(coverage="mean", standard_error="sem").round(3))
