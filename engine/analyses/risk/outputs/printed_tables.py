"""The tables that a paper prints: the sample by exposure, and the risks with their intervals."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.calculator import ANSWERED
from obverse.engine.analyses.risk.model.estimates import Estimates, label_columns
from obverse.engine.analyses.risk.model.inversion import QUANTITIES
from obverse.engine.analyses.risk.model.level_counts import CaseLevel
from obverse.engine.analyses.risk.model.units import risk_unit
from obverse.engine.base.wording import figure
from obverse.engine.results.result import Column, Kind, Table


def sample_table(levels: list[CaseLevel], values: list[int]) -> Table:
    """`values` are the ledger's."""
    levels = [one for one in levels if values[one.counts.cases]]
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
        *(Column(name, name.capitalize(), Kind.COUNT, [(entry,) for entry in own]) for name, own in entries.items()),
        Column(
            "exposed_share",
            "Exposed, of tested",
            Kind.RATIO,
            [one.counts.tested.entries for one in levels],
            percent=True,
        ),
    )
    return Table("sample", "The cases by exposure", frame, columns, in_report=True)


def findings_table(prepared: Prepared, estimates: Estimates) -> Table:
    unit, titles = risk_unit(prepared.incidence), {one.name: one.title for one in QUANTITIES}
    frame, columns = prepared.strata.frame.copy(), list(label_columns(prepared.strata))
    for name in ANSWERED:
        own, is_ratio = estimates[name], name == "relative_risk"
        numbers = [[figure(value, 2) if is_ratio else unit.number(value) for value in limits] for limits in own.limits]
        frame[name] = [
            (_printed(*three) or "no estimate") + (" †" if marked and any(three) else "")
            for three, marked in zip(numbers, own.marked, strict=True)
        ]
        columns.append(Column(name, titles[name] + ("" if is_ratio else f" ({unit.axis})"), Kind.POOLED, own.counts))
    caption = f"Medians, with {prepared.settings.level * 100:g}% credible intervals."
    if np.any([estimates[name].marked for name in ANSWERED]):
        caption += " † Thin or partial evidence; the table of all estimates, risk.csv, says why."
    return Table("findings", "Risks by stratum", frame, tuple(columns), in_report=True, caption=caption)


def _printed(median: str, lower: str, upper: str) -> str:
    if median:
        return f"{median} ({lower} to {upper})"
    if lower:
        return f"at least {lower}"
    return f"at most {upper}" if upper else ""
