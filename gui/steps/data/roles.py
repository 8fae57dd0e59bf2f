"""Giving a source's columns their roles. Each analysis says which roles there are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtWidgets import QVBoxLayout, QWidget

from obverse.engine.base.errors import InputError
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key
from obverse.gui.session.background import Worker
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_list
from obverse.gui.widgets.basic import Banner, Choice, label, link_button
from obverse.gui.widgets.form import ChecklistField, Field, ListField, choices, describe, section_of

MOST_LEVELS = 40


class Unfinished(InputError):
    """Nothing is wrong yet: a choice has still to be made."""


class ColumnField(ListField):
    def __init__(self, document: Document, key: str) -> None:
        self._section = section = section_of(document, key)
        super().__init__(document, key, lambda: [("—", None), *((name, name) for name in columns(document, section))])

    def display(self, value: Any) -> None:
        data = self.document.datasets.get(self._section)
        super().display(data.find(value) if data is not None and isinstance(value, str) and data.has(value) else value)


class RepeatsField(ListField):
    """Which of a person's rows counts. It shows once that has been answered, so that the answer can be changed."""

    def __init__(self, document: Document, section: str) -> None:
        options = choices(describe(document, f"{section}.which_row"))
        entries = [("Ask", None), *((title, value) for value, (title, _) in options.items())]
        super().__init__(document, f"{section}.which_row", lambda: entries)


class AcceptedField(ChecklistField):
    """The questions that were answered by going on. Unticking one has it asked again."""

    def __init__(self, document: Document, section: str) -> None:
        super().__init__(document, f"{section}.accept", list)


class LevelsField(ChecklistField):
    """Some of the values in the column that another role names. It shows only once there is such a column."""

    def __init__(self, document: Document, key: str, column_key: str) -> None:
        def levels() -> list[str]:
            data, column = document.datasets.get(key.partition(".")[0]), document.get(column_key)
            found = (
                list(data.labels(column).categories) if data and isinstance(column, str) and data.has(column) else []
            )
            return found if len(found) <= MOST_LEVELS else []

        super().__init__(document, key, levels)

    def display(self, value: Any) -> None:
        super().display(value)
        for part in (self.title, self.list):
            part.setVisible(self.list.count() > 0)


@dataclass(frozen=True)
class Layout:
    """One way in which a table can be laid out. Roles are keys inside the source's section."""

    title: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @property
    def roles(self) -> tuple[str, ...]:
        return self.required + self.optional


