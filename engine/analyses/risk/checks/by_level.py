"""The checks of several binary models as one: each table stacked, and of each check the worst."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from obverse.engine.analyses.risk.inputs.exposure import Exposure
from obverse.engine.analyses.risk.model.estimates import LEVEL
from obverse.engine.results.chart import Chart
from obverse.engine.results.phrases import Label, Phrase
from obverse.engine.results.result import Check, Column, Kind, Table
from obverse.engine.results.stacking import stacked_tables
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import Part

_SEVERITY = ("pass", "caution", "fail")
MEANING = "Here the exposed are the cases at the named level, among those at no rarer one."


def of_all_models(parts: Sequence[Part], exposure: Exposure) -> Part:
    """`parts` are in the exposure's order."""
    if not exposure.named:
        return parts[0]
    tables: dict[str, dict[str, Table]] = {}
    charts: dict[str, Chart] = {}
    checks: dict[str, list[Check]] = {}
    for level, part in sorted(zip(exposure.order, parts, strict=False), key=lambda pair: pair[0]):
        name = exposure.levels[level]
        starts = {key: sum(len(table.frame) for table in own.values()) for key, own in tables.items()}
        drawn = {chart.name: _chart(chart, name, level) for chart in part.charts}
        charts |= {chart.name: chart for chart in drawn.values()}
        for table in part.tables:
            tables.setdefault(table.name, {})[name] = table
        for check in part.checks:
            opening = "Every model passes. " if len(parts) > 1 and check.status == "pass" else ""
            opening += f"For '{name}' against the commoner levels: "
            own = replace(
                check, statement=_moved(check.statement, opening, starts), chart=check.chart and drawn[check.chart].name
            )
            checks.setdefault(check.title, []).append(own)
    label = Column(LEVEL, "Model of", Kind.LABEL)
    return Part(
        [replace(stacked_tables(list(own.values()), label, list(own)), caption=MEANING) for own in tables.values()],
        list(charts.values()),
        checks=[max(own, key=lambda check: _SEVERITY.index(check.status)) for own in checks.values()],
    )


def _chart(chart: Chart, name: str, level: int) -> Chart:
    """A panel for each model or, if it has panels already, a figure."""
    chart = replace(chart, caption=f"{chart.caption} {MEANING}")
    if not chart.panels:
        return replace(chart, panels=(LEVEL,))
    where = {**chart.where, LEVEL: (name,)}
    return replace(
        chart,
        name=f"{chart.name}_{level + 1}",
        title=Phrase(chart.title, ": ", Label(name)),
        where=where,
        in_report=False,
    )


def _moved(statement: Statement, opening: str, starts: Mapping[str, int]) -> Statement:
    """To its rows of the stacked tables. The summary is of all the models, so no single one quotes it."""
    if statement.instead and any(cell.table == "summary" for cell in statement.cells):
        return _moved(statement.instead, opening, starts)
    fields = {
        key: replace(own, row=own.row + starts.get(own.table, 0)) if isinstance(own, Cell) else own
        for key, own in statement.fields.items()
    }
    instead = statement.instead and _moved(statement.instead, opening, starts)
    return Statement("", instead, "{opening}" + (statement.template or ""), {"opening": opening, **fields})
