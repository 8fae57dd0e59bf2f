"""What a source says about each stratum's incidence or prevalence, and draws from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats


@dataclass(frozen=True)
class Evidence:
    """One value for each stratum."""

    estimate: Floats
    """NaN where there is none, and `gap` says why."""
    effective_size: Floats
    """The person-years or people that would give this estimate's error. NaN where it is taken as known."""
    count: Floats
    """Cases, or exposed respondents, as recorded. NaN where the source gives none."""
    size: Floats
    """Person-years, people or respondents, as recorded."""
    gap: tuple[str, ...]
    yearly: bool = False
    censored: Floats | None = None
    """Where the source withheld counts: the fewest and most events, and the size, that each stratum can have."""

    @property
    def fixed(self) -> NDArray[np.bool_]:
        return np.isfinite(self.estimate) & np.isnan(self.effective_size)

    @property
    def se(self) -> Floats:
        spread = self.estimate if self.yearly else self.estimate * (1 - self.estimate)
        return np.asarray(np.sqrt(spread / self.effective_size))

    @property
    def events(self) -> Floats:
        """The recorded count, or else the effective one."""
        return np.where(np.isnan(self.count), self.estimate * self.effective_size, self.count)

    @property
    def non_events(self) -> Floats:
        return np.where(np.isnan(self.count), (1 - self.estimate) * self.effective_size, self.size - self.count)

    def draw(self, stratum: int, number: int, random: np.random.Generator) -> Floats:
        """From the posterior under Jeffreys' prior."""
        estimate, size = self.estimate[stratum], self.effective_size[stratum]
        if np.isnan(estimate) or np.isnan(size):
            return np.full(number, estimate)
        if self.yearly:
            return random.gamma(estimate * size + 0.5, 1 / size, number)
        return random.beta(estimate * size + 0.5, (1 - estimate) * size + 0.5, number)
