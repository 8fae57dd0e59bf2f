"""Effective draws per CPU second, beside dbarts and bartz, on simulated cases.

    python tests/benchmarks/sampler_speed.py --rscript PATH --bartz-python PATH

Every sampler runs four chains of 50 trees on one core, and is charged for warm-up and prediction but not for
compiling. Ours is also charged for its convergence tests. Draws are the bulk ESS of 30 strata's mean shares.
Ours fits an effect for each stratum as well as the trees.
A peer whose interpreter is not given is left out. Needs Linux, to hold the peers to one core.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from obverse.engine.base.task import Task
from obverse.engine.stats.bart import gibbs
from obverse.engine.stats.bart.diagnostics import diagnose
from obverse.engine.stats.bart.problem import Options

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from support.simulated_bart import group, registry_cases, stratum_means  # noqa: E402

PEER_WARM_UP, PEER_DRAWS = 500, 1000


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    yield
    os.sched_setaffinity(0, cores)


def run_peer(command, folder, sweeps):
    """Its CPU and wall seconds."""
    settings = [str(number) for number in (PEER_WARM_UP, sweeps, sweeps // PEER_DRAWS, 4)]
    with one_core():
        subprocess.run([*command, folder, *settings], check=True, stdout=subprocess.DEVNULL)
    return np.loadtxt(folder / "seconds.txt")


def peer_shares(folder, targets):
    probits = np.fromfile(folder / "probits.bin").reshape(-1, len(targets.bins))
    weights = csr_array((targets.weight, (targets.row, targets.target)), shape=(len(targets.bins), targets.count))
    return (ndtr(probits) @ weights).reshape(4, -1, targets.count)


def show(name, shares, seconds):
    """Prints a row, and returns the effective draws per CPU second of the worst and the median stratum."""
    rhat, ess, _ = diagnose(shares)
    rates = np.array([ess.min(), np.median(ess)]) / seconds
    print(
        f"  {name:8}{seconds:8.1f}{rhat.max():8.3f}{ess.min():11.0f}{np.median(ess):12.0f}"
        f"{rates[0]:11.1f}{rates[1]:12.1f}",
        flush=True,
    )
    return rates


def with_effects(cells, targets, cell, stratum):
    """As in a study, each stratum has an effect. Its lean is random, since these cases come with no prevalence."""
    of_cell = np.zeros(len(cells.bins), np.int64)
    of_cell[cell] = np.where(stratum < 0, targets.count, stratum)
    lean = np.random.default_rng(0).normal(0, 0.25, targets.count + 1)
    leaning = replace(cells, group=of_cell, lean=lean, lean_variance=np.full(len(lean), 0.002))
    return leaning, replace(targets, group=of_cell)


def compare(arguments, continuous, folder):
    bins, exposed, stratum = registry_cases(arguments.cases, continuous)
    cells, cell = group(bins, exposed)
    targets = stratum_means(cells, cell, stratum)
    covariates = "a continuous covariate added" if continuous else "registry covariates"
    print(f"\n{arguments.cases:,} simulated cases in {len(cells.bins):,} cells, {covariates}")
    print("  sampler    CPU s   R-hat  worst ESS  median ESS  worst / s  median / s")
    rates, (ours, our_targets) = [], with_effects(cells, targets, cell, stratum)
    for seed in range(1, arguments.seeds + 1):
        with one_core():
            posterior = gibbs.sample(ours, our_targets, Options(seed=seed), Task())
        rates.append(show("Obverse", posterior.shares, posterior.cpu_seconds))
    print(f"  peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")

    peers = {}
    if arguments.rscript:
        peers["dbarts"] = [arguments.rscript, HERE / "sampler_peer.R", "dbarts"]
    if arguments.bartz_python:
        peers["bartz"] = [arguments.bartz_python, HERE / "sampler_peer.py"]
    if not peers:
        return
    np.savetxt(folder / "cases.txt", np.column_stack([exposed, bins]), fmt="%d")
    np.savetxt(folder / "rows.txt", targets.bins, fmt="%d")
    best = np.zeros(2)
    for name, command in peers.items():
        seconds, _ = run_peer(command, folder, arguments.peer_sweeps)
        best = np.maximum(best, show(name, peer_shares(folder, targets), seconds))
    worst, median = np.median(rates, axis=0) / best
    print(
        f"  Obverse's median run over the better peer: {worst:.1f}x in the worst stratum, {median:.1f}x in the median"
    )

    if arguments.rscript and not continuous:
        start = time.perf_counter()
        posterior = gibbs.sample(ours, our_targets, Options(), Task())
        wall = time.perf_counter() - start
        _, theirs = run_peer([arguments.rscript, HERE / "sampler_peer.R", "pbart"], folder, arguments.peer_sweeps)
        state = "converged" if posterior.converged else "NOT converged"
        print(f"  wall time: Obverse {wall:.1f} s (four chains, {state}); pbart {theirs:.1f} s (one default chain)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rscript", help="an Rscript that has dbarts and BART")
    parser.add_argument("--bartz-python", help="a Python that has bartz")
    parser.add_argument("--cases", type=int, default=8106)
    parser.add_argument("--seeds", type=int, default=3, help="runs of our sampler")
    parser.add_argument("--peer-sweeps", type=int, default=5000, help="per chain, after warm-up; a multiple of 1,000")
    arguments = parser.parse_args()
    gibbs.compile_kernels()
    with tempfile.TemporaryDirectory() as folder:
        for continuous in (False, True):
            compare(arguments, continuous, Path(folder))
