"""Bayes' theorem, draw by draw, on bare arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats

SHARE, INCIDENCE, PREVALENCE = "exposed_share", "incidence", "prevalence"
SOURCES = (SHARE, INCIDENCE, PREVALENCE)


@dataclass(frozen=True)
class Quantity:
    name: str
    title: str
    needs: tuple[str, ...]


QUANTITIES = (
    Quantity(SHARE, "Exposed share of cases", (SHARE,)),
    Quantity(INCIDENCE, "Incidence", (INCIDENCE,)),
    Quantity(PREVALENCE, "Prevalence", (PREVALENCE,)),
    Quantity("risk_exposed", "Risk if exposed", SOURCES),
    Quantity("risk_unexposed", "Risk if unexposed", SOURCES),
    Quantity("relative_risk", "Relative risk", (SHARE, PREVALENCE)),
    Quantity("risk_difference", "Risk difference", SOURCES),
    Quantity("attributable_fraction", "Attributable fraction", (SHARE, PREVALENCE)),
)


def invert(share: Floats, incidence: Floats, prevalence: Floats) -> dict[str, Floats]:
    """Every quantity, from P(exposed | case), P(case) and P(exposed)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if_exposed, if_unexposed = share / prevalence, (1 - share) / (1 - prevalence)
        return {
            SHARE: share,
            INCIDENCE: incidence,
            PREVALENCE: prevalence,
            "risk_exposed": if_exposed * incidence,
            "risk_unexposed": if_unexposed * incidence,
            "relative_risk": if_exposed / if_unexposed,
            "risk_difference": (if_exposed - if_unexposed) * incidence,
            "attributable_fraction": (share - prevalence) / (1 - prevalence),
        }


def impossible_draws(draws: dict[str, Floats]) -> NDArray[np.bool_]:
    """Draws in which a risk, as a proportion, exceeds 1."""
    return np.logical_or(*((draws[risk] > 1) & np.isfinite(draws[risk]) for risk in ("risk_exposed", "risk_unexposed")))
