"""Figures without axes: boxes, named points and the arrows between them, placed on a unit square by their table."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd

from obverse.engine.figures.scales import Scale
from obverse.engine.figures.scene import (
    DASHES,
    GREYS,
    INK,
    Area,
    Key,
    Line,
    Panel,
    Points,
    Probes,
    Scene,
    Shape,
    Style,
    Words,
)
from obverse.engine.results.chart import Chart

COLUMNS = ["shape", "x", "y", "to_x", "to_y", "text", "side", "colour", "weight"]
"""`shape` is box, point, arrow or link. `colour` is a series' place, or -1 for grey.
The chart's words name each in the legend, as 'colour 0' and so on."""
ASPECT = 1.8
_HEAD = 0.022


def lay_out_diagram(chart: Chart, frame: pd.DataFrame) -> Scene:
    frame = _with_names(frame.dropna(subset=["x", "y"]), chart.words)
    panel = Panel("", 0, 0, Scale(0, 1, named=True), Scale(0, 1, named=True))
    for row in frame[COLUMNS].to_dict("records"):
        panel.shapes += _shapes(_style(row.pop("colour"), chart), **{str(name): value for name, value in row.items()})
    panel.shapes.sort(key=lambda shape: {Line: 0, Area: 1, Points: 2}.get(type(shape), 3))
    if chart.details:
        links = frame[frame["shape"] == "link"]
        for along in np.linspace(0.05, 0.95, 13):
            eased = along**2 * (3 - 2 * along)
            x, y = links["x"] * (1 - along) + links["to_x"] * along, links["y"] * (1 - eased) + links["to_y"] * eased
            panel.probes.append(Probes(x.to_numpy(float), y.to_numpy(float), 0, links.index.to_numpy()))
    keys = tuple(
        Key(chart.words[key], _style(place, chart), line=True)
        for place in sorted(set(frame["colour"]))
        if (key := f"colour {place}") in chart.words
    )
    return Scene(chart.title, chart.caption, (panel,), keys, "", "")


def _with_names(frame: pd.DataFrame, words: Mapping[str, str]) -> pd.DataFrame:
    """A new name is wrapped to the room that the longest line on its side was given."""
    texts = frame["text"].astype("str")
    longest = texts.map(lambda text: max(map(len, text.split("\n")))).groupby(frame["side"]).transform("max")
    names = [words.get(text.replace("\n", " ")) for text in texts]
    wrapped = [
        text if name is None else textwrap.fill(name, max(width, 8), break_long_words=False)
        for text, name, width in zip(texts, names, longest, strict=True)
    ]
    return frame.assign(text=wrapped)


def _style(colour: int, chart: Chart) -> Style:
    if colour < 0:
        return Style(GREYS[1]) if chart.look.greyscale else Style()
    return Style(GREYS[0] if chart.look.greyscale else Style.of_series(colour).colours, DASHES[colour % len(DASHES)])


def _shapes(
    style: Style, shape: str, x: float, y: float, to_x: float, to_y: float, text: str, side: str, weight: float
) -> list[Shape]:
    start, end = np.array([x, y]), np.array([to_x, to_y])
    at, size = (start + end) / 2, 1.0
    if shape == "box":
        drawn: list[Shape] = [Area(np.array([x, to_x, to_x, x]), np.array([y, y, to_y, to_y]), style, 0.2)]
    elif shape == "point":
        at, size, drawn = (
            start + np.array([0.012 if side == "right" else -0.012, 0]),
            weight,
            [Points(start[:1], start[1:], style)],
        )
    elif shape == "link":
        along = np.linspace(0, 1, 24)
        drawn = [Line(x + (to_x - x) * along, y + (to_y - y) * along**2 * (3 - 2 * along), style, weight)]
    else:
        direction = (end - start) * [ASPECT, 1] / np.hypot(*(end - start) * [ASPECT, 1])
        across = direction[::-1] * [-0.4, 0.4]
        head = end + np.array([[0, 0], across - direction, -across - direction]) * 1.6 * _HEAD / [ASPECT, 1]
        drawn = [Line(np.array([x, to_x]), np.array([y, to_y]), style), Area(head[:, 0], head[:, 1], style, 1.0)]
        at = at + {"left": [-0.03, 0], "right": [0.03, 0], "centre": [0, 0.05]}[side]
    if text:
        drawn.append(Words(at[:1], at[1:], (text,), Style(INK), side, size))  # type: ignore[arg-type]
    return drawn
