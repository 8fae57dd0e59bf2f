"""Choosing the exposure column, and saying which of its levels mean exposed, unexposed and unknown."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from obverse.engine.analyses.risk.inputs.roles import guess_levels, guess_weight
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.column import BLANK, Column
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_list
from obverse.gui.steps.data.levels import ListedLevel, list_levels
from obverse.gui.steps.data.roles import ColumnField, Unfinished
from obverse.gui.widgets.basic import Choice, ElidedLabel, clear_layout, label
from obverse.gui.widgets.form import Field

STATUSES = ("exposed", "unexposed", "unknown")
MOST_LEVELS = 60


class ExposureField(ColumnField):
    def store(self, value: Any) -> None:
        """The levels of the earlier column say nothing about this one."""
        section = self.key.partition(".")[0]
        data = self.document.datasets.get(section)
        is_new = value != self.document.get(self.key)
        super().store(value)
        if is_new:
            if value in (covariates := as_list(self.document.get(f"{section}.covariates"))):
                self.document.update(
                    {f"{section}.covariates": [name for name in covariates if name != value] or None},
                    guess=f"{section}.covariates" in self.document.guessed,
                )
            levels = guess_levels(data, value) if data is not None and value and data.has(value) else {}
            self.document.update({f"{section}.{status}": levels.get(status) for status in STATUSES}, guess=True)
            weight = f"{section}.design.weight"
            undecided = self.document.get(weight) is None or weight in self.document.guessed
            if section == "prevalence" and undecided and data is not None and value and data.has(value):
                suited = guess_weight(data, value).get("design.weight")
                self.document.update({weight: suited} if suited else {}, guess=True)


def _status_if_unlisted(level: ListedLevel) -> str | None:
    return "unknown" if level.label == BLANK or is_unstated(level.label) else None


class LevelsField(Field):
    def __init__(self, document: Document, section: str) -> None:
        holder = QWidget()
        self._rows = QGridLayout(holder)
        self._rows.setContentsMargins(0, 0, 0, 6)
        self._rows.setHorizontalSpacing(12)
        self._rows.setVerticalSpacing(4)
        self._rows.setColumnStretch(0, 1)
        self._section = section
        self._column: Column | None = None
        self._levels: list[ListedLevel] | None = []
        self.choices: dict[str, Choice] = {}
        super().__init__(document, f"{section}.exposed", holder, above=True)
        self.title.setText("What each level means")
        self.setToolTip("")
        self.refresh()

    def display(self, value: Any) -> None:
        data, name = self.document.datasets.get(self._section), self.document.get(f"{self._section}.exposure")
        column = data.column(name) if data is not None and isinstance(name, str) and data.has(name) else None
        self.title.setVisible(column is not None)
        if column is not self._column:
            self._lay_out(column)
        for level in self._levels or []:
            entries = [(status.capitalize(), status) for status in STATUSES]
            self.choices[level.label].offer(entries, self._status(level) or _status_if_unlisted(level))

    def unfinished(self) -> InputError | None:
        if left := [
            level.label for level in self._levels or [] if not (self._status(level) or _status_if_unlisted(level))
        ]:
            return Unfinished(f"Say whether {quoted(left, last='or')} means exposed, unexposed or unknown.", self.key)
        return None

    def _status(self, level: ListedLevel) -> str | None:
        return next((status for status in STATUSES if level.among(self._stated(status))), None)

    def _stated(self, status: str) -> Any:
        return self.document.get(f"{self._section}.{status}")

    def _lay_out(self, column: Column | None) -> None:
        clear_layout(self._rows)
        self._column, self.choices = column, {}
        self._levels = [] if column is None else list_levels(column, MOST_LEVELS)
        if column is None:
            return
        if self._levels is None:
            words = f"This column has over {MOST_LEVELS} different values. Choose another, or recode it under Columns."
            self._rows.addWidget(label(words, "muted"), 0, 0)
            return
        for row, level in enumerate(self._levels):
            self.choices[level.label] = choice = Choice()
            choice.setPlaceholderText("Choose…")
            choice.setAccessibleName(level.label)
            choice.setMinimumWidth(130)
            choice.activated.connect(lambda _, level=level, choice=choice: self._assign(level, choice.value()))
            self._add_row(row, level.label, level.rows, choice)

    def _add_row(self, row: int, name: str, rows: int, editor: QWidget) -> None:
        self._rows.addWidget(ElidedLabel(name), row, 0)
        self._rows.addWidget(label(f"{rows:,}", "muted"), row, 1, Qt.AlignmentFlag.AlignRight)
        self._rows.addWidget(editor, row, 2)

    def _assign(self, level: ListedLevel, chosen: str) -> None:
        if chosen != self._status(level):
            lists = {status: level.removed_from(self._stated(status)) for status in STATUSES}
            lists[chosen].append(level.value)
            touched = [status for status in STATUSES if status == chosen or level.among(self._stated(status))]
            self.document.update({f"{self._section}.{status}": lists[status] or None for status in touched})
