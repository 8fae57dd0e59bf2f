"""A link's crude rates and curves, in exposed survivors, unexposed survivors and controls."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.model.selection import Link
from obverse.engine.analyses.late_effects.outputs.links import DIFFERENCE, PER, Links
from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.ledger import Counts
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part, in_order
from obverse.engine.results.survival_curves import Observed, observed_curves
from obverse.engine.stats.survival.curves import FEWEST_EVENTS, Curve, cumulative_incidence, poisson_limits

FEWEST_AT_RISK = 10


@dataclass(frozen=True)
class _Followed:
    """Some people's time in one group, in years since entry."""

    who: Mask
    start: Floats
    stop: Floats
    event: Mask
    died: Mask
    """Without the code."""


def _followed(every: Links, link: Link) -> dict[str, _Followed]:
    """Someone who is exposed after entry counts as unexposed until then."""
    prepared, people = every.prepared, every.prepared.people
    (cases, days), everyone = prepared.cases(link.code), np.arange(len(people))
    until, event = people.exit.copy(), np.zeros(len(people), bool)
    until[cases], event[cases] = days, True
    died = ~event & (False if people.died is None else people.died)
    since = prepared.exposed.members[link.cause].since_of(everyone).clip(people.entry, until)
    at_risk, survivor, found = ~np.isin(everyone, prepared.not_at_risk(link.code)), everyone < people.survivors, {}
    for name, among, start, stop in (
        ("Exposed survivors", survivor, since, until),
        ("Unexposed survivors", survivor, people.entry, since),
        ("Controls", ~survivor, people.entry, until),
    ):
        if (own := at_risk & among & (start < stop)).any():
            first, last = ((day - people.entry)[own] / YEAR for day in (start, stop))
            found[name] = _Followed(own, first, last, (event & (stop == until))[own], (died & (stop == until))[own])
    return found


def rates_table(every: Links, links: Sequence[Link], registry_counts: RegistryCounts) -> Table:
    """Compute crude incidence rates in exposed survivors, unexposed survivors and controls.

    Parameters
    ----------
    every : Links
    links : sequence of Link
        Some of them.
    registry_counts : RegistryCounts
        Where the counts behind each row are entered, for disclosure control.

    Returns
    -------
    Table
        For each link and group: cases, person-years, and the rate per 10,000 with exact Poisson limits.
    """
    rows, counts, labels, level = [], list[Counts](), list[Counts](), every.prepared.settings.level
    for link, name in zip(links, every.names(links, 200), strict=True):
        pair = registry_counts.pair(link.cause, link.code)
        for group, own in _followed(every, link).items():
            people, years = registry_counts.followed.take(own.who), own.stop - own.start
            counts.append((people.count(own.event), people.count()))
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


def curves_part(every: Links, links: Sequence[Link], registry_counts: RegistryCounts) -> Part:
    """Cumulative incidence, and the posterior of the rate difference, in a panel for each link."""
    curves, densities, labels, split = [], [], list[Counts](), list[Counts]()
    for link, name in zip(links, every.names(links, 200), strict=True):
        pair = registry_counts.pair(link.cause, link.code)
        for group, own in _followed(every, link).items():
            people, times = registry_counts.followed.take(own.who), np.where(own.event, own.stop, np.nan)
            labelled = {"link": name, "group": group}
            curves.append(Observed(labelled, _incidence(own), people, times, (people.count(own.event),)))
        differences, density = every.posterior(link).curve(120)
        densities.append(pd.DataFrame({"link": name, "difference": differences, "density": density / PER}))
        labels += [pair.label] * len(differences)
        split += [pair.split] * len(differences)
    by = Column("link", "Link", Kind.LABEL), Column("group", "Group", Kind.LABEL)
    years, level = Column("years", "Years since entry", Kind.LABEL), every.prepared.settings.level
    grid = np.arange(5.0, 125, 5)
    shown = observed_curves("incidence", "Cumulative incidence", curves, by, years, grid, level)
    caption = f"Unadjusted, with any recorded deaths as a competing event, while {FEWEST_AT_RISK} remain at risk."
    if every.prepared.restricted:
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


def _incidence(own: _Followed) -> Curve:
    """With a handful at risk, at either end, one event would make the curve leap."""
    few = min(FEWEST_AT_RISK, (len(own.stop) + 1) // 2)
    first, last = np.sort(own.start)[few - 1], np.sort(own.stop)[-few]
    within = (first < own.stop) & (own.stop <= last)
    return cumulative_incidence(
        own.stop.clip(max=last), own.event & within, own.died & within, own.start.clip(max=last)
    )
