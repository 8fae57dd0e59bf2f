"""Holding covariates at one value, rather than averaging over them."""

from typing import Any

from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from obverse.gui.document import Document
from obverse.gui.form import Field, number_or_text
from obverse.gui.sources import as_dict
from obverse.gui.widgets import Choice, clear_layout, label

AVERAGED = "Averaged"


class ProfileField(Field):
    def __init__(self, document: Document) -> None:
        holder = QWidget()
        self._rows = QGridLayout(holder)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.setColumnStretch(1, 1)
        self._known: dict[str, tuple[str, ...]] = {}
        self._shown: dict[str, tuple[str, ...]] | None = None
        self.editors: dict[str, Choice | QLineEdit] = {}
        super().__init__(document, "profile", holder, wide=True)
        document.checked.connect(self.refresh)
        self.refresh()

    def help(self) -> str:
        return "Hold a covariate at one value, such as married, rather than average over the cases."

    def display(self, value: Any) -> None:
        held = as_dict(value)
        # While a held value is refused there is no list of covariates, and the last one is needed to correct it.
        if (prepared := self.document.prepared) is not None:
            strata = self.document.get("strata", [])
            self._known = {
                covariate.name: covariate.levels
                for covariate in prepared.covariates
                if not (covariate.levels and covariate.name in strata)
            }
        covariates = self._known | {name: () for name in held if name not in self._known}
        if covariates != self._shown:
            self._lay_out(covariates)
        for name, editor in self.editors.items():
            if isinstance(editor, Choice):
                editor.offer([(AVERAGED, None), *((level, level) for level in covariates[name])], held.get(name))
            elif number_or_text(editor.text()) != held.get(name):
                editor.setText(str(held.get(name, "")))

    def _lay_out(self, covariates: dict[str, tuple[str, ...]]) -> None:
        clear_layout(self._rows)
        self._shown, self.editors = covariates, {}
        for row, (name, levels) in enumerate(covariates.items()):
            self.editors[name] = editor = self._level_editor(name) if levels else self._number_editor(name)
            editor.setAccessibleName(name)
            self._rows.addWidget(label(name), row, 0)
            self._rows.addWidget(editor, row, 1)
        if not covariates:
            self._rows.addWidget(label("No covariate to hold yet. Choose them under Data."), 0, 0, 1, 2)

    def _level_editor(self, name: str) -> Choice:
        choice = Choice()
        choice.activated.connect(lambda: self._hold(name, choice.value()))
        return choice

    def _number_editor(self, name: str) -> QLineEdit:
        line = QLineEdit(placeholderText=AVERAGED)
        line.textEdited.connect(lambda text: self._hold(name, number_or_text(text)))
        return line

    def _hold(self, name: str, value: Any) -> None:
        held = as_dict(self.document.get("profile")) | {name: value}
        self.store({name: value for name, value in held.items() if value is not None} or None)
