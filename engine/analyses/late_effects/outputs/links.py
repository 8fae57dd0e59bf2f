"""The links that were found, each with its name and its size."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.model.person_time import FollowUp, Outcome
from obverse.engine.analyses.late_effects.model.search import SearchResult
from obverse.engine.analyses.late_effects.model.selection import Link, Rejected
from obverse.engine.base.arrays import Floats
from obverse.engine.base.wording import SMALLEST_P, figure, listed
from obverse.engine.stats.rate_tests.estimates import RateDifferencePosterior, RateRatio, Strata

PER = 10_000
RETEST_LIMIT = 0.001
TOO_WEAK = f"never below {RETEST_LIMIT:g}"
RETESTS = {
    "without_earlier": "Without those who had it before their cancer",
    "without_soon_after": "Without those who had it 0.5-5 years after",
    "without_outpatient": "Without outpatient records",
}
P_LIMITS = (1e-96, 1e-48, 1e-24, 1e-12, 1e-6, 1e-3, 0.05, 1.0)
RATIO = ("rate_ratio", "rate_ratio_lower", "rate_ratio_upper")
DIFFERENCE = f"Extra cases per {PER:,} person-years"


def p_value(log_p: float) -> float:
    return max(math.exp(log_p), SMALLEST_P)


def p_bound(p: float) -> float:
    """The next of a few limits above it, too far apart to tell a count."""
    return next((limit for limit in P_LIMITS if p <= limit), math.nan)


def p_in_words(p: float) -> str:
    return f"{'' if p <= SMALLEST_P else '= '}{figure(p, 2)}"


def ratio_with_limits(ratio: float, lower: float, upper: float) -> str:
    """Where only the exposed have cases, there is only a lower limit."""
    return (
        f"{figure(ratio)} ({figure(lower)} to {figure(upper)})" if math.isfinite(ratio) else f"at least {figure(lower)}"
    )


def _verdict(retested: float, at_first: float) -> str:
    if math.isnan(retested):
        return "not possible"
    if retested < math.log(RETEST_LIMIT):
        return "holds"
    return "fails" if at_first < math.log(RETEST_LIMIT) else TOO_WEAK


class Links:
    """Answers questions about each link. A link is asked for by its row in the table of links."""

    def __init__(self, prepared: Prepared, found: SearchResult) -> None:
        self.prepared, self.found, self.all = prepared, found, found.links
        self._crude, self.adjusted = FollowUp.of(prepared, False), FollowUp.of(prepared, not prepared.published)
        self.row = cache(self._row)

    def for_release(self, registry_counts: RegistryCounts) -> "Links":
        """Only those that can be named, in an order that tells no more than their released p-values do."""
        ledger, some = registry_counts.ledger, copy.copy(self)

        def rank(link: Link) -> tuple[float, str]:
            exact = ledger.are_exact(registry_counts.pair(link.cause, link.code).split)
            return p_value(link.log_p) if exact else p_bound(p_value(link.log_p)), self.name(link)

        nameable = (
            one for one in self.all if not ledger.are_small(registry_counts.pair(one.cause, one.code).label).any()
        )
        some.all = tuple(sorted(nameable, key=rank))
        return some

    def _tally(self, link: Link, follow_up: FollowUp, held: Sequence[int] = ()) -> tuple[Floats, Floats]:
        events, days = Outcome(follow_up.by([link.cause], held), link.code, every=True).tally()
        return events, days / YEAR

    def ratio(self, link: Link) -> RateRatio:
        """The Mantel-Haenszel rate ratio, within the strata of its test and given the outcome's other causes."""
        outcome = self.adjusted.outcome(link.code, [link.cause, *link.given], link.held)
        return Strata.of(*outcome.tally(range(1, len(link.given) + 1))).rate_ratio()

    def name(self, link: Link, most: int = 200) -> str:
        cause, outcome = self.prepared.cause_name(link.cause), self.prepared.outcome_name(link.code)
        cause = shortened(cause, max(most // 2, most - len(outcome)))
        return f"{cause} → {shortened(outcome, most - len(cause))}"

    def names(self, links: Sequence[Link], most: int) -> list[str]:
        """Numbered, so that two which are cut short stay apart."""
        return [f"{self.all.index(link) + 1}. {self.name(link, most)}" for link in links]

    def causes(self, causes: Sequence[int], last: str = "and") -> str:
        return listed(map(self.prepared.cause_name, causes), 12, last) if causes else ""

    def conditions(self, given: Sequence[int], of: Link | Rejected) -> str:
        """Some causes, and the factors within which it was tested."""
        names = [*map(self.prepared.cause_name, given), *(self.prepared.exposed.factors[one].name for one in of.held)]
        return listed(names, 12) if names else ""

    def posterior(self, link: Link) -> RateDifferencePosterior:
        """Compute the posterior of a link's crude rate difference (Holst et al. 2022).

        Parameters
        ----------
        link : Link
            One of `all`.

        Returns
        -------
        RateDifferencePosterior
            Exposed less unexposed survivors, in events per person-year, adjusted for nothing.
        """
        return RateDifferencePosterior(Strata.of(*self._tally(link, self._crude)))

    def _row(self, link: Link) -> dict[str, Any]:
        """Estimate a link's size. Only its rate ratio is conditioned on other exposures.

        Parameters
        ----------
        link : Link
            One of `all`.

        Returns
        -------
        dict of str to object
            Its row of the table of links. ``rate_difference`` is per person-year: the Mantel-Haenszel estimate with
            Wald limits or, by the published method, the posterior median with credible limits. ``expected`` shares
            each stratum's cases between exposed and unexposed by their person-time.
        """
        prepared, tail = self.prepared, (1 - self.prepared.settings.level) / 2
        events, years = self._tally(link, self.adjusted, link.held)
        if prepared.published:
            difference, lower, upper = self.posterior(link).quantiles([0.5, tail, 1 - tail])
        else:
            difference, error = Strata.of(events, years).mantel_haenszel()
            lower, upper = difference + error * special.ndtri(tail), difference - error * special.ndtri(tail)
        pair = prepared.exposed.names[link.cause], prepared.records.codes[link.code]
        return {
            "exposure": pair[0],
            "code": pair[1],
            "title": prepared.title(pair[1]),
            "status": "alternative" if link.alternatives else "direct",
            "observed": int(events[:, 1].sum()),
            "expected": float(events[:, 0] @ (years[:, 1] / np.maximum(years[:, 0], 0.25 / YEAR))),
            "rate_difference": difference,
            "lower": lower,
            "upper": upper,
            "p": p_value(link.log_p),
            "q": math.nan if prepared.published else p_value(link.log_q),
            "cases": int(events[:, 0].sum()),
            "exposed_years": years[:, 1].sum(),
            "alternatives": self.causes(link.alternatives, "or"),
            "given": self.conditions(link.given, link),
            "kind": prepared.exposed.kind(link.cause),
            **dict(zip(RATIO, self.ratio(link).with_limits(prepared.settings.level), strict=True)),
            "search": "approximate" if link.approximate else "exact",
            **{name: _verdict(log_p, link.log_p) for name, log_p in zip(RETESTS, link.retests, strict=True)},
            "grade": "",
            "review": "",
        }

    def released_row(self, link: Link, registry_counts: RegistryCounts) -> dict[str, Any]:
        """Its `row`, moved as far as the stand-ins for its cases move the crude rates."""
        row, ledger, pair = self.row(link), registry_counts.ledger, registry_counts.pair(link.cause, link.code)
        if ledger.stand_ins is None or ledger.are_exact(pair.split):
            return row
        everyone, exposed = self._tally(link, self._crude)[1].sum(axis=0)
        years = np.maximum([exposed, everyone - exposed], 1 / YEAR)
        cases, standing = np.take(ledger.true, pair.split), np.take(ledger.values, pair.split)
        noise = ledger.are_withheld(pair.split) * ledger.stand_ins.noise**2
        middle = row["rate_difference"] + (standing - cases) / years @ [1, -1]
        widening = np.sqrt((standing + noise) @ years**-2 / (cases @ years**-2))
        moved = {end: middle + widening * (row[end] - row["rate_difference"]) for end in ("lower", "upper")}
        if cases[1] or standing[1]:
            ratio = self.ratio(link)
            # Without unexposed cases, their stand-ins weigh as the exposed ones' strata would have them.
            each = ratio.unexposed / cases[1] if ratio.unexposed else ratio.events @ ratio.share / ratio.events.sum()
            sums = ratio.exposed * standing[0] / cases[0], each * standing[1]
            plain = ratio.spread / (ratio.exposed * ratio.unexposed * (1 / cases).sum()) if ratio.unexposed else 1
            spread = plain * ((standing + noise) / standing.clip(1) ** 2).sum() * sums[0] * sums[1]
            moved_ratio = replace(ratio, exposed=sums[0], unexposed=sums[1], spread=spread)
            moved |= dict(zip(RATIO, moved_ratio.with_limits(self.prepared.settings.level), strict=True))
        else:
            moved["rate_ratio_lower"] = row["rate_ratio_lower"] * standing[0] / cases[0]
        return row | moved | {"rate_difference": middle, "expected": row["expected"] * ledger.ratio(pair.cases)}

    def in_words(self, row: int) -> str:
        link, own = self.all[row], self.row(self.all[row])
        difference, lower, upper = (figure(PER * own[name]) for name in ("rate_difference", "lower", "upper"))
        adjusted = (
            "Neither is adjusted." if self.prepared.published else "Both allow for sex, age, era and time since entry."
        )
        text = (
            f"{self.name(link)}. {own['observed']:,} of {own['cases']:,} cases were exposed. The rate ratio is "
            f"{ratio_with_limits(*(own[name] for name in RATIO))}, with {difference} extra cases per {PER:,} "
            f"person-years ({lower} to {upper}). {adjusted}"
        )
        if link.alternatives:
            text += f" It could instead be {own['alternatives']}."
        if own["given"]:
            text += f" The ratio also allows for {own['given']}."
        return text


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1].rstrip(' ,')}…"


def on_a_log_axis(frame: pd.DataFrame, ratios: Sequence[str]) -> pd.DataFrame:
    """A ratio of 0 or infinity leaves only its other limit, which is drawn as a bound."""
    return frame.assign(**{name: frame[name].replace([0, np.inf], np.nan) for name in ratios})
