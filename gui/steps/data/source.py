"""One source in the Data step: the table as read, beside everything that the study says about it."""

import textwrap
from collections.abc import Sequence

import pandas as pd
from pydantic.fields import FieldInfo
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QIcon
from PySide6.QtWidgets import QHBoxLayout, QPlainTextEdit, QPushButton, QStackedLayout, QTabWidget, QVBoxLayout, QWidget

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import nested_model, validate
from obverse.engine.base.task import Task
from obverse.engine.base.wording import listed
from obverse.engine.study.study import SUFFIX
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.description import describe_reading
from obverse.engine.tables.preview import first_rows
from obverse.engine.tables.reading import Reading
from obverse.gui.session.background import Worker
from obverse.gui.session.document import Document
from obverse.gui.session.sources import SourceTables, as_dict, as_list
from obverse.gui.steps.data.columns import ColumnsTab
from obverse.gui.steps.data.derived import DeriveTab
from obverse.gui.steps.data.files import DropZone, choose_files, file_name, name_files
from obverse.gui.steps.data.files_tab import FilesTab
from obverse.gui.steps.data.roles import RolesTab, Unfinished
from obverse.gui.steps.data.rows import RowsTab
from obverse.gui.widgets.basic import Banner, Card, ElidedLabel, column_of, dropped_files, label, scrolling, status_icon
from obverse.gui.widgets.form import Field, FlagField, TextField, describe
from obverse.gui.widgets.problems import StrayProblem, is_unknown_key, place_problem, scroll_to
from obverse.gui.widgets.table_view import TableView

STILL_TO_CHOOSE = {
    ".on": "Tick the column that identifies a row in both tables.",
    ".widen.id": "Choose the column that says whose row it is.",
    ".widen.by": "Choose the column that tells one person's rows apart, such as the visit.",
}


