"""A source's files, how they are read and shaped, and the tables that are joined to them."""

from collections.abc import Sequence

from pydantic.fields import FieldInfo
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QPushButton, QVBoxLayout, QWidget

from obverse.engine.tables.guessing.names import IDENTIFIER, only_named
from obverse.gui.session.document import Document
from obverse.gui.session.sources import Part, SourceTables, as_list, join_keys
from obverse.gui.steps.data.files import FilesField, choose_files, file_references
from obverse.gui.steps.data.reading import ReadingFields
from obverse.gui.steps.data.shaping import ShapingFields
from obverse.gui.widgets.basic import clear_layout, label, link_button
from obverse.gui.widgets.form import ChecklistField, ListField, choices, describe, row_of
from obverse.gui.widgets.problems import scroll_to

LAID_OUT_MS = 50


class FilesTab(QWidget):
    def __init__(self, document: Document, section: str) -> None:
        super().__init__()
        self._document, self._section = document, section
        self.joins: dict[str, JoinFields] = {}
        optional = not (describe(document, section) or FieldInfo()).is_required()
        emptied = section if optional else f"{section}.file"
        self.add = QPushButton("Join another table…")
        self._joins = QVBoxLayout()
        layout = QVBoxLayout(self)
        layout.setSpacing(8)
        layout.addWidget(FilesField(document, f"{section}.file", "Files", lambda: document.set(emptied, None)))
        layout.addWidget(ReadingFields(document, section, section, self._part))
        layout.addWidget(ShapingFields(document, section, self._part))
        layout.addLayout(self._joins)
        layout.addWidget(row_of(self.add))
        layout.addWidget(label("A join adds another table's columns, matching rows by an identifier.", "muted"))
        layout.addStretch()
        self.add.clicked.connect(self._add_join)
        document.changed.connect(self._refresh)
        self._refresh()

    def _part(self) -> Part:
        return self._document.sources.get(self._section, SourceTables()).own

    def _refresh(self) -> None:
        keys = list(join_keys(self._document.get(f"{self._section}.join")))
        if keys != list(self.joins):
            clear_layout(self._joins)
            self.joins = {}
            for place, key in enumerate(keys):
                title = f"Join {place + 1}" if len(keys) > 1 else "Join"
                self.joins[key] = fields = JoinFields(self._document, self._section, key, title, place)
                self._joins.addWidget(fields)
                fields.show()

    def _add_join(self) -> None:
        if files := choose_files(self, self._document, "Join another table"):
            joins = as_list(self._document.get(f"{self._section}.join"))
            _set_joins(self._document, self._section, [*joins, {"file": file_references(self._document, files)}])
            added = list(self.joins.values())[-1]
            added.on.list.setFocus()
            # It has no place until the layout has run.
            QTimer.singleShot(LAID_OUT_MS, added, lambda: scroll_to(added.unmatched))


class JoinFields(QWidget):
    """`key` is the join's own, within the source's section."""

    def __init__(self, document: Document, section: str, key: str, title: str, place: int) -> None:
        super().__init__()
        self._document, self._section, self._key, self._place = document, section, key, place
        self._guessed_from: object = None
        join = f"{section}.{key}"
        files = FilesField(document, f"{join}.file", title, self._remove)
        self.on = ChecklistField(document, f"{join}.on", self._key_columns)
        self.on.ROWS_SHOWN = 3
        self._to = ListField(
            document, f"{join}.to", lambda: [("The same", None), *((name, name) for name in self._their_columns())]
        )
        fates = [(words, fate) for fate, (words, _) in choices(describe(document, f"{join}.unmatched")).items()]
        self.unmatched = ListField(document, f"{join}.unmatched", lambda: [("Leave out; ask if many", None), *fates])
        reading = ReadingFields(document, section, join, self._part, folded=True)
        shaping, unfold = ShapingFields(document, join, self._part), link_button("How it is read…")
        shaping.links.insertWidget(0, unfold)
        unfold.clicked.connect(reading.unfold)
        unfold.clicked.connect(unfold.hide)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 8, 0, 0)
        layout.setSpacing(8)
        for widget in (files, self.on, self._to, self.unmatched, reading, shaping):
            layout.addWidget(widget)
        self.on.refresh()
        document.datasets_changed.connect(self._guess_key)

    def _part(self) -> Part:
        return self._document.sources.get(self._section, SourceTables()).joins.get(self._key, Part())

    def _our_columns(self) -> Sequence[str]:
        return () if (ours := self._part().joined_to) is None else ours.columns

    def _their_columns(self) -> Sequence[str]:
        return () if (theirs := self._part().shaped) is None else theirs.columns

    def _shared_columns(self) -> list[str]:
        theirs = self._part().shaped
        return [] if theirs is None else [name for name in self._our_columns() if theirs.has(name)]

    def _key_columns(self) -> list[str]:
        """Those that both tables have come first."""
        return list(dict.fromkeys([*self._shared_columns(), *self._our_columns()]))

    def _guess_key(self) -> None:
        part = self._part()
        read = None if part.shaped is None or part.joined_to is None else part.shaped.inputs
        earlier, self._guessed_from = self._guessed_from, read
        stated = self._document.get(f"{self._section}.{self._key}")
        if earlier == read or self.isHidden() or stated is None or self._document.get(self.on.key) is not None:
            return
        shared = self._shared_columns()
        ours, theirs = (only_named(names, IDENTIFIER) for names in (self._our_columns(), self._their_columns()))
        if len(shared) == 1:
            self._document.update({self.on.key: shared[0]}, guess=True)
        elif ours and theirs and not shared:
            self._document.update({self.on.key: ours, self._to.key: theirs}, guess=True)

    def _remove(self) -> None:
        joins = as_list(self._document.get(f"{self._section}.join"))
        del joins[self._place]
        _set_joins(self._document, self._section, joins)


def _set_joins(document: Document, section: str, joins: list[object]) -> None:
    document.set(f"{section}.join", joins[0] if len(joins) == 1 else joins or None)
