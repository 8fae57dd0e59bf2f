"""False links, precision, recall and speed of the search on simulated registries, beside its peers.

python tests/benchmarks/late_effects.py [RUNS] [PEER_PYTHON]

PEER_PYTHON is an interpreter that has causal-learn.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from obverse.engine import Task, run_study
from obverse.engine.analyses.late_effects.inputs.prepare import prepare
from obverse.engine.analyses.late_effects.model.person_time import FollowUp, Outcome
from obverse.engine.analyses.late_effects.model.search import search
from support.late_effects.confounded_registry import ROLES, confounded
from support.late_effects.simulated_registry import registry

PEER_LIMIT = 90
PC = "import sys, numpy; from causallearn.search.ConstraintBased.PC import pc; "
PC += "pc(numpy.load(sys.argv[1]), 0.01, 'gsq', show_progress=False)"
FOLDER = Path(tempfile.mkdtemp())


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def searched(prepared):
    return [
        (prepared.exposed.names[one.cause], prepared.records.codes[one.code]) for one in search(prepared, Task()).links
    ]


def regressed(prepared):
    """The score test of each pair in a Poisson regression on the same strata, for outcomes with 20 cases; then BH."""
    person_time, pairs, scores = FollowUp.of(prepared, True).by(range(len(prepared.exposed.names))), [], []
    for code, name in enumerate(prepared.records.codes):
        events, days = Outcome(person_time, code).tally()
        if events[:, 0].sum() >= 20:
            share = days[:, 1:] / days[:, :1]
            spread = np.sqrt(events[:, 0] @ (share * (1 - share))).clip(1e-9)
            scores += list((events[:, 1:].sum(axis=0) - events[:, 0] @ share) / spread)
            pairs += [(cause, name) for cause in prepared.exposed.names]
    return [
        pair for pair, q in zip(pairs, stats.false_discovery_control(stats.norm.sf(scores)), strict=True) if q <= 0.05
    ]


def accuracy(runs):
    for links in (0, 100):
        scores = {"default": [], "per-pair regression": [], "as published": []}
        for seed in range(runs * (1 if links else 2)):
            own = registry(1000 + links + seed, links=links)
            prepared = prepare(own.study(FOLDER), Task())
            scores["default"].append(own.score(searched(prepared)))
            scores["per-pair regression"].append(own.score(regressed(prepared)))
            if seed < 2:
                scores["as published"].append(
                    own.score(searched(prepare(own.study(FOLDER, method="published"), Task())))
                )
        for name, own in scores.items():
            print(f"{links} links, {name}, {len(own)} runs: false, precision, recall {np.mean(own, axis=0).round(3)}")


def confounding(runs):
    """On seeds that the thresholds were not chosen on."""
    designs = {
        "confounded": ({}, {"persons": ROLES}, 10 * runs),
        "confounded, unadjusted": ({}, {"revision": 1}, runs),
        "100 links, second design": (
            {"survivors": 2315, "treatments": 100, "codes": 900, "links": 100, "each": 0, "events": (5, 50)},
            {},
            runs,
        ),
    }
    for name, (design, changes, count) in designs.items():
        scores = []
        for seed in range(5000, 5000 + count):
            own, background = confounded(seed, **design)
            pairs = searched(prepare(own.study(FOLDER, **changes), Task()))
            true = len(set(pairs) & (own.planted | background))
            scores.append((*own.score([pair for pair in pairs if pair[0].startswith("treatment")]), true / len(pairs)))
        means = np.mean(scores, axis=0).round(3)
        print(f"{name}, {count} runs: treatments' false, precision and recall; all links' precision {means}")


def speed():
    for survivors in (2315, 2315, 23150):
        study = registry(7, survivors).study(FOLDER)
        whole = timed(lambda study=study: run_study(study))[1]
        prepared = prepare(study, Task())
        alone = timed(lambda prepared=prepared: searched(prepared))[1]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{survivors:,} survivors: whole run {whole:.2f} s, search {alone:.2f} s, peak {peak:.0f} MB")


def peer(python):
    prepared = prepare(registry(7).study(FOLDER), Task())
    causes = len(prepared.exposed.names)
    table = np.zeros((len(prepared.people), causes + len(prepared.records.codes)), int)
    for cause in range(causes):
        table[prepared.exposed.who(cause), cause] = 1
    for code in range(len(prepared.records.codes)):
        table[prepared.cases(code)[0], causes + code] = 1
    np.save(FOLDER / "table.npy", table[:, table.sum(axis=0) >= 3])
    try:
        run = timed(lambda: subprocess.run([python, "-c", PC, FOLDER / "table.npy"], timeout=PEER_LIMIT, check=True))
        print(f"PC took {run[1]:.0f} s")
    except subprocess.TimeoutExpired:
        print(f"PC was stopped, unfinished, after {PEER_LIMIT} s")


if __name__ == "__main__":
    speed()
    for measure in (accuracy, confounding):
        measure(int(sys.argv[1]) if sys.argv[1:] else 10)
    if sys.argv[2:]:
        peer(sys.argv[2])
