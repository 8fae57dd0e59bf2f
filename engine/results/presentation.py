"""A result's figures and tables, as its study wants them drawn and named."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from obverse.engine.base.settings import validate
from obverse.engine.base.wording import suggestion
from obverse.engine.results.chart import Axis, Chart, Look
from obverse.engine.results.figure_settings import KEYS, FigureEdits, Presentation
from obverse.engine.results.names import printed_names, unused_names
from obverse.engine.results.phrases import renamed
from obverse.engine.results.result import Kind, Result, Table

_UNIT = re.compile(r"per (1[\d,]*)|(?<=\()%(?=\))")


def restyled[R: Result](result: R, study: Mapping[str, Any]) -> R:
    """As if its study had had this one's `figure` and `names`."""
    settings = {key: value for key, value in result.provenance.settings.items() if key not in KEYS}
    return replace(result, provenance=replace(result.provenance, settings=settings | _stated(study)))


def presented[R: Result](result: R) -> R:
    """With its study's edits made to its figures, tables and findings."""
    wanted = _wanted(result)
    names, frames = printed_names(result, wanted.names), {table.name: table.frame for table in result.tables}
    headline, *findings = (
        one.with_names(names).filled_from(frames) if names else one for one in (result.headline, *result.findings)
    )
    return replace(
        result,
        headline=headline,
        findings=tuple(findings),
        charts=tuple(_edited(one, wanted.figure.get(one.name, FigureEdits()), names) for one in result.charts),
        tables=tuple(_named(table, names) for table in result.tables),
    )


def names_of(result: Result) -> Mapping[str, str]:
    return _wanted(result).names


def applies(key: str, chart: Chart) -> bool:
    """Whether an edit can do anything to a figure without making it wrong."""
    has_axes, free = chart.mark not in ("tile", "diagram"), chart.reference != "diagonal" and not chart.y.lanes
    able = {
        "per": has_axes and free and _UNIT.search(chart.y.title) is not None,
        "y_limits": has_axes and not chart.y.lanes,
        "log": chart.can_log,
        "series": bool(chart.panels) and not chart.own_axes and chart.mark != "bar",
    }
    return able.get(key, has_axes or key not in ("x_label", "y_label", "x_limits", "hide", "order", "colours"))


def unused_edits(result: Result) -> list[str]:
    """A sentence for each that is misspelt or cannot apply. It is for the screen, since it may quote any label."""
    wanted = _wanted(result)
    sentences = unused_names(result, wanted.names)
    for name, edits in wanted.figure.items():
        if name not in result.figure_names:
            sentences.append(f"There is no figure '{name}' to edit. {suggestion(name, result.figure_names)}")
            continue
        chart = result.chart(name)
        sentences += [
            f"'{key}' does not apply to the figure '{name}'."
            for key in edits.model_fields_set
            if not applies(key, chart)
        ]
        if edits.series not in (None, chart.series, *chart.panels):
            sentences.append(f"The figure '{name}' has no panels by '{edits.series}'.")
        layers = _edited(chart, edits, {}).layers
        known = {str(label) for one in layers for label in (result[one.table][one.series] if one.series else [one.key])}
        for label in sorted({*edits.hide, *edits.order, *edits.colours} - known):
            sentences.append(f"The figure '{name}' has no series '{label}'. {suggestion(label, sorted(known))}")
    return sentences


def _wanted(result: Result) -> Presentation:
    return validate(Presentation, _stated(result.provenance.settings))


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
    return replace(table, title=renamed(table.title, names), columns=tuple(columns))


def _edited(chart: Chart, edits: FigureEdits, names: Mapping[str, str]) -> Chart:
    edits = FigureEdits(**{key: getattr(edits, key) for key in edits.model_fields_set if applies(key, chart)})
    x = replace(chart.x, title=names.get(chart.x.column, chart.x.title), limits=edits.x_limits or chart.x.limits)
    if x.positions:
        x = replace(x, positions={names.get(label, label): place for label, place in x.positions.items()})
    y = _per(chart.y, edits.per)
    y = replace(y, limits=edits.y_limits or y.limits, log=y.log if edits.log is None else edits.log)
    x, y = (
        axis if label is None else replace(axis, title=label)
        for axis, label in ((x, edits.x_label), (y, edits.y_label))
    )
    if edits.series in chart.panels:
        panels = (chart.series if name == edits.series else name for name in chart.panels)
        chart = replace(chart, series=edits.series, panels=tuple(filter(None, panels)))
    look = Look(**{name: getattr(edits, name) for name in Look.__annotations__})
    layer = FigureEdits(series=edits.series)
    return replace(
        chart,
        title=edits.title or renamed(chart.title, names),
        x=x,
        y=y,
        words={**chart.words, **names},
        banded_panels=frozenset(names.get(name, name) for name in chart.banded_panels),
        look=look,
        overlays=tuple(_edited(one, layer, names) for one in chart.overlays),
    )


def _per(axis: Axis, per: int | None) -> Axis:
    if per is None or not (unit := _UNIT.search(axis.title)):
        return axis
    factor = per / int((unit[1] or "100").replace(",", ""))
    limits = axis.limits and (axis.limits[0] * factor, axis.limits[1] * factor)
    return replace(axis, title=_UNIT.sub(f"per {per:,}", axis.title, 1), scale=axis.scale * factor, limits=limits)
