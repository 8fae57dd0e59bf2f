"""The Data step of a surveillance study: its cohorts, one at a time."""

from collections.abc import Callable

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from obverse.engine.analyses.surveillance.cohort_settings import Cohort
from obverse.engine.analyses.surveillance.inputs.prepare import CURVES, PATIENTS
from obverse.engine.analyses.surveillance.inputs.roles import guess_patients
from obverse.engine.analyses.surveillance.presets import PRESETS
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import counted
from obverse.gui.analyses.surveillance.curves import CurveTab
from obverse.gui.analyses.surveillance.probabilities import ProbabilitiesTab
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.steps.data.roles import ColumnField, Layout, RolesTab
from obverse.gui.steps.data.source import SourcePanel
from obverse.gui.steps.step import Readiness, Step, top_key
from obverse.gui.widgets.basic import Choice, LazyTabs, label, link_button, placeholder, scrolling, status_icon
from obverse.gui.widgets.form import FlagField, choice_field
from obverse.gui.widgets.problems import StrayProblem, place_problem

TITLES = {
    "estimate": "Estimate from patients",
    "calibrate": "Calibrate",
    "validate_on": "Validate",
}
BY_KIND = ("locoregional_time", "had_locoregional", "distant_time", "had_distant")
EMPTY = "An empty cohort"
USES = ("", *PATIENTS, *CURVES)
"""The section of a cohort that each tab edits; the first edits the cohort itself."""


def _patients(document: Document, section: str) -> SourcePanel:
    options = ("multipliers", "method", "may_rise") if section.endswith("calibrate") else ()
    always, rest = ("time", "died"), ("unit", *options)
    optional = ("start", "id", *rest)
    layouts = [
        Layout("With each patient's first event", (*always, "first_event", "first_event_time"), optional),
        Layout("With a time for each kind of recurrence", always, (*BY_KIND, *optional)),
    ]
    if not section.endswith("estimate"):
        layouts.insert(0, Layout("Survival only", always, optional))
    columns = (*always, "first_event", "first_event_time", *BY_KIND, "start", "id")
    fields = [
        *(ColumnField(document, f"{section}.{name}") for name in columns),
        *((FlagField if name == "may_rise" else choice_field)(document, f"{section}.{name}") for name in rest),
    ]
    return SourcePanel(document, RolesTab(document, section, layouts, fields, guess_patients), ("credit",))


