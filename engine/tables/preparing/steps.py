"""The steps that prepare a table. Each takes a dataset and returns another, with its losses in the flow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import listed, quoted
from obverse.engine.tables.ages import Band, parse_band
from obverse.engine.tables.cells import Kind
from obverse.engine.tables.column import BLANK, Column, Origin, Positions
from obverse.engine.tables.dataset import Dataset, FlowStep
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.limits import check_shape
from obverse.engine.tables.preparing.selection import partly_inside, select, unseen_note
from obverse.engine.tables.reading import Level


def stack(parts: Sequence[Dataset]) -> Dataset:
    """Freshly read files, one under another, with columns matched by name."""
    first = parts[0]
    if len(parts) == 1:
        return first
    names: dict[str, str] = {}
    for part in parts:
        for name in part.columns:
            names.setdefault(level_key(name), name)
    notes = [note for part in parts for note in part.notes]
    for place, part in enumerate(parts):
        for earlier in parts[:place]:
            if {file.sha256 for file in earlier.inputs} == {file.sha256 for file in part.inputs}:
                raise InputError(
                    f"{earlier.name} and {part.name} are the same table, so stacking them would count every row twice. "
                    "List it once.",
                    first.field("file"),
                )
        if not any(map(first.has, part.columns)):
            raise InputError(
                f"{first.name} and {part.name} share no column, so they cannot be stacked.", first.field("file")
            )
        if absent := [name for name in names.values() if not part.has(name)]:
            notes.append(f"{part.name} has no column {quoted(absent, last='or')}, so its rows count as missing there.")
    name, rows = listed((part.name for part in parts), 4), sum(map(len, parts))
    check_shape(name, rows, len(names))
    origin = Origin.stack([part.column(part.columns[0]).origin for part in parts])
    topics = dict.fromkeys(topic for part in parts for topic in part.how_read)
    return Dataset(
        name,
        first.key,
        {
            column: Column.stack([part.column(column) if part.has(column) else len(part) for part in parts], origin)
            for column in names.values()
        },
        (FlowStep("Read", rows),),
        tuple(file for part in parts for file in part.inputs),
        tuple(notes),
        {
            topic: "; ".join(dict.fromkeys(part.how_read[topic] for part in parts if topic in part.how_read))
            for topic in topics
        },
        tuple(sheet for part in parts for sheet in part.sheets),
    )


def set_types(table: Dataset, types: Mapping[str, str]) -> Dataset:
    columns = dict(table.by_name)
    for name, stated in types.items():
        found = table.find(name, "types")
        columns[found] = columns[found].as_type(stated)
    return replace(table, by_name=columns)


def rename(table: Dataset, names: Mapping[str, str]) -> Dataset:
    """`names` maps each new name to a column. A column that already had the new name gives way."""
    new_names: dict[str, list[str]] = {}
    taken: set[str] = set()
    for new, old in names.items():
        if level_key(new) in taken:
            raise InputError(f"Two columns of {table.name} are both renamed '{new}'.", table.field("columns"))
        taken.add(level_key(new))
        new_names.setdefault(table.find(old, "columns"), []).append(new)
    columns: dict[str, Column] = {}
    notes = list(table.notes)
    for old, column in table.by_name.items():
        if old in new_names or level_key(old) not in taken:
            columns |= dict.fromkeys(new_names.get(old, [old]), column)
        else:
            notes.append(f"The column '{old}' of {table.name} is set aside, because another one is given its name.")
    return replace(table, by_name=columns, notes=tuple(notes))


def recode(table: Dataset, name: str, groups: Mapping[str, Sequence[Level]]) -> Dataset:
    """`groups` gives each new level the levels and ranges that it gathers."""
    name = table.find(name, "recode")
    column, new_levels = table.column(name), list(groups)
    selections = [select(table, name, values) for values in groups.values()]
    home = np.full(len(column.cells.kind), -1)
    for place, selection in enumerate(selections):
        if (claimed := selection.inside & (home >= 0)).any():
            other = home[claimed.argmax()]
            rows = (claimed & (home == other))[column.codes]
            values = quoted(
                label or BLANK for label in column.cell_labels().filter(claimed & (home == other)).to_pylist()
            )
            problem = (
                f"{values} would be both '{new_levels[other]}' and '{new_levels[place]}'. Give each one new level."
            )
            raise table.error(name, rows, problem, "recode")
        home[selection.inside] = place
    for selection in selections:
        if (undecided := selection.across & (home < 0)).any():
            raise partly_inside(table, name, selection, undecided[column.codes], "recode")
    notes = unseen_note(table, name, [value for selection in selections for value in selection.unseen], "recode")
    return replace(table.with_column(name, column.regroup(home, new_levels)), notes=table.notes + notes)


def cut(table: Dataset, name: str, starts: Sequence[float]) -> Dataset:
    """Gather numbers, and the narrower bands of a file, into the bands that begin at `starts`."""
    name = table.find(name, "bands")
    if doubt := table.doubt(name):
        raise doubt
    column = table.column(name)
    lower, upper = column.cells.number.copy(), column.cells.number.copy()
    for cell in np.flatnonzero(column.cells.are(Kind.WORD, Kind.WITHHELD)):
        if band := parse_band(column.cells.text[cell].as_py()):
            lower[cell], upper[cell] = band.lower, np.nextafter(band.upper, 0)
    if np.isnan(lower).all():
        held = quoted(table.labels(name).categories[:4])
        problem = f"'{name}' of {table.name} cannot be cut into bands: it holds no numbers, but values such as {held}."
        raise InputError(problem, table.field("bands"))
    first, last = np.searchsorted(starts, lower, "right"), np.searchsorted(starts, upper, "right")
    labels = [f"<{starts[0]:g}", *(Band(*ends).label for ends in pairwise([*starts, np.inf]))]
    notes = table.notes
    if (across := first != last).any():
        whole = quoted(column.cells.text.filter(across).to_pylist())
        notes += (f"In '{name}' of {table.name}, {whole} reaches across the start of a band, and stays as it is.",)
    banded = column.regroup(np.where(across | np.isnan(lower), -1, first), labels)
    return replace(table, by_name={**table.by_name, name: banded}, notes=notes)


def keep_rows(table: Dataset, positions: Positions, loss: str) -> Dataset:
    """Only these rows, with the others entered in the flow under `loss`."""
    if len(positions) == len(table):
        return table
    flow = (*table.flow, FlowStep(loss, len(table) - len(positions), np.delete(table.places, positions)))
    unfiltered = table.unfiltered and (table.unfiltered[0], table.unfiltered[1][positions])
    columns = take_columns(table.by_name, positions)
    return replace(table, by_name=columns, flow=flow, unfiltered=unfiltered, kept=table.places[positions])


def expand(table: Dataset, count: str) -> Dataset:
    """A row for each of the people that a table counts in groups."""
    people = table.numbers(count, "count")
    if (wrong := ~(people >= 0) | (people % 1 > 0)).any():
        raise table.error(count, wrong, "each row needs a whole number of people, or 0.", "count")
    if not people.sum():
        raise InputError(f"'{count}' of {table.name} counts nobody.", table.field("count"))
    check_shape(table.name, int(people.sum()), len(table.columns))
    positions = np.repeat(np.arange(len(table)), people.astype(np.int64))
    flow = (FlowStep(f"Read, as counted in {table.find(count)}", len(positions)),)
    return replace(table, by_name=take_columns(table.by_name, positions), flow=flow)


def take_columns(columns: Mapping[str, Column], positions: Positions, section: str = "") -> dict[str, Column]:
    origins = {id(column.origin): column.origin for column in columns.values()}
    taken = {
        identity: replace(origin.take(positions), section=section or origin.section)
        for identity, origin in origins.items()
    }
    return {name: column.take(positions, taken[id(column.origin)]) for name, column in columns.items()}


def unseen_levels(table: Dataset, name: str, levels: Sequence[Level], step: str) -> tuple[str, ...]:
    """A listed level that never occurs may be misspelt."""
    columns = table.column(name), table.as_written(name)
    unseen = [level for level in levels if not any(column.find(level).any() for column in columns)]
    return unseen_note(table, name, unseen, step)
