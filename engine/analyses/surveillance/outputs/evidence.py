"""Each cohort's probabilities, its calibration, and how it fares against other patients."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from obverse.engine.analyses.surveillance.cohort_settings import TRANSITIONS, Cohort
from obverse.engine.analyses.surveillance.inputs.patients import UNTYPED, FollowUp
from obverse.engine.analyses.surveillance.model.counts import CohortCounts
from obverse.engine.analyses.surveillance.model.planner import Planner
from obverse.engine.analyses.surveillance.outputs.schedules import COHORT
from obverse.engine.base.arrays import Floats
from obverse.engine.base.wording import listed
from obverse.engine.results.convergence import check_sampling
from obverse.engine.results.ledger import PUBLIC, near
from obverse.engine.results.result import Check, Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import Part, interval_columns
from obverse.engine.stats.recurrence.model import KINDS, RECUR, Clock, NaturalHistory
from obverse.engine.stats.survival.curves import log_rank, poisson_limits


def period_names(periods: Sequence[int]) -> list[str]:
    starts = [0, *periods]
    return [f"{start + 1}-{end}" for start, end in zip(starts, periods, strict=False)] + [f"{starts[-1] + 1}+"]


def probabilities_part(planner: Planner, counts: CohortCounts) -> Part:
    rows, behind, counted = [], [], []
    periods = period_names(planner.prepared.clock.periods)
    for cohort, fitted in planner.cohorts.items():
        for row, transition in enumerate(TRANSITIONS):
            limits, tally = planner.summarise(fitted.draws[:, row].T), fitted.group.tallies.get(row)
            limits[limits[:, 1] == limits[:, 2], 1:] = np.nan
            entries = counts.events.get((cohort, row))
            patients = counts.outcomes.get((cohort, "estimate"))
            for place, period in enumerate(periods):
                seen = (tally.events[place], tally.months[place]) if tally else (None, np.nan)
                rows.append((cohort, transition, period, fitted.estimate[row, place], *limits[place, 1:], *seen))
                told = PUBLIC
                if entries and tally and patients and patients.people:
                    told = (entries[place], patients.patients, patients.people.at_least(tally.at_risk[place]))
                # The exits from being free of disease compete, so each tells a little of the others.
                rivals = tuple(own[place] for other, own in counts.estimated(cohort) if tally and max(row, other) < 3)
                behind.append((*told, *near(rivals), *(counts.calibration(cohort) if row < 2 else ())))
                counted.append(told)
    frame = pd.DataFrame(
        rows, columns=["cohort", "transition", "months", "probability", "lower", "upper", "events", "patient_months"]
    )
    columns = [
        COHORT,
        Column(
            "transition",
            "Transition",
            Kind.LABEL,
            words={name: Cohort.model_fields[name].title or name for name in TRANSITIONS},
        ),
        Column("months", "Months", Kind.LABEL),
        Column("probability", "Monthly probability", Kind.POOLED, behind, limits=("lower", "upper")),
        *interval_columns(planner.prepared.settings.level, behind)[1:],
    ]
    if any(one.group.tallies for one in planner.cohorts.values()):
        columns += [
            Column("events", "Events", Kind.COUNT, [own[:1] for own in counted]),
            Column("patient_months", "Patient-months", Kind.AVERAGE, counted),
        ]
    return Part(
        [
            Table(
                "probabilities",
                "Monthly probabilities",
                frame.astype({"events": "Int64"}),
                tuple(columns),
                in_report=True,
            )
        ]
    )


def calibration_part(planner: Planner, counts: CohortCounts) -> Part:
    rows, behind, checks = [], [], []
    for cohort, fitted in planner.cohorts.items():
        if (found := fitted.calibration) is None:
            continue
        limits = planner.summarise(found.get("draws", found["best"][None]).T)
        periods = period_names(planner.prepared.clock.periods) if len(limits) > 1 else ["all"]
        by_recurrence = fitted.group.patients["calibrate"].kind is not None
        fitted_to = "recurrences" if by_recurrence else "survival"
        rows += [
            (cohort, *own, period, best, found["fit"][0], fitted_to)
            for own, period, best in zip(limits, periods, found["best"], strict=True)
        ]
        behind += [counts.calibration(cohort)] * len(limits)
        text = (
            "Recorded recurrences date detection, not onset, so the model's onsets are somewhat late."
            if by_recurrence
            else "It is calibrated to survival, which identifies recurrence poorly. Recorded recurrences are better."
        )
        if lack_of_fit := _lack_of_fit(fitted.estimate, planner.prepared.clock, fitted.group.patients["calibrate"]):
            text = (
                f"After calibration, these patients had {listed(lack_of_fit)} than the model gives. Scaling recurrence "
                "cannot mend that; "
                "estimate the probabilities from the patients instead."
            )
        checks.append(
            Check(
                f"Calibration: {cohort}",
                "pass" if by_recurrence and not lack_of_fit else "caution",
                Statement.public(text),
                "recurrence" if by_recurrence else "survival",
            )
        )
        if "diagnosis" in found:
            checks.append(check_sampling(f"Convergence: {cohort}", [found["diagnosis"]]))
    if not rows:
        return Part()
    frame = pd.DataFrame(
        rows,
        columns=["cohort", "median", "lower", "upper", "months", "maximum_likelihood", "log_likelihood", "fitted_to"],
    )
    columns = (
        COHORT,
        *interval_columns(planner.prepared.settings.level, behind),
        Column("months", "Months", Kind.LABEL),
        Column("maximum_likelihood", "Maximum likelihood", Kind.POOLED, behind),
        Column("log_likelihood", "Log likelihood", Kind.DERIVED, behind),
        Column("fitted_to", "Fitted to", Kind.LABEL),
    )
    return Part([Table("calibration", "Multipliers of recurrence", frame, columns, in_report=True)], checks=checks)


def _lack_of_fit(probabilities: Floats, clock: Clock, patients: FollowUp) -> list[str]:
    """The outcomes that differ from the model's both beyond chance and by enough to matter."""
    clock, patients = replace(clock, first=1), patients.until(clock.horizon)
    outcomes = {"deaths": (patients.died.sum(), expected_deaths(probabilities, clock, patients))}
    if patients.kind is not None and patients.free_time is not None and UNTYPED not in patients.kind:
        for kind, (name, monthly) in enumerate(zip(KINDS, clock.monthly(probabilities[RECUR]), strict=True)):
            expected = np.interp(patients.free_time, clock.months, np.cumsum(-np.log1p(-monthly))).sum()
            outcomes[f"{name} recurrences"] = np.sum(patients.kind == kind), expected
    return [
        f"{'more' if observed > expected else 'fewer'} {name}"
        for name, (observed, expected) in outcomes.items()
        if abs(observed - expected) > max(3 * np.sqrt(expected), 0.2 * expected, 2)
    ]


