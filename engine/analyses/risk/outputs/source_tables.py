"""What each source holds for each stratum, before any model."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.estimates import label_columns
from obverse.engine.results.result import Column, Counts, Kind, Table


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
    entries = {
        "cases": [counts.cases[group] for group in groups],
        "tested": [counts.tested[group].both for group in groups],
        "exposed": [counts.tested[group].yes for group in groups],
    }
    frame = prepared.cases.groups.iloc[groups.start : groups.stop].reset_index(drop=True)
    frame = frame.assign(**{key: [counts.ledger.values[entry] for entry in own] for key, own in entries.items()})
    # Strata are named by the incidence table. Other groups are named only by their own cases.
    naming = [(entry,) for entry in entries["cases"]] if groups.start else None
    columns = (
        *(Column(one.name, one.name, Kind.LABEL, naming) for one in prepared.strata.by),
        *(Column(key, key.capitalize(), Kind.COUNT, [(entry,) for entry in own]) for key, own in entries.items()),
    )
    return Table(name, title, frame, columns)


def _whole_if_possible(values: np.ndarray) -> "pd.arrays.IntegerArray | np.ndarray":
    return pd.array(values, dtype="Int64") if np.all(np.nan_to_num(values) % 1 == 0) else values


def _incidence(prepared: Prepared, counts: RiskCounts) -> Table:
    evidence, entries = prepared.incidence, counts.incidence
    frame = prepared.strata.frame.copy()
    columns = list(label_columns(prepared.strata))
    if prepared.settings.incidence.count:
        size, title = ("person_years", "Person-years") if evidence.yearly else ("people", "People")
        frame["cases"], frame[size] = _whole_if_possible(evidence.count), _whole_if_possible(evidence.size)
        columns += [
            Column("cases", "Cases", Kind.COUNT, [own[:1] for own in entries]),
            Column(size, title, Kind.COUNT, [own[2:] for own in entries]),
        ]
    frame["estimate"], frame["se"] = evidence.estimate, evidence.se
    columns += _estimate_columns(
        "Yearly rate" if evidence.yearly else "Proportion", entries, percent=not evidence.yearly
    )
    return Table("incidence", "Incidence", frame, tuple(columns))


def _prevalence(prepared: Prepared, counts: RiskCounts) -> Table:
    evidence, entries = prepared.prevalence.evidence, counts.prevalence
    frame = prepared.strata.frame.assign(
        tested=_whole_if_possible(evidence.size),
        positive=_whole_if_possible(evidence.count),
        estimate=evidence.estimate,
        se=prepared.prevalence.se,
    )
    columns = (
        *label_columns(prepared.strata),
        Column("tested", "Tested", Kind.COUNT, [own[2:] for own in entries]),
        Column("positive", "Positive", Kind.COUNT, [own[:1] for own in entries]),
        *_estimate_columns("Prevalence", entries, percent=True),
    )
    return Table("prevalence", "Prevalence", frame, columns)


def _estimate_columns(title: str, entries: list[Counts], percent: bool) -> list[Column]:
    return [
        Column("estimate", title, Kind.DERIVED, entries, percent=percent),
        Column("se", "Standard error", Kind.DERIVED, entries, percent=percent),
    ]
