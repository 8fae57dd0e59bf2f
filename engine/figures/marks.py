"""The shapes of one series in one panel. Positions are along x and up y, whichever way the panel is turned."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats
from obverse.engine.figures.scene import SYMBOLS, Area, Line, Points, Shape, Style

MOST_POINTS_ON_A_LINE = 25
# Bars have no symbols or dashes, so neighbours differ in lightness as well as in colour.
BAR_OPACITY = dict(zip(SYMBOLS, (0.95, 0.65, 0.35) * 2, strict=True))


@dataclass(frozen=True)
class Series:
    x: Floats
    y: Floats
    lower: Floats
    upper: Floats
    marked: NDArray[np.bool_]
    style: Style
    width: float
    """The room that it has at each label of the x axis."""

    @property
    def bounded(self) -> NDArray[np.bool_]:
        return np.isfinite(self.lower) & np.isfinite(self.upper)

    @property
    def shown(self) -> Floats:
        """The estimate or, where there is only a bound, the bound."""
        return np.where(np.isnan(self.y), np.fmin(self.lower, self.upper), self.y)


def band(series: Series) -> list[Shape]:
    """A value with no neighbour cannot make a band, so it gets a whisker."""
    runs = _runs(series.bounded)
    lone = np.zeros(len(series.x), bool)
    lone[[run[0] for run in runs if len(run) == 1]] = True
    few = len(series.x) <= MOST_POINTS_ON_A_LINE
    return [
        _area(series.x, series.lower, series.upper, runs, series.style),
        _whiskers(series, lone),
        Line(series.x, series.y, series.style),
        *_points(series, few | lone | series.marked),
    ]


def interval(series: Series) -> list[Shape]:
    return [_whiskers(series, series.bounded), *_points(series, np.ones(len(series.x), bool))]


def line(series: Series) -> list[Shape]:
    weight = 0.5 if len(series.x) > 150 else 1.0
    style = series.style.for_steps if weight < 1 else series.style
    area = _area(series.x, series.lower, series.upper, _runs(series.bounded), style)
    return [area, Line(series.x, series.y, style, weight)]


def step(series: Series) -> list[Shape]:
    x, y, lower, upper = (
        np.repeat(series.x, 2)[1:],
        *(np.repeat(own, 2)[:-1] for own in (series.y, series.lower, series.upper)),
    )
    area = _area(x, lower, upper, _runs(np.isfinite(lower + upper)), series.style)
    return [replace(area, opacity=0.1), Line(x, y, series.style.for_steps, 0.7)]


def bar(series: Series) -> list[Shape]:
    """`lower` and `upper` are where each piece of a stack begins and ends."""
    x, rows = series.x[:, None] + series.width * np.array([-0.5, 0.5, 0.5, -0.5, np.nan]), series.bounded
    y = np.column_stack([series.lower, series.lower, series.upper, series.upper, np.full(len(x), np.nan)])
    return [Area(x[rows].ravel(), y[rows].ravel(), series.style, BAR_OPACITY[series.style.symbol])]


MARKS = {"band": band, "interval": interval, "line": line, "step": step, "bar": bar}


def joined(pieces: list[Floats]) -> Floats:
    """End to end, with NaN between."""
    return np.concatenate([np.append(piece, np.nan) for piece in pieces] or [np.zeros(0)])


def _runs(present: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    rows = np.flatnonzero(present)
    return np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []


def _area(x: Floats, lower: Floats, upper: Floats, runs: list[NDArray[np.intp]], style: Style) -> Area:
    runs = [run for run in runs if len(run) > 1]
    return Area(
        joined([np.append(x[run], x[run[::-1]]) for run in runs]),
        joined([np.append(lower[run], upper[run[::-1]]) for run in runs]),
        style,
    )


def _whiskers(series: Series, rows: NDArray[np.bool_]) -> Line:
    gap = np.full(rows.sum(), np.nan)
    x = np.column_stack([series.x[rows], series.x[rows], gap]).ravel()
    y = np.column_stack([series.lower[rows], series.upper[rows], gap]).ravel()
    return Line(x, y, series.style.for_steps, 0.8)


def _points(series: Series, wanted: NDArray[np.bool_]) -> list[Shape]:
    known, style = np.isfinite(series.y), series.style
    only_bound = ~known & ~series.bounded
    kinds = [
        (wanted & known & ~series.marked, style, False),
        (wanted & known & series.marked, style, True),
        (only_bound & np.isfinite(series.lower), replace(style, symbol="up"), True),
        (only_bound & np.isfinite(series.upper), replace(style, symbol="down"), True),
    ]
    return [Points(series.x[rows], series.shown[rows], own, hollow) for rows, own, hollow in kinds if rows.any()]
