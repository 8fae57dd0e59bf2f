"""A classifier's accuracy and AUC, with their intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from obverse.engine.analyses.imaging.model.validation import pair_tables
from obverse.engine.base.arrays import Floats, Ints, Mask

RESAMPLES = 2000
REFITTING = 2
"""Resampling patients leaves out the error of fitting anew, which is taken to be as large again."""


@dataclass(frozen=True)
class Scored:
    """Scores and folds are repeat by patient."""

    scores: Floats
    folds: Ints
    positive: Mask
    seed: int
    refitting: float = REFITTING

    def _by_fold(self) -> list[tuple[Floats, Mask]]:
        pairs = zip(self.scores, self.folds, strict=True)
        return [(own[folds == fold], self.positive[folds == fold]) for own, folds in pairs for fold in np.unique(folds)]

    @cached_property
    def accuracy(self) -> float:
        return float(np.mean([np.mean((scores > 0) == positive) for scores, positive in self._by_fold()]))

    def correct_among(self, positive: bool) -> float:
        return float(np.mean((self.scores > 0)[:, self.positive == positive] == positive))

    @property
    def called_positive(self) -> Mask:
        """In the first repeat. A vote over all repeats would do better than any one model does."""
        return np.asarray(self.scores[0] > 0)

    @cached_property
    def _pairs(self) -> tuple[Floats, Floats]:
        return pair_tables(self.scores, self.folds, self.positive)

    @property
    def auc(self) -> float:
        return float(self._pairs[0].sum() / self._pairs[1].sum())

    @property
    def first_fold_aucs(self) -> Floats:
        right, compared = (own.sum(axis=1) for own in pair_tables(self.scores[:1], self.folds[:1], self.positive))
        return np.bincount(self.folds[0, self.positive], right) / np.bincount(self.folds[0, self.positive], compared)

    @cached_property
    def resampled(self) -> Floats:
        """AUCs. One seed draws the same patients for every model, so their differences are paired."""
        random = np.random.default_rng(self.seed)
        rows, columns = (random.multinomial(size, np.full(size, 1 / size), RESAMPLES) for size in self._pairs[0].shape)
        right, compared = (((rows @ own) * columns).sum(axis=1) for own in self._pairs)
        return np.asarray(np.divide(right, compared, np.full(RESAMPLES, self.auc), where=compared > 0))

    def interval(self, level: float) -> tuple[float, float]:
        """Wilson's, for the number of trials that the spread is worth. It keeps a width when the AUC is 1."""
        auc, (positives, negatives), z = self.auc, self._pairs[0].shape, special.ndtri((1 + level) / 2)
        trials = 3 * positives * negatives / (positives + negatives + 1)
        if (variance := self.refitting * self.resampled.var()) > 1e-12:
            trials = min(trials, auc * (1 - auc) / variance)
        half = z * np.sqrt(trials * auc * (1 - auc) + z**2 / 4)
        return max((trials * auc + z**2 / 2 - half) / (trials + z**2), 0), min(
            (trials * auc + z**2 / 2 + half) / (trials + z**2), 1
        )

    def curves(self, grid: Floats) -> Floats:
        """Fold by false-positive rate: the sensitivity."""
        found = []
        for scores, positive in self._by_fold():
            above = scores >= np.append(np.inf, np.unique(scores)[::-1])[:, None]
            found.append(np.interp(grid, above[:, ~positive].mean(axis=1), above[:, positive].mean(axis=1)))
        return np.array(found)
