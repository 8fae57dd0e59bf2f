"""The report of any analysis, as one HTML file, PDF or Word. All are filled from the same plain data."""

import base64
import json
from dataclasses import replace
from functools import cached_property
from itertools import compress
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
from obverse.engine.figures.layout import lay_out
from obverse.engine.results.result import Column, Kind, Table

MOST_ROWS, WIDEST_CELL = 300, 60
_STATUSES = {"pass": "Passed", "caution": "Caution", "fail": "Failed"}

type Block = dict[str, Any]


class Report:
    def __init__(self, release: Release, drawings: Drawings, settings: ExportSettings, task: Task) -> None:
        self._release, self._drawings, self._task = release, drawings, task
        # The page decides the figures' size, whatever is asked of their own files.
        self._settings = ExportSettings(
            log_axis=settings.log_axis, charts=settings.charts, main_only=settings.main_only
        )

    def html(self) -> bytes:
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        # As an image, a drawing can run no script and fetch nothing.
        environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
        template = environment.from_string((TEMPLATES / "report.html").read_text(encoding="utf-8"))
        return template.render(self._content).encode()

    def pdf(self) -> bytes:
        return typeset("report.typ", json.dumps(self._content, ensure_ascii=False))

    def docx(self) -> bytes:
        from obverse.engine.export.word import word_document

        return word_document(self._content)

    @cached_property
    def _content(self) -> dict[str, Any]:
        release = self._release
        result, provenance = release.result, release.result.provenance
        checks = [[check.title, _STATUSES[check.status], check.statement.text] for check in result.checks]
        sections: dict[str, list[Block]] = {
            "Findings": [_text(result.headline.text, "lead"), *(_text(one.text) for one in result.findings)],
            "Figures": self._figures("Estimates"),
            "Tables": [_table(table) for table in result.tables if table.in_report and len(table.frame)],
            "Checks": [_grid("", ["Check", "Result", "Details"], checks)],
            **{notes.heading: [_text(one.text) for one in notes.statements] for notes in result.notes},
            "Appendix: uncertainty and sensitivity": self._figures("Sensitivity"),
            "Appendix: the fit and its checks": [*self._figures("The fit"), *self._figures("Checks")],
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
        for kind in ("figure", "table"):
            own = (
                block for blocks in sections.values() for block in blocks if block["kind"] == kind and block["title"]
            )
            for number, block in enumerate(own, 1):
                block["title"] = f"{kind.capitalize()} {number}. {block['title'].removesuffix('.')}."
        return {
            "title": result.title,
            "simulated": result.simulated,
            "sections": [{"heading": heading, "blocks": blocks} for heading, blocks in sections.items() if blocks],
        }

    def _figures(self, group: str) -> list[Block]:
        blocks = []
        for chart in self._release.result.charts:
            if chart.group == group and chart.in_report and self._settings.wants(chart):
                self._task.check()
                # Its title and caption are text beneath it, and the page decides its size.
                look = replace(
                    chart.look, title="", caption=False, width_mm=None, height_mm=None, font=None, font_size=None
                )
                drawing = self._drawings.svg(chart.name, self._settings, look)
                caption = lay_out(replace(chart, look=replace(look, caption=True)), self._release.result).caption
                blocks.append({"kind": "figure", "title": chart.title, "caption": caption, "svg": drawing})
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
    for name, labels in table.printed_rows.items():
        table = replace(table, frame=table.frame[table.frame[name].isin(labels)])
    frame = table.in_words.head(MOST_ROWS)
    # In print a withheld cell speaks for itself.
    notes = frame["note"].astype("str").fillna("") if "note" in frame else pd.Series("", frame.index)
    gone, bounds = (notes.str.extract(f"{start}([^;]*)")[0].fillna("").str.split(", ") for start in (EMPTY, BOUNDED))
    frame = frame.assign(note=notes.str.replace(f"(; )?({BOUNDED}|{EMPTY}).*", "", regex=True))
    columns = [column for column in table.columns if column.name != "marked"]

    def printed(value: Any, column: Column, hidden: list[str], bounded: list[str]) -> str:
        if column.name in bounded:
            return f"{'≥' if column.name == 'lower' else '≤'} {value:g}"
        return "withheld" if column.name in hidden else _cell(value, column)

    cells = [
        [printed(value, column, *how) for value, *how in zip(frame[column.name], gone, bounds, strict=True)]
        for column in columns
    ]
    if any(map(any, cells)):
        columns, cells = list(compress(columns, map(any, cells))), list(filter(any, cells))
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
        return figure(float(value), 2 if float(f"{value:.2g}") == value else 3)  # a rounded one gains no digit
    return f"{value:.0f}" if column.kind == Kind.LABEL else f"{value:,.0f}"
