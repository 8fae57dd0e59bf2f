"""Choosing the rows of a source that the study uses: by level, or by a range of numbers, dates or codes."""

from typing import Any

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from obverse.engine.base.wording import counted, listed
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.preparing.filters import has_levels, preset_ranges
from obverse.engine.tables.ranges import PRESETS
from obverse.gui.session.document import Document
from obverse.gui.session.sources import SourceTables, as_list
from obverse.gui.steps.data.by_column import ByColumn
from obverse.gui.steps.data.levels import ListedLevel, list_levels
from obverse.gui.widgets.basic import Choice, ElidedLabel, clear_layout, column_of, label, link_button, plain_tip
from obverse.gui.widgets.form import Field, row_of

MOST_LEVELS = 2000
STEPS = {"keep": "is", "drop": "is not", "ranges": "is in"}


class RowsTab(QWidget):
    def __init__(self, document: Document, section: str) -> None:
        super().__init__()
        self._document, self._section, self._entries = document, section, ByColumn(document, section)
        self._levels: list[ListedLevel] = []
        self._listed: object = None
        self.column, self.step, self.list = Choice(), Choice(), QListWidget()
        self.search = QLineEdit(placeholderText="Find a value")
        self.ranges = QLineEdit(placeholderText="2010-2016, 18+, C09.0-C09.9")
        self.preset = link_button("Keep oropharyngeal cancer (Tewari et al. 2021)")
        self._active = QVBoxLayout()
        self._lay_out()
        self.column.activated.connect(self._refresh)
        self.step.activated.connect(self._switch)
        self.search.textChanged.connect(self._narrow)
        self.list.itemChanged.connect(self._tick)
        self.ranges.editingFinished.connect(self._set_ranges)
        self.preset.clicked.connect(self._apply_preset)
        document.changed.connect(self._refresh)
        document.datasets_changed.connect(self._refresh)
        self._refresh()

    def select(self, name: str) -> None:
        self._refresh(chosen=name)

    def showEvent(self, event: Any) -> None:
        self._refresh()

    def _lay_out(self) -> None:
        document, section = self._document, self._section
        for widget, name in ((self.column, "Column"), (self.step, "What a tick does"), (self.search, "Find a value")):
            widget.setAccessibleName(name)
        self.list.setAccessibleName("Values")
        self.list.setMinimumHeight(120)
        self.list.setUniformItemSizes(True)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.step.offer([("Keep the ticked values", "keep"), ("Leave out the ticked values", "drop")], "keep")
        top = QWidget()
        beside = QHBoxLayout(top)
        beside.setContentsMargins(0, 0, 0, 0)
        beside.addWidget(self.step, 3)
        beside.addWidget(self.search, 2)
        values = Field(document, f"{section}.keep", self.list, above=True)
        values.title.hide()
        values.grid.setRowStretch(1, 1)
        self._hint = values.add_note("")
        dropped = Field(document, f"{section}.drop", top, above=True)
        dropped.title.hide()
        self._ranged = Field(document, f"{section}.ranges", self.ranges)
        self._active.setSpacing(0)
        layout = QVBoxLayout(self)
        layout.setSpacing(6)
        layout.addWidget(column_of(label("Choose a column here, or click it in the table.", "muted"), self.column))
        layout.addWidget(dropped)
        layout.addWidget(values, 1)
        layout.addWidget(self._ranged)
        layout.addWidget(row_of(self.preset))
        layout.addLayout(self._active)

    def _table(self) -> Dataset | None:
        return self._document.sources.get(self._section, SourceTables()).unfiltered

    def _refresh(self, *_: object, chosen: str | None = None) -> None:
        table = self._table()
        columns = () if table is None else table.columns
        wanted = level_key(chosen or self.column.value())
        name = next((name for name in columns if level_key(name) == wanted), next(iter(columns), None))
        self.column.offer(((name, name) for name in columns), name)
        if not self.isVisible():
            return
        self._show_active()
        self.preset.setVisible(table is not None and bool(preset_ranges(table)))
        if table is None or name is None:
            self.list.clear()
            self._levels, self._listed = [], None
            return
        if stated := [step for step in ("keep", "drop") if self._entries.get(step, name) is not None]:
            self.step.choose(self.step.value() if self.step.value() in stated else stated[0])
        if not self.ranges.isModified():
            self.ranges.setText(", ".join(map(str, as_list(self._entries.get("ranges", name)))))
        self._list_levels(table, name)
        ticked = self._ticked(table, name)
        with QSignalBlocker(self.list):
            for row, level in enumerate(self._levels):
                state = Qt.CheckState.Checked if ticked[level.cell] else Qt.CheckState.Unchecked
                self.list.item(row).setCheckState(state)

    def _ticked(self, table: Dataset, name: str) -> np.ndarray:
        """By distinct cell."""
        column = table.column(name)
        rows = has_levels(table, name, as_list(self._entries.get(self.step.value(), name)))
        return np.bincount(column.codes[rows], minlength=len(column.cells.kind)) > 0

    def _list_levels(self, table: Dataset, name: str) -> None:
        """Only the values that the ticks of other columns leave, so that a long list narrows step by step."""
        others = [
            (step, other, as_list(levels))
            for step in ("keep", "drop")
            for other, levels in self._entries.all(step).items()
            if level_key(other) != level_key(name) and table.has(other)
        ]
        if (basis := (table.column(name), others)) == self._listed:
            return
        if self._listed is None or (self._levels and self._levels[0].column.heading != table.column(name).heading):
            self.search.clear()
        self._listed, left = basis, np.ones(len(table), bool)
        for step, other, values in others:
            left &= has_levels(table, other, values) == (step == "keep")
        levels, ticked = list_levels(table.column(name), MOST_LEVELS, left), self._ticked(table, name)
        self._levels = [level for level in levels or [] if level.rows or ticked[level.cell]]
        self._hint.setText(f"This column has over {MOST_LEVELS:,} different values. Use ranges instead.")
        self._hint.setVisible(levels is None)
        with QSignalBlocker(self.list):
            self.list.clear()
            for level in self._levels:
                item = QListWidgetItem(f"{level.label}  ·  {counted(level.rows, 'row')}", self.list)
                item.setToolTip(plain_tip(level.label))
        self._narrow()

    def _narrow(self) -> None:
        words = self.search.text().casefold().split()
        for row, level in enumerate(self._levels):
            self.list.setRowHidden(row, not all(word in level.label.casefold() for word in words))

    def _show_active(self) -> None:
        clear_layout(self._active)
        for step, verb in STEPS.items():
            for name, values in self._entries.all(step).items():
                spelt = [part for value in as_list(values) for part in PRESETS.get(level_key(value), [value])]
                text, remove = ElidedLabel(f"{name} {verb} {listed(spelt, 12, 'or')}"), link_button("Remove")
                remove.setAccessibleName(f"Remove the filter on {name}")
                remove.clicked.connect(lambda _=False, step=step, name=name: self._entries.put(step, name, None))
                row = QHBoxLayout()
                row.addWidget(text, 1)
                row.addWidget(remove)
                self._active.addLayout(row)

    def _store_ticks(self, step: str) -> None:
        rows = [self.list.item(row).checkState() == Qt.CheckState.Checked for row in range(self.list.count())]
        ticked = [level.value for level, is_ticked in zip(self._levels, rows, strict=True) if is_ticked]
        self._entries.put(step, self.column.value(), ticked or None)

    def _tick(self) -> None:
        self._store_ticks(self.step.value())

    def _switch(self) -> None:
        """The ticks stay, and change their meaning."""
        step, name = self.step.value(), self.column.value()
        other = "drop" if step == "keep" else "keep"
        if self._entries.get(step, name) is None and (values := self._entries.get(other, name)) is not None:
            self._document.update(self._entries.change(step, name, values) | self._entries.change(other, name, None))
        self._refresh()

    def _set_ranges(self) -> None:
        if self.ranges.isModified() and self.column.value() is not None:
            self.ranges.setModified(False)
            ranges = [text for part in self.ranges.text().split(",") if (text := part.strip())]
            self._entries.put("ranges", self.column.value(), ranges or None)

    def _apply_preset(self) -> None:
        if (table := self._table()) is not None:
            for name, preset in preset_ranges(table).items():
                self._entries.put("ranges", name, list(PRESETS[preset]))
