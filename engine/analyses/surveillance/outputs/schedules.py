"""The schedules with their measures, how the best differ from the others, and their figures."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from obverse.engine.analyses.surveillance.model.counts import CohortCounts
from obverse.engine.analyses.surveillance.model.planner import Planner
from obverse.engine.analyses.surveillance.settings import OPTIMAL
from obverse.engine.base.wording import counted, listed
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Cell, Column, Kind, Statement, Table
from obverse.engine.results.summaries import Part, in_order, interval_columns
from obverse.engine.stats.recurrence.model import KINDS

COHORT = Column("cohort", "Cohort", Kind.LABEL)
LATENCIES = {
    "alive": "Latency is the mean time for which a recurrence goes unfound while the patient lives.",
    "published": "Latency is as published: a missed recurrence counts until the horizon, even after death.",
    "onset_only": "Latency is counted as if nobody died after recurrence.",
}


def schedules_part(planner: Planner, counts: CohortCounts) -> Part:
    comparators, uncertain = planner.prepared.comparators, any(one.uncertain for one in planner.cohorts.values())
    rows = [
        (cohort, name, months)
        for cohort, optimal in planner.optimal.items()
        for name, months in [*((OPTIMAL, months) for months in optimal.values()), *comparators.items()]
    ]
    frame = pd.DataFrame(
        [(cohort, name, len(months), " ".join(map(str, months))) for cohort, name, months in rows],
        columns=["cohort", "schedule", "scans", "months"],
    )
    behind = [counts.schedules(cohort) for cohort, _, _ in rows]
    limits = np.array([planner.summarise(planner.draws(cohort, months)) for cohort, _, months in rows])
    columns = [COHORT, Column("schedule", "Schedule", Kind.LABEL, words={OPTIMAL: "best"})]
    columns += [Column(name, name.capitalize(), Kind.LABEL) for name in ("scans", "months")]
    for end, suffix in enumerate(("", "_lower", "_upper") if uncertain else ("",)):
        for index, (name, title) in enumerate(planner.measures.items()):
            frame[name + suffix] = limits[:, index, end]
            words = f"{title}, {suffix[1:]} limit" if end else title
            columns.append(Column(name + suffix, words, Kind.DERIVED, behind, percent=name == "sensitivity"))
    frame = in_order(frame, "cohort", "schedule")
    table = Table("schedules", "Schedules", frame, tuple(columns), caption=_caption(planner))
    printed = replace(
        table,
        name="schedules_brief",
        columns=table.columns[: 4 + len(planner.measures)],
        in_report=True,
        plot_only=True,
    )
    names = [f"{'best' if name == OPTIMAL else name}, {counted(len(months), 'scan')}" for _, name, months in rows]
    tiles = in_order(frame.assign(column=names), "column")
    heat = Table(
        "heat_map", "Latency by cohort and schedule", tiles, (Column("column", "Schedule", Kind.LABEL), *columns), True
    )
    differences, findings = _differences(planner, counts)
    timeline, timeline_chart = _timeline(planner, counts)
    return Part(
        [table, printed, heat, *differences, *timeline], [timeline_chart, *_charts(planner, uncertain)], findings
    )


def _caption(planner: Planner) -> str:
    settings = planner.prepared.settings
    caption = LATENCIES[settings.latency]
    if settings.false_positives == "published":
        caption += " False positives are as published."
    return caption


def headline(planner: Planner, frame: pd.DataFrame) -> Statement:
    """About the first cohort, with as many scans as the first schedule that it is compared with."""
    cohort, comparators = next(iter(planner.cohorts)), planner.prepared.comparators
    scans = _like_for_like(planner, cohort, next(iter(comparators.values()), None))
    row = int(frame.index[(frame["cohort"] == cohort) & (frame["schedule"] == OPTIMAL) & (frame["scans"] == scans)][0])

    def spoken(own: pd.Series) -> str:
        known = "latency_lower" in own and pd.notna(own["latency_lower"])
        digits = 2 if known else 1
        limits = f" ({own['latency_lower']:.{digits}f} to {own['latency_upper']:.{digits}f})" if known else ""
        return f"{own['latency']:.{digits}f} months{limits}, with {own['sensitivity']:.0%} of recurrences found"

    months = planner.optimal[cohort][scans]
    text = (
        f"For {cohort}, the schedule of {counted(scans, 'scan')} that finds recurrences soonest is "
        f"{'months' if scans > 1 else 'month'} {listed(months, 24)}: the mean latency is {spoken(frame.iloc[row])}."
    )
    if comparators:
        name = next(iter(comparators))
        other = frame[(frame["cohort"] == cohort) & (frame["schedule"] == name)].iloc[0]
        text += f" With the {name} schedule it is {spoken(other)}."
    return Statement(text, (Cell("schedules", row, "latency"),))


def _like_for_like(planner: Planner, cohort: str, months: tuple[int, ...] | None) -> int:
    counts = planner.optimal[cohort]
    return max(counts) if months is None else min(counts, key=lambda count: abs(count - len(months)))


def _differences(planner: Planner, counts: CohortCounts) -> tuple[list[Table], list[Statement]]:
    """Draw by draw, since both schedules face the same risks."""
    rows: list[tuple[Any, ...]] = []
    findings = []
    for cohort, optimal in planner.optimal.items():
        for name, months in planner.prepared.comparators.items():
            scans, theirs = _like_for_like(planner, cohort, months), planner.draws(cohort, months)
            limits = planner.summarise(planner.draws(cohort, optimal[scans]) - theirs)
            enough = [
                count for count, own in optimal.items() if planner.draws(cohort, own)[0].mean() <= theirs[0].mean()
            ]
            (change, lower, upper), found = limits[0], 100 * limits[1, 0]
            interval = f" ({lower:+.2f} to {upper:+.2f})" if np.isfinite(lower) else ""
            fewer = (
                f" The best {counted(enough[0], 'scan')} already match its latency."
                if enough and enough[0] < len(months)
                else ""
            )
            text = (
                f"For {cohort}, the best {counted(scans, 'scan')} change latency by {change:+.2f} months{interval} "
                "against "
                f"the {name} schedule, and the share of recurrences found by {found:+.1f} points.{fewer}"
            )
            findings.append(Statement(text, (Cell("differences", len(rows), "median"),)))
            rows += [
                (cohort, name, scans, measure, *own) for measure, own in zip(planner.measures, limits, strict=True)
            ]
    if not rows:
        return [], []
    titles = {"against": "Against", "scans": "Scans in the best", "measure": "Difference in"}
    frame = pd.DataFrame(rows, columns=["cohort", *titles, "median", "lower", "upper"])
    columns = (
        COHORT,
        *(
            Column(name, title, Kind.LABEL, words=planner.measures if name == "measure" else {})
            for name, title in titles.items()
        ),
        *interval_columns(planner.prepared.settings.level, [counts.schedules(row[0]) for row in rows]),
    )
    return [Table("differences", "How the best schedules differ from the others", frame, columns)], findings


def _timeline(planner: Planner, counts: CohortCounts) -> tuple[list[Table], Chart]:
    clock, comparators = planner.prepared.clock, planner.prepared.comparators
    onsets, scans = [], []
    for cohort, fitted in planner.cohorts.items():
        density = np.median(fitted.course.onset, axis=0)[:, clock.active]
        onsets += [
            (cohort, f"{kind.capitalize()} recurrence", month, value, 0.0)
            for kind, own in zip(KINDS, density, strict=True)
            for month, value in zip(clock.months[clock.active], own, strict=True)
        ]
        best = planner.optimal[cohort][_like_for_like(planner, cohort, next(iter(comparators.values()), None))]
        for lane, (name, months) in enumerate([(f"best {len(best)} scans", best), *comparators.items()], 1):
            scans += [(cohort, name[:1].upper() + name[1:], month, -0.13 * lane * density.max()) for month in months]
    series, month = Column("series", "Series", Kind.LABEL), Column("month", "Month", Kind.LABEL)
    tables = []
    for name, rows, values in (("onsets", onsets, ["chance", "floor"]), ("timeline", scans, ["chance"])):
        frame = in_order(pd.DataFrame(rows, columns=["cohort", "series", "month", *values]), "cohort", "series")
        behind = [counts.model(row[0]) for row in rows]
        columns = (COHORT, series, month, *(Column(value, "Monthly risk", Kind.DERIVED, behind) for value in values))
        tables.append(Table(name, "Scans and recurrences", frame, columns, plot_only=True))
    x = Axis("month", "Months after treatment", limits=(0, clock.horizon))
    y = Axis("chance", "Patients recurring in the month (%)", 100, lanes=True)
    lanes = Chart("lanes", "", "timeline", x, y, "interval", series="series", panels=("cohort",))
    caption = "Each row of points is a schedule."
    if len(planner.cohorts) > 1:
        caption += " Each panel has its own scale."
    return tables, Chart(
        "timeline",
        "When to scan, and when recurrences begin",
        "onsets",
        x,
        y,
        "line",
        lower="floor",
        upper="chance",
        series="series",
        panels=("cohort",),
        own_axes=True,
        overlays=(lanes,),
        caption=caption,
    )


def _charts(planner: Planner, uncertain: bool) -> list[Chart]:
    level = planner.prepared.settings.level
    bands = f" Bands are {level * 100:g}% credible intervals, where there are data." if uncertain else ""

    def by_scans(measure: str, title: str, y: Axis) -> Chart:
        return Chart(
            f"{measure}_by_scans",
            title,
            "schedules",
            Axis("scans", "Scans"),
            y,
            "band",
            lower=f"{measure}_lower" if uncertain else None,
            upper=f"{measure}_upper" if uncertain else None,
            series="schedule",
            panels=("cohort",),
            words={OPTIMAL: "Best schedule"},
            details=("months", "false_positives"),
            caption=_caption(planner) + bands,
        )

    latency = Axis("latency", "Mean latency (months)")
    return [
        by_scans("latency", "What each further scan gains", latency),
        by_scans(
            "sensitivity",
            "Recurrences found, by the number of scans",
            Axis("sensitivity", "Found by the horizon (%)", 100),
        ),
        Chart(
            "heat_map",
            "Mean latency in months, by cohort and schedule",
            "heat_map",
            Axis("cohort", ""),
            latency,
            "tile",
            series="column",
            details=("months", "sensitivity"),
            caption=_caption(planner),
        ),
    ]
