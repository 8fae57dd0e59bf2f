"""A surveillance result in words: its sources, what it assumes, and its methods."""

import numpy as np

from obverse.engine.analyses.surveillance.cohort_settings import Cohort
from obverse.engine.analyses.surveillance.inputs.patients import UNTYPED
from obverse.engine.analyses.surveillance.model.counts import USES
from obverse.engine.analyses.surveillance.model.planner import Planner
from obverse.engine.analyses.surveillance.outputs.schedules import LATENCIES
from obverse.engine.base.versions import version
from obverse.engine.base.wording import counted, listed, quoted
from obverse.engine.results.references import with_references
from obverse.engine.results.result import Check, Notes
from obverse.engine.results.statements import Statement
from obverse.engine.stats.recurrence.model import RECUR

ASSUMPTIONS = (
    "Recurrences are found only by scans, never by symptoms, and finding one sooner does not lengthen life here.",
    "A locoregional recurrence never becomes distant, and one scan's result says nothing of the next.",
    "Latency while alive shortens when patients die sooner, so read it beside the share of recurrences found.",
    "A scan at the horizon saves no latency. To weigh late scans, set the horizon beyond the last permitted month.",
    "Typed probabilities and the tests' accuracies are taken as known.",
)


def model_check(planner: Planner) -> Check:
    settings, concerns = planner.prepared.settings, []
    for cohort, fitted in planner.cohorts.items():
        group = fitted.group
        if not group.tallies and (np.diff(fitted.estimate[RECUR].sum(axis=0)) > 1e-4).any():
            concerns.append(f"The risk of recurrence in {cohort} rises from one period to the next.")
        if any(
            tally.events.any() and not tally.months[: np.searchsorted(settings.periods, settings.horizon) + 1].all()
            for tally in group.tallies.values()
        ):
            concerns.append(f"Where nobody in {cohort} was followed in a period, the one before it stands in.")
        if (
            (patients := group.patients.get("estimate"))
            and patients.kind is not None
            and (patients.kind == UNTYPED).any()
        ):
            concerns.append(f"Recurrences of no stated kind in {cohort} count as locoregional.")
        if group.curves.keys() - {"survival_curve"}:
            concerns.append(f"If a published curve of {cohort} counts death as an event, recurrence is overstated.")
    if late := [name for name, months in planner.prepared.comparators.items() if settings.horizon in months]:
        concerns.append(
            f"The last scan of {quoted(late)} falls on the horizon, where it finds recurrences but can save no "
            "latency. "
            "To give it its due, lengthen the horizon."
        )
    if settings.latency != "alive" or settings.false_positives != "all":
        concerns.append("A published definition is in use, which is only for comparing with the literature.")
    text = " ".join(concerns) or "The probabilities are coherent, and the schedules are exactly the best under them."
    return Check("Model", "caution" if concerns else "pass", Statement.public(text), "states")


def notes(planner: Planner) -> tuple[Notes, ...]:
    settings, sources = planner.prepared.settings, []
    for cohort, fitted in planner.cohorts.items():
        group = fitted.group
        parts = [group.settings.credit or ("" if group.tallies else "Probabilities as typed.")]
        for use, purpose in USES.items():
            if source := getattr(group.settings, use):
                parts.append(
                    f"{'Simulated patients' if source.simulated else 'Patients'} for {purpose}. {source.credit}".strip()
                )
        for use, rebuilt in group.curves.items():
            parts += [
                f"{Cohort.model_fields[use].title} is reconstructed from a published curve.",
                getattr(group.settings, use).credit,
                *rebuilt.repairs,
            ]
        sources.append(f"{cohort}: {' '.join(filter(None, parts))}")
    if "tests" not in settings.model_fields_set:
        sources.append(
            "The tests' accuracies are Obverse's reconstruction from Nair et al. 2022, not the authors' values."
        )
    return (
        Notes("Sources", tuple(map(Statement.public, sources))),
        Notes("Assumptions", tuple(map(Statement.public, ASSUMPTIONS))),
        *with_references(_methods(planner)),
    )


def _test_name(key: str) -> str:
    return key.upper() if key in ("pet", "ct", "mri") else key


def _methods(planner: Planner) -> list[str]:
    settings, rules, groups = planner.prepared.settings, planner.prepared.rules, planner.prepared.groups
    search, calibrations = settings.search, [one.calibration for one in planner.cohorts.values() if one.calibration]
    tests = [
        f"{_test_name(name)} (sensitivity {test.sensitivity.locoregional:g} for locoregional and "
        f"{test.sensitivity.distant:g} for "
        f"distant recurrence, false-positive rate {test.false_positive:g})"
        for name, test in settings.tests.items()
    ]
    fixed = listed(f"{_test_name(scan.test)} at month {scan.month}" for scan in search.fixed)
    fixed_first = f"{fixed} fixed, and otherwise " if search.fixed else ""
    said = [
        f"We modelled locoregional recurrence, distant recurrence and death in monthly cycles over {settings.horizon} "
        "months, after Nair et al. 2022, and computed every expectation exactly. Periods of death after recurrence "
        f"were counted from {settings.death_clock}."
    ]
    if any(one.curves for one in groups):
        said.append("Patients were reconstructed from published curves (Guyot et al. 2012).")
    if any(one.tallies for one in groups):
        said.append("Estimated probabilities came from events per patient-month in each period, with gamma posteriors.")
    if calibrations:
        said.append(
            "Recurrence risks were scaled to patients by likelihood, using recorded recurrences where there were any "
            "and otherwise overall survival."
        )
    if any("draws" in one for one in calibrations):
        said.append("Each log multiplier had a standard normal prior, cut at log 20.")
    if any("diagnosis" in one for one in calibrations):
        said.append("Multipliers for each period were sampled with PyMC (Abril-Pla et al. 2023).")
    if any("validate_on" in one.patients for one in groups):
        said.append(
            "Models were compared with patients by one-sample log-rank tests with Bonferroni correction, and by "
            "observed over expected deaths."
        )
    said += [
        f"The tests were {listed(tests, 12)}.",
        f"For up to {counted(search.max_scans, 'scan')}, we found the schedule with the lowest expected latency by "
        f"exact dynamic programming, with {fixed_first}{_test_name(search.test)} in months {rules.first_month} to "
        f"{rules.last_month}, at least {counted(search.min_gap, 'month')} from any other scan.",
        LATENCIES[settings.latency],
    ]
    if settings.false_positives == "published":
        said.append("Only first false alarms in patients who never recur were counted.")
    if any(one.uncertain for one in planner.cohorts.values()):
        said.append(f"Intervals are central {settings.level * 100:g}% credible intervals.")
    said.append(f"We used Obverse {version('obverse')} with seed {settings.seed}.")
    return said
