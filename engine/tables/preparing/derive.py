"""New columns that follow from others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import counted, listed, quoted
from obverse.engine.tables.cells import Kind
from obverse.engine.tables.checking.units import DAYS_IN, Unit, unit_in, unit_of
from obverse.engine.tables.column import BLANK, DERIVED, Coded, Column, coded_choice, coded_levels, coded_numbers
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.preparing.formula import NEGATE, parse_formula
from obverse.engine.tables.preparing.selection import partly_inside, select, unseen_note
from obverse.engine.tables.preparing.settings import Derived

_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_DIGITS = 13


def derive(table: Dataset, name: str, how: Derived) -> Dataset:
    field = f"derive.{name}"
    if not name.strip():
        raise InputError("A new column needs a name.", table.field("derive"))
    if table.has(name):
        problem = f"{table.name} already has a column '{table.find(name)}'. Give the new column another name."
        raise InputError(problem, table.field(field))
    unit, stated_type = Unit(), ""
    notes: list[str] = []
    if how.rules:
        coded = _by_rules(table, how, field, notes)
    elif how.first_of:
        coded, unit = _first_of(table, how.first_of, field), _shared_unit(table, how.first_of, field, notes)
        if any(table.column(own).stated_type == "text" for own in how.first_of):
            stated_type = "text"
    elif how.unit:
        coded, unit = _between(table, how.between, how.unit, field, notes), Unit(how.unit)
    else:
        coded = _by_formula(table, how.formula or "", field, notes)
    _require_name_to_agree(table, name, unit, field)
    # Only the first table has a row in its file for every row here.
    origin = min((column.origin for column in table.by_name.values()), key=lambda own: bool(own.section))
    column = Column(name, replace(origin, section=DERIVED), lambda: coded, stated_type, None, _in_words(unit))
    return replace(table.with_column(name, column), notes=(*table.notes, *dict.fromkeys(notes)))


def _by_rules(table: Dataset, how: Derived, field: str, notes: list[str]) -> Coded:
    chosen = np.full(len(table), len(how.rules), np.int32)
    for place, rule in enumerate(how.rules):
        possible, tests = chosen == len(how.rules), []
        for column, values in rule.when.items():
            name = table.find(column, field)
            selection, codes = select(table, name, values), table.column(name).codes
            possible &= (selection.inside | selection.across)[codes]
            tests.append((name, selection, codes))
            notes += unseen_note(table, name, [one for one in selection.unseen if one != BLANK], field)
        for name, selection, codes in tests:
            if selection.across.any() and (undecided := possible & selection.across[codes]).any():
                raise partly_inside(table, name, selection, undecided, field)
        chosen[possible] = place
    return coded_levels(
        chosen, [*(rule.value for rule in how.rules), BLANK if how.otherwise is None else how.otherwise]
    )


def _first_of(table: Dataset, names: Sequence[str], field: str) -> Coded:
    columns = [table.column(name, field) for name in names]
    if doubt := next(filter(None, map(table.doubt, names)), None):
        raise doubt
    dates = [name for name in names if table.column(name).is_date]
    numbers = [name for name in names if table.is_number(name) and np.isnat(table.column(name).days).all()]
    if dates and numbers:
        problem = f"'{dates[0]}' holds dates and '{numbers[0]}' numbers, so they cannot make one column."
        raise InputError(problem, table.field(field))
    gaps = [column.blank_cells for column in columns]
    if any(column.is_number or column.is_date for column in columns):
        # Among numbers or dates, 'Not applicable' gives way to a value further on.
        gaps = [gap | column.cells.are(Kind.UNSTATED) for gap, column in zip(gaps, columns, strict=True)]
    chosen = np.zeros(len(table), np.int32)
    for skipped in ([column.blank_cells for column in columns], gaps):
        for place in reversed(range(len(columns))):
            chosen[~skipped[place][columns[place].codes]] = place
    return coded_choice(columns, chosen)


def _shared_unit(table: Dataset, names: Sequence[str], field: str, notes: list[str]) -> Unit:
    units = {name: unit_of(table, name) for name in names}
    times, pers = {unit.time for unit in units.values()} - {None}, {unit.per for unit in units.values()} - {None}
    multipliers = {unit.multiplier for unit in units.values()}
    if max(len(times), len(pers), len(multipliers)) > 1:
        said = listed(f"'{name}' is {_in_words(unit) or 'without a unit'}" for name, unit in units.items())
        problem = f"{said}, so they cannot make one column. Convert one with a formula first, and name it by its unit."
        raise InputError(problem, table.field(field))
    shared = Unit(next(iter(times), None), next(iter(pers), None), multipliers.pop())
    if silent := [name for name, unit in units.items() if unit != shared]:
        notes.append(f"'{field}' takes {quoted(silent)} to be {_in_words(shared)}, like its other columns.")
    return shared


def _in_words(unit: Unit) -> str:
    """As `unit_in` reads it back."""
    parts = (
        unit.time and f"in {unit.time}",
        unit.per and f"per {unit.per:,}",
        unit.multiplier and f"in {unit.multiplier:,}s",
    )
    return ", ".join(part for part in parts if part)


def _require_name_to_agree(table: Dataset, name: str, unit: Unit, field: str) -> None:
    """A unit in the name would be believed before the true one."""
    named = unit_in(name)
    pairs = (named.time, unit.time), (named.per, unit.per), (named.multiplier, unit.multiplier)
    if any(said and true and said != true for said, true in pairs):
        problem = f"The name '{name}' says that it is {_in_words(named)}, but it is {_in_words(unit)}. Change the name."
        raise InputError(problem, table.field(field))


def _between(table: Dataset, names: Sequence[str], unit: str, field: str, notes: list[str]) -> Coded:
    start, end = (_dates(table, name, field) for name in names)
    days = (end - start) / np.timedelta64(1, "D")
    if backwards := int(np.count_nonzero(days < 0)):
        notes.append(f"In {counted(backwards, 'row')}, '{names[1]}' is before '{names[0]}', so the time is negative.")
    return coded_numbers(days / DAYS_IN[unit])


def _dates(table: Dataset, name: str, field: str) -> NDArray[np.datetime64]:
    days, unreadable = table.dates(name, field)
    if unreadable.any():
        example = table.labels(name)[unreadable.argmax()]
        advice = "To subtract numbers, use a formula." if table.is_number(name) else "Correct the file."
        raise table.error(name, unreadable, f"'{example}' is not a date. {advice}", field)
    return days


def _by_formula(table: Dataset, formula: str, field: str, notes: list[str]) -> Coded:
    values: list[NDArray[np.float64]] = []
    blank, withheld = np.zeros((2, len(table)), bool)
    for kind, text in parse_formula(formula):
        if kind == "number":
            values.append(np.array(float(text)))
        elif kind == "column":
            values.append(_numbers(table, text, field))
            blank |= np.isnan(values[-1])
            withheld |= table.withheld(text) & ~table.matches(text, [BLANK])
        elif text == NEGATE:
            values.append(-values.pop())
        else:
            right, left = values.pop(), values.pop()
            with np.errstate(all="ignore"):
                result = _OPERATIONS[text](left, right)
            # Otherwise a blank to the power of 0 would be 1, and 1 / (1 / 0) would be 0.
            values.append(np.where(np.isfinite(left) & np.isfinite(right), result, np.nan))
    result = np.where(np.isfinite(values[0]), values[0], np.full(len(table), np.nan))
    if undefined := int(np.count_nonzero(np.isnan(result) & ~blank)):
        notes.append(f"'{field}' is blank in {counted(undefined, 'row')} with no answer, as in a division by zero.")
    return coded_numbers(_without_noise(result), withheld)


def _numbers(table: Dataset, name: str, field: str) -> NDArray[np.float64]:
    if table.column(name, field).is_date:
        problem = f"'{name}' holds dates, which a formula cannot use. Take the time between two dates instead."
        raise InputError(problem, table.field(field))
    return table.numbers(name, field)


def _without_noise(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """64 / 1.6 ^ 2 must be 25, and not fall into the band below as 24.999999999999996."""
    with np.errstate(all="ignore"):
        decimals = _DIGITS - np.ceil(np.log10(np.abs(numbers)))
        scale = 10.0**decimals
        # A float holds powers of ten exactly up to the 22nd.
        return np.where((decimals > 0) & (decimals <= 22), np.round(numbers * scale) / scale, numbers)
