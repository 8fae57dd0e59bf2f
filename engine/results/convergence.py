"""Whether a PyMC model converged, in words."""

from collections.abc import Sequence

import numpy as np

from obverse.engine.results.result import Check
from obverse.engine.results.statements import Statement
from obverse.engine.stats.bart.problem import ESS_NEEDED, RHAT_LIMIT

MOST_DIVERGENT = 0.01


def check_sampling(title: str, diagnoses: Sequence[np.ndarray], chart: str | None = None) -> Check:
    """Each diagnosis is a model's highest R-hat, lowest effective sample size, and share of divergent steps."""
    rhat, ess, divergent = np.array(diagnoses).T
    good = rhat.max() <= RHAT_LIMIT and ess.min() >= ESS_NEEDED and divergent.max() <= MOST_DIVERGENT
    text = (
        f"{'Converged' if good else 'Not converged'}: the highest R-hat is {rhat.max():.3f}, the lowest effective "
        f"sample size {ess.min():,.0f}, and {divergent.max():.1%} of the steps diverged."
    )
    return Check(title, "pass" if good else "fail", Statement.public(text), chart)
