"""The window's frame: menus, and opening, saving and closing studies."""

from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import (
    QFileDialog,
    QMainWindow,
    QMenu,
    QMessageBox,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from obverse.engine.analyses.catalogue import ANALYSES, find_analysis
from obverse.engine.analyses.examples import example_study
from obverse.engine.base.errors import InputError
from obverse.engine.base.faults import log_fault
from obverse.engine.study.analysis import Analysis
from obverse.engine.study.study import SUFFIX, read_values
from obverse.gui.session.background import unexpected
from obverse.gui.shell.keyboard import move_focus
from obverse.gui.shell.recent import RecentStudies
from obverse.gui.shell.start import StartPage
from obverse.gui.shell.warm_up import Warmup
from obverse.gui.widgets.basic import Banner, dropped_files, link_button, plain_caption, scrolling
from obverse.gui.widgets.theme import style_window

if TYPE_CHECKING:
    from obverse.gui.session.document import Document
    from obverse.gui.shell.study_view import StudyView

USUAL_SIZE, FRAME = QSize(1440, 900), QSize(16, 48)
STUDY_FILES = f"Obverse studies (*{SUFFIX})"
Key = QKeySequence.StandardKey
Answer = QMessageBox.StandardButton


class MainWindow(QMainWindow):
    def __init__(self, recent: RecentStudies) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        style_window(self)
        self.view: StudyView | None = None
        self.start = StartPage()
        self.notice = Banner()
        self._recent = recent
        self._pages = QStackedWidget()
        self._pages.addWidget(scrolling(self.start))
        dismiss = link_button("Dismiss")
        dismiss.clicked.connect(self.notice.clear)
        self.notice.row.addWidget(dismiss)
        centre = QWidget()
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.notice)
        layout.addWidget(self._pages, 1)
        self.setCentralWidget(centre)
        self.resize(USUAL_SIZE.boundedTo(self.screen().availableSize() - FRAME))

        self.start.new_requested.connect(self.new_study)
        self.start.open_requested.connect(self.open_study)
        self.start.browse_requested.connect(self.browse)
        self._build_menus()
        self._show_recent()
        self._show_state()

        self._warmup = Warmup(self)
        self._warmup.failed.connect(self._show_problem)
        self._warmup.slow.connect(self._note_compiling)

    def new_study(self, analysis: Analysis) -> None:
        self._await_pages(analysis, lambda document: document.new(analysis))

    def open_study(self, path: Path) -> None:
        try:
            analysis = find_analysis(read_values(path).get("analysis"))
        except InputError as problem:
            self._show_problem(problem)
            return
        self._await_pages(analysis, lambda document: document.open(path))

    def browse(self) -> None:
        nearby = next((path.parent for path in self._recent.paths()), Path.home())
        if chosen := QFileDialog.getOpenFileName(self, "Open study", str(nearby), STUDY_FILES)[0]:
            self.open_study(Path(chosen))

    def save(self) -> bool:
        if self.view is None or self.view.document.path is None:
            return self.save_as()
        return self._save_to(self.view.document, self.view.document.path)

    def save_as(self) -> bool:
        if self.view is None:
            return False
        document = self.view.document
        suggested = document.nearby / f"{document.name}{SUFFIX}"
        chosen = QFileDialog.getSaveFileName(self, "Save study", str(suggested), STUDY_FILES)[0]
        if not chosen:
            return False
        path = Path(chosen if chosen.endswith(SUFFIX) else chosen + SUFFIX)
        # The dialog has only asked about the name as it was typed.
        unasked = path != Path(chosen) and path.exists()
        if unasked and self._ask(f"{path.name} already exists. Replace it?", Answer.No, Answer.Yes) != Answer.Yes:
            return False
        return self._save_to(document, path)

    def close_study(self) -> None:
        if self._may_discard():
            self._shut_view()

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self._may_discard())
        if event.isAccepted():
            self._warmup.stop()
            self._shut_view()

    def focusNextPrevChild(self, forward: bool) -> bool:
        return move_focus(self, forward)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow() and self.view is not None:
            self.view.document.notice_replaced_files()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted([file.suffix for file in dropped_files(event)] == [SUFFIX])

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_study(dropped_files(event)[0])

    def _note_compiling(self, compiling: bool) -> None:
        self.statusBar().showMessage("Compiling for this computer. It happens once; you can work on.")
        self.statusBar().setVisible(compiling)

    def _await_pages(self, analysis: Analysis, make: Callable[[type["Document"]], "Document"]) -> None:
        self.setCursor(Qt.CursorShape.BusyCursor)
        if self.view is None:
            self.notice.show_message("Opening the study…")
        self._warmup.when_loaded(analysis, partial(self._replace_study, make))

    def _replace_study(self, make: Callable[[type["Document"]], "Document"]) -> None:
        from obverse.gui.session.document import Document
        from obverse.gui.shell.study_view import StudyView

        self.unsetCursor()
        if not self._may_discard():
            return
        try:
            document = make(Document)
        except InputError as problem:
            self._show_problem(problem)
            return
        self._shut_view()
        self._claim(document)
        self.view = view = StudyView(document)
        self._pages.addWidget(view)
        self._pages.setCurrentWidget(view)
        for number, step in enumerate(view.steps, 1):
            _add(self._steps_menu, step.title, partial(view.go_to, step.title), f"Ctrl+{number}")
        view.runner.changed.connect(self._show_state)
        self._show_state()
        document.changed.connect(self._show_state)
        document.guesses_changed.connect(self._show_state)
        document.checked.connect(self._rehearse)
        self._remember(document)

    def _rehearse(self) -> None:
        if self.view is not None and self.view.runner.result is None and not self.view.runner.running:
            self._warmup.rehearse(self.view.document.analysis)

    def _claim(self, document: "Document") -> None:
        try:
            unsaved = document.claim()
        except InputError as problem:
            self.notice.show_message(
                f"{problem.message} This is a copy, which you can save under another name.", "caution"
            )
            return
        question = f"Obverse stopped while {document.name} had unsaved changes. Restore them?"
        if unsaved and self._ask(question, Answer.Yes, Answer.Discard) == Answer.Yes:
            document.update(dict.fromkeys(document.values) | unsaved)

    def purge(self) -> None:
        question = (
            "Delete this study's stored fits and features? The study and its inputs stay, and a run makes them again."
        )
        if self.view is not None and self._ask(question, Answer.Cancel, Answer.Yes) == Answer.Yes:
            self.view.runner.cancel()
            try:
                self.view.document.work.purge()
            except InputError as problem:
                self._show_problem(problem)

    def show_fault(self, error: BaseException) -> None:
        """The window stays open, so that the study can still be saved."""
        text = f"{unexpected(error).message}\n\n{log_fault(error)}"
        if not any(box.isVisible() for box in self.findChildren(QMessageBox)):
            box = QMessageBox(QMessageBox.Icon.Warning, "Obverse", text, Answer.Ok, self)
            box.setTextFormat(Qt.TextFormat.PlainText)
            box.open()

    def _shut_view(self) -> None:
        if self.view is not None:
            self.view.shut()
            self._pages.removeWidget(self.view)
            self.view.deleteLater()
        self.view = None
        self.notice.clear()
        self._steps_menu.clear()
        self._show_state()

    def _save_to(self, document: "Document", path: Path) -> bool:
        if not document.save_pending():
            return False
        try:
            document.save(path)
        except InputError as problem:
            self._show_problem(problem)
            return False
        self.notice.clear()
        self._remember(document)
        self._show_state()
        return True

    def _may_discard(self) -> bool:
        unsaved_drawing = self.view is not None and not self.view.document.save_pending()
        if (
            unsaved_drawing
            and self._ask("Discard what you have drawn?", Answer.Cancel, Answer.Discard) != Answer.Discard
        ):
            return False
        if self.view is None or not self.view.document.modified:
            return True
        question = f"Save the changes to {self.view.document.name}?"
        answer = self._ask(question, Answer.Save, Answer.Discard | Answer.Cancel)
        return self.save() if answer == Answer.Save else answer == Answer.Discard

    def _ask(self, question: str, default: Answer, others: Answer) -> Answer:
        box = QMessageBox(QMessageBox.Icon.NoIcon, "Obverse", question, default | others, self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(default)
        return Answer(box.exec())

    def _show_problem(self, problem: InputError) -> None:
        self.notice.show_message(problem.message, "fail")

    def _remember(self, document: "Document") -> None:
        if document.path is not None:
            self._recent.add(document.path)
            self._show_recent()

    def _forget_recent(self) -> None:
        self._recent.clear()
        self._show_recent()

    def _show_recent(self) -> None:
        paths = self._recent.paths()
        self.start.show_recent(paths)
        self._recent_menu.clear()
        self._recent_menu.setEnabled(bool(paths))
        for path in paths:
            _add(self._recent_menu, plain_caption(str(path)), partial(self.open_study, path))
        self._recent_menu.addSeparator()
        _add(self._recent_menu, "Clear this list", self._forget_recent)

    def _show_state(self) -> None:
        view = self.view
        self.setWindowTitle("Obverse[*]" if view is None else f"{view.document.name}[*] – Obverse")
        self.setWindowModified(view is not None and view.document.modified)
        for action in self._study_actions:
            action.setEnabled(view is not None)
        self._run.setEnabled(view is not None and not view.runner.running)
        self._cancel.setEnabled(view is not None and view.runner.running)

    def _build_menus(self) -> None:
        file = self.menuBar().addMenu("&File")
        for index, analysis in enumerate(ANALYSES):
            name = analysis.title.lower()
            _add(file, f"New {name} study", partial(self.new_study, analysis), "" if index else Key.New)
        _add(file, "&Open…", self.browse, Key.Open)
        self._recent_menu = file.addMenu("Open &recent")
        examples = file.addMenu("Open &example")
        for analysis in ANALYSES:
            for name, title in analysis.examples.items():
                _add(examples, title, partial(self.open_study, example_study(analysis, name)))
        file.addSeparator()
        self._study_actions = [
            _add(file, "&Save", self.save, Key.Save),
            _add(file, "Save &as…", self.save_as, "Ctrl+Shift+S"),
            _add(file, "&Close study", self.close_study, "Ctrl+W"),
        ]
        file.addSeparator()
        _add(file, "&Quit", self.close, "Ctrl+Q")

        edit = self.menuBar().addMenu("&Edit")
        _add(edit, "&Undo", lambda: self.view.undo(True) if self.view else None, Key.Undo)
        _add(edit, "&Redo", lambda: self.view.undo(False) if self.view else None, "Ctrl+Shift+Z")
        study = self.menuBar().addMenu("&Study")
        self._run = _add(study, "&Run", lambda: self.view.run() if self.view else None, "Ctrl+R")
        self._cancel = _add(
            study, "&Cancel the run", lambda: self.view.runner.cancel() if self.view else None, "Ctrl+."
        )
        self._study_actions += [edit.menuAction(), _add(study, "&Delete stored results…", self.purge)]
        self._steps_menu = self.menuBar().addMenu("&Go")
        self._study_actions.append(self._steps_menu.menuAction())
        help_menu = self.menuBar().addMenu("&Help")
        _add(help_menu, "&Manual", self.show_manual, "F1")
        _add(help_menu, "&About Obverse", self._about)

    def show_manual(self) -> None:
        from obverse.gui.shell.manual import Manual, page_for

        place = page_for(self.view.document.analysis, self.view.current.title) if self.view else ("window", "")
        (self.findChild(Manual) or Manual(self)).show_page(*place)

    def _about(self) -> None:
        text = f"Obverse {metadata.version('obverse')}\n\n{metadata.metadata('obverse')['Summary']}."
        text += "\n\nIt uses Qt under the LGPL. An installed copy lists every licence in runtime/notices.txt."
        QMessageBox.about(self, "About Obverse", text)


def _add(menu: QMenu, text: str, command: Callable[[], object], shortcut: str | Key = "") -> QAction:
    action = menu.addAction(text)
    action.setShortcut(QKeySequence(shortcut))
    action.triggered.connect(lambda: command())
    return action
