"""Scenarios: a slider that answers at once, and the study's own list of them."""

from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFormLayout, QPushButton, QSlider, QVBoxLayout, QWidget

from obverse.engine.base.errors import InputError
from obverse.engine.results.result import Result
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.widgets.basic import Banner, Choice, label, scrolling
from obverse.gui.widgets.form import Field, number_or_text, row_of
from obverse.gui.widgets.grid_field import GridField, NumbersField, as_line

if TYPE_CHECKING:
    from obverse.engine.analyses.risk.model.questions.calculator import Calculator

_KEYS = ("name", "from", "to", "share", "where", "born")
ASSUMED = "This assumes that the exposure is a cause, and that people who move take on the other level's risk at once."


def scenarios_field(document: Document) -> Field:
    def to_rows(moves: Any) -> list[list[Any]]:
        def in_words(where: Any) -> str:
            return "; ".join(f"{name}: {as_line(levels)}" for name, levels in as_dict(where).items())

        return [
            [in_words(move.get(key)) if key == "where" else move.get(key) for key in _KEYS]
            for move in map(as_dict, as_list(moves))
        ]

    def parsed(key: str, text: str) -> Any:
        if key == "where":
            parts = (part.partition(":") for part in text.split(";") if part.strip())
            return {name.strip(): _names(levels) for name, _, levels in parts}
        return number_or_text(text) if key == "share" else text

    def from_rows(rows: list[list[str]]) -> Any:
        return [{key: parsed(key, text) for key, text in zip(_KEYS, row, strict=True) if text} for row in rows] or None

    field = GridField(document, "scenario", [key.capitalize() for key in _KEYS], to_rows, from_rows)
    field.setToolTip("Where is written like this: sex: Male; age: 50-69")
    return field


def _names(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


class _NamesField(NumbersField):
    def parse(self, text: str) -> Any:
        return _names(text) or None

    def display(self, value: Any) -> None:
        if _names(self.line.text()) != list(map(str, as_list(value))):
            self.line.setText(as_line(value))


def detects_field(document: Document) -> Field:
    return _NamesField(document, "screening.detects", wide=True)


class ScenarioTab(QWidget):
    title = "Scenario"
    change_requested = Signal(object)

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._calculator: Calculator | None = None
        self.origin, self.to, self.where = Choice(), Choice(), dict[str, Choice]()
        self.share = QSlider(Qt.Orientation.Horizontal)
        self.share.setRange(1, 100)
        self.share.setValue(50)
        self.cases, self.fraction, self.note = label(role="finding"), label(role="finding"), Banner()
        self.keep, self._share_title = QPushButton("Add to the report"), label()
        self._form = form = QFormLayout()
        for title, editor in (("From", self.origin), ("To", self.to)):
            editor.setAccessibleName(title)
            editor.activated.connect(self._answer)
            form.addRow(label(title), editor)
        self.share.setAccessibleName("Share who move")
        self.share.valueChanged.connect(self._answer)
        self.keep.clicked.connect(self._keep)
        content = QWidget()
        layout = QVBoxLayout(content)
        layout.addLayout(form)
        for widget in (
            *(self._share_title, self.share),
            *(label("Cases prevented, among those that the incidence table counts", "muted"), self.cases),
            *(label("Their share of all those cases", "muted"), self.fraction),
            *(self.note, label(ASSUMED, "muted"), row_of(self.keep)),
        ):
            layout.addWidget(widget)
        layout.addStretch()
        QVBoxLayout(self).addWidget(scrolling(content))

    def show_result(self, result: Result) -> bool:
        """Whether this result can answer."""
        self._calculator = result.calculator
        if self._calculator is None:
            return False
        prepared = self._calculator.prepared
        levels = prepared.exposure.levels
        for choice, usual in ((self.origin, levels[-1]), (self.to, levels[0])):
            choice.offer([(level, level) for level in levels], choice.value() if choice.value() in levels else usual)
        while self._form.rowCount() > 2:
            self._form.removeRow(2)
        self.where = {one.name: Choice() for one in prepared.strata.by}
        for one, choice in zip(prepared.strata.by, self.where.values(), strict=True):
            choice.offer([("All", None), *((level, level) for level in one.levels)], None)
            choice.setAccessibleName(f"{one.name} of those who move")
            choice.activated.connect(self._answer)
            self._form.addRow(label(one.name), choice)
        self._answer()
        return True

    def showEvent(self, event: object) -> None:
        self._answer()

    def _chosen(self) -> dict[str, str]:
        return {name: choice.value() for name, choice in self.where.items() if choice.value() is not None}

    def _answer(self) -> None:
        if self._calculator is None or not self.isVisible():
            return
        self._share_title.setText(f"{self.share.value()}% of them move")
        self.note.clear()
        try:
            found = self._calculator.scenario(
                self.origin.value(), self.to.value(), self.share.value() / 100, **self._chosen()
            )
        except InputError as problem:
            words = ["", ""]
            self.note.show_message(problem.message, "fail")
        else:
            words = [
                "No estimate." if one.words.startswith("no est") else f"{one.words.capitalize()}."
                for one in (found.cases, found.fraction)
            ]
            notes = [found.cases.note, "a negative number means more cases" if found.cases.lower < 0 else ""]
            if any(notes):
                self.note.show_message(f"Take care: {'; '.join(filter(None, notes))}.", "caution")
        self.cases.setText(words[0])
        self.fraction.setText(words[1])
        self.keep.setEnabled(bool(words[0]))

    def _keep(self) -> None:
        where, share = self._chosen(), self.share.value()
        name = f"{share}% of {self.origin.value()} to {self.to.value()}" + (
            f" ({', '.join(where.values())})" if where else ""
        )
        move = {
            "name": name,
            "from": self.origin.value(),
            "to": self.to.value(),
            "share": share / 100,
            "where": where or None,
        }
        others = [one for one in as_list(self._document.get("scenario")) if as_dict(one).get("name") != name]
        self.change_requested.emit({"scenario": [*others, move]})
