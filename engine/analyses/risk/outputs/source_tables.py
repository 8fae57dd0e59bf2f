"""What each source holds for each stratum, before any model."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.estimates import label_columns
from obverse.engine.results.ledger import Counts, Ledger
from obverse.engine.results.result import Column, Kind, Table


def source_tables(prepared: Prepared, counts: RiskCounts) -> tuple[Table, ...]:
    strata, groups = len(prepared.strata), len(prepared.cases.groups)
    tables = [
        _cases(prepared, counts, "case_counts", "Cases by stratum", range(strata)),
        _incidence(prepared, counts),
        _prevalence(prepared, counts),
        _cases(prepared, counts, "cases_outside", "Cases outside every stratum", range(strata, groups)),
    ]
    return tuple(table for table in tables if len(table.frame))


def _cases(prepared: Prepared, counts: RiskCounts, name: str, title: str, groups: range) -> Table:
    own = counts.groups[groups.start : groups.stop]
    # A stratum's size goes with its exposed cases, since a share of it is a count.
    entries: dict[str, list[Counts]] = {
        "cases": [(one.cases, *one.tested.entries[:2]) for one in own],
        "tested": [one.tested.entries[::-1] for one in own],
        "exposed": [(one.tested.yes,) for one in own],
    }
    frame = prepared.cases.groups.iloc[groups.start : groups.stop].reset_index(drop=True)
    frame = frame.assign(**{key: [counts.ledger.values[row[0]] for row in rows] for key, rows in entries.items()})
    # Strata are named by the incidence table. Other groups are named only by their own cases.
    naming = [(one.cases,) for one in own] if groups.start else None
    columns = (
        *(Column(one.name, one.name, Kind.LABEL, naming) for one in prepared.strata.by),
        *(Column(key, key.capitalize(), Kind.COUNT, rows) for key, rows in entries.items()),
    )
    return Table(name, title, frame, columns)


def _recorded(values: np.ndarray, entries: list[Counts], place: int, ledger: Ledger) -> np.ndarray:
    """A count's stand-in where it has one, since rounded parts need not add up to their rounded total."""
    own = [counts[min(place, len(counts) - 1)] for counts in entries]
    changed = np.array([ledger.errors(counts).any() for counts in entries]) & np.isfinite(values)
    return np.where(changed, np.take(ledger.values, own), values)


def _whole_if_possible(values: np.ndarray) -> "pd.arrays.IntegerArray | np.ndarray":
    return pd.array(values, dtype="Int64") if np.all(np.nan_to_num(values) % 1 == 0) else values


def _incidence(prepared: Prepared, counts: RiskCounts) -> Table:
    evidence, entries = prepared.incidence, counts.incidence
    frame = prepared.strata.frame.copy()
    columns = list(label_columns(prepared.strata))
    if prepared.settings.incidence.count:
        size, title = ("person_years", "Person-years") if evidence.yearly else ("people", "People")
        people = evidence.size if evidence.yearly else _recorded(evidence.size, entries, 2, counts.ledger)
        frame["cases"] = _whole_if_possible(_recorded(evidence.count, entries, 0, counts.ledger))
        frame[size] = _whole_if_possible(people)
        columns += [
            Column("cases", "Cases", Kind.COUNT, [own[:1] for own in entries]),
            Column(size, title, Kind.AVERAGE if evidence.yearly else Kind.COUNT, entries),
        ]
    frame["estimate"], frame["se"] = evidence.estimate, evidence.se
    columns += _estimate_columns(
        "Yearly rate" if evidence.yearly else "Proportion", entries, percent=not evidence.yearly
    )
    return Table("incidence", "Incidence", frame, tuple(columns))


def _prevalence(prepared: Prepared, counts: RiskCounts) -> Table:
    evidence, entries = prepared.prevalence.evidence, counts.prevalence
    frame = prepared.strata.frame.assign(
        tested=_whole_if_possible(_recorded(evidence.size, entries, 2, counts.ledger)),
        positive=_whole_if_possible(_recorded(evidence.count, entries, 0, counts.ledger)),
        estimate=evidence.estimate,
        se=prepared.prevalence.se,
    )
    columns = (
        *label_columns(prepared.strata),
        Column("tested", "Tested", Kind.COUNT, entries),
        Column("positive", "Positive", Kind.COUNT, [own[:1] for own in entries]),
        *_estimate_columns("Prevalence", entries, percent=True),
    )
    return Table("prevalence", "Prevalence", frame, columns)


def _estimate_columns(title: str, entries: list[Counts], percent: bool) -> list[Column]:
    return [
        Column("estimate", title, Kind.RATIO, entries, percent=percent),
        Column("se", "Standard error", Kind.RATIO, entries, percent=percent),
    ]
