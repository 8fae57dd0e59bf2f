"""Scaling a cohort's recurrence risks to patients, by likelihood."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obverse.engine.analyses.surveillance.inputs.patients import NONE, Followed
from obverse.engine.base.arrays import Arrays, Floats
from obverse.engine.base.task import Task
from obverse.engine.stats import nuts
from obverse.engine.stats.bart.diagnostics import diagnose
from obverse.engine.stats.recurrence.model import OTHER_DEATH, RECUR, Clock, Course, stay_free

LARGEST = 20.0
_SMALLEST = 1e-4
_NODES = 300


@dataclass(frozen=True)
class Likelihood:
    """Recorded recurrences are used where there are any, since survival says little about recurrence."""

    arrays: dict[str, Floats]
    ceiling: Floats
    """For each period, the highest log multiplier."""
    risk: Floats
    """For each period, the monthly chance of any recurrence."""

    @classmethod
    def of(cls, probabilities: Floats, clock: Clock, patients: Followed) -> "Likelihood":
        clock, patients = replace(clock, first=1), patients.until(clock.horizon)
        monthly, months = clock.monthly(probabilities), len(clock.months)

        def by_month(times: Floats, event: bool) -> Floats:
            return np.bincount(
                (np.ceil(times).clip(1) if event else np.floor(times)).astype(int), minlength=months
            ).astype(float)

        first_events, deaths = np.zeros((5, months)), np.zeros((2, months))
        if patients.kind is None or patients.free_time is None:
            deaths[:] = by_month(patients.time[patients.died], True), by_month(patients.time[~patients.died], False)
        else:
            outcome = patients.kind + ((patients.kind == NONE) & ~patients.died_free)
            first_events[:] = [by_month(patients.free_time[outcome == row], row <= NONE) for row in range(5)]
        arrays = {
            "recur": monthly[RECUR],
            "other": monthly[OTHER_DEATH],
            "alive": Course(probabilities[None], clock).alive[0].reshape(-1, months),
            "period": np.eye(probabilities.shape[1])[clock.period(clock.months - 1)],
            "first_events": first_events,
            "deaths": deaths,
        }
        risk = probabilities[RECUR].sum(axis=0).clip(1e-12)
        return cls(arrays, np.log(np.minimum(LARGEST, (1 - probabilities[OTHER_DEATH]) / risk * (1 - 1e-9))), risk)

    def __call__(self, log_multipliers: Floats | float) -> float:
        return float(_log_likelihood(log_multipliers * np.ones(len(self.risk)), np, **self.arrays))

    def allowed(self, free: Any, may_rise: bool, xp: Any = np, ceiling: Any = None, risk: Any = None) -> Any:
        """Log multipliers from any numbers: below their ceilings and, unless it may, with a risk that never rises."""
        ceiling, risk = (self.ceiling, self.risk) if xp is np else (ceiling, risk)
        logs: list[Any] = []
        for period in range(len(self.risk)):
            highest = ceiling[period]
            if logs and not may_rise:
                highest = xp.minimum(highest, logs[-1] + xp.log(risk[period - 1] / risk[period]))
            logs.append(highest - xp.exp(free[period]))
        return xp.stack(logs)


def _log_likelihood(
    logs: Any, xp: Any, recur: Any, other: Any, alive: Any, period: Any, first_events: Any, deaths: Any
) -> Any:
    """Written once for numpy and PyTensor."""
    scaled = recur * (period @ xp.exp(logs))
    before, free = stay_free(scaled.sum(axis=0) + other, xp)
    onset = before * scaled
    survival = free + onset.ravel() @ alive
    dying = xp.concatenate([xp.ones(1), survival[:-1]]) - survival
    chances = xp.stack([onset[0], onset[1], onset.sum(axis=0), before * other, free, dying, survival])
    return (xp.concatenate([first_events, deaths]) * xp.log(xp.maximum(chances, 1e-300))).sum()


def one_multiplier(likelihood: Likelihood, draws: int) -> Arrays:
    """Under a standard normal prior on its logarithm, by quadrature. The draws are evenly spaced quantiles."""
    from scipy.integrate import cumulative_trapezoid
    from scipy.optimize import minimize_scalar

    grid = np.linspace(np.log(_SMALLEST), likelihood.ceiling.min(), 100)
    fits = np.array([likelihood(node) for node in grid])
    near = grid[np.clip(fits.argmax() + np.array([-1, 1]), 0, len(grid) - 1)]
    best = minimize_scalar(lambda node: -likelihood(node), bounds=near, method="bounded", options={"xatol": 1e-7})
    for nodes in (100, _NODES):  # narrow in on where the mass lies, however many patients there are
        density = fits - grid**2 / 2
        inside = np.flatnonzero(density > density.max() - 20)
        grid = np.linspace(grid[max(inside[0] - 1, 0)], grid[min(inside[-1] + 1, len(grid) - 1)], nodes)
        fits = np.array([likelihood(node) for node in grid])
    density = fits - grid**2 / 2
    mass = cumulative_trapezoid(np.exp(density - density.max()), grid, initial=0)
    logs = np.interp(np.linspace(0, 1, draws).clip(0.25 / (draws + 1), 1 - 0.25 / (draws + 1)), mass / mass[-1], grid)
    return {"best": np.exp([best.x]), "fit": np.array([-best.fun]), "draws": np.exp(logs)[:, None]}


def yearly_multipliers(likelihood: Likelihood, may_rise: bool, draws: int, seed: int, task: Task) -> Arrays:
    """With no `draws`, only the maximum of the likelihood."""
    from scipy.optimize import minimize

    starts = np.outer([1.0, -1.0], np.ones(len(likelihood.risk)))
    starts[:, 0] = 1
    tries = [
        minimize(
            lambda free: -likelihood(likelihood.allowed(free, may_rise)),
            start,
            method="Powell",
            bounds=[(-15, 2.5)] * len(start),
            options={"ftol": 1e-10},
        )
        for start in starts
    ]
    best = min(tries, key=lambda found: found.fun)
    found = {"best": np.exp(likelihood.allowed(best.x, may_rise)), "fit": np.array([-best.fun])}
    if not draws:
        return found
    import pymc as pm
    import pytensor.tensor as pt

    with nuts.modelling(task) as model:
        data = {name: pm.Data(name, values) for name, values in likelihood.arrays.items()}
        free = pm.Flat("free", shape=len(likelihood.risk))
        limits = pm.Data("ceiling", likelihood.ceiling), pm.Data("risk", likelihood.risk)
        logs = pm.Deterministic("logs", likelihood.allowed(free, may_rise, pt, *limits))
        pm.Potential("prior", free.sum() - (logs**2).sum() / 2)
        pm.Potential("patients", _log_likelihood(logs, pt, **data))
        run = nuts.sample(model, ["logs"], seed, "Calibrating", task, 500, 1000, target=0.95)
    rhat, bulk, tail = diagnose(run.draws["logs"])
    every = np.exp(run.draws["logs"]).reshape(-1, len(likelihood.risk))
    diagnosis = np.array([rhat.max(), min(bulk.min(), tail.min()), run.divergences / len(every)])
    return found | {"draws": every[np.linspace(0, len(every) - 1, draws).astype(int)], "diagnosis": diagnosis}
