"""Who may be compared with whom: folds, permutations and the AUC, for patients at sites and lesions in patients."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from obverse.engine.base.arrays import Floats, Ints, Mask


def stratified_folds(positive: Mask, count: int) -> Ints:
    """Assign patients to cross-validation folds, stratified by label and without shuffling.

    Parameters
    ----------
    positive : ndarray of bool, shape (patients,)
        The labels.
    count : int
        The number of folds.

    Returns
    -------
    ndarray of int, shape (patients,)
        The fold in which each patient is tested, from 0.
    """
    from sklearn.model_selection import StratifiedKFold

    folds = np.zeros(len(positive), np.int64)
    for fold, (_, tested) in enumerate(StratifiedKFold(count).split(positive, positive)):
        folds[tested] = fold
    return folds


@dataclass(frozen=True)
class Design:
    """The rows of a study, which are patients or their lesions.

    Attributes
    ----------
    positive : ndarray of bool, shape (rows,)
    site, group : ndarray of int, shape (rows,)
        Each is numbered from 0, in order of first appearance. A group is one patient.
    """

    positive: Mask
    site: Ints
    group: Ints

    @classmethod
    def of(cls, positive: Mask, site: pd.Series | None = None, group: pd.Series | None = None) -> "Design":
        sites = np.zeros(len(positive), np.int64) if site is None else pd.factorize(site)[0]
        return cls(positive, sites, np.arange(len(positive)) if group is None else pd.factorize(group)[0])

    @property
    def has_sites(self) -> bool:
        return bool(self.site.any())

    @property
    def has_groups(self) -> bool:
        return len(self.firsts) < len(self.group)

    @property
    def is_plain(self) -> bool:
        return not (self.has_sites or self.has_groups)

    @cached_property
    def firsts(self) -> Ints:
        """Each group's first row."""
        return np.unique(self.group, return_index=True)[1]

    @property
    def classes(self) -> tuple[int, int]:
        """How many patients have a positive row, and how many a negative one."""
        return len(np.unique(self.group[self.positive])), len(np.unique(self.group[~self.positive]))

    def folds(self, count: int, random: np.random.Generator) -> Ints:
        """Whole groups, dealt so that each fold has its share of each label at each site."""
        order, folds = random.permutation(len(self.firsts)), np.empty(len(self.firsts), np.int64)
        if self.is_plain:
            folds[order] = stratified_folds(self.positive[order], count)
        else:
            mostly = np.bincount(self.group, self.positive) / np.bincount(self.group) >= 0.5
            # Both labels start at the same fold, so that a small site still has pairs to compare.
            for site in np.unique(self.site[self.firsts]):
                start, own = random.integers(count), order[self.site[self.firsts][order] == site]
                for label in (True, False):
                    chosen = own[mostly[own] == label]
                    folds[chosen] = (start + np.arange(len(chosen))) % count
        return folds[self.group]

    def permuted(self, random: np.random.Generator) -> "Design":
        """Whole patients swap labels, within their site. Where lesions' labels differ, so many swap with as many."""
        sizes, rows = np.bincount(self.group), np.argsort(self.group, kind="stable")
        uniform = (self.positive == self.positive[self.firsts][self.group]).all()
        stratum = self.site[self.firsts] * (sizes.max() + 1) + (0 if uniform else sizes)
        other = np.empty(len(sizes), np.int64)
        other[np.argsort(stratum, kind="stable")] = np.lexsort((random.random(len(sizes)), stratum))
        if uniform:
            return replace(self, positive=self.positive[self.firsts][other][self.group])
        starts, positive = np.cumsum(sizes) - sizes, self.positive.copy()
        positive[rows] = self.positive[rows[np.arange(len(rows)) + (starts[other] - starts)[self.group[rows]]]]
        return replace(self, positive=positive)

    def concordance(self, scores: Floats, folds: Ints) -> tuple[Floats, Floats]:
        """Weighted concordance of each pair of a positive and a negative row, summed over repeats.

        A pair is compared only when both are at one site and in one test fold. The ratio of the two tables' sums is
        the AUC. Without sites or groups, pairs are weighted so that it is the mean over all folds of all repeats.

        Parameters
        ----------
        scores : ndarray, shape (repeats, rows)
            Out-of-fold scores, higher for positive.
        folds : ndarray of int, shape (repeats, rows)
            The fold in which each was tested, from 0.

        Returns
        -------
        concordant : ndarray, shape (positives, negatives)
            The weight with which the positive one scored higher. A tie counts half.
        compared : ndarray, shape (positives, negatives)
            The weight with which the pair was compared.
        """
        yes, no = self.positive, ~self.positive
        (concordant, compared), alike = np.zeros((2, yes.sum(), no.sum())), self.site[yes, None] == self.site[no]
        for own, fold in zip(scores, folds, strict=True):
            weight = 1.0 * ((fold[yes, None] == fold[no]) & alike)
            if self.is_plain:
                weight /= np.bincount(fold[yes], weight.sum(axis=1))[fold[yes], None]
            concordant += weight * (1 + np.sign((own[yes, None] - own[no]).round(9))) / 2
            compared += weight
        return concordant, compared

    def auc(self, scores: Floats, folds: Ints) -> float:
        """From `concordance`; a half where nobody can be compared."""
        concordant, compared = self.concordance(scores, folds)
        return float(concordant.sum() / compared.sum()) if compared.any() else 0.5
