"""Sums over strata, draw by draw, with what each rests on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from obverse.engine.analyses.risk.inputs.exposure import Key
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.estimates import Estimate, Estimates
from obverse.engine.analyses.risk.model.marks import Mark
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.base.wording import listed
from obverse.engine.results.ledger import PUBLIC, Counts, near
from obverse.engine.results.summaries import central_interval, together

THIN_SHARE = 0.25
FEWEST_SUMMED = 11


@dataclass(frozen=True)
class Sum:
    """The draws of one derived quantity."""

    draws: Floats
    counts: Counts = PUBLIC
    marks: list[Mark] = field(default_factory=list)


def weighted_sum(prepared: Prepared, found: Estimate, rows: Codes, weights: Floats, with_incidence: bool = True) -> Sum:
    """`with_incidence` says whether the quantity is proportional to it."""
    factor = one_prior(prepared, rows, weights * found.limits[rows, 0]) if with_incidence else 1
    draws = factor * np.einsum("i,ij->j", weights, found.draws[rows]) if len(rows) else found.draws[0] * np.nan
    return Sum(draws, counts_of_sum(prepared, [found], rows), thin_marks(found, rows, weights))


def derived(formula: Callable[..., Floats], *sums: Sum) -> Sum:
    with np.errstate(divide="ignore", invalid="ignore"):
        draws = formula(*(one.draws for one in sums))
    return Sum(
        draws, together(one.counts for one in sums), list(dict.fromkeys(mark for one in sums for mark in one.marks))
    )


def summarised(rows: Sequence[dict[Key, Sum]], level: float) -> Estimates:
    """Every row has the same quantities. The draws are not kept."""
    quantities = {}
    for key in rows[0]:
        limits = central_interval(np.array([row[key].draws for row in rows]), level)
        quantities[key] = Estimate(
            np.zeros((0, 0)), limits, [row[key].counts for row in rows], [row[key].marks for row in rows]
        )
    return Estimates(quantities, np.zeros(len(rows)))


def one_prior(prepared: Prepared, rows: Codes, parts: Floats) -> float:
    """The factor that leaves a sum over strata with half a case from Jeffreys' prior in all, not half for each.

    Parameters
    ----------
    prepared : Prepared
        Gives each stratum's cases.
    rows : ndarray of int, shape (terms,)
        The strata summed, which may repeat.
    parts : ndarray, shape (terms,)
        About how much each adds.

    Returns
    -------
    float
        At most 1; and 1 where the incidence is smoothed or taken as known, or nothing is pooled.
    """
    incidence = prepared.incidence
    if prepared.settings.smooth or not prepared.settings.pooled or not parts.sum() > 0:
        return 1.0
    cases = (incidence.estimate * incidence.effective_size)[rows]
    kept = np.fmin((cases + 0.5 / len(set(rows.tolist()))) / (cases + 0.5), 1)  # 1 where the cases are not known
    return float(kept @ parts / parts.sum())


def counts_of_sum(prepared: Prepared, summed: Sequence[Estimate], rows: Codes) -> Counts:
    """What a sum over some strata rests on. Unless it has few cases in all, a withheld count only blurs it."""
    counts = together(one.counts[row] for one in summed for row in rows.tolist()) or PUBLIC
    return counts if prepared.incidence.events[rows].sum() < FEWEST_SUMMED else near(counts)


def thin_marks(risk: Estimate, rows: Codes, weights: Floats) -> list[Mark]:
    """For a weighted sum over some strata."""
    if np.isnan(np.where(rows < 0, np.nan, risk.limits[rows, 0])).any():
        return [Mark("", "one of its strata has no estimate, or only a bound")]
    marked, parts = risk.thin[rows], np.abs(weights * risk.limits[rows, 0])
    thin = any(own[marked].sum() > THIN_SHARE * own.sum() for own in (weights, parts))
    return [Mark("", "rests largely on marked strata")] if thin else []


def left_out(prepared: Prepared, rows: Codes) -> list[Mark]:
    names = (f"({prepared.strata.labels[row]})" for row in rows)
    return [Mark("", f"leaves out {listed(names, 4)}")] if len(rows) else []
