"""The hierarchical Poisson or binomial model, in PyMC, and the year-by-year curves that it implies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, gammaln, logit

from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.base.task import Task
from obverse.engine.stats import nuts
from obverse.engine.stats.bart.diagnostics import diagnose
from obverse.engine.stats.bart.problem import ESS_NEEDED, RHAT_LIMIT
from obverse.engine.stats.smoothing.prior import SCALES, Surface

TUNE, DRAWS = 150, 600
_MOST_COUNTS = 64
"""A longer range of censored counts is summed over this many, evenly spaced."""


@dataclass(frozen=True)
class Observed:
    """The counts to smooth, with one entry for each cell (a group and an age band) that has data.

    Attributes
    ----------
    group : ndarray of int, shape (cells,)
        Each cell's row of `Surface.groups`.
    weights : ndarray, shape (cells, years)
        The share of the cell that each year of age makes up.
    events : ndarray, shape (cells,)
        The count, which need not be whole. Where it is withheld, the fewest that there can be.
    most_events : ndarray, shape (cells,)
        The most that there can be; equal to `events` unless it is withheld.
    size : ndarray, shape (cells,)
        Person-years, or people.
    yearly : bool
        Poisson counts in person-years; otherwise binomial counts of people.
    """

    group: Codes
    weights: Floats
    events: Floats
    most_events: Floats
    size: Floats
    yearly: bool

    def link(self, value: Floats) -> Floats:
        """The link function: log for rates, and logit for proportions.

        Parameters
        ----------
        value : ndarray
            Rates per person-year, or proportions.

        Returns
        -------
        ndarray
            Of the same shape, on the scale of the link.
        """
        return np.asarray(np.log(value) if self.yearly else logit(value))

    def inverse_link(self, value: Floats) -> Floats:
        """Undo `link`.

        Parameters
        ----------
        value : ndarray
            Log rates, or logits.

        Returns
        -------
        ndarray
            Of the same shape: rates per person-year, or proportions.
        """
        return np.asarray(np.exp(value) if self.yearly else expit(value))


def smooth(surface: Surface, observed: Observed, seed: int, stage: str, task: Task) -> dict[str, np.ndarray]:
    """Draw each group's curve over age from a Gaussian-process model of Poisson or binomial counts.

    NUTS samples the cells' values and the prior's scales, and runs again three times as long if the cells have not
    converged. Each curve is then a prior draw, conditioned on those values. Withheld counts are interval-censored.

    Parameters
    ----------
    surface : Surface
        The prior.
    observed : Observed
        The counts.
    seed : int
        For the sampler and the curves.
    stage : str
        The name of the stage that is shown.
    task : Task
        For progress and cancellation.

    Returns
    -------
    dict of str to ndarray
        `curves`, shape (draws, groups, years), holds rates per person-year or proportions. `diagnosis`, shape (3,),
        holds the highest R-hat, the lowest effective sample size, and the share of divergent draws.

    References
    ----------
    Abril-Pla et al. 2023, PeerJ Comput Sci 9:e1516, doi:10.7717/peerj-cs.1516.
    """
    among, across = surface.covariances(observed.group, observed.weights)
    with nuts.modelling(task) as model:
        _build(observed, among)
        for longer in (1, 3):
            run = nuts.sample(model, ["scales", "cells"], seed, stage, task, TUNE * longer, DRAWS * longer)
            rhat, bulk, tail = diagnose(run.draws["cells"])
            if rhat.max() <= RHAT_LIMIT and min(bulk.min(), tail.min()) >= ESS_NEEDED:
                break
    cells = run.draws["cells"].reshape(-1, len(observed.group))
    scales = np.column_stack([np.ones(len(cells)), run.draws["scales"].reshape(len(cells), -1)])
    random, curves = np.random.default_rng([seed, 7]), []
    for start in range(0, len(cells), 100):
        task.check()
        own = slice(start, start + 100)
        curves.append(
            _condition_curves(surface.draw(scales[own], random), scales[own], cells[own], observed, among, across)
        )
    return {
        "curves": np.concatenate(curves).astype(np.float32),
        "diagnosis": np.array([rhat.max(), min(bulk.min(), tail.min()), run.divergences / len(cells)]),
    }


def _build(observed: Observed, among: Floats) -> None:
    """Cells are drawn relative to their posterior under a normal approximation, which is then divided out.

    That is exact, and leaves NUTS a round target whether a cell has no cases or thousands.
    """
    import pymc as pm
    import pytensor.tensor as pt

    centre, variance = _normal_approximation(observed, among)
    centre, spread, size = (
        pm.Data("centre", centre),
        pm.Data("spread", np.sqrt(variance)),
        pm.Data("size", observed.size),
    )
    count, identity = centre.shape[0], pt.eye(centre.shape[0])
    # Exponential priors, reached through normal ones: the long tail of a logarithm would double NUTS's steps.
    scales = pm.Deterministic("scales", -SCALES * pt.log(pt.erfc(pm.Normal("ranks", shape=len(SCALES)) / 2**0.5) / 2))
    parts = pm.Data("parts", (among / np.sqrt(np.outer(variance, variance))).reshape(len(among), -1))
    root = pt.linalg.cholesky((pt.concatenate([[1.0], scales**2]) @ parts).reshape((count, count)) + identity)
    inverse = pt.linalg.solve_triangular(root, identity, lower=True)
    whitened = inverse @ (centre / spread)
    noise = pm.Normal("noise", shape=count)
    residual = pt.linalg.cholesky(identity - inverse.T @ inverse) @ noise - inverse.T @ whitened
    cells = pm.Deterministic("cells", centre + spread * residual)
    pm.Potential("stand_in", (residual @ residual - whitened @ whitened) / 2 - pt.log(pt.diagonal(root)).sum())

    counts, log_constants = (
        pm.Data(*named) for named in zip(("counts", "ways"), _possible_counts(observed), strict=True)
    )
    expected: Any = size * (pt.exp(cells) if observed.yearly else pt.softplus(cells))
    pm.Potential("counted", (pt.logsumexp(log_constants + counts * cells[:, None], axis=1) - expected).sum())


def _possible_counts(observed: Observed) -> tuple[Floats, Floats]:
    """Cell by count: the counts that it may hold, and the part of their log probability that has no parameter."""
    width = observed.most_events - observed.events
    step = np.arange(min(int(width.max()) + 1, _MOST_COUNTS)) * np.maximum(width / (_MOST_COUNTS - 1), 1)[:, None]
    counts, size = observed.events[:, None] + np.minimum(step, width[:, None]), observed.size[:, None]
    log_constants = counts * np.log(size) if observed.yearly else gammaln(size + 1) - gammaln(size - counts + 1)
    return counts, np.where(step <= width[:, None] + 1e-9, log_constants - gammaln(counts + 1), -1e30)


def _normal_approximation(observed: Observed, among: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of a normal curve like each cell's likelihood, near a rough fit."""
    events, width = (observed.events + observed.most_events) / 2, observed.most_events - observed.events
    prior = np.tensordot(np.append(1, SCALES**2), among, 1)
    fit = observed.link((events + 0.5) / (observed.size if observed.yearly else observed.size + 1))
    for _ in range(8):
        value = observed.inverse_link(fit)
        information = np.maximum(observed.size * value * (1 if observed.yearly else 1 - value), 0.05)
        centre = fit + (events - observed.size * value) / information
        variance = (information + width**2 / 12) / information**2
        fit += np.clip(prior @ np.linalg.solve(prior + np.diag(variance), centre) - fit, -1, 1)
    return centre, variance


def _condition_curves(
    curves: Floats, scales: Floats, cells: Floats, observed: Observed, among: Floats, across: Floats
) -> Floats:
    """Bend draws from the prior until each cell's years average to that cell's own draw."""
    precision = np.linalg.inv(np.tensordot(scales**2, among, 1))
    for step in range(8):
        own = curves[:, observed.group]
        # The first bend is on the scale of the link, as a prior draw may be too far out to undo it.
        means = (observed.inverse_link(own) if step else own)[:, :, None, :] @ observed.weights[:, :, None]
        means = observed.link(means[:, :, 0, 0]) if step else means[:, :, 0, 0]
        coefficients = (precision @ (cells - means)[:, :, None])[:, :, 0]
        curves += np.tensordot(scales[:, :, None] ** 2 * coefficients[:, None, :], across, 2)
    return observed.inverse_link(curves)
