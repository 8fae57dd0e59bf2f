"""The editor for a new column's rules: if these columns hold these values, then this."""

import csv
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QLabel, QLineEdit, QMenu, QVBoxLayout, QWidget

from obverse.engine.base.wording import counted
from obverse.engine.tables.column import Column
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.reading import Level
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.steps.data.definitions import ColumnChoice, Definition, Inputs
from obverse.gui.steps.data.levels import ListedLevel, as_level, list_levels
from obverse.gui.widgets.basic import Card, label, link_button, plain_caption

MOST_LISTED = 60


class Condition(QWidget):
    edited = Signal()

    def __init__(self, inputs: Inputs, word: str, column: str | None, values: Any) -> None:
        super().__init__()
        self._inputs = inputs
        self.column = ColumnChoice(inputs, f"{word} column", column)
        self.line = QLineEdit(_as_text(as_list(values)), placeholderText="1, 2 or 18+")
        self.line.setCursorPosition(0)
        self.line.setAccessibleName("Values or ranges")
        self.line.setToolTip("Values or ranges, with commas between: 1, 2 or 18-64 or C09-C10 or (blank).")
        self.pick, self.menu = link_button("Pick"), QMenu(self)
        self.pick.setAccessibleName("Pick a value")
        self.menu.setStyleSheet("QMenu { menu-scrollable: 1; }")
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(4)
        row.addWidget(_lead(word))
        row.addWidget(self.column, 1)
        row.addWidget(label("is"))
        row.addWidget(self.line, 1)
        row.addWidget(self.pick)
        self.column.activated.connect(self.edited)
        self.line.editingFinished.connect(self.edited)
        self.pick.clicked.connect(self._list_levels)

    def values(self) -> list[Level]:
        text, column = self.line.text().strip(), self._found()
        if "," in text and '"' not in text and column is not None and column.find(text).any():
            return [text]
        return [as_level(part) for part in next(csv.reader([text], skipinitialspace=True)) if part.strip()]

    def _found(self) -> Column | None:
        table, name = self._inputs.table(), self.column.value()
        return table.column(name) if table is not None and name is not None and table.has(name) else None

    def _list_levels(self) -> None:
        column, values = self._found(), self.values()
        levels = [] if column is None else list_levels(column, MOST_LISTED)
        self.menu.clear()
        for level in levels or []:
            action = self.menu.addAction(plain_caption(f"{level.label}  ·  {counted(level.rows, 'row')}"))
            action.setCheckable(True)
            action.setChecked(level.among(values))
            action.triggered.connect(lambda ticked, level=level: self._tick(level, ticked))
        if not levels:
            reason = "Choose a column first" if column is None else "Too many to list: type values or ranges"
            self.menu.addAction(reason).setEnabled(False)
        self.menu.popup(self.pick.mapToGlobal(self.pick.rect().bottomLeft()))

    def _tick(self, level: ListedLevel, ticked: bool) -> None:
        others = level.removed_from(self.values())
        self.line.setText(_as_text([*others, level.value] if ticked else others))
        self.edited.emit()


class RuleCard(Card):
    edited = Signal()

    def __init__(self, inputs: Inputs, stated: dict[str, Any]) -> None:
        super().__init__()
        self._inputs = inputs
        self.conditions: list[Condition] = []
        self.value = QLineEdit(str(stated.get("value", "")), placeholderText="New value")
        self.value.setAccessibleName("New value")
        self.more, self.up, self.remove = link_button("And…"), link_button("Up"), link_button("Remove")
        for button, name in (
            (self.more, "Add a condition"),
            (self.up, "Try earlier"),
            (self.remove, "Remove the rule"),
        ):
            button.setAccessibleName(name)
            button.setToolTip(name)
        last = QHBoxLayout()
        last.setSpacing(0)
        last.addWidget(_lead("then"))
        last.addSpacing(4)
        for widget in (self.value, self.more, self.up, self.remove):
            last.addWidget(widget)
        self._rows = QVBoxLayout(self)
        self._rows.setContentsMargins(8, 6, 4, 6)
        self._rows.setSpacing(4)
        self._rows.addLayout(last)
        for column, values in as_dict(stated.get("when")).items():
            self._add(column, values)
        if not self.conditions:
            self._add()
        self.value.editingFinished.connect(self.edited)
        self.more.clicked.connect(lambda: self._add().column.setFocus())

    def keys(self) -> dict[str, Any]:
        when = {one.column.value(): one.values() for one in self.conditions if one.column.value() is not None}
        return {"when": when, "value": as_level(self.value.text())}

    def lacks(self) -> str:
        """A condition without a column has been cleared, and is no part of the rule."""
        when = self.keys()["when"]
        columns = [level_key(one.column.value()) for one in self.conditions if one.column.value() is not None]
        if not when:
            return "a column"
        if len(set(columns)) < len(columns):
            return "each column only once"
        if empty := [column for column, values in when.items() if not values]:
            return f"the values of {empty[0]}"
        return "" if self.value.text().strip() else "its new value"

    def _add(self, column: str | None = None, values: Any = None) -> Condition:
        condition = Condition(self._inputs, "and" if self.conditions else "If", column, values)
        condition.edited.connect(self.edited)
        self._rows.insertWidget(len(self.conditions), condition)
        condition.show()
        self.conditions.append(condition)
        return condition


