"""The first check: does the fitted share of exposed cases agree with the observed one, overall and by covariate?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.bart.problem import Posterior
from obverse.engine.figures.chart import Axis, Chart
from obverse.engine.result import Cell, Check, Column, Kind, Statement, Table
from obverse.engine.risk.cases import tally
from obverse.engine.risk.counts import RiskCounts, Split, add_splits, enter_split, equate_splits
from obverse.engine.risk.covariates import Covariate
from obverse.engine.risk.exposure import EXPOSED, UNEXPOSED, UNKNOWN
from obverse.engine.risk.prepare import Prepared
from obverse.engine.risk.stratifier import MISSING
from obverse.engine.tables.levels import level_key
from obverse.engine.wording import counted

OVERALL = "Overall"
NUMBER_GROUPS = 5
MOST_PANELS = 8
FALSE_ALARM = 0.01

type Codes = NDArray[np.int64]


def check_agreement(prepared: Prepared, posterior: Posterior, counts: RiskCounts) -> tuple[Table, Chart, Check]:
    from scipy.special import bdtr, bdtrc, betaincinv

    cases, ledger = prepared.cases, counts.ledger
    probability = np.zeros(len(cases.table.patterns))
    probability[cases.fitted_patterns] = posterior.row_means[prepared.shares.cell_row]
    expected = np.where(cases.status == UNKNOWN, 0, probability[cases.table.pattern])

    rows = [(OVERALL, "All cases", counts.all_tested, expected.sum())]
    for covariate in prepared.covariates:
        levels, level, splits = _levels(prepared, counts, covariate)
        equate_splits(ledger, counts.all_tested, splits)
        sums = np.bincount(level, expected, len(levels))
        rows += [(covariate.name, *row) for row in zip(levels, splits, sums, strict=True) if ledger.values[row[1].both]]

    names, labels, own, sums = zip(*rows, strict=True)
    exposed, tested = (np.array([ledger.values[split.entries[part]] for split in own]) for part in (0, 2))
    fitted = np.clip(np.array(sums) / tested, 0, 1)
    tail = (1 - prepared.settings.level) / 2
    lower = np.where(exposed == 0, 0, betaincinv(exposed, tested - exposed + 1, tail))
    upper = np.where(exposed == tested, 1, betaincinv(exposed + 1, tested - exposed, 1 - tail))
    surprise = np.minimum(bdtr(exposed, tested, fitted), bdtrc(exposed - 1, tested, fitted))
    misfits = int(np.sum(2 * surprise < FALSE_ALARM / len(rows)))

    shared = {"covariate": names, "level": labels, "tested": tested}
    frame = pd.concat(
        [
            pd.DataFrame({**shared, "kind": "Observed", "share": exposed / tested, "lower": lower, "upper": upper}),
            pd.DataFrame({**shared, "kind": "Fitted", "share": fitted}),
        ]
    ).sort_index(kind="stable", ignore_index=True)
    for name in ("covariate", "level", "kind"):
        frame[name] = pd.Categorical(frame[name], frame[name].unique())
    # Over a whole level the fit comes so close to the count that it is withheld with it.
    entries = [split.entries for split in own for _ in range(2)]
    sizes = [row[2:] for row in entries]
    columns = (
        Column("covariate", "Covariate", Kind.LABEL),
        Column("level", "Level", Kind.LABEL, sizes),
        Column("kind", "Observed or fitted", Kind.LABEL),
        Column("share", "Exposed share", Kind.DERIVED, entries, percent=True),
        Column("lower", "Lower limit", Kind.DERIVED, entries, percent=True),
        Column("upper", "Upper limit", Kind.DERIVED, entries, percent=True),
        Column("tested", "Tested cases", Kind.COUNT, sizes),
    )
    table = Table("fit_check", "Fitted against observed", frame, columns)
    return table, _chart(prepared, frame, surprise), _check(exposed[0] / tested[0], fitted[0], misfits, len(rows) - 1)


def _levels(prepared: Prepared, counts: RiskCounts, covariate: Covariate) -> tuple[list[str], Codes, list[Split]]:
    """A covariate's levels, each case's level, and the levels' counts."""
    cases = prepared.cases
    stratifier = next((name for name in cases.groups if level_key(name) == level_key(covariate.name)), None)
    if stratifier is not None:
        # These are sums of the strata's own counts, and the ledger has to know it.
        of_group = cases.groups[stratifier].cat.remove_unused_categories().cat
        codes = np.asarray(of_group.codes, np.int64)
        members = [[counts.tested[group] for group in np.flatnonzero(codes == code)] for code in np.unique(codes)]
        return list(of_group.categories), codes[cases.group], [add_splits(counts.ledger, own) for own in members]
    level = cases.table.patterns[cases.table.pattern, cases.table.index(covariate.name)]
    labels = list(covariate.levels)
    if not labels:
        labels, level = _ranges(covariate, level)
    found = tally(level, len(labels), cases.status)
    restricted = prepared.settings.cases.restricted
    return labels, level, [enter_split(counts.ledger, row[EXPOSED], row[UNEXPOSED], restricted) for row in found]


def _ranges(covariate: Covariate, bins: Codes) -> tuple[list[str], Codes]:
    """A number in fifths, named by cut points: these lie between cases, so none is one person's value."""
    quantiles = np.quantile(bins[bins >= 0], np.arange(1, NUMBER_GROUPS) / NUMBER_GROUPS, method="lower")
    last_bins = np.unique(quantiles[quantiles < len(covariate.cut_points)])
    cuts = [f"{covariate.cut_points[index]:.4g}" for index in last_bins]
    between = [f"{low} to {high}" for low, high in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
    labels = [f"below {cuts[0]}", *between, f"above {cuts[-1]}"] if cuts else ["any value"]
    return [*labels, MISSING], np.where(bins < 0, len(labels), np.searchsorted(last_bins, bins))


def _chart(prepared: Prepared, frame: pd.DataFrame, surprise: NDArray[np.float64]) -> Chart:
    worst = pd.Series(surprise).groupby(frame["covariate"].to_numpy()[::2]).min().drop(OVERALL, errors="ignore")
    some = f" Of {len(worst)} covariates, those that fit worst are shown." if len(worst) > MOST_PANELS else ""
    return Chart(
        "fit_check",
        "Fitted against observed exposed share",
        "fit_check",
        Axis("level", ""),
        Axis("share", "Exposed share of tested cases (%)", scale=100, limits=(0, 100)),
        "interval",
        group="Checks",
        lower="lower",
        upper="upper",
        where={"covariate": (OVERALL, *worst.nsmallest(MOST_PANELS).index)},
        series="kind",
        panels=("covariate",),
        own_axes=True,
        details=("tested",),
        caption=f"Whiskers are exact {prepared.settings.level * 100:g}% intervals for the observed share.{some}",
    )


def _check(observed: float, fitted: float, misfits: int, levels: int) -> Check:
    verdict = (
        f"They differ by more than chance in {misfits} of {counted(levels, 'covariate level')}."
        if misfits
        else "They agree at every covariate level."
    )
    statement = Statement(
        f"{fitted:.1%} of tested cases are exposed in the fit and {observed:.1%} in the data. {verdict}",
        (Cell("fit_check", 0, "share"),),
        Statement(f"The fitted and observed shares of exposed cases were compared. {verdict}"),
    )
    return Check("Fitted against observed", "caution" if misfits else "pass", statement, "fit_check")
