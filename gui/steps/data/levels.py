"""A column's levels, as the editors that assign and recode them list them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from obverse.engine.tables.ages import parse_band
from obverse.engine.tables.column import Column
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
        return [level for level in as_list(levels) if not self.column.find(level)[self.cell]]


def list_levels(column: Column, most: int, counted: NDArray[np.bool_] | slice = _ALL) -> list[ListedLevel] | None:
    """In order of value, each with its number of the `counted` rows. None where there are more than `most`."""
    if len(column.cells.kind) > 10 * most:
        return None
    labels = column.labels()
    if len(labels.categories) > most:
        return None
    rows = np.bincount(labels.codes[counted].astype(np.intp) + 1, minlength=len(labels.categories) + 1)[1:]
    cells = np.zeros(len(labels.categories) + 1, np.intp)
    cells[labels.codes] = column.codes
    levels = []
    for code, text in enumerate(labels.categories):
        number = number_or_text(text) if column.is_number else None
        value = number if number is not None and str(number) == text else text
        levels.append(ListedLevel(text, value, int(rows[code]), column, int(cells[code])))
    return sorted(levels, key=_order)


def _order(level: ListedLevel) -> tuple[str, float]:
    if not isinstance(level.value, str):
        return "", level.value
    band = parse_band(level.label)
    return ("", band.lower) if band else (level.label.casefold(), 0)
