"""The Settings step: a form made from the analysis's settings model, for every key that no other step edits."""

from collections.abc import Collection, Mapping, Sequence

from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import nested_model
from obverse.engine.study.settings import StudySettings
from obverse.gui.session.document import Document
from obverse.gui.steps.step import Readiness, Step, top_key
from obverse.gui.widgets.basic import column_of, label, link_button, scrolling
from obverse.gui.widgets.form import Field, field_for, row_of, titled_card
from obverse.gui.widgets.grid_field import GridField
from obverse.gui.widgets.problems import StrayProblem, place_problem, scroll_to

NOT_IN_FORM = ("format", "analysis", "export", "figure", "names", "unconfirmed", "revision")


class SettingsPage(QWidget):
    """`elsewhere` are the keys of other steps, and `special` are fields for keys that need an editor of their own.

    The `folded` keys show on request, or once the study sets one or one is at fault.
    """

    def __init__(
        self, document: Document, elsewhere: Collection[str], special: Mapping[str, Field], folded: Collection[str] = ()
    ) -> None:
        super().__init__()
        self._document, self._elsewhere = document, {*elsewhere, "export"}
        self._concerned: Field | None = None
        self.stray = StrayProblem(document)
        keys = [key for key in document.analysis.settings.model_fields if key not in (*elsewhere, *NOT_IN_FORM)]
        self._more = self._form([key for key in keys if key in folded], special, "Method")
        self._unfold = unfold = link_button("More settings")
        unfold.clicked.connect(self._show_more)
        if not folded:
            unfold.hide()
        self._more.hide()
        content = QWidget()
        content.setMaximumWidth(1400)
        layout = QVBoxLayout(content)
        layout.setContentsMargins(24, 18, 24, 14)
        layout.addWidget(label("Settings", "title"))
        layout.addWidget(label("The defaults suit most studies. Empty a box to go back to its default.", "muted"))
        layout.addWidget(self.stray)
        for widget in (
            self._form([key for key in keys if key not in folded], special, "Analysis"),
            row_of(unfold),
            self._more,
        ):
            layout.addWidget(widget)
        layout.addStretch()
        outer = QVBoxLayout(self)
        outer.setContentsMargins(0, 0, 0, 0)
        outer.addWidget(scrolling(content))
        document.checked.connect(self._show_problem)
        self._folded = folded
        self._show_problem()

    def _form(self, keys: Sequence[str], special: Mapping[str, Field], heading: str) -> QWidget:
        document, wording, analysis, sections = self._document, [], [], []
        for key in keys:
            info = document.analysis.settings.model_fields[key]
            if isinstance(special.get(key), GridField):
                special[key].title.hide()
                sections.append(titled_card(info.title or key, special[key]))
            elif key in special:
                analysis.append(special[key])
            elif (model := nested_model(info.annotation)) is not None:
                fields = [
                    special.get(f"{key}.{name}") or field_for(document, f"{key}.{name}") for name in model.model_fields
                ]
                sections.append(titled_card(info.title or key, *fields))
            elif info.annotation is str:
                wording.append(field_for(document, key))
            else:
                analysis.append(field_for(document, key))
        analysis.sort(key=lambda field: field.key in StudySettings.model_fields)  # what all analyses share comes last
        form = QWidget()
        columns = QHBoxLayout(form)
        columns.setContentsMargins(0, 0, 0, 0)
        columns.setSpacing(14)
        cards = (titled_card(title, *own) for title, own in (("Wording", wording), (heading, analysis)) if own)
        columns.addWidget(column_of(*cards), 1)
        columns.addWidget(column_of(*sections), 1)
        return form

    def _show_more(self) -> None:
        self._more.show()
        self._unfold.hide()

    def step(self) -> Step:
        return Step("Settings", self, self._readiness, reveal=self._reveal)

    def _problem(self) -> InputError | None:
        problem = self._document.problem
        return problem if problem is not None and top_key(problem) not in self._elsewhere else None

    def _readiness(self) -> Readiness:
        if (problem := self._problem()) is not None:
            return Readiness("fail", self._concerned.message.text() if self._concerned else problem.message)
        if self._document.prepared is None:
            return Readiness("waiting", "Checked after the steps above")
        return Readiness("pass", "Ready")

    def _show_problem(self) -> None:
        problem = self._problem()
        stated = [key for key in self._folded if key != "seed" and self._document.get(key) is not None]
        if stated or (problem and top_key(problem) in self._folded):
            self._show_more()
        self._concerned = place_problem(self, problem)
        self.stray.show_problem(None if self._concerned else problem)

    def _reveal(self) -> None:
        if self._concerned is not None:
            scroll_to(self._concerned)
