"""Reading identifiers and dates, and keeping account of what becomes of each row."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
from numpy.typing import NDArray

from obverse.engine.errors import InputError
from obverse.engine.tables.column import Positions, row_numbers
from obverse.engine.tables.dataset import Dataset

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]

YEAR = 365.25
"""Times are days since 1970, in whole quarters of a day, so that their sums are exact in any order."""


@dataclass
class Fates:
    """A row is set aside for the first reason that applies to it."""

    data: Dataset
    restricted: bool
    reasons: dict[str, Positions] = field(default_factory=dict)
    faults: set[str] = field(default_factory=set)
    """The reasons that point to errors in the file."""

    def __post_init__(self) -> None:
        self.used = np.ones(len(self.data), bool)

    def set_aside(self, rows: Mask, reason: str, fault: bool = True) -> None:
        if len(chosen := np.flatnonzero(rows & self.used)):
            self.reasons[reason], self.used[chosen] = chosen, False
            self.faults |= {reason} if fault else set()

    def require_some(self, what: str) -> None:
        if not self.used.any():
            why = [f"{reason} ({self.where(reason)})." for reason in self.reasons]
            raise InputError(" ".join([f"No row of {self.data.name} gives {what}.", *why]), self.data.key)

    def places(self, reason: str) -> tuple[list[str], Positions]:
        """Each row's file, and its number there."""
        origin = self.data.by_name[self.data.columns[0]].origin.take(self.reasons[reason])
        return [origin.files[file] for file in origin.file], origin.row

    def where(self, reason: str) -> str:
        return row_numbers(self.places(reason)[1])


def day_of(when: date | None, otherwise: float) -> float:
    return otherwise if when is None else float(np.datetime64(when, "D").astype(int))


def read_days(data: Dataset, column: str, role: str) -> tuple[Floats, Mask]:
    """NaN where there is no date, and the rows that hold something else. Decimal years are dates too."""
    found = data.column(column, role)
    years = found.cells.number
    with np.errstate(invalid="ignore"):
        is_year, fractional = (years >= 1800) & (years < 2200), years % 1 > 0
    decimal = bool((is_year & fractional).any()) and not found.is_date
    # Decimal years such as 1954.123 also raise the reader's question about decimal marks.
    dates, unreadable = data.dates(column, role)
    days = np.where(np.isnat(dates), np.nan, dates.astype("datetime64[D]").astype(float))
    if decimal or role == "birth":
        # A bare year of birth stands for its middle, which is close enough for age bands.
        exact = np.round((years - 1970 + (0 if decimal else 0.5)) * YEAR)
        days = np.where(is_year[found.codes], exact[found.codes], days)
    unreadable &= np.isnan(days)
    if unreadable.any() and np.isnan(days).all():
        raise data.error(column, unreadable, "these are not dates. Write them like 2010-03-04.", role)
    return days, unreadable
