"""Choosing a source's files, which are stacked."""

from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QFrame, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from obverse.engine.tables.formats.neighbours import stem
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_list
from obverse.gui.widgets.basic import (
    ElidedLabel,
    clear_layout,
    label,
    link_button,
    plain_tip,
    primary_button,
)
from obverse.gui.widgets.form import Field, row_of

TABLE_FILES = (
    "Tables (*.csv *.tsv *.txt *.dat *.dic *.xlsx *.xlsm *.xlsb *.xls *.ods *.xpt *.sas7bdat *.dta *.sav *.zsav "
    "*.parquet *.gz *.zip);;All files (*)"
)


def data_folder(document: Document) -> Path:
    """Where the study's latest file lies, and so most likely the next."""
    last = next((as_list(document.get(f"{section}.file")) for section in reversed(document.sources)), [])
    return (document.folder / str(last[-1])).parent if last and not document.is_example else document.nearby


def choose_files(parent: QWidget, document: Document, caption: str) -> list[Path]:
    chosen = QFileDialog.getOpenFileNames(parent, caption, str(data_folder(document)), TABLE_FILES)[0]
    return [Path(name) for name in chosen]


def file_references(document: Document, files: Sequence[Path], keeping: Sequence[str] = ()) -> str | list[str]:
    # A data file and its dictionary, chosen together, are one table.
    data = {stem(file.name) for file in files if file.suffix.casefold() != ".dic"}
    files = [file for file in files if file.suffix.casefold() != ".dic" or stem(file.name) not in data]
    return _one_or_several([*keeping, *map(document.reference, files)])


def name_files(document: Document, key: str, files: Sequence[Path], keeping: Sequence[str] = ()) -> None:
    if files:
        # The sheet or member of an earlier file says nothing of this one.
        stale = {} if keeping else {f"{key.rpartition('.')[0]}.{part}": None for part in ("member", "sheet")}
        document.update({key: file_references(document, files, keeping), **stale})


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
    """Files that are stacked. `emptied` removes whatever goes with the last of them."""

    def __init__(self, document: Document, key: str, title: str, emptied: Callable[[], None]) -> None:
        self._rows = QVBoxLayout()
        self._rows.setSpacing(0)
        self._shown: list[Any] | None = None
        self._emptied = emptied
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
        self.add.setText("Stack more files…" if files else "Choose file…")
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
        if files:
            self.document.set(self.key, _one_or_several(files))
        else:
            self._emptied()


def _one_or_several(files: list[str]) -> str | list[str]:
    return files[0] if len(files) == 1 else files
