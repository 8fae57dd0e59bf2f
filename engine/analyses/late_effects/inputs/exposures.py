"""Which survivors had which exposures by the time that they entered."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.late_effects.inputs.answers import by_entry, read_answers, said_unknown
from obverse.engine.analyses.late_effects.inputs.persons import People
from obverse.engine.analyses.late_effects.inputs.rows import RowFlow, read_periods
from obverse.engine.analyses.late_effects.settings import Exposures
from obverse.engine.base.errors import InputError
from obverse.engine.tables.dataset import Dataset

MOST_CAUSES = 5000


@dataclass(frozen=True)
class Exposed:
    names: tuple[str, ...]
    """In alphabetical order."""
    person: NDArray[np.int64]
    cause: NDArray[np.int64]
    """In order."""
    row_flow: RowFlow
    unsure: NDArray[np.int64]
    """The survivors who may or may not have had some exposure."""

    def who(self, cause: int) -> NDArray[np.int64]:
        return self.person[slice(*np.searchsorted(self.cause, [cause, cause + 1]))]


def read_exposures(data: Dataset, source: Exposures, people: People) -> Exposed:
    row_flow = RowFlow(data, source.restricted)
    person = people.of_rows(source.id, row_flow)
    row_flow.set_aside(person >= people.survivors, "Of a control", fault=False)
    in_time, conceived, entry = np.ones(len(data)), people.conceived[person], people.entry[person]
    if source.date:
        first, last = read_periods(data, source.date, "date")
        row_flow.set_aside(last < conceived, "Dated before birth", column=source.date)
        dated = ~np.isnan(first) & ~said_unknown(data, source.date)
        in_time[dated] = by_entry(first, last, entry)[dated]
    row_flow.set_aside(in_time == 0, "Dated after entry", fault=False)
    if source.name:
        labels = data.column(source.name, "name").as_type("text").labels()
        row_flow.set_aside(labels.codes < 0, "No exposure named", fault=False)
        names, rows = list(labels.categories), np.flatnonzero(row_flow.used)
        cause, had = labels.codes[rows].astype(np.int64), in_time[rows]
    else:
        names = list(dict.fromkeys(data.find(name, "each") for name in source.each))
        having = []
        for name in names:
            said = read_answers(data, name, source, conceived, entry, row_flow.used)
            own = np.flatnonzero((said != 0) & row_flow.used)
            having.append((own, said[own]))
        rows, had = map(np.concatenate, zip(*having, strict=True))
        cause, had = np.repeat(np.arange(len(names)), [len(own) for own, _ in having]), had * in_time[rows]
    row_flow.set_aside(np.isnan(in_time), "Its date is unreadable, or too vague")
    pairs = cause * len(people) + person[rows]
    unsure = np.unique(np.setdiff1d(pairs[np.isnan(had)], pairs[had == 1]) % len(people))
    rows, cause = rows[had == 1], cause[had == 1]
    row_flow.require_some("a survivor an exposure by the time of entry")
    present = sorted(np.unique(cause), key=lambda own: (names[own].casefold(), names[own]))
    if not 0 < len(present) <= MOST_CAUSES:
        problem = f"The survivors have {len(present):,} different exposures; from 1 to {MOST_CAUSES:,} can be searched."
        raise InputError(problem, "exposures.name" if source.name else "exposures.each")
    rank = np.zeros(len(names), np.int64)
    rank[present] = np.arange(len(present))
    cause, person = np.divmod(np.unique(rank[cause] * len(people) + person[rows]), len(people))
    return Exposed(tuple(names[own] for own in present), person, cause, row_flow, unsure)
