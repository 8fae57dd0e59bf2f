"""The report of any analysis, as one HTML file and as PDF. Both are filled from the same plain data."""

import base64
import json
from functools import cached_property
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from obverse.engine.base.task import Task
from obverse.engine.base.wording import figure
from obverse.engine.disclosure.release import Release
from obverse.engine.disclosure.tables import BOUNDED, EMPTY
from obverse.engine.export.drawings import Drawings
from obverse.engine.export.settings import ExportSettings
from obverse.engine.export.typeset import TEMPLATES, typeset
from obverse.engine.results.result import Column, Kind, Table

MOST_ROWS, WIDEST_CELL = 300, 60
_GROUPS = {
    "Estimates": "Figures",
    "Sensitivity": "Uncertainty and sensitivity",
    "The fit": "Understanding the fit",
}
_STATUSES = {"pass": "Passed", "caution": "Caution", "fail": "Failed"}

type Block = dict[str, Any]


class Report:
    def __init__(self, release: Release, drawings: Drawings, settings: ExportSettings, task: Task) -> None:
        self._release, self._drawings, self._task = release, drawings, task
        # The page decides the figures' size, whatever is asked of their own files.
        self._settings = ExportSettings(log_axis=settings.log_axis, charts=settings.charts)

    def html(self) -> bytes:
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        # As an image, a drawing can run no script and fetch nothing.
        environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
        template = environment.from_string((TEMPLATES / "report.html").read_text(encoding="utf-8"))
        return template.render(self._content).encode()

    def pdf(self) -> bytes:
        return typeset("report.typ", json.dumps(self._content, ensure_ascii=False))

    @cached_property
    def _content(self) -> dict[str, Any]:
        release = self._release
        result, provenance = release.result, release.result.provenance
        checks = [[check.title, _STATUSES[check.status], check.statement.text] for check in result.checks]
        sections: dict[str, list[Block]] = {
            "Findings": [_text(result.headline.text, "lead"), *(_text(one.text) for one in result.findings)],
            **{heading: self._figures(group) for group, heading in _GROUPS.items()},
            "Tables": [_table(table) for table in result.tables if table.in_report and len(table.frame)],
            "Checks": [_grid("", ["Check", "Result", "Details"], checks), *self._figures("Checks")],
            **{notes.heading: [_text(one.text) for one in notes.statements] for notes in result.notes},
            "Disclosure control": [
                _text(line) for line in (release.rule, *(release.withheld or ["Nothing was withheld."]))
            ],
            "Versions and inputs": [
                _text(", ".join(f"{name} {version}" for name, version in provenance.versions.items())),
                *(
                    _text(f"{name}\nSHA-256 {digest}" if digest else name, "small")
                    for name, digest in provenance.inputs
                ),
            ],
        }
        return {
            "title": result.title,
            "simulated": result.simulated,
            "sections": [{"heading": heading, "blocks": blocks} for heading, blocks in sections.items() if blocks],
        }

    def _figures(self, group: str) -> list[Block]:
        blocks = []
        for chart in self._release.result.charts:
            if chart.group == group and chart.in_report and self._settings.wants(chart.name):
                self._task.check()
                drawing = self._drawings.svg(chart.name, self._settings)
                blocks.append({"kind": "figure", "title": chart.title, "svg": drawing})
        return blocks


def _text(text: str, kind: str = "text") -> Block:
    return {"kind": kind, "text": text}


def _grid(title: str, headings: list[str], rows: list[list[str]], **more: Any) -> Block:
    """A column's share of the page follows its longest cell, up to a point, and never splits a word of its heading."""
    widths = [
        3 + max(*map(len, heading.split() or [""]), min(max(map(len, cells), default=0), WIDEST_CELL))
        for heading, *cells in zip(headings, *rows, strict=True)
    ]
    plain = {"numeric": [False] * len(headings), "caption": ""}
    return {"kind": "table", "title": title, "headings": headings, "rows": rows, "widths": widths, **plain, **more}


def _table(table: Table) -> Block:
    frame = table.in_words.head(MOST_ROWS)
    # In print a withheld cell speaks for itself.
    notes = frame["note"].astype("str").fillna("") if "note" in frame else pd.Series("", frame.index)
    gone, bounds = (notes.str.extract(f"{start}([^;]*)")[0].fillna("").str.split(", ") for start in (EMPTY, BOUNDED))
    frame = frame.assign(note=notes.str.replace(f"(; )?({BOUNDED}|{EMPTY}).*", "", regex=True))
    columns = [column for column in table.columns if column.name != "note" or frame["note"].any()]

    def printed(value: Any, column: Column, hidden: list[str], bounded: list[str]) -> str:
        if column.name in bounded:
            return f"{'≥' if column.name == 'lower' else '≤'} {value:g}"
        return "withheld" if column.name in hidden else _cell(value, column)

    cells = [
        [printed(value, column, *how) for value, *how in zip(frame[column.name], gone, bounds, strict=True)]
        for column in columns
    ]
    numeric = [frame[column.name].dtype.kind in "iuf" for column in columns]
    more = f"The first {MOST_ROWS} of {len(table.frame):,} rows." if len(table.frame) > MOST_ROWS else ""
    return _grid(
        table.title,
        [column.title[:1].upper() + column.title[1:] for column in columns],
        [list(row) for row in zip(*cells, strict=True)],
        numeric=numeric,
        caption=f"{table.caption} {more}".strip(),
    )


def _cell(value: Any, column: Column) -> str:
    if pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "Yes" if value else "No"
    if not isinstance(value, int | float | np.integer | np.floating):
        return str(value)
    if column.percent:
        return f"{100 * value:.1f}%"
    if value % 1:
        return figure(float(value))
    return f"{value:.0f}" if column.kind == Kind.LABEL else f"{value:,.0f}"
