"""The one-row table of what was used and how the fit went."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.checks.convergence import least_ess
from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.fit import Fit
from obverse.engine.results.ledger import Counts
from obverse.engine.results.result import Column, Kind, Table


def summary_table(prepared: Prepared, fitted: Fit, counts: RiskCounts, held_out: Counts) -> Table:
    posterior, ledger = fitted.posterior, counts.ledger
    entries = {
        "cases": counts.everyone.cases,
        "cases_used": counts.everyone.tested.both,
        "cases_outside_strata": counts.outside.cases,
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
        *(Column(name, name, Kind.AVERAGE, [held_out]) for name in scores),
        *(Column(name, name, Kind.PUBLIC) for name in run),
    )
    return Table("summary", "Summary", frame, columns)