class CohortsPage(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.choice, self.add, self._remove = Choice(), Choice(), link_button("Remove this cohort")
        self.choice.setAccessibleName("Cohort")
        self.add.setAccessibleName("Add a cohort")
        self.add.setPlaceholderText("Add a cohort…")
        self.add.offer([(name, name) for name in (EMPTY, *PRESETS)], None)
        self.stray = StrayProblem(document)
        self.tabs: LazyTabs | None = None
        self._shown: tuple[int, int] | None = None
        self._empty = placeholder(
            "No cohort yet",
            "Add one from the list above: a preset, or an empty one for your own probabilities or patients.",
        )
        heading = QHBoxLayout()
        heading.addWidget(label("Data", "title"), 1)
        for widget, stretch in ((self.choice, 1), (self._remove, 0), (self.add, 1)):
            heading.addWidget(widget, stretch)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(24, 18, 24, 14)
        self._layout.addLayout(heading)
        self._layout.addWidget(self.stray)
        self._layout.addWidget(self._empty, 1)
        self.choice.activated.connect(lambda: self.show_cohort(self.choice.value()))
        self.add.activated.connect(self._add)
        self._remove.clicked.connect(lambda: document.set(f"cohort.{self.choice.value()}", None))
        document.changed.connect(self._refresh)
        document.checked.connect(self._show_problem)
        document.guesses_changed.connect(self._mark_tabs)
        self._refresh()

    def step(self) -> Step:
        return Step("Data", self, self._readiness, ("cohort",), self._reveal)

    def show_cohort(self, index: int) -> None:
        cohorts = as_list(self._document.get("cohort"))
        index = max(min(index, len(cohorts) - 1), 0)
        self.choice.offer(
            [
                (str(as_dict(one).get("name") or as_dict(one).get("preset") or "Unnamed"), at)
                for at, one in enumerate(cohorts)
            ],
            index if cohorts else None,
        )
        for widget in (self.choice, self._remove):
            widget.setVisible(bool(cohorts))
        self._empty.setVisible(not cohorts)
        if self._shown == (index, len(cohorts)):
            return
        self._shown, current = (index, len(cohorts)), 0
        if self.tabs is not None:
            current = self.tabs.currentIndex()
            self.tabs.hide()
            self.tabs.deleteLater()
        self.tabs = self._make_tabs(f"cohort.{index}", current) if cohorts else None
        if self.tabs is not None:
            self._layout.addWidget(self.tabs, 1)
            self.tabs.show()
            self.tabs.currentChanged.connect(self._show_problem)
        self._show_problem()

    def _make_tabs(self, section: str, current: int) -> LazyTabs:
        document = self._document

        def page_factory(make: Callable[[Document, str], QWidget], use: str) -> Callable[[], QWidget]:
            return lambda: make(document, f"{section}.{use}")

        pages = {
            "Probabilities": lambda: scrolling(ProbabilitiesTab(document, section)),
            **{TITLES[use]: page_factory(_patients, use) for use in PATIENTS},
            **{f"{Cohort.model_fields[use].title} curve": page_factory(CurveTab, use) for use in CURVES},
        }
        return LazyTabs(pages, current)

    def _refresh(self) -> None:
        self.show_cohort(self.choice.value() or 0)

    def _add(self) -> None:
        cohorts, preset = as_list(self._document.get("cohort")), PRESETS.get(self.add.value(), {"name": "Cohort"})
        self.add.setCurrentIndex(-1)
        taken = {as_dict(one).get("name") for one in cohorts}
        candidates = [preset["name"], *(f"{preset['name']} {copy}" for copy in range(2, 99))]
        name = next(name for name in candidates if name not in taken)
        self._document.set("cohort", [*cohorts, preset | {"name": name}])
        self.show_cohort(len(cohorts))

    def _problem(self) -> InputError | None:
        problem = self._document.problem
        return (
            problem if problem is not None and top_key(problem) == "cohort" and self._document.get("cohort") else None
        )

    def _place(self, problem: InputError) -> tuple[int, int]:
        """The cohort and tab that a problem concerns."""
        _, index, use, *_ = (*problem.field.split("."), "", "")
        return int(index) if index.isdecimal() else 0, USES.index(use) if use in USES else 0

    def _show_problem(self) -> None:
        problem, placed = self._problem(), None
        if self.tabs is not None:
            here = problem is not None and self._place(problem) == (self.choice.value(), self.tabs.currentIndex())
            placed = place_problem(self.tabs.widget(0) or self, problem if here else None) or (
                here and self.tabs.currentIndex()
            )
        self.stray.show_problem(None if placed else problem)
        self._mark_tabs()

    def _mark_tabs(self) -> None:
        """A tab that the cohort does not use has no mark."""
        if self.tabs is None:
            return
        cohort, problem = self.choice.value(), self._problem()
        for place, use in enumerate(USES):
            section = f"cohort.{cohort}.{use}".rstrip(".")
            kind = ""
            if problem is not None and self._place(problem) == (cohort, place):
                kind = "waiting" if self._lacks_at_risk(problem) else "fail"
            elif use and any(key.startswith(f"{section}.") for key in self._document.guessed):
                kind = "caution"
            elif problem is None and self._document.get(section):
                kind = "pass"
            self.tabs.setTabIcon(place, status_icon(kind) if kind else QIcon())

    def _lacks_at_risk(self, problem: InputError) -> bool:
        return problem.field.endswith(".at_risk") and self._document.get(problem.field) is None

    def _readiness(self) -> Readiness:
        if not (cohorts := as_list(self._document.get("cohort"))):
            return Readiness("waiting", "Add a cohort.")
        if (problem := self._problem()) is not None:
            if self._lacks_at_risk(problem):
                return Readiness("waiting", "Give the curve's numbers at risk.")
            return Readiness("fail", problem.message)
        if guessed := sorted(key.split(".") for key in self._document.guessed if key.startswith("cohort.")):
            return Readiness("caution", f"Check the roles under {TITLES.get(guessed[0][2], 'its tabs')}")
        return Readiness("pass", counted(len(cohorts), "cohort"))

    def _reveal(self) -> None:
        if (problem := self._problem()) is not None:
            cohort, tab = self._place(problem)
            self.show_cohort(cohort)
            if self.tabs is not None:
                self.tabs.setCurrentIndex(tab)
            self._show_problem()
