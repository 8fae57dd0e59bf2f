"""Renaming a column, correcting its type, and gathering its values into new levels or bands."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.description import type_of
from obverse.engine.tables.levels import level_key
from obverse.gui.session.document import Document
from obverse.gui.session.sources import SourceTables, as_dict
from obverse.gui.steps.data.by_column import ByColumn, spelling
from obverse.gui.steps.data.levels import ListedLevel, list_levels
from obverse.gui.widgets.basic import Choice, label
from obverse.gui.widgets.form import Field
from obverse.gui.widgets.grid_field import as_line, numbers_in

MOST_LEVELS = 300
NEW_LEVEL = 2
TYPES = {"number": "Numbers", "text": "Text"}

type Follow = Callable[[str, str], dict[str, Any]]
"""The changes that let other keys follow a column from its old name to its new one."""


class ColumnsTab(QWidget):
    def __init__(self, document: Document, section: str, follow: Follow) -> None:
        super().__init__()
        self._document, self._section, self._follow = document, section, follow
        self._entries = ByColumn(document, section)
        self._levels: list[ListedLevel] = []
        self._listed: object = None
        self.column, self.name, self.type = Choice(), QLineEdit(), Choice()
        self.table = QTableWidget(0, 3)
        self.table.setShowGrid(False)
        self.table.setAlternatingRowColors(True)
        self.table.setTabKeyNavigation(False)
        self.table.setHorizontalHeaderLabels(["Value", "Rows", "New level"])
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.verticalHeader().hide()
        self.table.setEditTriggers(QTableWidget.EditTrigger.AllEditTriggers)
        self.table.setMinimumHeight(170)

        layout = QVBoxLayout(self)
        layout.setSpacing(8)
        self.column.setAccessibleName("Column")
        layout.addWidget(label("Choose a column here, or click it in the table.", "muted"))
        layout.addWidget(self.column)
        self.bands = QLineEdit(placeholderText="Where they start: 15, 35, 45")
        editors = ("columns", "Rename to", self.name), ("types", "Read as", self.type), ("bands", "Bands", self.bands)
        for key, title, editor in editors:
            field = Field(document, f"{section}.{key}", editor)
            field.title.setText(title)
            layout.addWidget(field)
        recode = Field(document, f"{section}.recode", self.table, above=True)
        self._hint = recode.add_note("")
        recode.grid.setRowStretch(1, 1)
        layout.addWidget(recode, 1)

        self.column.activated.connect(self._refresh)
        self.name.editingFinished.connect(self._rename)
        self.bands.editingFinished.connect(self._set_bands)
        self.type.activated.connect(self._set_type)
        self.table.itemChanged.connect(self._recode)
        document.changed.connect(self._refresh)
        document.datasets_changed.connect(self._refresh)
        self._refresh()

    def select(self, name: str) -> None:
        """By its name in the file, or its new one."""
        self._refresh(chosen=self._renames().get(name, name))

    def _table(self) -> Dataset | None:
        tables = self._document.sources.get(self._section, SourceTables())
        return tables.stacked if tables.joined is None else tables.joined

    def _renames(self) -> dict[str, str]:
        return {new: str(old) for new, old in self._entries.all("columns").items()}

    def _new_name(self, column: str) -> str:
        return next((new for new, old in self._renames().items() if level_key(old) == level_key(column)), column)

    def _types_key(self, column: str) -> tuple[str, str]:
        """A joined column's type is stated with its own file, under the name that it has there."""
        table = self._table()
        if table is not None and table.has(column) and table.column(column).origin.section:
            return "join.types", table.column(column).heading
        return "types", column

    def _columns(self) -> list[str]:
        """The file's columns, then those that the study names and the file lacks, so that they can be cleared."""
        table = self._table()
        present = [] if table is None else list(table.columns)
        known = set(map(level_key, present))
        renamed = known | set(map(level_key, self._renames()))
        absent = [
            name for name in (*self._renames().values(), *self._entries.all("types")) if level_key(name) not in known
        ]
        gathered = [*self._entries.all("recode"), *self._entries.all("bands")]
        return [
            *present,
            *dict.fromkeys(absent + [name for name in gathered if level_key(name) not in renamed]),
        ]

    def _refresh(self, *_: object, chosen: str | None = None) -> None:
        columns, table = self._columns(), self._table()
        wanted = level_key(chosen or self.column.value())
        column = next((name for name in columns if level_key(name) == wanted), columns[0] if columns else None)
        captions = [name if (new := self._new_name(name)) == name else f"{name}  →  {new}" for name in columns]
        self.column.offer(zip(captions, columns, strict=True), column)
        self.setEnabled(column is not None)
        if column is None:
            self.table.setRowCount(0)
            self._listed = None
            return
        found = table.column(column) if table is not None and table.has(column) else None
        if not self.name.isModified():
            self.name.setText("" if self._new_name(column) == column else self._new_name(column))
        self.name.setPlaceholderText(column)
        if not self.bands.isModified():
            self.bands.setText(as_line(self._entries.get("bands", self._new_name(column))))
        key, heading = self._types_key(column)
        stated = self._entries.get(key, heading)
        detected = "" if stated or found is None else f" ({type_of(found)})"
        self.type.offer([(f"Detect{detected}", None), *((words, kind) for kind, words in TYPES.items())], stated)

        if found is not self._listed or found is None:
            self._listed = found
            levels = [] if found is None else list_levels(found, MOST_LEVELS)
            self._levels = levels or []
            self._hint.setText(
                f"This column has over {MOST_LEVELS} different values, too many to recode here."
                if levels is None
                else "Type a new level beside a value. Values given the same one are gathered."
            )
        self._show_levels(self._groups(column))

    def _groups(self, column: str) -> dict[str, Any]:
        return as_dict(self._entries.get("recode", self._new_name(column)))

    def _show_levels(self, groups: dict[str, Any]) -> None:
        homes = [next((new for new, values in groups.items() if level.among(values)), "") for level in self._levels]
        with QSignalBlocker(self.table):
            self.table.setRowCount(len(self._levels))
            for row, (level, home) in enumerate(zip(self._levels, homes, strict=True)):
                for place, text in enumerate((level.label, f"{level.rows:,}", home)):
                    if (item := self.table.item(row, place)) is None:
                        item = QTableWidgetItem()
                        item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                        if place != NEW_LEVEL:
                            item.setFlags(Qt.ItemFlag.ItemIsEnabled)
                        self.table.setItem(row, place, item)
                    item.setText(text)

    def _rename(self) -> None:
        column = self.column.value()
        if not self.name.isModified() or column is None:
            return
        self.name.setModified(False)
        old, new = self._new_name(column), self.name.text().strip() or column
        renames = {name: source for name, source in self._renames().items() if name != old}
        if new != column and (holder := renames.get(spelling(renames, new))):
            field = next(field for field in self.findChildren(Field) if field.editor is self.name)
            field.message.show_message(f"'{holder}' is already renamed '{new}'. Choose another name.", "fail")
            return
        if old == new:
            return
        changes = {f"{self._section}.columns": renames | ({} if new == column else {new: column}) or None}
        changes |= self._entries.following({old: new})
        self._document.update(changes | self._follow(old, new))

    def _set_bands(self) -> None:
        if self.bands.isModified():
            self.bands.setModified(False)
            starts = numbers_in(self.bands.text())
            self._entries.put("bands", self._new_name(self.column.value()), starts or None)

    def _set_type(self) -> None:
        key, heading = self._types_key(self.column.value())
        self._entries.put(key, heading, self.type.value())

    def _recode(self, item: QTableWidgetItem) -> None:
        column, level, new = self.column.value(), self._levels[item.row()], item.text().strip()
        groups = {name: level.removed_from(values) for name, values in self._groups(column).items()}
        if new:
            groups.setdefault(spelling(groups, new), []).append(level.value)
        self._entries.put(
            "recode", self._new_name(column), {name: values for name, values in groups.items() if values} or None
        )
