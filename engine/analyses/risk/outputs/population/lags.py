"""The answer against the lag between exposure and diagnosis."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.estimates import Estimates, estimates_table, for_the_report, per_person
from obverse.engine.analyses.risk.model.questions.sums import Sum, left_out, summarised
from obverse.engine.analyses.risk.outputs.charts import showing, strata_chart
from obverse.engine.analyses.risk.outputs.population.standardisation import Standard, estimated, standardised_risks
from obverse.engine.results.chart import Axis
from obverse.engine.results.result import Check
from obverse.engine.results.statements import Statement
from obverse.engine.results.summaries import Part

type Analysed = tuple[Prepared, Estimates]


def lags_part(own: Analysed, others: Mapping[int, Analysed]) -> Part:
    """Standardised risks at each lag, over the strata that all of them cover, so that only the lag differs.

    Parameters
    ----------
    own : tuple of Prepared and Estimates
        The study itself.
    others : mapping of int to the same
        By lag.

    Returns
    -------
    Part
        The `lags` table and its figure; or a caution, if the lags that the study lists have no stratum in common.
    """
    prepared, level = own[0], own[0].settings.level
    if not others:
        return Part()
    known, size = estimated(*own)
    chosen, common = {prepared.settings.lag: own}, _covered(*own)
    for lag, other in sorted(others.items(), key=lambda pair: abs(pair[0] - prepared.settings.lag)):
        # A lag that nobody asked for must not take away most of the strata.
        if prepared.settings.lags is not None or 2 * len(common & _covered(*other)) >= max(int(known.sum()), 1):
            chosen[lag], common = other, common & _covered(*other)
    if len(chosen) < 2 or not common:
        text = "No other lag covers enough of the same strata to be compared with this one. List closer ones in 'lags'."
        return Part(checks=[Check("Lag", "caution", Statement.public(text))])
    names = sorted(common)
    rows = pd.Index(prepared.strata.labels).get_indexer(pd.Index(names))
    weights = Standard.of(prepared, size).weights(rows)
    omitted = left_out(prepared, np.setdiff1d(np.flatnonzero(known), rows))
    ours, sums = standardised_risks(*own, rows, weights), []
    for _, (at_lag, estimates) in sorted(chosen.items()):
        found = standardised_risks(
            at_lag, estimates, pd.Index(at_lag.strata.labels).get_indexer(pd.Index(names)), weights
        )
        # The respondents of another lag's strata are never shown, and so take no part in what a reader loses.
        sums.append({key: Sum(one.draws, ours[key].counts, one.marks + omitted) for key, one in found.items()})
    table = estimates_table(
        "lags", "Standardised risks by lag", pd.DataFrame({"lag": sorted(chosen)}), summarised(sums, level), level
    )
    main = strata_chart(prepared)
    chart = replace(
        main,
        name="lag",
        title=f"Relative risk of {prepared.settings.disease} against the lag",
        table="lags",
        x=Axis("lag", "Years from exposure to diagnosis"),
        y=Axis("median", "Standardised relative risk", log=True),
        mark="band",
        group="Sensitivity",
        where=showing(prepared, "standardised_relative_risk"),
        series=main.series if prepared.exposure.named else None,
        panels=(),
        panel_rows=None,
        details=("note",),
        marked_as="Thin evidence, or some strata left out",
        reference=1.0,
        caption=f"Medians, with {level * 100:g}% credible bands, over the strata that every lag covers.",
    )
    return Part([for_the_report(table, per_person(prepared))], [chart])


def _covered(prepared: Prepared, estimates: Estimates) -> set[str]:
    return {
        label for label, known in zip(prepared.strata.labels, estimated(prepared, estimates)[0], strict=True) if known
    }
