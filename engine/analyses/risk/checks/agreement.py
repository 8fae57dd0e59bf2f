"""The first check: does the fitted share of exposed cases agree with the observed one, overall and by covariate?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.exposure import UNKNOWN
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.level_counts import OVERALL, CaseLevel
from obverse.engine.base.wording import counted
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.ledger import PUBLIC
from obverse.engine.results.result import Check, Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import Part
from obverse.engine.stats.bart.problem import Posterior

STRATUM = "(stratum)"
MOST_PANELS = 8
FAMILYWISE_ERROR = 0.01


def check_agreement(
    prepared: Prepared, posterior: Posterior, as_fitted: Posterior, counts: RiskCounts, levels: list[CaseLevel]
) -> Part:
    """Compare the fitted and observed exposed shares of tested cases, overall, by covariate level and by stratum.

    Observed shares get Clopper-Pearson intervals. The check warns if any two-sided exact binomial test is significant
    at FAMILYWISE_ERROR, after Bonferroni's correction.

    Parameters
    ----------
    prepared : Prepared
        The cases.
    posterior, as_fitted : Posterior
        Each gives every cell's mean probability. The first is shown, and may be blurred; the second is tested.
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
    rows = [(one.covariate, one.label, one.counts.tested, one.code) for one in levels]
    if len(prepared.strata.by) > 1:
        labelled = prepared.own_rows("cases").itertuples()
        rows += [(STRATUM, ", ".join(label), counts.groups[row].tested, row) for row, *label in labelled]
    names, labels, own, codes = zip(*(row for row in rows if ledger.true[row[2].both]), strict=True)
    of_case = {STRATUM: cases.group} | {one.covariate: one.of_case for one in levels}
    entries = np.array([split.entries for split in own])
    (exposed, unexposed, shown), (truly, _, of_all) = (
        np.take(each, entries).T for each in (ledger.values, ledger.true)
    )

    def shares(fit: Posterior) -> NDArray[np.float64]:
        probability = np.zeros(len(cases.table.patterns))
        probability[cases.fitted_patterns] = fit.row_means[prepared.shares.cell_row]
        expected = np.where(cases.status == UNKNOWN, 0, probability[cases.table.pattern])
        sums = {name: np.bincount(level, expected) for name, level in of_case.items()}
        return np.asarray(np.clip([sums[name][code] for name, code in zip(names, codes, strict=True)] / of_all, 0, 1))

    tested, fitted, unblurred = exposed + unexposed, shares(posterior), shares(as_fitted)
    tail = (1 - prepared.settings.level) / 2
    lower = np.where(exposed == 0, 0, betaincinv(exposed, tested - exposed + 1, tail))
    upper = np.where(exposed == tested, 1, betaincinv(exposed + 1, tested - exposed, 1 - tail))
    tail_probability = np.minimum(bdtr(truly, of_all, unblurred), bdtrc(truly - 1, of_all, unblurred))
    misfits = int(np.sum(2 * tail_probability < FAMILYWISE_ERROR / len(own)))

    shared = {"covariate": names, "level": labels, "tested": shown}
    frame = pd.concat(
        [
            pd.DataFrame({**shared, "kind": "Observed", "share": exposed / tested, "lower": lower, "upper": upper}),
            pd.DataFrame({**shared, "kind": "Fitted", "share": fitted}),
        ]
    ).sort_index(kind="stable", ignore_index=True)
    for name in ("covariate", "level", "kind"):
        frame[name] = pd.Categorical(frame[name], frame[name].unique())
    # Over a whole level the fit comes so close to the count that it is withheld with it.
    behind = [split.entries for split in own for _ in range(2)]
    # A stratum is named by the incidence table, and a covariate's level only by its cases.
    naming = [PUBLIC if name == STRATUM else row[2:] for name, row in zip(frame["covariate"], behind, strict=True)]
    columns = (
        Column("covariate", "Covariate", Kind.LABEL),
        Column("level", "Level", Kind.LABEL, naming),
        Column("kind", "Observed or fitted", Kind.LABEL),
        Column("share", "Exposed share", Kind.RATIO, behind, percent=True),
        Column("lower", "Lower limit", Kind.RATIO, behind, percent=True),
        Column("upper", "Upper limit", Kind.RATIO, behind, percent=True),
        Column("tested", "Tested cases", Kind.COUNT, behind),
    )
    table = Table("fit_check", "Fitted against observed", frame, columns)
    check = _check(misfits, len(own))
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


def _check(misfits: int, levels: int) -> Check:
    verdict = (
        f"They differ by more than chance in {misfits} of {counted(levels, 'group of cases', 'groups of cases')}."
        if misfits
        else "They agree at every covariate level and in every stratum."
    )
    statement = Statement.of(
        "{fitted} of tested cases are exposed in the fit and {observed} in the data. {verdict}",
        instead=Statement.public(f"The fitted and observed shares of exposed cases were compared. {verdict}"),
        observed=Cell("fit_check", 0, "share", "{:.1%}".format),
        fitted=Cell("fit_check", 1, "share", "{:.1%}".format),
        verdict=verdict,
    )
    return Check("Fitted against observed", "caution" if misfits else "pass", statement, "fit_check")
