"""Renaming a column, correcting its type, and gathering its values into new levels or bands."""

from PySide6.QtWidgets import QLineEdit, QVBoxLayout, QWidget

from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.description import type_of
from obverse.engine.tables.levels import level_key
from obverse.gui.session.document import Document
from obverse.gui.session.sources import SourceTables
from obverse.gui.steps.data.by_column import ByColumn, Follow, spelling
from obverse.gui.steps.data.recoding import RecodeField
from obverse.gui.widgets.basic import Choice, label
from obverse.gui.widgets.form import Field
from obverse.gui.widgets.grid_field import as_line, numbers_in

TYPES = {"number": "Numbers", "text": "Text"}


class ColumnsTab(QWidget):
    def __init__(self, document: Document, section: str, follow: Follow) -> None:
        super().__init__()
        self._document, self._section, self._follow = document, section, follow
        self._entries = ByColumn(document, section)
        self.column, self.name, self.type = Choice(), QLineEdit(), Choice()
        self.recode = RecodeField(document, section)
        self.table = self.recode.table

        layout = QVBoxLayout(self)
        layout.setSpacing(8)
        self.column.setAccessibleName("Column")
        layout.addWidget(label("Choose a column here, or click it in the table.", "muted"))
        layout.addWidget(self.column)
        self.bands = QLineEdit(placeholderText="Where they start: 15, 35, 45")
        editors = ("columns", "Rename to", self.name), ("types", "Read as", self.type), ("bands", "Bands", self.bands)
        for key, title, editor in editors:
            field = Field(document, f"{section}.{key}", editor)
            field.title.setText(title)
            layout.addWidget(field)
        layout.addWidget(self.recode, 1)

        self.column.activated.connect(self._refresh)
        self.name.editingFinished.connect(self._rename)
        self.bands.editingFinished.connect(self._set_bands)
        self.type.activated.connect(self._set_type)
        document.changed.connect(self._refresh)
        document.datasets_changed.connect(self._refresh)
        self._refresh()

    def select(self, name: str) -> None:
        """By its name in the file, or its new one."""
        self._refresh(chosen=self._renames().get(name, name))

    def _table(self, column: str = "") -> Dataset | None:
        """The stage that has a column under the name by which it is listed here, before any recoding."""
        tables = self._document.sources.get(self._section, SourceTables())
        if self._is_derived(column):
            return tables.derived
        return tables.own.read if tables.joined is None else tables.joined

    def _is_derived(self, column: str) -> bool:
        return column in self._entries.all("derive")

    def _renames(self) -> dict[str, str]:
        return {new: str(old) for new, old in self._entries.all("columns").items()}

    def _new_name(self, column: str) -> str:
        return next((new for new, old in self._renames().items() if level_key(old) == level_key(column)), column)

    def _types_key(self, column: str) -> tuple[str, str]:
        """A joined column's type is stated with its own file, under the name that it has there."""
        table = self._table()
        if table is not None and table.has(column):
            return f"{table.column(column).origin.section}types", table.column(column).heading
        return "types", column

    def _columns(self) -> list[str]:
        """The files' columns and the new ones, then any others that the study names, so that they can be cleared."""
        table = self._table()
        present = [] if table is None else list(table.columns)
        present += [name for name in self._entries.all("derive") if name not in present]
        known = set(map(level_key, present))
        renamed = known | set(map(level_key, self._renames()))
        absent = [
            name for name in (*self._renames().values(), *self._entries.all("types")) if level_key(name) not in known
        ]
        gathered = [*self._entries.all("recode"), *self._entries.all("bands")]
        return [
            *present,
            *dict.fromkeys(absent + [name for name in gathered if level_key(name) not in renamed]),
        ]

    def _refresh(self, *_: object, chosen: str | None = None) -> None:
        columns = self._columns()
        wanted = level_key(chosen or self.column.value())
        column = next((name for name in columns if level_key(name) == wanted), columns[0] if columns else None)
        captions = [name if (new := self._new_name(name)) == name else f"{name}  →  {new}" for name in columns]
        self.column.offer(zip(captions, columns, strict=True), column)
        self.setEnabled(column is not None)
        if column is None:
            self.recode.show_column(None, "", "")
            return
        table = self._table(column)
        found = table.column(column) if table is not None and table.has(column) else None
        if not self.name.isModified():
            self.name.setText("" if self._new_name(column) == column else self._new_name(column))
        self.name.setPlaceholderText(column)
        if not self.bands.isModified():
            self.bands.setText(as_line(self._entries.get("bands", self._new_name(column))))
        key, heading = self._types_key(column)
        stated = self._entries.get(key, heading)
        detected = "" if stated or found is None else f" ({type_of(found)})"
        self.type.offer([(f"Detect{detected}", None), *((words, kind) for kind, words in TYPES.items())], stated)
        self.type.setEnabled(not self._is_derived(column))
        self.recode.show_column(table, column, self._new_name(column))

    def _rename(self) -> None:
        column = self.column.value()
        if not self.name.isModified() or column is None:
            return
        self.name.setModified(False)
        old, new = self._new_name(column), self.name.text().strip() or column
        renames = {name: source for name, source in self._renames().items() if name != old}
        if old == new:
            return
        if refusal := self._refusal(column, new, renames):
            field = next(field for field in self.findChildren(Field) if field.editor is self.name)
            field.message.show_message(f"{refusal} Choose another name.", "fail")
            return
        changes = self._entries.following({old: new}) | self._follow(old, new)
        if self._is_derived(column):
            self._document.update(changes)
            self._refresh(chosen=new)
        else:
            renames |= {} if new == column else {new: column}
            self._document.update({f"{self._section}.columns": renames or None} | changes)

    def _refusal(self, column: str, new: str, renames: dict[str, str]) -> str:
        if new != column and (holder := renames.get(spelling(renames, new))):
            return f"'{holder}' is already renamed '{new}'."
        # One of a file's columns gives way to another, but a new column neither gives way nor takes over.
        rivals = [own for own in self._columns() if own != column and level_key(self._new_name(own)) == level_key(new)]
        return f"There is already a column '{new}'." if rivals and any(map(self._is_derived, (column, *rivals))) else ""

    def _set_bands(self) -> None:
        if self.bands.isModified():
            self.bands.setModified(False)
            starts = numbers_in(self.bands.text())
            self._entries.put("bands", self._new_name(self.column.value()), starts or None)

    def _set_type(self) -> None:
        key, heading = self._types_key(self.column.value())
        self._entries.put(key, heading, self.type.value())
