"""A table as an analysis sees it: columns found by name, read as numbers or labels, with errors that point home."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from obverse.engine.base.checksums import checksum
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.wording import listed, quoted, suggestion
from obverse.engine.tables.ages import is_unstated, looks_like_date
from obverse.engine.tables.cells import NO_NUMBERS, Kind
from obverse.engine.tables.column import Column, Positions, row_numbers
from obverse.engine.tables.levels import is_total, level_key
from obverse.engine.tables.reading import Level
from obverse.engine.tables.sheet import Sheet

_MOST_CATEGORIES = 10_000
_QUESTIONS: dict[Kind, tuple[str, str, dict[str, Any]]] = {
    Kind.AMBIGUOUS: (
        "decimal",
        "'{example}' could be {digits} or a number with three decimals, and nothing else in the file tells which. "
        'Set \'{key}\' to "." if the file writes one and a half as 1.5, or to "," if it writes 1,5.',
        {"One and a half is 1.5": ".", "One and a half is 1,5": ","},
    ),
    Kind.EITHER_ORDER: (
        "date_order",
        "'{example}' is a date with either the day or the month first, and the other dates in the file do not settle "
        'which. Set \'{key}\' to "day first" or "month first".',
        {"The day is first": "day first", "The month is first": "month first"},
    ),
    Kind.NO_CENTURY: (
        "first_year",
        "the date '{example}' does not say its century. Set '{key}' to the earliest year that it could mean: with "
        "1930, 30 is 1930 and 29 is 2029.",
        {},
    ),
    Kind.MAYBE_SWAPPED: (
        "swapped_dates",
        "some dates are text, and others, such as '{example}', were converted by a spreadsheet. One that expects the "
        "other order converts only the dates up to the 12th, and swaps their day and month. Check one against its "
        "source. Set '{key}' to true to swap them back, or to false if they are right.",
        {"Swap day and month back": True, "The dates are right": False},
    ),
}


@dataclass(frozen=True)
class FlowStep:
    """The rows read, or the rows lost at one step."""

    label: str
    rows: int
    places: Positions | None = field(default=None, compare=False, repr=False)
    """Of the lost rows, in the table as it was read."""


@dataclass(frozen=True)
class InputFile:
    name: str
    sha256: str


@dataclass(frozen=True)
class Remark:
    """What a reader of the finding should know of how a table was taken."""

    text: str
    harmless: str = ""
    """The same without counts or cell values, if it has any."""
    caution: bool = False
    corrects: bool = False
    """Whether studies of format 1 were run otherwise, and got other numbers."""


@dataclass(frozen=True, eq=False)
class Loss:
    """Rows that go, or count for less, without the study's having asked for it."""

    name: str
    """What `accept` calls it."""
    cause: str
    """Without cell values."""
    table: "Dataset"
    rows: NDArray[np.bool_]
    column: str
    field: str
    """Its key within the source's section."""
    among: NDArray[np.bool_] | None = None
    """The rows that are wanted, where filters leave some out anyway."""
    fate: str = "left out"
    remedies: Sequence[Answer] = ()
    acceptance: Answer | None = None
    """Where a key of its own, rather than `accept`, says to go on."""
    doubt: str = ""
    """Why it is a question however few the rows."""
    answered: bool = False
    """Whether a key of its own has said to go on, so that it is only listed."""


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Methods find a column whatever its case and spacing. Their `field` is the role that named it, for errors."""

    name: str
    key: str
    """The study's section, such as 'cases'."""
    by_name: Mapping[str, Column]
    flow: tuple[FlowStep, ...]
    inputs: tuple[InputFile, ...]
    notes: tuple[str, ...]
    how_read: dict[str, str]
    sheets: tuple[Sheet, ...] = ()
    unfiltered: "tuple[Dataset, Positions] | None" = None
    """The table before its filters, and the rows of it that they kept."""
    losses: tuple[Loss, ...] = ()
    """In joining and filtering. An analysis reviews them with its own."""
    remarks: tuple[Remark, ...] = ()
    accepted: tuple[str, ...] = ()
    as_read: Mapping[str, Column] | None = None
    """Its columns before any row was lost or any value changed."""
    naming: Sequence[str] | None = None
    """Where its rows were counted in groups, the columns that name those."""
    kept: Positions | None = None
    """Each row's place among those, once any is lost."""

    def __len__(self) -> int:
        return self.flow[0].rows - sum(step.rows for step in self.flow[1:])

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.by_name)

    @property
    def places(self) -> Positions:
        return np.arange(len(self)) if self.kept is None else self.kept

    @cached_property
    def layout(self) -> str:
        """Names the files that have the same headings, and so may hold some of the same rows."""
        return checksum(sorted(map(level_key, self.as_read or self.by_name)))

    @cached_property
    def frame(self) -> pd.DataFrame:
        """For display: numbers as numbers, and as labels any column with words or marks such as Suppressed.

        It reads every column, so ask for it off the window's thread.
        """
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return pd.DataFrame(
                dict(zip(self.by_name, pool.map(self._displayed, self.by_name), strict=True)), copy=False
            )

    def has(self, column: str, field: str = "") -> bool:
        return level_key(column) in self._names

    def find(self, column: str, field: str = "") -> str:
        """The column's name as it stands in `columns`."""
        if not self.has(column):
            hint = suggestion(column, self.columns)
            if len(self.columns) == 1:
                hint += " The file was read as one column; if it has more, set 'separator'."
            raise InputError(f"{self.name} has no column '{column}'. {hint}", self.field(field))
        return self._names[level_key(column)]

    def column(self, column: str, field: str = "") -> Column:
        return self.by_name[self.find(column, field)]

    def is_recoded(self, column: str) -> bool:
        return self.column(column).before_recoding is not None

    def as_written(self, column: str) -> Column:
        """Before any recoding."""
        return self.column(column).before_recoding or self.column(column)

    def field(self, field: str) -> str:
        """A role's dotted key in the study."""
        return ".".join(filter(None, (self.key, field)))

    def is_number(self, column: str, field: str = "") -> bool:
        """Whether it holds numbers and no words. Codes such as 007 are not numbers, though `numbers` reads them."""
        return self.column(column, field).is_number

    def is_percent(self, column: str, field: str = "") -> bool:
        """Whether the cells carried percent signs, in which case `numbers` has already divided them by 100."""
        return bool(self.column(column, field).cells.are(Kind.PERCENT).any())

    def numbers(self, column: str, field: str = "") -> NDArray[np.float64]:
        """NaN where a value is missing or withheld."""
        found = self.column(column, field)
        cells = found.cells
        # A covariate may well be the same for every age, and without a role the column is only being looked at.
        for sheet in self.sheets if field not in ("", "covariates") else ():
            if sheet.name in found.origin.files and found.heading in sheet.unusable:
                problem = f"In {sheet.name}, column '{found.heading}': {sheet.unusable[found.heading]}"
                raise InputError(problem, self.field(field))
        if (words := cells.are(*NO_NUMBERS)).any():
            shown = _examples(cells.text.filter(words))
            advice = (
                "A spreadsheet seems to have turned values into dates; export the table again."
                if looks_like_date(shown[0])
                else "Correct the file, or choose another column."
            )
            problem = f"{quoted(shown)} {'is not a number' if len(shown) == 1 else 'are not numbers'}. {advice}"
            raise self.error(column, words[found.codes], problem, field)
        if doubt := self.doubt(column):
            raise doubt
        if self.is_percent(column) and (bare := cells.are(Kind.NUMBER, Kind.CODE) & (cells.number != 0)).any():
            problem = (
                f"other cells have a percent sign, but {quoted(_examples(cells.text.filter(bare)))} cannot be told "
                "from a proportion without one. Write the whole column in one way."
            )
            raise self.error(column, bare[found.codes], problem, field)
        return cells.number[found.codes]

    def dates(self, column: str, field: str = "") -> tuple[NDArray[np.datetime64], NDArray[np.bool_]]:
        """Each row's date or NaT, and the rows that hold something which is no date."""
        found = self.column(column, field)
        if doubt := self.doubt(column):
            raise doubt
        unreadable = np.isnat(found.days) & ~found.cells.are(Kind.MISSING, Kind.UNSTATED, Kind.WITHHELD)
        return found.days[found.codes], unreadable[found.codes]

    def doubt(self, column: str) -> InputError | None:
        """The question to ask where a column's numbers or dates can be read in two ways."""
        found = self.column(column)
        for kind, (option, question, values) in _QUESTIONS.items():
            if (unclear := found.cells.are(kind)).any():
                example, key = _examples(found.cells.text.filter(unclear))[0], f"{found.origin.section}{option}"
                digits = example.replace(",", "").replace(".", "")
                problem = question.format(example=example, digits=digits, key=self.field(key))
                answers = [
                    self.answer(title, {key: value}, assumed_before=value is False) for title, value in values.items()
                ]
                return self.error(column, unclear[found.codes], problem, key, answers)
        return None

    def outline(self, column: str) -> dict[str, set[str]]:
        """The keys of the labels that the file nests each label under."""
        heading = self.column(column).heading
        sheets = [sheet for sheet in self.sheets if heading in sheet.columns]
        return {key: above for sheet in sheets for key, above in sheet.outline(heading).items() if above}

    def withheld(self, column: str, field: str = "") -> NDArray[np.bool_]:
        """Where the publisher hid a number, with a mark such as Suppressed, ~ or <11."""
        found = self.column(column, field)
        return found.cells.are(Kind.WITHHELD)[found.codes]

    def labels(self, column: str, field: str = "") -> pd.Categorical:
        """Levels in order of first appearance, each under its commonest spelling; NaN where missing."""
        return self.column(column, field).labels()

    def matches(self, column: str, levels: Iterable[Level], field: str = "") -> NDArray[np.bool_]:
        found = self.column(column, field)
        chosen = np.zeros(len(found.cells.kind), bool)
        for level in [levels] if isinstance(levels, str) else levels:
            chosen |= found.find(level)
        return chosen[found.codes]

    def with_column(self, name: str, column: Column) -> "Dataset":
        return replace(self, by_name={**self.by_name, self.find(name) if self.has(name) else name: column})

    def with_remark(self, remark: Remark) -> "Dataset":
        return replace(self, remarks=(*self.remarks, remark))

    def answer(self, title: str, changes: Mapping[str, Any], assumed_before: bool = False) -> Answer:
        """`changes` are keys within this table's section."""
        return Answer(title, {self.field(key): value for key, value in changes.items()}, assumed_before)

    def accepts(self, name: str) -> bool:
        return level_key(name) in map(level_key, self.accepted)

    def stated_levels(self, name: str) -> tuple[str, ...]:
        """In order, without totals and without those that say that the value is not known."""
        labels = self.labels(name).categories
        return tuple(sorted((label for label in labels if not (is_total(label) or is_unstated(label))), key=level_key))

    def confirm(self, name: str, problem: InputError, going_on: str, remedies: Sequence[Answer] = ()) -> None:
        """Raise a question, unless `accept` lists its name. `going_on` is the title of the answer that lists it."""
        if not self.accepts(name):
            acceptance = self.answer(going_on, {"accept": [*self.accepted, name]}, assumed_before=True)
            raise InputError(problem.message, problem.field, answers=[*remedies, acceptance])

    def error(
        self, column: str, rows: ArrayLike, problem: str, field: str = "", answers: Sequence[Answer] = ()
    ) -> InputError:
        """An error about some rows (a mask or positions), under the file's own column name and row numbers."""
        found = self.column(column, field)
        chosen = np.atleast_1d(rows)
        origin = found.origin.take(np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp))
        places = [
            f"{origin.files[file]}, column '{found.heading}', {row_numbers(np.unique(origin.row[origin.file == file]))}"
            for file in np.unique(origin.file)
        ]
        where = "; and in ".join(places) or f"{listed(origin.files)}, column '{found.heading}'"
        message = f"In {where}: {problem}{'' if problem.endswith(('.', '?')) else '.'}"
        return InputError(message, self.field(field), answers=answers)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {level_key(name): name for name in self.by_name}

    def _displayed(self, name: str) -> Any:
        column = self.by_name[name]
        if not column.is_number or column.cells.are(*NO_NUMBERS, Kind.AMBIGUOUS, Kind.WITHHELD, Kind.UNSTATED).any():
            # pandas checks categories in Python, which is slow for a column of identifiers.
            return column.labels() if len(column.cells.kind) <= _MOST_CATEGORIES else column.texts()
        numbers = column.cells.number
        missing = np.isnan(numbers)
        known = np.where(missing, 0, numbers)
        if (known == np.round(known)).all() and (np.abs(known) < 2**53).all():
            return pd.arrays.IntegerArray(known.astype(np.int64)[column.codes], missing[column.codes])
        return numbers[column.codes]


def _examples(text: pa.Array) -> list[str]:
    """The first few, short enough for a message."""
    return [cell if len(cell) <= 40 else f"{cell[:39]}…" for cell in text.unique()[:4].to_pylist()]
