"""The calculator: choose a profile, and read its risk at once."""

from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QFormLayout, QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from obverse.engine.base.errors import InputError
from obverse.engine.results.result import Result
from obverse.gui.widgets.basic import Banner, Choice, column_of, label, scrolling
from obverse.gui.widgets.form import number_or_text

if TYPE_CHECKING:
    from obverse.engine.analyses.risk.model.questions.calculator import Calculator

AVERAGED = "Averaged"


class ProfileCard(QWidget):
    changed = Signal()

    def __init__(self, calculator: "Calculator") -> None:
        super().__init__()
        self._calculator, prepared = calculator, calculator.prepared
        self.editors: dict[str, Choice | QLineEdit] = {}
        strata, start = {one.name: one for one in prepared.strata.by}, calculator.commonest()
        form = QFormLayout()
        for covariate in sorted(prepared.covariates, key=lambda one: one.name not in strata):
            name, value = covariate.name, start.get(covariate.name)
            if covariate.levels:
                editor: Choice | QLineEdit = Choice()
                levels = strata[name].levels if name in strata else covariate.levels
                assert isinstance(editor, Choice)
                averaged = [] if name in strata else [(AVERAGED, None)]
                editor.offer([*averaged, *((level, level) for level in levels)], value)
                editor.activated.connect(self.refresh)
            else:
                editor = QLineEdit(str(value or ""), placeholderText="" if name in strata else AVERAGED)
                editor.textEdited.connect(self.refresh)
            editor.setAccessibleName(name)
            self.editors[name] = editor
            form.addRow(label(name), editor)
        self.problem, self.note = Banner(), Banner()
        self._shown = QWidget()
        answers = QVBoxLayout(self._shown)
        answers.setContentsMargins(0, 8, 0, 0)
        exposure, levels = prepared.settings.exposure, prepared.exposure.levels
        titles = [f"With {exposure}", f"Without {exposure}", "Relative risk", "Cases who are exposed"]
        if prepared.exposure.named:
            titles = [f"{level}: {what}" for level in levels for what in ("risk", "relative risk", "share of cases")]
            del titles[1]
        self.answers = [label(role="finding") for _ in titles]
        for title, answer in zip(titles, self.answers, strict=True):
            answers.addWidget(column_of(label(title, "muted"), answer, spacing=0))
        layout = QVBoxLayout(self)
        layout.addLayout(form)
        for widget in (self.problem, self._shown, self.note):
            layout.addWidget(widget)
        layout.addStretch()

    def profile(self) -> dict[str, Any]:
        return {
            name: editor.value() if isinstance(editor, Choice) else number_or_text(editor.text())
            for name, editor in self.editors.items()
        }

    def refresh(self) -> None:
        self.problem.clear()
        self.note.clear()
        try:
            answer = self._calculator.risk(self.profile())
        except InputError as problem:
            self.problem.show_message(problem.message, "fail")
        else:
            risks = [answer.exposed, answer.unexposed, answer.relative, answer.share]
            if self._calculator.prepared.exposure.named:
                risks = [risk for one in answer.levels.values() for risk in (one.exposed, one.relative, one.share)]
                del risks[1]  # the reference against itself
            for shown, risk in zip(self.answers, risks, strict=True):
                words = "no estimate" if risk.words.startswith("no estimate") else risk.words  # the note says why
                shown.setText(f"{words[:1].upper()}{words[1:]}.")
            if notes := dict.fromkeys(note for risk in risks for note in risk.note.split("; ") if note):
                self.note.show_message(f"Take care: {'; '.join(notes)}.", "caution")
        self._shown.setVisible(not self.problem.text())
        self.changed.emit()


class CalculatorTab(QWidget):
    title = "Calculator"

    def __init__(self) -> None:
        super().__init__()
        self._calculator: Calculator | None = None
        self.cards: list[ProfileCard] = []
        self.second, self.chance, self._about = QCheckBox("Compare with a second profile"), label(), label(role="muted")
        holder = QWidget()
        self._beside = QHBoxLayout(holder)
        self._beside.setContentsMargins(0, 0, 0, 0)
        layout = QVBoxLayout(self)
        for widget, stretch in ((self.second, 0), (scrolling(holder), 1), (self.chance, 0), (self._about, 0)):
            layout.addWidget(widget, stretch)
        self.second.toggled.connect(self._compare)

    def show_result(self, result: Result) -> bool:
        """Whether this result has a calculator."""
        self._calculator = result.calculator
        for card in self.cards:
            card.hide()
            card.deleteLater()
        self.cards = []
        if self.isVisible():
            self.showEvent(None)
        return result.calculator is not None

    def showEvent(self, event: object) -> None:
        if self.cards or self._calculator is None:
            return
        settings = self._calculator.prepared.settings
        self._about.setText(
            f"Medians and {settings.level * 100:g}% credible intervals. Add a table of profiles under Data."
        )
        self.cards = [ProfileCard(self._calculator) for _ in range(2)]
        for card in self.cards:
            self._beside.addWidget(card, 1)
            card.show()
            card.refresh()
            card.changed.connect(self._compare)
        self._compare()

    def _compare(self) -> None:
        if not self.cards or self._calculator is None:
            return
        self.cards[1].setVisible(self.second.isChecked())
        self.chance.clear()
        if self.second.isChecked() and not any(card.problem.text() for card in self.cards):
            first, second = (card.profile() for card in self.cards)
            if first != second and (chance := self._calculator.chance_higher(first, second)) >= 0:
                exposure = self._calculator.prepared.exposure
                when = f"at the level {exposure.levels[-1]}" if exposure.named else "when exposed"
                self.chance.setText(
                    f"The probability that the first has the higher risk {when} is {_percentage(chance)}."
                )


def _percentage(probability: float) -> str:
    if probability > 0.99:
        return "over 99%"
    if probability < 0.01:
        return "under 1%"
    return f"{probability:.0%}"
