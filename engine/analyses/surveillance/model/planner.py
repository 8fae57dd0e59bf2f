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
from obverse.engine.stats.recurrence.model import DIE, RECUR, NaturalHistory

MEASURES = {
    "latency": "Latency (months)",
    "sensitivity": "Recurrences found",
    "false_positives": "False positives per 10,000",
    "scans_attended": "Scans per patient",
    "cost": "Cost per patient",
}


@dataclass(frozen=True)
class Fitted:
    """One cohort after any calibration.

    Attributes
    ----------
    group : Group
        Its settings and patients.
    calibration : dict of str to ndarray, or None
        From `one_multiplier` or `yearly_multipliers`.
    estimate : ndarray, shape (transitions, periods)
        One table of monthly probabilities that stands for the cohort.
    draws : ndarray, shape (draws, transitions, periods)
        Their posterior draws; just one where nothing is uncertain.
    course : NaturalHistory
        The natural history under `draws`.
    """

    group: Group
    calibration: Arrays | None
    estimate: Floats
    draws: Floats
    course: NaturalHistory

    @classmethod
    def of(cls, prepared: Prepared, group: Group, calibration: Arrays | None) -> "Fitted":
        """Scale a cohort's recurrence risks by its calibrated multipliers, and run the model for each draw.

        Parameters
        ----------
        prepared : Prepared
            The study.
        group : Group
            One of its cohorts.
        calibration : dict of str to ndarray, or None
            Its multipliers, if it is calibrated.

        Returns
        -------
        Fitted
            Its `estimate` uses the median multipliers, or the maximum-likelihood ones if there are no draws.
        """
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
        return cls(group, calibration, estimate, draws, NaturalHistory(draws, prepared.clock))

    @property
    def uncertain(self) -> bool:
        return len(self.draws) > 1


@dataclass(frozen=True)
class Planner:
    """The fitted cohorts, against which any schedule can be measured.

    Attributes
    ----------
    prepared : Prepared
        The study.
    cohorts : dict of str to Fitted
        By name.
    optimal : dict of str to dict of int to tuple of int
        For each cohort and number of scans, the months of the best schedule.
    """

    prepared: Prepared
    cohorts: dict[str, Fitted]
    optimal: dict[str, dict[int, tuple[int, ...]]]

    @property
    def measures(self) -> dict[str, str]:
        costed = any(test.cost or test.false_positive_cost for test in self.prepared.settings.tests.values())
        return {name: title for name, title in MEASURES.items() if costed or name != "cost"}

    def draws(self, cohort: str, months: Iterable[int]) -> Floats:
        """Measure a schedule under each posterior draw.

        Parameters
        ----------
        cohort : str
            Its name.
        months : iterable of int
            Distinct, from 1 to the horizon. A fixed month keeps its test, and the others use the search's.

        Returns
        -------
        ndarray, shape (measures, draws)
            In the order of `measures`, and the units of `NaturalHistory.measure`.
        """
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
        """Reduce draws to medians and central credible intervals, at the study's level.

        Parameters
        ----------
        draws : ndarray, shape (rows, draws)
            Of any quantities.

        Returns
        -------
        ndarray, shape (rows, 3)
            Median, lower and upper limit. With one draw, the limits are NaN.
        """
        limits = central_interval(draws, self.prepared.settings.level)
        if draws.shape[1] <= 1:
            limits[:, 1:] = np.nan
        return limits

    def measure(self, cohort: str, months: Iterable[int]) -> dict[str, tuple[float, ...]]:
        """Estimate a schedule's latency, sensitivity, false positives, scans attended and any cost.

        Parameters
        ----------
        cohort : str
            Its name.
        months : iterable of int
            Distinct, from 1 to the horizon. A fixed month keeps its test, and the others use the search's.

        Returns
        -------
        dict of str to tuple of float
            Each measure's median, lower and upper limit, in the units of `NaturalHistory.measure`. Without uncertainty,
            the limits are NaN.
        """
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
