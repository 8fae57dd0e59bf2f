"""One panel of a scene on a matplotlib Axes, in the data's own units. Lengths are in points."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D

from obverse.engine.base.arrays import Floats
from obverse.engine.figures.scales import TICKS, Scale, are_years, log_multiples
from obverse.engine.figures.scene import Area, Key, Line, Panel, Points, Style, Words

MARKERS = {
    "circle": "o",
    "square": "s",
    "diamond": "D",
    "triangle": "p",
    "star": "*",
    "hexagon": "X",
    "up": "^",
    "down": "v",
    "left": "<",
    "right": ">",
}
_ALIGNMENT = {"left": "right", "centre": "center", "right": "left"}


def set_scales(axes: Axes, panel: Panel) -> None:
    """A scene places logarithms on a linear axis; here the axis is logarithmic and holds the values themselves."""
    if panel.x.log:
        axes.set_xscale("log")
    if panel.y.log:
        axes.set_yscale("log")
    axes.set_xlim(*_values([panel.x.low, panel.x.high], panel.x))
    axes.set_ylim(*_values([panel.y.low, panel.y.high], panel.y))


def set_number_ticks(axis: Axis, scale: Scale, room: float) -> None:
    """Ticks that follow the limits, should those be changed. `room` is how many labels fit along the axis."""
    whole = all(place % 1 == 0 for place, _ in scale.ticks)
    most = int(np.clip(room, 2, TICKS + 1))
    multiples = log_multiples(scale.high - scale.low) if scale.log else ()
    if scale.lanes:
        axis.set_major_locator(ticker.FixedLocator([place for place, _ in scale.ticks]))
    elif len(multiples) > 1 and len(scale.ticks) <= room:
        axis.set_major_locator(ticker.LogLocator(subs=multiples, numticks=99))
    elif multiples and scale.high - scale.low >= 2:
        axis.set_major_locator(ticker.LogLocator(numticks=most + 2))
    elif multiples:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 3), numticks=99))
    else:
        axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole and not scale.log))
    axis.set_minor_locator(ticker.NullLocator())
    if are_years(scale.low, scale.high):
        axis.set_major_formatter(ticker.ScalarFormatter(useOffset=False))
    elif multiples or max(abs(scale.low), abs(scale.high)) >= 1000:
        axis.set_major_formatter(ticker.FuncFormatter(_plain_number))
    else:
        axis.set_major_formatter(ticker.ScalarFormatter())
    axis.grid(True)
    # Later ticks copy the first. Those that matplotlib writes, as after a change of scale, may be formulas.
    axis.majorTicks[0].label1.set_parse_math(True)


def _plain_number(value: float, _place: int) -> str:
    digits = max(0, 9 - math.floor(math.log10(abs(value)))) if value else 1
    text = f"{value:,.{max(digits, 1)}f}".rstrip("0").rstrip(".")
    return (text if len(text) <= 12 else f"{value:.3g}").replace("-", "−")


def draw_shapes(axes: Axes, panel: Panel, keys: Sequence[Key], size: float) -> None:
    """The last line or points of each series carry its label, so that `axes.legend()` and a search find them."""
    series = {(key.style.colours, key.style.symbol): key.label for key in keys if key.series}
    labelled: dict[str, Line2D | PolyCollection] = {}
    for shape in panel.shapes:
        x, y = _values(shape.x, panel.x), _values(shape.y, panel.y)
        colour, label = shape.style.colours[0], series.get((shape.style.colours, shape.style.symbol))
        artist: Line2D | PolyCollection
        if isinstance(shape, Words):
            look: dict[str, Any] = {"size": 0.9 * size * shape.size, "color": colour, "ha": _ALIGNMENT[shape.side]}
            for across, up, text in zip(x, y, shape.texts, strict=True):
                axes.text(across, up, text, va="center", **look)
            continue
        if isinstance(shape, Area):
            pieces = np.split(np.column_stack([x, y]), np.flatnonzero(np.isnan(x)))
            polygons = [piece[np.isfinite(piece[:, 0])] for piece in pieces]
            artist = PolyCollection(polygons, facecolors=colour, linewidths=0, alpha=shape.opacity, zorder=2)
            axes.add_collection(artist, autolim=False)
            axes.update_datalim(np.concatenate(polygons))
        elif isinstance(shape, Line):
            artist = axes.add_line(Line2D(x, y, **line_look(shape.style, size, shape.weight)))
        else:
            artist = axes.add_line(Line2D(x, y, linestyle="none", **marker_look(shape.style, size, shape.hollow)))
        # Points stand for a series only where it has no line through them, and hollow ones only where it has no other.
        beside_a_line = isinstance(shape, Points) and label in labelled and (shape.hollow or _has_line(keys, label))
        if label and not beside_a_line:
            labelled[label] = artist
    for label, artist in labelled.items():
        artist.set_label(label)


def _has_line(keys: Sequence[Key], label: str | None) -> bool:
    return any(key.line for key in keys if key.label == label)


def line_look(style: Style, size: float, weight: float = 1.0) -> dict[str, Any]:
    dash = (0, style.dash) if style.dash else "solid"
    return {"color": style.colours[0], "linewidth": 0.1625 * size * weight, "linestyle": dash}


def marker_look(style: Style, size: float, hollow: bool) -> dict[str, Any]:
    return {
        "color": style.colours[0],
        "marker": MARKERS[style.symbol],
        "markersize": 0.475 * size,
        "markeredgewidth": 0.1125 * size,
        "markerfacecolor": "white" if hollow else style.colours[0],
    }


def _values(positions: Floats | Sequence[float], scale: Scale) -> Floats:
    positions = np.asarray(positions, float)
    return 10**positions if scale.log else positions
