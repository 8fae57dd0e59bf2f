"""Choosing the exposure column, and saying which level each of its values means."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from obverse.engine.analyses.risk.exposure_settings import levels_by_name
from obverse.engine.analyses.risk.inputs.roles import guess_levels, guess_named_levels, guess_weight
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.column import BLANK, Column
from obverse.engine.tables.levels import level_key
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.steps.data.levels import ListedLevel, list_levels
from obverse.gui.steps.data.roles import ColumnField, Unfinished
from obverse.gui.widgets.basic import Choice, ElidedLabel, clear_layout, column_of, label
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
            named = any(self.document.get(f"{key}.levels") for key in ("cases", section))
            self.document.update({f"{section}.{key}": levels.get(key) for key in (*STATUSES, "levels")}, guess=True)
            if named:
                name_levels(self.document, section)
            weight = f"{section}.design.weight"
            undecided = self.document.get(weight) is None or weight in self.document.guessed
            if section == "prevalence" and undecided and data is not None and value and data.has(value):
                suited = guess_weight(data, value).get("design.weight")
                self.document.update({weight: suited} if suited else {}, guess=True)


class SecondExposureField(ColumnField):
    def store(self, value: Any) -> None:
        second, section = self.key.rpartition(".")[0], self.key.partition(".")[0]
        if value != self.document.get(self.key):
            covariates = [name for name in as_list(self.document.get(f"{section}.covariates")) if name != value]
            self.document.update({second: value and {"exposure": value}, f"{section}.covariates": covariates or None})
            for own in (section, second) if value else ():
                if not self.document.get(f"{own}.levels"):
                    name_levels(self.document, own)


def _named_levels(document: Document, section: str) -> dict[str, list[Any]]:
    """A study may give them as a plain list."""
    stated = levels_by_name(document.get(f"{section}.levels"))
    return {name: as_list(values) for name, values in as_dict(stated).items()}


def _of_the_cases(section: str) -> str:
    return section.replace("prevalence", "cases")


def name_levels(document: Document, section: str) -> None:
    """Give each value a level of its own or, in the prevalence, the cases' level of that name."""
    data, column = document.datasets.get(section.partition(".")[0]), document.get(f"{section}.exposure")
    if data is not None and isinstance(column, str) and data.has(column):
        names = [] if section == _of_the_cases(section) else list(_named_levels(document, _of_the_cases(section)))
        guess = guess_named_levels(data, column, names)
        document.update({f"{section}.{key}": guess.get(key) for key in (*STATUSES, "levels")})


def _status_if_unlisted(level: ListedLevel) -> str | None:
    return "unknown" if level.label == BLANK or is_unstated(level.label) else None


class LevelsField(Field):
    """`section` is a source's, or that of its second exposure."""

    def __init__(self, document: Document, section: str) -> None:
        holder = QWidget()
        self._rows = QGridLayout(holder)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.setHorizontalSpacing(12)
        self._rows.setVerticalSpacing(4)
        self._rows.setColumnStretch(0, 1)
        self._section, self._is_second = section, "." in section
        self._column: Column | None = None
        self._levels: list[ListedLevel] | None = []
        self.choices: dict[str, Choice] = {}
        self.several, self.reference = QCheckBox("Several levels, such as never, former and current"), Choice()
        self.reference.setAccessibleName("Reference level")
        editor = column_of(holder, self.several, self.reference, spacing=6)
        super().__init__(document, f"{section}.{'levels' if self._is_second else 'exposed'}", editor, above=True)
        self.title.setText("What each level means")
        self.setToolTip("")
        self.several.clicked.connect(self._switch)
        self.reference.activated.connect(self._put_first)
        self.refresh()

    @property
    def _named(self) -> bool:
        return self._is_second or bool(self._stated("levels"))

    def display(self, value: Any) -> None:
        data, name = self.document.datasets.get(self._section.partition(".")[0]), self._stated("exposure")
        column = data.column(name) if data is not None and isinstance(name, str) and data.has(name) else None
        self.title.setVisible(column is not None)
        self.several.setVisible(column is not None and not self._is_second and not self._stated("second"))
        self.several.setChecked(self._named)
        names = list(_named_levels(self.document, self._section))
        self.reference.setVisible(bool(names) and self._section == _of_the_cases(self._section))
        self.reference.offer([(f"Compare with {name}", name) for name in names], next(iter(names), None))
        if column is not self._column:
            self._lay_out(column)
        for level in self._levels or []:
            self.choices[level.label].offer(self._entries(level), self._status(level) or _status_if_unlisted(level))

    def unfinished(self) -> InputError | None:
        if left := [
            level.label for level in self._levels or [] if not (self._status(level) or _status_if_unlisted(level))
        ]:
            what = "which level {} is" if self._named else "whether {} means exposed, unexposed or unknown"
            return Unfinished(f"Say {what.format(quoted(left, last='or'))}.", self.key)
        return None

    def _entries(self, level: ListedLevel) -> list[tuple[str, str]]:
        if not self._named:
            return [(status.capitalize(), status) for status in STATUSES]
        names = [*_named_levels(self.document, _of_the_cases(self._section)), *self._lists()][:-1]
        names += [] if _status_if_unlisted(level) else [level.label]
        return [*((name, name) for name in {level_key(name): name for name in names}.values()), ("Unknown", "unknown")]

    def _lists(self) -> dict[str, Any]:
        if not self._named:
            return {status: self._stated(status) for status in STATUSES}
        return _named_levels(self.document, self._section) | {"unknown": self._stated("unknown")}

    def _status(self, level: ListedLevel) -> str | None:
        return next((status for status, values in self._lists().items() if level.among(values)), None)

    def _stated(self, key: str) -> Any:
        return self.document.get(f"{self._section}.{key}")

    def _switch(self, several: bool) -> None:
        """Both sources need the same kind of exposure."""
        for section in ("cases", "prevalence"):
            if not several:
                self.document.set(f"{section}.levels", None)
            elif not self.document.get(f"{section}.levels"):
                name_levels(self.document, section)
        self.refresh()

    def _put_first(self) -> None:
        levels, first = _named_levels(self.document, self._section), self.reference.value()
        self.document.set(f"{self._section}.levels", {first: levels[first], **levels})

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
            stated = self._lists()
            lists = {status: level.removed_from(values) for status, values in stated.items()}
            lists.setdefault(chosen, []).append(level.value)
            changes: dict[str, Any] = {
                status: own or None for status, own in lists.items() if own != as_list(stated.get(status))
            }
            if self._named:
                unknown = lists.pop("unknown")
                changes = {
                    "levels": {name: own for name, own in lists.items() if own} or None,
                    "unknown": unknown or None,
                }
            self.document.update({f"{self._section}.{key}": value for key, value in changes.items()})
