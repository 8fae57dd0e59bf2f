"""Where the uncertainty comes from: the sources are independent, so the variance of log risk is the sum of theirs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.draws import SourceDraws
from obverse.engine.analyses.risk.model.estimates import RISKS, Estimates, label_columns
from obverse.engine.analyses.risk.model.inversion import INCIDENCE, PREVALENCE, SHARE
from obverse.engine.analyses.risk.outputs.charts import strata_chart
from obverse.engine.analyses.risk.outputs.sentences import by_evidence, described
from obverse.engine.results.chart import Axis
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import Part

NAMES = {SHARE: "Cases", INCIDENCE: "Incidence", PREVALENCE: "Prevalence"}


def uncertainty_part(prepared: Prepared, sources: SourceDraws, estimates: Estimates) -> Part:
    """Split the posterior variance of each log risk among the three sources.

    For the exposed, the parts are the variances of log s, log r and log q; for the unexposed, those of log(1 − s), log
    r and log(1 − q).

    Parameters
    ----------
    prepared : Prepared
        The matched sources.
    sources : SourceDraws
        The draws that were inverted, of shape (strata, draws).
    estimates : Estimates
        From those draws. The ones that it dropped are left out.

    Returns
    -------
    Part
        The `uncertainty` table, whose shares sum to 1 for each stratum and risk, its figure and a finding.
    """
    strata, values = len(prepared.strata), sources.values
    parts = np.empty((strata, len(RISKS), len(NAMES)))
    for place, risk in enumerate(RISKS):
        used = np.isfinite(estimates[risk].draws)
        for index, source in enumerate(NAMES):
            with np.errstate(divide="ignore", invalid="ignore"):
                logs = np.log(
                    1 - values[source] if risk == "risk_unexposed" and source != INCIDENCE else values[source]
                )
                logs = np.where(used, logs - (np.where(used, logs, 0).sum(axis=1) / used.sum(axis=1))[:, None], 0)
            parts[:, place, index] = np.einsum("ij,ij->i", logs, logs)
    with np.errstate(invalid="ignore"):
        shares = (parts / parts.sum(axis=2, keepdims=True)).round(12)
    stratum, risk_of, source_of = (grid.ravel() for grid in np.indices(shares.shape))
    frame = prepared.strata.frame.iloc[stratum].reset_index(drop=True)
    frame["quantity"] = pd.Categorical.from_codes(risk_of, pd.Index(RISKS))
    frame["arising_from"] = pd.Categorical.from_codes(source_of, pd.Index(NAMES.values()))
    frame["variance_share"] = shares.ravel()
    behind = [estimates[RISKS[risk]].counts[row] for row, risk in zip(stratum, risk_of, strict=True)]
    columns = (
        *label_columns(prepared.strata),
        Column("quantity", "Quantity", Kind.LABEL),
        Column("arising_from", "Source", Kind.LABEL),
        Column("variance_share", "Share of the variance", Kind.POOLED, behind, percent=True),
    )
    main = strata_chart(prepared)
    chart = replace(
        main,
        name="uncertainty",
        title="Where the uncertainty of the risk in the exposed comes from",
        table="uncertainty",
        x=replace(main.x, positions=None),
        y=Axis("variance_share", "Share of the variance of log risk (%)", 100, limits=(0, 100)),
        mark="bar",
        group="Sensitivity",
        lower=None,
        upper=None,
        where={"quantity": RISKS[:1]},
        series="arising_from",
        panels=(*main.panels, *filter(None, [main.series])),
        panel_rows=None,
        marked=None,
        details=(),
        can_log=False,
        caption="A source that was given without an error has no share.",
    )
    findings = []
    quotable = by_evidence(prepared, estimates)
    if quotable:
        row = quotable[0]
        cases, incidence, prevalence = (
            Cell("uncertainty", row * parts[0].size + source, "variance_share", "{:.0%}".format) for source in range(3)
        )
        statement = Statement.of(
            "For {whom}, the uncertainty of the risk in the exposed comes {cases} from the cases, {incidence} from the "
            "incidence, {prevalence} from the prevalence.",
            whom=described(prepared, row),
            cases=cases,
            incidence=incidence,
            prevalence=prevalence,
        )
        findings.append(statement)
    return Part([Table("uncertainty", "Sources of uncertainty", frame, columns)], [chart], findings)