class Rules(Definition):
    def __init__(self, inputs: Inputs, stated: dict[str, Any]) -> None:
        super().__init__(inputs, stated)
        self.rules: list[RuleCard] = []
        self.add = link_button("Add a rule")
        self.otherwise = QLineEdit(str(stated.get("otherwise", "")), placeholderText="(blank)")
        self.otherwise.setAccessibleName("Otherwise")
        last = QHBoxLayout()
        last.addWidget(self.add)
        last.addStretch()
        last.addWidget(label("Otherwise"))
        last.addWidget(self.otherwise)
        self._cards = QVBoxLayout(self)
        self._cards.setContentsMargins(0, 0, 0, 0)
        self._cards.setSpacing(6)
        self._cards.addLayout(last)
        self._cards.addStretch()
        for rule in as_list(stated.get("rules")) or [{}]:
            self._add(as_dict(rule))
        self.add.clicked.connect(self._begin_rule)
        self.otherwise.editingFinished.connect(self.edited)

    def keys(self) -> dict[str, Any] | None:
        rules = [rule.keys() for rule in self.rules if not rule.lacks()]
        otherwise = {"otherwise": as_level(text)} if (text := self.otherwise.text().strip()) else {}
        return {"rules": rules, **otherwise} if rules else None

    def unfinished(self) -> str:
        for place, rule in enumerate(self.rules, 1):
            if lacks := rule.lacks():
                return f"Rule {place} is not used yet: it needs {lacks}."
        return ""

    def _add(self, stated: dict[str, Any]) -> RuleCard:
        rule = RuleCard(self.inputs, stated)
        rule.edited.connect(self.edited)
        rule.up.clicked.connect(lambda: self._move_up(rule))
        rule.remove.clicked.connect(lambda: self._remove(rule))
        self._cards.insertWidget(len(self.rules), rule)
        rule.show()
        self.rules.append(rule)
        self._enable()
        return rule

    def _begin_rule(self) -> None:
        """The next rule most often looks at the same column."""
        column = self.rules[-1].conditions[0].column.value()
        self._add({"when": {column: []}} if column else {}).conditions[0].column.setFocus()
        self.edited.emit()

    def _move_up(self, rule: RuleCard) -> None:
        place = self.rules.index(rule) - 1
        self.rules.insert(place, self.rules.pop(place + 1))
        self._cards.removeWidget(rule)
        self._cards.insertWidget(place, rule)
        self._enable()
        self.edited.emit()

    def _remove(self, rule: RuleCard) -> None:
        self.add.setFocus()
        self.rules.remove(rule)
        self._cards.removeWidget(rule)
        rule.hide()
        rule.deleteLater()
        self._enable()
        self.edited.emit()

    def _enable(self) -> None:
        for place, rule in enumerate(self.rules):
            rule.up.setEnabled(place > 0)
            rule.remove.setEnabled(len(self.rules) > 1)


def _lead(word: str) -> QLabel:
    lead = label(word)
    lead.setFixedWidth(lead.fontMetrics().horizontalAdvance("then") + 4)
    return lead


def _as_text(values: Sequence[Any]) -> str:
    """A level that holds a comma stands in quotes, as in a CSV file."""
    texts = map(str, values)
    return ", ".join('"{}"'.format(text.replace('"', '""')) if "," in text or '"' in text else text for text in texts)
