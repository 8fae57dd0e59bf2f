"""Steps that change a table's shape."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import counted, quoted
from obverse.engine.tables.cells import Kind
from obverse.engine.tables.column import Column, Positions, numbered
from obverse.engine.tables.dataset import Dataset, FlowStep
from obverse.engine.tables.limits import check_shape
from obverse.engine.tables.preparing.settings import Widening
from obverse.engine.tables.sheet import name_columns

MERGED = "Merged into the same person's first row"
MOST_LEVELS = 500


def fill_down(table: Dataset, name: str) -> Dataset:
    """Each blank takes the nearest value above it in its own file."""
    name = table.find(name, "fill_down")
    column = table.column(name)
    # Among numbers, a dash is a withheld value.
    blank = (column.cells.are(Kind.MISSING) if column.is_number else column.blank_cells)[column.codes]
    starts_file = np.diff(column.origin.file, prepend=-1) != 0
    above = np.maximum.accumulate(np.where(~blank | starts_file, np.arange(len(table)), 0))
    filled = int(np.count_nonzero(blank & ~blank[above]))
    note = f"In '{name}' of {table.name}, {counted(filled, 'blank')} took the value above."
    return replace(table.with_column(name, column.take(above, column.origin)), notes=(*table.notes, note))


def widen(table: Dataset, how: Widening) -> Dataset:
    """One row for each person, in which a column that differs between their rows becomes one for each level."""
    ids, by = [table.find(name, "widen.id") for name in how.id], table.find(how.by, "widen.by")
    listed = {table.find(name, "widen.columns") for name in how.columns}
    person = _people(table, ids)
    level, levels = _levels(table, by)
    _refuse_repeats(table, person.astype(np.int64) * len(levels) + level, ids, by)
    first = np.unique(person, return_index=True)[1]
    check_shape(table.name, len(first), len(levels))
    row_of = np.full((len(levels), len(first)), -1)
    row_of[level, person] = np.arange(len(table))

    # A freshly read table has one origin. A person who lacks a level is pointed to by their first row.
    origin = table.column(by).origin
    at_first, at_level = origin.take(first), [origin.take(np.where(rows < 0, first, rows)) for rows in row_of]
    made: list[tuple[str, Column]] = []
    left_out = []
    for name, column in table.by_name.items():
        if name == by:
            continue
        value = _values(column)
        if name in listed or (not listed and (value != value[first][person]).any()):
            made += [
                (f"{name}_{label}", column.take(rows, own))
                for label, rows, own in zip(levels, row_of, at_level, strict=True)
            ]
        elif not listed:
            made.append((name, column.take(first, at_first)))
        elif (rows := _row_with_only_value(value, person, first)) is not None:
            made.append((name, column.take(rows, origin.take(rows))))
        else:
            left_out.append(name)
    check_shape(table.name, len(first), len(made))
    names, notes = name_columns([name for name, _ in made], table.name)
    if left_out:
        notes.append(
            f"Left out of {table.name}, as differing between a person's rows but not spread: {quoted(left_out)}."
        )
    merged = (FlowStep(MERGED, len(table) - len(first)),) if len(first) < len(table) else ()
    return replace(
        table,
        by_name={name: column for name, (_, column) in zip(names, made, strict=True)},
        flow=(*table.flow, *merged),
        notes=(*table.notes, *notes),
    )


def _values(column: Column) -> Positions:
    """Rows with the same level share a number; blanks have -1."""
    return numbered(column.keys)[column.codes]


def _people(table: Dataset, ids: Sequence[str]) -> Positions:
    """Numbered in order of first appearance."""
    person: Positions = np.zeros(len(table), np.int64)
    for name in ids:
        column = table.column(name)
        if (blank := (column.blank_cells | column.cells.are(Kind.UNSTATED))[column.codes]).any():
            problem = "it is blank or unknown, so nothing says whose row this is. Fill it down, or correct the file."
            raise table.error(name, blank, problem, "widen.id")
        person = numbered(pa.array(person.astype(np.int64) * len(column.cells.kind) + _values(column)))
    return person


def _levels(table: Dataset, by: str) -> tuple[Positions, list[str]]:
    labels = table.labels(by)
    if (blank := labels.codes < 0).any():
        raise table.error(by, blank, "it is blank, so nothing says which columns this row fills.", "widen.by")
    if len(labels.categories) > MOST_LEVELS:
        problem = f"'{by}' has {len(labels.categories):,} levels, too many to make columns for each. Choose another."
        raise InputError(problem, table.field("widen.by"))
    if table.is_number(by):
        number = np.empty(len(labels.categories))
        number[labels.codes] = table.column(by).cells.number[table.column(by).codes]
        labels = labels.reorder_categories(labels.categories[np.argsort(number, kind="stable")])
    return labels.codes, list(labels.categories)


def _refuse_repeats(table: Dataset, pairs: Positions, ids: Sequence[str], by: str) -> None:
    pair = numbered(pa.array(pairs))
    if (repeated := np.bincount(pair)[pair] > 1).any():
        first = int(repeated.argmax())
        who = ", ".join(str(table.labels(name)[first]) for name in ids)
        problem = (
            f"'{who}' has more than one row in which '{by}' is '{table.labels(by)[first]}'. Spread by a column that "
            "tells each person's rows apart, or correct the file."
        )
        raise table.error(by, pair == pair[first], problem, "widen.by")


def _row_with_only_value(value: Positions, person: Positions, first: Positions) -> Positions | None:
    """A row of each person that is not blank, if they have one. None where anyone has two different values."""
    rows, filled = first.copy(), np.flatnonzero(value >= 0)
    rows[person[filled]] = filled
    return rows if (value[filled] == value[rows][person[filled]]).all() else None