class SourcePanel(QWidget):
    """`about` are the section's keys that describe the source in words."""

    assessed = Signal()

    def __init__(self, document: Document, roles: RolesTab, about: Sequence[str]) -> None:
        super().__init__(acceptDrops=True)
        self._document, self.section, self.roles = document, roles.section, roles
        self._info = describe(document, self.section) or FieldInfo()
        self.title = self._info.title or self.section
        self.problem: InputError | None = None
        self._concerned: Field | None = None
        self._shown: Dataset | None = None

        self.drop_zone = DropZone(self.title if self._info.is_required() else "", self._info.description or "")
        self.preview, self.stray = TableView(), StrayProblem(document)
        self.replace = QPushButton("Replace…")
        self.summary, self.question = label(role="muted"), Banner()
        self.notes, self.views = QPlainTextEdit(readOnly=True, tabChangesFocus=True), QTabWidget()
        self.notes.setAccessibleName("Notes")
        self.views.addTab(self.preview, "Table")
        self.views.addTab(self.notes, "Notes")
        self._peeker = Worker(self)
        self._peeked: object = None
        self._name, self._simulated = ElidedLabel(role="heading"), label("Simulated data", "guess")
        self._simulated.setWordWrap(False)
        self.files, self.derived = FilesTab(document, self.section), DeriveTab(document, self.section, roles.follow)
        self.columns = ColumnsTab(document, self.section, roles.follow)
        self.rows = RowsTab(document, self.section)
        flags = [FlagField(document, f"{self.section}.{key}") for key in ("restricted", "simulated")]
        words = [TextField(document, f"{self.section}.{key}") for key in about]
        self.tabs = QTabWidget()
        self.tabs.tabBar().setStyleSheet("QTabBar::tab { padding: 7px 9px; }")  # so that all six fit
        about_tab = column_of(*flags, *words, margin=9)
        self._tab_pages = [roles, self.files, self.derived, self.columns, self.rows, about_tab]
        for title, page in zip(("Roles", "Files", "Derive", "Columns", "Rows", "About"), self._tab_pages, strict=True):
            self.tabs.addTab(scrolling(page), title)
        self._lay_out()

        self.drop_zone.choose.clicked.connect(self._choose)
        self.replace.clicked.connect(self._choose)
        self.preview.clicked.connect(lambda index: self._select_column(index.column()))
        self.preview.horizontalHeader().sectionClicked.connect(self._select_column)
        document.changed.connect(self._show_table)
        document.datasets_changed.connect(self._show_table)
        document.checked.connect(self._assess)
        self._show_table()
        if self.section in document.sources:
            self._assess()

    @property
    def has_file(self) -> bool:
        return bool(self._document.get(f"{self.section}.file"))

    def reveal(self) -> None:
        """Bring the field that the problem concerns into view."""
        if (tab := self._tab_of_problem()) is not None and self._concerned is not None:
            self.tabs.setCurrentIndex(tab)
            self.derived.show_problem(self.problem.field if self.problem else "")
            scroll_to(self._concerned)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        files = dropped_files(event)
        event.setAccepted(bool(files) and all(file.suffix != SUFFIX for file in files))

    def dropEvent(self, event: QDropEvent) -> None:
        name_files(self._document, f"{self.section}.file", dropped_files(event))

    def _lay_out(self) -> None:
        header = QHBoxLayout()
        header.addWidget(self._name, 1)
        header.addWidget(self._simulated, alignment=Qt.AlignmentFlag.AlignVCenter)
        header.addWidget(self.replace)
        table = Card()
        left = QVBoxLayout(table)
        left.setContentsMargins(14, 10, 14, 14)
        left.addLayout(header)
        left.addWidget(self.summary)
        left.addWidget(self.stray)
        left.addWidget(self.question)
        left.addWidget(self.views, 1)
        side = Card()
        side.setFixedWidth(max(430, 62 * self.fontMetrics().averageCharWidth()))
        right = QVBoxLayout(side)
        right.setContentsMargins(6, 6, 6, 6)
        right.addWidget(self.tabs)
        loaded = QWidget()
        both = QHBoxLayout(loaded)
        both.setContentsMargins(0, 0, 0, 0)
        both.setSpacing(12)
        both.addWidget(table, 1)
        both.addWidget(side)
        self.setContentsMargins(0, 12, 0, 0)
        self._states = QStackedLayout(self)
        self._states.addWidget(self.drop_zone)
        self._states.addWidget(loaded)

    def _choose(self) -> None:
        files = choose_files(self, self._document, f"{self.title}: choose a file")
        name_files(self._document, f"{self.section}.file", files)

    def _select_column(self, place: int) -> None:
        if self._shown is not None:
            self.derived.select(self._shown.columns[place])
            self.columns.select(self._shown.columns[place])
            self.rows.select(self._shown.columns[place])

    def _show_table(self) -> None:
        document = self._document
        self._states.setCurrentIndex(self.has_file)
        self._name.setText(listed(map(file_name, as_list(document.get(f"{self.section}.file")))))
        self._simulated.setVisible(bool(document.get(f"{self.section}.simulated")))
        files, tables = document.get(f"{self.section}.file"), document.sources.get(self.section, SourceTables())
        if tables.files != files:
            if files != self._peeked:
                self._peek(files)
            return
        self._peeker.cancel()
        self._peeked = None
        table = tables.furthest
        self._show(table, "The file could not be read." if table is None else "\n".join(describe_reading(table)))
        if tables.questions and not (tables.problem and tables.problem.message == tables.questions[0]):
            self.question.show_message(f"{tables.questions[0]} Answer under Files.", "caution")

    def _peek(self, files: object) -> None:
        """A large file's first rows stand in for it until it has been read."""
        self._peeked = files
        self._show(None, "Reading…")
        options = as_dict(self._document.get(self.section))
        stated = {key: value for key, value in options.items() if key in Reading.model_fields}
        folder = self._document.folder

        def read(task: Task) -> Dataset | None:
            reading = validate(Reading, stated)
            if (table := first_rows(folder / str(reading.file[0]), reading, task)) is not None:
                _ = table.frame
            return table

        self._peeker.start(
            read,
            lambda table: self._show(table, "Reading… These are its first rows." if table else "Reading…"),
            lambda _: None,
        )

    def _show(self, table: Dataset | None, summary: str) -> None:
        self.summary.setText(summary)
        self.question.clear()
        if table is not self._shown:
            self._shown, notes = table, () if table is None else table.notes
            self.preview.show_frame(pd.DataFrame() if table is None else table.frame)
            if table is not None and self.derived.isVisible() and self.derived.current in table.columns:
                self._scroll_to(table.columns.index(self.derived.current))
            self.notes.setPlainText("\n\n".join(notes))
            self.views.setTabText(1, f"Notes ({len(notes)})")
            self.views.tabBar().setVisible(bool(notes))
            self.views.setCurrentIndex(self.views.currentIndex() if notes else 0)
        if table is not None and table.notes:
            first = textwrap.shorten(table.notes[0].partition("\n")[0], 200, placeholder="…")
            self.summary.setText(f"{summary}\n{first}")

    def _scroll_to(self, place: int) -> None:
        self.preview.updateGeometries()
        self.preview.scrollTo(self.preview.model().index(0, place))

    def _find_problem(self) -> InputError | None:
        document, section = self._document, self.section
        if not self._info.is_required() and document.get(section) is None:
            return None
        if not self.has_file or section not in document.sources:
            return Unfinished("Choose a file.", f"{section}.file")
        if (problem := document.sources[section].problem) is not None:
            for ending, advice in STILL_TO_CHOOSE.items():
                if problem.field.endswith(ending) and document.get(problem.field) is None:
                    return Unfinished(advice, problem.field)
            return Unfinished(problem.message, problem.field) if problem.choices and not problem.answers else problem
        try:
            if (model := nested_model(self._info.annotation)) is not None:
                validate(model, as_dict(document.get(section)), section)
        except InputError as invalid:
            return invalid if is_unknown_key(document, invalid.field) else self.roles.problem() or invalid
        own = document.problem if document.problem and f"{document.problem.field}.".startswith(f"{section}.") else None
        # The table has been read, so a column that it still lacks is one that a later step asks for, and mends.
        return self.roles.problem() or (None if own and own.field == f"{section}.columns" else own)

    def _assess(self) -> None:
        earlier, self.problem = self.problem, self._find_problem()
        shown = self.problem if self.has_file else None
        kind = "caution" if isinstance(shown, Unfinished) else "fail"
        self._concerned = place_problem(self, shown, kind)
        self.stray.show_problem(None if self._concerned else shown)
        for tab in range(self.tabs.count()):
            self.tabs.setTabIcon(tab, status_icon(kind) if tab == self._tab_of_problem() else QIcon())
        # Nothing else can be done with a table until it is read, so that field comes forward by itself.
        is_new = earlier is None or not self.has_file or (shown is not None and shown.message != earlier.message)
        if is_new and self.section not in self._document.datasets:
            self.reveal()
        self.assessed.emit()

    def _tab_of_problem(self) -> int | None:
        field = self._concerned
        return next((tab for tab, page in enumerate(self._tab_pages) if field and page.isAncestorOf(field)), None)
