"""What every analysis returns: data, with each value saying what it derives from.

The screen shows a result whole. Files get it only through `disclosure.release`, which reads these declarations.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.base.task import Task
from obverse.engine.base.wording import suggestion
from obverse.engine.results import overview
from obverse.engine.results.chart import Chart
from obverse.engine.results.ledger import Counts, Ledger
from obverse.engine.results.statements import Statement


class Kind(StrEnum):
    LABEL = "label"
    """Names its row. With `counts`, the whole row goes when one of them is small: a rare level can name a person."""
    PUBLIC = "public"
    """No statistic of people: a setting, a public input, or how a model's fit went."""
    COUNT = "count"
    RATIO = "ratio"
    """Computed from the ledger's `values`, so that it follows their rounding."""
    DERIVED = "derived"
    """Computed from the records, and tells their number. Where counts are rounded, it leaves coarsely or not."""
    AVERAGE = "average"
    """Describes people, and only its later digits tell their number."""
    POOLED = "pooled"
    """A model's estimate. For a release it is computed from the ledger's stand-ins."""
    RECORD = "record"
    """About single people. A table with such a column leaves only when records are asked for."""


NEEDS_NO_COUNTS = (Kind.LABEL, Kind.PUBLIC, Kind.RECORD)


@dataclass(frozen=True)
class Column:
    name: str
    title: str
    kind: Kind
    counts: Sequence[Counts] | None = None
    """For each row, the entries that its cell is or rests on. Every statistic of people needs them."""
    instead: Sequence[str] | Sequence[float] | None = None
    """For each row, a harmless wording or a coarse bound, to release when its own value cannot be."""
    percent: bool = False
    """Shown on screen as a percentage. Files hold the plain proportion."""
    words: Mapping[str, str] = field(default_factory=dict)
    """How to print labels that are keys, on screen and in the report. Files hold the keys."""
    limits: tuple[str, str] | None = None
    """The columns of its interval, whose width says how many of its digits mean anything."""

    @staticmethod
    def stack(parts: "Sequence[Column]") -> "Column":
        """The same column of tables that are put one under another."""
        first = parts[0]
        counts = first.counts and [row for part in parts for row in part.counts or ()]
        instead: Any = first.instead and [row for one in parts for row in one.instead or ()]
        return replace(first, counts=counts, instead=instead)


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
    printed_rows: Mapping[str, Sequence[object]] = field(default_factory=dict)
    """The report has only the rows with these labels."""

    @property
    def in_words(self) -> pd.DataFrame:
        """The declared columns, as they are printed."""
        worded = {one.name: self.frame[one.name].astype("str").replace(one.words) for one in self.columns if one.words}
        return self.frame[[column.name for column in self.columns]].assign(**worded)

    @property
    def about_people(self) -> bool:
        return any(column.kind == Kind.RECORD for column in self.columns)


def labels_in(table: Table) -> set[str]:
    return {
        str(label)
        for one in table.columns
        if one.kind == Kind.LABEL
        for label in table.frame[one.name].unique().tolist()
    }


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
    """For each stratum, the entries that its draws rest on."""


@dataclass(frozen=True)
class Provenance:
    versions: Mapping[str, str]
    inputs: tuple[tuple[str, str], ...]
    """File name, without its folder, and SHA-256."""
    settings: Mapping[str, Any]
    corrections: tuple[str, ...] = ()
    """How this result differs from what a release of format 1 made of the same study."""
    linked: str = ""
    """What the `prepare` step said of the files that its tables name, such as images."""
    folder: Path | None = None
    """The study's, where its releases are recorded."""
    paths: tuple[Path, ...] = ()
    """Of its inputs."""


@dataclass(frozen=True)
class Offer:
    """A further analysis that one click adds: the dotted study keys to set before running again."""

    title: str
    changes: Mapping[str, Any]
    chart: str = ""
    """The figure that will show it."""


@dataclass(frozen=True)
class Merge:
    """Wider bands or periods, under which fewer counts may be small."""

    offer: Offer
    joined: Sequence[Counts]
    """The entries that would become one count, for each such count."""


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
    people: Counts = ()
    """The entries for those whom its models were fitted to."""
    again: "Callable[[Ledger, Task], Result] | None" = None
    """Summarises the same fit with stand-ins for the ledger's counts. Without it, no estimate is only blurred."""
    merges: tuple[Merge, ...] = ()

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
