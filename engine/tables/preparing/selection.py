"""The cells that a list of levels and ranges names, as in `recode` and in a rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from obverse.engine.base.arrays import Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.preparing.placing import ACROSS, INSIDE, place_rows
from obverse.engine.tables.ranges import scale_of
from obverse.engine.tables.reading import Level


@dataclass(frozen=True)
class Selection:
    """Masks are by distinct cell."""

    inside: Mask
    across: Mask
    """Cells such as 15-19, for 18+."""
    ranges: tuple[Level, ...]
    unseen: tuple[Level, ...]
    """Listed values that name no cell, and so may be misspelt."""


def select(table: Dataset, name: str, listed: Sequence[Level]) -> Selection:
    """A value that the column holds means that level. Only another is read as a range."""
    column = table.column(name)
    inside, across = np.zeros((2, len(column.cells.kind)), bool)
    by_scale: dict[str, list[Level]] = {}
    unseen = []
    for value in listed:
        if (found := column.find(value)).any():
            inside |= found
        elif scale := scale_of(value):
            by_scale.setdefault(scale, []).append(value)
            if not np.any(_placed(table, name, [value])):
                unseen.append(value)
        else:
            unseen.append(value)
    # Together, 0-4 and 5-9 hold a cell 0-9 that neither holds alone.
    for ranges in by_scale.values():
        whole, partly = _placed(table, name, ranges)
        inside |= whole
        across |= partly
    return Selection(inside, across & ~inside, tuple(one for own in by_scale.values() for one in own), tuple(unseen))


def partly_inside(table: Dataset, name: str, selection: Selection, rows: Mask, field: str) -> InputError:
    labels, ranges = quoted(table.labels(name)[rows].unique()), quoted(selection.ranges)
    problem = f"{labels} lies partly inside {ranges} and partly outside. Change the range, or list that value itself."
    return table.error(name, rows, problem, field)


def unseen_note(table: Dataset, name: str, unseen: Sequence[Level], step: str) -> tuple[str, ...]:
    return (f"'{step}' lists {quoted(unseen)} for '{name}', which no row of {table.name} has.",) if unseen else ()


def _placed(table: Dataset, name: str, ranges: Sequence[Level]) -> tuple[Mask, Mask]:
    column = table.column(name)
    place = np.empty(len(column.cells.kind), np.int8)
    place[column.codes] = place_rows(table, name, ranges, np.zeros(len(table), bool))
    return place == INSIDE, place == ACROSS
