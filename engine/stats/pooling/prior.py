"""The prior on logits, or log rates: main effects, two-way terms and a rough term for each stratum.

All but the rough term are sums of a few basis functions, so the covariance is of low rank plus a diagonal.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from obverse.engine.base.arrays import Codes, Floats

OVERALL_SD, SLOPE_SD, TREND_SD = 5.0, 2.0, 1.0
KNOWN, ROUGH, TWO_WAY, AGE = range(4)
"""Places among the scales. Each factor's own follows them."""
WIDTHS, FACTOR_WIDTH = (0.25, 0.2, 1.0), 0.7
"""Of each learnt scale's prior, which is half of Student's t with 3 degrees of freedom."""
TOGETHER = (0.15, 0.4, 1.0)
"""All the widths but the rough term's are multiplied by one of these, which is learnt. So where few are exposed and
no term shows, all shrink, and their noise does not inflate a sum of 1 / q."""
MOST_COLUMNS = 100
"""A two-way term that would need more is left to the rough term."""


@dataclass(frozen=True)
class Term:
    scale: int
    by_group: Floats
    by_age: Floats


@dataclass(frozen=True)
class Basis:
    """Basis functions over groups and single years of age, each with a standard normal coefficient times a scale.

    Attributes
    ----------
    years : int
        Single years of age. With one, nothing depends on age.
    groups : ndarray of int, shape (groups, factors)
        The code of each group's level of each factor.
    ordered : mapping of int to ndarray, shape (levels,)
        For a factor that is smooth, such as calendar period, where each of its levels lies.
    """

    years: int
    groups: Codes
    ordered: Mapping[int, Floats] = field(default_factory=dict)

    @property
    def widths(self) -> Floats:
        """Of the priors of the learnt scales, which are all but the first."""
        return np.array([*WIDTHS, *[FACTOR_WIDTH] * self.groups.shape[1]])

    def log_prior(self, logs: Floats) -> Floats:
        """The density of the learnt scales' logarithms, up to a constant.

        Parameters
        ----------
        logs : ndarray, shape (sets, learnt scales)

        Returns
        -------
        ndarray, shape (sets,)
        """
        factors = np.where(np.arange(len(self.widths)) == ROUGH - 1, 1, np.array(TOGETHER)[:, None, None])
        relative = logs - np.log(self.widths * factors)
        each = relative - 2 * np.logaddexp(0, 2 * relative - np.log(3))
        return np.asarray(np.logaddexp.reduce(each.sum(axis=2)))

    @cached_property
    def scale_of_column(self) -> Codes:
        """Each basis function's place among the scales."""
        sizes = [term.by_group.shape[1] * term.by_age.shape[1] for term in self._terms]
        return np.repeat([term.scale for term in self._terms], sizes)

    def at(self, group: Codes, weights: Floats) -> Floats:
        """The basis functions, averaged over some cells' ages.

        Parameters
        ----------
        group : ndarray of int, shape (cells,)
            Each cell's group.
        weights : ndarray, shape (cells, years)
            The share of the cell that each year of age makes up.

        Returns
        -------
        ndarray, shape (cells, columns)
        """
        parts = (term.by_group[group][:, :, None] * (weights @ term.by_age)[:, None, :] for term in self._terms)
        return np.hstack([part.reshape(len(group), -1) for part in parts])

    def matern(self, length: float) -> Floats:
        """The Matérn 3/2 correlation between years of age.

        Parameters
        ----------
        length : float
            As a share of the whole range of ages.

        Returns
        -------
        ndarray, shape (years, years)
        """
        return _matern(np.linspace(0, 1, self.years), length)

    @cached_property
    def _terms(self) -> list[Term]:
        everyone, flat = np.ones((len(self.groups), 1)), np.ones((self.years, 1))
        levels = [_centred_indicators(codes) for codes in self.groups.T]
        terms = [Term(KNOWN, OVERALL_SD * everyone, flat)]
        for place, at in self.ordered.items():
            used, level = np.unique(at[self.groups[:, place]], return_inverse=True)
            along = (used - used[0]) / (np.ptp(used) or 1)
            terms.append(Term(KNOWN, TREND_SD * (along - along.mean())[level, None], flat))
            levels[place] = _curves(along, 0.5, min(len(used) - 1, 6))[level] * 1.5
        for place, own in enumerate(levels):
            # Very many levels with one stratum each are the rough term over again.
            if own.shape[1] <= MOST_COLUMNS or self.years > 1 or len(levels) > 1:
                terms.append(Term(AGE + 1 + place, own, flat))
        two_way = [
            Term(TWO_WAY, (one[:, :, None] * other[:, None, :]).reshape(len(one), -1), flat)
            for one, other in combinations(levels, 2)
            if one.shape[1] * other.shape[1] <= MOST_COLUMNS
        ]
        if self.years > 1:
            ages, line = np.linspace(0, 1, self.years), np.linspace(-0.5, 0.5, self.years)[:, None]
            terms += [Term(KNOWN, SLOPE_SD * everyone, line), Term(AGE, everyone, _curves(ages, 0.5, 8))]
            gentle = _curves(ages, 0.5, 3) * 1.5  # to about the size of a level's indicator
            two_way += [Term(TWO_WAY, own, gentle) for own in levels if 3 * own.shape[1] <= MOST_COLUMNS]
            two_way.append(Term(TWO_WAY, everyone, _curves(ages, 0.1, 12)))
        return terms + two_way


def _matern(at: Floats, length: float) -> Floats:
    apart = np.sqrt(3) * np.abs(at[:, None] - at) / length
    return np.asarray((1 + apart) * np.exp(-apart))


def _curves(at: Floats, length: float, most: int) -> Floats:
    """The leading shapes of a Matérn curve about its own mean."""
    centring = np.eye(len(at)) - 1 / len(at)
    variances, shapes = np.linalg.eigh(centring @ _matern(at, length) @ centring)
    return np.asarray(shapes * np.sqrt(variances.clip(0)))[:, ::-1][:, :most]


def _centred_indicators(codes: Codes) -> Floats:
    """Orthonormal contrasts, which give each level's effect about the mean of all in one column fewer."""
    from scipy.linalg import helmert

    levels, level = np.unique(codes, return_inverse=True)
    return np.asarray(helmert(len(levels)).T[level])
