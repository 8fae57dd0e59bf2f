"""An open study: steps down the left, and the page of the chosen one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QButtonGroup, QFileDialog, QFrame, QHBoxLayout, QStackedWidget, QVBoxLayout, QWidget

from obverse.engine.base.errors import InputError
from obverse.engine.results.result import Result
from obverse.engine.study.study import missing_files, relinked
from obverse.gui.analyses.catalogue import input_steps, result_tabs
from obverse.gui.session.document import Document
from obverse.gui.session.runner import Runner
from obverse.gui.shell.sidebar import RunPanel, StepButton
from obverse.gui.steps.export.page import ExportPage
from obverse.gui.steps.results.page import ResultsPage
from obverse.gui.steps.step import Readiness, Step, top_key
from obverse.gui.widgets.basic import Banner, ElidedLabel, column_of, label, link_button
from obverse.gui.widgets.question import QuestionBanner

SLOW_CHECK_MS = 400


class StudyView(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.runner = Runner(document, self)
        self.results, self.export = ResultsPage(document, result_tabs(document)), ExportPage(document)
        self._inputs = input_steps(document)
        self.steps = [
            *self._inputs,
            Step("Results", self.results, self._results_readiness),
            Step("Export", self.export, self._export_readiness, ("export",)),
        ]
        self.buttons = {step.title: StepButton(step.title) for step in self.steps}
        self.run_panel = RunPanel()
        self.notice, self.moved = Banner(), Banner()
        self.question = QuestionBanner(document)
        self._name = ElidedLabel(role="heading")
        self._pages = QStackedWidget()
        self._lay_out()

        # A quick check should not make the steps flicker, so only a slow one is shown.
        self._slow_check = QTimer(self, singleShot=True, interval=SLOW_CHECK_MS)
        self._slow_check.timeout.connect(self._show_readiness)
        self._connect()
        self.results.save_requested.connect(self.export.save_figure)
        self.results.copy_requested.connect(self.export.copy_figure)
        self.export.reported.connect(self._show_export_status)
        self._show_name()
        self._show_readiness()
        self.go_to(self.steps[0].title)
        self._run_from = self.current
        self.runner.reopen()

    @property
    def current(self) -> Step:
        return self.steps[self._pages.currentIndex()]

    def go_to(self, title: str) -> None:
        self.buttons[title].setChecked(True)

    def run(self) -> None:
        """Run, or else show what is in the way."""
        self.notice.clear()
        self._run_from = self.current
        if self.document.save_pending():
            self.runner.run()

    def shut(self) -> None:
        self.runner.cancel()
        self.export.shut()
        self.document.close()

    def _lay_out(self) -> None:
        sidebar = QFrame()
        sidebar.setObjectName("sidebar")
        sidebar.setFixedWidth(max(212, 30 * self.fontMetrics().averageCharWidth()))
        side = QVBoxLayout(sidebar)
        side.setContentsMargins(10, 6, 10, 14)
        side.setSpacing(2)
        kind = label(f"{self.document.analysis.title} study", "muted")
        side.addWidget(column_of(self._name, kind, spacing=1, margin=11))
        group = QButtonGroup(self)
        group.idToggled.connect(lambda: self._show_step(group.checkedId()))
        for index, step in enumerate(self.steps):
            self._pages.addWidget(step.page)
            button = self.buttons[step.title]
            group.addButton(button, index)
            side.addWidget(button)
        side.addStretch(1)
        side.addWidget(self.run_panel)

        dismiss = link_button("Dismiss")
        dismiss.clicked.connect(self.notice.clear)
        self.notice.row.addWidget(dismiss)
        content = QVBoxLayout()
        find = link_button("Find it…")
        self.moved.row.addWidget(find)
        find.clicked.connect(self._relink)
        content.addWidget(self.notice)
        content.addWidget(self.moved)
        content.addWidget(self.question)
        content.addWidget(self._pages, 1)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(sidebar)
        layout.addLayout(content, 1)

    def _show_step(self, index: int) -> None:
        if any(button.hasFocus() for button in self.buttons.values()):
            self.buttons[self.steps[index].title].setFocus()
        self._pages.setCurrentIndex(index)

    def _connect(self) -> None:
        document, runner = self.document, self.runner
        document.changed.connect(self._edited)
        document.assessed.connect(self._show_readiness)
        document.checked.connect(self._show_moved)
        runner.noticed.connect(lambda text: self.notice.show_message(text, "caution"))
        document.guesses_changed.connect(self._guesses_changed)
        document.saved.connect(self._show_name)
        runner.changed.connect(self._show_run)
        runner.progressed.connect(self.run_panel.show_progress)
        runner.finished.connect(self._show_result)
        runner.annotated.connect(self.results.show_annotated)
        runner.annotated.connect(self.export.show_result)
        runner.failed.connect(self._show_failure)
        self.run_panel.run_requested.connect(self.run)
        self.run_panel.cancel_requested.connect(runner.cancel)
        self.results.run_requested.connect(self.run)
        self.results.change_requested.connect(self._change_and_run)
        self.export.change_requested.connect(self._change_and_run)

    def undo(self, back: bool) -> None:
        """A step with its own undo keeps it, so that one undo too many cannot reach a setting out of sight."""
        if self.current.undo is None:
            self.document.undo(back)
        else:
            self.current.undo(back)

    def _show_moved(self) -> None:
        if missing := missing_files(self.document.values, self.document.folder):
            self.moved.show_message(f"{missing[0]} has been moved, renamed or deleted.", "caution")
        else:
            self.moved.clear()

    def _relink(self) -> None:
        document = self.document
        if found := QFileDialog.getOpenFileName(self, "Find the file", str(document.nearby))[0]:
            document.update(relinked(document.values, document.folder, Path(found)))
            self.runner.reopen()

    def _change_and_run(self, changes: Mapping[str, Any]) -> None:
        self.document.update(changes)
        self.run()

    def _edited(self) -> None:
        if self.notice.kind == "fail":
            self.notice.clear()
        self._slow_check.start()

    def _guesses_changed(self) -> None:
        if not self.document.checking:
            self._show_readiness()

    def _show_name(self) -> None:
        self._name.setText(self.document.name)

    def _show_readiness(self) -> None:
        for step in self.steps:
            checking = self.document.checking and step in self._inputs
            self.buttons[step.title].show_readiness(Readiness("waiting", "Checking…") if checking else step.readiness())

    def _show_run(self) -> None:
        self.run_panel.set_running(self.runner.running)
        self.results.set_outdated(self.runner.outdated)
        self.export.set_outdated(self.runner.outdated)
        for step in self.steps[len(self._inputs) :]:
            self.buttons[step.title].show_readiness(step.readiness())

    def _show_export_status(self, text: str, kind: str) -> None:
        if not self.export.isVisible():
            self.notice.show_message(text, kind)

    def _show_result(self, result: Result) -> None:
        self.results.show_result(result)
        self.export.show_result(result)
        if self.current is self._run_from and not self.runner.outdated:  # someone at work elsewhere is left there
            self.go_to("Results")
        if self.document.work.unstored:
            self.notice.show_message(
                "The study's folder cannot be written to, so this fit is kept only until you close the study. "
                "To keep it, use File > Save as and choose another folder.",
                "caution",
            )

    def _show_failure(self, problem: InputError) -> None:
        if problem.answers:
            self.notice.show_message("The study cannot run until the question below is answered.", "fail")
            for step in self._inputs[1:]:  # beyond the data, the step may offer other ways
                if step.readiness().kind == "fail":
                    self.go_to(step.title)
                    break
            return
        if not self.document.checking and self.document.problem is not None:
            # The earliest step that is not ready says it best: an empty study needs files before it needs strata.
            for step in self._inputs:
                if (readiness := step.readiness()).kind in ("waiting", "fail"):
                    self.notice.show_message(f"The study cannot run yet. {readiness.reason}", "fail")
                    self.go_to(step.title)
                    if step.reveal is not None:
                        step.reveal()
                    return
        self.notice.show_message(problem.message, "fail")
        if problem.field:
            self.go_to(next((step for step in self.steps if top_key(problem) in step.keys), self._inputs[-1]).title)

    def _results_readiness(self) -> Readiness:
        result = self.runner.result
        if self.runner.running:
            return Readiness("waiting", "Running…")
        if result is None:
            return Readiness("waiting", "Not run yet")
        if self.runner.outdated:
            return Readiness("caution", "Outdated. Run again.")
        if failed := [check.title for check in result.checks if check.status == "fail"]:
            return Readiness("caution", f"See the checks: {', '.join(failed)}")
        return Readiness("pass", "Up to date")

    def _export_readiness(self) -> Readiness:
        if self.export.problem is not None:
            return Readiness("fail", self.export.problem.message)
        if self.runner.result is None:
            return Readiness("waiting", "Needs results")
        return Readiness("caution", "The results are outdated") if self.runner.outdated else Readiness("pass", "Ready")
