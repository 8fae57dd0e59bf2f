"""Cohorts that are filtered from one file count the same people, so their counts can be subtracted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from obverse.engine.analyses.surveillance.inputs.patients import NO_FOLLOW_UP, NONE, FollowUp
from obverse.engine.results.flow import FlowRow
from obverse.engine.results.result import Ledger
from obverse.engine.tables.dataset import Dataset


@dataclass(frozen=True)
class Reading:
    """One use of a file, with the ledger's entries for its patients."""

    name: tuple[str, str]
    """Its cohort and use."""
    patients: FollowUp
    flow: Sequence[FlowRow]
    deaths: int
    survivors: int
    recurrences: int | None


def tie_shared_files(ledger: Ledger, readings: Sequence[Reading]) -> list[Reading]:
    """Returns those that overlap a smaller one. Their totals are tied, but their events over time must stay behind."""
    by_file, wider = defaultdict(list), []
    for reading in readings:
        if (data := reading.patients.data) is not None and reading.patients.restricted:
            by_file[tuple(file.sha256 for file in data.inputs), reading.flow[0].rows].append(reading)
    for sharing in (sharing for sharing in by_file.values() if len(sharing) > 1):
        _tie(ledger, sharing)
        by_size = sorted(((set(_rows(one.patients.data)), one) for one in sharing), key=lambda pair: len(pair[0]))
        wider += [one for (ours, _), (theirs, one) in combinations(by_size, 2) if ours & theirs and ours != theirs]
    return wider


def _tie(ledger: Ledger, readings: list[Reading]) -> None:
    """Rows that every reading treats alike make one piece, and each count is a sum of pieces."""
    members: dict[int, pd.Index] = {}
    for reading in readings:
        patients = reading.patients
        used = _rows(patients.data)
        members[reading.deaths], members[reading.survivors] = used[patients.died], used[~patients.died]
        if reading.recurrences is not None:
            members[reading.recurrences] = used[patients.kind != NONE]
        for step in reading.flow:
            if step.step == NO_FOLLOW_UP:
                members[step.counts[0]] = _rows(patients.filtered).difference(used)
    belongs = pd.concat({entry: pd.Series(True, rows) for entry, rows in members.items()}, axis=1).notna()
    kinds, sizes = np.unique(belongs.to_numpy(), axis=0, return_counts=True)
    pieces = np.array([ledger.enter(size, True) for size in sizes])
    for entry, inside in zip(members, kinds.T, strict=True):
        if inside.any():
            ledger.equate(entry, pieces[inside].tolist())
    first, *others = (reading.flow[0].counts[0] for reading in readings)
    ledger.within(first, pieces.tolist())
    for other in others:
        ledger.equate(first, (other,))


def _rows(data: Dataset | None) -> pd.Index:
    assert data is not None
    origin = data.column(data.columns[0]).origin
    rows: pd.Index = pd.Index(origin.file.astype(np.int64) << 32 | origin.row)
    return rows
