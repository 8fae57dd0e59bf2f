"""The steps of the surveillance analysis: prepare, fit, summarise."""

from functools import partial
from pathlib import Path
from typing import cast

from obverse.engine.analyses.surveillance.inputs.prepare import Group, Prepared, prepare
from obverse.engine.analyses.surveillance.model.calibrate import Likelihood, one_multiplier, yearly_multipliers
from obverse.engine.analyses.surveillance.model.counts import CohortCounts
from obverse.engine.analyses.surveillance.model.planner import Fitted, Planner
from obverse.engine.analyses.surveillance.model.stand_ins import standing_in
from obverse.engine.analyses.surveillance.outputs import sentences
from obverse.engine.analyses.surveillance.outputs.cross_check import simulation_part
from obverse.engine.analyses.surveillance.outputs.diagram import state_diagram
from obverse.engine.analyses.surveillance.outputs.evidence import calibration_part, probabilities_part, validation_part
from obverse.engine.analyses.surveillance.outputs.outcomes import outcomes_part
from obverse.engine.analyses.surveillance.outputs.schedules import headline, schedules_part
from obverse.engine.base.arrays import Arrays
from obverse.engine.base.checksums import checksum
from obverse.engine.base.task import Task
from obverse.engine.results.flow import flow_table, inputs_check
from obverse.engine.results.ledger import PUBLIC, Ledger
from obverse.engine.results.provenance import describe
from obverse.engine.results.result import Kind, Result
from obverse.engine.results.summaries import Part
from obverse.engine.stats.recurrence.optimise import best_schedules
from obverse.engine.study.run import was_run_earlier
from obverse.engine.study.work import WorkFolder

__all__ = ["fit", "is_fitted", "prepare", "summarise"]


def _calibration(prepared: Prepared, group: Group) -> tuple[str, Likelihood, bool, bool, int]:
    """Its stored name; its likelihood; whether it is yearly, and may rise; and its number of draws."""
    likelihood = Likelihood.of(group.probabilities[0], prepared.clock, group.patients["calibrate"])
    asked = group.settings.calibrate
    yearly, may_rise = (asked.multipliers == "yearly", asked.may_rise) if asked else (False, False)
    draws = prepared.draws if asked is None or asked.method == "bayesian" else 0
    name = checksum(prepared.settings.seed, yearly, may_rise, draws, *likelihood.arrays.values())
    return f"calibration-{name}", likelihood, yearly, may_rise, draws


def _run_name(prepared: Prepared) -> str:
    """In single precision, since processors differ in the last digits and a study must reopen on any of them."""
    parts: list[object] = [group.probabilities[0].astype("f") for group in prepared.groups]
    for group in (group for group in prepared.groups if "calibrate" in group.patients):
        _, likelihood, *method = _calibration(prepared, group)
        parts += [prepared.settings.seed, method, *(values.astype("f") for values in likelihood.arrays.values())]
    return f"run-{checksum(*parts)}"


def is_fitted(prepared: Prepared, work: WorkFolder) -> bool:
    """A calibration that another processor stored is made again. Format 1 named its runs by every digit."""
    return work.has(_run_name(prepared)) or (was_run_earlier(work) and any(cast(Path, work.path).glob("run-*")))


def _calibrate(prepared: Prepared, group: Group, work: WorkFolder, task: Task) -> Arrays | None:
    if "calibrate" not in group.patients:
        return None
    name, likelihood, yearly, may_rise, draws = _calibration(prepared, group)
    if (found := work.load(name)) is None:
        task.report(f"Calibrating {group.name}")
        seed = prepared.settings.seed
        found = (
            yearly_multipliers(likelihood, may_rise, draws, seed, task) if yearly else one_multiplier(likelihood, draws)
        )
        found = {key: values for key, values in found.items() if len(values)}
        work.save(name, found)
    return found


def fit(prepared: Prepared, work: WorkFolder, task: Task) -> Planner:
    """Calibrate each cohort that has patients for it, and find its best schedules (after Nair et al. 2022).

    Parameters
    ----------
    prepared : Prepared
        The study, as read by `prepare`.
    work : WorkFolder
        Where calibrations are stored, and reused from.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Planner
        The fitted cohorts, each with its best schedule for every number of scans.
    """
    cohorts, optimal = {}, {}
    for done, group in enumerate(prepared.groups):
        cohorts[group.name] = fitted = Fitted.of(prepared, group, _calibrate(prepared, group, work, task))
        task.report("Finding the best schedules", done / len(prepared.groups))
        optimal[group.name] = best_schedules(fitted.course.gains(prepared.settings.latency), prepared.rules, task)
    # Schedules are quick to find again. This only tells that the study was run, so that it reopens on its results.
    if not work.has(_run_name(prepared)):
        work.save(_run_name(prepared), {})
    return Planner(prepared, cohorts, optimal)


def summarise(prepared: Prepared, planner: Planner, task: Task) -> Result:
    """Measure the best schedules and their comparators, and check the model against patients and a simulation.

    Parameters
    ----------
    prepared : Prepared
        The study, as read by `prepare`.
    planner : Planner
        Its `fit`.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Result
        Tables, figures, checks and methods, before disclosure control. Its `calculator` is `planner`.
    """
    task.report("Measuring the schedules")
    return _summarised(planner, Ledger(), task)


def _summarised(fitted: Planner, ledger: Ledger, task: Task) -> Result:
    prepared = fitted.prepared
    settings, counts, parts = prepared.settings, CohortCounts(prepared, ledger), []
    planner = standing_in(fitted, counts) if ledger.stand_ins else fitted
    for part in (schedules_part, outcomes_part, probabilities_part, calibration_part, validation_part, simulation_part):
        task.check()
        parts.append(part(planner, counts))
    about = {
        "cohorts": len(prepared.groups),
        "horizon": settings.horizon,
        "latency": settings.latency,
        "max_scans": settings.search.max_scans,
    }
    data = [
        one.data
        for group in prepared.groups
        for one in (*group.patients.values(), *(own.patients for own in group.curves.values()))
        if one.data
    ]
    whole = Part.join(
        [
            Part(checks=[sentences.model_check(planner)]),
            *parts,
            state_diagram(),
            Part([flow_table(counts.flow)], checks=[inputs_check(data)]) if counts.flow else Part(),
            Part.summary(**{name: (value, Kind.PUBLIC, PUBLIC) for name, value in about.items()}),
        ]
    )
    simulated = any(cohort.simulated for cohort in settings.cohort)
    sampled = any(one.calibration and "diagnosis" in one.calibration for one in planner.cohorts.values())
    return whole.as_result(
        title=settings.title or "Surveillance after treatment",
        headline=headline(planner, whole.tables[0].frame),
        notes=sentences.notes(planner),
        ledger=counts.ledger,
        provenance=describe(settings, data, ["pymc"] if sampled else []),
        simulated="Simulated patients: these are not estimates for real people." if simulated else "",
        calculator=planner,
        people=tuple(own.patients for (_, use), own in counts.outcomes.items() if use != "validate_on"),
        again=partial(_summarised, fitted),
        merges=tuple(counts.merges()),
    )
