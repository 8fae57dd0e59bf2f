"""This analysis beside others of the same data: the published method, pymc-bart, and no correction."""

from dataclasses import replace

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.estimates import Estimates, estimates_table
from obverse.engine.analyses.risk.model.questions.calculator import ANSWERED
from obverse.engine.analyses.risk.outputs.charts import strata_chart
from obverse.engine.results.result import Column, Kind
from obverse.engine.results.stacking import stacked_tables
from obverse.engine.results.summaries import Part

OURS = "This analysis"


def comparison_part(prepared: Prepared, ours: Estimates, others: dict[str, Estimates]) -> Part:
    if not others:
        return Part()
    variants = {OURS: ours.only(prepared.exposure.keys(*ANSWERED)), **others}
    frame, level = prepared.strata.frame, prepared.settings.level
    tables = [estimates_table("comparison", "Other analyses", frame, one, level) for one in variants.values()]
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
    return Part([stacked_tables(tables, Column("analysis", "Analysis", Kind.LABEL), list(variants))], [chart])
