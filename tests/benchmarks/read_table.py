"""Time the table reader beside pandas' fastest reader, on a simulated case listing of 30 columns.

Usage: python tests/benchmarks/read_table.py [ROWS]

It first reads a tenth as many rows, and ten times as many, each in a process of its own.
"""

import os
import resource
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from obverse.engine.base.task import Task
from obverse.engine.tables.load import load_table
from obverse.engine.tables.preview import first_rows
from obverse.engine.tables.settings import Source

REPEATS = 5


def write_listing(path, rows):
    rng = np.random.default_rng(1)
    words = pa.array(["White", "Black", "Hispanic", "Asian", "Other", "Unknown"])
    columns = {"id": np.arange(rows) + 10_000_000}
    columns |= {f"code{n}": rng.integers(0, 100, rows) for n in range(14)}
    columns |= {f"label{n}": words.take(rng.integers(0, len(words), rows)) for n in range(12)}
    columns |= {f"measure{n}": rng.normal(50, 10, rows).round(2) for n in range(3)}
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measure(work):
    """Wall seconds, CPU seconds, and the longest that another thread had to wait."""
    worker = threading.Thread(target=work)
    start = last = time.perf_counter()
    cpu, stall = time.process_time(), 0.0
    worker.start()
    while worker.is_alive():
        worker.join(0.005)
        now = time.perf_counter()
        stall, last = max(stall, now - last), now
    return last - start, time.process_time() - cpu, stall


def read_alone(path):
    """Seconds, and megabytes of peak memory beyond those of the libraries."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = measure(lambda: load_table(Source(file=path.name), path.parent, Task()).frame)[0]
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def alone(job, *arguments):
    with ProcessPoolExecutor(1, get_context("forkserver")) as process:
        return process.submit(job, *arguments).result()


def scale(rows, folder):
    earlier = None
    for count in (rows // 10, rows, rows * 10):
        alone(write_listing, path := Path(folder, "scaled.csv"), count)
        cost = np.median([alone(read_alone, path) for _ in range(3)], axis=0)
        growth = "" if earlier is None else "   ({:.1f}x the time, {:.1f}x the memory)".format(*cost / earlier)
        print(f"{count:12,} rows, every column typed: {cost[0]:6.2f} s, {cost[1]:6.0f} MB{growth}")
        earlier = cost


def main(rows):
    with tempfile.TemporaryDirectory() as folder:
        scale(rows, folder)
        path = Path(folder, "cases.csv")
        write_listing(path, rows)

        def load():
            os.utime(path)  # or the reader would answer from memory
            return load_table(Source(file=path.name), path.parent, Task())

        def use_five():
            table = load()
            return [*map(table.labels, ["label0", "label1", "label2"]), *map(table.numbers, ["code0", "measure0"])]

        jobs = {
            "pandas, engine='pyarrow'": lambda: pd.read_csv(path, engine="pyarrow"),
            "first rows, for the preview": lambda: first_rows(path, Source(file=path.name), Task()).frame,
            "load_table": load,
            "load_table, five columns used": use_five,
            "load_table, every column typed": lambda: load().frame,
        }
        runs = np.array([[measure(job) for job in jobs.values()] for _ in range(REPEATS)])
        print(f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB, {os.cpu_count()} cores; median of {REPEATS}")
        medians = np.median(runs, axis=0)
        for name, (wall, cpu, _), stall in zip(jobs, medians, runs[:, :, 2].max(axis=0), strict=True):
            print(
                f"{name:32} {wall:6.2f} s ({wall / medians[0, 0]:.2f}x)   CPU {cpu:6.2f} s ({cpu / medians[0, 1]:.2f}x)"
                f"   longest stall {stall * 1000:.0f} ms"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
