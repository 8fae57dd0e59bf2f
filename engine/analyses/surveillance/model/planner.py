"""The fitted cohorts, to measure any schedule against."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from obverse.engine.analyses.surveillance.inputs.prepare import Group, Prepared
from obverse.engine.base.arrays import Arrays, Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import suggestion
from obverse.engine.results.chart import Chart
from obverse.engine.results.result import Result
from obverse.engine.results.summaries import central_interval
from obverse.engine.stats.recurrence.model import DIE, RECUR, Course

MEASURES = {
    "latency": "Latency (months)",
    "sensitivity": "Recurrences found",
    "false_positives": "False positives per 10,000",
    "scans_attended": "Scans per patient",
    "cost": "Cost per patient",
}


@dataclass(frozen=True)
class Fitted:
    group: Group
    calibration: Arrays | None
    estimate: Floats
    """One table of probabilities that stands for the cohort."""
    draws: Floats
    course: Course

    @classmethod
    def of(cls, prepared: Prepared, group: Group, calibration: Arrays | None) -> "Fitted":
        estimate = group.probabilities[0].copy()
        draws = group.probabilities[1:] if group.tallies else group.probabilities
        if calibration is not None:
            multipliers = calibration.get("draws", calibration["best"][None])
            # The patients' say on recurrence replaces that of whatever the risks were estimated from.
            draws = (
                np.resize(draws, (len(multipliers), *estimate.shape)) if len(multipliers) > 1 else estimate[None].copy()
            )
            draws[:, RECUR] = estimate[RECUR] * multipliers[:, None]
            estimate[RECUR] *= np.median(multipliers, axis=0)
        draws = draws.copy()
        draws[:, : DIE.start] /= draws[:, : DIE.start].sum(axis=1, keepdims=True).clip(1)
        return cls(group, calibration, estimate, draws, Course(draws, prepared.clock))

    @property
    def uncertain(self) -> bool:
        return len(self.draws) > 1


@dataclass(frozen=True)
class Planner:
    prepared: Prepared
    cohorts: dict[str, Fitted]
    optimal: dict[str, dict[int, tuple[int, ...]]]
    """For each cohort and number of scans, the months."""

    @property
    def measures(self) -> dict[str, str]:
        costed = any(test.cost or test.false_positive_cost for test in self.prepared.settings.tests.values())
        return {name: title for name, title in MEASURES.items() if costed or name != "cost"}

    def draws(self, cohort: str, months: Iterable[int]) -> Floats:
        """Measure by draw."""
        settings, months = self.prepared.settings, tuple(months)
        if cohort not in self.cohorts:
            raise InputError(f"There is no cohort '{cohort}'. {suggestion(cohort, self.cohorts)}")
        if len(set(months)) < len(months) or not all(month in range(1, settings.horizon + 1) for month in months):
            raise InputError(f"Scans must be in different months, from 1 to {settings.horizon}.")
        found = self.cohorts[cohort].course.measure(
            self.prepared.scans(months), settings.latency, settings.false_positives
        )
        return np.array([found[name] for name in self.measures])

    def summarise(self, draws: Floats) -> Floats:
        """Row by median, lower and upper limit. Without uncertainty there are no limits."""
        limits = central_interval(draws, self.prepared.settings.level)
        if draws.shape[1] <= 1:
            limits[:, 1:] = np.nan
        return limits

    def measure(self, cohort: str, months: Iterable[int]) -> dict[str, tuple[float, ...]]:
        """Each measure's median and limits."""
        return dict(zip(self.measures, map(tuple, self.summarise(self.draws(cohort, months)).tolist()), strict=True))

    def in_words(self, cohort: str, months: Iterable[int]) -> list[str]:
        forms = {"latency": "{:.2f}", "sensitivity": "{:.1%}", "scans_attended": "{:.1f}"}
        found = self.measure(cohort, months)
        return [
            forms.get(name, "{:,.0f}").format(median)
            + (f" ({lower:.2f} to {upper:.2f})" if name == "latency" and lower >= 0 else "")
            for name, (median, lower, upper) in found.items()
        ]

    @staticmethod
    def density_chart(result: Result, cohort: str) -> Chart:
        """When one cohort's recurrences begin, with no schedule drawn on it."""
        caption = "Drag a scan, or type the months. Fixed scans are dotted."
        return replace(result.chart("timeline"), where={"cohort": (cohort,)}, overlays=(), panels=(), caption=caption)
