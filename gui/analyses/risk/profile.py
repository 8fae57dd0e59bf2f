"""Choosing a level for each of some columns: the profile's covariates, or the strata that contrasts refer to."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict
from obverse.gui.widgets.basic import Choice, clear_layout, label
from obverse.gui.widgets.form import Field, number_or_text

type Offered = Callable[[Any], dict[str, tuple[str, ...]]]
"""From a prepared study, each column's levels; none for a number."""


def profile_field(document: Document) -> Field:
    def covariates(prepared: Any) -> dict[str, tuple[str, ...]]:
        strata = prepared.settings.strata
        return {one.name: one.levels for one in prepared.covariates if not (one.levels and one.name in strata)}

    return LevelsByColumn(document, "profile", covariates, "Averaged")


def reference_field(document: Document) -> Field:
    return LevelsByColumn(
        document, "reference", lambda prepared: {one.name: one.levels for one in prepared.strata.by}, "Most cases"
    )


class LevelsByColumn(Field):
    def __init__(self, document: Document, key: str, offered: Offered, unset: str) -> None:
        self._offered, self._unset = offered, unset
        holder = QWidget()
        self._rows = QGridLayout(holder)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.setColumnStretch(1, 1)
        self._known: dict[str, tuple[str, ...]] = {}
        self._shown: dict[str, tuple[str, ...]] | None = None
        self.editors: dict[str, Choice | QLineEdit] = {}
        super().__init__(document, key, holder, wide=True)
        document.checked.connect(self.refresh)
        self.refresh()

    def display(self, value: Any) -> None:
        held = as_dict(value)
        # While a held value is refused there is no list of covariates, and the last one is needed to correct it.
        if (prepared := self.document.prepared) is not None:
            self._known = self._offered(prepared)
        covariates = self._known | {name: () for name in held if name not in self._known}
        if covariates != self._shown:
            self._lay_out(covariates)
        for name, editor in self.editors.items():
            if isinstance(editor, Choice):
                editor.offer([(self._unset, None), *((level, level) for level in covariates[name])], held.get(name))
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
            self._rows.addWidget(label("Nothing to choose until the data are matched."), 0, 0, 1, 2)

    def _level_editor(self, name: str) -> Choice:
        choice = Choice()
        choice.activated.connect(lambda: self._hold(name, choice.value()))
        return choice

    def _number_editor(self, name: str) -> QLineEdit:
        line = QLineEdit(placeholderText=self._unset)
        line.textEdited.connect(lambda text: self._hold(name, number_or_text(text)))
        return line

    def _hold(self, name: str, value: Any) -> None:
        held = as_dict(self.document.get(self.key)) | {name: value}
        self.store({name: value for name, value in held.items() if value is not None} or None)
