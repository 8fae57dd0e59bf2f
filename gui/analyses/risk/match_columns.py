"""Which column of each source holds each stratifier."""

from typing import Any

from PySide6.QtWidgets import QGridLayout

from obverse.engine.analyses.risk.inputs.roles import guess_stratifiers
from obverse.engine.tables.levels import level_key
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_list
from obverse.gui.steps.data.by_column import ByColumn
from obverse.gui.widgets.basic import Card, Choice, ElidedLabel, clear_layout, label, link_button

SOURCES = {"cases": "Cases", "incidence": "Incidence", "prevalence": "Prevalence"}
LACKING = True
"""Among the names of columns, which are all text."""


class StrataColumns(Card):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(14, 10, 14, 10)
        self._grid.setHorizontalSpacing(12)
        self._shown: object = None
        self.choices: dict[tuple[str, str], Choice] = {}
        self.add = Choice()
        document.datasets_changed.connect(self._refresh)
        document.changed.connect(self._refresh)
        self._refresh()

    def names(self) -> list[str]:
        names = self._document.get("strata", [])
        return [str(name) for name in names] if isinstance(names, list) else [str(names)]

    def suggested(self) -> dict[str, dict[str, str]]:
        """The usual stratifiers that every source seems to have under some name, and each one's column for them."""
        guesses = {key: guess_stratifiers(self._document.datasets[key]) for key in SOURCES}
        used = set(map(level_key, self.names()))
        suggested = {}
        for name in guesses["cases"]:
            columns = {key: guess[name] for key, guess in guesses.items() if name in guess}
            if len(columns) == len(SOURCES) and used.isdisjoint(map(level_key, [name, *columns.values()])):
                suggested[name] = columns
        return suggested

    def accept_suggested(self) -> None:
        suggested = self.suggested()
        self._set_strata([*self.names(), *suggested])
        for name, columns in suggested.items():
            for key, column in columns.items():
                self._use_column(name, key, column)

    def _refresh(self) -> None:
        datasets, names = self._document.datasets, self.names()
        guessed = "strata" in self._document.guessed
        self.setVisible(all(key in datasets for key in SOURCES))
        state = (
            names,
            guessed,
            [self._lacks(key) for key in SOURCES],
            {key: dataset.columns for key, dataset in datasets.items()},
        )
        if state == self._shown or self.isHidden():
            return
        self._shown, self.choices = state, {}
        clear_layout(self._grid)
        headings = [
            "Stratify by (guessed)" if guessed else "Stratify by",
            *(f"{one} column" for one in SOURCES.values()),
        ]
        for column, heading in enumerate(headings):
            self._grid.addWidget(label(heading, "muted"), 0, column)
            self._grid.setColumnStretch(column, 1)
        for row, name in enumerate(names, 1):
            self._grid.addWidget(ElidedLabel(name), row, 0)
            for column, key in enumerate(SOURCES, 1):
                self._grid.addWidget(self._column_choice(name, key), row, column)
            remove = link_button("Remove")
            remove.setAccessibleName(f"Remove {name}")
            remove.clicked.connect(lambda _=False, name=name: self._set_strata([n for n in self.names() if n != name]))
            self._grid.addWidget(remove, row, len(SOURCES) + 1)
        self.add = Choice()
        self.add.setPlaceholderText("Add a column…")
        self.add.setAccessibleName("Add a column to the strata")
        self.add.offer([(name, name) for name in datasets["cases"].columns if name not in names], None)
        self.add.activated.connect(lambda: self._set_strata([*self.names(), self.add.value()]))
        self._grid.addWidget(self.add, len(names) + 1, 0)

    def _column_choice(self, name: str, key: str) -> Choice:
        dataset = self._document.datasets[key]
        renamed = self._document.get(f"{key}.columns", {})
        choice = self.choices[name, key] = Choice()
        choice.setPlaceholderText("Choose…")
        choice.setAccessibleName(f"{SOURCES[key]} column for {name}")
        entries = [(renamed.get(column, column), column) for column in dataset.columns]
        present = dataset.find(name) if dataset.has(name) else None
        choice.offer([*entries, ("None: the same for all", LACKING)], LACKING if name in self._lacks(key) else present)
        choice.activated.connect(lambda: self._use_column(name, key, choice.value()))
        return choice

    def _lacks(self, key: str) -> list[str]:
        return as_list(self._document.get(f"{key}.lacks"))

    def _set_strata(self, names: list[str]) -> None:
        self._document.set("strata", names or None)

    def _use_column(self, name: str, key: str, column: str | bool) -> None:
        """The column takes the stratifier's name, and whatever the study says about it follows."""
        others = [own for own in self._lacks(key) if own != name]
        self._document.set(f"{key}.lacks", [*others, name] if column is LACKING else others or None)
        if isinstance(column, bool):
            return
        source = self._document.get(key)
        renamed = source.get("columns", {})
        if level_key(column) == level_key(name):
            return
        original = renamed.get(column, column) if column in self.names() else renamed.pop(column, column)
        former = renamed.pop(name, None)
        if original != name and column not in source.get("derive", {}):  # a derived column is renamed where it is made
            renamed = renamed | {name: original}
        changes: dict[str, Any] = {f"{key}.columns": renamed or None}
        new_names = {name: former} if former else {}
        if column not in self.names():
            new_names[column] = name
        changes |= ByColumn(self._document, key).following(new_names)
        for role in ("covariates", "pool"):
            if isinstance(source.get(role), list):
                changes[f"{key}.{role}"] = [old for old in source[role] if old != column] or None
        self._document.update(changes)
