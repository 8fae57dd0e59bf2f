"""The default classifier's probabilities: patient by patient, their calibration, and their net benefit."""

import numpy as np
import pandas as pd
from scipy.special import expit

from obverse.engine.analyses.imaging.inputs.saved_model import RIDGE
from obverse.engine.analyses.imaging.model.baselines import CLINICAL, WITH_CLINICAL
from obverse.engine.analyses.imaging.model.batch import Cohort
from obverse.engine.analyses.imaging.model.measures import Scored, wilson
from obverse.engine.analyses.imaging.outputs.layout import WORDS, Key, Results, table_of
from obverse.engine.analyses.imaging.outputs.patients import Tally
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part, in_order

THRESHOLDS = np.arange(5, 100, 5) / 100
IN_A_BIN, FEWEST_BINS, MOST_BINS = 25, 3, 10


def of_patients(name: str, title: str, frame: pd.DataFrame, caption: str = "") -> Table:
    titles = {"id": "Patient", "svm_score": "SVM score"}
    columns = tuple(
        Column(own, titles.get(own, own.replace("_", " ").capitalize()), Kind.RECORD) for own in frame.columns
    )
    return Table(name, title, frame, columns, caption=caption)


def out_of_fold_part(scored: Scored, cohort: Cohort) -> Part:
    chances, (repeats, count) = expit(scored.scores), scored.scores.shape
    each = pd.DataFrame({"id": cohort.rows["patient"].to_numpy(), "label": scored.positive.astype(int)})
    folds = pd.concat([each] * repeats, ignore_index=True).assign(
        repeat=np.repeat(np.arange(repeats), count) + 1, fold=scored.folds.ravel() + 1, probability=chances.ravel()
    )
    caption = "The mean over repeats, from models that did not see the patient."
    mean = of_patients("predictions", "Out-of-fold predictions", each.assign(probability=chances.mean(axis=0)), caption)
    return Part([mean, of_patients("folds", "Predictions in each repeat", folds)])


def calibration_part(scored: Scored, tally: Tally, level: float) -> Part:
    """In bins of equal size, with all repeats together."""
    chances, labels = expit(scored.scores).ravel(), np.tile(scored.positive, len(scored.scores))
    people, rows, counts = len(scored.design.firsts), [], []
    for own in np.array_split(
        np.argsort(chances, kind="stable"), int(np.clip(people // IN_A_BIN, FEWEST_BINS, MOST_BINS))
    ):
        observed, size = labels[own].mean(), people * len(own) / len(chances)
        rows.append((chances[own].mean(), observed, *wilson(observed, size, level)))
        # From a single pass, a bin's share tells its patients.
        fewest = size * min(observed, 1 - observed) if len(scored.scores) == 1 else size
        counts.append((*tally.sizes, tally.patients.at_least(np.ceil(fewest))))
    titles = {"predicted": "Predicted", "observed": "Observed", "lower": "Lower", "upper": "Upper"}
    columns = [Column(*own, Kind.AVERAGE, counts) for own in titles.items()]
    table = table_of("calibration", "Calibration", rows, columns, plot_only=True)
    chart = Chart(
        table.name,
        table.title,
        table.name,
        Axis("predicted", "Predicted probability", limits=(0, 1)),
        Axis("observed", "Share who are positive", limits=(0, 1.01)),
        "band",
        lower="lower",
        upper="upper",
        reference="diagonal",
        caption="Patients in equal groups, by a probability from models that never saw them. The diagonal is ideal.",
    )
    return Part([table], [chart])


def decision_part(results: Results, main: Key, tally: Tally) -> Part:
    """Net benefit (Vickers and Elkin 2006), in true positives per patient."""
    odds, positive = THRESHOLDS / (1 - THRESHOLDS), results[main].positive
    share = tally.ledger.values[tally.classes[0]] / max(sum(tally.ledger.values[entry] for entry in tally.classes), 1)
    curves = {}
    for name in (name for name in (main[0], CLINICAL, WITH_CLINICAL) if (name, RIDGE, main[2]) in results):
        called = (expit(results[name, RIDGE, main[2]].scores)[..., None] > THRESHOLDS).mean(axis=0)
        curves[name] = share * called[positive].mean(axis=0) - (1 - share) * called[~positive].mean(axis=0) * odds
    curves |= {"Act on everyone": share - (1 - share) * odds, "Act on nobody": 0 * odds}
    floor = -0.1 * share
    rows = [
        (name, *row)
        for name, own in curves.items()
        for row in zip(THRESHOLDS, np.where(own < floor, np.nan, own), strict=True)
    ]
    # Each step of a curve from a single pass is a few patients.
    single = len(results[main].scores) == 1 and tally.restricted
    columns = (
        Column("strategy", "Strategy", Kind.LABEL, words=WORDS),
        Column("threshold", "Threshold", Kind.PUBLIC),
        Column("net_benefit", "Net benefit", Kind.RECORD if single else Kind.AVERAGE, [tally.sizes] * len(rows)),
    )
    table = table_of("decision", "Decision curve", rows, columns, plot_only=True)
    table.frame["strategy"] = in_order(table.frame, "strategy")["strategy"]
    chart = Chart(
        table.name,
        table.title,
        table.name,
        Axis("threshold", "Probability above which one acts", limits=(0, 1)),
        Axis("net_benefit", "Net benefit"),
        "line",
        series="strategy",
        words=WORDS,
        caption="True positives per patient, less false ones at the threshold's odds. Higher is better.",
    )
    return Part([table], [chart])
