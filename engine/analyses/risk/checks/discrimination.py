"""ROC curves and calibration on the held-out cases, in bins, since a curve's single steps are single people."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts, Split
from obverse.engine.analyses.risk.model.holdout import HELD_OUT, MODELS, quantile_bins
from obverse.engine.base.arrays import Arrays
from obverse.engine.results.chart import Axis, Chart, Scores
from obverse.engine.results.ledger import PUBLIC, Counts
from obverse.engine.results.result import Check, Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement

MOST_BINS = 20
RARER_CASES_PER_BIN = 25
TITLE = "Held-out prediction"


@dataclass(frozen=True)
class Discrimination:
    tables: tuple[Table, ...]
    charts: tuple[Chart, ...]
    check: Check
    counts: Counts = PUBLIC
    """What the AUC and Brier score derive from."""


def check_discrimination(prepared: Prepared, holdout: Arrays, counts: RiskCounts) -> Discrimination:
    """Binned ROC curves and calibration of BART and a logistic regression, on the held-out cases.

    The check warns if BART's Brier score is over 5% above the regression's.

    Parameters
    ----------
    prepared : Prepared
        Gives the interval's level, and whether the cases are restricted.
    holdout : dict of str to ndarray
        From `hold_out`.
    counts : RiskCounts
        Its ledger gains the bins' counts.

    Returns
    -------
    Discrimination
        The tables, figures and check; only a caution if no cases were held out.
    """
    from scipy.special import betaincinv

    if not holdout:
        return Discrimination(
            (),
            (),
            Check(TITLE, "caution", Statement.public("Too few cases are exposed, or unexposed, to hold any out.")),
        )
    ledger, restricted = counts.ledger, prepared.settings.cases.restricted
    exposed, unexposed = holdout["exposed"], holdout["unexposed"]

    def declared(name: object, yes: float, no: float) -> Split:
        return Split.of(ledger, counts.people.declare((name, "exposed"), yes), counts.people.declare((name, "not"), no))

    def values(split: Split) -> tuple[int, int]:
        return max(ledger.values[split.yes], 0), max(ledger.values[split.no], 0)

    held = declared("held out", exposed.sum(), unexposed.sum())
    # The held-out counts are a known fraction of the whole file's.
    totals = (*held.entries, *counts.everyone.tested.entries)
    rarer = min(exposed.sum(), unexposed.sum())
    bins = int(np.clip(rarer // RARER_CASES_PER_BIN, 4, MOST_BINS)) if restricted else MOST_BINS
    per_point = 1
    if bins > 10:
        per_point = 4 if rarer < 200 else 2
    tail = (1 - prepared.settings.level) / 2

    curve, curve_counts, points, point_counts = list[tuple[object, ...]](), [], [], []
    for model, predicted in zip(MODELS, holdout["predicted"], strict=True):
        rank = quantile_bins(predicted, exposed + unexposed, bins)
        yes, no, expected = (np.bincount(rank, w) for w in (exposed, unexposed, predicted * (exposed + unexposed)))
        splits = [declared((model, place), *pair) for place, pair in enumerate(zip(yes, no, strict=True))]
        curve.append((model, 0.0, 0.0))
        curve_counts.append(totals)
        for index in range(len(splits)):
            above = Split.total(ledger, splits[: index + 1])
            curve.append((model, *np.minimum(np.divide(values(above), np.maximum(values(held), 1)), 1)[::-1]))
            curve_counts.append((*above.entries, *totals))
        ledger.equate(held.yes, (above.yes,))
        ledger.equate(held.no, (above.no,))
        for start in reversed(range(0, len(splits), per_point)):
            part = slice(start, start + per_point)
            point = Split.total(ledger, splits[part])
            k, n = values(point)[0], max(sum(values(point)), 1)
            limits = betaincinv(k, n - k + 1, tail) if k else 0, betaincinv(k + 1, n - k, 1 - tail) if k < n else 1
            points.append(
                (model, expected[part].sum() / (yes + no)[part].sum(), k / n, *limits, ledger.values[point.both])
            )
            point_counts.append((*point.entries, *totals))

    scores = _frame(list(zip(MODELS, holdout["auc"], holdout["brier"], strict=True)), ["auc", "brier"])
    columns = (
        Column(name, title, Kind.AVERAGE, [totals] * len(MODELS))
        for name, title in (("auc", "AUC"), ("brier", "Brier score"))
    )
    tables = (
        Table("held_out", TITLE, scores, (Column("model", "Model", Kind.LABEL), *columns)),
        _roc_table(curve, curve_counts),
        _calibration_table(points, point_counts),
    )
    return Discrimination(tables, _charts(prepared), _check(holdout), totals)


def _frame(rows: Sequence[tuple[object, ...]], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["model", *columns]).astype({"model": pd.CategoricalDtype(list(MODELS))})


def _roc_table(rows: Sequence[tuple[object, ...]], counts: list[Counts]) -> Table:
    titles = {"false_positive_rate": "1 − specificity", "sensitivity": "Sensitivity"}
    columns = (Column(name, title, Kind.RATIO, counts) for name, title in titles.items())
    frame = _frame(rows, list(titles))
    return Table("roc", "ROC curves", frame, (Column("model", "Model", Kind.LABEL), *columns), plot_only=True)


def _calibration_table(rows: Sequence[tuple[object, ...]], counts: list[Counts]) -> Table:
    titles = {"predicted": "Predicted", "observed": "Observed", "lower": "Lower limit", "upper": "Upper limit"}
    columns = (
        Column("model", "Model", Kind.LABEL),
        *(Column(name, title, Kind.RATIO, counts, percent=True) for name, title in titles.items()),
        Column("cases", "Held-out cases", Kind.COUNT, [own[2:3] for own in counts]),
    )
    return Table("calibration", "Calibration", _frame(rows, [*titles, "cases"]), columns, plot_only=True)


def _charts(prepared: Prepared) -> tuple[Chart, ...]:
    held = f"On a stratified {HELD_OUT:.0%} of the tested cases, held out from a second fit"
    return (
        Chart(
            "roc",
            "ROC curves for held-out cases",
            "roc",
            Axis("false_positive_rate", "1 − specificity", limits=(0, 1)),
            Axis("sensitivity", "Sensitivity", limits=(0, 1)),
            "line",
            group="Checks",
            series="model",
            reference="diagonal",
            scores=Scores("held_out", "auc", "AUC"),
            caption=f"{held} and grouped by predicted probability.",
        ),
        Chart(
            "calibration",
            "Calibration for held-out cases",
            "calibration",
            Axis("predicted", "Predicted exposed share (%)", scale=100, limits=(0, 100)),
            Axis("observed", "Observed exposed share (%)", scale=100, limits=(0, 100)),
            "interval",
            group="Checks",
            lower="lower",
            upper="upper",
            series="model",
            reference="diagonal",
            details=("cases",),
            caption=f"{held}. Whiskers are exact {prepared.settings.level * 100:g}% intervals.",
        ),
    )


def _check(holdout: Arrays) -> Check:
    brier, other_brier = holdout["brier"]
    worse = brier > 1.05 * other_brier
    if brier < 0.95 * other_brier:
        verdict = "BART predicts held-out cases better than"
    elif worse:
        verdict = "BART predicts held-out cases worse than"
    else:
        verdict = "BART predicts held-out cases about as well as"
    statement = Statement.of(
        "{verdict} a logistic regression: AUC {auc}, Brier score {brier}.",
        instead=Statement.public(f"{verdict} a logistic regression."),
        verdict=verdict,
        auc=Cell("summary", 0, ("auc", "auc_logistic"), "{:.2f} against {:.2f}".format),
        brier=Cell("summary", 0, ("brier", "brier_logistic"), "{:.3f} against {:.3f}".format),
    )
    return Check(TITLE, "caution" if worse else "pass", statement, "roc")
