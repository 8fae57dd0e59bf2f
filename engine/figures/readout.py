"""What hovering over a figure says about a row of its table."""

import math

import pandas as pd

from obverse.engine.base.wording import figure
from obverse.engine.results.chart import Chart
from obverse.engine.results.result import Result, Table


def read_out(chart: Chart, result: Result, row: int) -> list[str]:
    table = result.table(chart.table)
    cells = table.frame.iloc[row]

    def number(name: str | None, scale: float) -> str:
        return "" if name is None or pd.isna(cells[name]) else _number(float(cells[name]) * scale)

    if chart.mark == "diagram":
        return _details(chart, table, row)
    named = table.frame[chart.x.column].dtype.kind not in "iuf"
    groups = [chart.panel_rows, *chart.panels, chart.series, chart.x.column if named else None]
    lines = [", ".join(chart.word(name, cells[name]) for name in groups if name) or chart.key]
    if not named:
        lines.append(f"{chart.x.title}: {number(chart.x.column, chart.x.scale)}")
    value, lower, upper = (number(name, chart.y.scale) for name in (chart.y.column, chart.lower, chart.upper))
    limits = (
        f"{lower} to {upper}" if lower and upper else f"at least {lower}" if lower else upper and f"at most {upper}"
    )
    if not (chart.y.lanes and value.startswith("-")):
        lines.append(f"{chart.y.title}: {f'{value} ({limits})' if value and limits else value or limits}")
    return [line for line in (*lines, *_details(chart, table, row)) if line]


def _details(chart: Chart, table: Table, row: int) -> list[str]:
    lines, columns = [], {column.name: column for column in table.columns}
    for name in chart.details:
        value, column = table.frame[name].iloc[row], columns[name]
        if pd.notna(value) and value != "":
            is_number = table.frame[name].dtype.kind in "iuf"
            text = f"{_number(100 * value)}%" if column.percent else _number(float(value)) if is_number else value
            lines.append(f"{column.title}: {text}")
    return lines


def _number(value: float) -> str:
    return f"{value:,.0f}" if math.isfinite(value) and value % 1 == 0 else figure(value)
