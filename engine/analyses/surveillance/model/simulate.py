"""Patients simulated one month at a time. It shares no arithmetic with the exact model, and so can check it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from obverse.engine.base.arrays import Floats
from obverse.engine.stats.recurrence.model import KINDS, Clock, Scan


def simulate(
    probabilities: Floats, clock: Clock, scans: Sequence[Scan], patients: int, random: np.random.Generator
) -> pd.DataFrame:
    """Run a microsimulation of patients on one schedule, under the model of Nair et al. 2022.

    Deaths are those without scans, since the model gives detection no benefit.

    Parameters
    ----------
    probabilities : ndarray, shape (transitions, periods)
        Monthly transition probabilities.
    clock : Clock
        The cycles and periods.
    scans : sequence of Scan
        In distinct months.
    patients : int
        How many to simulate.
    random : numpy.random.Generator
        The source of chance.

    Returns
    -------
    DataFrame
        A row for each ``patient``: the kind of ``recurrence``, ``onset_month``, ``detection_month`` and
        ``death_month``, each missing if it did not happen by the horizon, and the number of ``false_alarms``.
    """
    onset, kind, death, found = np.full((4, patients), -1)
    alarms, scan_in = np.zeros(patients, int), {scan.month: scan for scan in scans}
    for month in range(clock.horizon + 1):
        if clock.active[month]:
            period, chance = clock.period(np.array(month - clock.first)), random.random(patients)
            own = clock.period(month - onset - 1) if clock.since_recurrence else period
            dying = (onset >= 0) & (chance < probabilities[3 + kind.clip(0), own])
            leaving = np.where(
                (onset < 0) & (death < 0), np.searchsorted(probabilities[:3, period].cumsum(), chance, "right"), 3
            )
            death[(death < 0) & (dying | (leaving == 2))] = month
            onset[leaving < 2], kind[leaving < 2] = month, leaving[leaving < 2]
        if (scan := scan_in.get(month)) is not None:
            chance = random.random(patients)
            found[(onset >= 0) & (death < 0) & (found < 0) & (chance < np.array(scan.sensitivity)[kind])] = month
            alarms += (onset < 0) & (death < 0) & (chance < scan.false_positive)
    return pd.DataFrame(
        {
            "patient": np.arange(1, patients + 1),
            "recurrence": pd.Categorical.from_codes(kind, pd.Index(KINDS)),
            **{
                name: pd.arrays.IntegerArray(months, months < 0)
                for name, months in (("onset_month", onset), ("detection_month", found), ("death_month", death))
            },
            "false_alarms": alarms,
        }
    )


def simulated_measures(paths: pd.DataFrame, horizon: int) -> dict[str, Floats]:
    """Give the simulated values whose means estimate the exact model's measures.

    Parameters
    ----------
    paths : DataFrame
        From `simulate`.
    horizon : int
        The last month.

    Returns
    -------
    dict of str to ndarray
        For each patient, ``survival`` (0 or 1) and ``false_positives`` (all of them, times 10,000). For each who
        recurred, ``latency`` (months unfound while alive) and ``sensitivity`` (0 or 1).
    """
    recurred = paths[paths["onset_month"].notna()]
    onset, found, death = (
        recurred[f"{name}_month"].to_numpy(float, na_value=np.inf) for name in ("onset", "detection", "death")
    )
    return {
        "survival": paths["death_month"].isna().to_numpy(float),
        "latency": np.minimum(np.minimum(found, death), horizon) - onset,
        "sensitivity": np.isfinite(found).astype(float),
        "false_positives": 10_000 * paths["false_alarms"].to_numpy(float),
    }
