"""The one-row table of what was used and how the fit went."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.checks.convergence import least_ess
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.fit import Fit
from obverse.engine.results.ledger import Counts
from obverse.engine.results.result import Column, Kind, Table


def summary_table(prepared: Prepared, fits: Sequence[Fit], counts: RiskCounts, held_out: Counts) -> Table:
    """Of several models, it has the worst diagnostics and the mean scores."""
    posteriors, holdouts, ledger = (
        [one.posterior for one in fits],
        [one.holdout for one in fits if one.holdout],
        counts.ledger,
    )
    entries = {
        "cases": counts.everyone.cases,
        "cases_used": counts.everyone.tested.both,
        "cases_outside_strata": counts.outside.cases,
        **({"survey_people_used": counts.surveyed[0]} if counts.surveyed else {}),
    }
    scores = {
        f"{score}{suffix}": float(np.mean([one[score][model] for one in holdouts])) if holdouts else np.nan
        for score in ("auc", "brier")
        for model, suffix in enumerate(("", "_logistic"))
    }
    run = {
        "rhat_max": max(float(one.rhat.max()) for one in posteriors),
        "ess_min": min(map(least_ess, posteriors)),
        "converged": all(one.converged for one in posteriors),
        "sampler": prepared.settings.model.sampler,
        "chains": posteriors[0].shares.shape[0],
        "sweeps": max(one.sweeps for one in posteriors),
        "fit_cpu_seconds": sum(one.cpu_seconds for one in posteriors),
    }
    frame = pd.DataFrame([{**{name: ledger.values[entry] for name, entry in entries.items()}, **scores, **run}])
    columns = (
        *(Column(name, name, Kind.COUNT, [(entry,)]) for name, entry in entries.items()),
        *(Column(name, name, Kind.AVERAGE, [held_out]) for name in scores),
        *(Column(name, name, Kind.PUBLIC) for name in run),
    )
    return Table("summary", "Summary", frame, columns)
