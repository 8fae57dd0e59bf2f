"""Finding, behind the scenes, which patients a run could not use."""

from PySide6.QtCore import QObject, Signal

from obverse.engine.analyses.imaging.inputs.cases import Case
from obverse.engine.analyses.imaging.inputs.prepare import Prepared
from obverse.engine.analyses.imaging.outputs.preview import problem_of
from obverse.engine.base.task import Task
from obverse.gui.session.background import Worker

AT_ONCE = 8


class Screening(QObject):
    """It stops at the first usable image, unless it is asked for everyone."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.problems: dict[Case, str] = {}
        """Of those that were looked at; empty for a usable one."""
        self._worker = Worker(self)
        self._basis: object = None

    @property
    def any_usable(self) -> bool:
        return "" in self.problems.values()

    def follow(self, prepared: Prepared, everyone: bool) -> None:
        settings, drawn = prepared.settings.extraction, prepared.settings.edits
        if (basis := (prepared.cases, prepared.linked, settings, drawn)) != self._basis:
            self._basis, self.problems = basis, {}
        waiting = [case for case in prepared.cases if case not in self.problems]
        if not waiting or (self.any_usable and not everyone):
            self._worker.cancel()
            return

        def look(task: Task) -> dict[Case, str]:
            found = {}
            for case in waiting[:AT_ONCE]:
                task.check()
                found[case] = problem_of(case, settings)
                if not (found[case] or everyone):
                    break
            return found

        def go_on(found: dict[Case, str]) -> None:
            self.problems = found | self.problems
            self.follow(prepared, everyone)
            self.changed.emit()

        self._worker.start(look, go_on, lambda problem: go_on({waiting[0]: problem.message}))

    def record(self, case: Case, problem: str) -> None:
        """What a whole extraction found, which is the last word."""
        self.problems[case] = problem
        self.changed.emit()
