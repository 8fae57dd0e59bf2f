"""This analysis beside others of the same data: the published method, pymc-bart, and no correction."""

from dataclasses import replace

import pandas as pd

from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.calculator import ANSWERED
from obverse.engine.analyses.risk.model.estimates import Estimates, estimates_table
from obverse.engine.analyses.risk.outputs.charts import strata_chart
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part

OURS = "This analysis"


def comparison_part(prepared: Prepared, ours: Estimates, others: dict[str, Estimates]) -> Part:
    if not others:
        return Part()
    variants = {OURS: Estimates({name: ours[name] for name in ANSWERED}, ours.dropped), **others}
    tables = [estimates_table("", "", prepared.strata.frame, one, prepared.settings.level) for one in variants.values()]
    frame = pd.concat(
        [one.frame.assign(analysis=name) for name, one in zip(variants, tables, strict=True)], ignore_index=True
    )
    frame["analysis"] = pd.Categorical(frame["analysis"], list(variants))
    columns = [
        Column("analysis", "Analysis", Kind.LABEL),
        *map(Column.stack, zip(*(one.columns for one in tables), strict=True)),
    ]
    main = strata_chart(prepared)
    chart = replace(
        main,
        name="comparison",
        title="Risk in the exposed, analysed in other ways",
        table="comparison",
        x=replace(main.x, positions=None),
        y=replace(main.y, log=True),
        mark="interval",
        group="Sensitivity",
        where={"quantity": ("risk_exposed",)},
        series="analysis",
        panels=(*main.panels, *filter(None, [main.series])),
        panel_rows=None,
        details=("note",),
        caption=main.caption.replace("Bands", "Whiskers"),
    )
    return Part([Table("comparison", "Other analyses", frame, tuple(columns))], [chart])