class RolesTab(QWidget):
    """Roles are guessed for each newly read table, until the user has set or confirmed one."""

    def __init__(
        self,
        document: Document,
        section: str,
        layouts: Sequence[Layout],
        fields: Sequence[Field],
        guess: Callable[[Dataset], dict[str, Any]],
    ) -> None:
        super().__init__()
        self.document, self.section = document, section
        self._answers: list[Field] = [AcceptedField(document, section)]
        self._order: Field | None = None
        if describe(document, f"{section}.which_row") is not None:
            self._order = ColumnField(document, f"{section}.order_by")
            self._answers[:0] = [RepeatsField(document, section), self._order]
        self._layouts, self._layout, self._guess = layouts, layouts[0], guess
        self._fields = {field.key.removeprefix(f"{section}."): field for field in fields}
        self._roles = list(dict.fromkeys(role for layout in layouts for role in layout.roles))
        self._guessed_from: Dataset | None = None
        self._worker = Worker(self)
        self.layout_choice = Choice()
        self.layout_choice.setAccessibleName("What the table holds")
        self.layout_choice.activated.connect(self._switch)
        self.guesses, self.confirm = Banner(), link_button("Confirm")
        self.guesses.row.addWidget(self.confirm)
        self.confirm.clicked.connect(lambda: document.confirm(self.guessed()))

        column = QVBoxLayout(self)
        column.setSpacing(8)
        column.addWidget(self.guesses)
        if len(layouts) > 1:
            column.addWidget(label("What the table holds"))
            column.addWidget(self.layout_choice)
            column.addSpacing(4)
        for field in (*fields, *self._answers):
            column.addWidget(field)
        if not fields:
            column.addWidget(label("This table's columns need no roles.", "muted"))
        column.addStretch()
        document.changed.connect(self._refresh)
        document.guesses_changed.connect(self._refresh)
        document.datasets_changed.connect(self._start_guess)
        self._refresh()
        self._start_guess()

    def guessed(self) -> frozenset[str]:
        return self.document.guessed & {self._key(role) for role in self._roles}

    def named_columns(self) -> list[str]:
        """The columns that have a role of their own."""
        fields = [field for field in self._fields.values() if isinstance(field, ColumnField)]
        return [str(name) for field in fields if (name := self.document.get(field.key)) is not None]

    def follow(self, old: str, new: str) -> dict[str, Any]:
        """The changes that keep a renamed column in its roles."""
        changes: dict[str, Any] = {}
        for field in self._column_fields():
            value = self.document.get(field.key)
            names = [new if level_key(name) == level_key(old) else name for name in as_list(value)]
            if names != as_list(value):
                changes[field.key] = names if isinstance(value, list) else names[0]
        return changes

    def problem(self) -> InputError | None:
        """What can be told from this source alone, while the rest of the study is still missing."""
        data = self.document.datasets[self.section]
        for role in self._layout.required:
            if self._value(role) is None:
                field = self._fields[role]
                wanted = "Choose a column for" if isinstance(field, ColumnField) else "Fill in"
                return Unfinished(f"{wanted} ‘{field.info.title}’. {field.info.description}", field.key)
        try:
            for field in self._column_fields():
                for name in as_list(self.document.get(field.key)):
                    data.find(str(name), field.key.removeprefix(f"{self.section}."))
        except InputError as problem:
            return problem
        return next(filter(None, (field.unfinished() for field in self._fields.values())), None)

    def _column_fields(self) -> list[Field]:
        fields = [*self._fields.values(), *self._answers]
        return [one for one in fields if isinstance(one, ColumnField) or type(one) is ChecklistField]

    def _key(self, role: str) -> str:
        return f"{self.section}.{role}"

    def _value(self, role: str) -> Any:
        return self.document.get(self._key(role))

    def _refresh(self) -> None:
        stated = {role for role in self._roles if self._value(role) is not None}
        # The present layout stays while it fits as well as any, since an unfinished table fits several.
        self._layout = min([self._layout, *self._layouts], key=lambda layout: len(stated - set(layout.roles)))
        self.layout_choice.offer([(layout.title, layout) for layout in self._layouts], self._layout)
        for role, field in self._fields.items():
            field.setVisible(role in self._layout.roles or role in stated)
        for field in self._answers:
            ordered = field is self._order and self._value("which_row") in ("first", "last")
            field.setVisible(ordered or self.document.get(field.key) is not None)
        if self.guessed():
            self.guesses.show_message("Please check the guessed roles.", "caution")
        else:
            self.guesses.clear()

    def _switch(self) -> None:
        self._worker.cancel()
        self._layout = layout = self.layout_choice.value()
        self.document.update({self._key(role): None for role in self._roles if role not in layout.roles})
        self._refresh()

    def _may_guess(self) -> bool:
        return all(self._value(role) is None or self._key(role) in self.document.guessed for role in self._roles)

    def _start_guess(self) -> None:
        data, earlier, guess = self.document.datasets.get(self.section), self._guessed_from, self._guess
        if data is None or data is earlier:
            return
        self._guessed_from = data
        if earlier is not None or all(self._value(role) is None for role in self._roles):
            added = [name for name in data.columns if earlier is None or not earlier.has(name)]
            self._worker.start(lambda _: guess(data), lambda roles: self._apply_guess(roles, added), lambda _: None)

    def _apply_guess(self, roles: dict[str, Any], added: list[str]) -> None:
        if self._value("file") is None:  # the table was removed meanwhile
            return
        if self._may_guess():
            self._layout = min(self._layouts, key=lambda layout: len(roles.keys() - set(layout.roles)))
            self.document.update({self._key(role): roles.get(role) for role in self._roles}, guess=True)
            self._refresh()
        else:  # columns that a join has just brought, such as survey weights, may still fill vacant roles
            vacant = [role for role in self._layout.roles if self._value(role) is None and roles.get(role) in added]
            self.document.update({self._key(role): roles[role] for role in vacant}, guess=True)


def columns(document: Document, section: str) -> tuple[str, ...]:
    return document.datasets[section].columns if section in document.datasets else ()
