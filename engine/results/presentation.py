"""How a study wants its figures drawn and its labels named. None of it changes a number, or needs a run."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from obverse.engine.base.settings import Settings, validate
from obverse.engine.results.chart import Axis, Chart, Look
from obverse.engine.results.result import Kind, Result, Table

KEYS = ("figure", "names")
_UNIT = re.compile(r"per (1[\d,]*)|(?<=\()%(?=\))")


def _rising(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] >= limits[1]:
        raise ValueError("the first limit must be below the second.")
    return limits


def _colour(text: str) -> str:
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        raise ValueError(f"'{text}' is not a colour such as #0072b2.")
    return text


Limits = Annotated[tuple[float, float], AfterValidator(_rising)]
Label = Annotated[str, Field(coerce_numbers_to_str=True)]


class FigureEdits(Settings):
    title: str | None = Field(None, title="Title", description='In place of its own; "" for none.')
    caption: bool = Field(True, title="Caption", description="Whether the note on its marks is drawn beneath it.")
    x_label: str | None = Field(None, title="X label", description="The title of the axis of groups, ages or times.")
    y_label: str | None = Field(None, title="Y label", description="The title of the axis of values.")
    x_limits: Limits | None = Field(None, title="X limits", description="Two numbers, for an axis of numbers.")
    y_limits: Limits | None = Field(None, title="Y limits", description="Two numbers, in the axis's unit.")
    per: int | None = Field(
        None, ge=1, title="Per", description="What a rate or percentage is shown per, such as 100000."
    )
    log: bool | None = Field(None, title="Logarithmic axis", description="Where one makes sense.")
    series: str | None = Field(None, title="Series by", description="A column of its panels, to swap with its series.")
    hide: tuple[Label, ...] = Field((), title="Hide", description="Series to leave out, as its table names them.")
    order: tuple[Label, ...] = Field((), title="Order", description="Series to put first.")
    colours: dict[str, Annotated[str, AfterValidator(_colour)]] = Field(
        {}, title="Colours", description="By series, such as #0072b2."
    )
    greyscale: bool = Field(False, title="Greyscale", description="Series then differ by their dashes and symbols.")
    letters: bool = Field(False, title="Panel letters", description="A, B, C before the panels' titles.")
    font_size: float | None = Field(
        None, ge=4, le=24, title="Font size", description="In points. Left out, it follows the size."
    )
    width_mm: float | None = Field(None, ge=40, le=600, title="Width (mm)", description="In place of the export's.")
    height_mm: float | None = Field(None, ge=40, le=600, title="Height (mm)", description="In place of the export's.")


class Presentation(Settings):
    figure: dict[str, FigureEdits] = Field({}, title="Figures", description="Changes to each figure, by its name.")
    names: dict[str, str] = Field(
        {}, title="Names", description="What to print for a level or a column, in every figure and the report's tables."
    )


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
