"""Bayes' theorem, draw by draw, on bare arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats

SHARE, INCIDENCE, PREVALENCE = "exposed_share", "incidence", "prevalence"
SOURCES = (SHARE, INCIDENCE, PREVALENCE)
NEEDS = {
    "share": (SHARE,),
    INCIDENCE: (INCIDENCE,),
    PREVALENCE: (PREVALENCE,),
    "risk": SOURCES,
    "relative_risk": (SHARE, PREVALENCE),
    "risk_difference": SOURCES,
    "attributable_fraction": (SHARE, PREVALENCE),
}
"""The sources that each quantity depends on."""
AGAINST_REFERENCE = {"relative_risk": 1.0, "risk_difference": 0.0, "attributable_fraction": 0.0}
"""With the reference's own value."""
TITLES = {
    SHARE: "Exposed share of cases",
    "share": "Share of cases",
    INCIDENCE: "Incidence",
    PREVALENCE: "Prevalence",
    "risk": "Risk",
    "risk_exposed": "Risk if exposed",
    "risk_unexposed": "Risk if unexposed",
    "relative_risk": "Relative risk",
    "risk_difference": "Risk difference",
    "attributable_fraction": "Attributable fraction",
    "standardised_risk": "Standardised risk",
    "standardised_risk_exposed": "Standardised risk if exposed",
    "standardised_risk_unexposed": "Standardised risk if unexposed",
    "standardised_relative_risk": "Standardised relative risk",
    "standardised_prevalence": "Standardised prevalence",
    "standardised_incidence": "Standardised incidence",
    "cases": "Cases",
    "attributable_cases": "Attributable cases",
    "prevented_cases": "Prevented cases",
    "prevented_fraction": "Prevented fraction",
    "cases_prevented": "Cases prevented",
    "cases_prevented_so_far": "Cases prevented so far",
    "impact_fraction": "Impact fraction",
    "testing_positive": "Share testing positive",
    "risk_if_positive": "Risk if positive (predictive value)",
    "risk_if_negative": "Risk if negative",
    "future_cases_positive": "Share of future cases who test positive",
    "number_to_screen": "Number to screen for one future case",
    "additive_interaction": "Relative excess risk due to interaction",
    "ratio_interaction": "Ratio of relative risks",
}


def by_level(conditional: Sequence[Floats], order: Sequence[int]) -> list[Floats]:
    """Each level's share of everyone, from its share of those at no earlier level (continuation ratios).

    Parameters
    ----------
    conditional : sequence of ndarray
        One for each level in `order` but the last, all of one shape.
    order : sequence of int
        The levels' positions.

    Returns
    -------
    list of ndarray
        By position. They add up to 1.
    """
    shares, rest = {order[0]: conditional[0]}, 1 - conditional[0]
    for level, share in zip(order[1:], conditional[1:], strict=False):
        shares[level], rest = rest * share, rest * (1 - share)
    return [shares.get(level, rest) for level in range(len(order))]


@dataclass(frozen=True)
class Inversion:
    """The risk at each level k of an exposure, s(k)·r / q(k), and its contrasts with level 0.

    The arrays may have any shapes that broadcast together, such as (strata, draws).

    Attributes
    ----------
    shares : sequence of ndarray
        s(k), the share of cases at each level: P(level | case).
    incidence : ndarray
        r, as a rate per person-year or a proportion: P(case).
    prevalences : sequence of ndarray
        q(k), the share of the population at each level: P(level).

    References
    ----------
    Tewari et al. 2021, PLoS Comput Biol 17:e1009289, doi:10.1371/journal.pcbi.1009289.
    """

    shares: Sequence[Floats]
    incidence: Floats
    prevalences: Sequence[Floats]

    def __call__(self, quantity: str, level: int) -> Floats:
        """One quantity at one level. Nothing is clipped, and a division by zero gives infinity or NaN.

        The attributable fraction is the population's, s(k)·(1 − risk(0) / risk(k)), so the levels' add up.

        Parameters
        ----------
        quantity : str
            One of NEEDS.
        level : int
            0 is the reference.

        Returns
        -------
        ndarray
            Risks and their difference have the incidence's unit.
        """
        sources = {"share": self.shares[level], INCIDENCE: self.incidence, PREVALENCE: self.prevalences[level]}
        if quantity in sources:
            return sources[quantity]
        with np.errstate(divide="ignore", invalid="ignore"):
            own = self.shares[level] / self.prevalences[level]
            if quantity == "risk":
                return own * self.incidence
            if not level:
                return np.where(np.isnan(own), np.nan, AGAINST_REFERENCE[quantity])
            reference = self.shares[0] / self.prevalences[0]
            if quantity == "relative_risk":
                return own / reference
            if quantity == "risk_difference":
                return (own - reference) * self.incidence
            return self.shares[level] - self.prevalences[level] * reference

    def impossible(self) -> NDArray[np.bool_]:
        """Where any risk, as a proportion, is finite and exceeds 1, so that the three sources cannot all hold."""
        risks = (self("risk", level) for level in range(len(self.shares)))
        return np.asarray(np.any([(risk > 1) & np.isfinite(risk) for risk in risks], axis=0))
