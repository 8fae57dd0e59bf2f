"""How often the risk analysis's bands hold the truth, in whole simulated populations.

python tests/benchmarks/risk_worlds.py [--studies N] [--first SEED] [--worlds a,b] [--processes P]
                                       [--set dotted.key=TOML_VALUE ...]

Each world gets a row. Coverages are percentages of the bands that have a number, marked or not.

r1 r0 rr       the strata's risk in the exposed, risk in the unexposed and relative risk
R1 R0 RR       the same for everyone, standardised
N AN AF        everyone's cases, attributable cases and attributable fraction
grp cum con    totals by group, cumulative risks at the last age, and contrasts
-str -all -etc the percentage without a number: of strata, of everyone's totals, and of grp, cum and con together
width          the median width of a stratum's log band for the relative risk
bias           the median of the standardised relative risk over its truth
claim conv     the percentage of studies that claim an effect (wrongly, only in the null world), and that converged
cpu            mean CPU seconds a study, after a first run that loads the code
"""

import argparse
import multiprocessing
import os
import sys
import time
import tomllib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.worlds import WORLDS, score, simulate

COVERAGES = {
    "r1": "strata.risk_exposed",
    "r0": "strata.risk_unexposed",
    "rr": "strata.relative_risk",
    "R1": "all.standardised_risk_exposed",
    "R0": "all.standardised_risk_unexposed",
    "RR": "all.standardised_relative_risk",
    "N": "all.cases",
    "AN": "all.attributable_cases",
    "AF": "all.attributable_fraction",
    "grp": "groups",
    "cum": "cumulative",
    "con": "contrasts",
}
NO_NUMBER = {"-str": ["strata"], "-all": ["all"], "-etc": ["groups", "cumulative", "contrasts"]}
HEADINGS = [*COVERAGES, *NO_NUMBER, "width", "bias", "claim", "conv", "cpu"]
THREAD_LIMITS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"]


def start_worker(changes):
    # The engine sizes its thread pools by the number of cores, so it is imported only after this.
    os.cpu_count = lambda: 1
    one_study("strata8", changes, 0)


def one_study(world, changes, seed):
    from obverse.engine import build_study, run_study

    values, truth = simulate(world, seed)
    started = time.process_time()
    try:
        result = run_study(build_study(values, ".").changed(changes))
    except Exception as problem:
        raise RuntimeError(f"The world {world} failed with seed {seed}: {problem}") from problem
    seconds = time.process_time() - started
    return score(result, truth) | {"cpu": seconds}


def summary(scores):
    def total(kind, parts):
        return scores.reindex(columns=[f"{kind}.{part}" for part in parts]).sum().sum()

    def percent(some, every):
        return f"{100 * some / every:.0f}" if every else "-"

    return [
        *(percent(total("held", [part]), total("given", [part])) for part in COVERAGES.values()),
        *(percent(total("rows", parts) - total("given", parts), total("rows", parts)) for parts in NO_NUMBER.values()),
        *(f"{scores[name].median():.2f}" if scores[name].count() else "-" for name in ("width", "bias")),
        *(percent(scores[name].sum(), len(scores)) for name in ("claim", "converged")),
        f"{scores['cpu'].mean():.1f}",
    ]


def show(world, cells):
    aligned = (cell.rjust(max(len(heading), 4)) for cell, heading in zip(cells, HEADINGS, strict=True))
    print(world.ljust(max(map(len, WORLDS))), *aligned, flush=True)


def setting(text):
    key, _, value = text.partition("=")
    return key.strip(), tomllib.loads(f"value = {value}")["value"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=100, metavar="N")
    parser.add_argument("--first", type=int, default=1000, metavar="SEED")
    parser.add_argument("--worlds", default=",".join(WORLDS), help=", ".join(WORLDS))
    parser.add_argument("--processes", type=int, default=os.cpu_count(), metavar="P")
    parser.add_argument("--set", type=setting, action="extend", nargs="+", default=[], metavar="KEY=TOML_VALUE")
    asked = parser.parse_args()
    worlds, changes = asked.worlds.split(","), dict(asked.set)
    if unknown := [world for world in worlds if world not in WORLDS]:
        parser.error(f"no such world: {', '.join(unknown)}")
    if asked.studies < 1:
        parser.error("--studies must be at least 1")

    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    seeds = range(asked.first, asked.first + asked.studies)
    print(f"Seeds {seeds[0]} to {seeds[-1]} in each world; {changes or 'default settings'}")
    show("world", HEADINGS)
    with ProcessPoolExecutor(asked.processes, multiprocessing.get_context("spawn"), start_worker, (changes,)) as pool:
        for world in worlds:
            show(world, summary(pd.DataFrame(pool.map(partial(one_study, world, changes), seeds))))


if __name__ == "__main__":
    main()
