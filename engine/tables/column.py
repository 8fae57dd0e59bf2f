"""A column as codes into its distinct cells, worked out only when it is first used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from obverse.engine.base.wording import listed
from obverse.engine.tables.cells import (
    DATES,
    NO_NUMBERS,
    Cells,
    Kind,
    fits,
    level_keys,
    level_texts,
    number_text,
    read_cells,
)
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.reading import Level

BLANK = "(blank)"
"""How a study names missing cells, wherever it lists levels."""
DERIVED = "derive."
"""The `Origin.section` of a new column, which no file holds."""
NO_ROW = 0
"""In place of a row number, where a joined file has no partner for a row."""

type Positions = NDArray[np.integer]
type Coded = tuple[Positions, Cells]


@dataclass(frozen=True)
class Origin:
    """Where each row stands in the user's files."""

    files: tuple[str, ...]
    file: Positions
    row: Positions
    section: str = ""
    """What precedes these files' reading options in the study: 'join.' or 'join.0.' for joined ones."""

    def take(self, positions: Positions) -> "Origin":
        """A position of -1 stands in no row."""
        rows = self.row[positions]
        rows[positions < 0] = NO_ROW
        return Origin(self.files, self.file[positions], rows, self.section)

    @staticmethod
    def stack(parts: "Sequence[Origin]") -> "Origin":
        firsts = np.cumsum([0, *(len(part.files) for part in parts)])
        return Origin(
            tuple(name for part in parts for name in part.files),
            np.concatenate([part.file + first for part, first in zip(parts, firsts, strict=False)]),
            np.concatenate([part.row for part in parts]),
        )


class Column:
    """Every distinct cell is in use by some row, so facts about the cells are facts about the column."""

    def __init__(
        self,
        heading: str,
        origin: Origin,
        coded: Callable[[], Coded],
        stated_type: str = "",
        before_recoding: "Column | None" = None,
        description: str = "",
    ) -> None:
        self.description = description
        """What else its file says of it, such as a variable label or a row of units."""
        self.before_recoding = before_recoding
        self.heading = heading
        self.origin = origin
        self.stated_type = stated_type
        self._code = coded

    @cached_property
    def _coded(self) -> Coded:
        return self._code()

    @property
    def codes(self) -> Positions:
        return self._coded[0]

    @property
    def cells(self) -> Cells:
        return self._coded[1]

    @cached_property
    def is_number(self) -> bool:
        if self.stated_type:
            return self.stated_type == "number"
        cells = self.cells
        return bool(
            cells.are(Kind.NUMBER, Kind.PERCENT, Kind.AMBIGUOUS).any() and not cells.are(*NO_NUMBERS, Kind.CODE).any()
        )

    @property
    def is_derived(self) -> bool:
        return self.origin.section == DERIVED

    @property
    def is_date(self) -> bool:
        return not self.stated_type and bool(self.cells.are(*DATES).any())

    @cached_property
    def days(self) -> NDArray[np.datetime64]:
        """Each distinct cell as a date, or NaT. Only here is 20100304 one."""
        packed = fits(self.cells.text, r"^(1[89]|2[01])\d{6}$")
        days = self.cells.day.copy()
        days[packed] = pd.to_datetime(self.cells.text.filter(packed).to_pylist(), format="%Y%m%d", errors="coerce")
        return days

    @cached_property
    def spellings(self) -> pa.Array:
        """Each distinct cell as a label, or null where it is missing."""
        cells = self.cells
        text = cells.text if self.stated_type == "text" else level_texts(cells.text)
        if self.is_number:
            text = pc.if_else(cells.are(Kind.NUMBER, Kind.CODE), number_text(cells.number), text)
        if self.is_date:
            without_time = cells.are(Kind.DATE) & (~fits(text, ":") | fits(text, r"\D0?0:00(:00(\.0+)?)?Z?$"))
            text = pc.if_else(without_time, pa.array(cells.day).cast(pa.large_string()), text)
        missing = cells.are(Kind.MISSING)
        if not fits(text, r"^\++$").any():
            missing |= fits(text, "^[-–—]+$")  # beside '+', a dash is a negative test
        return pc.if_else(missing, None, text)

    @property
    def blank_cells(self) -> NDArray[np.bool_]:
        return np.array(self.spellings.is_null(), dtype=bool)

    @cached_property
    def keys(self) -> pa.Array:
        """The `level_key` of each distinct cell, or null where it is missing."""
        return pc.if_else(self.spellings.is_null(), None, level_keys(self.spellings.fill_null("")))

    def labels(self) -> pd.Categorical:
        return self._labels

    @cached_property
    def _labels(self) -> pd.Categorical:
        level_of_cell, levels = self._levels
        return pd.Categorical.from_codes(
            level_of_cell[self.codes], pd.Index(pd.array(levels, dtype="str")), validate=False
        )

    def texts(self) -> ExtensionArray:
        """The same labels as plain text."""
        return pd.array(self.cell_labels().take(self.codes), dtype="str")

    def cell_labels(self) -> pa.Array:
        """The label of each distinct cell."""
        level_of_cell, levels = self._levels
        return levels.take(pa.array(level_of_cell, mask=level_of_cell < 0))

    @cached_property
    def _levels(self) -> tuple[Positions, pa.Array]:
        level_of_cell = numbered(self.keys)
        spelling_of_cell = numbered(self.spellings)
        present = np.flatnonzero(level_of_cell >= 0)
        uses = np.bincount(self.codes, minlength=len(level_of_cell))[present]
        spelling_uses = np.bincount(spelling_of_cell[present], uses)[spelling_of_cell[present]]
        # Cells stand in order of first appearance, so levels do too, and the earlier spelling wins a tie.
        ranked = present[np.lexsort((-spelling_uses, level_of_cell[present]))]
        commonest = ranked[np.diff(level_of_cell[ranked], prepend=-1) > 0]
        return level_of_cell, self.spellings.take(commonest)

    def find(self, level: Level) -> NDArray[np.bool_]:
        """Which distinct cells a level from the study names."""
        key = level_key(level)
        found: NDArray[np.bool_] = np.array(pc.equal(self.keys, key).fill_null(False), dtype=bool)
        if key == BLANK:
            return found | self.blank_cells  # a pivot table writes its blanks that very way
        if not found.any():
            found = np.array(pc.equal(self._written_keys, key), dtype=bool)
        if not found.any() and not isinstance(level, str | bool) and self.stated_type != "text":
            found = self.cells.number == level  # a study's 1 for a file's 01
        return found

    @cached_property
    def _written_keys(self) -> pa.Array:
        """Lets a study name a cell as the file spells it: '1,50', or an 'NA' that is not meant as missing."""
        return level_keys(self.cells.text)

    def take(self, positions: Positions, origin: Origin) -> "Column":
        """A position of -1 gives a blank."""

        def coded() -> Coded:
            if positions.min(initial=0) >= 0:
                return _in_use(self.codes[positions], self.cells)
            codes = np.append(self.codes, len(self.cells.kind))[positions]
            return _in_use(codes, Cells.chain([self.cells, _stated([""])]))

        before = self.before_recoding and self.before_recoding.take(positions, origin)
        return Column(self.heading, origin, coded, self.stated_type, before, self.description)

    def as_type(self, stated_type: str) -> "Column":
        return Column(self.heading, self.origin, lambda: self._coded, stated_type, None, self.description)

    def multiplied(self, factor: float) -> "Column":
        """Its numbers in another unit. Its texts stay as the file has them."""
        cells = replace(self.cells, number=self.cells.number * factor)
        return Column(self.heading, self.origin, lambda: (self.codes, cells), self.stated_type, self.before_recoding)

    def regroup(self, home: Positions, levels: list[str]) -> "Column":
        """`home` is each distinct cell's place among the new levels, or -1 where it stays as it is."""
        target = np.where(home < 0, np.arange(len(home)), len(home) + home)
        coded = _in_use(target[self.codes], Cells.chain([self.cells, _stated(levels)]))
        stated_type = "text" if self.stated_type == "text" else ""
        return Column(
            self.heading, self.origin, lambda: coded, stated_type, self.before_recoding or self, self.description
        )

    @staticmethod
    def stack(parts: "Sequence[Column | int]", origin: Origin) -> "Column":
        """One column under another. A number stands for that many rows of a file that lacks the column."""

        def coded() -> Coded:
            pieces = [
                (np.zeros(part, np.int32), _stated([""])) if isinstance(part, int) else part._coded for part in parts
            ]
            firsts = np.cumsum([0, *(len(cells.kind) for _, cells in pieces)], dtype=np.int32)
            return (
                np.concatenate([codes + first for (codes, _), first in zip(pieces, firsts, strict=False)]),
                Cells.chain([cells for _, cells in pieces]),
            )

        first = next(part for part in parts if isinstance(part, Column))
        return Column(first.heading, origin, coded, first.stated_type, None, first.description)


