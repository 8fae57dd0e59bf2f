"""Reading identifiers and dates, and keeping account of what becomes of each row."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.tables.cells import Kind
from obverse.engine.tables.column import Positions, row_numbers
from obverse.engine.tables.dataset import Dataset, Loss
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.levels import level_key

YEAR = 365.25
"""Times are days since 1970, in whole quarters of a day, so that their sums are exact in any order."""
NO_DATES = "these are not dates. Write them like 2010-03-04."
_YEAR, _MONTH, _NONE = r"(?P<year>(19|20)\d\d)", r"(?P<month>0?[1-9]|1[0-2])", r"(00|99|xx|unk?|\?\?)"
_PARTIAL = (
    rf"{_YEAR}([-/.]?{_NONE}){{0,2}}",
    rf"{_YEAR}[-/.]?{_MONTH}([-/.]?{_NONE})?",
    rf"{_YEAR}-{_MONTH}-(?P<day>\d\d)",
    rf"({_NONE}[-/.])?{_MONTH}[-/.]{_YEAR}",
    # However the rest is written, the year alone nearly always settles it.
    rf"((\d\d?|[a-z?]{{2,9}}(?<!after)(?<!before)(?<!since))[-/. ]){{1,2}}{_YEAR}",
    rf"{_YEAR}([-/. ](\d\d?|[a-z?]{{2,9}})){{1,2}}",
)


@dataclass
class RowFlow:
    """Which rows of a table are used, and why the rest are not. A row is set aside for the first reason to apply."""

    data: Dataset
    restricted: bool
    reasons: dict[str, Positions] = field(default_factory=dict)
    faults: set[str] = field(default_factory=set)
    """The reasons that point to errors in the file."""
    losses: list[Loss] = field(default_factory=list)
    """Those of them that could bias the result, if they were many."""

    def __post_init__(self) -> None:
        self.used = np.ones(len(self.data), bool)

    def set_aside(self, rows: Mask, reason: str, fault: bool = True, column: str | None = None) -> None:
        """With the `column` that is at fault, the rows count as a loss that the study did not ask for."""
        if len(chosen := np.flatnonzero(rows & self.used)):
            if column is not None:
                cause = f"they are faulty ({reason[0].lower()}{reason[1:]})"
                self.losses.append(Loss(reason.lower(), cause, self.data, rows & self.used, column, "file"))
            self.reasons[reason], self.used[chosen] = chosen, False
            if fault:
                self.faults.add(reason)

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


def read_days(data: Dataset, column: str, role: str, lenient: bool = False) -> tuple[Floats, Mask]:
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
    if unreadable.any() and np.isnan(days).all() and not lenient:
        raise data.error(column, unreadable, NO_DATES, role)
    return days, unreadable


def read_periods(data: Dataset, column: str, role: str) -> tuple[Floats, Floats]:
    """The first and last day that each cell can mean, as 1985-03 means any in that month.

    A cell that says nothing, such as 'unknown', can mean any day at all. A blank is NaN.
    """
    found, (days, unreadable) = data.column(column, role), read_days(data, column, role, lenient=True)
    periods, blank = np.full((len(found.cells.text), 2), np.nan), found.cells.are(Kind.MISSING)
    for cell in np.unique(found.codes[np.isnan(days)]):
        if not blank[cell]:
            periods[cell] = _period(level_key(found.cells.text[cell]))
    first, last = np.where(np.isnan(days), periods[found.codes].T, days)
    if unreadable.any() and not np.isfinite(first).any():
        raise data.error(column, unreadable, NO_DATES, role)
    return first, last


def _period(text: str) -> tuple[float, float]:
    # A whole date comes here only where most of its column's are partial.
    if found := next(filter(None, (re.fullmatch(form, text) for form in _PARTIAL)), None):
        month, day = found.groupdict().get("month"), found.groupdict().get("day")
        with suppress(ValueError):
            period = pd.Period("-".join(f"{part:0>2}" for part in (found["year"], month, day) if part))
            return day_of(period.start_time.date(), np.nan), day_of(period.end_time.date(), np.nan)
    return -np.inf, np.inf


def named_in(data: Dataset, column: str, role: str, with_zero: bool = False) -> pd.Categorical:
    """A column's codes or names, as text. OMOP's concept 0 means that none was found."""
    labels = data.column(column, role).as_type("text").labels()
    unmapped = not with_zero and is_named(r".*concept id", data.column(column).heading) and "0" in labels.categories
    return labels.remove_categories("0") if unmapped else labels


def year_ends(years: np.ndarray) -> Floats:
    """The last day before each of these years."""
    return np.asarray((years.astype(np.int64) - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(float) - 1)
