"""Scaling a cohort's recurrence risks to patients, by likelihood."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obverse.engine.analyses.surveillance.inputs.patients import NONE, FollowUp
from obverse.engine.base.arrays import Arrays, Floats
from obverse.engine.base.task import Task
from obverse.engine.stats import nuts
from obverse.engine.stats.bart.diagnostics import diagnose
from obverse.engine.stats.recurrence.model import OTHER_DEATH, RECUR, Clock, NaturalHistory, disease_free_survival

LARGEST = 20.0
_SMALLEST = 1e-4
_NODES = 300


@dataclass(frozen=True)
class Likelihood:
    """The likelihood of patients' outcomes, as a function of multipliers of both recurrence risks.

    Recorded recurrences are used where there are any, since survival says little about recurrence.

    Attributes
    ----------
    arrays : dict of str to ndarray
        The model's probabilities and the patients' counts by month, as `_log_likelihood` takes them.
    ceiling : ndarray, shape (periods,)
        The highest log multiplier: that of `LARGEST`, or less if the exits would add up to over 1.
    risk : ndarray, shape (periods,)
        The monthly chance of any recurrence, before scaling.
    """

    arrays: dict[str, Floats]
    ceiling: Floats
    risk: Floats

    @classmethod
    def of(cls, probabilities: Floats, clock: Clock, patients: FollowUp) -> "Likelihood":
        """Count patients' outcomes by month. Times of events are rounded up, and those of censoring down.

        Parameters
        ----------
        probabilities : ndarray, shape (transitions, periods)
            Monthly probabilities before scaling.
        clock : Clock
            Its first cycle is taken to be month 1, whatever it says.
        patients : FollowUp
            They are censored at the horizon.

        Returns
        -------
        Likelihood
            Of first events where recurrences are recorded, and otherwise of overall survival.
        """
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
            "alive": NaturalHistory(probabilities[None], clock).alive[0].reshape(-1, months),
            "period": np.eye(probabilities.shape[1])[clock.period(clock.months - 1)],
            "first_events": first_events,
            "deaths": deaths,
        }
        risk = probabilities[RECUR].sum(axis=0).clip(1e-12)
        return cls(arrays, np.log(np.minimum(LARGEST, (1 - probabilities[OTHER_DEATH]) / risk * (1 - 1e-9))), risk)

    def __call__(self, log_multipliers: Floats | float) -> float:
        """Evaluate the log likelihood.

        Parameters
        ----------
        log_multipliers : float or ndarray, shape (periods,)
            Natural logs: one for all periods, or one for each.

        Returns
        -------
        float
            Summed over patients.
        """
        return float(_log_likelihood(log_multipliers * np.ones(len(self.risk)), np, **self.arrays))

    def constrain(self, free: Any, may_rise: bool, xp: Any = np, ceiling: Any = None, risk: Any = None) -> Any:
        """Map unconstrained numbers to log multipliers that are below their ceilings.

        Parameters
        ----------
        free : ndarray or tensor, shape (periods,)
            The log of each log multiplier's distance below the highest that it may be.
        may_rise : bool
            Whether the scaled risk may rise from one period to the next.
        xp : module
            `numpy`, or `pytensor.tensor` for tensors.
        ceiling : tensor, shape (periods,), optional
            With PyTensor, this stands in for the attribute.
        risk : tensor, shape (periods,), optional
            Likewise.

        Returns
        -------
        ndarray or tensor, shape (periods,)
            The log multipliers.
        """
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
    before, free = disease_free_survival(scaled.sum(axis=0) + other, xp)
    onset = before * scaled
    survival = free + onset.ravel() @ alive
    dying = xp.concatenate([xp.ones(1), survival[:-1]]) - survival
    chances = xp.stack([onset[0], onset[1], onset.sum(axis=0), before * other, free, dying, survival])
    return (xp.concatenate([first_events, deaths]) * xp.log(xp.maximum(chances, 1e-300))).sum()


def one_multiplier(likelihood: Likelihood, draws: int) -> Arrays:
    """Calibrate one multiplier for all periods, by quadrature under a truncated standard normal prior on its log.

    Parameters
    ----------
    likelihood : Likelihood
        Of the patients to calibrate to.
    draws : int
        How many evenly spaced posterior quantiles to give as draws. It may be 0.

    Returns
    -------
    dict of str to ndarray
        ``best``, shape (1,), the maximum-likelihood multiplier; ``fit``, shape (1,), its log likelihood; and
        ``draws``, shape (draws, 1), ascending multipliers.
    """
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
    """Calibrate a multiplier for each period, under truncated standard normal priors on their logs.

    The posterior is sampled by NUTS in PyMC (Abril-Pla et al. 2023).

    Parameters
    ----------
    likelihood : Likelihood
        Of the patients to calibrate to.
    may_rise : bool
        Whether the scaled risk may rise from one period to the next.
    draws : int
        How many posterior draws to keep. With 0, the likelihood is only maximised.
    seed : int
        For the sampler.
    task : Task
        For progress and cancellation.

    Returns
    -------
    dict of str to ndarray
        ``best``, shape (periods,), the maximum-likelihood multipliers, and ``fit``, shape (1,), their log likelihood.
        After sampling, also ``draws``, shape (draws, periods), and ``diagnosis``: the largest R-hat, the smallest
        effective sample size, and the share of draws that diverged.
    """
    from scipy.optimize import minimize

    starts = np.outer([1.0, -1.0], np.ones(len(likelihood.risk)))
    starts[:, 0] = 1
    tries = [
        minimize(
            lambda free: -likelihood(likelihood.constrain(free, may_rise)),
            start,
            method="Powell",
            bounds=[(-15, 2.5)] * len(start),
            options={"ftol": 1e-10},
        )
        for start in starts
    ]
    best = min(tries, key=lambda found: found.fun)
    found = {"best": np.exp(likelihood.constrain(best.x, may_rise)), "fit": np.array([-best.fun])}
    if not draws:
        return found
    import pymc as pm
    import pytensor.tensor as pt

    with nuts.modelling(task) as model:
        data = {name: pm.Data(name, values) for name, values in likelihood.arrays.items()}
        free = pm.Flat("free", shape=len(likelihood.risk))
        limits = pm.Data("ceiling", likelihood.ceiling), pm.Data("risk", likelihood.risk)
        logs = pm.Deterministic("logs", likelihood.constrain(free, may_rise, pt, *limits))
        pm.Potential("prior", free.sum() - (logs**2).sum() / 2)
        pm.Potential("patients", _log_likelihood(logs, pt, **data))
        run = nuts.sample(model, ["logs"], seed, "Calibrating", task, 500, 1000, target=0.95)
    rhat, bulk, tail = diagnose(run.draws["logs"])
    every = np.exp(run.draws["logs"]).reshape(-1, len(likelihood.risk))
    diagnosis = np.array([rhat.max(), min(bulk.min(), tail.min()), run.divergences / len(every)])
    return found | {"draws": every[np.linspace(0, len(every) - 1, draws).astype(int)], "diagnosis": diagnosis}