def expected_deaths(probabilities: Floats, clock: Clock, patients: FollowUp) -> float:
    """Compute the deaths expected in a one-sample log-rank test: the model's cumulative hazard, summed over patients.

    Parameters
    ----------
    probabilities : ndarray, shape (transitions, periods)
        Monthly transition probabilities.
    clock : Clock
        Its first cycle is taken to be month 1, whatever it says.
    patients : FollowUp
        The hazard is interpolated linearly at each one's time, and stops at the horizon.

    Returns
    -------
    float
        The expected number of deaths.
    """
    clock = replace(clock, first=1)
    hazard = -np.log(NaturalHistory(probabilities[None], clock).survival[0].clip(1e-300))
    return float(np.interp(patients.time, clock.months, hazard).sum())


def _one_sample_p(observed: int, expected: float) -> float:
    return float(chdtrc(1, (observed - expected) ** 2 / expected))


def validation_part(planner: Planner, counts: CohortCounts) -> Part:
    clock, level = planner.prepared.clock, planner.prepared.settings.level
    tested = {name: one for name, one in planner.cohorts.items() if "validate_on" in one.group.patients}
    rows, entries, behind, compared, checks = [], [], [], [], []
    for cohort, fitted in tested.items():
        patients = fitted.group.patients["validate_on"].until(clock.horizon)
        own = counts.outcomes[cohort, "validate_on"]
        use = next((use for use in ("calibrate", "estimate") if use in fitted.group.patients), None)
        between = np.nan
        if use is not None:
            first = fitted.group.patients[use].until(clock.horizon)
            group = np.repeat([0, 1], [len(first.time), len(patients.time)])
            between = log_rank(np.append(first.time, patients.time), np.append(first.died, patients.died), group).p
        expected = expected_deaths(fitted.estimate, clock, patients)
        fits = _one_sample_p(int(patients.died.sum()), expected) * len(tested) >= 1 - level
        observed, expected = counts.ledger.values[own.deaths], expected * counts.ledger.ratio(own.patients)
        lower, upper = (float(limit) / expected for limit in poisson_limits(observed, level))
        p, differ = _one_sample_p(observed, expected), between * len(tested) < 1 - level
        ratios = (observed / expected, lower, upper)
        rows.append((cohort, len(patients.time), observed, between, expected, *ratios, p, min(p * len(tested), 1)))
        entries.append(own)
        behind.append((own.deaths, own.patients, *counts.model(cohort)))
        compared.append((own.deaths, own.patients, *([counts.outcomes[cohort, use].deaths] if use else ())))
        verdict = (
            "That is within chance, which does not show agreement." if fits else "The model does not describe them."
        )
        if differ:
            verdict += " The two sets of patients differ in survival themselves."
        status = "pass" if fits else "fail"
        if use is not None and np.array_equal(np.sort(first.time), np.sort(patients.time)):
            verdict, status = "These are the patients that it was fitted to, so this is no validation.", "caution"
        form = "{:.2f} times those expected ({:.2f} to {:.2f})".format
        deaths = Cell("validation", len(rows) - 1, ("ratio", "lower", "upper"), form)
        statement = Statement.of(
            "Deaths were {deaths}. {verdict}", instead=Statement.public(verdict), deaths=deaths, verdict=verdict
        )
        checks.append(Check(f"Validation: {cohort}", status, statement, "survival"))  # type: ignore[arg-type]
    if not rows:
        return Part()
    titles = {
        "expected": "Expected deaths",
        "ratio": "Observed / expected",
        "lower": "Lower limit",
        "upper": "Upper limit",
        "p": "Log-rank p, model against cohort",
        "p_bonferroni": "With Bonferroni",
    }
    columns = (
        COHORT,
        Column("patients", "Patients", Kind.COUNT, [(own.patients,) for own in entries]),
        Column("deaths", "Deaths", Kind.COUNT, [(own.deaths,) for own in entries]),
        Column("p_between_cohorts", "Log-rank p, cohort against cohort", Kind.DERIVED, compared),
        *(Column(name, title, Kind.POOLED, behind) for name, title in titles.items()),
    )
    frame = pd.DataFrame(rows, columns=[column.name for column in columns])
    return Part([Table("validation", "Validation on other patients", frame, columns, in_report=True)], checks=checks)
