"""Gathering a column's values, one by one or by ranges, into new levels."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QPushButton,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from obverse.engine.base.errors import InputError
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.preparing.selection import select
from obverse.engine.tables.ranges import parse_ranges
from obverse.engine.tables.reading import Level
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.steps.data.by_column import ByColumn, spelling
from obverse.gui.steps.data.levels import as_level, list_levels
from obverse.gui.widgets.form import Field

MOST_LEVELS = 300
NEW_LEVEL = 2


@dataclass(frozen=True)
class Line:
    """A level of the column, or a range that the study lists for it."""

    label: str
    value: Level
    rows: int
    home: str
    removed_from: Callable[[Any], list[Level]]
    by_range: bool = False


class RecodeField(Field):
    def __init__(self, document: Document, section: str) -> None:
        holder = QWidget()
        super().__init__(document, f"{section}.recode", holder, above=True)
        self._entries = ByColumn(document, section)
        self._data: Dataset | None = None
        self._column = self._name = ""
        self._lines: list[Line] = []
        self._listed: object = None
        self.table = QTableWidget(0, 3)
        self.table.setAccessibleName("Recode")
        self.table.setShowGrid(False)
        self.table.setAlternatingRowColors(True)
        self.table.setTabKeyNavigation(False)
        self.table.setHorizontalHeaderLabels(["Value", "Rows", "New level"])
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.verticalHeader().hide()
        self.table.setEditTriggers(QTableWidget.EditTrigger.AllEditTriggers)
        self.table.setMinimumHeight(150)
        self.range, self.level = QLineEdit(placeholderText="1-3, 18+, I20-I52"), QLineEdit(placeholderText="New level")
        self.range.setAccessibleName("Range to recode")
        self.level.setAccessibleName("Its new level")
        self.add = QPushButton("Add range")
        beneath = QHBoxLayout()
        beneath.addWidget(self.range, 4)
        beneath.addWidget(self.level, 3)
        beneath.addWidget(self.add)
        layout = QVBoxLayout(holder)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.table, 1)
        layout.addLayout(beneath)
        self._hint = self.add_note("")
        self.grid.setRowStretch(1, 1)
        self.table.itemChanged.connect(lambda item: self._assign(self._lines[item.row()], item.text().strip()))
        self.range.returnPressed.connect(self.level.setFocus)
        self.level.returnPressed.connect(self._add_ranges)
        self.add.clicked.connect(self._add_ranges)

    def show_column(self, data: Dataset | None, column: str, name: str) -> None:
        """`column` is its name in `data`, and `name` the one that the study gives it."""
        self._data, self._column, self._name = data if data is not None and data.has(column) else None, column, name
        basis = (self._data and self._data.column(column), name, self._groups())
        if basis == self._listed:
            return
        self._listed, self._lines = basis, self._list_lines()
        with QSignalBlocker(self.table):
            self.table.setRowCount(len(self._lines))
            for row, line in enumerate(self._lines):
                for place, text in enumerate((line.label, f"{line.rows:,}", line.home)):
                    if (item := self.table.item(row, place)) is None:
                        item = QTableWidgetItem()
                        item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                        self.table.setItem(row, place, item)
                    editable = Qt.ItemFlag.NoItemFlags if line.by_range else QTableWidgetItem().flags()
                    item.setFlags(editable if place == NEW_LEVEL else Qt.ItemFlag.ItemIsEnabled)
                    item.setText(text)

    def _groups(self) -> dict[str, Any]:
        return as_dict(self._entries.get("recode", self._name))

    def _list_lines(self) -> list[Line]:
        """Ranges come first, with any listed value that is not among the levels shown."""
        groups, column = self._groups(), None if self._data is None else self._data.column(self._column)
        levels = [] if column is None else list_levels(column, MOST_LEVELS)
        self._hint.setText(
            f"This column has over {MOST_LEVELS} different values, too many to list. Gather them by ranges."
            if levels is None
            else "Type a new level beside a value, or add a range. Clear a new level to undo it."
        )
        lines: list[Line] = []
        ranged: dict[int, str] = {}
        for new, values in groups.items():
            for value in as_list(values):
                if levels and column is not None and column.find(value).any():
                    continue
                cells, rows = self._held_by(value)
                ranged |= dict.fromkeys(cells if levels else (), new)
                lines.append(Line(str(value), value, rows, new, partial(_without, value)))
        for level in levels or []:
            home = next((new for new, values in groups.items() if level.among(values)), "")
            by_range = "" if home else ranged.get(level.cell, "")
            lines.append(
                Line(level.label, level.value, level.rows, home or by_range, level.removed_from, bool(by_range))
            )
        return lines

    def _held_by(self, value: Level) -> tuple[list[int], int]:
        """The distinct cells in a range, and the number of their rows."""
        if self._data is not None:
            with suppress(InputError):  # the study's own check reports it
                # Under its new name, since an age in a range is a completed year.
                named = self._data.with_column(self._name, self._data.column(self._column))
                inside = select(named, self._name, [value]).inside
                return np.flatnonzero(inside).tolist(), int(inside[named.column(self._name).codes].sum())
        return [], 0

    def _assign(self, line: Line, new: str) -> None:
        groups = {name: line.removed_from(values) for name, values in self._groups().items()}
        self._store(groups, [line.value], new)

    def _add_ranges(self) -> None:
        texts, new = (
            [text for part in self.range.text().split(",") if (text := part.strip())],
            self.level.text().strip(),
        )
        if not texts or not new:
            self.message.show_message("Type a range, and the new level that its values get.", "caution")
            return
        try:
            for text in texts:
                if self._data is None or not self._data.column(self._column).find(text).any():
                    parse_ranges([text])
        except ValueError as problem:
            self.message.show_message(str(problem), "fail")
            return
        groups = self._groups()
        for text in texts:
            groups = {name: _without(text, values) for name, values in groups.items()}
        self.message.clear()
        self.range.clear()
        self.level.clear()
        self.range.setFocus()
        self._store(groups, [as_level(text) for text in texts], new)

    def _store(self, groups: dict[str, list[Level]], values: list[Level], new: str) -> None:
        if new:
            groups.setdefault(spelling(groups, new), []).extend(values)
        self._entries.put("recode", self._name, {name: own for name, own in groups.items() if own} or None)


def _without(value: Level, values: Any) -> list[Level]:
    return [other for other in as_list(values) if level_key(other) != level_key(value)]
