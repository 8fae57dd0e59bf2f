"""From a study to each cohort's probabilities and patients, and the schedules that are allowed."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import numpy as np

from obverse.engine.analyses.surveillance.cohort_settings import TRANSITIONS, Cohort
from obverse.engine.analyses.surveillance.inputs.patients import (
    NONE,
    FollowUp,
    ReconstructedCurve,
    read_patients,
    rebuild,
)
from obverse.engine.analyses.surveillance.inputs.rates import (
    PeriodCounts,
    count_by_period,
    count_transitions,
    rates_to_probabilities,
)
from obverse.engine.analyses.surveillance.presets import GUIDELINES, PRESETS, YEARS
from obverse.engine.analyses.surveillance.settings import OPTIMAL, SurveillanceStudy
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import counted, suggestion
from obverse.engine.stats.recurrence.model import DIE, RECUR, Clock, Scan
from obverse.engine.stats.recurrence.optimise import Rules
from obverse.engine.study.study import Study

CURVES = {"locoregional_curve": 0, "distant_curve": 1, "survival_curve": None}
"""Each published curve, with the transition that it gives."""
PATIENTS = ("estimate", "calibrate", "validate_on")


@dataclass
class Group:
    """One cohort's settings, patients and uncalibrated probabilities.

    Attributes
    ----------
    settings : Cohort
        As the study states it.
    patients : dict of str to FollowUp
        By their use: the keys of `PATIENTS`.
    curves : dict of str to ReconstructedCurve
        By their use: the keys of `CURVES`.
    tallies : dict of int to PeriodCounts
        For each transition that is estimated.
    probabilities : ndarray, shape (1 + draws, transitions, periods)
        Monthly probabilities: the estimate, and then draws where any transition is estimated.
    """

    settings: Cohort
    patients: dict[str, FollowUp] = field(default_factory=dict)
    curves: dict[str, ReconstructedCurve] = field(default_factory=dict)
    tallies: dict[int, PeriodCounts] = field(default_factory=dict)
    probabilities: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def name(self) -> str:
        return self.settings.name


@dataclass(frozen=True)
class Prepared:
    settings: SurveillanceStudy
    clock: Clock
    groups: tuple[Group, ...]
    rules: Rules
    comparators: dict[str, tuple[int, ...]]
    draws: int

    def scans(self, months: tuple[int, ...]) -> list[Scan]:
        search, tests = self.settings.search, self.settings.tests
        fixed = {scan.month: scan.test for scan in search.fixed}
        scans = []
        for month in months:
            name = fixed.get(month, search.test)
            test, sensitivity = tests[name], _sensitivity(self.settings, name)
            scans.append(Scan(month, sensitivity, test.false_positive, test.cost, test.false_positive_cost))
        return scans


def prepare(study: Study, task: Task) -> Prepared:
    """Read and check a study, and type or estimate each cohort's monthly transition probabilities.

    Parameters
    ----------
    study : Study
        One whose settings are a `SurveillanceStudy`.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Prepared
        The cohorts before calibration, the rules of the search, and the schedules to compare.

    Raises
    ------
    InputError
        If the settings or the data cannot be used.
    """
    settings = cast(SurveillanceStudy, study.settings)
    clock = Clock(settings.horizon, settings.periods, settings.first_cycle, settings.death_clock == "recurrence")
    groups = tuple(
        with_probabilities(_read(cohort, clock, study.folder, f"cohort.{index}", task), index, settings, clock)
        for index, cohort in enumerate(settings.cohort)
    )
    return Prepared(settings, clock, groups, _rules(settings), _comparators(settings), _draws(settings))


def with_probabilities(group: Group, index: int, settings: SurveillanceStudy, clock: Clock) -> Group:
    """`index` is its place among the study's cohorts."""
    random, draws = np.random.default_rng([settings.seed, index]), _draws(settings) if group.tallies else 0
    return replace(group, probabilities=_probabilities(group, clock, f"cohort.{index}", draws, random))


def _draws(settings: SurveillanceStudy) -> int:
    return 1000 if settings.horizon <= 60 else 400


def _read(cohort: Cohort, clock: Clock, folder: Path, key: str, task: Task) -> Group:
    group = Group(cohort)
    for use in PATIENTS:
        if (source := getattr(cohort, use)) is not None:
            group.patients[use] = read_patients(source, folder, f"{key}.{use}", task)
    if "estimate" in group.patients:
        if group.patients["estimate"].kind is None:
            problem = (
                "Probabilities can be estimated only from patients with recurrences. Name those columns, or calibrate."
            )
            raise InputError(problem, f"{key}.estimate.first_event")
        tallies = count_transitions(group.patients["estimate"], clock)
        group.tallies = {row: own for row, own in enumerate(tallies) if getattr(cohort, TRANSITIONS[row]) is None}
        if not group.tallies:
            problem = (
                f"Every probability of '{cohort.name}' is typed, so none is left to estimate. Clear some, or calibrate."
            )
            raise InputError(problem, f"{key}.estimate.file")
    for use, row in CURVES.items():
        if (curve := getattr(cohort, use)) is None:
            continue
        group.curves[use] = rebuilt = rebuild(curve, folder, f"{key}.{use}", task)
        if row is not None:
            group.tallies[row] = count_by_period(rebuilt.patients.time, rebuilt.patients.died, clock)
        elif group.patients.setdefault("calibrate", rebuilt.patients) is not rebuilt.patients:
            raise InputError(f"Calibrate '{cohort.name}' to patients or to a survival curve, not both.", f"{key}.{use}")
    for use, patients in group.patients.items():
        seen = patients.until(clock.horizon)
        by_death = seen.kind is None or use == "validate_on"
        if not np.any(seen.died if by_death else seen.kind != NONE):
            name = patients.data.name if patients.data else "the curve"
            problem = f"{name} has no {'deaths' if by_death else 'recurrences'} by month {clock.horizon}"
            raise InputError(f"For '{cohort.name}', {problem}, so it says nothing of the risk.", f"{key}.{use}.file")
    return group


