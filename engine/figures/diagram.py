"""Figures without axes: boxes, named points and the arrows between them, placed on a unit square by their table."""

import numpy as np
import pandas as pd

from obverse.engine.figures.scales import Scale
from obverse.engine.figures.scene import DASHES, INK, Area, Key, Line, Panel, Points, Probes, Scene, Shape, Style, Words
from obverse.engine.results.chart import Chart

COLUMNS = ["shape", "x", "y", "to_x", "to_y", "text", "side", "colour", "weight"]
"""`shape` is box, point, arrow or link. `colour` is a series' place, or -1 for grey."""
ASPECT = 1.8
_HEAD = 0.022


def lay_out_diagram(chart: Chart, frame: pd.DataFrame) -> Scene:
    frame = frame.dropna(subset=["x", "y"])
    panel = Panel("", 0, 0, Scale(0, 1, named=True), Scale(0, 1, named=True))
    for row in frame[COLUMNS].to_dict("records"):
        panel.shapes += _shapes(**{str(name): value for name, value in row.items()})
    panel.shapes.sort(key=lambda shape: {Line: 0, Area: 1, Points: 2}.get(type(shape), 3))
    if chart.details:
        links = frame[frame["shape"] == "link"]
        for along in np.linspace(0.05, 0.95, 13):
            eased = along**2 * (3 - 2 * along)
            x, y = links["x"] * (1 - along) + links["to_x"] * along, links["y"] * (1 - eased) + links["to_y"] * eased
            panel.probes.append(Probes(x.to_numpy(float), y.to_numpy(float), 0, links.index.to_numpy()))
    keys = tuple(
        Key(name, _style(int(place)), line=True)
        for place, name in chart.words.items()
        if int(place) in set(frame["colour"])
    )
    return Scene(chart.title, chart.caption, (panel,), keys, "", "")


def _style(colour: int) -> Style:
    return Style() if colour < 0 else Style(Style.of_series(colour).colours, DASHES[colour % len(DASHES)])


def _shapes(
    shape: str, x: float, y: float, to_x: float, to_y: float, text: str, side: str, colour: int, weight: float
) -> list[Shape]:
    style, start, end = _style(colour), np.array([x, y]), np.array([to_x, to_y])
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
