"""Trying a schedule: drag a scan along the timeline, and read its measures at once."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QPushButton, QVBoxLayout, QWidget

from obverse.engine.analyses.surveillance.model.planner import Planner
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import counted
from obverse.engine.results.result import Result
from obverse.gui.session.document import Document
from obverse.gui.widgets.basic import Banner, Choice
from obverse.gui.widgets.grid_field import as_line, fill_table, numbers_in, small_table
from obverse.gui.widgets.plot import ChartView
from obverse.gui.widgets.theme import colour


class TimelineTab(QWidget):
    title = "Try a schedule"

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._result: Result | None = None
        self.months: list[int] = []
        self.handles: list[Any] = []
        self.cohort, self.start, self.line = Choice(), Choice(), QLineEdit()
        self.chart, self.table, self.problem = ChartView(), small_table("Measures"), Banner()
        self.table.setEditTriggers(self.table.EditTrigger.NoEditTriggers)
        keep = QPushButton("Keep in the study")
        keep.setToolTip("Adds this schedule to those that the study compares.")
        self.start.setPlaceholderText("Start from…")
        row = QHBoxLayout()
        for widget, name in ((self.cohort, "Cohort"), (self.start, "Start from"), (self.line, "Months"), (keep, "")):
            widget.setAccessibleName(name)
            row.addWidget(widget, {"Cohort": 3, "": 0}.get(name, 2))
        layout = QVBoxLayout(self)
        layout.addLayout(row)
        for part, stretch in ((self.problem, 0), (self.chart, 1), (self.table, 0)):
            layout.addWidget(part, stretch)
        self.cohort.activated.connect(self._show_cohort)
        self.start.activated.connect(lambda: self._set_months(list(self.start.value())))
        self.line.textEdited.connect(lambda text: self._set_months(numbers_in(text), typed=True))
        self.chart.drawn.connect(self._redrawn)
        keep.clicked.connect(self._keep)

    @property
    def _planner(self) -> Planner:
        assert self._result is not None and isinstance(self._result.calculator, Planner)
        return self._result.calculator

    def show_result(self, result: Result) -> bool:
        self._result, self.months = result, []
        names = list(self._planner.cohorts)
        self.cohort.offer(
            [(name, name) for name in names], self.cohort.value() if self.cohort.value() in names else names[0]
        )
        if self.isVisible():
            self._show_cohort()
        return True

    def showEvent(self, event: object) -> None:
        if self._result is not None and not self.months:
            self._show_cohort()

    def _show_cohort(self) -> None:
        assert self._result is not None
        planner, cohort = self._planner, self.cohort.value()
        best = [(f"The best {counted(count, 'scan')}", months) for count, months in planner.optimal[cohort].items()]
        self.start.offer([*best, *planner.prepared.comparators.items()], None)
        self.chart.show_chart(planner.density_chart(self._result, cohort), self._result)
        self._set_months(self.months or list(best[-1][1]))

    def _set_months(self, months: list[Any], typed: bool = False) -> None:
        try:
            self._measure(months, typed)
        except InputError as problem:
            self.problem.show_message(f"{problem.message} Shown below: months {as_line(sorted(self.months))}.", "fail")
        else:
            self._place_handles()

    def _measure(self, months: list[Any], typed: bool = False) -> None:
        planner, cohort = self._planner, self.cohort.value()
        schedules = {"This schedule": months}
        if (best := planner.optimal[cohort].get(len(months))) is not None:
            schedules[f"The best {len(best)}"] = list(best)
        schedules |= {name: list(own) for name, own in list(planner.prepared.comparators.items())[:2]}
        rows = [planner.in_words(cohort, own) for own in schedules.values()]
        self.months = [int(month) for month in months]
        self.problem.clear()
        fill_table(
            self.table,
            rows,
            [title.replace(" per ", "\nper ").replace(" (", "\n(") for title in planner.measures.values()],
        )
        self.table.setVerticalHeaderLabels(list(schedules))
        if not typed:
            self.line.setText(as_line(sorted(self.months)))

    def _redrawn(self) -> None:
        self.handles = []  # they went with the old drawing
        self._place_handles()

    def _place_handles(self) -> None:
        if not self.chart.panels:
            return
        box, fixed = self.chart.panels[0][1], self._planner.prepared.rules.fixed
        for handle in self.handles:
            box.removeItem(handle)
        self.handles = []
        for place, month in enumerate(self.months):
            handle = pg.InfiniteLine(
                month,
                movable=month not in fixed,
                pen=pg.mkPen(
                    colour("text"), width=3, style=Qt.PenStyle.DotLine if month in fixed else Qt.PenStyle.SolidLine
                ),
                hoverPen=pg.mkPen(colour("accent"), width=5),
                label="{value:.0f}",
                labelOpts={"position": 0.96, "color": colour("text")},
            )
            handle.sigDragged.connect(lambda handle, place=place: self._drag(place, handle))
            box.addItem(handle, ignoreBounds=True)
            self.handles.append(handle)

    def _drag(self, place: int, handle: Any) -> None:
        month = int(np.clip(round(handle.value()), 1, self._planner.prepared.clock.horizon))
        if month not in self.months:
            self._measure([*self.months[:place], month, *self.months[place + 1 :]])
        handle.setValue(self.months[place])

    def _keep(self) -> None:
        kept = self._document.get("compare", self._planner.prepared.comparators)
        candidates = (f"own {number}" for number in range(1, 999))
        name = next(name for name in candidates if name not in kept)
        self._document.set("compare", {**kept, name: sorted(self.months)})
        self.problem.show_message(f"Kept as '{name}'. Rename it under Settings; the next run compares it.", "pass")
