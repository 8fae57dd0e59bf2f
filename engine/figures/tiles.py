"""Heat maps: the x column's labels across, the series down, and the value as depth of colour."""

import numpy as np
import pandas as pd

from obverse.engine.base.wording import figure
from obverse.engine.figures.scales import Scale, round_numbers
from obverse.engine.figures.scene import GREYS, INK, Area, Key, Panel, Probes, Scene, Style, Words
from obverse.engine.results.chart import WITHHELD, Chart

SHADES = 16
DEEPEST = 0.62
"""Light enough for a number to be read on it."""
MOST_NUMBERS, MOST_WORDS = 150, 16
NUMBERS_ACROSS = 7
"""At full size, in one column of a journal."""


def lay_out_tiles(chart: Chart, frame: pd.DataFrame) -> Scene:
    (x, across), (y, down) = (pd.factorize(frame[name], sort=True) for name in (chart.x.column, chart.series or ""))
    values = frame[chart.y.column].to_numpy(float, na_value=np.nan) * chart.y.scale
    known = np.isfinite(values)
    low, high = chart.y.limits or (min(values[known].min(initial=0), 0), values[known].max(initial=0))
    reach = max(-low, high) or 1.0

    def scale(labels: pd.Index, first: float, last: float) -> Scale:
        ticks = tuple((float(place), chart.words.get(text, text)) for place, text in enumerate(map(str, labels)))
        return Scale(first, last, ticks, named=True)

    def look(depth: float) -> tuple[Style, float]:
        if chart.look.greyscale:  # it has no second hue for what is below zero
            return Style(GREYS[1]), 0.03 + DEEPEST * max(depth * reach - low, 0) / (high - low or 1.0)
        return Style.of_series(int(depth < 0)), 0.03 + DEEPEST * abs(depth)

    panel = Panel(
        "", 0, 0, scale(pd.Index(across), -0.5, len(across) - 0.5), scale(pd.Index(down), len(down) - 0.5, -0.5)
    )
    shade = np.round(np.nan_to_num(values) / reach * SHADES).astype(int)
    corners = 0.48 * np.array([[-1, 1, 1, -1, np.nan], [-1, -1, 1, 1, np.nan]])
    for depth in np.unique(shade[known]):
        own = known & (shade == depth)
        panel.shapes.append(
            Area((x[own, None] + corners[0]).ravel(), (y[own, None] + corners[1]).ravel(), *look(depth / SHADES))
        )
    keys: tuple[Key, ...] = ()
    if known.sum() <= MOST_NUMBERS:
        texts = tuple(f"{value:,.0f}" if value % 1 == 0 else figure(value, 2) for value in values[known])
        panel.shapes.append(
            Words(x[known] * 1.0, y[known] * 1.0, texts, Style(INK), size=min(1, NUMBERS_ACROSS / len(across)))
        )
        if not known.all():  # a blank could be read as zero
            gaps = x[~known] * 1.0, y[~known] * 1.0
            texts = tuple(WITHHELD if row in chart.withheld else chart.missing for row in frame.index[~known])
            panel.shapes.append(Words(*gaps, texts if len(values) <= MOST_WORDS else ("–",) * len(texts), Style()))
    else:
        looks = {value: look(value / reach) for value in round_numbers(low, high, 5)}
        keys = tuple(Key(f"{value:g}", style, area=opacity) for value, (style, opacity) in looks.items())
    panel.probes.append(Probes(x[known] * 1.0, y[known] * 1.0, 0, frame.index.to_numpy()[known]))
    return Scene(chart.title, chart.caption, (panel,), keys, chart.x.title, chart.key)
