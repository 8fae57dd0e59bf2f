"""From a figure's description and its tables to a scene: panels, scales, shapes and a legend."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.base.arrays import Floats
from obverse.engine.figures.diagram import lay_out_diagram
from obverse.engine.figures.marks import BAR_OPACITY, MARKS, MOST_POINTS_ON_A_LINE, Series
from obverse.engine.figures.scales import Scale, named_scale, number_scale
from obverse.engine.figures.scene import (
    DASHES,
    Area,
    Key,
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
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Result

_WHOLE_FIGURES = {"tile": lay_out_tiles, "diagram": lay_out_diagram}
MOST_PANELS = 24
MOST_KEYS = 14
THIN_ROOM = 0.6
"""How much further an axis stretches to hold the interval of a thin estimate."""
FAR = 3.0
"""Limits are drawn no further than this many panel heights beyond the panel."""


def lay_out(chart: Chart, result: Result, hidden: Collection[str] = ()) -> Scene:
    """`hidden` are series to leave out; the others keep their styles."""
    if chart.mark in _WHOLE_FIGURES:
        return _WHOLE_FIGURES[chart.mark](chart, result[chart.table])
    layers = [_rows(layer, result, place) for place, layer in enumerate(chart.layers)]
    rows = pd.concat(layers, ignore_index=True)
    names = _series_names(chart, result, layers)
    styles = {name: Style.of_series(place) for place, name in enumerate(names)}
    wanted = _panel_places(rows)
    places = dict(list(wanted.items())[:MOST_PANELS])
    visible = rows[~rows["series"].isin(list(hidden))]
    panels, cut = [], False
    for (strip, name), (row, column) in places.items():
        own = (rows["strip"] == strip) & (rows["panel"] == name)
        x, positions = _x_scale(chart, rows[own] if chart.own_axes else rows)
        shared = visible[(own if chart.own_axes else rows["strip"] == strip)[visible.index]]
        title = " · ".join(filter(None, [strip, name]))
        panel = Panel(title, row, column, x, _y_scale(chart, shared))
        drawn = replace(chart, mark="band") if name in chart.banded_panels else chart
        _draw(drawn, panel, visible[own[visible.index]], positions, styles)
        cut |= bool((shared["upper"] > panel.y.high).any() or (shared["lower"] < panel.y.low).any())
        panel = panel if hidden else _explain_gaps(chart, panel)
        panels.append(_turned(panel) if chart.horizontal else panel)
    more = f"The first {MOST_PANELS} of {len(wanted)} panels are shown." if len(wanted) > len(places) else ""
    caption = " ".join(filter(None, [chart.caption, "Some intervals run off the axis." * cut, more]))
    titles = (chart.y.title, chart.x.title) if chart.horizontal else (chart.x.title, chart.y.title)
    return Scene(chart.title, caption, tuple(panels), _keys(chart, rows, styles), *titles)


def _explain_gaps(chart: Chart, panel: Panel) -> Panel:
    """A blank could be read as no effect."""
    drawn = np.concatenate([[], *(probes.x for probes in panel.probes)])
    if chart.horizontal:
        gaps = np.array([place for place, _ in panel.x.ticks if not (np.abs(drawn - place) < 0.5).any()])
        middle = np.full(len(gaps), (panel.y.low + panel.y.high) / 2)
        words = Words(gaps, middle, (chart.missing,) * len(gaps), Style(), size=0.9)
        return replace(panel, shapes=[*panel.shapes, *[words] * bool(len(gaps))])
    if len(drawn):
        return panel
    blank, middle = Scale(0, 1), np.array([0.5])
    return replace(panel, x=blank, y=blank, shapes=[Words(middle, middle, (chart.missing,), Style())])


def _turned(panel: Panel) -> Panel:
    """With the first label at the top."""

    def swapped[T: Shape | Probes](item: T) -> T:
        turns: dict[str, Symbol] = {"up": "right", "down": "left"}
        if isinstance(item, Points) and item.style.symbol in turns:
            item = replace(item, style=replace(item.style, symbol=turns[item.style.symbol]))
        return replace(item, x=item.y, y=item.x)

    down = replace(panel.x, low=panel.x.high, high=panel.x.low)
    return replace(panel, x=panel.y, y=down, shapes=[*map(swapped, panel.shapes)], probes=[*map(swapped, panel.probes)])


def _rows(chart: Chart, result: Result, layer: int) -> pd.DataFrame:
    """A layer's rows under common names, with values as positions on their axes."""
    frame = result[chart.table].loc[chart.shows]
    order = [name for name in (chart.panel_rows, *chart.panels) if name]
    frame = frame.sort_values(order, kind="stable", key=_in_order) if order else frame

    def words(names: Sequence[str | None]) -> list[str]:
        columns = [[chart.word(name, label) for label in frame[name]] for name in names if name]
        return [", ".join(labels) for labels in zip(*columns, strict=True)] if columns else [""] * len(frame)

    along = frame[chart.x.column]
    named = along.dtype.kind not in "iuf"
    rows = pd.DataFrame(
        {
            "layer": layer,
            "row": frame.index,
            "label": [chart.words.get(label, label) for label in along.astype(str)] if named else None,
            "x": _in_order(along).to_numpy(float) if named else _placed(frame, chart.x.column, chart.x),
            **{end: _placed(frame, getattr(chart, end), chart.y) for end in ("lower", "upper")},
            "y": _placed(frame, chart.y.column, chart.y),
            "marked": frame[chart.marked].to_numpy(bool, na_value=False) if chart.marked else False,
            "series": words([chart.series]) if chart.series else chart.key,
            "strip": words([chart.panel_rows]),
            "panel": words(chart.panels),
        }
    )
    if chart.mark == "bar":
        rows["upper"] = rows.groupby(["strip", "panel", "x"])["y"].cumsum()
        rows["lower"] = rows["upper"] - rows["y"]
        rows["y"] = (rows["lower"] + rows["upper"]) / 2
    return rows


