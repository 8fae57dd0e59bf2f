"""What each source holds for each stratum, before any model."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.exposure import ALL
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.inputs.prevalence import PrevalenceEstimates
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.estimates import LEVEL, label_columns
from obverse.engine.results.ledger import Counts, Ledger
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.stacking import stacked_tables


def source_tables(prepared: Prepared, counts: RiskCounts) -> tuple[Table, ...]:
    strata, groups = len(prepared.strata), len(prepared.cases.groups)
    cases, names = partial(_cases, prepared, counts), prepared.exposure.levels
    by_level: list[list[Table]] = [
        [
            cases("case_counts", "Cases by stratum", range(strata), level),
            cases("cases_outside", "Cases outside every stratum", range(strata, groups), level),
            _prevalence(
                prepared, counts, own, counts.against_the_rest(level) if prepared.direct else counts.prevalence
            ),
        ]
        for level, own in (enumerate(prepared.direct) if prepared.direct else [(1, prepared.prevalence)])
    ]
    inside, outside, prevalence = (
        stacked_tables(each, Column(LEVEL, "Exposure", Kind.LABEL), names, len(prepared.strata.by))
        if prepared.direct
        else each[0]
        for each in zip(*by_level, strict=True)
    )
    tables = [inside, _incidence(prepared, counts), prevalence, outside]
    return tuple(table for table in tables if len(table.frame))


def _cases(prepared: Prepared, counts: RiskCounts, name: str, title: str, groups: range, level: int) -> Table:
    frame = prepared.cases.groups.iloc[groups.start : groups.stop] if groups.start else prepared.own_rows("cases")
    own = [counts.groups[row] for row in frame.index]
    frame = frame.assign(**dict.fromkeys(prepared.settings.lacking("cases"), ALL)).reset_index(drop=True)
    # A stratum's counts go together: a share of its size is a count, and which level is withheld says who is in it.
    entries: dict[str, list[Counts]] = {
        "cases": [(one.cases, *one.levels) for one in own],
        "tested": [(one.tested.both, *one.levels) for one in own],
        "level_cases" if prepared.exposure.named else "exposed": [(one.levels[level], *one.levels) for one in own],
    }
    frame = frame.assign(**{key: [counts.ledger.values[row[0]] for row in rows] for key, rows in entries.items()})
    # Strata are named by the incidence table. Other groups are named only by their own cases.
    naming = [(one.cases,) for one in own] if groups.start else None
    columns = (
        *(Column(one.name, one.name, Kind.LABEL, naming) for one in prepared.strata.by),
        *(
            Column(key, key.replace("level_cases", "at this level").capitalize(), Kind.COUNT, rows)
            for key, rows in entries.items()
        ),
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
    return _own_rows(prepared, Table("incidence", "Incidence", frame, tuple(columns)))


def _prevalence(prepared: Prepared, counts: RiskCounts, survey: PrevalenceEstimates, entries: list[Counts]) -> Table:
    evidence = survey.evidence
    frame = prepared.strata.frame.assign(
        tested=_whole_if_possible(_recorded(evidence.size, entries, 2, counts.ledger)),
        positive=_whole_if_possible(_recorded(evidence.count, entries, 0, counts.ledger)),
        estimate=evidence.estimate,
        se=survey.se,
    )
    columns = (
        *label_columns(prepared.strata),
        Column("tested", "Tested", Kind.COUNT, entries),
        Column("positive", "Positive", Kind.COUNT, [own[:1] for own in entries]),
        *_estimate_columns("Prevalence", entries, percent=True),
    )
    lag = prepared.settings.lag
    caption = f"Each stratum's is that of respondents {lag} years younger." if lag else ""
    return _own_rows(prepared, Table("prevalence", "Prevalence", frame, columns, caption=caption))


def _own_rows(prepared: Prepared, table: Table) -> Table:
    """A source that lacks a stratifier has one row for all its levels."""
    labels = prepared.own_rows(table.name)
    frame = table.frame.loc[labels.index].assign(**{str(name): labels[name] for name in labels}).reset_index(drop=True)
    columns = (replace(one, counts=one.counts and [one.counts[row] for row in labels.index]) for one in table.columns)
    return replace(table, frame=frame, columns=tuple(columns))


def _estimate_columns(title: str, entries: list[Counts], percent: bool) -> list[Column]:
    return [
        Column("estimate", title, Kind.RATIO, entries, percent=percent),
        Column("se", "Standard error", Kind.RATIO, entries, percent=percent),
    ]
