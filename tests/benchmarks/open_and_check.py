"""Time reading and checking a million cases, in a fresh process each time.

Usage: python tests/benchmarks/open_and_check.py [PYTHON ...]

Give the interpreters of other checkouts to time them in turn on the same files.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.small_risk import SmallStudy, small_cases

ROWS, REPEATS = 1_000_000, 7
TIMED = """
import sys, time
from obverse import engine
study = engine.load_study(sys.argv[1])
prepare, start = study.analysis.steps.prepare, time.perf_counter()
prepare(study, engine.Task())
print(time.perf_counter() - start)
"""


def main():
    random, pythons = np.random.default_rng(1), [sys.executable, *sys.argv[1:]]
    cases = small_cases(ROWS).assign(**{f"code{n}": random.integers(0, 100, ROWS) for n in range(25)})
    cases = cases.assign(site=random.choice(["Tonsil", "Tongue", "Larynx", None], ROWS, p=[0.5, 0.3, 0.19, 0.01]))
    changes = {"cases.covariates": ["marital"], "cases.keep": {"site": ["Tonsil", "Tongue"]}}
    numbers = random.permutation(ROWS) + 10**7
    for name, ids in {"numbers": numbers, "text": np.char.add("P", numbers.astype(str))}.items():
        with tempfile.TemporaryDirectory() as folder:
            SmallStudy(Path(folder), changes, cases.assign(patient_id=ids)).study().save(path := f"{folder}/s.obverse")
            times = [
                [float(subprocess.check_output([python, "-c", TIMED, path], cwd=folder)) for python in pythons]
                for _ in range(REPEATS)
            ]
        print(f"Identifiers as {name}:", *(f"{statistics.median(own):.2f} s" for own in zip(*times, strict=True)))


if __name__ == "__main__":
    main()
