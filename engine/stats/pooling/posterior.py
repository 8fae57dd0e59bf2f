"""The posterior of the pooled cells, by expectation propagation, with the scales integrated by importance sampling.

Each cell's likelihood is replaced by the normal curve that gives its posterior the right mean and variance, which is
accurate even for a count of zero. Given the scales, everything is then normal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, gammaincc, logsumexp
from threadpoolctl import threadpool_limits

from obverse.engine.base.arrays import Arrays, Floats
from obverse.engine.base.task import Task
from obverse.engine.stats.pooling.prior import KNOWN, ROUGH, Basis
from obverse.engine.stats.smoothing.model import Observed

SCALE_DRAWS, DRAWS_EACH = 64, 64
PROPOSALS, MOST_ROUNDS, TAILS = 192, 14, 6
"""Scales that are tried in a round; and the degrees of freedom of the t distribution that proposes them."""
ENOUGH = 64
"""Effective draws of the scales."""
FAR_OUT = 2.0
"""In standard deviations of the rough term."""
_BATCH = 4_000_000
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


@dataclass(frozen=True)
class _Sites:
    """For each set of scales and each cell, exp(linear · f − precision · f² / 2) in place of its likelihood."""

    precision: Floats
    linear: Floats


def pool(basis: Basis, observed: Observed, shared: Floats, seed: int, task: Task, curves: bool = False) -> Arrays:
    """Draw every cell's rate or proportion from a Gaussian-process model of Poisson or binomial counts.

    Parameters
    ----------
    basis : Basis
        The prior.
    observed : Observed
        The counts. A cell of size 0 has no data, and is predicted. Withheld counts are interval-censored.
    shared : ndarray, shape (cells, errors)
        Sampling errors that several cells have in common, on the scale of the link, each for a standard normal.
    seed : int
    task : Task
        For cancellation.
    curves : bool
        Whether to draw each group's single years of age as well.

    Returns
    -------
    dict of str to ndarray
        `cells`, shape (draws, cells), and perhaps `curves`, shape (draws, groups, years), hold rates per person-year
        or proportions. `effective_scales` is the effective number of draws of the scales.

    References
    ----------
    Rasmussen and Williams 2006, Gaussian Processes for Machine Learning, section 3.6.
    """
    random = np.random.default_rng([seed, 7])
    # On several threads, sums come out in another order and the draws would depend on their number.
    with threadpool_limits(1, "blas"):
        model = _Model(basis, observed, shared)
        scales, sites, effective = _draw_scales(model, random, task)
        drawn = []
        for batch in model.batches(scales):
            task.check()
            drawn.append(model.draw(batch, model.refined(batch, sites, 6), random))
        order = random.permutation(SCALE_DRAWS * DRAWS_EACH)
        coefficients, cells = (np.concatenate(part)[order] for part in zip(*drawn, strict=True))
        found = {"cells": observed.inverse_link(cells + model.offset), "effective_scales": np.array([effective])}
        if curves:
            roughness = np.repeat(scales[:, ROUGH], DRAWS_EACH)[order]
            found["curves"] = _curves(model, coefficients, cells, roughness, random)
    return {name: values.astype(np.float32) for name, values in found.items()}


class _Model:
    """Scales have the shape (sets, scales), and whatever follows from them has one row for each set."""

    def __init__(self, basis: Basis, observed: Observed, shared: Floats) -> None:
        self.basis, self.observed = basis, observed
        own = basis.at(observed.group, observed.weights)
        self.columns, self._stretch = own.shape[1], np.ones(len(own))
        self.features = np.hstack([own, shared])
        self._scale_of = np.append(basis.scale_of_column, np.full(shared.shape[1], KNOWN))
        events, extra = (observed.events + observed.most_events) / 2, 0 if observed.yearly else 1
        self.offset = float(observed.link(np.array((events.sum() + 0.5) / (observed.size.sum() + extra))))
        value = (events + 0.5) / np.where(observed.size > 0, observed.size + extra, 1)
        precision = observed.size * value * (1 if observed.yearly else 1 - value)
        precision = np.where(observed.most_events > observed.events, np.minimum(precision, 2), precision)
        self.start = _Sites(precision[None], (precision * (observed.link(value) - self.offset))[None])

    def batches(self, scales: Floats) -> list[Floats]:
        return np.array_split(scales, min(len(scales), 1 + len(scales) * self.features.size // _BATCH))

    def free_outliers(self, scales: Floats, sites: _Sites, random: np.random.Generator) -> bool:
        """Widen the rough term of each cell that lies far out. Returns whether that has stopped changing.

        Under one normal for all, such a cell would be pulled in too far, and the others hardly pooled.
        """
        coefficients, cells = self.draw(scales, sites, random)
        own = cells - coefficients @ self.features[:, : self.columns].T
        before, self._stretch = self._stretch, np.maximum((own.mean(axis=0) / (FAR_OUT * scales[0, ROUGH])) ** 2, 1)
        return bool(np.abs(np.log(self._stretch / before)).max() < 1)

    def _rough(self, scales: Floats) -> Floats:
        """The variance of each cell's rough term."""
        return scales[:, ROUGH, None] ** 2 * self._stretch

    def log_evidence(self, scales: Floats, sites: _Sites) -> Floats:
        root, whitened, damping = self._factor(scales, sites)
        rough = self._rough(scales) * sites.linear**2 * damping + np.log(damping)
        volume = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
        return np.asarray((rough.sum(axis=1) + (whitened**2).sum(axis=1)) / 2 - volume)

    def refined(self, scales: Floats, sites: _Sites, steps: int) -> _Sites:
        """Give every site at once the curve that matches its cell's moments."""
        rough = self._rough(scales)
        for _ in range(steps):
            spread, centre, damping = self._coefficients(scales, sites)
            mean = damping * (centre @ self.features.T + rough * sites.linear)
            variance = damping**2 * ((self.features @ spread) ** 2).sum(axis=2) + rough * damping
            at = mean[:, :, None] + np.sqrt(variance)[:, :, None] * _NODES
            site = at * (sites.linear[:, :, None] - sites.precision[:, :, None] * at / 2)
            log_weight = self._log_likelihood(at + self.offset) - site + np.log(_NODE_WEIGHTS)
            weight = np.exp(log_weight - logsumexp(log_weight, axis=2, keepdims=True))
            moved = weight @ _NODES
            true_mean = mean + np.sqrt(variance) * moved
            true_variance = variance * np.clip(weight @ _NODES**2 - moved**2, 0.2, 5)
            precision = np.maximum(sites.precision + 1 / true_variance - 1 / variance, 0)
            linear = sites.linear + true_mean * (1 / variance + precision - sites.precision) - mean / variance
            # Sites that all move at once overshoot, unless each goes only part of the way.
            sites = _Sites(0.3 * sites.precision + 0.7 * precision, 0.3 * sites.linear + 0.7 * linear)
        return sites

    def draw(self, scales: Floats, sites: _Sites, random: np.random.Generator) -> tuple[Floats, Floats]:
        """The basis functions' coefficients, and the cells without their shared errors."""
        spread, centre, damping = self._coefficients(scales, sites)
        noise = random.standard_normal((len(scales), DRAWS_EACH, centre.shape[1]))
        coefficients = centre[:, None] + noise @ spread.transpose(0, 2, 1)
        variance = (self._rough(scales) * damping)[:, None]
        rough = variance * (sites.linear[:, None] - sites.precision[:, None] * (coefficients @ self.features.T))
        rough += np.sqrt(variance) * random.standard_normal(rough.shape)
        own = coefficients[:, :, : self.columns].reshape(-1, self.columns)
        return own, own @ self.features[:, : self.columns].T + rough.reshape(len(own), -1)

    def _factor(self, scales: Floats, sites: _Sites) -> tuple[Floats, Floats, Floats]:
        """The Cholesky factor L of the unscaled coefficients' precision, L⁻¹ of their linear term, and how much of
        each site the rough term leaves to them."""
        damping, scale = 1 / (1 + sites.precision * self._rough(scales)), scales[:, self._scale_of]
        size = scale.shape[1]
        gram = (self.features.T * (sites.precision * damping)[:, None, :]) @ self.features
        linear = (sites.linear * damping) @ self.features * scale
        # With the linear term as a last row, one factoring also solves for it.
        whole = np.zeros((len(scales), size + 1, size + 1))
        whole[:, :size, :size] = gram * scale[:, :, None] * scale[:, None, :] + np.eye(size)
        whole[:, size, :size], whole[:, size, size] = linear, 1 + 2 * (linear**2).sum(axis=1)
        root = np.linalg.cholesky(whole)
        return root[:, :size, :size], root[:, size, :size], damping

    def _coefficients(self, scales: Floats, sites: _Sites) -> tuple[Floats, Floats, Floats]:
        """A square root of their covariance, their mean, and the sites' damping."""
        root, whitened, damping = self._factor(scales, sites)
        spread = scales[:, self._scale_of, None] * np.linalg.inv(root).transpose(0, 2, 1)
        return spread, (spread @ whitened[:, :, None])[:, :, 0], damping

    def _log_likelihood(self, link: Floats) -> Floats:
        observed, withheld = self.observed, self.observed.most_events > self.observed.events
        fewest, most, size = (values[:, None] for values in (observed.events, observed.most_events, observed.size))
        link = link.clip(-40, 40)
        found = fewest * link - size * (np.exp(link) if observed.yearly else np.logaddexp(0, link))
        if withheld.any():
            value, size = observed.inverse_link(link[:, withheld]), size[withheld]

            def at_most(count: Floats) -> Floats:
                if observed.yearly:
                    return np.where(count < 0, 0, gammaincc(count.clip(0) + 1, size * value))
                below = betainc((size - count).clip(1e-9), count.clip(0) + 1, 1 - value)
                return np.where(count < 0, 0, below)

            found[:, withheld] = np.log(np.maximum(at_most(most[withheld]) - at_most(fewest[withheld] - 1), 1e-300))
        return np.asarray(found)


