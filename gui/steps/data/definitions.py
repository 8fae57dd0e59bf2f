"""Editors for how a new column follows from others. Each holds a draft, of which the study gets the finished part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QLabel, QLineEdit, QVBoxLayout, QWidget

from obverse.engine.tables.checking.units import DAYS_IN
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.preparing.formula import in_formula
from obverse.gui.session.sources import as_list
from obverse.gui.widgets.basic import Choice, label


@dataclass(frozen=True)
class Inputs:
    """The columns that a new one may use: the files', and the new ones before it."""

    table: Callable[[], Dataset | None]
    names: Callable[[], Sequence[str]]


def caption(text: str) -> QLabel:
    """Of one size, so that the editors line up under the column's name."""
    made = label(text)
    made.setFixedWidth(made.fontMetrics().averageCharWidth() * 12)
    made.setMinimumHeight(28)
    return made


class ColumnChoice(Choice):
    def __init__(self, inputs: Inputs, title: str, chosen: Any = None, empty: str = "Column…") -> None:
        super().__init__()
        self._inputs, self._empty = inputs, empty
        self.setAccessibleName(title)
        self.show_column(None if chosen is None else str(chosen))

    def show_column(self, chosen: str | None) -> None:
        names = self._inputs.names()
        spelt = next((name for name in names if chosen and level_key(name) == level_key(chosen)), chosen)
        self.offer([(self._empty, None), *((name, name) for name in names)], spelt)


class Definition(QWidget):
    edited = Signal()

    def __init__(self, inputs: Inputs, stated: dict[str, Any]) -> None:
        super().__init__()
        self.inputs = inputs

    def keys(self) -> dict[str, Any] | None:
        """None until there is enough to make a column."""
        raise NotImplementedError

    def unfinished(self) -> str:
        """What the user has still to give."""
        raise NotImplementedError

    def refresh(self) -> None:
        for choice in self.findChildren(ColumnChoice):
            choice.show_column(choice.value())

    def _form(self, hint: str) -> QFormLayout:
        form, layout = QFormLayout(), QVBoxLayout(self)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(form)
        layout.addWidget(label(hint, "muted"))
        layout.addStretch()
        return form


class FirstOf(Definition):
    def __init__(self, inputs: Inputs, stated: dict[str, Any]) -> None:
        super().__init__(inputs, stated)
        self._rows = self._form("Such as the date of death, or else the date last seen.")
        self.choices: list[ColumnChoice] = []
        for name in as_list(stated.get("first_of")):
            self._add(name)
        self._offer_another()

    def keys(self) -> dict[str, Any] | None:
        names = [choice.value() for choice in self.choices if choice.value() is not None]
        return {"first_of": names} if names else None

    def unfinished(self) -> str:
        return "" if self.keys() else "Choose the columns, in the order in which to try them."

    def _add(self, name: Any) -> None:
        title = "Or else" if self.choices else "Take"
        choice = ColumnChoice(self.inputs, title, name, "—")
        choice.activated.connect(self._offer_another)
        choice.activated.connect(self.edited)
        self.choices.append(choice)
        self._rows.addRow(caption(title), choice)

    def _offer_another(self) -> None:
        while len(self.choices) < 2 or self.choices[-1].value() is not None:
            self._add(None)


class Between(Definition):
    def __init__(self, inputs: Inputs, stated: dict[str, Any]) -> None:
        super().__init__(inputs, stated)
        form = self._form("A month is 30.4375 days, and a year 365.25. Where either date is blank, so is the time.")
        start, end, *_ = *as_list(stated.get("between")), None, None
        self.start, self.end, self.unit = ColumnChoice(inputs, "From", start), ColumnChoice(inputs, "To", end), Choice()
        self.unit.setAccessibleName("Unit")
        self.unit.offer(
            [(unit.capitalize(), unit) for unit in sorted(DAYS_IN, key=DAYS_IN.__getitem__)],
            stated.get("unit", "months"),
        )
        for choice in (self.start, self.end, self.unit):
            form.addRow(caption(choice.accessibleName()), choice)
            choice.activated.connect(self.edited)

    def keys(self) -> dict[str, Any] | None:
        dates = [self.start.value(), self.end.value()]
        return None if None in dates else {"between": dates, "unit": self.unit.value()}

    def unfinished(self) -> str:
        return "" if self.keys() else "Choose two columns of dates."


class Formula(Definition):
    def __init__(self, inputs: Inputs, stated: dict[str, Any]) -> None:
        super().__init__(inputs, stated)
        form = self._form(
            "Use columns, numbers, + - * / ^ and brackets. A blank, or a division by zero, gives a blank."
        )
        self.line = QLineEdit(str(stated.get("formula", "")), placeholderText="weight / (height / 100) ^ 2")
        self.line.setAccessibleName("Formula")
        self.insert = ColumnChoice(inputs, "Insert a column", empty="Insert a column…")
        form.addRow(self.line)
        form.addRow(self.insert)
        self.line.editingFinished.connect(self.edited)
        self.insert.activated.connect(self._insert)

    def keys(self) -> dict[str, Any] | None:
        return {"formula": formula} if (formula := self.line.text().strip()) else None

    def unfinished(self) -> str:
        return "" if self.keys() else "Type a formula, and press Enter."

    def _insert(self) -> None:
        if (name := self.insert.value()) is not None:
            self.insert.choose(None)
            self.line.insert(in_formula(name))
            self.line.setFocus()
