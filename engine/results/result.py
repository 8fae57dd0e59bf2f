"""What every analysis returns: data, with each value saying what it derives from.

The screen shows a result whole. Files get it only through `disclosure.release`, which reads these declarations.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal, SupportsFloat

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.base.wording import suggestion
from obverse.engine.results import overview
from obverse.engine.results.chart import Chart

type Counts = tuple[int, ...]
"""Entries of a result's ledger."""


@dataclass
class Ledger:
    """Every count of people that a result shows or could give away, shown or not, and how they add up.

    Complements belong here too: a table of tested and exposed also tells the unexposed.
    """

    values: list[int] = field(default_factory=list)
    restricted: list[bool] = field(default_factory=list)
    """False for a count from a public source, which outsiders are taken to know."""
    sums: list[tuple[int, Counts]] = field(default_factory=list)
    """(total, parts). A sum of one part says that two entries are the same count."""
    least: dict[int, int] = field(default_factory=dict)
    """What outsiders know an entry to be at least, from the rules that chose it."""

    def enter(self, value: SupportsFloat, restricted: bool) -> int:
        self.values.append(round(float(value)))
        self.restricted.append(restricted)
        return len(self.values) - 1

    def total(self, parts: Sequence[int]) -> int:
        """The entry for the sum of some others."""
        if len(parts) == 1:
            return parts[0]
        entry = self.enter(sum(self.values[part] for part in parts), any(self.restricted[part] for part in parts))
        self.equate(entry, parts)
        return entry

    def split(self, whole: int, part: SupportsFloat) -> tuple[int, int]:
        """Entries for a part of a count, and for the rest."""
        restricted = self.restricted[whole]
        both = self.enter(part, restricted), self.enter(self.values[whole] - float(part), restricted)
        self.equate(whole, both)
        return both

    def within(self, whole: int, parts: Sequence[int]) -> None:
        """Parts that may be taken to leave little or nothing of a whole, unless they plainly overlap."""
        if parts and (rest := self.values[whole] - sum(self.values[part] for part in parts)) >= 0:
            self.equate(whole, (*parts, self.enter(rest, self.restricted[whole])))

    def equate(self, total: int, parts: Sequence[int]) -> None:
        if self.values[total] != sum(self.values[part] for part in parts):
            raise AssertionError("a declared sum does not hold")
        self.sums.append((total, tuple(parts)))


class Kind(StrEnum):
    LABEL = "label"
    """Names its row. With `counts`, the whole row goes when one of them is small: a rare level can name a person."""
    COUNT = "count"
    DERIVED = "derived"
    """Computed from `counts`, and withheld with any of them."""
    POOLED = "pooled"
    """Estimated by a model over many strata, or no statistic of people at all."""
    RECORD = "record"
    """About single people. A table with such a column leaves only when records are asked for."""


@dataclass(frozen=True)
class Column:
    name: str
    title: str
    kind: Kind
    counts: Sequence[Counts] | None = None
    """For each row, the entries that its cell is or derives from. Required for COUNT and DERIVED."""
    instead: Sequence[str] | None = None
    """For each row of a text column, a harmless wording to release when its own is withheld."""
    percent: bool = False
    """Shown on screen as a percentage. Files hold the plain proportion."""
    words: Mapping[str, str] = field(default_factory=dict)
    """How to print labels that are keys, on screen and in the report. Files hold the keys."""

    @staticmethod
    def stack(parts: "Sequence[Column]") -> "Column":
        """The same column of tables that are put one under another."""
        first = parts[0]
        counts = first.counts and [row for part in parts for row in part.counts or ()]
        return replace(
            first, counts=counts, instead=first.instead and [row for one in parts for row in one.instead or ()]
        )


@dataclass(frozen=True)
class Table:
    name: str
    """Our own word, safe in a file name."""
    title: str
    frame: pd.DataFrame
    """With a default index. Columns that are not declared never leave."""
    columns: tuple[Column, ...]
    plot_only: bool = False
    """The data behind a figure, not offered as a table to read."""
    in_report: bool = False
    caption: str = ""
    """How to read it, without any value from the data."""

    @property
    def in_words(self) -> pd.DataFrame:
        """The declared columns, as they are printed."""
        worded = {one.name: self.frame[one.name].astype("str").replace(one.words) for one in self.columns if one.words}
        return self.frame[[column.name for column in self.columns]].assign(**worded)

    @property
    def about_people(self) -> bool:
        return any(column.kind == Kind.RECORD for column in self.columns)


@dataclass(frozen=True)
class Cell:
    table: str
    row: int
    column: str


@dataclass(frozen=True)
class Statement:
    """A sentence, with the cells that it quotes. If one is withheld, `instead` is tried, and else the sentence goes."""

    text: str
    cells: tuple[Cell, ...] = ()
    instead: "Statement | None" = None
    undeclared: bool = False
    """It quotes counts or values that are in no table, so it never leaves where any input is restricted."""


