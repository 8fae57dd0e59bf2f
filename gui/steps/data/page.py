"""The Data step: a tab for each of the study's sources."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtWidgets import QHBoxLayout, QTabWidget, QVBoxLayout, QWidget

from obverse.engine.base.wording import listed
from obverse.gui.session.document import Document
from obverse.gui.steps.data.roles import Unfinished
from obverse.gui.steps.data.source import SourcePanel
from obverse.gui.steps.step import Readiness, Step
from obverse.gui.widgets.basic import label, link_button, plain_tip, status_icon

type Optional = Mapping[str, Callable[[Document], SourcePanel]]


class DataPage(QWidget):
    """`optional` makes the panel of each source that a study may do without, once it is wanted."""

    def __init__(self, document: Document, panels: Sequence[SourcePanel], optional: Optional | None = None) -> None:
        super().__init__()
        self._document, self._optional = document, dict(optional or {})
        self.panels: dict[str, SourcePanel] = {}
        self.sections = (*(panel.section for panel in panels), *self._optional)
        self.tabs, self._adders = QTabWidget(), {}
        self.heading = heading = QHBoxLayout()
        heading.addWidget(label("Data", "title"), 1)
        for section in self._optional:
            info = document.analysis.settings.model_fields[section]
            self._adders[section] = button = link_button(f"Add {(info.title or section).lower()}")
            button.setToolTip(plain_tip(info.description or ""))
            button.clicked.connect(lambda _=False, section=section: self.tabs.setCurrentWidget(self._open(section)))
            heading.addWidget(button)
        for panel in panels:
            self._add(panel)
        self._open_stated()
        document.changed.connect(self._open_stated)
        document.guesses_changed.connect(self._mark_tabs)
        self.column = layout = QVBoxLayout(self)
        layout.setContentsMargins(24, 18, 24, 14)
        layout.addLayout(heading)
        layout.addWidget(self.tabs, 1)

    def step(self) -> Step:
        return Step("Data", self, self.readiness, self.sections, self._reveal)

    def _add(self, panel: SourcePanel) -> None:
        self.panels[panel.section] = panel
        self.tabs.addTab(panel, status_icon("waiting"), panel.title)
        panel.assessed.connect(self._mark_tabs)

    def _open(self, section: str) -> SourcePanel:
        self._adders[section].hide()
        panel = self._optional.pop(section)(self._document)
        self._add(panel)
        return panel

    def _open_stated(self) -> None:
        for section in [section for section in self._optional if self._document.get(section) is not None]:
            self._open(section)

    def readiness(self) -> Readiness:
        if (panel := self._first_unready()) is not None and panel.problem is not None:
            if panel.has_file:
                reason = f"{panel.title}: {panel.problem.message}"
                return Readiness("waiting" if isinstance(panel.problem, Unfinished) else "fail", reason)
            absent = [other.title.lower() for other in self.panels.values() if other.problem and not other.has_file]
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
            if panel.problem is not None:
                kind = "waiting" if isinstance(panel.problem, Unfinished) else "fail"
            elif panel.roles.guessed():
                kind = "caution"
            else:
                kind = "pass" if panel.has_file else "waiting"
            self.tabs.setTabIcon(place, status_icon(kind))
