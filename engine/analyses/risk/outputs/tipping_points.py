"""How far cases of unknown exposure would have to differ from tested ones for a conclusion to change."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.draws import SourceDraws
from obverse.engine.analyses.risk.model.estimates import Estimates, estimate, estimates_table, label_columns
from obverse.engine.analyses.risk.model.inversion import SHARE
from obverse.engine.analyses.risk.model.misclassification import correct_misclassification
from obverse.engine.analyses.risk.model.missing_exposure import MissingExposure
from obverse.engine.analyses.risk.outputs.sentences import by_evidence, described
from obverse.engine.base.arrays import Floats
from obverse.engine.base.wording import figure
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.ledger import near
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import LOWER, UPPER, Part

FURTHEST = 100.0
FACTORS = np.geomspace(1 / FURTHEST, FURTHEST, 17)
BISECTIONS = 12
MOST_PANELS = 6


def tipping_points(
    prepared: Prepared, missing_exposure: MissingExposure, sources: SourceDraws, main: Estimates, counts: RiskCounts
) -> Part:
    """Find the odds ratio for exposure in untested cases at which the relative risk's interval reaches 1.

    The search bisects the log odds ratio, between the study's own and a million-fold shift towards no effect.

    Parameters
    ----------
    prepared : Prepared
        The matched sources.
    missing_exposure : MissingExposure
        The untested cases.
    sources : SourceDraws
        Of shape (strata, draws): not shifted, and not corrected for misclassification.
    main : Estimates
        The reported estimates, whose conclusions are tested.
    counts : RiskCounts
        The ledger entries behind each stratum.

    Returns
    -------
    Part
        The `tipping_points` table, curves for the largest strata, and a finding. Empty if no stratum has both untested
        cases and an interval.
    """
    settings, ratio = prepared.settings, main["relative_risk"]
    rows = np.flatnonzero((missing_exposure.fraction > 0) & np.isfinite(ratio.limits).all(axis=1))
    if not len(rows):
        return Part()

    shares = {row: (*counts.share(row), *near((counts.groups[row].unknown,))) for row in rows.tolist()}

    def at(chosen: NDArray[np.intp], factors: Floats) -> Estimates:
        shifted = missing_exposure.shifted(sources.take(chosen), factors[:, None], chosen)
        shifted = replace(shifted, counts={**shifted.counts, SHARE: [shares[row] for row in chosen]})
        return estimate(prepared, [correct_misclassification(shifted, settings)], ("relative_risk",))

    raised, lowered = ratio.limits[rows, LOWER] > 1, ratio.limits[rows, UPPER] < 1

    def holds(logarithm: Floats, among: NDArray[np.bool_]) -> NDArray[np.bool_]:
        limits = at(rows[among], np.exp(logarithm[among]))["relative_risk"].limits
        return np.where(raised[among], limits[:, LOWER] > 1, limits[:, UPPER] < 1)

    close, far = np.full(len(rows), np.log(settings.unknown_odds)), np.where(raised, -1, 1) * np.log(1e6)
    tips = raised | lowered
    if tips.any():
        tips[tips] = ~holds(far, tips)
    for _ in range(BISECTIONS if tips.any() else 0):
        middle, still = (close + far) / 2, tips.copy()
        still[tips] = holds(middle, tips)
        close, far = np.where(still, middle, close), np.where(still, far, middle)

    verdicts = ["no clear effect to lose", "holds whatever their exposure"]
    frame = prepared.strata.frame.iloc[rows].reset_index(drop=True)
    frame["unknown_share"], frame["odds_factor"] = missing_exposure.fraction[rows], np.where(tips, np.exp(far), np.nan)
    frame["note"] = np.select([~(raised | lowered), ~tips], verdicts, "")
    behind = [(*ratio.counts[row], *near((counts.groups[row].unknown,))) for row in rows]
    sizes = [(*one.tested.entries, one.unknown, one.cases) for one in map(counts.groups.__getitem__, rows)]
    columns = (
        *label_columns(prepared.strata),
        Column("unknown_share", "Cases of unknown exposure", Kind.RATIO, sizes, percent=True),
        Column("odds_factor", "Odds factor at which the interval reaches 1", Kind.POOLED, behind),
        Column("note", "Note", Kind.POOLED, behind, instead=[""] * len(rows)),
    )
    largest = np.argsort(-prepared.cases.by_group[rows].sum(axis=1), kind="stable")[:MOST_PANELS]
    drawn = np.repeat(rows[np.sort(largest)], len(FACTORS))
    names = np.array(prepared.strata.labels)[drawn]
    labels = pd.DataFrame(
        {"stratum": pd.Categorical(names, pd.unique(names)), "odds_factor": np.resize(FACTORS, len(drawn))}
    )
    curves = at(drawn, labels["odds_factor"].to_numpy())
    tables = (
        Table("tipping_points", "Tipping points for unknown exposure", frame, columns),
        replace(estimates_table("tipping", "Tipping curves", labels, curves, settings.level), plot_only=True),
    )
    return Part(tables, [_chart(prepared, len(rows))], _finding(prepared, rows, frame, by_evidence(prepared, main)))


def _chart(prepared: Prepared, strata: int) -> Chart:
    some = f" The {MOST_PANELS} strata with the most cases are shown." if strata > MOST_PANELS else ""
    return Chart(
        "tipping",
        "Relative risk if cases of unknown exposure differ from tested ones",
        "tipping",
        Axis("odds_factor", "Odds of exposure in untested cases, relative to like tested ones", log=True),
        Axis("median", "Relative risk", log=True),
        "line",
        group="Sensitivity",
        lower="lower",
        upper="upper",
        panels=("stratum",),
        reference=1.0,
        caption=f"Bands are {prepared.settings.level * 100:g}% credible intervals. The conclusion tips where a band "
        f"reaches 1.{some}",
    )


def _finding(prepared: Prepared, rows: NDArray[np.intp], frame: pd.DataFrame, quoted: list[int]) -> list[Statement]:
    """Only for the headline's stratum. Looking for one with a clear effect would find one by chance."""
    quotable = np.flatnonzero(np.isin(rows, quoted[:1]) & (frame["note"] != "no clear effect to lose").to_numpy())
    if not len(quotable):
        return []
    place = int(quotable[0])
    how = Cell("tipping_points", place, "odds_factor", _tipping_in_words)
    whom = described(prepared, rows[place])
    return [Statement.of("Among {whom}, the interval of the relative risk {how}.", whom=whom, how=how)]


def _tipping_in_words(factor: float) -> str:
    if np.isnan(factor):
        return "stays clear of 1 whatever the exposure of the untested cases"
    return f"reaches 1 if untested cases have {figure(factor, 2)} times the odds of exposure of like tested ones"
