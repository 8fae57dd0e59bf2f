"""Axes: where values stand along them, and their ticks. A logarithmic axis is a linear one of logarithms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from obverse.engine.base.arrays import Floats
from obverse.engine.base.wording import figure

TICKS = 5
MARGIN = 0.04


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...] = ()
    named: bool = False
    """Its ticks are labels, which have no grid lines."""
    log: bool = False
    """Positions along it are logarithms, to base 10."""
    lanes: bool = False
    """Below zero there are only rows of points, and no ticks."""


def named_scale(positions: Mapping[str, float]) -> Scale:
    places = np.unique(list(positions.values()) or [0.0])
    room = 0.5 * np.diff(places).min() if len(places) > 1 else 0.5
    ticks = tuple(sorted((place, label) for label, place in positions.items()))
    return Scale(float(places[0] - room), float(places[-1] + room), ticks, named=True)


def number_scale(values: Floats, log: bool, limits: tuple[float, float] | None, from_zero: bool) -> Scale:
    """`values` are positions: logarithms already, on a logarithmic axis."""
    values = values[np.isfinite(values)]
    if limits and (not log or limits[0] > 0):
        values = np.log10(limits) if log else np.array(limits, float)
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    if from_zero and not (log or limits):
        low = min(low, 0.0)
    whole = not limits and bool(np.all(values % 1 == 0))
    if high - low <= (1e-6 if log else 1e-9 * abs(low)):
        # A lone value needs neighbours of its own kind: the next years, or risks of a like size.
        linear_reach = 1.0 if whole else abs(low) / 10
        reach = 0.5 if log else linear_reach
        low, high = (low - reach, high + reach) if log or low else (0.0, 1.0)
    room = (high - low) * (MARGIN / 2 if limits else MARGIN)
    low, high = low - room * (0.4 if low == 0 and not limits else 1), high + room
    if log:
        return Scale(low, high, _log_ticks(low, high), log=True)
    return Scale(low, high, _linear_ticks(low, high, whole))


def round_numbers(low: float, high: float, most: int, finest: float = 0.0) -> Floats:
    """Evenly spaced multiples of 1, 2 or 5 between two values."""
    step = _round_step(max((high - low) / most, finest))
    return np.round(np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step, _decimals(step))


def _round_step(rough: float) -> float:
    power = math.floor(math.log10(rough))
    return next(factor * 10.0**power for factor in (1, 2, 5, 10) if factor * 10.0**power >= rough * 0.999)


def _decimals(step: float) -> int:
    return max(0, -math.floor(math.log10(step) + 1e-9))


def _linear_ticks(low: float, high: float, whole: bool = False) -> tuple[tuple[float, str], ...]:
    decimals = _decimals(_round_step(max((high - low) / (TICKS + 1), whole)))
    places = round_numbers(low, high, TICKS + 1, whole)
    comma = "" if are_years(low, high) else ","
    return tuple((float(place), f"{place + 0.0:{comma}.{decimals}f}".replace("-", "−")) for place in places)


def are_years(low: float, high: float) -> bool:
    """Whether an axis that runs between these is taken for calendar years, which have no thousands separator."""
    return 1850 <= low <= high <= 2200


def log_multiples(decades: float) -> tuple[int, ...]:
    """The multiples of each power of ten that get a tick; none on an axis so short that even steps read better."""
    for below, multiples in ((0.7, ()), (2.2, (1, 2, 5)), (3.5, (1, 3))):
        if decades < below:
            return multiples
    return (1,)


def _log_ticks(low: float, high: float) -> tuple[tuple[float, str], ...]:
    if not (factors := log_multiples(high - low)):
        return tuple((math.log10(place), text) for place, text in _linear_ticks(10**low, 10**high))
    stride = math.ceil((high - low) / 7)
    powers = [power for power in range(math.floor(low), math.ceil(high)) if power % stride == 0]
    places = (power + math.log10(factor) for power in powers for factor in factors)
    return tuple((place, figure(10**place, 1)) for place in places if low <= place <= high)
