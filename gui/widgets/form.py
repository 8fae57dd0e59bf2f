"""Fields tied to a study's keys. Their titles, help, bounds and defaults come from the settings models.

A field writes only when the user edits it, and writes what was typed: the engine judges it, and nothing is clamped.
"""

import math
import re
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic.fields import FieldInfo
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QRadioButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import Settings, nested_model, walk
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.settings import Source
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_list
from obverse.gui.widgets.basic import Banner, Card, Choice, clear_layout, label, plain_caption, plain_tip

TITLE_GAP = 8
BOUNDS = {"ge": "from {}", "gt": "above {}", "le": "to {}", "lt": "below {}"}


def describe(document: Document, key: str) -> FieldInfo | None:
    """None for a key that the analysis does not know."""
    info = None
    for name, model in walk(document.analysis.settings, key.split(".")):
        if model is not None:
            info = model.model_fields.get(str(name))
            if info is None:
                return None
    return info


def section_of(document: Document, key: str) -> str:
    """The table that a key belongs to."""
    parts = key.split(".")
    for depth in range(1, len(parts)):
        info = describe(document, ".".join(parts[:depth]))
        if info is not None and issubclass(nested_model(info.annotation) or Settings, Source):
            return ".".join(parts[:depth])
    return parts[0]


