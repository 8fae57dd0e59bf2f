"""What outsiders get from packages of simulated studies, and how long disclosure control takes.

python tests/benchmarks/disclosure.py outsider [FIRST_SEED [STUDIES]]
python tests/benchmarks/disclosure.py rerun [REGISTRIES]
python tests/benchmarks/disclosure.py speed
"""

import os
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from obverse.engine import run_study
from obverse.engine.disclosure.release import release
from support.disclosure.random_studies import MAKERS, attack
from support.disclosure.rerun import SMALL, Candidates
from support.disclosure.uneven import uneven_study


def outsider(first=0, studies=240):
    tried, small, leaking = Counter(), 0, 0
    for seed in range(first, first + studies):
        knowledge = attack(seed)
        tried.update([MAKERS[seed % len(MAKERS)].__name__, knowledge.profile])
        small += len({mask.tobytes() for _, mask, _ in knowledge.groups if 0 < mask.sum() < 10})
        if leaks := knowledge.leaks():
            leaking += 1
            print(f"Seed {seed}: {len(leaks)}, such as {leaks[0]}", flush=True)
    print(f"{leaking} of {studies} studies leaked. They named {small:,} groups of 1-9 people. {dict(tried)}")


def rerun(registries=20):
    right = np.array(
        [np.equal(own.guesses(count), count) for own in map(Candidates, range(registries)) for count in SMALL]
    )
    print(
        f"Right in {len(right)} packages: {right[:, 0].mean():.0%} from the stratum, {right[:, 1].mean():.0%} from all"
    )


def speed():
    """A release summarises the fit again, with stand-ins for the withheld counts. That part is timed apart."""
    for seed, (ages, regions, cases) in enumerate([(4, 2, 300), *[(14, 10, 8_000)] * 6, (10, 100, 30_000)]):
        with tempfile.TemporaryDirectory() as folder:
            analysis, result = timed(run_study, uneven_study(Path(folder), ages, regions, cases, seed))
            again = []

            def summarise(*arguments, result=result, again=again):
                again[:] = timed(result.again, *arguments)
                return again[1]

            whole = timed(release, replace(result, again=summarise))[0]
        if seed:  # the first only loads the code
            print(
                f"{2 * ages * regions:,} strata, in CPU seconds: analysis {analysis:.1f}, "
                f"disclosure control {whole - again[0]:.2f}, summarising again {again[0]:.2f}"
            )


def timed(function, *arguments):
    start, answer = time.process_time(), function(*arguments)
    return time.process_time() - start, answer


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["XDG_DATA_HOME"]:
        {"outsider": outsider, "rerun": rerun, "speed": speed}[sys.argv[1]](*map(int, sys.argv[2:]))
