"""The Results step: the finding in one sentence, its figure, and the checks beside it."""

import textwrap
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QPushButton,
    QStackedLayout,
    QStackedWidget,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from obverse.engine.base.errors import InputError
from obverse.engine.results import figure_settings, presentation
from obverse.engine.results.result import Notes, Offer, Result
from obverse.gui.session.document import Document
from obverse.gui.steps.results.checks import ChecksView
from obverse.gui.steps.results.figure_editor import FigureEditor
from obverse.gui.widgets.basic import (
    Banner,
    Card,
    Choice,
    ElidedLabel,
    clear_layout,
    label,
    link_button,
    placeholder,
    primary_button,
    scrolling,
)
from obverse.gui.widgets.form import row_of
from obverse.gui.widgets.plot import ChartView
from obverse.gui.widgets.table_view import TableView

PREFIXES = {"Sensitivity": "Sensitivity: ", "The fit": "The fit: ", "Checks": "Check: "}


class ResultsPage(QWidget):
    run_requested = Signal()
    change_requested = Signal(object)
    """Dotted keys to set before running again."""

    save_requested, copy_requested = Signal(str), Signal(str)
    """The name of a figure."""

    def __init__(self, document: Document, own_tabs: Sequence[Any] = ()) -> None:
        super().__init__()
        self._document, self.editor, self.edit_problem = document, FigureEditor(document), Banner()
        self._beside, self.edit = QStackedWidget(), QPushButton("Edit")
        self.edit.setCheckable(True)
        self._awaited = ""
        self.own_tabs, self._offers = own_tabs, QVBoxLayout()
        self.result: Result | None = None
        self._title, self.headline = ElidedLabel(role="title"), label(role="finding")
        self.headline.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.simulated = label(role="guess")
        self.simulated.setWordWrap(False)
        self.outdated, self.capped = Banner(), Banner()
        self.chart_choice, self.log_axis, self.chart = Choice(), QCheckBox("Logarithmic axis"), ChartView()
        self.table_choice, self.table = Choice(), TableView()
        self.checks, self.tabs = ChecksView(), QTabWidget()
        self._notes = QVBoxLayout()
        self._lay_out()
        self.chart_choice.activated.connect(lambda: self.show_chart(self.chart_choice.value()))
        self.checks.chart_requested.connect(self.show_chart)
        self.chart.picked.connect(self._pick)
        self.log_axis.clicked.connect(self._set_log)
        self.chart.hidden_changed.connect(lambda hidden: self._set("hide", hidden or None))
        self.edit.toggled.connect(self._show_editor)
        self.tabs.currentChanged.connect(self._show_editor)
        document.changed.connect(self._edited)
        self.table_choice.activated.connect(self._show_table)
        for tab in (tab for tab in own_tabs if hasattr(tab, "change_requested")):
            tab.change_requested.connect(self.change_requested)

    def show_result(self, result: Result) -> None:
        """The figure and table that were in view stay in view."""
        self.result = result
        self._states.setCurrentIndex(1)
        self._title.setText(result.title)
        self.simulated.setText(result.simulated)
        self.simulated.setVisible(bool(result.simulated))
        self.capped.clear()
        if result.continuation:
            self.capped.show_message("The fit stopped at its cap before it had converged.", "caution")
        self.checks.show_checks(result.checks)
        charts = [(PREFIXES.get(one.group, "") + one.title, one.name) for one in result.charts]
        readable = sorted((one for one in result.tables if not one.plot_only), key=lambda one: not one.in_report)
        tables = [(one.title, one.name) for one in readable]
        for choice, entries in ((self.chart_choice, charts), (self.table_choice, tables)):
            names = [name for _, name in entries]
            choice.offer(entries, choice.value() if choice.value() in names else next(iter(names), None))
        self.tabs.setTabVisible(0, bool(charts))
        if self._awaited in [name for _, name in charts]:
            self.show_chart(self._awaited)
        elif charts:
            self._choose_chart(self.chart_choice.value())
        self._awaited = ""
        self._show_table()
        for tab in self.own_tabs:
            self.tabs.setTabVisible(self.tabs.indexOf(tab), tab.show_result(result))
        clear_layout(self._offers)
        for offer in result.offers:
            button = QPushButton(textwrap.fill(offer.title, 30))
            self._offers.addWidget(button)
            button.clicked.connect(lambda _=False, offer=offer: self._accept_offer(offer))
        self._show_sentences()

    def _presented(self) -> Result:
        """With the study's present edits, unless those are faulty."""
        assert self.result is not None
        self.edit_problem.clear()
        try:
            return presentation.presented(presentation.restyled(self.result, self._document.values))
        except InputError as problem:
            self.edit_problem.show_message(problem.message, "fail")
            return self.result

    def _show_sentences(self) -> None:
        result = self._presented()
        self.headline.setText(result.headline.text)
        clear_layout(self._notes)
        findings = [Notes("Further findings", result.findings)] if result.findings else []
        for notes in (*findings, *result.notes):
            self._notes.addWidget(label(notes.heading, "heading"))
            for statement in notes.statements:
                text = label(statement.text)
                self._notes.addWidget(text)
                text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            self._notes.addSpacing(10)
        self._notes.addStretch()

    def show_annotated(self, result: Result) -> None:
        self.result = result
        self._show_table()

    def _pick(self, table: str, row: int) -> None:
        for tab in self.own_tabs:
            if hasattr(tab, "pick") and tab.pick(table, row):
                self.tabs.setCurrentWidget(tab)

    def _accept_offer(self, offer: Offer) -> None:
        self._awaited = offer.chart
        self.change_requested.emit(offer.changes)

    def _continue_fit(self) -> None:
        if self.result is not None:
            self.change_requested.emit(self.result.continuation)

    def set_outdated(self, outdated: bool) -> None:
        if outdated:
            self.outdated.show_message("The study has changed since these results were made.", "caution")
        else:
            self.outdated.clear()

    def show_chart(self, name: str) -> None:
        self.tabs.setCurrentIndex(0)
        self._choose_chart(name)

    def _choose_chart(self, name: str) -> None:
        assert self.result is not None
        self.chart_choice.choose(name)
        self._draw()

    def _draw(self) -> None:
        assert self.result is not None
        plain = self.result.chart(self.chart_choice.value())
        chart = self._presented().chart(plain.name)
        self.log_axis.setEnabled(chart.can_log)
        self.log_axis.setChecked(chart.y.log)
        self.chart.show_chart(chart, self.result)
        if self.edit.isChecked():
            self.editor.show_chart(plain, chart, self.result)

    def _set(self, key: str, value: Any) -> None:
        self._document.set(f"figure.{self.chart_choice.value()}.{key}", value)

    def _set_log(self, log: bool) -> None:
        assert self.result is not None
        self._set("log", None if log == self.result.chart(self.chart_choice.value()).y.log else log)

    def _edited(self, key: str) -> None:
        if key.partition(".")[0] in figure_settings.KEYS and self.result is not None:
            self._show_sentences()
            if self.result.charts:
                self._draw()

    def _show_editor(self) -> None:
        """It takes the place of the checks."""
        self._beside.setCurrentIndex(editing := self.edit.isChecked() and not self.tabs.currentIndex())
        if editing:
            self._draw()

    def _show_table(self) -> None:
        if self.result is not None:
            self.table.show_table(self.result.table(self.table_choice.value()))

    def _lay_out(self) -> None:
        first_run, again, go_on = primary_button("Run the study"), link_button("Run again"), link_button("Continue")
        for button in (first_run, again):
            button.clicked.connect(self.run_requested)
        go_on.clicked.connect(self._continue_fit)
        self.outdated.row.addWidget(again)
        self.capped.row.addWidget(go_on)
        self.chart_choice.setAccessibleName("Figure")
        self.table_choice.setAccessibleName("Table")
        copy, save = link_button("Copy"), link_button("Save…")
        for button, request, what in ((copy, self.copy_requested, "Copy"), (save, self.save_requested, "Save")):
            button.setAccessibleName(f"{what} this figure")
            button.clicked.connect(lambda _=False, request=request: request.emit(self.chart_choice.value()))
        self.tabs.addTab(_under(self.chart, self.chart_choice, row_of(self.log_axis, copy, save, self.edit)), "Figures")
        self._beside.addWidget(scrolling(self.checks))
        self._beside.addWidget(scrolling(self.editor))
        self.tabs.addTab(_under(self.table, self.table_choice, QWidget()), "Tables")
        for tab in self.own_tabs:
            self.tabs.addTab(tab, tab.title)
        notes = QWidget()
        notes.setLayout(self._notes)
        self.tabs.addTab(scrolling(notes), "Findings and methods")
        main, side = Card(), Card()
        side.setFixedWidth(max(270, 40 * self.fontMetrics().averageCharWidth()))
        for card, content, margin in ((main, self.tabs, 8), (side, self._beside, 2)):
            inside = QVBoxLayout(card)
            inside.setContentsMargins(margin, 4, margin, margin)
            inside.addWidget(content)
        self._offers.setContentsMargins(8, 0, 8, 8)
        inside.addLayout(self._offers)
        heading, body = QHBoxLayout(), QHBoxLayout()
        heading.addWidget(self._title, 1)
        heading.addWidget(self.simulated, alignment=Qt.AlignmentFlag.AlignVCenter)
        body.setSpacing(12)
        body.addWidget(main, 1)
        body.addWidget(side)
        shown = QWidget()
        layout = QVBoxLayout(shown)
        layout.setContentsMargins(24, 18, 24, 14)
        layout.setSpacing(8)
        layout.addLayout(heading)
        for widget in (self.headline, self.outdated, self.capped, self.edit_problem):
            layout.addWidget(widget)
        layout.addLayout(body, 1)
        self._states = QStackedLayout(self)
        self._states.addWidget(placeholder("No results yet", "Run the study to see its figures and checks.", first_run))
        self._states.addWidget(shown)


def _under(content: QWidget, choice: Choice, beside: QWidget) -> QWidget:
    holder, row = QWidget(), QHBoxLayout()
    row.setSpacing(14)
    row.addWidget(choice, 1)
    row.addWidget(beside)
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(6, 10, 6, 4)
    layout.addLayout(row)
    layout.addWidget(content, 1)
    return holder
