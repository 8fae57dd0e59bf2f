"""Adding, changing and removing a source's new columns, with what each holds in view."""

from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFormLayout, QHBoxLayout, QLineEdit, QPushButton, QVBoxLayout, QWidget

from obverse.engine.base.wording import counted, quoted
from obverse.engine.tables.column import Column
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.description import describe_column
from obverse.engine.tables.levels import level_key
from obverse.gui.session.document import Document
from obverse.gui.session.sources import SourceTables, as_dict
from obverse.gui.steps.data.by_column import ByColumn, Follow
from obverse.gui.steps.data.definitions import Between, Definition, FirstOf, Formula, Inputs, caption
from obverse.gui.steps.data.levels import list_levels
from obverse.gui.steps.data.rules import Rules
from obverse.gui.widgets.basic import Banner, Choice, clear_layout, label, link_button, scrolling
from obverse.gui.widgets.form import Field

MOST_COUNTED = 10
NO_BREAK = "\u00a0"
WAYS: dict[str, tuple[str, type[Definition]]] = {
    "rules": ("The first rule that matches", Rules),
    "first_of": ("The first column that is not blank", FirstOf),
    "between": ("The time between two dates", Between),
    "formula": ("A formula", Formula),
}


class DeriveTab(QWidget):
    """A column that has been added enters the study once its definition is finished."""

    def __init__(self, document: Document, section: str, follow: Follow) -> None:
        super().__init__()
        self._document, self._section, self._follow = document, section, follow
        self._entries = ByColumn(document, section)
        self.current: str | None = None
        self.editor: Definition | None = None
        self._stated: Any = None
        """The definition that the study had when the editor last agreed with it."""
        self._counted: Column | None = None
        self.column, self.name, self.way = Choice(), QLineEdit(), Choice()
        self.add, self.remove = QPushButton("Add a column"), link_button("Remove")
        self.advice, self.counts = Banner(), label()
        self._intro = label(
            "Make a column from others: by rules, such as smoking status from two questions; from the first that is "
            "not blank; as the time between two dates; or by a formula.",
            "muted",
        )
        self._lay_out()
        self.column.activated.connect(lambda: self.select(self.column.value()))
        self.add.clicked.connect(self._add)
        self.remove.clicked.connect(self._remove)
        self.name.editingFinished.connect(self._rename)
        self.way.activated.connect(self._switch)
        document.changed.connect(self._refresh)
        document.datasets_changed.connect(self._refresh)
        self._refresh()

    def select(self, name: str) -> None:
        if name in self._derived() and name != self.current:
            self._open(name)

    def show_problem(self, field: str) -> None:
        """Open the column that a problem's key concerns."""
        for name in self._derived():
            if f"{field}.".startswith(f"{self._section}.derive.{name}."):
                self.select(name)

    def _lay_out(self) -> None:
        for widget, name in ((self.column, "New column"), (self.name, "Name"), (self.way, "Made from")):
            widget.setAccessibleName(name)
        self.remove.setAccessibleName("Remove the column")
        top = QHBoxLayout()
        top.addWidget(self.column, 1)
        top.addWidget(self.add)
        top.addWidget(self.remove)
        form = QFormLayout()
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        form.addRow(caption("Name"), self.name)
        form.addRow(caption("Made from"), self.way)
        holder, self._body = QWidget(), QWidget()
        self._holder, self._area = QVBoxLayout(holder), scrolling(holder)
        self._holder.setContentsMargins(0, 0, 0, 0)
        body = QVBoxLayout(self._body)
        body.setContentsMargins(0, 0, 0, 0)
        body.addLayout(form)
        body.addWidget(self._area, 1)
        body.addWidget(self.advice)
        body.addWidget(self.counts)
        self._field = Field(self._document, f"{self._section}.derive", self._body, above=True)
        self._field.title.hide()
        self._field.setToolTip("")
        self._field.grid.setRowStretch(1, 1)
        layout = QVBoxLayout(self)
        layout.addWidget(self._intro)
        layout.addLayout(top)
        layout.addWidget(self._field, 1)

    def _derived(self) -> dict[str, Any]:
        return self._entries.all("derive")

    def _table(self) -> Dataset | None:
        return self._document.sources.get(self._section, SourceTables()).derived

    def _usable(self) -> list[str]:
        names, table = list(self._derived()), self._table()
        earlier = names[: names.index(self.current)] if self.current in names else names
        read = [] if table is None else [name for name, column in table.by_name.items() if not column.is_derived]
        return [*read, *earlier]

    def _open(self, name: str | None, way: str | None = None) -> None:
        self.current, self._stated = name, self._derived().get(name or "")
        stated = as_dict(self._stated)
        way = way or next((own for own in WAYS if own in stated), "rules")
        self.way.offer([(title, own) for own, (title, _) in WAYS.items()], way)
        self.name.setText(name or "")
        if self.editor is not None:
            self.editor.edited.disconnect(self._store)
        clear_layout(self._holder)
        self.editor = None if name is None else WAYS[way][1](Inputs(self._table, self._usable), stated)
        if self.editor is not None:
            self._holder.addWidget(self.editor)
            self.editor.show()
            self.editor.edited.connect(self._store)
        self._show()

    def _refresh(self) -> None:
        derived = self._derived()
        if derived.get(self.current or "") != self._stated or (self.current is None and derived):
            self._open(self.current if self.current in derived else next(reversed(derived), None))
        else:
            self._show()

    def _show(self) -> None:
        self.column.offer([(name, name) for name in self._derived()], self.current)
        for widget in (self.column, self.remove, self._body):
            widget.setVisible(self.editor is not None)
        self._intro.setVisible(self.editor is None)
        if self.editor is None:
            return
        self.editor.refresh()
        if advice := self.editor.unfinished():
            kept = self._stated is not None and self.editor.keys() is None
            self.advice.show_message(f"{advice} Until then, the column stays as it was." if kept else advice)
        else:
            self.advice.clear()
        table, name = self._table(), self.current or ""
        made = table.column(name) if table is not None and table.has(name) and table.column(name).is_derived else None
        if made is not self._counted:
            self._counted = made
            self.counts.setText("" if made is None else _contents(made))

    def _store(self) -> None:
        if self.editor is not None and self.current is not None and (keys := self.editor.keys()) is not None:
            self._stated = keys
            self._entries.put("derive", self.current, keys)
        self._show()
        # A rule that has just been added has no place until the layout has run.
        QTimer.singleShot(0, self, self._follow_focus)

    def _follow_focus(self) -> None:
        if (focused := self.focusWidget()) is not None and self._area.isAncestorOf(focused):
            self._area.ensureWidgetVisible(focused, 0, 90)

    def _switch(self) -> None:
        if not isinstance(self.editor, WAYS[self.way.value()][1]):
            self._open(self.current, self.way.value())
            self._store()

    def _is_taken(self, name: str) -> bool:
        table = self._table()
        return level_key(name) in map(level_key, (*self._derived(), *(() if table is None else table.columns)))

    def _add(self) -> None:
        name, number = "new column", 1
        while self._is_taken(name):
            number += 1
            name = f"new column {number}"
        self._open(name)
        self.name.setFocus()
        self.name.selectAll()

    def _rename(self) -> None:
        old, new = self.current, self.name.text().strip()
        if old is None or not new or new == old:
            self.name.setText(old or "")
        elif level_key(new) != level_key(old) and self._is_taken(new):
            self.name.setText(old)
            self.advice.show_message(f"There is already a column '{new}'. Choose another name.", "fail")
        else:
            self.current = new
            if self._stated is not None:
                self._document.update(self._entries.following({old: new}) | self._follow(old, new))
            self._show()

    def _remove(self) -> None:
        name = self.current or ""
        if users := self._entries.derived_from(name):
            self.advice.show_message(f"This column is used to make {quoted(users)}. Change that first.", "fail")
            return
        self.add.setFocus()
        if self._stated is None:
            self._open(next(reversed(self._derived()), None))
        else:
            self._document.update(self._entries.without(name))


def _contents(column: Column) -> str:
    if (levels := list_levels(column, MOST_COUNTED)) is None:
        return f"It holds {describe_column(column)}."
    return "  ·  ".join(f"{level.label}: {counted(level.rows, 'row')}".replace(" ", NO_BREAK) for level in levels)
