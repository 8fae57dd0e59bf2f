"""Running the open study, and knowing whether its result still describes it."""

import copy
from contextlib import suppress
from typing import cast

from PySide6.QtCore import QObject, Signal

from obverse.engine.analyses.studies import build_study
from obverse.engine.base.errors import InputError
from obverse.engine.base.files import sha256
from obverse.engine.base.task import Progress, Task
from obverse.engine.base.wording import listed
from obverse.engine.results.result import Result
from obverse.engine.study.analysis import ReviewSteps
from obverse.engine.study.result import StudyResult
from obverse.engine.study.run import reopen_study, run_study, was_run_earlier
from obverse.engine.study.study import Study
from obverse.engine.study.work import WorkFolder, pack_json, unpack_json
from obverse.gui.session.background import Worker
from obverse.gui.session.document import Document, affects_results
from obverse.gui.session.import_lock import take_priority

NOT_AS_STORED = (
    "The stored results are outdated. Either the study changed after its last run, or this version reads its tables "
    "otherwise than the one that ran it. Run it again."
)


def _changed_inputs(study: Study, work: WorkFolder) -> str:
    stored = work.load("inputs")
    earlier = unpack_json(stored) if stored else []
    present = {(file.name, sha256(file)) for file in study.input_files() if file.is_file()}
    changed = [name for name, checksum in earlier if name in dict(present) and (name, checksum) not in present]
    return f"Since the last run, {listed(changed)} changed." if changed else ""


class Runner(QObject):
    changed = Signal()
    """`running` or `outdated` may have changed."""
    progressed = Signal(Progress)
    finished = Signal(Result)
    annotated = Signal(Result)
    """The same result, under the study's present grades and notes."""
    failed = Signal(InputError)
    noticed = Signal(str)
    """Why stored results could not be shown."""

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self.result: Result | None = None
        self.outdated = False
        self._document = document
        self._basis: object = None
        self._superseded = False
        self._worker = Worker(self)
        self._worker.progressed.connect(self.progressed)
        document.changed.connect(self._compare)
        document.changed.connect(self._edited)
        document.checked.connect(self._compare)

    @property
    def running(self) -> bool:
        return self._worker.busy

    def run(self) -> None:
        values, folder, work = self._inputs(), self._document.folder, self._document.work
        basis = self._present_basis()

        def run(task: Task) -> Result:
            take_priority(task)
            result = run_study(build_study(values, folder), work, task)
            work.save("inputs", pack_json(result.provenance.inputs))
            return result

        self._worker.start(run, lambda result: self._finish(result, basis), self._fail)
        self.changed.emit()

    def reopen(self) -> None:
        """Show the stored fit's result, if there is one. The steps already say what is wrong with a study."""
        values, folder, work = self._inputs(), self._document.folder, self._document.work
        if work.path is None or not work.path.is_dir():
            return
        basis = self._present_basis()

        def reopen(task: Task) -> tuple[StudyResult | None, str]:
            take_priority(task)
            study = build_study(values, folder)
            return reopen_study(study, work, task), _changed_inputs(study, work)

        def show(found: tuple[StudyResult | None, str]) -> None:
            result, changed = found
            if result is not None:
                self._finish(result, basis, superseded=bool(result.outdated))
            if work.damaged:
                work.damaged = False
                self.noticed.emit("Some stored results were damaged. They are being made again.")
                self.run()
            elif changed:
                advice = "Run the study again." if result is None else "The results use the new data."
                self.noticed.emit(f"{changed} {advice}")
            elif result is not None and result.outdated:
                self.noticed.emit(f"These results are outdated. {result.outdated}")
            elif result is None and was_run_earlier(work):
                self.noticed.emit(NOT_AS_STORED)
            self.changed.emit()

        self._worker.start(reopen, show, lambda _: self.changed.emit())
        self.changed.emit()

    def cancel(self) -> None:
        self._worker.cancel()
        self.changed.emit()

    def _inputs(self) -> dict[str, object]:
        return {key: copy.deepcopy(value) for key, value in self._document.values.items() if affects_results(key)}

    def _present_basis(self) -> object:
        inputs = {key: value for key, value in self._inputs().items() if key != self._document.analysis.review_key}
        return inputs, self._document.file_states()

    def _edited(self, key: str) -> None:
        if key == self._document.analysis.review_key:
            self._annotate()

    def _annotate(self) -> None:
        analysis = self._document.analysis
        if analysis.review_key is None or self.result is None:
            return
        with suppress(InputError):  # the steps say what is wrong
            self.result = cast(ReviewSteps, analysis.steps).annotate(self.result, build_study(self._inputs()).settings)
            self.annotated.emit(self.result)

    def _compare(self) -> None:
        self.outdated = self.result is not None and (
            self._superseded or self._basis != self._present_basis() or self._linked_files_changed(self.result)
        )
        self.changed.emit()

    def _linked_files_changed(self, result: Result) -> bool:
        linked = self._document.linked
        return bool(linked) and not self._document.checking and linked != result.provenance.linked

    def _finish(self, result: Result, basis: object, superseded: bool = False) -> None:
        self.result, self._basis, self._superseded = result, basis, superseded
        self.outdated = superseded or basis != self._present_basis()
        self.finished.emit(result)
        if self._linked_files_changed(result):  # either may be the older
            self._document.recheck()
        self._annotate()  # the review may have been edited during the run
        self.changed.emit()

    def _fail(self, problem: InputError) -> None:
        self.changed.emit()
        self.failed.emit(problem)
