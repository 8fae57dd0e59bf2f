"""The prior on log rates, or logits, over single years of age and groups: a sum of smooth curves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obverse.engine.base.arrays import Codes, Floats

# The prior mean of each learnt scale: the common curve, each level's own, each group's own, and local roughness.
SCALES = np.array([1.0, 0.3, 0.2, 0.1])
OVERALL_SD, SLOPE_SD, LEVEL_SD, FLOOR_SD = 10.0, 3.0, 1.5, 0.02


@dataclass(frozen=True)
class Term:
    """One Gaussian-process curve over age for each set of groups that share a code.

    Attributes
    ----------
    scale : int
        0 for a known scale; otherwise which learnt one, counted from 1.
    by_age : ndarray, shape (years, years)
        The curve's covariance, before it is multiplied by the square of its scale.
    shared : ndarray of int, shape (groups,)
        Which curve each group takes.
    """

    scale: int
    by_age: Floats
    shared: Codes


@dataclass(frozen=True)
class Surface:
    """A zero-mean Gaussian process over years of age and groups, on the scale of the link.

    Attributes
    ----------
    years : int
        Single years of age. With one, every curve is a constant.
    groups : ndarray of int, shape (groups, factors)
        The code of each group's level of each factor.
    """

    years: int
    groups: Codes

    @cached_property
    def terms(self) -> list[Term]:
        """The independent parts: a line, level effects, and Matérn 3/2 curves for everyone, each level and group."""
        age = np.linspace(-0.5, 0.5, self.years) if self.years > 1 else np.zeros(1)
        apart, flat = np.abs(age[:, None] - age), np.ones((self.years, self.years))
        everyone, each = np.zeros(len(self.groups), np.int64), np.arange(len(self.groups))

        def matern(length: float) -> Floats:
            scaled = np.sqrt(3) * apart / length
            return np.asarray((1 + scaled) * np.exp(-scaled))

        terms = [
            Term(0, OVERALL_SD**2 * flat + SLOPE_SD**2 * np.outer(age, age), everyone),
            Term(1, matern(0.7), everyone),
        ]
        for levels in self.groups.T:
            terms += [Term(0, LEVEL_SD**2 * flat, levels), Term(2, matern(0.8), levels)]
        return [
            *terms,
            Term(3, matern(1.5), each),
            Term(4, matern(0.2), each),
            Term(0, FLOOR_SD**2 * matern(0.1), each),
        ]

    def covariances(self, group: Codes, weights: Floats) -> tuple[Floats, Floats]:
        """Prior covariances of cells, which are weighted means over age, split by the scale that multiplies them.

        Parameters
        ----------
        group : ndarray of int, shape (cells,)
            Each cell's group.
        weights : ndarray, shape (cells, years)
            The share of the cell that each year of age makes up.

        Returns
        -------
        among : ndarray, shape (scales, cells, cells)
            Of the cells with one another. Weight the first axis by the squared scales, of which the first is 1, and
            sum.
        across : ndarray, shape (scales, cells, groups, years)
            Likewise, of the cells with each group's years.
        """
        among = np.zeros((1 + len(SCALES), len(group), len(group)))
        across = np.zeros((1 + len(SCALES), len(group), len(self.groups), self.years))
        for term in self.terms:
            by_year = weights @ term.by_age
            among[term.scale] += (by_year @ weights.T) * (term.shared[group][:, None] == term.shared[group])
            across[term.scale] += (term.shared[group][:, None] == term.shared)[:, :, None] * by_year[:, None, :]
        return among, across

    def draw(self, scales: Floats, random: np.random.Generator) -> Floats:
        """Draw curves from the prior.

        Parameters
        ----------
        scales : ndarray, shape (draws, scales)
            The known scale, 1, and then the learnt ones.
        random : numpy.random.Generator
            The source of the draws.

        Returns
        -------
        ndarray, shape (draws, groups, years)
            Log rates, or logits.
        """
        total = np.zeros((len(scales), len(self.groups), self.years))
        for term in self.terms:
            variances, shapes = np.linalg.eigh(term.by_age)
            noise = random.standard_normal((len(scales), term.shared.max() + 1, self.years))
            curves = noise @ (shapes * np.sqrt(variances.clip(0))).T
            total += scales[:, term.scale, None, None] * curves[:, term.shared]
        return total
