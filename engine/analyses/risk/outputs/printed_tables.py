"""The tables that a paper prints: the sample by exposure, and the risks with their intervals."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.exposure import ALL, Exposure
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.estimates import LEVEL, Estimate, Estimates, label_columns
from obverse.engine.analyses.risk.model.inversion import TITLES
from obverse.engine.analyses.risk.model.level_counts import CaseLevel
from obverse.engine.analyses.risk.model.questions.calculator import ANSWERED
from obverse.engine.analyses.risk.model.units import risk_unit
from obverse.engine.base.wording import figure
from obverse.engine.results.ledger import Counts
from obverse.engine.results.result import Column, Kind, Table


def sample_table(levels: list[CaseLevel], values: list[int], exposure: Exposure) -> Table:
    """`values` are the ledger's."""
    levels = [one for one in levels if values[one.counts.cases]]
    if exposure.named:
        return _sample_by_level(levels, values, exposure)
    entries = {
        "cases": [one.counts.cases for one in levels],
        "exposed": [one.counts.tested.yes for one in levels],
        "unexposed": [one.counts.tested.no for one in levels],
        "unknown": [one.counts.unknown for one in levels],
    }
    frame = pd.DataFrame({"covariate": [one.covariate for one in levels], "level": [one.label for one in levels]})
    frame = frame.assign(**{name: [values[entry] for entry in own] for name, own in entries.items()})
    frame["exposed_share"] = frame["exposed"] / (frame["exposed"] + frame["unexposed"])
    columns = (
        Column("covariate", "Covariate", Kind.LABEL),
        Column("level", "Level", Kind.LABEL, [(one.counts.cases,) for one in levels]),
        *(Column(name, name.capitalize(), Kind.COUNT, _together(own, levels)) for name, own in entries.items()),
        Column(
            "exposed_share",
            "Exposed, of tested",
            Kind.RATIO,
            [one.counts.tested.entries for one in levels],
            percent=True,
        ),
    )
    return Table("sample", "The cases by exposure", frame, columns, in_report=True)


def _together(entries: list[int], levels: list[CaseLevel]) -> list[Counts]:
    """Which level of the exposure is withheld would say who is in it."""
    return [
        (entry, *one.counts.levels) if entry in one.counts.levels else (entry,)
        for entry, one in zip(entries, levels, strict=True)
    ]


def _sample_by_level(levels: list[CaseLevel], values: list[int], exposure: Exposure) -> Table:
    """The columns are numbered, since a level may have any name."""
    entries = {"cases": [one.counts.cases for one in levels]}
    entries |= {
        f"level_{level + 1}": [one.counts.levels[level] for one in levels] for level in range(len(exposure.levels))
    }
    entries["unknown"] = [one.counts.unknown for one in levels]
    frame = pd.DataFrame({"covariate": [one.covariate for one in levels], "level": [one.label for one in levels]})
    frame = frame.assign(**{name: [values[entry] for entry in own] for name, own in entries.items()})
    titles = zip(entries.items(), ("Cases", *exposure.levels, "Unknown"), strict=True)
    columns = (
        Column("covariate", "Covariate", Kind.LABEL),
        Column("level", "Level", Kind.LABEL, [(one.counts.cases,) for one in levels]),
        *(Column(name, title, Kind.COUNT, _together(own, levels)) for (name, own), title in titles),
    )
    return Table("sample", "The cases by exposure", frame, columns, in_report=True)


def sources_table(prepared: Prepared, counts: RiskCounts) -> list[Table]:
    """A paper's Table 1: the cases and the survey side by side, by level of each stratifier and of the exposure."""
    settings, ledger, frame = prepared.settings, counts.ledger, prepared.strata.frame
    surveyed = np.array([bool(own) for own in counts.respondents])
    if not (settings.prevalence.exposure or settings.prevalence.positive) or not surveyed.any():
        return []
    groups = [(ALL, ALL, surveyed)] + [
        (one.name, level, own)
        for one in prepared.strata.by
        if one.name not in settings.lacking("cases") + settings.lacking("prevalence")
        for level in one.levels
        if (own := surveyed & (frame[one.name] == level).to_numpy()).any()
    ]
    levels = range(len(prepared.exposure.levels))
    labels = [(name, label, prepared.exposure.levels[level]) for name, label, _ in groups for level in levels]
    table = pd.DataFrame(labels, columns=["stratifier", "level", LEVEL])
    columns = [
        Column(str(name), title, Kind.LABEL) for name, title in zip(table, ("By", "Level", "Exposure"), strict=True)
    ]
    for name, entries in (("cases", [one.levels for one in counts.groups]), ("respondents", counts.respondents)):
        sums = [
            [ledger.total(list(dict.fromkeys(entries[row][level] for row in np.flatnonzero(own)))) for level in levels]
            for _, _, own in groups
        ]
        people, behind = np.take(ledger.values, sums), [(own[level], *own) for own in sums for level in levels]
        table[name], table[f"{name}_share"] = (
            people.ravel(),
            (people / people.sum(axis=1, keepdims=True).clip(1)).ravel(),
        )
        columns += [
            Column(name, name.capitalize(), Kind.COUNT, behind),
            Column(f"{name}_share", "Share", Kind.RATIO, behind, percent=True),
        ]
    caption = "People of known exposure, in the strata that the survey covers. The shares are unweighted."
    return [Table("table_1", "The cases and the survey", table, tuple(columns), in_report=True, caption=caption)]


def findings_table(prepared: Prepared, estimates: Estimates) -> Table:
    """Named levels each get a row in every stratum."""
    unit, exposure = risk_unit(prepared.incidence), prepared.exposure
    frame, columns = prepared.strata.frame.copy(), list(label_columns(prepared.strata))
    printed = {str(key): [estimates[key]] for key in exposure.keys(*ANSWERED)}
    if exposure.named:
        frame = frame.iloc[np.repeat(frame.index, len(exposure.levels))].reset_index(drop=True)
        frame[LEVEL] = pd.Categorical(exposure.levels * len(prepared.strata), exposure.levels)
        columns.append(Column(LEVEL, "Exposure", Kind.LABEL))
        printed = {name: [estimates[level, name] for level in exposure.levels] for name in ANSWERED}
    for name, each in printed.items():
        is_ratio = name == "relative_risk"
        cells = [_cells(one, (lambda value: figure(value, 2)) if is_ratio else unit.number) for one in each]
        if is_ratio and exposure.named:
            cells[0] = ["1 (reference)"] * len(cells[0])
        frame[name] = [cell for row in zip(*cells, strict=True) for cell in row]
        counts = [own for row in zip(*(one.counts for one in each), strict=True) for own in row]
        columns.append(Column(name, TITLES[name] + ("" if is_ratio else f" ({unit.axis})"), Kind.POOLED, counts))
    caption = f"Medians, with {prepared.settings.level * 100:g}% credible intervals."
    if any(one.marked.any() for each in printed.values() for one in each):
        caption += " † Thin or partial evidence; the table of all estimates, risk.csv, says why."
    return Table("findings", "Risks by stratum", frame, tuple(columns), in_report=True, caption=caption)


def _cells(found: Estimate, number: Callable[[float], str]) -> list[str]:
    numbers = [list(map(number, limits)) for limits in found.limits]
    return [
        (_printed(*three) or "no estimate") + (" †" if marked and any(three) else "")
        for three, marked in zip(numbers, found.marked, strict=True)
    ]


def _printed(median: str, lower: str, upper: str) -> str:
    if median:
        return f"{median} ({lower} to {upper})"
    if lower:
        return f"at least {lower}"
    return f"at most {upper}" if upper else ""