def _in_order(labels: pd.Series) -> pd.Series:
    codes = labels.cat.codes if isinstance(labels.dtype, pd.CategoricalDtype) else pd.factorize(labels)[0]
    return pd.Series(codes, labels.index)


def _placed(frame: pd.DataFrame, column: str | None, axis: Axis) -> Floats:
    if column is None:
        return np.full(len(frame), np.nan)
    values = frame[column].to_numpy(float, na_value=np.nan) * axis.scale
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log10(values) if axis.log else values)


def _series_names(chart: Chart, result: Result, layers: list[pd.DataFrame]) -> list[str]:
    names: list[str] = []
    for layer, rows in zip(chart.layers, layers, strict=True):
        rank = _in_order(result[layer.table][layer.series]).to_numpy()[rows["row"]] if layer.series else rows["layer"]
        names += list(rows["series"].iloc[np.argsort(rank, kind="stable")].unique())
    return list(dict.fromkeys(names))


def _panel_places(rows: pd.DataFrame) -> dict[tuple[str, str], tuple[int, int]]:
    """Each strip starts a row of its own, and wraps where it is long."""
    names = list(rows["panel"].unique()) or [""]
    across = len(names) if len(names) <= 3 else min(math.ceil(math.sqrt(len(names) * 1.5)), 6)
    across = 2 if len(names) == 4 and rows["strip"].nunique() == 1 else 4 if len(names) == 4 else across
    deep = math.ceil(len(names) / across)
    return {
        (strip, name): (level * deep + place // across, place % across)
        for level, strip in enumerate(list(rows["strip"].unique()) or [""])
        for place, name in enumerate(names)
    }


def _x_scale(chart: Chart, rows: pd.DataFrame) -> tuple[Scale, dict[str, float]]:
    """Also where each label stands. A layer of numbers sets the axis, and the labels of others fall along it."""
    labelled = rows[rows["label"].notna()].sort_values("x", kind="stable")
    labels, filled = list(labelled["label"].unique()), labelled[labelled[["y", "lower", "upper"]].notna().any(axis=1)]
    if len(filled) and not chart.horizontal:  # labels with nothing to show are left off the ends
        labels = labels[labels.index(filled["label"].iloc[0]) : labels.index(filled["label"].iloc[-1]) + 1]
    stated = {label: place for layer in chart.layers for label, place in (layer.x.positions or {}).items()}
    positions = {label: stated.get(label, float(place)) for place, label in enumerate(labels)}
    if labels and len(labelled) == len(rows):
        return named_scale(positions), positions
    values = np.append(rows["x"][rows["label"].isna()], list(positions.values()))
    return number_scale(values, chart.x.log, chart.x.limits, from_zero=False), positions


def _y_scale(chart: Chart, rows: pd.DataFrame) -> Scale:
    """The wide interval of one thin estimate may run off the panel, rather than flatten all the others."""
    sound = rows[~rows["marked"]] if (~rows["marked"] & rows["y"].notna()).any() else rows
    bounds = rows[rows["y"].isna()]
    values = [rows["y"], *(part[end] for part in (sound, bounds) for end in ("lower", "upper")), _reference(chart)]
    firm = np.concatenate([np.asarray(part, np.float64) for part in values])
    firm = firm[np.isfinite(firm)]
    thin = np.append(rows["lower"], rows["upper"])
    if len(firm):
        room = THIN_ROOM * np.ptp(firm)
        firm = np.append(firm, thin[(firm.min() - room <= thin) & (thin <= firm.max() + room)])
    scale = number_scale(firm, chart.y.log, chart.y.limits, chart.y.from_zero)
    return replace(scale, ticks=tuple(tick for tick in scale.ticks if tick[0] >= 0 or not chart.y.lanes))


def _reference(chart: Chart) -> list[float]:
    if not isinstance(chart.reference, float | int):
        return []
    return [math.log10(chart.reference) if chart.y.log else chart.reference]


def _draw(
    chart: Chart, panel: Panel, rows: pd.DataFrame, positions: dict[str, float], styles: dict[str, Style]
) -> None:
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
            if own["label"].notna().all():
                # Labels that a series lacks are gaps in it.
                own = own.set_index("label").reindex(list(positions)).assign(x=list(positions.values()))
                own["x"] += (rank - (len(present) - 1) / 2) * width * (layer.mark == "interval")
            x, y, lower, upper = (own[column].to_numpy(float) for column in ("x", "y", "lower", "upper"))
            lower, upper = (np.clip(end, panel.y.low - reach, panel.y.high + reach) for end in (lower, upper))
            marked = own["marked"].to_numpy(bool, na_value=False)
            series = Series(x, np.where(np.isinf(y), np.nan, y), lower, upper, marked, styles[name], width)
            shapes += MARKS[layer.mark](series)
            found = np.isfinite(series.shown) & np.isfinite(x)
            panel.probes.append(Probes(x[found], series.shown[found], place, own["row"].to_numpy()[found].astype(int)))
    shapes = [shape for shape in shapes if np.isfinite(shape.y).any()]
    panel.shapes = sorted(shapes, key=lambda shape: {Area: 0, Line: 1, Points: 2}.get(type(shape), 3))


def _keys(chart: Chart, rows: pd.DataFrame, styles: dict[str, Style]) -> tuple[Key, ...]:
    keys = []
    for name, style in list(styles.items())[:MOST_KEYS]:
        own = rows[rows["series"] == name]
        if own[["y", "lower", "upper"]].isna().all(axis=None):
            continue
        marks = {chart.layers[place].mark for place in own["layer"].unique()}
        longest = own.groupby(["layer", "strip", "panel"]).size().max()
        points = "interval" in marks or ("band" in marks and int(longest) <= MOST_POINTS_ON_A_LINE)
        area = Area.opacity if marks != {"interval"} and own["lower"].notna().any() else 0
        style = replace(style, dash=()) if (longest > 150 and marks == {"line"}) or "step" in marks else style
        if name and marks == {"bar"}:
            keys.append(Key(name, style, area=BAR_OPACITY[style.symbol], series=name))
        elif name:
            keys.append(Key(name, style, marks != {"interval"}, area, points, series=name))
    with_points = rows["layer"].isin(
        [place for place, layer in enumerate(chart.layers) if layer.mark in ("band", "interval")]
    )
    if (rows["marked"] & rows["y"].notna() & with_points).any():
        keys.append(Key(chart.marked_as, Style(), point=True, hollow=True))
    for end, other, symbol in (("lower", "upper", "up"), ("upper", "lower", "down")):
        if (rows["y"].isna() & rows[end].notna() & rows[other].isna()).any():
            style = Style(symbol="up" if symbol == "up" else "down")
            keys.append(Key(f"{end.capitalize()} bound only", style, point=True, hollow=True))
    return tuple(keys)
