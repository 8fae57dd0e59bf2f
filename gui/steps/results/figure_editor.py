"""Editing the figure in view. Each change is a key of the study, so it is undone, saved and exported like any other."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from obverse.engine.figures.layout import lay_out
from obverse.engine.figures.scene import Key
from obverse.engine.results.chart import Chart
from obverse.engine.results.presentation import applies
from obverse.engine.results.result import Result
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict
from obverse.gui.widgets.basic import clear_layout, label, link_button
from obverse.gui.widgets.form import ChecklistField, Field, FlagField, ListField, NumberField, TextField, row_of
from obverse.gui.widgets.grid_field import GridField, NumbersField

SIZES = {"One column": (85, 85), "Two columns": (180, 120)}


class _TitleField(TextField):
    """An empty title is the figure's own, so none at all has a button."""

    def display(self, value: Any) -> None:
        super().display(value or None)
        self.line.setPlaceholderText("(none)" if value == "" else "Its own")


def _name_rows(names: Any) -> list[list[Any]]:
    return [list(pair) for pair in as_dict(names).items()]


def _names_in(rows: list[list[str]]) -> dict[str, str] | None:
    """Until a label is given its name, it keeps its own."""
    return {label: name or label for label, name in rows if label} or None


class FigureEditor(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._key = document, ""
        self._shown: object = None
        self._fields, self._series = QVBoxLayout(), QVBoxLayout()
        self.names: dict[str, QLineEdit] = {}
        layout = QVBoxLayout(self)
        layout.addLayout(self._fields)
        layout.addLayout(self._series)
        self.other_names = GridField(document, "names", ["Level or column", "Print as"], _name_rows, _names_in)
        layout.addWidget(self.other_names)
        layout.addStretch()

    def show_chart(self, plain: Chart, edited: Chart, result: Result) -> None:
        if (key := f"figure.{plain.name}") != self._key:
            self._key = key
            self._lay_out(plain, result)
        keys = [key for key in lay_out(edited, result).keys if key.series is not None]
        if (state := (self._key, [(key.series, key.style.colours) for key in keys])) != self._shown:
            self._shown, self.names = state, {}
            clear_layout(self._series)
            for place, one in enumerate(keys):
                self._series.addWidget(self._series_row(one, [key.series for key in keys], place))
        for series, line in self.names.items():
            if line.text().strip() != (name := str(as_dict(self._document.get("names")).get(series, ""))):
                line.setText(name)

    def _lay_out(self, chart: Chart, result: Result) -> None:
        document, key = self._document, self._key
        clear_layout(self._fields)
        columns = [(chart.series or "None", None), *((name, name) for name in chart.panels)]
        others = [one.name for one in result.charts if one.name != chart.name]
        kinds: dict[str, Callable[[Document, str], Field]] = {
            "title": _TitleField,
            **dict.fromkeys(("x_label", "y_label"), TextField),
            **dict.fromkeys(("x_limits", "y_limits"), NumbersField),
            "per": NumberField,
            "series": partial(ListField, entries=lambda: columns),
            **dict.fromkeys(("letters", "greyscale", "caption"), FlagField),
            "beneath": partial(ChecklistField, names=lambda: others),
            "font": TextField,
            **dict.fromkeys(("font_size", "width_mm", "height_mm"), NumberField),
        }
        fields = [kind(document, f"{key}.{name}") for name, kind in kinds.items() if applies(name, chart)]
        presets = [
            self._button(title, {"width_mm": width, "height_mm": height}) for title, (width, height) in SIZES.items()
        ]
        reset = link_button("Reset this figure")
        reset.clicked.connect(lambda: document.set(key, None))
        for widget in (
            fields[0],
            row_of(self._button("No title", {"title": ""})),
            *fields[1:],
            row_of(*presets),
            row_of(reset),
        ):
            self._fields.addWidget(widget)
        self._fields.addWidget(label("Sizes, fonts and figures beneath show in the export's preview.", "muted"))

    def _button(self, title: str, changes: dict[str, Any]) -> QWidget:
        button = link_button(title)
        button.clicked.connect(
            lambda: self._document.update({f"{self._key}.{name}": value for name, value in changes.items()})
        )
        return button

    def _series_row(self, key: Key, every: list[str | None], place: int) -> QWidget:
        series, holder, colour = key.series or "", QWidget(), link_button("Colour…")
        self.names[series] = line = QLineEdit(placeholderText=series)
        line.setAccessibleName(f"Name of {series}")
        line.textEdited.connect(lambda text: self._set_entry("names", series, text.strip(), typed=True))
        colour.setAccessibleName(f"Colour of {series}")
        colour.clicked.connect(partial(self._choose_colour, key))
        up = self._button("Up", {"order": [*every[: place - 1], series, every[place - 1], *every[place + 1 :]]})
        up.setAccessibleName(f"Move {series} up")
        up.setEnabled(place > 0)
        row = QHBoxLayout(holder)
        row.setContentsMargins(0, 0, 0, 0)
        for widget in (line, colour, up):
            row.addWidget(widget)
        return holder

    def _choose_colour(self, key: Key) -> None:
        if (chosen := QColorDialog.getColor(QColor(key.style.colours[0]), self)).isValid():
            self._set_entry(f"{self._key}.colours", key.series or "", chosen.name())

    def _set_entry(self, key: str, name: str, value: str, typed: bool = False) -> None:
        """The whole section is set, since a label may have a full stop in it."""
        entries = {own: text for own, text in (as_dict(self._document.get(key)) | {name: value}).items() if text}
        self._document.set(key, entries or None, typed=typed)
