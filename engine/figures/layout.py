"""From a figure's description and its tables to a scene: panels, scales, shapes and a legend."""

import math
import string
from dataclasses import replace

import numpy as np

from obverse.engine.figures.diagram import lay_out_diagram
from obverse.engine.figures.legend import legend_keys
from obverse.engine.figures.marks import MARKS, Series
from obverse.engine.figures.rows import Rows, chart_rows, distinct, has_value, series_names
from obverse.engine.figures.scales import Scale, named_scale, number_scale
from obverse.engine.figures.scene import (
    DASHES,
    GREYS,
    Area,
    Line,
    Panel,
    Points,
    Probes,
    Scene,
    Shape,
    Style,
    Symbol,
    Words,
)
from obverse.engine.figures.tiles import lay_out_tiles
from obverse.engine.results.chart import WITHHELD, Chart
from obverse.engine.results.result import Result

_WHOLE_FIGURES = {"tile": lay_out_tiles, "diagram": lay_out_diagram}
MOST_PANELS = 24
THIN_ROOM = 0.6
"""How much further an axis stretches to hold the interval of a thin estimate."""
FAR = 3.0
"""Limits are drawn no further than this many panel heights beyond the panel."""


def lay_out(chart: Chart, result: Result) -> Scene:
    """Hidden series keep their keys, unticked, and the others their styles."""
    look = chart.look
    scene = (
        _WHOLE_FIGURES[chart.mark](chart, result[chart.table])
        if chart.mark in _WHOLE_FIGURES
        else _plotted(chart, result)
    )
    if look.letters and len(scene.panels) > 1:
        lettered = zip(string.ascii_uppercase, scene.panels, strict=False)
        scene = replace(
            scene, panels=tuple(replace(one, title=f"({letter}) {one.title}".strip()) for letter, one in lettered)
        )
    return replace(scene, title=scene.title if look.title is None else look.title, caption=scene.caption * look.caption)


def _styles(chart: Chart, rows: Rows) -> dict[str, Style]:
    """By the series' printed names, in their order."""
    look, keys = chart.look, dict(zip(rows["series"], rows["key"], strict=True))
    styles = {}
    for place, name in enumerate(series_names(rows)):
        styles[name] = Style.of_series(place)
        if look.greyscale:
            styles[name] = replace(styles[name], colours=GREYS[place % len(GREYS)])
        elif own := look.colours.get(keys[name]):
            styles[name] = replace(styles[name], colours=(own, own))
    first = {key: place for place, key in enumerate(look.order)}
    return dict(sorted(styles.items(), key=lambda pair: first.get(keys[pair[0]], len(first))))


def _plotted(chart: Chart, result: Result) -> Scene:
    rows, hidden = chart_rows(chart, result), chart.look.hide
    styles = _styles(chart, rows)
    wanted = _panel_places(rows)
    places = dict(list(wanted.items())[:MOST_PANELS])
    visible = np.array([name not in hidden for name in rows["key"]], bool)
    panels, cut, beyond = [], False, False
    for (strip, name), (row, column) in places.items():
        own = (rows["strip"] == strip) & (rows["panel"] == name)
        x, positions = _x_scale(chart, rows[own] if chart.own_axes else rows)
        shared = rows[visible & (own if chart.own_axes else rows["strip"] == strip)]
        title = " · ".join(filter(None, [strip, name]))
        panel = Panel(title, row, column, x, _y_scale(chart, shared))
        drawn = replace(chart, mark="band") if name in chart.banded_panels else chart
        _draw(drawn, panel, rows[visible & own], positions, styles)
        panel.shapes += _scores(chart, result, rows[visible & own], styles)
        beyond |= bool(
            (shared["y"] > panel.y.high).any() or (np.isfinite(shared["y"]) & (shared["y"] < panel.y.low)).any()
        )
        cut |= beyond or bool((shared["upper"] > panel.y.high).any() or (shared["lower"] < panel.y.low).any())
        panel = panel if not visible.all() else _explain_gaps(chart, panel, rows[own & rows["withheld"]])
        panels.append(_turned(panel) if chart.horizontal else panel)
    more = f"The first {MOST_PANELS} of {len(wanted)} panels are shown." if len(wanted) > len(places) else ""
    caption = " ".join(
        filter(
            None,
            [
                chart.caption,
                ("Some values" if beyond else "Some intervals") + " run off the axis." if cut else "",
                more,
            ],
        )
    )
    titles = (chart.y.title, chart.x.title) if chart.horizontal else (chart.x.title, chart.y.title)
    return Scene(chart.title, caption, tuple(panels), legend_keys(chart, rows, styles), *titles)


