"""A read-only table that sorts and copies, and reads only the cells in view."""

import csv
import io
import math
from collections.abc import Collection, Mapping
from datetime import datetime, time
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QFontMetrics, QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractItemView, QTableView, QWidget

from obverse.engine.base.wording import SMALLEST_P, figure

if TYPE_CHECKING:
    from pandas import DataFrame

    from obverse.engine.results.result import Table

type Index = QModelIndex | QPersistentModelIndex

ROWS_MEASURED = 60
WIDEST_COLUMN = 420
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class FrameModel(QAbstractTableModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._frame: DataFrame | None = None
        self._columns: list[Any] = []
        self._titles: list[str] = []
        self._numeric: list[bool] = []
        self._percent: list[bool] = []
        self._counts: list[bool] = []
        self._estimates = False
        self._order: Any = range(0)

    def load(
        self,
        frame: "DataFrame",
        titles: Mapping[str, str],
        percent: Collection[str],
        counts: Collection[str] = (),
        estimates: bool = False,
    ) -> None:
        """Estimates are rounded and counts get thousands marks. Other numbers may be codes, and stay as read."""
        self.beginResetModel()
        self._frame = frame
        self._columns = [column.array for _, column in frame.items()]
        self._titles = [titles.get(name, str(name)) for name in frame.columns]
        self._numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]
        self._percent = [name in percent for name in frame.columns]
        self._counts = [name in counts for name in frame.columns]
        self._estimates = estimates
        self._order = range(len(frame))
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self._order)

    def columnCount(self, parent: Index | None = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self._columns)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return self.text(index.row(), index.column())
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return self._alignment(index.column())
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        across = orientation == Qt.Orientation.Horizontal
        if role == Qt.ItemDataRole.DisplayRole:
            return self._titles[section] if across else str(self._order[section] + 1)
        if role == Qt.ItemDataRole.TextAlignmentRole and across:
            return self._alignment(section)
        return None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if self._frame is None:
            return
        self.beginResetModel()
        if column < 0:
            self._order = range(len(self._frame))
        else:
            values = self._frame.iloc[:, column].reset_index(drop=True)
            if values.dtype == object:
                values = values.astype("string")
            self._order = values.sort_values(ascending=order == Qt.SortOrder.AscendingOrder, kind="stable").index
        self.endResetModel()

    def text(self, row: int, column: int) -> str:
        import pandas as pd

        value = self._columns[column][self._order[row]]
        if pd.isna(value) is True:
            return ""
        if self._numeric[column]:
            return self._number(value, column)
        if pd.api.types.is_bool(value):
            return "Yes" if value else "No"
        if isinstance(value, datetime) and value.time() == time():
            return value.date().isoformat()
        return str(value)

    def copied(self, row: int, column: int) -> str:
        """A cell for the clipboard: numbers in full, and text that a spreadsheet will not take for a formula."""
        text = self.text(row, column)
        if text and self._numeric[column]:
            return str(self._columns[column][self._order[row]]).removesuffix(".0")
        return as_text(text)

    def _number(self, value: float, column: int) -> str:
        if math.isinf(value):
            return "∞" if value > 0 else "−∞"
        if self._percent[column]:
            return f"{figure(100 * value)}%"
        if value == int(value) and abs(value) < 2**63:
            return f"{int(value):,}" if self._counts[column] else str(int(value))
        if not self._estimates:
            return f"{value:.10g}"
        return f"{value:.2e}" if SMALLEST_P < abs(value) < 1e-4 else figure(value, 4)

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        side = Qt.AlignmentFlag.AlignRight if self._numeric[column] else Qt.AlignmentFlag.AlignLeft
        return side | Qt.AlignmentFlag.AlignVCenter


def _on_two_lines(title: str) -> str:
    return title.replace(" (", "\n(", 1) if len(title) > 24 else title


def as_text(text: str) -> str:
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


class TableView(QTableView):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._model = FrameModel(self)
        self.setModel(self._model)
        self.setAlternatingRowColors(True)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 10)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)

    def show_frame(
        self, frame: "DataFrame", titles: Mapping[str, str] | None = None, percent: Collection[str] = ()
    ) -> None:
        self._model.load(frame, titles or {}, percent)
        self._arrange()

    def show_table(self, table: "Table") -> None:
        from obverse.engine.results.result import Kind

        self._model.load(
            table.in_words,
            titles={column.name: _on_two_lines(column.title) for column in table.columns},
            percent={column.name for column in table.columns if column.percent},
            counts={column.name for column in table.columns if column.kind == Kind.COUNT},
            estimates=True,
        )
        self._arrange()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_selection()
        else:
            super().keyPressEvent(event)

    def copy_selection(self) -> None:
        """Copy the selected rows and columns, under their titles when whole columns are selected."""
        selection = self.selectionModel().selection()
        blocks = [selection.at(place) for place in range(selection.count())]
        rows = sorted({row for block in blocks for row in range(block.top(), block.bottom() + 1)})
        columns = sorted({column for block in blocks for column in range(block.left(), block.right() + 1)})
        if not rows:
            return
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        if len(rows) == self._model.rowCount() and len(rows) * len(columns) > 1:
            titles = (self._model.headerData(column, Qt.Orientation.Horizontal) for column in columns)
            writer.writerow(as_text(title.replace("\n(", " (")) for title in titles)
        writer.writerows([self._model.copied(row, column) for column in columns] for row in rows)
        QGuiApplication.clipboard().setText(text.getvalue().removesuffix("\n"))

    def _arrange(self) -> None:
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.scrollToTop()
        heavy = self.font()
        heavy.setBold(True)
        title_metrics, metrics = QFontMetrics(heavy), self.fontMetrics()
        # A wide file is measured on fewer rows, so that it opens as quickly as a narrow one.
        columns = self._model.columnCount()
        rows = range(min(self._model.rowCount(), ROWS_MEASURED, max(3, 2400 // max(1, columns))))
        for column in range(columns):
            title = title_metrics.size(0, self._model.headerData(column, Qt.Orientation.Horizontal)).width()
            cells = max((metrics.horizontalAdvance(self._model.text(row, column)) for row in rows), default=0)
            self.setColumnWidth(column, min(WIDEST_COLUMN, max(title + 34, cells + 24, 56)))
