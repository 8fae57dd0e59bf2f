"""Kernel ridge regression on normal scores: a linear classifier with nothing to tune and no order of features."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import splu

from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.compiled import kernel

LEVELS = np.linspace(-2.5, 2.5, 11)
"""The normal scores at which a feature's quantiles are kept."""
PENALTIES = np.geomspace(0.03, 100, 8)
LEAST_SLOPE = 1e-3
"""Where the scores tell nothing, probabilities still keep their order."""


def quantiles(values: Floats) -> Floats:
    """Each feature's quantiles at `LEVELS`.

    Parameters
    ----------
    values : ndarray, shape (patients, features)
        NaN is skipped.

    Returns
    -------
    ndarray, shape (features, levels)
    """
    ordered, known = np.sort(values.T, axis=1), np.count_nonzero(~np.isnan(values), axis=0)[:, None]
    place = (special.ndtr(LEVELS) * known - 0.5).clip(0, (known - 1).clip(0))
    below, above = (np.take_along_axis(ordered, ends(place).astype(int), axis=1) for ends in (np.floor, np.ceil))
    return np.asarray(np.nan_to_num(below + (above - below) * (place % 1)))


@kernel
def normal_scores(values: Floats, knots: Floats) -> Floats:
    """Interpolate each value's normal score between its feature's quantiles.

    Parameters
    ----------
    values : ndarray, shape (patients, features)
    knots : ndarray, shape (features, levels)
        From `quantiles`.

    Returns
    -------
    ndarray, shape (patients, features)
        A value that equals several quantiles gets the mean of their scores, and a missing one gets 0.
    """
    found = np.zeros(values.shape)
    for row in range(len(values)):
        for column in range(len(knots)):
            value, below, reached = values[row, column], 0, 0
            for knot in knots[column]:
                below += knot < value
                reached += knot <= value
            if np.isnan(value):
                continue
            if reached > below:
                found[row, column] = (LEVELS[below] + LEVELS[reached - 1]) / 2
            elif below == 0 or below == len(LEVELS):
                found[row, column] = LEVELS[0] if below == 0 else LEVELS[-1]
            else:
                low, high = knots[column, below - 1], knots[column, below]
                found[row, column] = LEVELS[below - 1] + (LEVELS[1] - LEVELS[0]) * (value - low) / (high - low)
    return found


@dataclass(frozen=True)
class RidgeModel:
    """A fitted classifier.

    Attributes
    ----------
    knots : ndarray, shape (features, levels)
        From `quantiles`.
    weights : ndarray, shape (features + 1,)
        Log odds per unit of normal score, with the intercept last.
    """

    knots: Floats
    weights: Floats

    def log_odds(self, values: Floats) -> Floats:
        """Of being positive, for each row of `values`."""
        return np.asarray(
            normal_scores(np.ascontiguousarray(values), self.knots) @ self.weights[:-1] + self.weights[-1]
        )


