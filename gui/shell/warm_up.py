"""What is loaded and compiled in the background, so that the window opens first and a run starts at once."""

import gc
import importlib
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from obverse.engine.analyses.catalogue import ANALYSES
from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import nested_model
from obverse.engine.base.task import Task
from obverse.engine.study.analysis import Analysis
from obverse.gui.session.background import Worker
from obverse.gui.session.import_lock import import_lock, mark_low_priority, take_priority

SLOW_MS = 4000

_rehearsed: set[str] = set()
"""The analyses whose rehearsal has been started in this process."""


def load_pages(analyses: Sequence[Analysis], task: Task) -> None:
    """Import what a study's window needs, in stages between which the task can be cancelled."""
    take_priority(task)
    with import_lock(task):
        for module in ("numpy", "pandas", "obverse.engine.tables.load", "obverse.gui.shell.study_view"):
            task.check()
            importlib.import_module(module)

        from obverse.gui.analyses.catalogue import pages_module

        for analysis in analyses:
            task.check()
            for field in analysis.settings.model_fields.values():
                if (section := nested_model(field.annotation)) is not None:
                    section.model_rebuild()
            pages_module(analysis)
            importlib.import_module(f"{analysis.package}.analysis")


def _rehearse(analysis: Analysis, task: Task) -> None:
    """A short run of the example loads and compiles whatever a real one needs."""
    from obverse.engine.analyses.examples import example_study
    from obverse.engine.analyses.studies import load_study
    from obverse.engine.study.run import run_study

    _rehearsed.add(analysis.name)
    mark_low_priority(task)
    with import_lock(task):
        run_study(load_study(example_study(analysis)).changed(analysis.rehearsal), task=task)
        task.check()
        importlib.import_module("obverse.engine.export.report")


class Warmup(QObject):
    slow = Signal(bool)
    """Whether something is being compiled."""
    failed = Signal(InputError)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._loaded: set[str] = set()
        self._worker = Worker(self)
        self._slow = QTimer(self, interval=SLOW_MS)
        self._slow.timeout.connect(self._watch)
        self._load(ANALYSES, partial(self.rehearse, ANALYSES[0]))

    def when_loaded(self, analysis: Analysis, then: Callable[[], None]) -> None:
        if analysis.name in self._loaded:
            then()
        else:
            self._load([analysis], then)

    def rehearse(self, analysis: Analysis) -> None:
        if analysis.name not in _rehearsed and not self._loading:  # or a study that is awaited would never open
            self.stop()
            self._worker.start(partial(_rehearse, analysis), lambda _: self.stop(), lambda _: self.stop())
            self._slow.start()

    def stop(self) -> None:
        self._loading = False
        self._worker.cancel()
        self._slow.stop()
        self.slow.emit(False)

    def _watch(self) -> None:
        if self._worker.busy:
            self.slow.emit(True)
        else:
            self.stop()

    def _load(self, analyses: Sequence[Analysis], then: Callable[[], None]) -> None:
        def loaded(_: None) -> None:
            if not self._loaded:
                gc.freeze()  # modules never die, and walking them would make each full collection a visible pause
            self._loading = False
            self._loaded.update(analysis.name for analysis in analyses)
            then()

        self.stop()
        self._loading = True
        self._worker.start(partial(load_pages, analyses), loaded, self.failed.emit)
