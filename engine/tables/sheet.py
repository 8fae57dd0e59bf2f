"""What the reader of any format hands on: named columns of raw cells, and where each row stood."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from obverse.engine.base.errors import InputError
from obverse.engine.tables.ages import OLDEST, UNKNOWN_AGES, is_age_in_years
from obverse.engine.tables.cells import Cells, Kind, decimal_of, fits, number_text, read_cells, tidy_all
from obverse.engine.tables.column import Coded, Column, Origin, Positions
from obverse.engine.tables.dates import order_shown, split_dates, with_dates
from obverse.engine.tables.levels import level_key, level_text, tidy
from obverse.engine.tables.reading import Reading

STORED = "\u2060"
"""An invisible mark before the text of a number that the file stores as a number, whose point is beyond doubt."""

_EVIDENCE_ROWS = 1000
_EVIDENCE_COLUMNS = 100
_PLACEHOLDER = re.compile(r"Unnamed: \d+|\.\.\.\d+")


@dataclass(frozen=True)
class Sheet:
    name: str
    table: pa.Table
    """Under the names that `name_columns` gives."""
    rows: Positions
    """Each row's number as the user sees it."""
    how_read: dict[str, str]
    notes: tuple[str, ...] = ()
    separator: str = ""
    stated: Reading | None = None
    usual_decimal: str | None = None
    """The mark of the program that wrote the file, for when the file shows none."""
    offers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What else could be chosen for a key of `Reading`, such as the other sheets."""
    nested: Mapping[str, dict[str, set[str]]] = field(default_factory=dict)
    """A column's `outline`, where the format tells it in some other way than by indenting."""
    weight: str | None = None
    """The column by which the file itself says that its rows are weighted."""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """What else the file says of a column, such as its variable label or its unit."""
    points: Mapping[str, Mapping[float, str]] = field(default_factory=dict)
    """For a column that stays numbers, the labels of some of its values."""
    unusable: Mapping[str, str] = field(default_factory=dict)
    """Why a column's numbers cannot serve as a measure of each row."""

    @cached_property
    def shown_decimal(self) -> str | None:
        """The mark that the first rows show. Only a column that shows none itself relies on it."""
        typed = (text.filter(~fits(text, f"^{STORED}")) for text in self._first_cells)
        marked = (text for text in typed if fits(text, r"\d[.,]\d").any())
        return self._option("decimal") or decimal_of(islice(marked, _EVIDENCE_COLUMNS)) or self.usual_decimal

    @cached_property
    def columns(self) -> dict[str, Column]:
        origin = Origin((self.name,), np.zeros(len(self.rows), np.int16), self.rows)
        return {
            name: Column(name, origin, partial(self._code, name), description=self.descriptions.get(name, ""))
            for name in self.table.column_names
        }

    def outline(self, heading: str) -> dict[str, set[str]]:
        """The keys of the labels that each label is indented under, as SEER*Stat nests its sites."""
        if heading in self.nested:
            return self.nested[heading]
        above: list[tuple[int, str]] = []
        within: dict[str, set[str]] = {}
        for text in _distinct(self.table[heading])[1].to_pylist():
            depth, key = len(text) - len(text.lstrip(" ")), level_key(text)
            if depth % 2 or key in within:
                return {}  # stray spaces
            above = [*((other, label) for other, label in above if other < depth), (depth, key)]
            within[key] = {label for _, label in above[:-1]}
        return within

    def _option(self, key: str) -> Any:
        return getattr(self.stated, key, None)

    @cached_property
    def _first_cells(self) -> list[pa.Array]:
        head = self.table.slice(0, _EVIDENCE_ROWS)
        return [_distinct(column)[1] for column in head.columns if not pa.types.is_floating(column.type)]

    @cached_property
    def _shown_order(self) -> frozenset[str]:
        return frozenset(order for text in self._first_cells for order in order_shown(split_dates(tidy_all(text))))

    def _code(self, heading: str) -> Coded:
        codes, text = _distinct(self.table[heading])
        if is_age_in_years(heading):
            text = _with_unknown_ages(text)
        if pa.types.is_floating(self.table[heading].type):
            return codes, read_cells(text, ".", None)
        cells = read_cells(text, self._option("decimal"), self.shown_decimal, self.separator)
        if not self.separator and (stored := fits(text, f"^{STORED}")).any():
            exact = read_cells(text.filter(stored), ".", None)
            cells.kind[stored], cells.number[stored] = exact.kind, exact.number
        if heading in self.points:
            cells = _with_points(cells, self.points[heading])
        order, first_year, swapped = map(self._option, ("date_order", "first_year", "swapped_dates"))
        return codes, with_dates(cells, order, first_year, lambda: set(self._shown_order), swapped, not self.separator)


