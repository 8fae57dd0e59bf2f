"""Which survivors had which exposures by the time that they entered."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.errors import InputError
from obverse.engine.late_effects.persons import People
from obverse.engine.late_effects.rows import YEAR, Fates, Floats, read_days
from obverse.engine.late_effects.settings import Exposures
from obverse.engine.tables.answers import yes_or_no
from obverse.engine.tables.dataset import Dataset

MOST_CAUSES = 5000
FEWEST_DOSES = 7
"""Fewer distinct numbers could be codes, in which 2 means no or 9 unknown."""


@dataclass(frozen=True)
class Exposed:
    names: tuple[str, ...]
    """In alphabetical order."""
    person: NDArray[np.int64]
    cause: NDArray[np.int64]
    """In order."""
    fates: Fates

    def who(self, cause: int) -> NDArray[np.int64]:
        return self.person[slice(*np.searchsorted(self.cause, [cause, cause + 1]))]


def read_exposures(data: Dataset, source: Exposures, people: People) -> Exposed:
    fates = Fates(data, source.restricted)
    person, days = people.of_rows(source.id, fates), np.full(len(data), np.nan)
    if source.date:
        days, unreadable = read_days(data, source.date, "date")
        fates.set_aside(unreadable, "Unreadable date")
        # Exposures in the womb count.
        fates.set_aside(days < people.birth[person] - YEAR, "Dated before birth")
    fates.set_aside(person >= people.survivors, "Of a control", fault=False)
    fates.set_aside(days > people.entry[person], "Dated after entry", fault=False)
    if source.name:
        labels = data.column(source.name, "name").as_type("text").labels()
        fates.set_aside(labels.codes < 0, "No exposure named", fault=False)
        names, rows = list(labels.categories), np.flatnonzero(fates.used)
        cause = labels.codes[rows].astype(np.int64)
    else:
        names = list(dict.fromkeys(data.find(name, "each") for name in source.each))
        having = [np.flatnonzero(_since(data, name) <= people.entry[person]) for name in names]
        rows, cause = np.concatenate(having), np.repeat(np.arange(len(names)), [len(own) for own in having])
        rows, cause = rows[fates.used[rows]], cause[fates.used[rows]]
    fates.require_some("a survivor an exposure by the time of entry")
    present = sorted(np.unique(cause), key=lambda own: (names[own].casefold(), names[own]))
    if not 0 < len(present) <= MOST_CAUSES:
        problem = f"The survivors have {len(present):,} different exposures; from 1 to {MOST_CAUSES:,} can be searched."
        raise InputError(problem, "exposures.name" if source.name else "exposures.each")
    rank = np.zeros(len(names), np.int64)
    rank[present] = np.arange(len(present))
    cause, person = np.divmod(np.unique(rank[cause] * len(people) + person[rows]), len(people))
    return Exposed(tuple(names[own] for own in present), person, cause, fates)


def _since(data: Dataset, column: str) -> Floats:
    """The day from which each row is exposed; NaN for never."""
    found = data.column(column, "each")
    if found.is_date or not np.isnat(found.days).all():
        days, unreadable = read_days(data, column, "each")
        if (unreadable := unreadable & ~data.matches(column, ("0", "no"))).any():
            raise data.error(column, unreadable, "this is not a date, as the column's other cells are.", "each")
        return days
    if found.is_number and len(np.unique(amounts := data.numbers(column, "each"))) >= FEWEST_DOSES:
        return np.where(amounts > 0, -np.inf, np.nan)
    return np.where(yes_or_no(data, column, "each") == 1, -np.inf, np.nan)
