"""The study's scenarios: by stratum and in total, and year by year over a projected population."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.exposure import ALL, Key
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.inputs.scenarios import PlacedMove, Projected, read_projection, read_scenarios
from obverse.engine.analyses.risk.model.estimates import Estimates, estimates_table, for_the_report
from obverse.engine.analyses.risk.model.questions.scenarios import IMPACT, PREVENTED, Scenarios
from obverse.engine.analyses.risk.model.questions.sums import Sum, derived, summarised
from obverse.engine.analyses.risk.model.units import percent_with_limits
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.phrases import Label
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.stacking import stacked_tables
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import LIMITS, Part

_SCENARIO = Column("scenario", "Scenario", Kind.LABEL)
_CAUSAL = "This assumes that the exposure is a cause."


def scenarios_part(scenarios: Scenarios) -> Part:
    """A scenario for a birth cohort needs years, and so is only projected."""
    prepared, level = scenarios.prepared, scenarios.prepared.settings.level
    stated, frame = read_scenarios(prepared), prepared.strata.frame.astype(str)
    labels = pd.concat([frame, pd.DataFrame([dict.fromkeys(frame, ALL)])])
    tables, findings = dict[str, Table](), []
    for name, moves in stated.items():
        if not any(move.born for move in moves):
            found = summarised([*scenarios.by_stratum(moves), scenarios.total(moves, prepared.population)], level)
            start = len(tables) * len(labels) * len(found.quantities)
            tables[name] = estimates_table("scenarios", "Scenarios", labels, found, level)
            findings += _finding(name, found, start)
    parts = []
    if tables:
        table = stacked_tables(list(tables.values()), _SCENARIO, list(tables))
        table = for_the_report(table, _CAUSAL, dict.fromkeys(map(str, frame), (ALL,)) if findings else None)
        parts.append(Part([table], [_chart(prepared)] if findings else [], findings))
    if stated and (people := read_projection(prepared)) is not None:
        parts.append(_projected(scenarios, stated, people))
    return Part.join(parts)


def _finding(name: str, found: Estimates, start: int) -> list[Statement]:
    total = found[PREVENTED]
    if not np.isfinite(total.limits[-1]).all():
        return []
    number, share = (start + found.row(len(total.limits) - 1, key) for key in (PREVENTED, IMPACT))
    statement = Statement.of(
        "If the association is causal, '{name}' would prevent {number} of the cases that the incidence table counts in "
        "the strata: {share}.{more}{note}",
        name=Label(name),
        number=Cell("scenarios", number, LIMITS, "{:,.0f} ({:,.0f} to {:,.0f})".format),
        share=Cell("scenarios", share, LIMITS, percent_with_limits),
        more=" A negative number means more cases." if total.limits[-1, 1] < 0 else "",
        note=f" The total {total.notes[-1]}." if total.notes[-1] else "",
    )
    return [statement]


def _chart(prepared: Prepared) -> Chart:
    return Chart(
        "scenarios",
        f"Cases of {prepared.settings.disease} that each scenario would prevent",
        "scenarios",
        Axis("scenario", ""),
        Axis("median", "Cases prevented (%)", 100),
        "interval",
        lower="lower",
        upper="upper",
        where={"quantity": (IMPACT,), **{one.name: (ALL,) for one in prepared.strata.by}},
        marked="marked",
        horizontal=True,
        reference=0.0,
        caption=f"Medians, with {prepared.settings.level * 100:g}% credible intervals. {_CAUSAL}",
    )


def _projected(scenarios: Scenarios, stated: Mapping[str, Sequence[PlacedMove]], people: Projected) -> Part:
    prepared, level, years = scenarios.prepared, scenarios.prepared.settings.level, np.unique(people.year)
    born, tables = people.year - people.age, []

    def counted(rows: np.ndarray) -> np.ndarray:
        return np.bincount(people.stratum[rows], people.people[rows], len(prepared.strata))

    for moves in stated.values():
        cohorts = [(move.born.lower <= born) & (born < move.born.upper) if move.born else True for move in moves]
        rows: list[dict[Key, Sum]] = []
        for own in (people.year == year for year in years):
            rows.append(scenarios.total(moves, counted(own), [counted(own & cohort) for cohort in cohorts]))
            if np.all(np.diff(years) == 1):
                earlier = [row["cases_prevented_so_far"] for row in rows[-2:-1]]
                rows[-1]["cases_prevented_so_far"] = derived(
                    lambda *each: np.sum(each, axis=0), *earlier, rows[-1][PREVENTED]
                )
        tables.append(
            estimates_table(
                "projected", "Scenarios year by year", pd.DataFrame({"year": years}), summarised(rows, level), level
            )
        )
    chart = replace(
        _chart(prepared),
        name="projected",
        title=f"Cases of {prepared.settings.disease} prevented in each year",
        table="projected",
        x=Axis("year", "Year"),
        y=Axis("median", "Cases prevented"),
        mark="band",
        where={"quantity": (PREVENTED,)},
        series="scenario",
        horizontal=False,
        caption=f"Medians, with {level * 100:g}% credible bands, at constant risks. {_CAUSAL}",
    )
    return Part([replace(stacked_tables(tables, _SCENARIO, list(stated)), caption=_CAUSAL)], [chart])