class Ridge:
    """Some training patients, decomposed once for every penalty and every set of labels.

    Features become normal scores, less their site's mean, with a variance of 1 within sites. The solutions for
    `PENALTIES` are averaged, each weighted by the likelihood of its leave-one-out errors.

    Parameters
    ----------
    values : ndarray, shape (patients, features)
    site : ndarray of int, shape (patients,)
        Each site has a mean of its own, for the features and for the label.
    group : ndarray of int, shape (patients,)
        Rows that share one are left out together.
    share : ndarray, shape (features,)
        Each feature's part in the kernel. They add up to 1.
    """

    def __init__(self, values: Floats, site: Ints, group: Ints, share: Floats) -> None:
        self._knots, self._site = quantiles(values), site
        self._sizes = np.bincount(site)
        self._averaging = sparse.csr_array((1 / self._sizes[site], (site, np.arange(len(site)))))
        scores = normal_scores(np.ascontiguousarray(values), self._knots)
        self._means = self._averaging @ scores
        scores -= self._means[site]
        spread = np.sqrt(np.einsum("ij,ij->j", scores, scores) / len(scores))
        self._scale = np.sqrt(share) / np.where(spread > 1e-9, spread, np.inf)
        self._scaled = scores * self._scale
        if scores.shape[1] < len(scores):
            self._vectors, roots, _ = np.linalg.svd(self._scaled, full_matrices=False)
            self._values = roots**2
        else:
            self._values, self._vectors = np.linalg.eigh(self._scaled @ self._scaled.T)
        self._groups, self._pairs = len(np.unique(group)), np.nonzero(group[:, None] == group)

    def _left_out(self, residuals: Floats, shrinkage: Floats) -> Floats:
        """The errors that leaving out each group would make."""
        (row, other), vectors = self._pairs, self._vectors
        hat = (vectors[row] * vectors[other]) @ shrinkage + (self._site[row] == self._site[other]) / self._sizes[
            self._site[row]
        ]
        rest = (row == other) * (1 + 1e-9) - hat
        if len(row) == len(residuals):
            return np.asarray(residuals / rest[:, None])
        return np.asarray(splu(sparse.csc_array((rest, (row, other)))).solve(residuals))

    def solve(self, labels: Mask) -> tuple[Floats, Floats]:
        """Fit each column of labels.

        Parameters
        ----------
        labels : ndarray of bool, shape (patients, labellings)

        Returns
        -------
        duals : ndarray, shape (patients, labellings)
            For `scores`.
        left_out : ndarray, shape (patients,)
            For the first labelling, the score that each patient gets when their group is left out.
        """
        centred = labels - (self._averaging @ labels)[self._site]
        rotated, errors, first = self._vectors.T @ centred, [], []
        for penalty in PENALTIES:
            shrinkage = self._values / (self._values + penalty)
            missed = self._left_out(centred - (self._vectors * shrinkage) @ rotated, shrinkage)
            errors.append(np.einsum("ij,ij->j", missed, missed))
            first.append(missed[:, 0])
        weights = special.softmax(-self._groups / 2 * np.log(np.array(errors) + 1e-300), axis=0)
        duals = self._vectors @ (rotated * ((1 / (self._values[:, None] + PENALTIES)) @ weights))
        # What the site's mean alone would miss, less what the features miss with it.
        return duals, self._left_out(centred[:, :1], 0 * self._values)[:, 0] - weights[:, 0] @ first

    def scores(self, values: Floats, site: Ints, duals: Floats) -> Floats:
        """Of other patients, less their site's mean; shape (patients, labellings). A new site takes the overall one."""
        trained = np.append(self._sizes, 0)[site.clip(max=len(self._sizes))] > 0
        means = np.where(trained[:, None], self._means[site * trained], self._sizes @ self._means / len(self._site))
        own = (normal_scores(np.ascontiguousarray(values), self._knots) - means) * self._scale
        return np.asarray((own @ self._scaled.T) @ duals)

    def model(self, positive: Mask) -> RidgeModel:
        """The classifier for patients of any site, with probabilities that suit the training ones' mix of sites."""
        duals, left_out = self.solve(positive[:, None])
        weights = self._scale * (self._scaled.T @ duals[:, 0])
        slope, intercept = platt_scaling(left_out + (self._means @ weights)[self._site], positive)
        return RidgeModel(self._knots, np.append(slope * weights, intercept))


def platt_scaling(scores: Floats, positive: Mask) -> tuple[float, float]:
    """Fit log odds to scores by logistic regression, with targets moved off 0 and 1 (Platt 1999).

    Parameters
    ----------
    scores : ndarray, shape (patients,)
        From models that did not see these patients.
    positive : ndarray of bool, shape (patients,)

    Returns
    -------
    slope, intercept : float
        The slope is positive.
    """
    target = np.where(positive, (positive.sum() + 1) / (positive.sum() + 2), 1 / ((~positive).sum() + 2))
    design = np.column_stack([scores - scores.mean(), np.ones(len(scores))])
    flat = np.array([LEAST_SLOPE, special.logit(target.mean())])
    fitted = flat.copy()
    for _ in range(50):
        chance = special.expit(design @ fitted)
        step = np.linalg.solve(
            (design.T * (chance * (1 - chance))) @ design + 1e-9 * np.eye(2), design.T @ (target - chance)
        )
        fitted += step
        if np.abs(step).max() < 1e-9:
            break
    slope, intercept = fitted if fitted[0] > LEAST_SLOPE else flat
    return float(slope), float(intercept - slope * scores.mean())