def _draw_scales(model: _Model, random: np.random.Generator, task: Task) -> tuple[Floats, _Sites, float]:
    """Adapt a t distribution to the posterior of the scales' logarithms, and resample from its last rounds."""
    widths = model.basis.widths
    count = len(widths)
    mean, root, sites = np.log(widths), np.eye(count), model.start
    settled: list[tuple[Floats, Floats]] = []
    for round_ in range(MOST_ROUNDS):
        task.check()
        if not settled:
            sites = model.refined(_scales(mean[None]), sites, 3 if round_ else 6)
            steady = round_ >= 1 and model.free_outliers(_scales(mean[None]), sites, random)
        noise = random.standard_normal((PROPOSALS, count)) / np.sqrt(random.chisquare(TAILS, (PROPOSALS, 1)) / TAILS)
        logs = mean + noise @ root.T
        proposal = -(TAILS + count) / 2 * np.log1p((noise**2).sum(axis=1) / TAILS) - np.log(np.diag(root)).sum()
        evidence = np.concatenate([model.log_evidence(batch, sites) for batch in model.batches(_scales(logs))])
        log_weight = evidence + model.basis.log_prior(logs) - proposal
        if settled or (steady and _effective(log_weight) > PROPOSALS / 8) or round_ == MOST_ROUNDS - 1:
            settled.append((logs, log_weight))
            logs, log_weight = map(np.concatenate, zip(*settled, strict=True))
            if _effective(log_weight) >= 2 * ENOUGH:
                break
        # While a few proposals hold all the weight, flattening it moves the next round only part of the way.
        power = next(power for power in 0.7 ** np.arange(200) if _effective(power * log_weight) > PROPOSALS / 8)
        weight = _normalised(power * log_weight)
        mean = weight @ logs
        root = np.linalg.cholesky((logs - mean).T * weight @ (logs - mean) + 1e-4 * np.eye(count))
    order = np.argsort(logs[:, ROUGH - 1])
    chosen = np.searchsorted(np.cumsum(_normalised(log_weight)[order]), (np.arange(SCALE_DRAWS) + 0.5) / SCALE_DRAWS)
    return _scales(logs[order[chosen]]), sites, _effective(log_weight)


