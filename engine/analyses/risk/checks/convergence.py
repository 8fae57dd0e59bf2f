"""Whether the chains agree about every reported share, and their traces."""

from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.estimates import label_columns
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Check, Column, Kind, Table
from obverse.engine.results.statements import Statement
from obverse.engine.results.summaries import Part
from obverse.engine.stats.bart.problem import ESS_NEEDED, RHAT_LIMIT, Posterior

TRACED_STRATA = 4
TRACE_POINTS = 300


def least_ess(posterior: Posterior) -> float:
    return float(np.minimum(posterior.ess_bulk, posterior.ess_tail).min())


def check_convergence(prepared: Prepared, posterior: Posterior, counts: RiskCounts) -> Part:
    reported, whole = prepared.shares.stratum, posterior
    own = slice(len(reported))  # a profile's shares follow the strata's
    diagnosis = {name: getattr(whole, name)[own] for name in ("rhat", "ess_bulk", "ess_tail")}
    posterior = replace(whole, shares=whole.shares[:, :, own], **diagnosis)
    frame = prepared.strata.frame.iloc[reported].reset_index(drop=True)
    frame = frame.assign(rhat=posterior.rhat, ess_bulk=posterior.ess_bulk.round(), ess_tail=posterior.ess_tail.round())
    titles = {"rhat": "R-hat", "ess_bulk": "Bulk ESS", "ess_tail": "Tail ESS"}
    columns = (*label_columns(prepared.strata), *(Column(name, title, Kind.PUBLIC) for name, title in titles.items()))
    chart = Chart(
        "trace",
        "Traces of the strata with the highest R-hat",
        "trace",
        Axis("draw", "Draw"),
        Axis("exposed_share", "Exposed share of cases (%)", scale=100, from_zero=False),
        "line",
        group="Checks",
        series="chain",
        panels=("stratum",),
        own_axes=True,
        caption="Chains that have converged overlap and show no drift.",
    )
    tables = Table("convergence", "Convergence", frame, columns), _trace(prepared, posterior, counts)
    return Part(tables, [chart], checks=[_check(prepared, whole)])


def _trace(prepared: Prepared, posterior: Posterior, counts: RiskCounts) -> Table:
    chains, draws, _ = posterior.shares.shape
    worst = np.argsort(-posterior.rhat, kind="stable")[:TRACED_STRATA]
    shown = np.arange(0, draws, -(-draws // TRACE_POINTS))
    target, chain, draw = (grid.ravel() for grid in np.meshgrid(worst, np.arange(chains), shown, indexing="ij"))
    stratum = prepared.shares.stratum[target]
    labels = np.array(prepared.strata.labels)[stratum]
    frame = pd.DataFrame(
        {
            "stratum": pd.Categorical(labels, pd.unique(labels)),
            "chain": pd.Categorical.from_codes(chain, pd.Index([f"Chain {index + 1}" for index in range(chains)])),
            "draw": draw + 1,
            "exposed_share": posterior.shares[chain, draw, target],
        }
    )
    columns = (
        *(Column(name, name.capitalize(), Kind.LABEL) for name in ("stratum", "chain", "draw")),
        Column("exposed_share", "Exposed share", Kind.POOLED, [counts.share(index) for index in stratum], percent=True),
    )
    return Table("trace", "Traces", frame, columns, plot_only=True)


def _check(prepared: Prepared, posterior: Posterior) -> Check:
    run = f"{posterior.shares.shape[0]} chains of {posterior.sweeps:,} sweeps"
    rhat, ess = posterior.rhat.max(), least_ess(posterior)
    found = f"the highest R-hat is {rhat:.3f} and the lowest effective sample size {ess:,.0f}"
    if posterior.converged:
        return Check("Convergence", "pass", Statement.public(f"Converged after {run}: {found}."), "trace")
    remedy = (
        "Raise model.max_sweeps to continue."
        if prepared.settings.model.sampler == "gibbs"
        else "pymc-bart runs for a fixed length; use the Gibbs sampler for numbers to publish."
    )
    text = f"Not converged after {run}: {found}, where {RHAT_LIMIT} and {ESS_NEEDED} are needed. {remedy}"
    return Check("Convergence", "fail", Statement.public(text), "trace")
