"""Choosing a source's files: stacking, joining, and correcting how they are read."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic.fields import FieldInfo
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QFrame, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.formats.neighbours import stem
from obverse.engine.tables.guessing.names import IDENTIFIER, only_named
from obverse.engine.tables.reading import SEPARATORS
from obverse.gui.session.document import Document
from obverse.gui.session.sources import SourceTables, as_list
from obverse.gui.widgets.basic import (
    ElidedLabel,
    clear_layout,
    column_of,
    label,
    link_button,
    plain_tip,
    primary_button,
)
from obverse.gui.widgets.form import ChecklistField, Field, ListField, NumberField, describe, row_of

TABLE_FILES = (
    "Tables (*.csv *.tsv *.txt *.dat *.dic *.xlsx *.xlsm *.xlsb *.xls *.ods *.xpt *.sas7bdat *.dta *.sav *.zsav "
    "*.parquet *.gz *.zip);;All files (*)"
)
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


def data_folder(document: Document) -> Path:
    """Where the study's latest file lies, and so most likely the next."""
    last = next((as_list(document.get(f"{section}.file")) for section in reversed(document.sources)), [])
    return (document.folder / str(last[-1])).parent if last and not document.is_example else document.nearby


def choose_files(parent: QWidget, document: Document, caption: str) -> list[Path]:
    chosen = QFileDialog.getOpenFileNames(parent, caption, str(data_folder(document)), TABLE_FILES)[0]
    return [Path(name) for name in chosen]


def name_files(document: Document, key: str, files: Sequence[Path], keeping: Sequence[str] = ()) -> None:
    if files:
        # A data file and its dictionary, chosen together, are one table.
        data = {stem(file.name) for file in files if file.suffix.casefold() != ".dic"}
        files = [file for file in files if file.suffix.casefold() != ".dic" or stem(file.name) not in data]
        # The sheet or member of an earlier file says nothing of this one.
        stale = {} if keeping else {f"{key.rpartition('.')[0]}.{part}": None for part in ("member", "sheet")}
        document.update({key: _one_or_several([*keeping, *map(document.reference, files)]), **stale})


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
            label(f"Drop the {title.lower()} file here" if title else "Drop a file here", "title"),
            label(description),
            label("Text, Excel, SAS, Stata, SPSS, Parquet or a registry's export. Several files are stacked.", "muted"),
        ):
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)
            layout.addWidget(line)
        layout.addSpacing(10)
        layout.addWidget(self.choose, alignment=Qt.AlignmentFlag.AlignCenter)
        layout.addStretch()
        self._layout = layout

    def add_button(self, button: QWidget) -> None:
        self._layout.insertWidget(self._layout.count() - 1, button, alignment=Qt.AlignmentFlag.AlignCenter)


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
        self._on = ChecklistField(document, f"{join}.on", self._key_columns)
        self._to = ListField(
            document, f"{join}.to", lambda: [("The same", None), *((name, name) for name in self._their_columns())]
        )
        self._options, self._join_options = self._reading_fields(section), self._reading_fields(join)
        self._partner: object = None
        joined = FilesField(document, f"{join}.file", "Join", "Join another table…", join)
        joined.add_note("A join adds another table's columns, matching rows by an identifier.")
        joined.setContentsMargins(0, 10, 0, 0)
        optional = not (describe(document, section) or FieldInfo()).is_required()
        files = FilesField(
            document, f"{section}.file", "Files", "Choose file…", section if optional else f"{section}.file"
        )
        column = column_of(files, *self._options, joined, self._on, self._to, *self._join_options, spacing=8)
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

    def _their_columns(self) -> Sequence[str]:
        return () if (theirs := self._tables().partner) is None else theirs.columns

    def _key_columns(self) -> list[str]:
        """Those that both tables have come first."""
        ours = self._tables().stacked
        return list(dict.fromkeys([*self._shared_columns(), *(() if ours is None else ours.columns)]))

    def _guess_key(self) -> None:
        partner = self._tables().partner
        earlier, self._partner = self._partner, None if partner is None else partner.inputs
        shared = self._shared_columns()
        unset = self._document.get(self._on.key) is None and self._document.get(f"{self._section}.join") is not None
        if earlier == self._partner or not unset:
            return
        ours, theirs = (only_named(names, IDENTIFIER) for names in (self._key_columns(), self._their_columns()))
        if len(shared) == 1:
            self._document.update({self._on.key: shared[0]}, guess=True)
        elif ours and theirs and not shared:
            self._document.update({self._on.key: ours, self._to.key: theirs}, guess=True)

    def _refresh(self) -> None:
        tables, joining = self._tables(), self._document.get(f"{self._section}.join") is not None
        self._on.setVisible(joining)
        self._to.setVisible(joining)
        for fields, read, wanted in (
            (self._options, tables.stacked, True),
            (self._join_options, tables.partner, joining),
        ):
            for field in fields:
                asked = tables.problem is not None and tables.problem.field == field.key
                applies = self._applies(field.key, read) or asked or self._document.get(field.key) is not None
                field.setVisible(wanted and applies)

    def _applies(self, key: str, read: Dataset | None) -> bool:
        option, how_read = key.rpartition(".")[2], {} if read is None else read.how_read
        if option in ("member", "sheet"):
            return len(self._offered(key)) > 1
        if option in ("date_order", "first_year"):
            return any(f"'{key}'" in question for question in self._tables().questions)
        if option == "age_columns":
            return "ages" in how_read
        # An unread file may need any of the rest. A file that stores types may still hold numbers as text.
        topic = {"separator": "separator", "header_row": "header row"}.get(option)
        return read is None or topic is None or topic in how_read

    def _offered(self, key: str) -> tuple[str, ...]:
        tables = self._tables()
        if tables.problem is not None and tables.problem.field == key:
            return tables.problem.choices
        read = tables.partner if ".join." in key else tables.stacked
        return () if read is None else read.sheets[0].offers.get(key.rpartition(".")[2], ())

    def _reading_fields(self, section: str) -> list[Field]:
        def overriding(name: str, entries: Callable[[], Mapping[Any, str]]) -> Field:
            def offered() -> list[tuple[str, Any]]:
                return [("Detect", None), *((caption, value) for value, caption in entries().items())]

            return ListField(self._document, f"{section}.{name}", offered)

        def among_offered(name: str) -> Field:
            return overriding(name, lambda: {one: one for one in self._offered(f"{section}.{name}")})

        header = NumberField(self._document, f"{section}.header_row")
        header.line.setPlaceholderText("Detect")
        return [
            among_offered("member"),
            among_offered("sheet"),
            overriding("encoding", lambda: ENCODINGS),
            overriding("separator", lambda: {name: name.capitalize() for name in SEPARATORS}),
            overriding("decimal", lambda: {".": "Point, as in 1,234.5", ",": "Comma, as in 1.234,5"}),
            overriding("date_order", lambda: {order: order.capitalize() for order in ("day first", "month first")}),
            NumberField(self._document, f"{section}.first_year"),
            overriding("age_columns", lambda: {True: "A row for each band", False: "Leave as columns"}),
            header,
        ]


def _one_or_several(files: list[str]) -> str | list[str]:
    return files[0] if len(files) == 1 else files