def _probabilities(group: Group, clock: Clock, key: str, draws: int, random: np.random.Generator) -> Floats:
    cohort, periods = group.settings, len(clock.periods) + 1

    def typed(name: str) -> Floats:
        values = getattr(cohort, name)
        title = Cohort.model_fields[name].title
        if values is None:
            problem = (
                f"'{cohort.name}' needs '{name}': {title}. Type it, or give patients or a curve to estimate it from."
            )
            raise InputError(problem, f"{key}.{name}")
        if (
            tuple(clock.periods) != YEARS
            and len(set(values)) > 1
            and any(list(values) == own.get(name) for own in PRESETS.values())
        ):
            problem = (
                f"'{cohort.name}' has a preset's '{name}', which is for years 1, 2 and later, but the periods differ."
            )
            raise InputError(f"{problem} Set them to 12, 24, or give values for your own.", f"{key}.{name}")
        if len(values) not in (1, periods):
            problem = (
                f"'{cohort.name}' has {counted(len(values), 'value')} for '{name}', and there are {periods} periods."
            )
            raise InputError(f"{problem} Give one for each, or one for all.", f"{key}.{name}")
        return np.array(values, float)

    rates = np.zeros((1 + draws, len(TRANSITIONS), periods))
    for row, own in group.tallies.items():
        rates[:, row] = own.rates(draws, random)
    probabilities = rates_to_probabilities(rates, [row for row in group.tallies if row < DIE.start])
    for row, name in enumerate(TRANSITIONS):
        if row not in group.tallies:
            probabilities[:, row] = typed(name)
    # A preset's multiplier suits its own table. What patients or a curve show needs no scaling.
    scaled = [row for row in range(RECUR.stop) if row not in group.tallies]
    if not scaled and (typed("multiplier") != 1).any():
        problem = f"Both recurrence risks of '{cohort.name}' are estimated, so its multiplier has nothing to scale."
        raise InputError(f"{problem} Set it to 1.", f"{key}.multiplier")
    probabilities[:, scaled] *= typed("multiplier")
    if (exits := probabilities[0, : DIE.start].sum(axis=0)).max() > 1 + 1e-12:
        problem = (
            f"In period {exits.argmax() + 1} of '{cohort.name}', the monthly probabilities of recurrence and of death"
        )
        raise InputError(
            f"{problem} without it add up to {exits.max():.4g}, which is more than 1.", f"{key}.to_locoregional"
        )
    if not clock.monthly(probabilities[0, RECUR]).any():
        raise InputError(
            f"'{cohort.name}' has no recurrences, so there is nothing to scan for.", f"{key}.to_locoregional"
        )
    return probabilities


def _sensitivity(settings: SurveillanceStudy, test: str, key: str = "") -> tuple[float, float]:
    if test not in settings.tests:
        raise InputError(f"There is no test '{test}'. {suggestion(test, settings.tests)}", key)
    found = settings.tests[test].sensitivity
    return found.locoregional, found.distant


def _within_horizon(months: list[int], settings: SurveillanceStudy, what: str, key: str) -> None:
    if len(set(months)) < len(months):
        raise InputError(f"{what} has two scans in one month.", key)
    if max(months, default=0) > settings.horizon:
        raise InputError(f"{what} has month {max(months)}, which is past the horizon of {settings.horizon}.", key)


def _rules(settings: SurveillanceStudy) -> Rules:
    search = settings.search
    _within_horizon([scan.month for scan in search.fixed], settings, "'search.fixed'", "search.fixed")
    _within_horizon([search.last_month or 0], settings, "'search.last_month'", "search.last_month")
    fixed = {scan.month: _sensitivity(settings, scan.test, "search.fixed") for scan in search.fixed}
    first, last = search.first_month or min(fixed, default=0) + 1, search.last_month or settings.horizon
    rules = Rules(
        fixed, _sensitivity(settings, search.test, "search.test"), search.max_scans, first, last, search.min_gap
    )
    if search.max_scans < len(fixed):
        raise InputError(
            f"There are {len(fixed)} fixed scans, which is more than the most allowed.", "search.max_scans"
        )
    if search.max_scans > rules.room():
        raise InputError(
            f"{counted(search.max_scans, 'scan')} do not fit: with other scans in months {first} to {last}, at least "
            f"{counted(search.min_gap, 'month')} apart, there is room for {rules.room()}.",
            "search.max_scans",
        )
    return rules


def _comparators(settings: SurveillanceStudy) -> dict[str, tuple[int, ...]]:
    if settings.compare is None:
        cut = {
            name: tuple(month for month in months if month <= settings.horizon) for name, months in GUIDELINES.items()
        }
        return {name: months for name, months in cut.items() if months}
    for name, months in settings.compare.items():
        if name.casefold() == OPTIMAL or not months:
            raise InputError(f"A schedule to compare needs months, and a name other than '{OPTIMAL}'.", "compare")
        _within_horizon(list(months), settings, f"The schedule '{name}'", "compare")
    return {name: tuple(sorted(months)) for name, months in settings.compare.items()}
