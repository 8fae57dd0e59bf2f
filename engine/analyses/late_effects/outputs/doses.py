"""Dose-response: a link's rate ratio in each band of dose, and a test for trend."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.causes import band_names
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.model.person_time import Outcome
from obverse.engine.analyses.late_effects.model.selection import Link
from obverse.engine.analyses.late_effects.outputs.links import (
    Links,
    on_a_log_axis,
    p_bound,
    p_in_words,
    ratio_with_limits,
)
from obverse.engine.base.wording import SMALLEST_P
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.phrases import Label
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import Part, in_order
from obverse.engine.stats.rate_tests.comparisons import score_test
from obverse.engine.stats.rate_tests.estimates import Strata

MOST_DRAWN, MOST_QUOTED = 6, 3
RATIO = ("rate_ratio", "lower", "upper")
UNEXPOSED = "Unexposed"


def _bands(every: Links, link: Link, name: str, registry_counts: RegistryCounts) -> pd.DataFrame:
    """A row for each band with any time, given the outcome's other causes. Unknown doses are left out."""
    prepared, ledger, followed = every.prepared, registry_counts.ledger, registry_counts.followed
    doses = prepared.exposed.doses[link.cause]
    given = [cause for cause in link.given if prepared.exposed.doses.get(cause) is not doses]
    outcome = every.adjusted.outcome(link.code, given, link.held, doses.reaching, without=doses.unknown)
    at_risk = Outcome(every.adjusted.by((), (), doses.reaching), link.code, every=True, without=doses.unknown)
    years = -np.diff(at_risk.time.sum(axis=0), append=0) / YEAR
    # Each band is those who have reached it, less those who have reached the next.
    columns = [0, *range(1 + len(given), 1 + len(given) + len(doses.reaching))]
    events, days = (-np.diff(own[:, columns], append=0) for own in outcome.tally(range(len(given))))
    band_of = np.sum([own.since_of(outcome.cases) < outcome.days for own in doses.reaching], axis=0)
    cases, bands = followed.take(outcome.cases).tally(band_of, len(columns)), np.flatnonzero(years > 0)
    events *= [ledger.ratio(entry) for entry in cases]
    reference = next((band for band in bands if events[:, band].any()), bands[0]) if bands[0] else 0
    sizes = -np.diff([prepared.people.survivors, *(len(own.who) for own in doses.reaching)], append=0)
    sizes[0] -= len(doses.unknown)
    labels, rows = [UNEXPOSED, *band_names(doses.cuts)], []
    trend = max(score_test(events[:, 1:], days[:, 1:], np.array(doses.typical)), SMALLEST_P)
    for band in bands:
        both = (np.column_stack([own[:, band] + own[:, reference], own[:, band]]) for own in (events, days))
        ratio = (
            (1.0, np.nan, np.nan)
            if band == reference
            else Strata.of(*both).rate_ratio().with_limits(prepared.settings.level)
        )
        rows.append(
            {
                "link": name,
                "dose": labels[band],
                "cases": ledger.values[cases[band]],
                "years": years[band],
            }
            | dict(zip(RATIO, ratio, strict=True))
            | {
                "p_trend": trend,
                "named": (*registry_counts.pair(link.cause, link.code).label, followed.at_least(sizes[band])),
                "own": (cases[band],),
                "both": (cases[band], cases[reference]),
                "exposed": tuple(cases[1:]),
            }
        )
    return pd.DataFrame(rows)


def doses_part(every: Links, links: Sequence[Link], registry_counts: RegistryCounts) -> Part:
    """Of those links whose exposure has doses."""
    dosed = [link for link in links if link.cause in every.prepared.exposed.doses]
    if not dosed:
        return Part()
    names, level = every.names(dosed, 200), every.prepared.settings.level
    bands = (_bands(every, link, name, registry_counts) for link, name in zip(dosed, names, strict=True))
    frame = in_order(pd.concat(bands, ignore_index=True), "link")
    named, own, both, exposed = (frame.pop(name).tolist() for name in ("named", "own", "both", "exposed"))
    columns = (
        Column("link", "Link", Kind.LABEL, named),
        Column("dose", "Dose", Kind.LABEL),
        Column("cases", "Cases", Kind.COUNT, own),
        Column("years", "Person-years", Kind.AVERAGE, named),
        Column("rate_ratio", "Rate ratio", Kind.RATIO, both),
        Column("lower", f"Lower {level * 100:g}%", Kind.RATIO, both),
        Column("upper", f"Upper {level * 100:g}%", Kind.RATIO, both),
        Column("p_trend", "p for trend", Kind.DERIVED, exposed, [p_bound(p) for p in frame["p_trend"]]),
    )
    caption = (
        "Mantel-Haenszel rate ratios against the band whose ratio is 1, adjusted as the link is. The test for trend "
        "is among the exposed alone."
    )
    table = Table("doses", "Dose-response", frame, columns, in_report=True, caption=caption)
    chart = Chart(
        "doses",
        table.title,
        "dose_curves",
        Axis("dose", "Cumulative dose"),
        Axis("rate_ratio", "Rate ratio", log=True),
        "interval",
        lower="lower",
        upper="upper",
        where={"link": tuple(names[:MOST_DRAWN])},
        panels=("link",),
        own_axes=True,
        details=("cases", "p_trend"),
        reference=1,
        caption=caption,
    )
    findings = [
        Statement.of(
            "For {link}, the rate ratio at a dose of {dose} is {ratio}; among the exposed, p for trend {p}.",
            link=Cell("doses", row, "link", lambda name: Label(name.partition(". ")[2])),
            dose=Cell("doses", row, "dose", str),
            ratio=Cell("doses", row, RATIO, ratio_with_limits),
            p=Cell("doses", row, "p_trend", p_in_words),
        )
        for row in frame.drop_duplicates("link", keep="last").dropna().query("rate_ratio > 0").index[:MOST_QUOTED]
    ]
    drawn = replace(table, name="dose_curves", frame=on_a_log_axis(frame, RATIO), plot_only=True, in_report=False)
    return Part([table, drawn], [chart], findings)