def coded_levels(chosen: Positions, levels: Sequence[Level]) -> Coded:
    """Each row holds the level at its place."""
    texts = pa.array([str(level) for level in levels]).dictionary_encode()
    return _in_use(texts.indices.to_numpy()[chosen], _stated(texts.dictionary.to_pylist()))


def coded_numbers(numbers: NDArray[np.float64], withheld: NDArray[np.bool_] | None = None) -> Coded:
    """NaN is blank, but in the `withheld` rows."""
    codes, distinct = pd.factorize(numbers + 0.0)  # the sum makes -0 into 0
    kind, days = np.full(len(distinct), Kind.NUMBER, np.int8), np.full(len(distinct), "NaT", "datetime64[D]")
    codes[codes < 0] = len(distinct)
    if withheld is not None:
        codes[withheld] = len(distinct) + 1
    return _in_use(codes, Cells.chain([Cells(number_text(distinct), kind, distinct, days), _stated(["", "Withheld"])]))


def coded_choice(columns: Sequence[Column], chosen: Positions) -> Coded:
    """Each row holds its cell of the column at its place."""
    codes, first = np.empty(len(chosen), np.int64), 0
    for place, column in enumerate(columns):
        rows = chosen == place
        codes[rows] = first + column.codes[rows].astype(np.int64)
        first += len(column.cells.kind)
    return _in_use(codes, Cells.chain([column.cells for column in columns]))


def _stated(levels: list[str]) -> Cells:
    texts = ["" if level_key(level) == BLANK else level for level in levels]
    return read_cells(pa.array(texts, pa.large_string()), ".", None)


def numbered(values: pa.Array) -> Positions:
    """Equal values share a number, counted in order of first appearance; nulls get -1."""
    return np.asarray(values.dictionary_encode().indices.fill_null(-1))


def _in_use(codes: Positions, cells: Cells) -> Coded:
    encoded = pa.array(codes).dictionary_encode()
    return encoded.indices.to_numpy(), cells.take(encoded.dictionary.to_numpy())


def row_numbers(rows: Positions) -> str:
    """'row 4', or 'rows 4, 9 and 12', cut short when there are many."""
    if (absent := rows == NO_ROW).any():
        return "the rows that it lacks" if absent.all() else f"{row_numbers(rows[~absent])}, and rows that it lacks"
    shown = [str(row) for row in rows[:6]] if len(rows) <= 6 else [*map(str, rows[:5]), f"{len(rows) - 5:,} more"]
    return f"{'row' if len(rows) == 1 else 'rows'} {listed(shown)}"
