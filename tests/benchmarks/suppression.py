"""How long it takes to choose the counts to withhold, on simulated tables with all their margins."""

import itertools
import time

import numpy as np

from obverse.engine.base.task import Task
from obverse.engine.disclosure.suppression import suppress
from obverse.engine.results.result import Ledger


def table_with_margins(shape, mean):
    random = np.random.default_rng(1)
    counts, ledger = random.poisson(random.lognormal(np.log(mean), 1, shape)), Ledger()
    entries = {
        key: ledger.enter(counts[tuple(slice(None) if level is None else level for level in key)].sum(), True)
        for key in itertools.product(*([*range(size), None] for size in shape))
    }
    for key, total in entries.items():
        for way in (way for way, level in enumerate(key) if level is None):
            ledger.equate(total, [entries[*key[:way], level, *key[way + 1 :]] for level in range(shape[way])])
    return ledger


if __name__ == "__main__":
    suppress(table_with_margins((3, 3), 5), Task())  # loads SciPy
    print("table\tcounts\tsmall\twithheld\tCPU s")
    for shape in [(14, 19), (6, 6, 5), (700, 2), (6500, 2), (140, 140), (10, 10, 10)]:
        ledger = table_with_margins(shape, 30)
        started = time.process_time()
        found = suppress(ledger, Task())
        seconds = time.process_time() - started
        print(shape, len(ledger.values), found.small.sum(), found.withheld.sum(), f"{seconds:.1f}", sep="\t")
