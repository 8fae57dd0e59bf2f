"""What the reader of any format hands on: named columns of raw cells, and where each row stood."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np
import pyarrow as pa

from obverse.engine.tables.cells import decimal_of, fits, number_text, read_cells
from obverse.engine.tables.column import Coded, Column, Origin, Positions
from obverse.engine.tables.levels import level_key, tidy

_EVIDENCE_ROWS = 1000
_EVIDENCE_COLUMNS = 100
_PLACEHOLDER = re.compile(r"Unnamed: \d+|\.\.\.\d+")


@dataclass(frozen=True)
class Sheet:
    name: str
    table: pa.Table
    """Columns of text without nulls, or of floats, under the names that `name_columns` gives."""
    rows: Positions
    """Each row's number as the user sees it."""
    how_read: dict[str, str]
    notes: tuple[str, ...] = ()
    decimal: str | None = None
    """Set where the study or the format states it."""
    separator: str = ""

    @cached_property
    def shown_decimal(self) -> str | None:
        """The mark that the first rows show. Only a column that shows none itself relies on it."""
        head = self.table.slice(0, _EVIDENCE_ROWS)
        texts = (column.unique() for column in head.columns if pa.types.is_string(column.type))
        marked = (text for text in texts if fits(text, r"\d[.,]\d").any())
        return self.decimal or decimal_of(islice(marked, _EVIDENCE_COLUMNS))

    @cached_property
    def columns(self) -> dict[str, Column]:
        origin = Origin((self.name,), np.zeros(len(self.rows), np.int16), self.rows)
        return {
            name: Column(name, origin, partial(_code, self.table[name], self._marks))
            for name in self.table.column_names
        }

    @property
    def _marks(self) -> tuple[str | None, str | None, str]:
        return self.decimal, self.shown_decimal, self.separator


def _code(column: pa.ChunkedArray, marks: tuple[str | None, str | None, str]) -> Coded:
    stored_as_numbers = pa.types.is_floating(column.type)
    if stored_as_numbers:
        column = column.fill_null(np.nan)
    elif column.nbytes > 2**30:
        column = column.cast(pa.large_string())
    encoded = column.dictionary_encode()
    distinct = encoded.chunks[-1].dictionary
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    if stored_as_numbers:
        return codes, read_cells(number_text(distinct.to_numpy()), ".", None)
    return codes, read_cells(distinct, *marks)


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
