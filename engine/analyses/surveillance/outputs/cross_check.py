"""The exact results against a simulation of patients on the best schedule."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.surveillance.model.counts import CohortCounts
from obverse.engine.analyses.surveillance.model.planner import Planner
from obverse.engine.analyses.surveillance.model.simulate import simulate, simulated_measures
from obverse.engine.analyses.surveillance.outputs.schedules import COHORT
from obverse.engine.results.result import Check, Column, Kind, Table
from obverse.engine.results.statements import Statement
from obverse.engine.results.summaries import Part
from obverse.engine.stats.recurrence.model import NaturalHistory

MOST_ERRORS = 4.5
FEWEST = 30
"""A mean of fewer values is not compared."""


def simulation_part(planner: Planner, counts: CohortCounts) -> Part:
    prepared, settings = planner.prepared, planner.prepared.settings
    rows, trajectories = [], []
    for index, (cohort, fitted) in enumerate(planner.cohorts.items()):
        scans = prepared.scans(planner.optimal[cohort][settings.search.max_scans])
        random = np.random.default_rng([settings.seed, 5, index])
        paths = simulate(fitted.estimate, prepared.clock, scans, settings.simulated_patients, random)
        course = NaturalHistory(fitted.estimate[None], prepared.clock)
        exact = course.measure(scans, "alive", "all") | {"survival": course.survival[:, -1]}
        for name, values in simulated_measures(paths, settings.horizon).items():
            if len(values) >= FEWEST:
                rows.append(
                    (
                        cohort,
                        name,
                        exact[name][0],
                        values.mean(),
                        values.std() / np.sqrt(len(values)),
                        np.ptp(values) / len(values),
                    )
                )
        trajectories.append(paths.assign(cohort=cohort, simulated=True))
    frame = pd.DataFrame(rows, columns=["cohort", "measure", "exact", "simulated_mean", "se", "grain"])
    compared = frame[frame["se"] > 0]
    worst = float(
        ((compared["exact"] - compared["simulated_mean"]).abs() / (compared["se"] + compared["grain"]))
        .to_numpy()
        .max(initial=0)
    )
    behind = [counts.model(cohort) for cohort in frame["cohort"]]
    titles = {"exact": "Exact", "simulated_mean": "Simulated", "se": "Its standard error"}
    columns = (
        COHORT,
        Column("measure", "Measure", Kind.LABEL),
        *(Column(name, title, Kind.POOLED, behind) for name, title in titles.items()),
    )
    paths = pd.concat(trajectories, ignore_index=True)
    behind = []
    for cohort in planner.cohorts:
        behind += [counts.model(cohort)] * settings.simulated_patients
    traced = [
        Column(str(name), str(name).replace("_", " ").capitalize(), Kind.POOLED, behind) for name in paths.columns[1:-2]
    ]
    labels = (COHORT, Column("patient", "Patient", Kind.LABEL), *traced, Column("simulated", "Simulated", Kind.LABEL))
    text = (
        f"A simulation of {settings.simulated_patients:,} patients in each cohort "
        f"{'agrees' if worst < MOST_ERRORS else 'disagrees'} with the exact results: the widest gap is {worst:.1f} "
        "standard errors."
    )
    return Part(
        [
            Table("cross_check", "Exact against simulated", frame, columns),
            Table("trajectories", "Simulated patients", paths, labels),
        ],
        checks=[Check("Simulation", "pass" if worst < MOST_ERRORS else "fail", Statement.public(text))],
    )
