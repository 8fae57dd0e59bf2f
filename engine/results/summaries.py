"""From draws to medians and intervals, and the pieces that an analysis's result is put together from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from obverse.engine.base.arrays import Floats
from obverse.engine.results.chart import Chart
from obverse.engine.results.ledger import Counts
from obverse.engine.results.result import Check, Column, Kind, Notes, Result, Table
from obverse.engine.results.statements import Statement

MEDIAN, LOWER, UPPER = 0, 1, 2
LIMITS = ("median", "lower", "upper")


@dataclass(frozen=True)
class Part:
    """What one piece of an analysis adds to its result."""

    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    findings: Sequence[Statement] = ()
    checks: Sequence[Check] = ()

    @staticmethod
    def join(parts: "Sequence[Part]") -> "Part":
        return Part(*(tuple(one for part in parts for one in getattr(part, name)) for name in Part.__annotations__))

    @staticmethod
    def summary(**values: tuple[object, Kind, Counts]) -> "Part":
        """The row that leaves as summary.json. Each value comes with its kind, and the entries that it rests on."""
        columns = tuple(Column(name, name, kind, [counts]) for name, (_, kind, counts) in values.items())
        frame = pd.DataFrame([{name: value for name, (value, _, _) in values.items()}])
        return Part([Table("summary", "Summary", frame, columns)])

    def as_result(self, headline: Statement, notes: Sequence[Notes], **rest: Any) -> Result:
        frames = {table.name: table.frame for table in self.tables}

        def filled(statements: Iterable[Statement]) -> tuple[Statement, ...]:
            return tuple(statement.filled_from(frames) for statement in statements)

        return Result(
            headline=headline.filled_from(frames),
            tables=tuple(self.tables),
            charts=tuple(self.charts),
            findings=filled(self.findings),
            checks=tuple(replace(check, statement=check.statement.filled_from(frames)) for check in self.checks),
            notes=tuple(Notes(group.heading, filled(group.statements)) for group in notes),
            **{"draws": (), **rest},
        )


def central_interval(draws: Floats, level: float) -> Floats:
    """Row by median, lower and upper limit, skipping NaN. One sort is many times faster than `nanquantile`."""
    ordered = np.sort(draws, axis=1)
    last, gaps = np.full(len(ordered), ordered.shape[1] - 1), np.isnan(ordered[:, -1])
    last[gaps] = np.maximum(np.count_nonzero(~np.isnan(ordered[gaps]), axis=1) - 1, 0)
    position = np.outer(last, [0.5, (1 - level) / 2, (1 + level) / 2])
    below = np.take_along_axis(ordered, np.floor(position).astype(int), axis=1)
    above = np.take_along_axis(ordered, np.ceil(position).astype(int), axis=1)
    with np.errstate(invalid="ignore"):
        limits = below + (above - below) * (position % 1)
    return np.where(np.isfinite(limits), limits, np.nan)


def interval_columns(
    level: float, counts: Sequence[Counts], percent: bool = False, kind: Kind = Kind.POOLED
) -> tuple[Column, ...]:
    titles = {"median": "Median", "lower": f"Lower {level * 100:g}%", "upper": f"Upper {level * 100:g}%"}
    return tuple(
        Column(name, title, kind, counts, percent=percent, limits=("lower", "upper")) for name, title in titles.items()
    )


def in_order(frame: pd.DataFrame, *labels: str) -> pd.DataFrame:
    """With these columns' labels kept, in figures, in the order in which they first appear."""
    return frame.assign(**{name: pd.Categorical(frame[name], frame[name].unique()) for name in labels})


def together(counts: Iterable[Counts]) -> Counts:
    return tuple(dict.fromkeys(chain.from_iterable(counts)))
