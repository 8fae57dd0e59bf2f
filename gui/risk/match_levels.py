"""One stratifier's levels in the three sources, side by side, with whatever matches nothing beneath."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from obverse.engine.wording import counted, listed
from obverse.gui.document import Document
from obverse.gui.risk.match_columns import SOURCES
from obverse.gui.theme import colour
from obverse.gui.widgets import Banner, Choice, primary_button, status_icon

if TYPE_CHECKING:
    from obverse.engine.risk.matching import Comparison, Found, Stray

MOST_ROWS = 150


class LevelsView(QWidget):
    def __init__(self, document: Document, comparison: "Comparison") -> None:
        super().__init__()
        self._document, self._name = document, comparison.name
        self.unmatched = [stray for stray in comparison.strays if stray.choices]
        self.choices: dict[tuple[str, str], Choice] = {}
        self.banner = Banner()
        self.confirm = primary_button("Confirm")
        self.banner.row.addWidget(self.confirm)
        if suggested := [(stray, stray.suggestion) for stray in self.unmatched if stray.suggestion]:
            pairs = listed(dict.fromkeys(f"'{stray.found.text}' is '{level}'" for stray, level in suggested))
            self.banner.show_message(f"Suggested: {pairs}.")
            self.confirm.clicked.connect(lambda: self._match(suggested))

        self.table = QTableWidget(columnCount=len(SOURCES) + 1)
        self.table.setShowGrid(False)
        self.table.setWordWrap(False)
        self.table.setTabKeyNavigation(False)
        self.table.setAccessibleName(f"Levels of {comparison.name}")
        self.table.setHorizontalHeaderLabels(["Reported as", *SOURCES.values()])
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.setAlternatingRowColors(True)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 16)
        for row in comparison.rows[:MOST_ROWS]:
            self._add_row(row.level, "pass" if len(row.sources) == len(SOURCES) else "caution")
            for key in SOURCES:
                self._show(key, row.sources.get(key), row.level)
        for stray in comparison.strays[:MOST_ROWS]:
            self._add_stray(stray)
        if hidden := sum(max(len(rows) - MOST_ROWS, 0) for rows in (comparison.rows, comparison.strays)):
            self._add_row(f"and {hidden:,} more", "info")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 8, 0, 0)
        layout.addWidget(self.banner)
        layout.addWidget(self.table)

    def _add_row(self, text: str, kind: str) -> None:
        self.table.insertRow(self.table.rowCount())
        self.table.setItem(self.table.rowCount() - 1, 0, QTableWidgetItem(status_icon(kind), text))

    def _show(self, key: str, found: "Found | None", level: str = "") -> None:
        item = QTableWidgetItem("none")
        if found is None:
            item.setForeground(colour("caution"))
        else:
            origin = self._recoding(key).get(level)
            text = listed(origin if isinstance(origin, list) else [origin], 3) if origin is not None else found.text
            item.setText(f"{text}  ·  {counted(found.rows, 'row')}")
        self.table.setItem(self.table.rowCount() - 1, list(SOURCES).index(key) + 1, item)

    def _add_stray(self, stray: "Stray") -> None:
        self._add_row("" if stray.choices else f"{stray.reason}: in no stratum", "" if stray.choices else "info")
        self._show(stray.source, stray.found)
        if stray.choices:
            choice = self.choices[stray.source, stray.found.text] = Choice()
            choice.setAccessibleName(f"Match for {stray.found.text}")
            choice.offer([("No match: in no stratum", None), *((level, level) for level in stray.choices)], None)
            choice.setItemIcon(0, status_icon("caution"))
            choice.activated.connect(lambda: self._match([(stray, choice.value())] if choice.value() else []))
            self.table.setCellWidget(self.table.rowCount() - 1, 0, choice)

    def _recodings(self, key: str) -> tuple[dict[str, dict[str, list[str]]], str]:
        """A source's recodings, and its spelling of this column's name."""
        recode = self._document.get(f"{key}.recode", {})
        return recode, next((name for name in recode if name.casefold() == self._name.casefold()), self._name)

    def _recoding(self, key: str) -> dict[str, list[str]]:
        recode, name = self._recodings(key)
        return recode.get(name, {})

    def _match(self, pairs: "list[tuple[Stray, str]]") -> None:
        from obverse.engine.risk.matching import with_match

        for stray, level in pairs:
            recode, name = self._recodings(stray.source)
            groups = with_match(recode.get(name, {}), stray.found.text, level)
            self._document.set(f"{stray.source}.recode", {**recode, name: groups})
