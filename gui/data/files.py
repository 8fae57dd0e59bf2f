"""Choosing a source's files: stacking, joining, and correcting how they are read."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QFrame, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from obverse.engine.tables.settings import SEPARATORS
from obverse.gui.document import Document
from obverse.gui.form import ChecklistField, Field, ListField, NumberField, row_of
from obverse.gui.sources import SourceTables, as_list
from obverse.gui.widgets import (
    ElidedLabel,
    clear_layout,
    column_of,
    label,
    link_button,
    plain_tip,
    primary_button,
)

TABLE_FILES = "Tables (*.csv *.tsv *.txt *.xpt *.gz);;All files (*)"
ENCODINGS = {
    "utf-8": "Unicode (UTF-8)",
    "utf-16": "Unicode (UTF-16)",
    "cp1252": "Western European (Windows)",
    "mac_roman": "Western European (old Mac)",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1257": "Baltic",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
}


def choose_files(parent: QWidget, document: Document, caption: str) -> list[Path]:
    last = next((as_list(document.get(f"{section}.file")) for section in reversed(document.sources)), [])
    nearby = (document.folder / str(last[-1])).parent if last and not document.is_example else document.nearby
    return [Path(name) for name in QFileDialog.getOpenFileNames(parent, caption, str(nearby), TABLE_FILES)[0]]


def name_files(document: Document, key: str, files: Sequence[Path], keeping: Sequence[str] = ()) -> None:
    if files:
        document.set(key, _one_or_several([*keeping, *map(document.reference, files)]))


def file_name(file: object) -> str:
    return PurePosixPath(str(file).replace("\\", "/")).name


class DropZone(QFrame):
    def __init__(self, title: str, description: str) -> None:
        super().__init__()
        self.choose = primary_button("Choose file…")
        layout = QVBoxLayout(self)
        layout.setSpacing(8)
        layout.addStretch()
        for line in (
            label(f"Drop the {title.lower()} file here", "title"),
            label(description),
            label("CSV, tab-separated text or SAS transport (XPT). Several files are stacked.", "muted"),
        ):
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)
            layout.addWidget(line)
        layout.addSpacing(10)
        layout.addWidget(self.choose, alignment=Qt.AlignmentFlag.AlignCenter)
        layout.addStretch()


class FilesField(Field):
    """Files that are stacked. `emptied` is the key that goes with the last of them."""

    def __init__(self, document: Document, key: str, title: str, first: str, emptied: str) -> None:
        self._rows = QVBoxLayout()
        self._rows.setSpacing(0)
        self._shown: list[Any] | None = None
        self._first, self._emptied = first, emptied
        self.add = QPushButton()
        holder = QWidget()
        layout = QVBoxLayout(holder)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(self._rows)
        layout.addWidget(row_of(self.add))
        super().__init__(document, key, holder, above=True)
        self.title.setText(title)
        self.title.setProperty("role", "heading")
        self.add.clicked.connect(self._add)
        self.refresh()

    def display(self, value: Any) -> None:
        files = as_list(value)
        if files == self._shown:
            return
        self._shown = files
        self.add.setText("Stack more files…" if files else self._first)
        clear_layout(self._rows)
        for place, file in enumerate(files):
            name, remove = ElidedLabel(file_name(file)), link_button("Remove")
            name.setToolTip(plain_tip(str(self.document.folder / str(file))))
            remove.clicked.connect(lambda _=False, place=place: self._remove(place))
            row = QHBoxLayout()
            row.addWidget(name, 1)
            row.addWidget(remove)
            self._rows.addLayout(row)

    def _add(self) -> None:
        files = choose_files(self, self.document, self.add.text().rstrip("…"))
        name_files(self.document, self.key, files, as_list(self.document.get(self.key)))

    def _remove(self, place: int) -> None:
        files = as_list(self.document.get(self.key))
        del files[place]
        self.document.update({self.key: _one_or_several(files)} if files else {self._emptied: None})


class FilesTab(QWidget):
    def __init__(self, document: Document, section: str) -> None:
        super().__init__()
        self._document, self._section, join = document, section, f"{section}.join"
        self._on = ChecklistField(document, f"{join}.on", self._shared_columns)
        self._options, self._join_options = _reading_fields(document, section), _reading_fields(document, join)
        self._notes = label(role="muted")
        self._partner: object = None
        joined = FilesField(document, f"{join}.file", "Join", "Join another table…", join)
        joined.add_note("A join adds another table's columns, matching rows by an identifier.")
        joined.setContentsMargins(0, 10, 0, 0)
        files = FilesField(document, f"{section}.file", "Files", "Choose file…", f"{section}.file")
        column = column_of(files, *self._options, joined, self._on, *self._join_options, self._notes, spacing=8)
        QVBoxLayout(self).addWidget(column)
        document.changed.connect(self._refresh)
        document.datasets_changed.connect(self._guess_key)
        document.datasets_changed.connect(self._refresh)
        self._refresh()

    def _tables(self) -> SourceTables:
        return self._document.sources.get(self._section, SourceTables())

    def _shared_columns(self) -> list[str]:
        ours, theirs = self._tables().stacked, self._tables().partner
        return [] if ours is None or theirs is None else [name for name in ours.columns if theirs.has(name)]

    def _guess_key(self) -> None:
        partner = self._tables().partner
        earlier, self._partner = self._partner, None if partner is None else partner.inputs
        shared = self._shared_columns()
        unset = self._document.get(self._on.key) is None and self._document.get(f"{self._section}.join") is not None
        if earlier != self._partner and unset and len(shared) == 1:
            self._document.update({self._on.key: shared[0]}, guess=True)

    def _refresh(self) -> None:
        tables, joining = self._tables(), self._document.get(f"{self._section}.join") is not None
        self._on.setVisible(joining)
        for fields, read, wanted in (
            (self._options, tables.stacked, True),
            (self._join_options, tables.partner, joining),
        ):
            is_text = read is None or "separator" in read.how_read
            for field in fields:
                applies = is_text or field.key.endswith("encoding") or self._document.get(field.key) is not None
                field.setVisible(wanted and applies)
        table = tables.furthest
        self._notes.setText("" if table is None else "\n\n".join(table.notes))
        self._notes.setVisible(bool(self._notes.text()))


def _reading_fields(document: Document, key: str) -> list[Field]:
    def overriding(name: str, entries: dict[str, str]) -> Field:
        offered = [("Detect", None), *((caption, value) for value, caption in entries.items())]
        return ListField(document, f"{key}.{name}", lambda: offered)

    header = NumberField(document, f"{key}.header_row")
    header.line.setPlaceholderText("Detect")
    return [
        overriding("encoding", ENCODINGS),
        overriding("separator", {name: name.capitalize() for name in SEPARATORS}),
        overriding("decimal", {".": "Point, as in 1,234.5", ",": "Comma, as in 1.234,5"}),
        header,
    ]


def _one_or_several(files: list[str]) -> str | list[str]:
    return files[0] if len(files) == 1 else files