def _scores(chart: Chart, result: Result, rows: Rows, styles: dict[str, Style]) -> list[Shape]:
    """In the lower right of a unit square. One that is withheld is left out."""
    if (scores := chart.scores) is None or scores.table not in result or chart.series is None:
        return []
    table, words = result[scores.table], list[Shape]()
    for name, style in reversed(styles.items()):
        for row in rows["row"][(rows["layer"] == 0) & (rows["series"] == name)][:1]:
            labels = {column: result[chart.table][column][row] for column in (chart.series, *chart.panels)}
            own = np.all(
                [table[column].astype(str) == str(label) for column, label in {**labels, **scores.where}.items()],
                axis=0,
            )
            for value in table[scores.column][own].dropna():
                at = np.array([[0.98], [0.06 + 0.08 * len(words)]])
                words.append(Words(at[0], at[1], (f"{name}: {scores.title} {value:.2f}",), style, "left"))
    return words


def _explain_gaps(chart: Chart, panel: Panel, withheld: Rows) -> Panel:
    """A blank could be read as no effect."""
    drawn = np.concatenate([[], *(probes.x for probes in panel.probes)])
    if chart.horizontal:
        gaps = np.array([place for place, _ in panel.x.ticks if not (np.abs(drawn - place) < 0.5).any()])
        middle = np.full(len(gaps), (panel.y.low + panel.y.high) / 2)
        ticks = dict(panel.x.ticks)
        texts = tuple(WITHHELD if ticks[place] in withheld["label"] else chart.missing for place in gaps)
        words = Words(gaps, middle, texts, Style(), size=0.9)
        return replace(panel, shapes=[*panel.shapes, words]) if len(gaps) else panel
    if len(drawn):
        return panel
    blank, middle, text = Scale(0, 1), np.array([0.5]), WITHHELD if len(withheld) else chart.missing
    return replace(panel, x=blank, y=blank, shapes=[Words(middle, middle, (text,), Style())])


def _turned(panel: Panel) -> Panel:
    """With the first label at the top."""

    def swapped[T: Shape | Probes](item: T) -> T:
        turns: dict[str, Symbol] = {"up": "right", "down": "left"}
        if isinstance(item, Points) and item.style.symbol in turns:
            item = replace(item, style=replace(item.style, symbol=turns[item.style.symbol]))
        return replace(item, x=item.y, y=item.x)

    down = replace(panel.x, low=panel.x.high, high=panel.x.low)
    return replace(panel, x=panel.y, y=down, shapes=[*map(swapped, panel.shapes)], probes=[*map(swapped, panel.probes)])


