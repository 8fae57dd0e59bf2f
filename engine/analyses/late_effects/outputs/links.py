"""The links that were found, each with its size, its rates and its curves."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.model.person_time import Outcome, PersonTime
from obverse.engine.analyses.late_effects.model.search import Link, SearchResult
from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.wording import SMALLEST_P, figure, listed
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.ledger import Counts, Ledger
from obverse.engine.results.result import Column, Kind, Result, Table
from obverse.engine.results.summaries import Part, in_order
from obverse.engine.results.survival_curves import Observed, observed_curves
from obverse.engine.stats.rate_tests.estimates import RateDifferencePosterior, Strata
from obverse.engine.stats.survival.curves import FEWEST_EVENTS, cumulative_incidence, poisson_limits

PER = 10_000
RETEST_LIMIT = 0.001
TOO_WEAK = f"never below {RETEST_LIMIT:g}"
FEWEST_AT_RISK = 10
RETESTS = {
    "without_earlier": "Without those who had it before their cancer",
    "without_soon_after": "Without those who had it 0.5-5 years after",
    "without_outpatient": "Without outpatient records",
}
P_LIMITS = (1e-96, 1e-48, 1e-24, 1e-12, 1e-6, 1e-3, 0.05, 1.0)
GROUPS = ("Exposed survivors", "Unexposed survivors", "Controls")
DIFFERENCE = f"Extra cases per {PER:,} person-years"


def p_value(log_p: float) -> float:
    return max(math.exp(log_p), SMALLEST_P)


def p_bound(p: float) -> float:
    """The next of a few limits above it, too far apart to tell a count."""
    return next((limit for limit in P_LIMITS if p <= limit), math.nan)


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

    @cached_property
    def _crude(self) -> PersonTime:
        return PersonTime.of(self.prepared, stratified=False)

    @cached_property
    def _adjusted(self) -> PersonTime:
        return self._crude if self.prepared.published else PersonTime.of(self.prepared, stratified=True)

    def name(self, link: Link, most: int = 200) -> str:
        cause, outcome = self.prepared.cause_name(link.cause), self.prepared.outcome_name(link.code)
        cause = shortened(cause, max(most // 2, most - len(outcome)))
        return f"{cause} → {shortened(outcome, most - len(cause))}"

    def names(self, links: Sequence[Link], most: int) -> list[str]:
        """Numbered, so that two which are cut short stay apart."""
        return [f"{self.all.index(link) + 1}. {self.name(link, most)}" for link in links]

    def causes(self, causes: Sequence[int], last: str = "and") -> str:
        return listed(map(self.prepared.cause_name, causes), 12, last) if causes else ""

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
        events, days = Outcome(self._crude, link.code).tally()
        return RateDifferencePosterior(Strata.of(events[:, [0, link.cause + 1]], days[:, [0, link.cause + 1]] / YEAR))

    def row(self, link: Link) -> dict[str, Any]:
        """Estimate a link's size, without conditioning on other exposures.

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
        tally = Outcome(self._adjusted, link.code, every=True).tally()
        events, days = (own[:, [0, link.cause + 1]] for own in tally)
        if prepared.published:
            difference, lower, upper = self.posterior(link).quantiles([0.5, tail, 1 - tail])
        else:
            difference, error = Strata.of(events, days / YEAR).mantel_haenszel()
            lower, upper = difference + error * special.ndtri(tail), difference - error * special.ndtri(tail)
        pair = prepared.exposed.names[link.cause], prepared.records.codes[link.code]
        return {
            "exposure": pair[0],
            "code": pair[1],
            "title": prepared.title(link.code),
            "status": "alternative" if link.alternatives else "direct",
            "observed": int(events[:, 1].sum()),
            "expected": float(events[:, 0] @ (days[:, 1] / np.maximum(days[:, 0], 0.25))),
            "rate_difference": difference,
            "lower": lower,
            "upper": upper,
            "p": p_value(link.log_p),
            "q": math.nan if prepared.published else p_value(link.log_q),
            "cases": int(events[:, 0].sum()),
            "exposed_years": days[:, 1].sum() / YEAR,
            "alternatives": self.causes(link.alternatives, "or"),
            "given": self.causes(link.given),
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
        days = Outcome(self._crude, link.code).tally()[1].sum(axis=0)
        years = np.maximum([days[link.cause + 1], days[0] - days[link.cause + 1]], 1) / YEAR
        cases, standing = np.take(ledger.true, pair.split), np.take(ledger.values, pair.split)
        noise = ledger.are_withheld(pair.split) * ledger.stand_ins.noise**2
        middle = row["rate_difference"] + (standing - cases) / years @ [1, -1]
        widening = np.sqrt((standing + noise) @ years**-2 / (cases @ years**-2))
        moved = {end: middle + widening * (row[end] - row["rate_difference"]) for end in ("lower", "upper")}
        return row | moved | {"rate_difference": middle, "expected": row["expected"] * ledger.ratio(pair.cases)}

    def _followed(self, link: Link) -> dict[str, tuple[Mask, Floats, Mask, Mask]]:
        """For each group: who is in it, their years from entry, who got the code, and who died without it."""
        people, (cases, days) = self.prepared.people, self.prepared.cases(link.code)
        until, event = people.exit.copy(), np.zeros(len(people), bool)
        until[cases], event[cases] = days, True
        group = np.where(np.arange(len(people)) < people.survivors, 1, 2)
        group[self.prepared.exposed.who(link.cause)], group[self.prepared.not_at_risk(link.code)] = 0, -1
        died = ~event & (False if people.died is None else people.died)
        return {
            name: (own, (until - people.entry)[own] / YEAR, event[own], died[own])
            for place, name in enumerate(GROUPS)
            if (own := group == place).any()
        }

    def rates(self, links: Sequence[Link], registry_counts: RegistryCounts) -> Table:
        """Compute crude incidence rates in exposed survivors, unexposed survivors and controls.

        Parameters
        ----------
        links : sequence of Link
            Some of `all`.
        registry_counts : RegistryCounts
            Where the counts behind each row are entered, for disclosure control.

        Returns
        -------
        Table
            For each link and group: cases, person-years, and the rate per 10,000 with exact Poisson limits.
        """
        rows, counts, labels, level = [], list[Counts](), list[Counts](), self.prepared.settings.level
        for link, name in zip(links, self.names(links, 200), strict=True):
            pair = registry_counts.pair(link.cause, link.code)
            for group, (members, years, event, _) in self._followed(link).items():
                people = registry_counts.followed.take(members)
                counts.append((people.count(event), people.count()))
                cases = registry_counts.ledger.values[counts[-1][0]]
                rates = PER * np.array([cases, *poisson_limits(cases, level)]) / years.sum()
                rows.append((name, group, cases, years.sum(), *rates))
                labels.append(pair.label)
        columns = (
            Column("link", "Link", Kind.LABEL, labels),
            Column("group", "Group", Kind.LABEL),
            Column("cases", "Cases", Kind.COUNT, [own[:1] for own in counts]),
            Column("years", "Person-years", Kind.AVERAGE, counts),
            Column("rate", f"Rate per {PER:,}", Kind.RATIO, counts),
            Column("lower", f"Lower {level * 100:g}%", Kind.RATIO, counts),
            Column("upper", f"Upper {level * 100:g}%", Kind.RATIO, counts),
        )
        frame = pd.DataFrame(rows, columns=[column.name for column in columns])
        return Table("rates", "Rates in each group", frame, columns, caption="Crude rates, with exact limits.")

    def figures(self, links: Sequence[Link], registry_counts: RegistryCounts) -> Part:
        """Cumulative incidence, and the posterior of the rate difference, in a panel for each link."""
        curves, densities, labels, split = [], [], list[Counts](), list[Counts]()
        for link, name in zip(links, self.names(links, 200), strict=True):
            pair = registry_counts.pair(link.cause, link.code)
            for group, (members, followed, event, died) in self._followed(link).items():
                # With a handful left at risk, one event would make the curve leap.
                end = np.sort(followed)[-min(FEWEST_AT_RISK, (len(followed) + 1) // 2)]
                curve = cumulative_incidence(
                    followed.clip(max=end), event & (followed <= end), died & (followed <= end)
                )
                people, times = registry_counts.followed.take(members), np.where(event, followed, np.nan)
                curves.append(Observed({"link": name, "group": group}, curve, people, times, (people.count(event),)))
            differences, density = self.posterior(link).curve(120)
            densities.append(pd.DataFrame({"link": name, "difference": differences, "density": density / PER}))
            labels += [pair.label] * len(differences)
            split += [pair.split] * len(differences)
        by = Column("link", "Link", Kind.LABEL), Column("group", "Group", Kind.LABEL)
        years, level = Column("years", "Years since entry", Kind.LABEL), self.prepared.settings.level
        grid = np.arange(5.0, 125, 5)
        shown = observed_curves("incidence", "Cumulative incidence", curves, by, years, grid, level)
        caption = f"Unadjusted, with any recorded deaths as a competing event, while {FEWEST_AT_RISK} remain at risk."
        if self.prepared.restricted:
            caption += f" Exported points lie at least {FEWEST_EVENTS} events apart, so a group with fewer has none."
        incidence = Chart(
            "incidence",
            "Cumulative incidence",
            "",
            Axis("years", years.title, limits=(0, 5 * math.ceil(max(one.curve.end for one in curves) / 5))),
            Axis("median", "Have had the diagnosis (%)", 100),
            "step",
            lower="lower",
            upper="upper",
            series="group",
            panels=("link",),
            own_axes=True,
            caption=caption,
        )
        columns = (
            Column("link", "Link", Kind.LABEL, labels),
            # No rounding would leave a curve, so there is nothing in its place.
            Column("difference", "Rate difference", Kind.DERIVED, split, [math.nan] * len(split)),
            Column("density", "Density", Kind.DERIVED, split, [math.nan] * len(split)),
        )
        frame = in_order(pd.concat(densities, ignore_index=True), "link")
        posterior = Chart(
            "posterior",
            "Posterior of the crude rate difference",
            "posterior",
            Axis("difference", DIFFERENCE, PER),
            Axis("density", "Density"),
            "line",
            panels=("link",),
            own_axes=True,
            caption="The published posterior, which adjusts for nothing and credits each group with one more event.",
        )
        table = Table("posterior", posterior.title, frame, columns, plot_only=True)
        return Part([*shown.tables, table], [shown.chart(incidence), posterior])

    def in_words(self, row: int) -> str:
        link, own = self.all[row], self.row(self.all[row])
        difference, lower, upper = (figure(PER * own[name]) for name in ("rate_difference", "lower", "upper"))
        text = (
            f"{self.name(link)}. {own['observed']:,} of {own['cases']:,} cases were exposed, against "
            f"{figure(own['expected'])} expected: {difference} extra per {PER:,} person-years ({lower} to {upper}), "
            + ("unadjusted." if self.prepared.published else "adjusted for sex, age, era and time since entry.")
        )
        if link.alternatives:
            text += f" It could instead be {own['alternatives']}."
        if link.given:
            text += f" It stands beside {own['given']}."
        return text

    def detail(self, row: int) -> Result:
        """One link's rates and figures, whole: for the screen, and not for export."""
        registry_counts, links = RegistryCounts(self.prepared, Ledger()), [self.all[row]]
        part = self.figures(links, registry_counts)
        charts = [replace(chart.layers[-1], panels=(), own_axes=False, overlays=()) for chart in part.charts]
        return Result.of_tables([*part.tables, self.rates(links, registry_counts)], charts)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1].rstrip(' ,')}…"
