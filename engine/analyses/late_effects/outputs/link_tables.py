"""The links as tables and a forest plot, and the causes that were explained away."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.outputs.doses import doses_part
from obverse.engine.analyses.late_effects.outputs.graph import graph_part
from obverse.engine.analyses.late_effects.outputs.link_curves import curves_part, rates_table
from obverse.engine.analyses.late_effects.outputs.links import (
    DIFFERENCE,
    PER,
    RATIO,
    RETESTS,
    Links,
    on_a_log_axis,
    p_bound,
    p_value,
)
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.ledger import PUBLIC, near
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part, in_order
from obverse.engine.stats.survival.curves import FEWEST_EVENTS

IN_A_FOREST, MOST_FORESTS, WITH_CURVES = 25, 4, 4


def links_part(links: Links, registry_counts: RegistryCounts) -> Part:
    pairs, level = [registry_counts.pair(link.cause, link.code) for link in links.all], links.prepared.settings.level
    for pair in pairs:
        registry_counts.ledger.least[pair.exposed_cases] = max(links.prepared.settings.search.fewest_events, 1)
    label, split = [pair.label for pair in pairs], [pair.split for pair in pairs]

    frame = pd.DataFrame(links.released_row(link, registry_counts) for link in links.all)
    # Few exposed cases would be most of an estimate, where few others only blur it.
    strength = [(pair.exposed_cases, *near((pair.other_cases,))) for pair in pairs]

    def estimate(name: str, title: str, bounds: list[float] | None = None) -> Column:
        return Column(name, title, Kind.POOLED, strength, bounds, limits=("lower", "upper"))

    def ratio(name: str, title: str, bounds: list[float] | None = None) -> Column:
        return Column(name, title, Kind.POOLED, strength, bounds, limits=RATIO[1:])

    def p_column(name: str) -> Column:
        return Column(name, name, Kind.DERIVED, split, [p_bound(p) for p in frame.get(name, ())])

    def naming(name: str, title: str) -> Column:
        sizes = [[len(links.prepared.exposed.who(cause)) for cause in getattr(link, name)] for link in links.all]
        guards = [tuple(map(registry_counts.followed.at_least, own)) or PUBLIC for own in sizes]
        return Column(name, title, Kind.RATIO, guards)

    columns = (
        Column("exposure", "Exposure", Kind.LABEL, label),
        Column("code", "Code", Kind.LABEL),
        Column("title", "Title", Kind.LABEL),
        Column("status", "Status", Kind.LABEL),
        Column("observed", "Exposed cases", Kind.COUNT, [(pair.exposed_cases,) for pair in pairs]),
        Column("expected", "Expected", Kind.RATIO, [(pair.cases,) for pair in pairs]),
        ratio(RATIO[0], "Rate ratio"),
        ratio(RATIO[1], f"Ratio's lower {level * 100:g}%", [_rounded_down(limit) for limit in frame.get(RATIO[1], ())]),
        ratio(RATIO[2], f"Ratio's upper {level * 100:g}%"),
        estimate("rate_difference", "Extra cases per person-year"),
        estimate("lower", f"Lower {level * 100:g}%", [_rounded_down(limit) for limit in frame.get("lower", ())]),
        estimate("upper", f"Upper {level * 100:g}%"),
        p_column("p"),
        p_column("q"),
        Column("cases", "All cases", Kind.COUNT, [(pair.cases,) for pair in pairs]),
        Column("exposed_years", "Exposed person-years", Kind.AVERAGE, [(one.exposed, *one.split) for one in pairs]),
        naming("alternatives", "Or else"),
        naming("given", "Tested given"),
        Column("kind", "Kind of cause", Kind.PUBLIC),
        Column("search", "Search", Kind.PUBLIC),
        *(Column(name, title, Kind.PUBLIC) for name, title in RETESTS.items()),
        Column("grade", "Grade", Kind.PUBLIC),
        # A reviewer's words may quote the counts.
        Column("review", "Reviewer's note", Kind.DERIVED, [(pair.cases, *pair.split) for pair in pairs]),
    )
    frame = pd.DataFrame(frame, columns=[column.name for column in columns])
    table = Table("links", "Links", frame, columns)
    if not links.all:
        return Part([table, *([_explained(links, registry_counts)] if links.found.rejected else [])])
    # A curve's panel is named after its link, so it must be a link whose name can leave.
    least = FEWEST_EVENTS if links.prepared.restricted else 0
    sizes = registry_counts.ledger.true
    drawn = [
        link for link, pair in zip(links.all, pairs, strict=True) if min(sizes[one] for one in pair.label) >= least
    ]
    if links.prepared.restricted:
        drawn.sort(key=lambda link: (p_bound(p_value(link.log_p)), links.name(link)))
    return Part.join(
        [
            Part(
                [
                    table,
                    _in_brief(links, table),
                    rates_table(links, links.all, registry_counts),
                    _explained(links, registry_counts),
                ]
            ),
            graph_part(links, registry_counts),
            _forests(links, table),
            doses_part(links, links.all, registry_counts),
            curves_part(links, sorted(drawn[:WITH_CURVES], key=links.all.index), registry_counts) if drawn else Part(),
        ]
    )


def _rounded_down(limit: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    if not math.isfinite(limit) or limit == 0:
        return limit
    power = math.floor(math.log10(abs(limit)))
    return max(step for first in (-10, -5, -2, -1, 1, 2, 5) if (step := float(f"{first}e{power}")) <= limit)


def _in_brief(links: Links, table: Table) -> Table:
    """Narrow enough for a page."""
    whole, columns = table.frame, {column.name: column for column in table.columns}
    outcomes = whole[list(RETESTS)]
    frame = whole.assign(
        link=[
            f"{name} (alternative)" if one.alternatives else name
            for name, one in zip(links.names(links.all, 200), links.all, strict=True)
        ],
        checks=[
            f"{held} of {tried}"
            for held, tried in zip(
                (outcomes == "holds").sum(axis=1), (outcomes != "not possible").sum(axis=1), strict=True
            )
        ],
        **{name: PER * whole[name] for name in ("rate_difference", "lower", "upper")},
    )
    shown = (
        replace(columns["exposure"], name="link", title="Link"),
        *(columns[name] for name in ("observed", "rate_ratio")),
        replace(columns[RATIO[1]], title="From"),
        replace(columns[RATIO[2]], title="To"),
        replace(columns["rate_difference"], title=f"Extra per {PER:,}"),
        replace(columns["lower"], title="From", instead=[_rounded_down(limit) for limit in frame["lower"]]),
        replace(columns["upper"], title="To"),
        columns["p"],
        Column("checks", "Checks held", Kind.PUBLIC),
        columns["grade"],
    )
    caption = f"Rate differences are per {PER:,} person-years. Limits are at {links.prepared.settings.level * 100:g}%."
    frame = frame[[column.name for column in shown]]
    return Table("links_in_brief", "Links, in brief", frame, shown, in_report=True, caption=caption)


def _explained(links: Links, registry_counts: RegistryCounts) -> Table:
    prepared, rejected = links.prepared, sorted(links.found.rejected, key=lambda one: (one.code, one.cause))
    at_least, survivors = registry_counts.followed.at_least, prepared.people.survivors
    cases = {code: np.count_nonzero(prepared.cases(code)[0] < survivors) for code in {one.code for one in rejected}}
    named = [
        (
            at_least(cases[one.code]),
            *(at_least(len(prepared.exposed.who(own))) for own in (one.cause, *one.explained_by)),
        )
        for one in rejected
    ]
    columns = (
        Column("exposure", "Exposure", Kind.LABEL, named),
        Column("code", "Code", Kind.LABEL),
        Column("explained_by", "Explained by", Kind.LABEL),
    )
    rows = [
        (
            prepared.cause_name(one.cause),
            prepared.records.codes[one.code],
            links.conditions(one.explained_by, one),
            *map(p_value, (one.log_p, one.log_p_given)),
        )
        for one in rejected
    ]
    caption = "A rejected exposure may only overlap another, so this does not show that it is safe."
    # Dozens of splits of one outcome's cases would single people out, so restricted p-values leave only as bounds.
    titles, split = {"p_alone": "p alone", "p_given": "p given those"}, [(at_least(1),)] * len(rejected)
    frame = pd.DataFrame(rows, columns=[*(column.name for column in columns), *titles])
    tests = (
        Column(name, title, Kind.DERIVED, split, list(map(p_bound, frame[name]))) for name, title in titles.items()
    )
    return Table("explained_away", "Exposures explained away", frame, (*columns, *tests), caption=caption)


def _forests(links: Links, table: Table) -> Part:
    shown, columns = links.all[: IN_A_FOREST * MOST_FORESTS], {column.name: column for column in table.columns}
    pages = [str(place // IN_A_FOREST + 1) for place in range(len(shown))]
    frame = table.frame.head(len(shown)).assign(link=links.names(shown, 120), page=pages)
    frame = in_order(frame.assign(alternative=frame["status"] == "alternative"), "link")
    kept = [replace(columns["exposure"], name="link", title="Link"), Column("page", "Page", Kind.LABEL)]
    kept += [columns[name] for name in (*RATIO, "rate_difference", "lower", "upper", "observed", "expected", "p")]
    kept = [
        replace(one, counts=one.counts and one.counts[: len(shown)], instead=one.instead and one.instead[: len(shown)])
        for one in kept
    ]
    level, kind = links.prepared.settings.level, "credible" if links.prepared.published else "confidence"
    measures = (
        ("forest", "Rate ratios", Axis("rate_ratio", "Rate ratio", log=True), RATIO[1:], "confidence"),
        ("differences", "Rate differences", Axis("rate_difference", DIFFERENCE, PER), ("lower", "upper"), kind),
    )
    charts = [
        Chart(
            name if page == "1" else f"{name}_{page}",
            title if pages[-1] == "1" else f"{title}, page {page}",
            "forest",
            Axis("link", ""),
            axis,
            "interval",
            lower=limits[0],
            upper=limits[1],
            where={"page": (page,)},
            horizontal=True,
            marked="alternative",
            marked_as="Has an alternative explanation",
            details=("observed", "p"),
            reference=int(axis.log),
            caption=f"Exposed against unexposed survivors, with {level * 100:g}% {kind} intervals. Links were chosen "
            "for being extreme, so the weaker ones are overstated.",
        )
        for name, title, axis, limits, kind in measures
        for page in dict.fromkeys(pages)
    ]
    frame = on_a_log_axis(frame, RATIO).assign(row=range(len(frame)))
    kept.append(Column("alternative", "Alternative", Kind.LABEL))
    return Part([Table("forest", "The links' sizes", frame, tuple(kept), plot_only=True)], charts)
