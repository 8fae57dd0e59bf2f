"""The Data step: a tab for each of the study's sources."""

from collections.abc import Sequence

from PySide6.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from obverse.engine.wording import listed
from obverse.gui.data.roles import Unfinished
from obverse.gui.data.source import SourcePanel
from obverse.gui.document import Document
from obverse.gui.steps import Readiness, Step
from obverse.gui.widgets import label, status_icon


class DataPage(QWidget):
    def __init__(self, document: Document, panels: Sequence[SourcePanel]) -> None:
        super().__init__()
        self.panels = {panel.section: panel for panel in panels}
        self.tabs = QTabWidget()
        for panel in panels:
            self.tabs.addTab(panel, status_icon("waiting"), panel.title)
            panel.assessed.connect(self._mark_tabs)
        document.guesses_changed.connect(self._mark_tabs)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(24, 18, 24, 14)
        layout.addWidget(label("Data", "title"))
        layout.addWidget(self.tabs, 1)

    def step(self) -> Step:
        return Step("Data", self, self.readiness, tuple(self.panels), self._reveal)

    def readiness(self) -> Readiness:
        if (panel := self._first_unready()) is not None and panel.problem is not None:
            if panel.has_file:
                reason = f"{panel.title}: {panel.problem.message}"
                return Readiness("waiting" if isinstance(panel.problem, Unfinished) else "fail", reason)
            absent = [other.title.lower() for other in self.panels.values() if not other.has_file]
            return Readiness("waiting", f"Add {listed(absent)}.")
        if guessed := [panel.title.lower() for panel in self.panels.values() if panel.roles.guessed()]:
            return Readiness("caution", f"Check the guessed roles of {listed(guessed)}")
        return Readiness("pass", "Ready")

    def _first_unready(self) -> SourcePanel | None:
        unready = [panel for panel in self.panels.values() if panel.problem is not None]
        return min(unready, key=lambda panel: not panel.has_file, default=None)

    def _reveal(self) -> None:
        if (panel := self._first_unready()) is not None:
            self.tabs.setCurrentWidget(panel)
            panel.reveal()

    def _mark_tabs(self) -> None:
        for place, panel in enumerate(self.panels.values()):
            if panel.problem is None:
                kind = "caution" if panel.roles.guessed() else "pass"
            else:
                kind = "waiting" if isinstance(panel.problem, Unfinished) else "fail"
            self.tabs.setTabIcon(place, status_icon(kind))
