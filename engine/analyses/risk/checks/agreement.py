"""The first check: does the fitted share of exposed cases agree with the observed one, overall and by covariate?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.exposure import UNKNOWN
from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.level_counts import OVERALL, CaseLevel
from obverse.engine.base.wording import counted
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Cell, Check, Column, Kind, Statement, Table
from obverse.engine.results.summaries import Part
from obverse.engine.stats.bart.problem import Posterior

STRATUM = "(stratum)"
MOST_PANELS = 8
FAMILYWISE_ERROR = 0.01


def check_agreement(prepared: Prepared, posterior: Posterior, counts: RiskCounts, levels: list[CaseLevel]) -> Part:
    """Compare the fitted and observed exposed shares of tested cases, overall, by covariate level and by stratum.

    Observed shares get Clopper-Pearson intervals. The check warns if any two-sided exact binomial test is significant
    at FAMILYWISE_ERROR, after Bonferroni's correction.

    Parameters
    ----------
    prepared : Prepared
        The cases.
    posterior : Posterior
        Gives each cell's posterior mean probability.
    counts : RiskCounts
        Holds the ledger.
    levels : list of CaseLevel
        From `case_levels`.

    Returns
    -------
    Part
        The `fit_check` table, its figure and the check.
    """
    from scipy.special import bdtr, bdtrc, betaincinv

    cases, ledger = prepared.cases, counts.ledger
    probability = np.zeros(len(cases.table.patterns))
    probability[cases.fitted_patterns] = posterior.row_means[prepared.shares.cell_row]
    expected = np.where(cases.status == UNKNOWN, 0, probability[cases.table.pattern])

    of_case = {one.covariate: one.of_case for one in levels}
    fitted_sums = {name: np.bincount(level, expected) for name, level in of_case.items()}
    rows = [
        (one.covariate, one.label, one.tested, fitted_sums[one.covariate][one.code])
        for one in levels
        if ledger.values[one.tested.both]
    ]
    by_group = np.bincount(cases.group, expected, len(cases.groups))
    rows += [
        (STRATUM, label, counts.tested[stratum], by_group[stratum])
        for stratum, label in enumerate(prepared.strata.labels)
        if len(prepared.strata.by) > 1 and ledger.values[counts.tested[stratum].both]
    ]

    names, labels, own, sums = zip(*rows, strict=True)
    exposed, tested = (np.array([ledger.values[split.entries[part]] for split in own]) for part in (0, 2))
    fitted = np.clip(np.array(sums) / tested, 0, 1)
    tail = (1 - prepared.settings.level) / 2
    lower = np.where(exposed == 0, 0, betaincinv(exposed, tested - exposed + 1, tail))
    upper = np.where(exposed == tested, 1, betaincinv(exposed + 1, tested - exposed, 1 - tail))
    tail_probability = np.minimum(bdtr(exposed, tested, fitted), bdtrc(exposed - 1, tested, fitted))
    misfits = int(np.sum(2 * tail_probability < FAMILYWISE_ERROR / len(rows)))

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
    check = _check(exposed[0] / tested[0], fitted[0], misfits, len(rows))
    return Part([table], [_chart(prepared, frame, tail_probability)], checks=[check])


def _chart(prepared: Prepared, frame: pd.DataFrame, tail_probability: NDArray[np.float64]) -> Chart:
    worst = (
        pd.Series(tail_probability)
        .groupby(frame["covariate"].to_numpy()[::2])
        .min()
        .drop([OVERALL, STRATUM], errors="ignore")
    )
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
        f"They differ by more than chance in {misfits} of {counted(levels, 'group of cases', 'groups of cases')}."
        if misfits
        else "They agree at every covariate level and in every stratum."
    )
    statement = Statement(
        f"{fitted:.1%} of tested cases are exposed in the fit and {observed:.1%} in the data. {verdict}",
        (Cell("fit_check", 0, "share"),),
        Statement(f"The fitted and observed shares of exposed cases were compared. {verdict}"),
    )
    return Check("Fitted against observed", "caution" if misfits else "pass", statement, "fit_check")
