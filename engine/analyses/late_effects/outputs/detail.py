"""One link's rates and figures, whole: for the screen, and not for export."""

from dataclasses import replace

from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.outputs.doses import doses_part
from obverse.engine.analyses.late_effects.outputs.link_curves import curves_part, rates_table
from obverse.engine.analyses.late_effects.outputs.links import Links
from obverse.engine.results.ledger import Ledger
from obverse.engine.results.result import Result
from obverse.engine.results.summaries import Part


def detail(every: Links, row: int) -> Result:
    registry_counts, links = RegistryCounts(every.prepared, Ledger()), [every.all[row]]
    part = Part.join([curves_part(every, links, registry_counts), doses_part(every, links, registry_counts)])
    charts = [replace(chart.layers[-1], panels=(), own_axes=False, overlays=()) for chart in part.charts]
    return Result.of_tables([*part.tables, rates_table(every, links, registry_counts)], charts)
