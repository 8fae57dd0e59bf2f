"""Curves of real people as result tables: whole for the screen, and coarse for what may leave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from obverse.engine.base.arrays import Floats
from obverse.engine.results.chart import Chart
from obverse.engine.results.result import Column, Counts, Kind, Ledger, Table
from obverse.engine.results.summaries import in_order, interval_columns
from obverse.engine.stats.survival.curves import Curve

MOST_STEPS = 400


@dataclass(frozen=True)
class Observed:
    labels: Mapping[str, str]
    curve: Curve
    restricted: bool
    size: Counts
    """The ledger's entries for how many it starts with, which a value and its limits give away."""
    periods: Counts = ()
    """The ledger's entries for its events in successive periods, or for them all, if the result gives those."""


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
    ledger: Ledger,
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
        *interval_columns(level, [()] * len(steps), True),
    )
    tables = [Table(f"{name}_steps", f"{title}, step by step", steps, whole, plot_only=True)]
    if restricted:
        frames, behind = [], list[Counts]()
        for one in curves:
            known = np.cumsum([ledger.values[entry] for entry in one.periods]).tolist()
            coarse = one.curve.coarse(grid, known)
            entries = [ledger.enter(events, one.restricted) for events in coarse.events]
            if entries and one.periods:
                _tie(ledger, entries, one.periods)
            frames.append(rows(one, coarse))
            behind += [(*one.size, *entries[: last + 1]) for last in range(len(entries))]
        tables.append(Table(name, title, stacked(frames), (*labels, time, *interval_columns(level, behind, True))))
    return Shown(tuple(tables))


def _tie(ledger: Ledger, steps: Sequence[int], periods: Counts) -> None:
    """Both divide up the same events in order of time, so each is a sum of the pieces between all their ends."""
    ends = [np.cumsum([0, *(ledger.values[entry] for entry in entries)]) for entries in (steps, periods)]
    cuts = np.union1d(*ends)
    pieces = [ledger.enter(events, ledger.restricted[steps[0]]) for events in np.diff(cuts)]
    for entries, own in zip((steps, periods), ends, strict=True):
        for entry, (first, last) in zip(entries, pairwise(np.searchsorted(cuts, own)), strict=True):
            if first < last:
                ledger.equate(entry, pieces[first:last])


def _thinned(times: Floats) -> Floats:
    """No screen or page can show more steps than this."""
    return np.take(times, np.unique(np.linspace(0, len(times) - 1, MOST_STEPS).astype(int)))
