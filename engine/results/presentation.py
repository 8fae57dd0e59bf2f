"""A result's figures and tables, as its study wants them drawn and named."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from obverse.engine.base.settings import validate
from obverse.engine.results.chart import Axis, Chart, Look
from obverse.engine.results.figure_settings import KEYS, FigureEdits, Presentation
from obverse.engine.results.result import Kind, Result, Table

_UNIT = re.compile(r"per (1[\d,]*)|(?<=\()%(?=\))")


def restyled[R: Result](result: R, study: Mapping[str, Any]) -> R:
    """As if its study had had this one's `figure` and `names`."""
    settings = {key: value for key, value in result.provenance.settings.items() if key not in KEYS}
    return replace(result, provenance=replace(result.provenance, settings=settings | _stated(study)))


def presented[R: Result](result: R) -> R:
    """With its study's edits made to its figures and tables."""
    wanted = validate(Presentation, _stated(result.provenance.settings))
    charts = tuple(_edited(one, wanted.figure.get(one.name, FigureEdits()), wanted.names) for one in result.charts)
    return replace(result, charts=charts, tables=tuple(_named(table, wanted.names) for table in result.tables))


def has_unit(axis: Axis) -> bool:
    """Whether it is a rate or a percentage, and so can be shown per another number."""
    return _UNIT.search(axis.title) is not None


def _stated(study: Mapping[str, Any]) -> dict[str, Any]:
    return {key: study[key] for key in KEYS if key in study}


def _named(table: Table, names: Mapping[str, str]) -> Table:
    columns = (
        replace(
            one,
            title=names.get(one.name, names.get(one.title, one.title)),
            words={**one.words, **names} if one.kind == Kind.LABEL and names else one.words,
        )
        for one in table.columns
    )
    return replace(table, columns=tuple(columns))


def _edited(chart: Chart, edits: FigureEdits, names: Mapping[str, str]) -> Chart:
    x = replace(chart.x, title=names.get(chart.x.column, chart.x.title), limits=edits.x_limits or chart.x.limits)
    if x.positions:
        x = replace(x, positions={names.get(label, label): place for label, place in x.positions.items()})
    y = _per(chart.y, edits.per)
    y = replace(
        y, limits=edits.y_limits or y.limits, log=y.log if edits.log is None or not chart.can_log else edits.log
    )
    x, y = (
        axis if label is None else replace(axis, title=label)
        for axis, label in ((x, edits.x_label), (y, edits.y_label))
    )
    if edits.series in chart.panels and not chart.own_axes and chart.mark != "bar":
        panels = (chart.series if name == edits.series else name for name in chart.panels)
        chart = replace(chart, series=edits.series, panels=tuple(filter(None, panels)))
    look = Look(**{name: getattr(edits, name) for name in Look.__annotations__})
    layer = FigureEdits(series=edits.series)
    return replace(
        chart,
        title=edits.title or chart.title,
        x=x,
        y=y,
        words={**chart.words, **names},
        look=look,
        overlays=tuple(_edited(one, layer, names) for one in chart.overlays),
    )


def _per(axis: Axis, per: int | None) -> Axis:
    if per is None or not (unit := _UNIT.search(axis.title)):
        return axis
    factor = per / int((unit[1] or "100").replace(",", ""))
    limits = axis.limits and (axis.limits[0] * factor, axis.limits[1] * factor)
    return replace(axis, title=_UNIT.sub(f"per {per:,}", axis.title, 1), scale=axis.scale * factor, limits=limits)
