"""A column's levels, as the editors that assign and recode them list them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from obverse.engine.tables.ages import parse_band
from obverse.engine.tables.column import BLANK, Column
from obverse.engine.tables.reading import Level
from obverse.gui.session.sources import as_list
from obverse.gui.widgets.form import number_or_text

_ALL = slice(None)


@dataclass(frozen=True)
class ListedLevel:
    label: str
    value: Level
    """As the study file writes it."""
    rows: int
    column: Column
    cell: int

    def among(self, levels: Any) -> bool:
        return len(self.removed_from(levels)) < len(as_list(levels))

    def removed_from(self, levels: Any) -> list[Level]:
        cells = self.column.blank_cells if self.value == BLANK else self.cell
        return [level for level in as_list(levels) if not self.column.find(level)[cells].any()]


def as_level(text: str) -> Level:
    """A number where the study would write the same characters for it."""
    number = number_or_text(text)
    return number if number is not None and str(number) == text.strip() else text.strip()


def list_levels(column: Column, most: int, counted: NDArray[np.bool_] | slice = _ALL) -> list[ListedLevel] | None:
    """In order of value and then any blanks, each with its number of the `counted` rows. None for over `most`."""
    if len(column.cells.kind) > 10 * most:
        return None
    labels = column.labels()
    if len(labels.categories) > most:
        return None
    rows = np.bincount(labels.codes[counted].astype(np.intp) + 1, minlength=len(labels.categories) + 1)
    cells = np.zeros(len(labels.categories) + 1, np.intp)
    cells[labels.codes] = column.codes
    levels = []
    for code, text in enumerate(labels.categories):
        value = as_level(text) if column.is_number else text
        levels.append(ListedLevel(text, value, int(rows[code + 1]), column, int(cells[code])))
    levels.sort(key=_order)
    if column.blank_cells.any():
        levels.append(ListedLevel(BLANK, BLANK, int(rows[0]), column, int(cells[-1])))
    return levels


def _order(level: ListedLevel) -> tuple[str, float]:
    if not isinstance(level.value, str):
        return "", level.value
    band = parse_band(level.label)
    return ("", band.lower) if band else (level.label.casefold(), 0)
