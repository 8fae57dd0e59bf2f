"""Fields for keys that hold several values: a list of numbers on one line, or a small table."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QAbstractItemDelegate, QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_list
from obverse.gui.widgets.form import Field, TextField, number_or_text

type Rows = list[list[Any]]


def numbers_in(text: str) -> list[Any]:
    return [number_or_text(part) for part in re.findall(r"[^,;\s]+", text)]


def as_line(values: Any) -> str:
    return ", ".join(map(str, as_list(values)))


class NumbersField(TextField):
    def __init__(self, document: Document, key: str, wide: bool = False) -> None:
        super().__init__(document, key, wide)
        self.line.setPlaceholderText(as_line(self.default))

    def parse(self, text: str) -> Any:
        return numbers_in(text) or None

    def display(self, value: Any) -> None:
        if numbers_in(self.line.text()) != as_list(value):
            self.line.setText(as_line(value))


class _Grid(QTableWidget):
    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        """Tab leaves the table after its last cell, where Qt would go round again."""
        forward, cell = hint == hint.EditNextItem, (self.currentRow(), self.currentColumn())
        last = (self.rowCount() - 1, self.columnCount() - 1) if forward else (0, 0)
        leaving = cell == last and (forward or hint == hint.EditPreviousItem)
        super().closeEditor(editor, hint.NoHint if leaving else hint)
        if leaving:
            self.focusNextPrevChild(forward)

    def showEvent(self, event: QShowEvent) -> None:
        """A grid that was filled before it joined the window had not yet been given the window's style."""
        super().showEvent(event)
        _fit_height(self)


def small_table(name: str) -> QTableWidget:
    table = _Grid()
    table.setAccessibleName(name)
    table.setEditTriggers(QTableWidget.EditTrigger.AllEditTriggers)
    table.setTabKeyNavigation(False)
    table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 12)
    return table


def fill_table(table: QTableWidget, rows: Rows, headings: Sequence[str]) -> None:
    """As tall as its rows, so that the page scrolls and not the table."""
    with QSignalBlocker(table):
        table.setRowCount(len(rows))
        table.setColumnCount(len(headings))
        table.setHorizontalHeaderLabels(list(headings))
        for row, cells in enumerate(rows):
            for place, cell in enumerate(cells):
                if (item := table.item(row, place)) is None:
                    item = QTableWidgetItem()
                    table.setItem(row, place, item)
                item.setText("" if cell is None else str(cell))
    _fit_height(table)


def _fit_height(table: QTableWidget) -> None:
    table.ensurePolished()
    table.setFixedHeight(table.horizontalHeader().sizeHint().height() + table.verticalHeader().length() + 4)


def table_texts(table: QTableWidget) -> list[list[str]]:
    cells = ([table.item(row, place) for place in range(table.columnCount())] for row in range(table.rowCount()))
    return [[item.text().strip() if item else "" for item in row] for row in cells]


class GridField(Field):
    """A row for each entry, and an empty one to add another. Emptying a row's first cell removes it."""

    def __init__(
        self,
        document: Document,
        key: str,
        headings: Sequence[str],
        to_rows: Callable[[Any], Rows],
        from_rows: Callable[[list[list[str]]], Any],
    ) -> None:
        self.table, self._headings, self._to_rows, self._from_rows = small_table(key), headings, to_rows, from_rows
        super().__init__(document, key, self.table, above=True)
        self.table.verticalHeader().hide()
        self.add_note(f"{self.help()} Empty a row's first cell to remove it.")
        self.table.itemChanged.connect(self._edited)
        self.refresh()

    def display(self, value: Any) -> None:
        fill_table(self.table, [*self._to_rows(value), [None] * len(self._headings)], self._headings)

    def _edited(self) -> None:
        self.store(self._from_rows([row for row in table_texts(self.table) if row[0]]))