def _with_points(cells: Cells, labels: Mapping[float, str]) -> Cells:
    """A labelled number keeps its value, and is written as its label, so that a study can name either."""
    text = cells.text
    for value, label in labels.items():
        text = pc.if_else(cells.are(Kind.NUMBER) & (cells.number == value), tidy(label), text)
    return replace(cells, text=text)


def _with_unknown_ages(text: pa.Array) -> pa.Array:
    """Registries write an unknown age as 999, which would otherwise join the oldest band."""
    ages = read_cells(text, ".", None).number
    coded = np.isin(ages, UNKNOWN_AGES)
    return pc.if_else(coded, "Unknown", text) if np.array_equal(coded, ages > OLDEST) else text


def _distinct(column: pa.ChunkedArray) -> tuple[Positions, pa.Array]:
    """Each row's place among the column's distinct cells, and those cells as text, in order of first appearance."""
    if pa.types.is_null(column.type):
        return np.zeros(len(column), np.int32), pa.array([""], pa.large_string())
    if pa.types.is_dictionary(column.type):
        whole = column.unify_dictionaries().combine_chunks()
        encoded = whole.indices.dictionary_encode("encode")
        return encoded.indices.to_numpy(), _written(whole.dictionary.take(encoded.dictionary))
    if pa.types.is_string(column.type) and column.nbytes > 2**30:
        column = column.cast(pa.large_string())
    encoded = column.dictionary_encode("encode")
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    return codes, _written(encoded.chunks[-1].dictionary)


def _written(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        # Through its shortest text, a single-precision 0.1 stays 0.1.
        doubles = cells if cells.type == pa.float64() else cells.cast(pa.string()).cast(pa.float64())
        return number_text(doubles.fill_null(np.nan).to_numpy())
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        cells = pc.local_timestamp(cells)
    return cells.cast(pa.large_string()).fill_null("")


def as_text(column: pa.ChunkedArray) -> pa.Array:
    codes, text = _marked(column)
    return text.take(codes)


def _marked(column: pa.ChunkedArray) -> tuple[Positions, pa.Array]:
    codes, text = _distinct(column)
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        text = pc.replace_substring_regex(text, r"^(.*\.)", rf"{STORED}\1")
    return codes, text


def with_labels(column: pa.ChunkedArray, labels: Mapping[Any, str]) -> pa.Array:
    """Each code that has a label is replaced by it."""
    by_code = {_code_key(code): label for code, label in labels.items() if label.strip()}
    codes, text = _marked(column)
    labelled = [by_code.get(_code_key(cell), cell) for cell in text.to_pylist()]
    return pa.DictionaryArray.from_arrays(codes, pa.array(labelled, pa.large_string()))


def _code_key(code: object) -> str:
    return re.sub(r"^0+(?=\d+$)", "", level_text(code))


def typed_sheet(table: pa.Table, name: str, kind: str, notes: Sequence[str] = ()) -> Sheet:
    """For a format that stores names and types, so that there is no layout to find."""
    if not table.num_rows or not table.num_columns:
        raise InputError(f"{name} has no rows of data.")
    names, renamed = name_columns(table.column_names, name)
    columns = [as_text(column) if pa.types.is_decimal(column.type) else column for column in table.columns]
    rows = np.arange(1, table.num_rows + 1, dtype=np.int32)
    return Sheet(name, pa.table(columns, names), rows, {"format": kind}, (*notes, *renamed))


def is_unnamed(heading: str) -> bool:
    text = tidy(heading)
    return not text or _PLACEHOLDER.fullmatch(text) is not None


def name_columns(headings: Sequence[str], name: str) -> tuple[list[str], list[str]]:
    """A tidy, distinct name for each column, and notes on those that had to change."""
    wanted = [f"Column {place}" if is_unnamed(text) else tidy(text) for place, text in enumerate(headings, 1)]
    reserved = set(map(level_key, wanted))
    copies: dict[str, int] = {}
    names, notes = [], []
    for heading in wanted:
        key, distinct = level_key(heading), heading
        if key in copies:
            while level_key(distinct) in reserved:
                copies[key] += 1
                distinct = f"{heading} ({copies[key]})"
            notes.append(f"{name} has more than one column called '{heading}'. A later one is read as '{distinct}'.")
        copies.setdefault(key, 1)
        names.append(distinct)
    return names, notes
