"""Simulated patients as a hospital would record them. Run as a script, it rewrites the example's."""

from pathlib import Path

import numpy as np
import pandas as pd

from obverse.engine.analyses.surveillance.cohort_settings import TRANSITIONS
from obverse.engine.analyses.surveillance.model.simulate import simulate
from obverse.engine.analyses.surveillance.presets import PRESETS
from obverse.engine.stats.recurrence.model import Clock

NEGATIVE = {name: PRESETS["HPV-negative, as published"][name] for name in TRANSITIONS}


def probabilities(cohort=NEGATIVE, multiplier=1.0):
    table = np.array([cohort[name] for name in TRANSITIONS], float)
    table[:2] *= np.array(cohort.get("multiplier", 1)) * multiplier
    return table


def patients(number, multiplier, seed):
    """Follow-up ends at a whole month, between 12 and 72. Events fall anywhere in their month."""
    random = np.random.default_rng(seed)
    paths = simulate(probabilities(multiplier=np.array(multiplier)), Clock(72), [], number, random)
    onset, death = (
        paths[name].to_numpy(float, na_value=np.inf) - random.uniform(0.001, 0.999, number)
        for name in ("onset_month", "death_month")
    )
    end = random.integers(12, 73, number)
    months = np.minimum(death, end)
    first = np.where(onset < months, paths["recurrence"].astype(str), np.where(death < end, "death", "censored"))
    return pd.DataFrame(
        {
            "months": months,
            "died": 1 * (death < end),
            "first_event": first,
            "first_event_months": np.minimum(onset, months),
        }
    ).round(3)


if __name__ == "__main__":
    both = pd.concat([patients(300, 0.8, 1).assign(hospital="A"), patients(250, 0.8, 2).assign(hospital="B")])
    both.to_csv(
        Path(__file__).resolve().parents[2] / "resources/examples/surveillance/simulated_patients.csv", index=False
    )
