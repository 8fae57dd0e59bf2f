"""A figure's legend: a key for each series that has something to show, and for each kind of hollow point."""

from collections import Counter

import numpy as np

from obverse.engine.figures.marks import BAR_OPACITY, MOST_POINTS_ON_A_LINE
from obverse.engine.figures.rows import Rows, has_value
from obverse.engine.figures.scene import Area, Key, Style
from obverse.engine.results.chart import Chart

MOST_KEYS = 14


def legend_keys(chart: Chart, rows: Rows, styles: dict[str, Style]) -> tuple[Key, ...]:
    keys = []
    for name, style in list(styles.items())[:MOST_KEYS]:
        own = rows[rows["series"] == name]
        if name and has_value(own).any():
            keys.append(_series_key(chart, name, style, own))
    with_points = np.array([layer.mark in ("band", "interval") for layer in chart.layers])[rows["layer"]]
    no_estimate, no_lower, no_upper = (np.isnan(rows[field]) for field in ("y", "lower", "upper"))
    if (rows["marked"] & ~no_estimate & with_points).any():
        keys.append(Key(chart.marked_as, Style(), point=True, hollow=True))
    if (no_estimate & ~no_lower & no_upper).any():
        keys.append(Key("Lower bound only", Style(symbol="up"), point=True, hollow=True))
    if (no_estimate & no_lower & ~no_upper).any():
        keys.append(Key("Upper bound only", Style(symbol="down"), point=True, hollow=True))
    return tuple(keys)


def _series_key(chart: Chart, name: str, style: Style, rows: Rows) -> Key:
    layers = chart.layers
    marks = {layers[place].mark for place in np.unique(rows["layer"])}
    if marks == {"bar"}:
        return Key(name, style, area=BAR_OPACITY[style.symbol], series=rows["key"][0])
    longest = max(Counter(zip(rows["layer"], rows["strip"], rows["panel"], strict=True)).values())
    points = "interval" in marks or ("band" in marks and longest <= MOST_POINTS_ON_A_LINE)
    area = Area.opacity if marks != {"interval"} and not np.isnan(rows["lower"]).all() else 0
    if (longest > 150 and marks == {"line"}) or "step" in marks:
        style = style.for_steps
    return Key(name, style, marks != {"interval"}, area, points, series=rows["key"][0])