def _scales(logs: Floats) -> Floats:
    return np.column_stack([np.ones(len(logs)), np.exp(logs.clip(-12, 4))])


def _normalised(log_weight: Floats) -> Floats:
    weight = np.exp(log_weight - log_weight.max())
    return np.asarray(weight / weight.sum())


def _effective(log_weight: Floats) -> float:
    return float(1 / np.sum(_normalised(log_weight) ** 2))


def _curves(model: _Model, coefficients: Floats, cells: Floats, rough: Floats, random: np.random.Generator) -> Floats:
    """The smooth terms and a rough curve, bent until each cell's years average to that cell's own draw."""
    basis, observed = model.basis, model.observed
    wiggle = basis.matern(0.15) + 1e-8 * np.eye(basis.years)
    root, curves = np.linalg.cholesky(wiggle), []
    for group in range(len(basis.groups)):
        curve = coefficients @ basis.at(np.full(basis.years, group), np.eye(basis.years)).T + model.offset
        curve += rough[:, None] * (random.standard_normal(curve.shape) @ root.T)
        own = (observed.group == group) & observed.weights.any(axis=1)
        weights = observed.weights[own]
        bend = np.linalg.solve(weights @ wiggle @ weights.T, weights @ wiggle)
        for _ in range(5):
            curve += (cells[:, own] + model.offset - observed.link(observed.inverse_link(curve) @ weights.T)) @ bend
        curves.append(observed.inverse_link(curve).astype(np.float32))
    return np.stack(curves, axis=1)
