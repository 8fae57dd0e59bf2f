"""One stratifier's levels in the three sources, side by side, with whatever matches nothing beneath."""

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from obverse.engine.base.wording import counted, listed
from obverse.gui.analyses.risk.match_columns import SOURCES
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.steps.data.by_column import ByColumn
from obverse.gui.widgets.basic import Banner, Choice, primary_button, status_icon
from obverse.gui.widgets.theme import colour

if TYPE_CHECKING:
    from obverse.engine.analyses.risk.stratification.matching import Comparison, Found, UnmatchedLevel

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
            pairs = listed(dict.fromkeys(f"'{_with_meaning(stray)}' is '{level}'" for stray, level in suggested), 20)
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
            text = found.text if origin is None else listed(as_list(origin), 3)
            item.setText(f"{text}  ·  {counted(found.rows, 'row')}")
        self.table.setItem(self.table.rowCount() - 1, list(SOURCES).index(key) + 1, item)

    def _add_stray(self, stray: "UnmatchedLevel") -> None:
        self._add_row("" if stray.choices else f"{stray.reason}: in no stratum", "" if stray.choices else "info")
        self._show(stray.source, replace(stray.found, text=_with_meaning(stray)))
        if stray.choices:
            choice = self.choices[stray.source, stray.found.text] = Choice()
            choice.setAccessibleName(f"Match for {stray.found.text}")
            choice.offer([("No match: in no stratum", None), *((level, level) for level in stray.choices)], None)
            choice.setItemIcon(0, status_icon("caution"))
            choice.activated.connect(lambda: self._match([(stray, choice.value())] if choice.value() else []))
            self.table.setCellWidget(self.table.rowCount() - 1, 0, choice)

    def _recoding(self, key: str) -> dict[str, list[str]]:
        return as_dict(ByColumn(self._document, key).get("recode", self._name))

    def _match(self, pairs: "list[tuple[UnmatchedLevel, str]]") -> None:
        from obverse.engine.tables.guessing.spellings import with_match

        for stray, level in pairs:
            groups = with_match(self._recoding(stray.source), stray.found.text, level)
            ByColumn(self._document, stray.source).put("recode", self._name, groups)


def _with_meaning(stray: "UnmatchedLevel") -> str:
    return stray.found.text if stray.meaning in ("", stray.found.text) else f"{stray.found.text} ({stray.meaning})"
