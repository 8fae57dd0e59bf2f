"""Curves of real people as result tables: whole for the screen, and coarse for what may leave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from obverse.engine.base.arrays import Floats
from obverse.engine.results.chart import Chart
from obverse.engine.results.ledger import PUBLIC, Counts, People
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import in_order, interval_columns
from obverse.engine.stats.survival.curves import Curve

MOST_STEPS = 400


@dataclass(frozen=True)
class Observed:
    labels: Mapping[str, str]
    curve: Curve
    people: People | None
    """Those whom it follows; None if they were reconstructed from a published curve."""
    event_time: Floats
    """Each one's, or NaN."""
    periods: Counts = ()
    """The ledger's entries for its events in successive periods, or for them all, if the result gives those."""

    @property
    def restricted(self) -> bool:
        return self.people is not None and self.people.restricted


@dataclass(frozen=True)
class Shown:
    tables: tuple[Table, ...]

    def overlays(self, main: Chart) -> tuple[Chart, ...]:
        return tuple(
            replace(main, table=table.name, mark="step" if table.plot_only else "interval", overlays=())
            for table in self.tables
        )

    def chart(self, main: Chart) -> Chart:
        """A figure of these curves alone. It rests on the coarse table, so that it can leave without the whole one."""
        *over, base = self.overlays(main)
        return replace(base, overlays=tuple(over))


def observed_curves(
    name: str,
    title: str,
    curves: Sequence[Observed],
    labels: Sequence[Column],
    time: Column,
    grid: Floats,
    level: float,
) -> Shown:
    """Each step of a whole curve is somebody's event, so where the data are restricted it counts as a record."""
    if not curves:
        return Shown(())

    def rows(one: Observed, curve: Curve) -> pd.DataFrame:
        lower, upper = curve.limits(level)
        return pd.DataFrame(
            {**one.labels, time.name: curve.time, "median": curve.value, "lower": lower, "upper": upper}
        )

    def stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
        return in_order(pd.concat(frames, ignore_index=True), *(column.name for column in labels))

    steps = stacked([rows(one, one.curve.at(np.append(_thinned(one.curve.time), one.curve.end))) for one in curves])
    restricted = any(one.restricted for one in curves)
    whole = (
        *labels,
        replace(time, kind=Kind.RECORD) if restricted else time,
        *interval_columns(level, [PUBLIC] * len(steps), True, Kind.RATIO),
    )
    tables = [Table(f"{name}_steps", f"{title}, step by step", steps, whole, plot_only=True)]
    if restricted:
        coarse, behind = zip(*(_coarse(one, grid) for one in curves), strict=True)
        frame = stacked([rows(one, curve) for one, curve in zip(curves, coarse, strict=True)])
        values = interval_columns(level, [row for own in behind for row in own], True, Kind.RATIO)
        tables.append(Table(name, title, frame, (*labels, time, *values)))
    return Shown(tuple(tables))


def _coarse(one: Observed, grid: Floats) -> tuple[Curve, list[Counts]]:
    """With what each point gives away: its events so far and, through its limits, how many it starts with."""
    people = one.people
    if people is None or not people.restricted:
        curve = one.curve.coarse(grid)
        return curve, [PUBLIC] * len(curve.time)
    ledger, size = people.ledger, people.count()
    curve = one.curve.coarse(grid, np.cumsum([ledger.true[entry] for entry in one.periods]).tolist())
    if not one.curve.events.any():  # or else it would look withheld
        curve = one.curve.at(grid[grid <= one.curve.end][-1:])
    if not len(curve.time):
        return curve, []
    step = np.searchsorted(curve.time, np.nan_to_num(one.event_time, nan=np.inf))
    steps = people.tally(np.where(step < len(curve.time), step, -1), len(curve.time))
    so_far = [ledger.total(steps[: last + 1]) for last in range(len(steps))]
    scale = np.array([ledger.ratio(entry) for entry in so_far]) / ledger.ratio(size)
    if (scale != 1).any() or ledger.ratio(size) != 1:
        start = one.curve.value[0]
        value = (start + (curve.value - start) * scale).clip(0, 1)
        curve = replace(curve, value=value, se=curve.se * np.sqrt(scale / ledger.ratio(size)))
    return curve, [(size, entry) for entry in so_far]


def _thinned(times: Floats) -> Floats:
    """No screen or page can show more steps than this."""
    return np.take(times, np.unique(np.linspace(0, len(times) - 1, MOST_STEPS).astype(int)))