def _panel_places(rows: Rows) -> dict[tuple[str, str], tuple[int, int]]:
    """Each strip starts a row of its own, and wraps where it is long."""
    filled = rows[has_value(rows) | rows["withheld"]]  # a panel with nothing to show or explain takes no room
    names, strips = distinct((filled if len(filled) else rows)["panel"]) or [""], distinct(rows["strip"]) or [""]
    across = len(names) if len(names) <= 3 else min(math.ceil(math.sqrt(len(names) * 1.5)), 6)
    if len(names) == 4:
        across = 2 if len(strips) == 1 else 4
    deep = math.ceil(len(names) / across)
    return {
        (strip, name): (level * deep + place // across, place % across)
        for level, strip in enumerate(strips)
        for place, name in enumerate(names)
    }


def _x_scale(chart: Chart, rows: Rows) -> tuple[Scale, dict[str, float]]:
    """Also where each label stands. A layer of numbers sets the axis, and the labels of others fall along it."""
    labelled = rows[rows["named"]]
    labelled = labelled[np.argsort(labelled["x"], kind="stable")]
    labels, filled = distinct(labelled["label"]), labelled["label"][has_value(labelled)]
    if len(filled) and not chart.horizontal:  # labels with nothing to show are left off the ends
        labels = labels[labels.index(filled[0]) : labels.index(filled[-1]) + 1]
    stated = {label: place for layer in chart.layers for label, place in (layer.x.positions or {}).items()}
    positions = {label: stated.get(label, float(place)) for place, label in enumerate(labels)}
    if labels and len(labelled) == len(rows):
        return named_scale(positions), positions
    values = np.append(rows["x"][~rows["named"]], list(positions.values()))
    return number_scale(values, chart.x.log, chart.x.limits, from_zero=False), positions


def _y_scale(chart: Chart, rows: Rows) -> Scale:
    """The wide interval of one thin estimate may run off the panel, rather than flatten all the others."""
    sound = rows[~rows["marked"]] if (~rows["marked"] & ~np.isnan(rows["y"])).any() else rows
    bounds = rows[np.isnan(rows["y"])]
    values = [rows["y"], *(part[end] for part in (sound, bounds) for end in ("lower", "upper")), _reference(chart)]
    firm = np.concatenate([np.asarray(part, np.float64) for part in values])
    firm = firm[np.isfinite(firm)]
    thin = np.append(rows["lower"], rows["upper"])
    if len(firm):
        room = THIN_ROOM * np.ptp(firm)
        firm = np.append(firm, thin[(firm.min() - room <= thin) & (thin <= firm.max() + room)])
    scale = number_scale(firm, chart.y.log, chart.y.limits, chart.y.from_zero)
    if chart.y.lanes:
        return replace(scale, ticks=tuple(tick for tick in scale.ticks if tick[0] >= 0), lanes=True)
    return scale


def _reference(chart: Chart) -> list[float]:
    if not isinstance(chart.reference, float | int):
        return []
    return [math.log10(chart.reference) if chart.y.log else chart.reference]


def _draw(chart: Chart, panel: Panel, rows: Rows, positions: dict[str, float], styles: dict[str, Style]) -> None:
    ends = np.array([panel.x.low, panel.x.high])
    guide = ends if chart.reference == "diagonal" else np.repeat(_reference(chart), 2)
    shapes: list[Shape] = [Line(ends, guide, Style(dash=DASHES[1]), 0.5)] if len(guide) else []
    reach = FAR * (panel.y.high - panel.y.low)
    gap = np.diff(sorted(positions.values())).min() if len(positions) > 1 else 1.0
    for place, layer in enumerate(chart.layers):
        of_layer = rows[rows["layer"] == place]
        present = [name for name in styles if (of_layer["series"] == name).any()]
        width = gap * (0.75 if layer.mark == "bar" else min(0.7 / max(len(present), 1), 0.16))
        for rank, name in enumerate(present):
            own = of_layer[of_layer["series"] == name]
            if own["named"].all():
                own = _at_every_label(own, positions)
                if layer.mark == "interval":
                    own["x"] += (rank - (len(present) - 1) / 2) * width
            x, y, lower, upper = (own[column].copy() for column in ("x", "y", "lower", "upper"))
            lower, upper = (np.clip(end, panel.y.low - reach, panel.y.high + reach) for end in (lower, upper))
            series = Series(x, np.where(np.isinf(y), np.nan, y), lower, upper, own["marked"], styles[name], width)
            shapes += MARKS[layer.mark](series)
            found = np.isfinite(series.shown) & np.isfinite(x)
            panel.probes.append(Probes(x[found], series.shown[found], place, own["row"][found]))
    shapes = [shape for shape in shapes if np.isfinite(shape.y).any()]
    panel.shapes = sorted(shapes, key=lambda shape: {Area: 0, Line: 1, Points: 2}.get(type(shape), 3))


def _at_every_label(rows: Rows, positions: dict[str, float]) -> Rows:
    """Labels that a series lacks are gaps in it."""
    place_of = {label: place for place, label in enumerate(rows["label"])}
    places = np.array([place_of.get(label, -1) for label in positions], int)
    filled: Rows = rows[places]
    filled["x"] = list(positions.values())
    filled["marked"] &= places >= 0
    for field in ("y", "lower", "upper"):
        filled[field][places < 0] = np.nan
    return filled
