"""The fields that correct how a table's files are read. Each shows only where it could matter."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtWidgets import QVBoxLayout, QWidget

from obverse.engine.tables.reading import SEPARATORS
from obverse.gui.session.document import Document
from obverse.gui.session.sources import Part, SourceTables
from obverse.gui.widgets.form import Field, ListField, NumberField
from obverse.gui.widgets.grid_field import NumbersField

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


class ReadingFields(QWidget):
    """`section` is the `source`, or one of its joins. While `folded`, only what is stated or asked for shows."""

    def __init__(
        self, document: Document, source: str, section: str, part: Callable[[], Part], folded: bool = False
    ) -> None:
        super().__init__()
        self._document, self._source, self._part, self._folded = document, source, part, folded
        self._fields = self._make_fields(section)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(8)
        for field in self._fields:
            layout.addWidget(field)
        document.changed.connect(self._refresh)
        document.datasets_changed.connect(self._refresh)
        self._refresh()

    def unfold(self) -> None:
        self._folded = False
        self._refresh()
        next(field for field in self._fields if not field.isHidden()).editor.setFocus()

    def _tables(self) -> SourceTables:
        return self._document.sources.get(self._source, SourceTables())

    def _refresh(self) -> None:
        tables = self._tables()
        for field in self._fields:
            asked = tables.problem is not None and tables.problem.field == field.key
            in_doubt = any(f"'{field.key}'" in question for question in tables.questions)
            field.setVisible(asked or in_doubt or self._document.get(field.key) is not None or self._applies(field.key))

    def _applies(self, key: str) -> bool:
        option, read = key.rpartition(".")[2], self._part().read
        if option in ("member", "sheet"):
            return len(self._offered(key)) > 1
        if option == "age_columns":
            return read is not None and "ages" in read.how_read
        if self._folded or option in ("date_order", "first_year", "swapped_dates"):
            return False
        # An unread file may need any of the rest. A file that stores types may still hold numbers as text.
        topic = {"separator": "separator", "widths": "encoding", "header_row": "header row"}.get(option)
        return read is None or topic is None or topic in read.how_read

    def _offered(self, key: str) -> tuple[str, ...]:
        problem, read = self._tables().problem, self._part().read
        if problem is not None and problem.field == key:
            return problem.choices
        return () if read is None else read.sheets[0].offers.get(key.rpartition(".")[2], ())

    def _make_fields(self, section: str) -> list[Field]:
        def overriding(name: str, entries: Callable[[], Mapping[Any, str]]) -> Field:
            def offered() -> list[tuple[str, Any]]:
                return [("Detect", None), *((caption, value) for value, caption in entries().items())]

            return ListField(self._document, f"{section}.{name}", offered)

        def among_offered(name: str) -> Field:
            return overriding(name, lambda: {one: one for one in self._offered(f"{section}.{name}")})

        header = NumberField(self._document, f"{section}.header_row")
        header.line.setPlaceholderText("Detect")
        widths = NumbersField(self._document, f"{section}.widths")
        widths.line.setPlaceholderText("If fixed, such as 8, 2, 4")
        return [
            among_offered("member"),
            among_offered("sheet"),
            overriding("encoding", lambda: ENCODINGS),
            overriding("separator", lambda: {name: name.capitalize() for name in SEPARATORS}),
            widths,
            overriding("decimal", lambda: {".": "Point, as in 1,234.5", ",": "Comma, as in 1.234,5"}),
            overriding("date_order", lambda: {order: order.capitalize() for order in ("day first", "month first")}),
            overriding("swapped_dates", lambda: {True: "Swap them back", False: "Leave as they are"}),
            NumberField(self._document, f"{section}.first_year"),
            overriding("age_columns", lambda: {True: "A row for each band", False: "Leave as columns"}),
            header,
        ]
