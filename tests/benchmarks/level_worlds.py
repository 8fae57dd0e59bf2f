"""Coverage where the exposure has several levels or changes over time, and what levels and scenarios cost.

python tests/benchmarks/level_worlds.py coverage [FIRST_SEED [STUDIES [WORLD ...]]]
python tests/benchmarks/level_worlds.py speed
"""

import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.risk_worlds import THREAD_LIMITS, start_worker

from support.level_worlds import LEVEL_WORLDS, LevelWorld, bands, simulate


def one_study(name, seed):
    from obverse.engine import build_study, run_study

    values, cells = simulate(name, seed)
    return bands(LEVEL_WORLDS[name], run_study(build_study(values, ".")), cells)


def coverage(first="1000", studies="100", *worlds):
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    with ProcessPoolExecutor(None, multiprocessing.get_context("spawn"), start_worker, ({},)) as pool:
        for name in worlds or LEVEL_WORLDS:
            found = pd.concat(pool.map(partial(one_study, name), range(int(first), int(first) + int(studies))))
            found = found.assign(bias=found["median"] / found["truth"].where(found["truth"] != 0))
            table = found.groupby(["part", "quantity"], sort=False).agg({"held": "mean", "bias": "median"})
            print(name, table.round(2).to_string(), sep="\n", flush=True)


def speed():
    from obverse.engine import build_study, run_study
    from support.disclosure.uneven import uneven_study

    def seconds(values):
        start = time.process_time()
        run_study(build_study(values, "."))
        return time.process_time() - start

    seconds(simulate("three_levels", 0)[0])
    for count in (3, 4, 8):
        names = tuple(f"Level {number}" for number in range(count))
        world, times = LevelWorld(names, (), tuple(np.linspace(1, 8, count)), tuple(np.linspace(0, -1, count))), []
        for seed in range(3):
            values = simulate("speed", seed, world)[0] | {"scenario": []}
            two = {"levels": {}, "unexposed": names[:1], "exposed": names[1:]}
            times.append(
                [seconds(values), seconds(values | {key: values[key] | two for key in ("cases", "prevalence")})]
            )
        several, binary = np.mean(times, axis=0)
        print(f"{count} levels: {several:.1f} CPU s, or {several / binary:.1f} times the {binary:.1f} of two")
    for ages, regions, cases in ((12, 1, 8_000), (14, 10, 8_000), (10, 100, 30_000)):
        with tempfile.TemporaryDirectory() as folder:
            calculator, waits = run_study(uneven_study(Path(folder), ages, regions, cases)).calculator, []
        for share in np.linspace(0.1, 1, 10):
            start = time.perf_counter()
            calculator.scenario("exposed", "unexposed", share)
            waits.append(1000 * (time.perf_counter() - start))
        print(f"{2 * ages * regions:,} strata: a scenario in {waits[0]:.0f} ms at first, and then {max(waits[1:]):.0f}")


if __name__ == "__main__":
    {"coverage": coverage, "speed": speed}[sys.argv[1]](*sys.argv[2:])
