"""The fields that fill a table's blanks downwards, and turn it from long to wide."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from obverse.engine.base.wording import listed
from obverse.gui.session.document import Document
from obverse.gui.session.sources import Part
from obverse.gui.widgets.basic import column_of, link_button
from obverse.gui.widgets.form import ChecklistField, Field, ListField


class PersonField(ListField):
    """A study may name a person by several columns."""

    def display(self, value: Any) -> None:
        super().display(listed(value) if isinstance(value, list) else value)


class ShapingFields(QWidget):
    """Each step is only a link until it is wanted. `section` is a source, or one of its joins."""

    def __init__(self, document: Document, section: str, part: Callable[[], Part]) -> None:
        super().__init__()
        self._document, self._part = document, part

        def entries() -> list[tuple[str, Any]]:
            return [("—", None), *((name, name) for name in self._columns())]

        filled = ChecklistField(document, f"{section}.fill_down", self._columns)
        filled.add_note("In the ticked columns, a blank repeats the value above it.")
        spread = ChecklistField(document, f"{section}.widen.columns", self._columns)
        spread.add_note("With none ticked, all that differ between a person's rows.")
        person = PersonField(document, f"{section}.widen.id", entries)
        fields = column_of(person, ListField(document, f"{section}.widen.by", entries), spread, spacing=8)
        widened = Field(document, f"{section}.widen", fields, above=True)
        self.links = QHBoxLayout()
        self.links.addStretch()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(8)
        self._steps = {field: link_button(f"{field.info.title}…") for field in (filled, widened)}
        self._opened: set[Field] = set()
        for field, link in self._steps.items():
            remove = link_button("Remove")
            remove.setAccessibleName(f"Remove ‘{field.info.title}’")
            remove.clicked.connect(lambda _=False, field=field: self._remove(field))
            field.title.setProperty("role", "heading")
            field.grid.addWidget(remove, 0, 2)
            link.setToolTip(field.help())
            link.clicked.connect(lambda _=False, field=field: self._open(field))
            self.links.insertWidget(self.links.count() - 1, link)
            layout.addWidget(field)
        layout.addLayout(self.links)
        self._first_stops = {filled: filled.list, widened: person.choice}
        document.changed.connect(self._refresh)
        self._refresh()

    def _columns(self) -> Sequence[str]:
        return () if (table := self._part().read) is None else table.columns

    def _open(self, field: Field) -> None:
        self._opened.add(field)
        self._refresh()
        self._first_stops[field].setFocus()

    def _remove(self, field: Field) -> None:
        self._document.set(field.key, None)
        self._opened.discard(field)
        self._refresh()
        self._steps[field].setFocus()

    def _refresh(self) -> None:
        for field, link in self._steps.items():
            if self._document.get(field.key) is not None:
                self._opened.add(field)
            field.setVisible(field in self._opened)
            link.setVisible(field not in self._opened)