class Field(QWidget):
    """A title, an editor, and room for a message. A wide field shows its help; a compact one has it as a tooltip."""

    def __init__(self, document: Document, key: str, editor: QWidget, wide: bool = False, above: bool = False) -> None:
        super().__init__()
        self.document, self.key, self.editor = document, key, editor
        self.info = describe(document, key) or FieldInfo(title=key)
        self.title = label(self.info.title or "")
        self.guess = label("Guess", "guess")
        self.guess.setWordWrap(False)
        self.guess.setToolTip("Obverse guessed this from the column names and values. Please check it.")
        self.message = Banner()
        editor.setAccessibleName(self.info.title or "")
        self.grid = grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(4)
        grid.setHorizontalSpacing(0)
        grid.setColumnStretch(1, 1)
        grid.addWidget(self.guess, 0, 2, Qt.AlignmentFlag.AlignVCenter)
        if above:
            grid.addWidget(self.title, 0, 0, 1, 2)
            grid.addWidget(editor, 1, 0, 1, 3)
        else:
            self.title.setFixedWidth(self.fontMetrics().averageCharWidth() * (18 if wide else 17) + TITLE_GAP)
            self.title.setContentsMargins(0, 0, TITLE_GAP, 0)
            self.title.setMinimumHeight(28)
            grid.addWidget(self.title, 0, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(editor, 0, 1)
        if wide and self.help():
            grid.addWidget(label(self.help(), "muted"), 2, 1, 1, 2)
        else:
            self.setToolTip(plain_tip(self.help()))
        first_column = 1 if wide else 0
        grid.addWidget(self.message, 3, first_column, 1, 3 - first_column)
        self._mark_guess()
        document.guesses_changed.connect(self._mark_guess)
        document.changed.connect(self.refresh)
        document.datasets_changed.connect(self.refresh)

    @property
    def default(self) -> Any:
        return None if self.info.is_required() else self.info.get_default(call_default_factory=True)

    def help(self) -> str:
        return self.info.description or ""

    def refresh(self) -> None:
        self._mark_guess()
        self.display(self.document.get(self.key))

    def _mark_guess(self) -> None:
        self.guess.setVisible(self.key in self.document.guessed)

    def display(self, value: Any) -> None:
        """Show the study's value, which is None where it states none."""

    def add_note(self, text: str, indent: int = 0) -> QLabel:
        """Words under a compact field."""
        note = label(text, "muted")
        note.setContentsMargins(indent, 0, 0, 0)
        self.grid.addWidget(note, 2, 0, 1, 3)
        return note

    def unfinished(self) -> InputError | None:
        """What the user has still to choose here."""
        return None

    def store(self, value: Any) -> None:
        self.document.set(self.key, value, typed=isinstance(self.editor, QLineEdit))
        self.refresh()


class TextField(Field):
    def __init__(self, document: Document, key: str, wide: bool = False) -> None:
        self.line = QLineEdit()
        super().__init__(document, key, self.line, wide)
        if self.default not in (None, "", ()):
            self.line.setPlaceholderText(f"{self.default}")
        self.line.textEdited.connect(lambda text: self.store(self.parse(text)))
        self.refresh()

    def parse(self, text: str) -> Any:
        return text.strip() or None

    def display(self, value: Any) -> None:
        if self.parse(self.line.text()) != value:
            self.line.setText("" if value is None else str(value))


class NumberField(TextField):
    def __init__(self, document: Document, key: str, wide: bool = False) -> None:
        super().__init__(document, key, wide)
        if wide:
            self.line.setMaximumWidth(160)
            self.grid.setAlignment(self.line, Qt.AlignmentFlag.AlignLeft)

    def help(self) -> str:
        limits = [
            words.format(f"{limit:,}")
            for name, words in BOUNDS.items()
            for rule in self.info.metadata
            if (limit := getattr(rule, name, None)) is not None
        ]
        notes = [" ".join(limits)] if limits else []
        if self.default is not None:
            notes.append(f"normally {self.default:,}")
        return f"{super().help()} {'; '.join(notes).capitalize()}." if notes else super().help()

    def parse(self, text: str) -> Any:
        grouped = re.fullmatch(r"[1-9]\d{0,2}([, ]\d{3})+", text.strip())
        return number_or_text(re.sub("[, ]", "", text) if grouped else text)


class FlagField(Field):
    def __init__(self, document: Document, key: str, wide: bool = False) -> None:
        self.box = QCheckBox()
        super().__init__(document, key, self.box, wide)
        if not wide:
            self.box.setText(self.title.text())
            self.title.hide()
            self.grid.addWidget(self.box, 0, 0, 1, 2)
            self.add_note(self.help(), indent=23)
        self.box.clicked.connect(self.store)
        self.refresh()

    def display(self, value: Any) -> None:
        self.box.setChecked(bool(self.default if value is None else value))


class OptionsField(Field):
    """Every option with its help, so that what it costs is read where it is chosen."""

    def __init__(self, document: Document, key: str) -> None:
        holder = QWidget()
        super().__init__(document, key, holder, wide=True)
        layout = QVBoxLayout(holder)
        layout.setContentsMargins(0, 5, 0, 0)
        layout.setSpacing(2)
        self.buttons = {}
        for value, (title, explanation) in choices(self.info).items():
            self.buttons[value] = button = QRadioButton(title)
            button.clicked.connect(lambda _=False, value=value: self.store(value))
            note = label(explanation, "muted")
            note.setContentsMargins(23, 0, 0, 6)
            layout.addWidget(button)
            layout.addWidget(note)
            note.setVisible(bool(explanation))
        self.refresh()

    def help(self) -> str:
        return ""

    def display(self, value: Any) -> None:
        for option, button in self.buttons.items():
            button.setChecked(option == (self.default if value is None else value))


class ListField(Field):
    """One of some entries, given as (caption, value), that may change with the data."""

    def __init__(
        self,
        document: Document,
        key: str,
        entries: Callable[[], list[tuple[str, Any]]],
        wide: bool = False,
        above: bool = False,
    ) -> None:
        self.choice, self._entries = Choice(), entries
        super().__init__(document, key, self.choice, wide, above)
        self.choice.activated.connect(lambda: self.store(self.choice.value()))
        self.refresh()

    def display(self, value: Any) -> None:
        self.choice.offer(self._entries(), self.default if value is None else value)


class ChecklistField(Field):
    """Several of some names. Names that the study has and the data lack are listed too, so they can be unticked."""

    ROWS_SHOWN = 7

    def __init__(self, document: Document, key: str, names: Callable[[], Sequence[str]]) -> None:
        self.list, self._names = QListWidget(), names
        super().__init__(document, key, self.list, above=True)
        self.list.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.ensurePolished()
        self.list.itemChanged.connect(self._toggled)
        self.refresh()

    def display(self, value: Any) -> None:
        chosen = {level_key(name): str(name) for name in as_list(value)}
        names = list((chosen | {level_key(name): name for name in self._names()}).values())
        offered = {name: place for place, name in enumerate(self._names())}
        names.sort(key=lambda name: offered.get(name, -1))
        with QSignalBlocker(self.list):
            if names != [self.list.item(row).text() for row in range(self.list.count())]:
                self.list.clear()
                self.list.addItems(names)
            for row, name in enumerate(names):
                ticked = level_key(name) in chosen
                self.list.item(row).setCheckState(Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)
        rows = min(max(len(names), 1), self.ROWS_SHOWN + 0.5)
        self.list.setFixedHeight(round(rows * max(self.list.sizeHintForRow(0), self.fontMetrics().height())) + 4)

    def _toggled(self, item: QListWidgetItem) -> None:
        chosen = [name for name in as_list(self.document.get(self.key)) if level_key(name) != level_key(item.text())]
        if item.checkState() == Qt.CheckState.Checked:
            chosen.append(item.text())
        self.store(chosen or None)


class SeveralField(Field):
    """Any of a few options, given as titles by value. Where the key has no default, all are chosen."""

    def __init__(
        self, document: Document, key: str, options: Callable[[], Mapping[str, str]], columns: int, wide: bool = False
    ) -> None:
        holder = QWidget()
        self._boxes, self._options, self._columns = QGridLayout(holder), options, columns
        self._boxes.setContentsMargins(0, 0, 0, 4)
        self.boxes: dict[str, QCheckBox] = {}
        super().__init__(document, key, holder, wide, above=not wide)
        self.refresh()

    def display(self, value: Any) -> None:
        options = self._options()
        if list(options) != list(self.boxes):
            clear_layout(self._boxes)
            self.boxes = {option: QCheckBox() for option in options}
            for place, box in enumerate(self.boxes.values()):
                box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
                box.clicked.connect(self._store_ticked)
                self._boxes.addWidget(box, *divmod(place, self._columns))
            for column in range(self._columns):
                self._boxes.setColumnStretch(column, 1)
        chosen = self.default if value is None else as_list(value)
        for option, box in self.boxes.items():
            box.setText(
                plain_caption(self.fontMetrics().elidedText(options[option], Qt.TextElideMode.ElideMiddle, 290))
            )
            box.setToolTip(plain_tip(options[option]))
            box.setChecked(chosen is None or option in chosen)

    def _store_ticked(self) -> None:
        ticked = [option for option, box in self.boxes.items() if box.isChecked()]
        default = list(self.boxes if self.default is None else self.default)
        self.store(None if ticked == default else ticked)


def choices(info: FieldInfo | None) -> dict[Any, tuple[str, str]]:
    extra: Any = info and info.json_schema_extra
    return dict(extra.get("choices", {})) if isinstance(extra, dict) else {}


def number_or_text(text: str) -> int | float | str | None:
    for kind in (int, float):
        try:
            number = kind(text)
            if math.isfinite(number):
                return number
        except (ValueError, OverflowError):
            continue
    return text.strip() or None


def choice_field(document: Document, key: str) -> Field:
    """The compact field for a key with a few options."""
    entries = [(title, value) for value, (title, _) in choices(describe(document, key)).items()]
    return ListField(document, key, lambda: entries)


def field_for(document: Document, key: str) -> Field:
    """The wide field that suits a key's type."""
    info = describe(document, key) or FieldInfo()
    if titles := {value: title for value, (title, _) in choices(info).items()}:
        several = typing.get_origin(info.annotation) is tuple
        return SeveralField(document, key, lambda: titles, 1, wide=True) if several else OptionsField(document, key)
    kinds: dict[Any, type[TextField | FlagField]] = {bool: FlagField, int: NumberField, float: NumberField}
    kind = next(iter(typing.get_args(info.annotation)), info.annotation)  # of `int | None`, the int
    return kinds.get(kind, TextField)(document, key, wide=True)


def titled_card(heading: str, *widgets: QWidget) -> Card:
    card = Card()
    card.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
    layout = QVBoxLayout(card)
    layout.setContentsMargins(18, 14, 18, 16)
    layout.setSpacing(10)
    for widget in (label(heading, "heading"), *widgets):
        layout.addWidget(widget)
    layout.addStretch()
    return card


def row_of(*widgets: QWidget) -> QWidget:
    """Widgets side by side, at the left of the space."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    layout.addStretch()
    return holder
