"""Understanding the fit: how the exposed share of cases depends on each covariate, and which matter most."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.covariates import Covariate, distinct_rows, systematic_sample
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.fit import Trees
from obverse.engine.analyses.risk.model.level_counts import CaseLevel
from obverse.engine.analyses.risk.model.marks import FEW_CASES
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.figures.scales import round_numbers
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part, central_interval, interval_columns, together
from obverse.engine.tables.levels import level_key

DRAWS = 500
ROWS = 60_000
"""How many combinations of covariates are predicted, at most, by averaging over a fair sample of the cases."""
MOST_LEVELS, MOST_PANELS, MOST_RANKED = 12, 6, 25


def partial_dependence_part(prepared: Prepared, trees: Trees, counts: RiskCounts, levels: list[CaseLevel]) -> Part:
    """The mean fitted exposed share if every case had one value of a covariate, and each covariate's importance.

    Importance is the standard deviation of that curve over the cases.

    Parameters
    ----------
    prepared : Prepared
        The cases to average over.
    trees : Trees
        The fitted trees, of which about DRAWS draws are used.
    counts : RiskCounts
        The ledger entries behind the fit.
    levels : list of CaseLevel
        And those of each covariate's levels.

    Returns
    -------
    Part
        The `importance` and `dependence` tables, as proportions, and their figures. Empty if no covariate varies
        enough.

    References
    ----------
    Friedman 2001, Ann Stat 29:1189-1232, doi:10.1214/aos/1013203451.
    """
    table, level = prepared.cases.table, prepared.settings.level
    cases = prepared.cases.by_pattern.sum(axis=1)
    grids = [_grid(one, codes, cases) for one, codes in zip(table.covariates, table.patterns.T, strict=True)]
    sizes = [len(codes) for _, codes, _ in grids]
    if not sum(sizes):
        return Part()
    kept, weight = systematic_sample(cases / cases.sum(), max(ROWS // sum(sizes), 30))
    rows = np.tile(table.patterns[kept], (sum(sizes), 1))
    target = np.repeat(np.arange(sum(sizes)), len(kept))
    covariate = np.repeat(np.arange(len(grids)), sizes)
    rows[np.arange(len(rows)), covariate[target]] = np.concatenate([codes for _, codes, _ in grids])[target]
    distinct, row = distinct_rows(list(rows.T))
    distinct = np.column_stack([distinct, prepared.cases.effects_at(distinct)])
    targets = prepared.cases.targets(distinct, row, target, np.tile(weight, sum(sizes)), sum(sizes))
    draws = trees.shares(targets, keep=True, most=DRAWS)

    shown = [index for index, size in enumerate(sizes) if size]
    spread = np.array([_spread(draws[covariate == index], grids[index][2]) for index in shown])
    splits = np.add.reduceat(
        trees.splits(len(table.cuts)), np.cumsum([0, *(len(one.cuts) for one in table.covariates)])[:-1]
    )
    ranking = pd.DataFrame(central_interval(spread, level), columns=["median", "lower", "upper"]).assign(
        covariate=[table.covariates[index].name for index in shown], splits=(splits / max(splits.sum(), 1))[shown]
    )
    ranking = ranking.sort_values("median", ascending=False, kind="stable", ignore_index=True)
    curves = pd.DataFrame(central_interval(draws, level), columns=["median", "lower", "upper"]).assign(
        covariate=pd.Categorical([table.covariates[index].name for index in covariate], ranking["covariate"]),
        level=[label if isinstance(label, str) else f"{label:g}" for labels, _, _ in grids for label in labels],
    )
    behind = together(counts.share(stratum) for stratum in range(len(counts.groups)))
    # Blurring moves the strata, and so does nothing to hide the share at another covariate's level.
    stratifiers = {level_key(name) for name in prepared.cases.groups}
    shares = {
        (one.covariate, one.label): one.counts.tested.entries[:2]
        for one in levels
        if level_key(one.covariate) not in stratifiers
    }
    by_level = [
        (*behind, *shares[key]) if key in shares else behind
        for key in zip(curves["covariate"], curves["level"], strict=True)
    ]
    name = Column("covariate", "Covariate", Kind.LABEL)
    ranked = (
        name,
        *interval_columns(level, [behind] * len(ranking), True),
        Column("splits", "Share of splits", Kind.PUBLIC, percent=True),
    )
    traced = (name, Column("level", "Set to", Kind.LABEL), *interval_columns(level, by_level, True))
    tables = [
        Table("importance", "Importance of the covariates", ranking, ranked),
        Table("dependence", "Partial dependence", curves, traced),
    ]
    numeric = {one.name for one in table.covariates if not one.levels}
    return Part(tables, _charts(list(ranking["covariate"]), numeric, level))


def _grid(covariate: Covariate, codes: Codes, cases: Codes) -> tuple[list[str] | list[float], Codes, Floats]:
    """The values to set it to, their codes, and the cases that each stands for. None is one person's, or rare."""
    known = codes >= 0
    held = np.bincount(codes[known], cases[known])
    if names := covariate.levels or covariate.bands:
        common = np.sort([code for code in np.argsort(-held, kind="stable")[:MOST_LEVELS] if held[code] >= FEW_CASES])
        common = common.astype(np.int64) if len(common) > 1 else np.zeros(0, np.int64)
        return [names[code] for code in common], common, held[common]
    below, ends = np.cumsum(held), np.array([covariate.span[0], *covariate.cut_points, covariate.span[1]])
    margin = max(FEW_CASES, 0.01 * below[-1])
    low, high = np.searchsorted(below, [margin, below[-1] - margin]).clip(max=len(held) - 1)
    values = round_numbers(ends[low], ends[high + 1], MOST_LEVELS) if low < high else np.zeros(0)
    values = values[np.unique(covariate.bin(values), return_index=True)[1]]
    if len(values) < 2:
        return [], np.zeros(0, np.int64), np.zeros(0)
    bins = covariate.bin(values)
    nearest = np.abs(np.arange(len(held))[:, None] - bins).argmin(axis=1)
    return values.tolist(), bins, np.bincount(nearest, held, len(bins)).astype(float)


def _spread(curve: Floats, cases: Floats) -> Floats:
    """For each draw, the standard deviation of the curve over the cases."""
    weight = cases / cases.sum()
    return np.asarray(np.sqrt(weight @ (curve - weight @ curve) ** 2))


def _charts(names: list[str], numeric: set[str], level: float) -> list[Chart]:
    intervals = f"{level * 100:g}% credible intervals"
    importance = Chart(
        "importance",
        "How much each covariate moves the exposed share of cases",
        "importance",
        Axis("covariate", ""),
        Axis("median", "Standard deviation of its partial dependence (percentage points)", 100),
        "interval",
        group="The fit",
        lower="lower",
        upper="upper",
        where={"covariate": tuple(names[:MOST_RANKED])},
        details=("splits",),
        horizontal=True,
        caption=f"Whiskers are {intervals}.",
    )
    some = f" The {MOST_PANELS} most important covariates are shown." if len(names) > MOST_PANELS else ""
    dependence = Chart(
        "dependence",
        "Partial dependence of the exposed share of cases",
        "dependence",
        Axis("level", ""),
        Axis("median", "Exposed share of cases (%)", 100, from_zero=False),
        "interval",
        group="The fit",
        lower="lower",
        upper="upper",
        where={"covariate": tuple(names[:MOST_PANELS])},
        panels=("covariate",),
        own_axes=True,
        banded_panels=frozenset(numeric),
        caption=f"The mean fitted share if every case had that value, with {intervals}.{some}",
    )
    return [importance, dependence]
