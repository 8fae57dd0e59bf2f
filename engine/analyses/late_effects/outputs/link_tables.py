"""The links as tables and a forest plot, and the causes that were explained away."""

from dataclasses import replace

import pandas as pd

from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.outputs.graph import graph_part
from obverse.engine.analyses.late_effects.outputs.links import DIFFERENCE, PER, RETESTS, Links, p_value
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part, in_order
from obverse.engine.stats.survival.curves import FEWEST_EVENTS

IN_A_FOREST, MOST_FORESTS, WITH_CURVES = 25, 4, 4


def links_part(links: Links, registry_counts: RegistryCounts) -> Part:
    pairs, level = [registry_counts.pair(link.cause, link.code) for link in links.all], links.prepared.settings.level
    for pair in pairs:
        registry_counts.ledger.least[pair.exposed_cases] = max(links.prepared.settings.search.fewest_events, 1)
    label, split = [pair.label for pair in pairs], [pair.split for pair in pairs]

    def derived(name: str, title: str) -> Column:
        return Column(name, title, Kind.DERIVED, split)

    def naming(name: str, title: str) -> Column:
        causes = [getattr(link, name) for link in links.all]
        return Column(name, title, Kind.DERIVED, [tuple(map(registry_counts.exposed, own)) for own in causes])

    columns = (
        Column("exposure", "Exposure", Kind.LABEL, label),
        Column("code", "Code", Kind.LABEL),
        Column("title", "Title", Kind.LABEL),
        Column("status", "Status", Kind.LABEL),
        Column("observed", "Exposed cases", Kind.COUNT, split),
        derived("expected", "Expected"),
        derived("rate_difference", "Extra cases per person-year"),
        derived("lower", f"Lower {level * 100:g}%"),
        derived("upper", f"Upper {level * 100:g}%"),
        derived("p", "p"),
        derived("q", "q"),
        Column("cases", "All cases", Kind.COUNT, [(pair.cases, *pair.split) for pair in pairs]),
        derived("exposed_years", "Exposed person-years"),
        naming("alternatives", "Or else"),
        naming("given", "Tested given"),
        Column("search", "Search", Kind.POOLED),
        *(Column(name, title, Kind.POOLED) for name, title in RETESTS.items()),
        Column("grade", "Grade", Kind.POOLED),
        # A reviewer's words may quote the counts.
        derived("review", "Reviewer's note"),
    )
    frame = pd.DataFrame(map(links.row, links.all), columns=[column.name for column in columns])
    table = Table("links", "Links", frame, columns)
    if not links.all:
        return Part([table])
    # A curve's panel is named after its link, so it must be a link whose name can leave.
    least = FEWEST_EVENTS if links.prepared.restricted else 0
    sizes = registry_counts.ledger.values
    named = [
        (link, pair)
        for link, pair in zip(links.all, pairs, strict=True)
        if min(sizes[one] for one in pair.label) >= least
    ]
    drawn = [link for link, pair in sorted(named, key=lambda own: any(0 < sizes[one] < least for one in own[1].split))]
    return Part.join(
        [
            Part(
                [
                    table,
                    _in_brief(links, table),
                    links.rates(links.all, registry_counts),
                    _explained(links, registry_counts),
                ]
            ),
            graph_part(links, registry_counts),
            _forests(links, table),
            links.figures(sorted(drawn[:WITH_CURVES], key=links.all.index), registry_counts) if drawn else Part(),
        ]
    )


def _in_brief(links: Links, table: Table) -> Table:
    """Narrow enough for a page."""
    whole, columns = table.frame, {column.name: column for column in table.columns}
    outcomes = whole[list(RETESTS)]
    frame = whole.assign(
        link=[
            f"{name} (alternative)" if one.alternatives else name
            for name, one in zip(links.names(links.all, 90), links.all, strict=True)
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
        *(columns[name] for name in ("observed", "expected")),
        replace(columns["rate_difference"], title=f"Extra per {PER:,}"),
        *(columns[name] for name in ("lower", "upper", "p")),
        Column("checks", "Checks held", Kind.POOLED),
        columns["grade"],
    )
    caption = f"Rate differences are per {PER:,} person-years."
    frame = frame[[column.name for column in shown]]
    return Table("links_in_brief", "Links, in brief", frame, shown, in_report=True, caption=caption)


def _explained(links: Links, registry_counts: RegistryCounts) -> Table:
    prepared, rejected = links.prepared, sorted(links.found.rejected, key=lambda one: (one.code, one.log_p, one.cause))
    pairs = [registry_counts.pair(one.cause, one.code) for one in rejected]
    named = [
        (*pair.label, *map(registry_counts.exposed, one.explained_by))
        for pair, one in zip(pairs, rejected, strict=True)
    ]
    columns = (
        Column("exposure", "Exposure", Kind.LABEL, named),
        Column("code", "Code", Kind.LABEL),
        Column("explained_by", "Explained by", Kind.LABEL),
        Column("p_alone", "p alone", Kind.DERIVED, [pair.split for pair in pairs]),
        Column("p_given", "p given those", Kind.DERIVED, [pair.split for pair in pairs]),
    )
    rows = [
        (
            prepared.cause_name(one.cause),
            prepared.records.codes[one.code],
            links.causes(one.explained_by),
            *map(p_value, (one.log_p, one.log_p_given)),
        )
        for one in rejected
    ]
    caption = "A rejected exposure may only overlap another, so this does not show that it is safe."
    frame = pd.DataFrame(rows, columns=[column.name for column in columns])
    return Table("explained_away", "Exposures explained away", frame, columns, caption=caption)


def _forests(links: Links, table: Table) -> Part:
    shown, columns = links.all[: IN_A_FOREST * MOST_FORESTS], {column.name: column for column in table.columns}
    pages = [str(place // IN_A_FOREST + 1) for place in range(len(shown))]
    frame = table.frame.head(len(shown)).assign(link=links.names(shown, 48), page=pages)
    frame = in_order(frame.assign(alternative=frame["status"] == "alternative"), "link")
    kept = [replace(columns["exposure"], name="link", title="Link"), Column("page", "Page", Kind.LABEL)]
    kept += [columns[name] for name in ("rate_difference", "lower", "upper", "observed", "expected", "p")]
    kept = [replace(column, counts=column.counts and column.counts[: len(shown)]) for column in kept]
    kind = "credible" if links.prepared.published else "confidence"
    charts = [
        Chart(
            "forest" if page == "1" else f"forest_{page}",
            "Rate differences" if pages[-1] == "1" else f"Rate differences, page {page}",
            "forest",
            Axis("link", ""),
            Axis("rate_difference", DIFFERENCE, PER),
            "interval",
            lower="lower",
            upper="upper",
            where={"page": (page,)},
            horizontal=True,
            marked="alternative",
            marked_as="Has an alternative explanation",
            details=("observed", "expected", "p"),
            reference=0,
            caption=f"Exposed against unexposed survivors, with {links.prepared.settings.level * 100:g}% {kind} "
            "intervals. Links were chosen for being extreme, so the weaker ones are overstated.",
        )
        for page in dict.fromkeys(pages)
    ]
    frame = frame.assign(row=range(len(frame)))
    kept.append(Column("alternative", "Alternative", Kind.LABEL))
    return Part([Table("forest", "Rate differences", frame, tuple(kept), plot_only=True)], charts)
