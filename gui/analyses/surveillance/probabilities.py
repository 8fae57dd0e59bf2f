"""A cohort's monthly probabilities, as a table and as a state diagram."""

import itertools
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QTableWidgetItem, QVBoxLayout, QWidget

from obverse.engine.analyses.surveillance.cohort_settings import TRANSITIONS, Cohort
from obverse.engine.analyses.surveillance.inputs.prepare import CURVES
from obverse.engine.analyses.surveillance.outputs.diagram import state_diagram
from obverse.engine.analyses.surveillance.outputs.evidence import period_names
from obverse.engine.analyses.surveillance.presets import PRESETS
from obverse.engine.base.wording import figure
from obverse.engine.results.result import Result
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.widgets.form import Field, TextField, number_or_text
from obverse.gui.widgets.grid_field import fill_table, small_table, table_texts
from obverse.gui.widgets.plot import ChartView

ROWS = (*TRANSITIONS, "multiplier")


class ProbabilitiesField(Field):
    def __init__(self, document: Document, section: str) -> None:
        self.table = small_table("Monthly probabilities")
        super().__init__(document, section, self.table, above=True)
        self.title.setText("Monthly probabilities")
        self.setToolTip("")
        self.add_note(
            "Leave a row empty to estimate it from patients. A value in the first column alone stands for all periods."
        )
        self.table.itemChanged.connect(self._edited)
        self.refresh()

    def display(self, value: Any) -> None:
        stated, periods = as_dict(value), as_list(self.document.get("periods", [12, 24]))
        stated = PRESETS.get(str(stated.get("preset")), {}) | stated
        names = period_names([month for month in periods if isinstance(month, int)])
        rows = [as_list(stated.get(name)) for name in ROWS]
        from_curves = [row for use, row in CURVES.items() if row is not None and stated.get(use)]
        for row in from_curves:
            rows[row] = ["From the curve"] * len(names)
        headings = [f"Months {name}" for name in names] + ["Spare"] * (max(map(len, rows)) - len(names))
        fill_table(self.table, [[*row, *[None] * (len(headings) - len(row))] for row in rows], headings)
        self.table.setVerticalHeaderLabels([Cohort.model_fields[name].title or name for name in ROWS])
        with QSignalBlocker(self.table):
            for row, place in itertools.product(range(len(ROWS)), range(len(headings))):
                if item := self.table.item(row, place):
                    item.setFlags(Qt.ItemFlag.NoItemFlags if row in from_curves else QTableWidgetItem().flags())

    def _edited(self, item: QTableWidgetItem) -> None:
        cells = table_texts(self.table)[item.row()]
        while cells and not cells[-1]:
            cells.pop()
        self.document.set(
            f"{self.key}.{ROWS[item.row()]}", [number_or_text(cell) or 0 if cell else "" for cell in cells] or None
        )


class ProbabilitiesTab(QWidget):
    def __init__(self, document: Document, section: str) -> None:
        super().__init__()
        self._document, self._index = document, int(section.partition(".")[2])
        self.field, self.diagram = ProbabilitiesField(document, section), ChartView()
        layout = QVBoxLayout(self)
        preset = PRESETS.get(str(document.get(f"{section}.preset")), {})
        for key in ("name", "credit"):
            text = TextField(document, f"{section}.{key}")
            layout.addWidget(text)
            text.line.setPlaceholderText(preset.get(key, ""))
        layout.addWidget(self.field)
        layout.addWidget(self.diagram, 1)
        document.checked.connect(self._draw)
        self._draw()

    def _draw(self) -> None:
        prepared = self._document.prepared
        if prepared is None or self._index >= len(prepared.groups):
            part = state_diagram()
        else:
            rows = 100 * prepared.groups[self._index].probabilities[0]
            words = [" / ".join(figure(value, 2) for value in row) + "%" for row in rows]
            part = state_diagram(
                words, "Percent a month in each period, with the multiplier but before any calibration."
            )
        self.diagram.show_chart(part.charts[0], Result.of_tables(part.tables))
