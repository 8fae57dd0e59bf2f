"""A chart's rows under common names, with values as positions on their axes.

They are a structured array, since a figure takes hundreds of small subsets and each would cost pandas a millisecond.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Result

type Rows = NDArray[np.void]

_FIELDS = np.dtype(
    [
        ("layer", int),
        ("row", int),  # in the layer's table
        ("named", bool),  # whether its x is a label, and `x` then that label's rank
        ("marked", bool),
        ("withheld", bool),
        ("rank", int),  # of its series
        *((name, float) for name in ("x", "y", "lower", "upper")),
        *((name, object) for name in ("label", "series", "key", "strip", "panel")),
    ]
)


def chart_rows(chart: Chart, result: Result) -> Rows:
    """Layer by layer, and within a layer in the order of its panels."""
    return np.concatenate([_layer_rows(layer, result[layer.table], place) for place, layer in enumerate(chart.layers)])


def distinct(labels: np.ndarray) -> list[str]:
    """In order of first appearance."""
    return list(dict.fromkeys(labels))


def series_names(rows: Rows) -> list[str]:
    return distinct(rows["series"][np.lexsort((rows["rank"], rows["layer"]))])


def has_value(rows: Rows) -> Mask:
    return ~(np.isnan(rows["y"]) & np.isnan(rows["lower"]) & np.isnan(rows["upper"]))


def _layer_rows(chart: Chart, table: pd.DataFrame, layer: int) -> Rows:
    shown = np.flatnonzero(chart.shows(table))
    if order := [name for name in (chart.panel_rows, *chart.panels) if name]:
        shown = shown[np.lexsort([_ranks(table[name].iloc[shown]) for name in reversed(order)])]
    frame = table.iloc[shown]

    def words(names: Sequence[str | None]) -> list[str] | str:
        columns = [[chart.word(name, label) for label in frame[name]] for name in names if name]
        return [", ".join(labels) for labels in zip(*columns, strict=True)] if columns else ""

    rows, along = np.zeros(len(frame), _FIELDS), frame[chart.x.column]
    rows["layer"], rows["row"] = layer, frame.index
    rows["withheld"] = frame.index.isin(chart.withheld)
    if along.dtype.kind in "iuf":
        rows["x"] = _placed(frame, chart.x.column, chart.x)
    else:
        rows["named"], rows["x"] = along.notna(), _ranks(along)
        rows["label"] = [chart.words.get(label, label) for label in along.astype(str)]
    for field, column in (("y", chart.y.column), ("lower", chart.lower), ("upper", chart.upper)):
        rows[field] = _placed(frame, column, chart.y)
    if chart.marked:
        rows["marked"] = frame[chart.marked].to_numpy(bool, na_value=False)
    if chart.series:
        rows["rank"] = _ranks(table[chart.series])[shown]
    rows["series"] = words([chart.series]) if chart.series else chart.key
    rows["key"] = frame[chart.series].astype(str) if chart.series else chart.key
    rows["strip"], rows["panel"] = words([chart.panel_rows]), words(chart.panels)
    # Numbers keep the table's order in their own panel, whatever rank another panel gave the same label.
    in_order = np.array([panel in chart.banded_panels for panel in rows["panel"]], bool) & rows["named"]
    rows["x"][in_order] = rows["row"][in_order]
    if chart.mark == "bar":
        rows["upper"] = pd.Series(rows["y"]).groupby([rows["strip"], rows["panel"], rows["x"]]).cumsum()
        rows["lower"] = rows["upper"] - rows["y"]
        rows["y"] = (rows["lower"] + rows["upper"]) / 2
    return rows


def _ranks(labels: pd.Series) -> Ints:
    codes = labels.cat.codes if isinstance(labels.dtype, pd.CategoricalDtype) else pd.factorize(labels)[0]
    return np.asarray(codes, np.int64)


def _placed(frame: pd.DataFrame, column: str | None, axis: Axis) -> Floats:
    if column is None:
        return np.full(len(frame), np.nan)
    values = frame[column].to_numpy(float, na_value=np.nan) * axis.scale
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log10(values) if axis.log else values)
