"""From draws to medians and intervals, and the pieces that an analysis's result is put together from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from obverse.engine.base.arrays import Floats
from obverse.engine.results.chart import Chart
from obverse.engine.results.result import Check, Column, Counts, Kind, Result, Statement, Table

MEDIAN, LOWER, UPPER = 0, 1, 2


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
    def summary(values: Mapping[str, object], **counted: int | Counts) -> "Part":
        """The row that leaves as summary.json.

        `counted` gives the ledger's entry for each value that counts people, or the entries that one derives from.
        """

        def column(name: str) -> Column:
            if isinstance(own := counted.get(name), int):
                return Column(name, name, Kind.COUNT, [(own,)])
            return Column(name, name, Kind.DERIVED, [own]) if own else Column(name, name, Kind.POOLED)

        columns = tuple(map(column, values))
        return Part([Table("summary", "Summary", pd.DataFrame([values]), columns)])

    def as_result(self, **rest: Any) -> Result:
        own: dict[str, Any] = {name: tuple(getattr(self, name)) for name in Part.__annotations__}
        return Result(**{"draws": (), **own, **rest})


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


def interval_columns(level: float, counts: Sequence[Counts], percent: bool = False) -> tuple[Column, ...]:
    titles = {"median": "Median", "lower": f"Lower {level * 100:g}%", "upper": f"Upper {level * 100:g}%"}
    return tuple(Column(name, title, Kind.DERIVED, counts, percent=percent) for name, title in titles.items())


def in_order(frame: pd.DataFrame, *labels: str) -> pd.DataFrame:
    """With these columns' labels kept, in figures, in the order in which they first appear."""
    return frame.assign(**{name: pd.Categorical(frame[name], frame[name].unique()) for name in labels})


def together(counts: Iterable[Counts]) -> Counts:
    return tuple(dict.fromkeys(entry for own in counts for entry in own))
