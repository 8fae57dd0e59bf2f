"""What a source says about each stratum's incidence or prevalence, and draws from it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Codes, Floats


@dataclass(frozen=True)
class Evidence:
    """A source's rate or proportion in each stratum, and how precise it is.

    Attributes
    ----------
    estimate : ndarray, shape (strata,)
        A rate per person-year, or a proportion. NaN where there is none.
    effective_size : ndarray, shape (strata,)
        The person-years or people that would give this estimate's error. NaN where it is taken as known.
    count : ndarray, shape (strata,)
        Cases, or exposed respondents, as recorded. NaN where the source gives none.
    size : ndarray, shape (strata,)
        Person-years, people or respondents, as recorded.
    gap : tuple of str
        Why each stratum has no estimate; empty where it has one.
    yearly : bool
        Whether the estimates are rates.
    censored : ndarray, shape (3, strata), optional
        Where the source withheld counts: the fewest and most events, and the size, that each stratum can have.
    """

    estimate: Floats
    effective_size: Floats
    count: Floats
    size: Floats
    gap: tuple[str, ...]
    yearly: bool = False
    censored: Floats | None = None

    @property
    def fixed(self) -> NDArray[np.bool_]:
        """Which strata have an estimate that is taken as known."""
        return np.isfinite(self.estimate) & np.isnan(self.effective_size)

    @property
    def se(self) -> Floats:
        """Each stratum's Poisson or binomial standard error, at its effective size."""
        spread = self.estimate if self.yearly else self.estimate * (1 - self.estimate)
        return np.asarray(np.sqrt(spread / self.effective_size))

    @property
    def events(self) -> Floats:
        """The recorded count, or else the effective one."""
        return np.where(np.isnan(self.count), self.estimate * self.effective_size, self.count)

    @property
    def non_events(self) -> Floats:
        """For a proportion, the rest of the people: as recorded, or else the effective number."""
        return np.where(np.isnan(self.count), (1 - self.estimate) * self.effective_size, self.size - self.count)

    def take(self, rows: Codes) -> "Evidence":
        """With each stratum's values taken from one of these; or with none, for -1."""
        arrays = {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        taken: dict[str, Any] = {name: np.where(rows < 0, np.nan, values[..., rows]) for name, values in arrays.items()}
        return replace(self, **taken, gap=tuple(self.gap[row] for row in rows))

    def only(self, source_row: Codes) -> "Evidence":
        """Without the strata that merely repeat another's."""
        return self.take(np.where(source_row == np.arange(len(source_row)), source_row, -1))

    def draw(self, stratum: int, number: int, random: np.random.Generator) -> Floats:
        """Draw a stratum's rate or proportion from its posterior under Jeffreys' prior.

        With effective size n and k = n · estimate, this is Gamma(k + ½, rate n) or Beta(k + ½, n − k + ½).

        Parameters
        ----------
        stratum : int
            Its position.
        number : int
            How many draws.
        random : numpy.random.Generator
            The source of the draws.

        Returns
        -------
        ndarray, shape (number,)
            Constant where the estimate is taken as known, and NaN where there is none.
        """
        estimate, size = self.estimate[stratum], self.effective_size[stratum]
        if np.isnan(estimate) or np.isnan(size):
            return np.full(number, estimate)
        if self.yearly:
            return random.gamma(estimate * size + 0.5, 1 / size, number)
        return random.beta(estimate * size + 0.5, (1 - estimate) * size + 0.5, number)