@dataclass(frozen=True)
class Check:
    title: str
    status: Literal["pass", "caution", "fail"]
    statement: Statement
    chart: str | None = None
    """The name of the figure that shows it."""


@dataclass(frozen=True)
class Notes:
    heading: str
    statements: tuple[Statement, ...]


@dataclass(frozen=True)
class Draws:
    name: str
    values: NDArray[np.float64]
    """Chain by draw by stratum."""
    strata: tuple[str, ...]
    counts: Sequence[Counts]
    """For each stratum, the entries that its draws derive from; empty where a model pooled them."""


@dataclass(frozen=True)
class Provenance:
    versions: Mapping[str, str]
    inputs: tuple[tuple[str, str], ...]
    """File name, without its folder, and SHA-256."""
    settings: Mapping[str, Any]
    corrections: tuple[str, ...] = ()
    """How this result differs from what a release of format 1 made of the same study."""


@dataclass(frozen=True)
class Offer:
    """A further analysis that one click adds: the dotted study keys to set before running again."""

    title: str
    changes: Mapping[str, Any]
    chart: str = ""
    """The figure that will show it."""


@dataclass(frozen=True, eq=False, repr=False)
class Result(Mapping[str, pd.DataFrame]):
    """What an analysis found: a read-only mapping from each table's name to its DataFrame, with nothing withheld.

    Attributes
    ----------
    title : str
    headline : Statement
        The main finding. Its sentence is ``headline.text``.
    findings : tuple of Statement
        What else it found.
    checks : tuple of Check
        Each with a `title`, a `status` of pass, caution or fail, and a `statement`.
    notes : tuple of Notes
        Assumptions, methods and references, under their headings.
    tables : tuple of Table
        The same DataFrames, with their titles and what each column derives from.
    charts : tuple of Chart
        The figures' descriptions.
    draws : tuple of Draws
        Posterior draws, where the analysis has them.
    provenance : Provenance
        The versions, input checksums and settings that it came from.
    """

    # A mapping would compare its DataFrames, which have no single truth value.
    __eq__, __hash__ = object.__eq__, object.__hash__

    title: str
    headline: Statement
    tables: tuple[Table, ...]
    """The one named `summary` has a single row, and is exported as summary.json."""
    charts: tuple[Chart, ...]
    """The first is the main figure."""
    checks: tuple[Check, ...]
    notes: tuple[Notes, ...]
    draws: tuple[Draws, ...]
    ledger: Ledger
    provenance: Provenance
    simulated: str = ""
    """Where any input is simulated, the sentence that says so. It goes on the screen and on every export."""
    continuation: Mapping[str, Any] = field(default_factory=dict)
    """Where the fit stopped at its cap, the dotted study keys and values that let it go on."""
    findings: tuple[Statement, ...] = ()
    """What else it found, after the headline."""
    offers: tuple[Offer, ...] = ()
    calculator: Any = None
    """The analysis's way to answer new questions from its fit. It never leaves."""

    @classmethod
    def of_tables(cls, tables: Sequence[Table], charts: Sequence[Chart] = ()) -> "Result":
        """Only enough to draw a figure of them."""
        return cls("", Statement(""), tuple(tables), tuple(charts), (), (), (), Ledger(), Provenance({}, (), {}))

    def table(self, name: str) -> Table:
        return {table.name: table for table in self.tables}[name]

    def chart(self, name: str) -> Chart:
        return {chart.name: chart for chart in self.charts}[name]

    def __getitem__(self, name: str) -> pd.DataFrame:
        for table in self.tables:
            if table.name == name:
                return table.frame.copy(deep=False)  # so that a change to it changes no export
        raise KeyError(f"There is no table named {name!r}. {suggestion(str(name), self)}")

    def __iter__(self) -> Iterator[str]:
        return (table.name for table in self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    @property
    def figure_names(self) -> tuple[str, ...]:
        """The main figure's comes first."""
        return tuple(chart.name for chart in self.charts)

    def __repr__(self) -> str:
        return overview.as_text(*self._overview())

    def _repr_html_(self) -> str:
        return overview.as_html(*self._overview())

    def _overview(self) -> tuple[str, list[str], dict[str, Sequence[str]]]:
        sentences = [text for text in (self.simulated, self.headline.text) if text]
        for status, words in (("fail", "Failed checks"), ("caution", "Cautions")):
            if titles := [check.title for check in self.checks if check.status == status]:
                sentences.append(f"{words}: {'; '.join(dict.fromkeys(titles))}.")
        tables = [table.name for table in self.tables if not table.plot_only]
        return self.title, sentences, {"Tables": tables, "Figures": self.figure_names}
