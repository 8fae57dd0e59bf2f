"""The exact optimiser beside the published approach: simulate 2,500 patients, then try every schedule.

python tests/benchmarks/schedule_search.py
"""

import sys
import time
from itertools import combinations
from pathlib import Path
from statistics import median

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from obverse.engine import Task
from obverse.engine.analyses.surveillance.model.simulate import simulate
from obverse.engine.stats.recurrence.model import Clock, NaturalHistory
from obverse.engine.stats.recurrence.optimise import Rules, best_schedules
from support.simulated_surveillance import probabilities


def exact(horizon, scans):
    start = time.process_time()
    gains = NaturalHistory(probabilities()[None], Clock(horizon)).gains("alive")
    best_schedules(gains, Rules({3: (0.93, 0.93)}, (0.73, 0.52), scans, 4, horizon), Task())
    return time.process_time() - start


def grid_search():
    """With perfect tests, as published."""
    start = time.process_time()
    onsets = (
        simulate(probabilities(), Clock(36), [], 2500, np.random.default_rng(1))["onset_month"].dropna().to_numpy(int)
    )
    for scans in range(1, 7):
        best = np.inf
        for months in combinations(range(4, 37), scans):
            visits = np.array((3, *months, 36))
            best = min(best, (visits[np.searchsorted(visits, onsets)] - onsets).mean())
    return time.process_time() - start


if __name__ == "__main__":
    usual, longer, largest = (
        median(exact(*size) for _ in range(times)) for *size, times in ((36, 7, 15), (60, 10, 15), (120, 24, 1))
    )
    peer = grid_search()
    print(f"1-6 CT scans in 36 months: {usual:.4f} s; simulating and searching: {peer:.1f} s ({peer / usual:.0f}x)")
    print(f"10 scans in 60 months: {longer:.4f} s ({longer / usual:.1f}x the first); 24 in 120: {largest:.1f} s")
