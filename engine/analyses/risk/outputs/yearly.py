"""Smoothed sources and risks year by year, with each stratum's own estimate drawn over them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.estimates import Estimates, estimate, estimates_table
from obverse.engine.analyses.risk.model.inversion import INCIDENCE, PREVALENCE
from obverse.engine.analyses.risk.model.questions.calculator import Calculator, Question
from obverse.engine.analyses.risk.model.units import risk_unit
from obverse.engine.analyses.risk.outputs.charts import strata_chart
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.summaries import Part

BY_YEAR = (INCIDENCE, PREVALENCE, "risk", "relative_risk")


def smoothed_part(prepared: Prepared, calculator: Calculator | None, raw: Estimates, counts: RiskCounts) -> Part:
    """`raw` are the estimates without smoothing."""
    level, unit, main = prepared.settings.level, risk_unit(prepared.incidence), strata_chart(prepared)
    tables = [estimates_table("unsmoothed", "Estimates without smoothing", prepared.strata.frame, raw, level)]
    points = replace(main, table="unsmoothed", mark="interval", details=("note",))
    curves = main
    if prepared.age is not None and calculator is not None and (questions := _questions(calculator)):
        labels = prepared.strata.frame.iloc[[question.stratum for question in questions]].reset_index(drop=True)
        labels[prepared.age.name] = pd.Series([question.year for question in questions])
        found = estimate(prepared, calculator.draws(questions, keep=True), BY_YEAR)
        table = estimates_table("risk_by_year", "Estimates by year of age", labels, found, level)
        # Where the years begin and end would tell the youngest and oldest case's age.
        ages = prepared.cases.table.numbers[prepared.age.name]
        years = labels[prepared.age.name]
        beyond = {year: min(np.sum(ages < year + 1), np.sum(ages >= year)) for year in years.unique()}
        guards = [(counts.people.at_least(beyond[year]),) for year in years for _ in found.quantities]
        columns = (replace(one, counts=guards) if one.name == prepared.age.name else one for one in table.columns)
        tables.append(replace(table, columns=tuple(columns)))
        # A band's point stands at its middle, so a completed year does too.
        curves = replace(main, table=table.name, x=Axis(main.x.column, main.x.title), mark="line", details=("note",))
        points = replace(
            points, x=replace(points.x, positions={key: at - 0.5 for key, at in (main.x.positions or {}).items()})
        )
    caption = f"{main.caption} Lines and bands are smoothed; points and whiskers are each stratum's own."

    def chart(name: str, title: str, y: Axis, quantities: tuple[str, ...]) -> Chart:
        series = None if quantities == (INCIDENCE,) and named else main.series
        own = {
            "y": y,
            "series": series,
            "where": {"quantity": quantities},
            "panel_rows": "quantity" if len(quantities) > 1 else None,
        }
        overlay = replace(points, **own)  # type: ignore[arg-type]
        return replace(curves, name=name, title=title, caption=caption, overlays=(overlay,), **own)  # type: ignore[arg-type]

    settings, named = prepared.settings, prepared.exposure.named
    charts = [
        chart("smooth_risk", f"Smoothed risk of {settings.disease}", main.y, main.where["quantity"]),
        chart(
            "smooth_incidence",
            "Smoothed incidence",
            Axis("median", f"Incidence ({unit.axis})", unit.scale),
            (INCIDENCE,),
        ),
        chart("smooth_prevalence", "Smoothed prevalence", Axis("median", "Prevalence (%)", 100), (PREVALENCE,)),
    ]
    return Part(tables, charts)


def _questions(calculator: Calculator) -> list[Question]:
    """Every year that the cases, the incidence and the survey all reach."""
    prepared, smoothed = calculator.prepared, calculator.smoothed
    assert prepared.age is not None and smoothed is not None
    index = prepared.cases.table.index(prepared.age.name)
    age = prepared.covariates[index]
    if index in prepared.fixed:
        return []
    questions = [
        Question(int(stratum), ((index, int(age.bin(year))),), year)
        for stratum in prepared.shares.stratum
        for year in range(int(np.floor(age.span[0])), int(age.span[1]) + 1)
        if smoothed.covers(prepared.rows[stratum], year)
    ]
    return sorted(questions, key=lambda question: (smoothed.group[prepared.rows[question.stratum]], question.year))
