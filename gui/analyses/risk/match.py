"""The Match step: choose the strata, and see how the three sources line up."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import listed
from obverse.gui.analyses.risk.match_columns import SOURCES, StrataColumns
from obverse.gui.analyses.risk.match_levels import LevelsView
from obverse.gui.session.background import Worker
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_list
from obverse.gui.widgets.basic import Banner, label, plain_caption, primary_button, status_icon
from obverse.gui.widgets.table_view import TableView

if TYPE_CHECKING:
    from obverse.engine.analyses.risk.stratification.matching import Comparison
    from obverse.engine.results.result import Table
    from obverse.engine.tables.dataset import Dataset

_OF_MATCHING = ("strata", ".columns", ".pool", ".keep", ".same_people", ".lacks")


@dataclass(frozen=True)
class _Overview:
    comparisons: "list[Comparison]"
    tables: "list[Table]"


class MatchPage(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._worker = Worker(self)
        self.columns = StrataColumns(document)
        self.banner, self.suggestion = Banner(), Banner()
        self.use, self.pool = primary_button("Use these"), primary_button("")
        self.suggestion.row.addWidget(self.use)
        self.banner.row.addWidget(self.pool)
        self.use.clicked.connect(self._use_suggested)
        self.pool.clicked.connect(self._pool)
        self.tabs = QTabWidget(documentMode=True)
        self.levels: dict[str, LevelsView] = {}
        layout = QVBoxLayout(self)
        layout.setContentsMargins(24, 18, 24, 14)
        layout.setSpacing(10)
        layout.addWidget(label("Match the sources", "title"))
        layout.addWidget(label("Risk is estimated in strata: the finest groups that all three sources share.", "muted"))
        for widget in (self.suggestion, self.columns, self.banner):
            layout.addWidget(widget)
        layout.addWidget(self.tabs, 1)
        document.checked.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        document = self._document
        datasets, prepared, problem = (
            {key: one for key, one in document.datasets.items() if key in SOURCES},
            document.prepared,
            document.problem,
        )
        self.suggestion.clear()
        self.pool.hide()
        if not all(key in datasets for key in SOURCES):
            self.banner.show_message("Choose the three files under Data first.")
            self._show(_Overview([], []))
            return
        chosen = document.get("strata") is not None and "strata" not in document.guessed
        if not chosen and (suggested := self.columns.suggested()):
            found = (f"{name} ({listed(dict.fromkeys(own.values()))})" for name, own in suggested.items())
            self.suggestion.show_message(f"All three sources seem to have {listed(found)}.")
        if problem is not None and problem.field.endswith(_OF_MATCHING) and self.columns.names():
            self.banner.show_message(problem.message, "caution" if problem.choices else "fail")
            if problem.field.endswith(".pool") and problem.choices:
                self.pool.setText(plain_caption(f"Pool over {problem.choices[0]}"))
                self.pool.show()
        else:
            self.banner.clear()
        names = self.columns.names()
        self._worker.start(lambda task: _overview(names, datasets, prepared, task), self._show, self._show_failure)

    def _use_suggested(self) -> None:
        self.suggestion.clear()
        self.columns.accept_suggested()

    def _pool(self) -> None:
        self.pool.hide()
        if (problem := self._document.problem) is not None:
            self._document.set(problem.field, [*as_list(self._document.get(problem.field)), problem.choices[0]])

    def _show_failure(self, problem: InputError) -> None:
        self.banner.show_message(problem.message, "fail")
        self._show(_Overview([], []))

    def _show(self, overview: _Overview) -> None:
        current = self.tabs.tabText(self.tabs.currentIndex())
        while page := self.tabs.widget(0):
            self.tabs.removeTab(0)
            page.deleteLater()
        self.levels = {}
        for comparison in overview.comparisons:
            view = self.levels[comparison.name] = LevelsView(self._document, comparison)
            self.tabs.addTab(view, status_icon("caution" if view.unmatched else "pass"), plain_caption(comparison.name))
        for table in overview.tables:
            shown = TableView()
            shown.show_table(table)
            self.tabs.addTab(shown, table.title)
        titles = [self.tabs.tabText(index) for index in range(self.tabs.count())]
        self.tabs.setCurrentIndex(titles.index(current) if current in titles else 0)
        waiting = [view for view in self.levels.values() if view.banner.text()]
        if waiting and (problem := self._document.problem) is not None and _is_of_spelling(problem):
            self.tabs.setCurrentWidget(waiting[0])
            self.banner.show_message("The sources spell some levels differently. Check the matches below.", "caution")


def _is_of_spelling(problem: InputError) -> bool:
    recodes = any(key.endswith(".recode") for answer in problem.answers for key in answer.changes)
    return problem.field == "strata" or (recodes and problem.field.endswith(".columns"))


def _overview(names: list[str], datasets: "dict[str, Dataset]", prepared: Any, task: Task) -> _Overview:
    from obverse.engine.analyses.risk.model.counts import RiskCounts
    from obverse.engine.analyses.risk.outputs.source_tables import source_tables
    from obverse.engine.analyses.risk.stratification.matching import compare_levels
    from obverse.engine.results.flow import flow_table

    known = {one.name: one for one in prepared.strata.by} if prepared else {}
    shared = [name for name in names if all(dataset.has(name) for dataset in datasets.values())]
    comparisons = [compare_levels(name, datasets, known.get(name)) for name in shared]
    if prepared is None:
        return _Overview(comparisons, [])
    task.check()
    counts = RiskCounts(prepared)
    return _Overview(comparisons, [*source_tables(prepared, counts), flow_table(counts.flow)])
