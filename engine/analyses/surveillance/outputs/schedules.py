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
from obverse.engine.results.phrases import Label
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import LIMITS, Part, in_order, interval_columns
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
    behind = [counts.model(cohort) for cohort, _, _ in rows]
    limits = np.array([planner.summarise(planner.draws(cohort, months)) for cohort, _, months in rows])
    columns = [COHORT, Column("schedule", "Schedule", Kind.LABEL, words={OPTIMAL: "best"})]
    columns += [Column(name, name.capitalize(), Kind.LABEL) for name in ("scans", "months")]
    for end, suffix in enumerate(("", "_lower", "_upper") if uncertain else ("",)):
        for index, (name, title) in enumerate(planner.measures.items()):
            frame[name + suffix] = limits[:, index, end]
            words = f"{title}, {suffix[1:]} limit" if end else title
            ends = (f"{name}_lower", f"{name}_upper")
            columns.append(
                Column(name + suffix, words, Kind.POOLED, behind, percent=name == "sensitivity", limits=ends)
            )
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

    def spoken(latency: float, sensitivity: float, lower: float = np.nan, upper: float = np.nan) -> str:
        digits = 1 if np.isnan(lower) else 2
        limits = "" if np.isnan(lower) else f" ({lower:.2f} to {upper:.2f})"
        return f"{latency:.{digits}f} months{limits}, with {sensitivity:.0%} of recurrences found"

    quoted = tuple(name for name in ("latency", "sensitivity", "latency_lower", "latency_upper") if name in frame)
    name = next(iter(comparators), "")
    other = int(((frame["cohort"] == cohort) & (frame["schedule"] == (name or OPTIMAL))).argmax())
    return Statement.of(
        "For {cohort}, the schedule of {scans} that finds recurrences soonest is {months}: the mean latency is {best}."
        + (" With the {name} schedule it is {other}." if name else ""),
        cohort=Label(cohort),
        scans=counted(scans, "scan"),
        months=f"{'months' if scans > 1 else 'month'} {listed(planner.optimal[cohort][scans], 24)}",
        best=Cell("schedules", row, quoted, spoken),
        name=Label(name),
        other=Cell("schedules", other, quoted, spoken),
    )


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
            fewer = (
                f" The best {counted(enough[0], 'scan')} already match its latency."
                if enough and enough[0] < len(months)
                else ""
            )
            statement = Statement.of(
                "For {cohort}, the best {scans} change latency by {change} against the {name} schedule, and the share "
                "of recurrences found by {found} points.{fewer}",
                cohort=Label(cohort),
                scans=counted(scans, "scan"),
                change=Cell("differences", len(rows), LIMITS, _change_in_words),
                name=Label(name),
                found=Cell("differences", len(rows) + 1, "median", lambda share: f"{100 * share:+.1f}"),
                fewer=fewer,
            )
            findings.append(statement)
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
        *interval_columns(planner.prepared.settings.level, [counts.model(row[0]) for row in rows]),
    )
    return [Table("differences", "How the best schedules differ from the others", frame, columns)], findings


def _change_in_words(change: float, lower: float, upper: float) -> str:
    return f"{change:+.2f} months" + (f" ({lower:+.2f} to {upper:+.2f})" if np.isfinite(lower) else "")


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
    tables, models = [], {cohort: counts.model(cohort) for cohort in planner.cohorts}
    for name, rows, values in (("onsets", onsets, ["chance", "floor"]), ("timeline", scans, ["chance"])):
        frame = in_order(pd.DataFrame(rows, columns=["cohort", "series", "month", *values]), "cohort", "series")
        behind = [models[row[0]] for row in rows]
        columns = (COHORT, series, month, *(Column(value, "Monthly risk", Kind.POOLED, behind) for value in values))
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
