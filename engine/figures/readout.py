"""What hovering over a figure says about a row of its table."""

import math

import pandas as pd

from obverse.engine.figures.chart import Chart
from obverse.engine.result import Result
from obverse.engine.wording import figure


def read_out(chart: Chart, result: Result, row: int) -> list[str]:
    table = result.table(chart.table)
    cells, columns = table.frame.iloc[row], {column.name: column for column in table.columns}

    def number(name: str | None, scale: float) -> str:
        return "" if name is None or pd.isna(cells[name]) else _number(float(cells[name]) * scale)

    named = table.frame[chart.x.column].dtype.kind not in "iuf"
    groups = [chart.panel_rows, *chart.panels, chart.series, chart.x.column if named else None]
    lines = [", ".join(chart.word(name, cells[name]) for name in groups if name) or chart.key]
    if not named:
        lines.append(f"{chart.x.title}: {number(chart.x.column, chart.x.scale)}")
    value, lower, upper = (number(name, chart.y.scale) for name in (chart.y.column, chart.lower, chart.upper))
    limits = (
        f"{lower} to {upper}" if lower and upper else f"at least {lower}" if lower else upper and f"at most {upper}"
    )
    lines.append(f"{chart.y.title}: {f'{value} ({limits})' if value and limits else value or limits}")
    for name in chart.details:
        if table.frame[name].dtype.kind in "iuf":
            text = number(name, 100) + "%" if columns[name].percent else number(name, 1)
        else:
            text = "" if pd.isna(cells[name]) else str(cells[name])
        if text.rstrip("%"):
            lines.append(f"{columns[name].title}: {text}")
    return [line for line in lines if line]


def _number(value: float) -> str:
    return f"{value:,.0f}" if math.isfinite(value) and value % 1 == 0 else figure(value)
