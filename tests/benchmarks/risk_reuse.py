"""What it costs to ask a fitted study something new, beside its fit. The study is the example.

python tests/benchmarks/risk_reuse.py
"""

import time
from statistics import median

from obverse.engine import WorkFolder, load_study, run_study
from obverse.engine.analyses.catalogue import find_analysis
from obverse.engine.analyses.examples import example_study


def seconds(job, *arguments):
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


if __name__ == "__main__":
    study = load_study(example_study(find_analysis("risk")))
    calculator = run_study(study, work := WorkFolder()).calculator
    fit = median(seconds(run_study, study.changed({"seed": seed})) for seed in range(1, 6))
    print(f"A first run, compiled and imported: {fit:.2f} s")
    profiles = [{"age": age, "sex": "Male", "race": "White"} for age in range(30, 70)]
    print(f"A new profile, at worst: {1000 * max(seconds(calculator.risk, one) for one in profiles):.0f} ms")
    for name, key, values in (
        ("interval level", "level", (0.9, 0.8, 0.99)),
        ("incidence table", "incidence.per", (1e4, 1e6, 2e5)),
        ("profile for every stratum", "profile.marital", ("Married", "Single", "Divorced")),
    ):
        again = median(seconds(run_study, study.changed({key: value}), work) for value in values)
        print(f"Another {name}: {again:.3f} s, {again / fit:.2f} of the first run")
