"""Bayes' theorem, draw by draw, on bare arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats

SHARE, INCIDENCE, PREVALENCE = "exposed_share", "incidence", "prevalence"
SOURCES = (SHARE, INCIDENCE, PREVALENCE)


@dataclass(frozen=True)
class Quantity:
    """Something that is reported, with the sources that it depends on."""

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
    """Risks in the exposed and the unexposed, by Bayes' theorem, and their contrasts.

    The risk is s·r / q if exposed, and (1 − s)·r / (1 − q) if not. The population attributable fraction is (s − q) / (1
    − q). The arguments may have any shapes that broadcast together.

    Parameters
    ----------
    share : ndarray, shape (strata, draws)
        s, the share of cases who are exposed: P(exposed | case).
    incidence : ndarray, shape (strata, draws)
        r, as a rate per person-year or a proportion: P(case).
    prevalence : ndarray, shape (strata, draws)
        q, the share of the population who are exposed: P(exposed).

    Returns
    -------
    dict of str to ndarray, shape (strata, draws)
        Each of QUANTITIES, by name. Risks and their difference have the incidence's unit. Nothing is clipped, and a
        division by zero gives infinity or NaN.

    References
    ----------
    Tewari et al. 2021, PLoS Comput Biol 17:e1009289, doi:10.1371/journal.pcbi.1009289.
    """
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
    """Find the draws in which either risk, as a proportion, is finite and exceeds 1.

    Parameters
    ----------
    draws : dict of str to ndarray, shape (strata, draws)
        From `invert`.

    Returns
    -------
    ndarray of bool, shape (strata, draws)
        True where the three sources cannot all hold.
    """
    return np.logical_or(*((draws[risk] > 1) & np.isfinite(draws[risk]) for risk in ("risk_exposed", "risk_unexposed")))
