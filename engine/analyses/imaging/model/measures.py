"""A classifier's accuracy and AUC, with their intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from obverse.engine.analyses.imaging.model.design import Design
from obverse.engine.base.arrays import Floats, Ints, Mask

RESAMPLES = 2000
VARIANCE_INFLATION = 2
"""Resampling patients leaves out the error of fitting anew, which is taken to be as large again."""


def wilson(share: float, size: float, level: float) -> tuple[float, float]:
    """The score interval for a proportion (Wilson 1927)."""
    z = special.ndtri((1 + level) / 2)
    half, centre, scale = z * np.sqrt(size * share * (1 - share) + z**2 / 4), size * share + z**2 / 2, size + z**2
    return max((centre - half) / scale, 0), min((centre + half) / scale, 1)


@dataclass(frozen=True)
class Scored:
    """One model's scores on test patients, and the measures of performance that follow from them.

    Attributes
    ----------
    scores : ndarray, shape (repeats, patients)
        Above 0 predicts positive.
    folds : ndarray of int, shape (repeats, patients)
        The fold in which each patient was tested, from 0.
    design : Design
    seed : int
        Of the bootstrap.
    variance_inflation : float
        What the bootstrap variance is multiplied by. Use 1 for a model that was fitted to other patients.
    """

    scores: Floats
    folds: Ints
    design: Design
    seed: int
    variance_inflation: float = VARIANCE_INFLATION

    @property
    def positive(self) -> Mask:
        return self.design.positive

    def _by_fold(self) -> list[tuple[Floats, Mask]]:
        pairs = zip(self.scores, self.folds, strict=True)
        return [(own[folds == fold], self.positive[folds == fold]) for own, folds in pairs for fold in np.unique(folds)]

    @cached_property
    def accuracy(self) -> float:
        """The proportion classified correctly in each fold, averaged over folds and repeats."""
        return float(np.mean([np.mean((scores > 0) == positive) for scores, positive in self._by_fold()]))

    def _correct_among(self, positive: bool) -> float:
        return float(np.mean((self.scores > 0)[:, self.positive == positive] == positive))

    @property
    def sensitivity(self) -> float:
        """The proportion of positive patients who are predicted positive, over all repeats."""
        return self._correct_among(True)

    @property
    def specificity(self) -> float:
        """The proportion of negative patients who are predicted negative, over all repeats."""
        return self._correct_among(False)

    @property
    def predicted_positive(self) -> Mask:
        """Each patient's prediction in the first repeat. A vote over repeats would beat any one model."""
        return np.asarray(self.scores[0] > 0)

    @cached_property
    def _concordance(self) -> tuple[Floats, Floats]:
        return self.design.concordance(self.scores, self.folds)

    @property
    def auc(self) -> float:
        """The area under the ROC curve within folds and sites, over all repeats."""
        return float(self._concordance[0].sum() / self._concordance[1].sum())

    @property
    def first_fold_aucs(self) -> Floats:
        """The AUC in each fold of the first repeat, shape (folds,)."""
        concordant, compared = self.design.concordance(self.scores[:1], self.folds[:1])
        folds = self.folds[0, self.positive]
        pairs = np.bincount(folds, compared.sum(axis=1))
        return np.bincount(folds, concordant.sum(axis=1))[pairs > 0] / pairs[pairs > 0]

    @cached_property
    def bootstrap_aucs(self) -> Floats:
        """The AUC in each bootstrap of patients within their class, shape (RESAMPLES,).

        Nothing is refitted. One seed draws the same patients for every model, so their differences are paired.
        """
        random, design = np.random.default_rng(self.seed), self.design
        drawn = np.zeros((RESAMPLES, len(design.firsts)))
        for own in (self.positive[design.firsts], ~self.positive[design.firsts]):
            if size := own.sum():
                drawn[:, own] = random.multinomial(size, np.full(size, 1 / size), RESAMPLES)
        rows, columns = drawn[:, design.group[self.positive]], drawn[:, design.group[~self.positive]]
        concordant, compared = (((rows @ own) * columns).sum(axis=1) for own in self._concordance)
        return np.asarray(np.divide(concordant, compared, np.full(RESAMPLES, self.auc), where=compared > 0))

    def interval(self, level: float) -> tuple[float, float]:
        """A score interval for the AUC (Wilson 1927), which keeps a width when the AUC is 1.

        The AUC is treated as a binomial proportion, with the effective sample size that gives it the inflated bootstrap
        variance. That size is capped at the one implied by the Mann-Whitney variance under no signal.

        Parameters
        ----------
        level : float
            The confidence level, such as 0.95.

        Returns
        -------
        lower, upper : float
            From 0 to 1.
        """
        auc, (positives, negatives) = self.auc, self.design.classes
        effective_size = 3 * positives * negatives / (positives + negatives + 1)
        if (variance := self.variance_inflation * self.bootstrap_aucs.var()) > 1e-12:
            effective_size = min(effective_size, auc * (1 - auc) / variance)
        return wilson(auc, effective_size, level)

    def roc_curves(self, grid: Floats) -> tuple[Floats, Floats, Ints]:
        """The ROC curve of each site within each fold, where it has both labels, interpolated linearly.

        Parameters
        ----------
        grid : ndarray, shape (points,)
            False-positive rates, from 0 to 1.

        Returns
        -------
        curves : ndarray, shape (curves, points)
            The sensitivity at each.
        weights : ndarray, shape (curves,)
            In the AUC.
        repeats : ndarray of int, shape (curves,)
        """
        found = []
        for repeat, (every, folds) in enumerate(zip(self.scores, self.folds, strict=True)):
            cells = folds * (self.design.site.max() + 1) + self.design.site
            for rows in cells == np.unique(cells)[:, None]:
                scores, positive = every[rows], self.positive[rows]
                if pairs := positive.sum() * (~positive).sum():
                    above = scores >= np.append(np.inf, np.unique(scores)[::-1])[:, None]
                    curve = np.interp(grid, above[:, ~positive].mean(axis=1), above[:, positive].mean(axis=1))
                    found.append((curve, 1 if self.design.is_plain else pairs, repeat))
        curves, weights, repeats = map(np.array, zip(*found, strict=True))
        return curves, weights, repeats
