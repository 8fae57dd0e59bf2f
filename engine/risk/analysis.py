"""The steps of the risk analysis: prepare, fit, summarise."""

import numpy as np
import pandas as pd

from obverse.engine.flow import flow_table
from obverse.engine.provenance import describe
from obverse.engine.result import Column, Counts, Kind, Result, Table
from obverse.engine.risk import sentences
from obverse.engine.risk.agreement import check_agreement
from obverse.engine.risk.charts import risk_charts
from obverse.engine.risk.convergence import check_convergence, least_ess
from obverse.engine.risk.counts import RiskCounts
from obverse.engine.risk.discrimination import check_discrimination
from obverse.engine.risk.estimates import estimate
from obverse.engine.risk.fit import Fit, fit, is_fitted
from obverse.engine.risk.prepare import Prepared, prepare
from obverse.engine.risk.settings import MOST_SWEEPS
from obverse.engine.risk.source_tables import source_tables
from obverse.engine.task import Task

__all__ = ["fit", "is_fitted", "prepare", "summarise"]


def summarise(prepared: Prepared, fitted: Fit, task: Task) -> Result:
    task.report("Inverting")
    settings, posterior = prepared.settings, fitted.posterior
    counts = RiskCounts(prepared)
    estimates = estimate(prepared, posterior, counts)
    task.check()
    agreement_table, agreement_chart, agreement = check_agreement(prepared, posterior, counts)
    discrimination = check_discrimination(prepared, fitted.holdout, counts)
    convergence_tables, trace, convergence = check_convergence(prepared, posterior, counts)
    gibbs = settings.model.sampler == "gibbs"
    can_continue = gibbs and not posterior.converged and settings.model.max_sweeps < MOST_SWEEPS
    libraries = ("arviz-stats", "scikit-learn", *(["numba"] if gibbs else ["pymc", "pymc-bart"]))
    return Result(
        title=settings.title or f"Risk of {settings.disease} given {settings.exposure}",
        headline=sentences.headline(prepared, estimates, posterior.converged),
        tables=(
            estimates.table,
            *source_tables(prepared, counts),
            flow_table(counts.flow),
            agreement_table,
            *discrimination.tables,
            *convergence_tables,
            _summary(prepared, fitted, counts, discrimination.counts),
        ),
        charts=(*risk_charts(prepared), agreement_chart, *discrimination.charts, trace),
        checks=(
            agreement,
            convergence,
            discrimination.check,
            sentences.evidence_check(estimates),
            sentences.sources_check(prepared),
        ),
        notes=sentences.notes(prepared),
        draws=estimates.draws,
        ledger=counts.ledger,
        provenance=describe(settings, prepared.data.values(), libraries),
        simulated=sentences.simulated_label(prepared),
        continuation={"model.max_sweeps": min(4 * settings.model.max_sweeps, MOST_SWEEPS)} if can_continue else {},
    )


def _summary(prepared: Prepared, fitted: Fit, counts: RiskCounts, held_out: Counts) -> Table:
    posterior, ledger = fitted.posterior, counts.ledger
    entries = {
        "cases": counts.all_cases,
        "cases_used": counts.all_tested.both,
        "cases_outside_strata": counts.cases_outside,
        **({"survey_people_used": counts.surveyed[0]} if counts.surveyed else {}),
    }
    scores = {
        f"{score}{suffix}": float(fitted.holdout[score][model]) if fitted.holdout else np.nan
        for score in ("auc", "brier")
        for model, suffix in enumerate(("", "_logistic"))
    }
    run = {
        "rhat_max": float(posterior.rhat.max()),
        "ess_min": least_ess(posterior),
        "converged": posterior.converged,
        "sampler": prepared.settings.model.sampler,
        "chains": posterior.shares.shape[0],
        "sweeps": posterior.sweeps,
        "fit_cpu_seconds": posterior.cpu_seconds,
    }
    frame = pd.DataFrame([{**{name: ledger.values[entry] for name, entry in entries.items()}, **scores, **run}])
    columns = (
        *(Column(name, name, Kind.COUNT, [(entry,)]) for name, entry in entries.items()),
        *(Column(name, name, Kind.DERIVED, [held_out]) for name in scores),
        *(Column(name, name, Kind.POOLED) for name in run),
    )
    return Table("summary", "Summary", frame, columns)
