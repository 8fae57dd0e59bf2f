"""The validation as tables and figures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.model.measures import Scored
from obverse.engine.analyses.imaging.outputs.patients import Tally
from obverse.engine.results.chart import Axis, Chart, Scores
from obverse.engine.results.ledger import Counts
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part, in_order
from obverse.engine.stats.classifiers.linear import MODELS

type Results = Mapping[tuple[str, str, str], Scored]
"""By feature set, model and protocol."""

WORDS = {
    "svm": "Linear SVM",
    "logistic": "Logistic regression",
    "nested": "Nested",
    "published": "As published (optimistic)",
    "external": "New patients",
    "all": "All features",
    "combined": "Combined",
}
SET, MODEL = (
    Column("feature_set", "Features", Kind.LABEL, words=WORDS),
    Column("model", "Model", Kind.LABEL, words=WORDS),
)
PROTOCOL = Column("protocol", "Protocol", Kind.LABEL, words=WORDS)


def table_of(
    name: str,
    title: str,
    rows: Sequence[Sequence[object]],
    columns: Sequence[Column],
    caption: str = "",
    plot_only: bool = False,
    in_report: bool = False,
) -> Table:
    frame = pd.DataFrame(rows, columns=[column.name for column in columns])
    return Table(name, title, frame, tuple(columns), plot_only, in_report, caption)


def performance_part(
    results: Results,
    p_values: Mapping[tuple[str, str, str], float],
    main: tuple[str, str, str],
    tally: Tally,
    level: float,
) -> Part:
    behind, confusion, rows, ledger = list[Counts](), {}, [], tally.ledger
    for key, own in results.items():
        calls = [int(np.sum(own.predicted_positive & (own.positive == label))) for label in (True, False)]
        confusion[key] = tuple(
            entry for side in (0, 1) for entry in ledger.split(tally.classes[side], (key, side), calls[side])
        )
        # From a single pass, accuracy tells the counts of errors. A mean over repeats does not.
        single_pass = len(own.scores) == 1
        behind.append((*tally.classes, *confusion[key]) if single_pass else tally.classes)
        accuracy, *rates = own.accuracy, own.sensitivity, own.specificity
        if not ledger.are_exact(behind[-1]):
            hit, missed, false_alarm, cleared = (ledger.values[entry] for entry in confusion[key])
            rounded = hit / max(hit + missed, 1), cleared / max(cleared + false_alarm, 1)
            rates = list(np.round(rounded if single_pass else rates, 2))
            accuracy = round(float(np.average(rates, weights=np.take(ledger.values, tally.classes))), 2)
        rows.append((*key, accuracy, own.auc, *own.interval(level), p_values.get(key, np.nan), *rates))
    sizes = [tally.classes] * len(rows)
    columns = (
        *(SET, MODEL, PROTOCOL),
        Column("accuracy", "Accuracy", Kind.RATIO, behind, percent=True),
        # An AUC is a fraction of the pairs of a positive and a negative patient, so its digits tell how many.
        Column("auc", "AUC", Kind.AVERAGE, sizes),
        Column("auc_lower", f"Lower {level * 100:g}%", Kind.AVERAGE, sizes),
        Column("auc_upper", f"Upper {level * 100:g}%", Kind.AVERAGE, sizes),
        Column("permutation_p", "Permutation p", Kind.PUBLIC),
        Column("sensitivity", "Sensitivity", Kind.RATIO, behind, percent=True),
        Column("specificity", "Specificity", Kind.RATIO, behind, percent=True),
    )
    caption = ""
    if main[2] == "nested":
        caption = (
            "Report the nested rows. The published protocol tests on the patients who chose its features, so it is "
            "optimistic even on noise."
        )
    table = table_of("performance", "Performance", rows, columns, caption, in_report=True)
    aucs = Chart(
        "auc",
        "AUC of each model",
        "performance",
        Axis("feature_set", ""),
        Axis("auc", "AUC", limits=(0, 1.02)),
        "interval",
        lower="auc_lower",
        upper="auc_upper",
        series="protocol",
        panels=("model",),
        words=WORDS,
        details=("accuracy", "permutation_p"),
        reference=0.5,
        caption="An AUC of 0.5 is chance.",
    )
    return Part.join(
        [Part([table]), _roc(results, main, tally, level), Part(charts=[aucs]), _confusion(confusion[main], tally)]
    )


def _roc(results: Results, main: tuple[str, str, str], tally: Tally, level: float) -> Part:
    grid, means, folds = np.linspace(0, 1, 51), [], []
    nested = main[2] == "nested"
    for (features, model, protocol), own in results.items():
        if features != main[0]:
            continue
        curves = own.roc_curves(grid)
        if protocol == "nested":
            limits = np.quantile(curves, [(1 - level) / 2, (1 + level) / 2], axis=0)
            folds += [
                (model, fold + 1, *row)
                for fold in range(len(np.unique(own.folds)))
                for row in zip([0, *grid, 1], [0, *curves[fold], np.nan], strict=True)
            ]
        else:
            limits = np.full((2, len(grid)), np.nan)
        means += [
            (model, protocol, 0.0, 0.0, np.nan, np.nan),
            *((model, protocol, *row) for row in zip(grid, curves.mean(axis=0), *limits, strict=True)),
        ]
    # Each step of a curve from a single pass is one patient.
    steps = Kind.RECORD if tally.restricted else Kind.PUBLIC
    rates = (
        Column("false_positive", "False-positive rate", Kind.PUBLIC),
        Column("sensitivity", "Sensitivity", Kind.PUBLIC),
    )
    band = Column("lower", "Lower", Kind.PUBLIC), Column("upper", "Upper", Kind.PUBLIC)
    single = (MODEL, PROTOCOL, rates[0], Column("sensitivity", "Sensitivity", steps), *band)
    sizes = [tally.classes] * sum(row[1] == main[2] for row in means)
    columns = (*single[:3], *(replace(column, kind=Kind.AVERAGE, counts=sizes) for column in (rates[1], *band)))
    tables = [
        table_of(
            "roc",
            "ROC curves",
            [row for row in means if row[1] == main[2]],
            columns if nested else single,
            plot_only=True,
        ),
        table_of(
            "roc_published",
            "ROC curves as published",
            [row for row in means if row[1] != main[2]],
            single,
            plot_only=True,
        ),
        table_of(
            "roc_folds",
            "ROC curves of single folds",
            folds,
            (MODEL, Column("fold", "Fold", steps), *rates),
            plot_only=True,
        ),
    ]
    axes = (
        Axis("false_positive", "1 − specificity", limits=(0, 1)),
        Axis("sensitivity", "Sensitivity", limits=(0, 1.01)),
    )
    overlays = (
        Chart("", "", "roc_published", *axes, "line", series="protocol", panels=("model",), words=WORDS),
        Chart("", "", "roc_folds", *axes, "line", panels=("model",), words=WORDS, key="Folds of the first repeat"),
    )
    several_sets = len({key[0] for key in results}) > 1
    chart = Chart(
        "roc",
        f"ROC curves: {WORDS.get(main[0], main[0])}" if several_sets else "ROC curves",
        "roc",
        *axes,
        "line",
        lower="lower",
        upper="upper",
        series="protocol",
        panels=("model",),
        words=WORDS,
        reference="diagonal",
        caption=f"The mean over folds. The band holds {level * 100:g}% of single folds' curves." if nested else "",
        overlays=overlays if nested else (),
        scores=Scores("performance", "auc", "AUC", {SET.name: main[0]}),
    )
    return Part([table for table in tables if len(table.frame)], [chart])


def _confusion(entries: Counts, tally: Tally) -> Part:
    cells = [(truth, call) for truth in ("Positive", "Negative") for call in ("Positive", "Negative")]
    rows = [(*cell, tally.ledger.values[entry]) for cell, entry in zip(cells, entries, strict=True)]
    columns = (
        Column("label", "Label", Kind.LABEL),
        Column("predicted", "Predicted", Kind.LABEL),
        Column("patients", "Patients", Kind.COUNT, [(entry,) for entry in entries]),
    )
    caption = "The linear SVM, on patients that it was not fitted to, in a single pass."
    table = table_of("confusion", "Confusion matrix", rows, columns, caption)
    table.frame[["label", "predicted"]] = in_order(table.frame, "label", "predicted")[["label", "predicted"]]
    axes = Axis("predicted", "Predicted"), Axis("patients", "Patients")
    return Part(
        [table],
        [Chart("confusion", table.title, "confusion", *axes, "tile", series="label", key="Label", caption=caption)],
    )


def comparisons_part(results: Results, tally: Tally, level: float) -> Part:
    """The paper's tests on the folds of the first repeat, and a paired resampling of patients."""
    from scipy import stats

    sets, rows = list(dict.fromkeys(key[0] for key in results)), list[tuple[object, ...]]()

    def paired(name: str, first: Scored, second: Scored, test: str, p: float) -> None:
        gap, error = (
            first.auc - second.auc,
            np.sqrt(first.variance_inflation * (first.bootstrap_aucs - second.bootstrap_aucs).var()),
        )
        half = stats.norm.ppf((1 + level) / 2) * error
        bootstrap_p = 2 * stats.norm.sf(abs(gap) / error) if error else np.nan
        rows.append((name, gap, gap - half, gap + half, bootstrap_p, test, p))

    for name in sets:
        first, second = (results[name, model, "nested"] for model in MODELS)
        gaps = (first.first_fold_aucs - second.first_fold_aucs).round(12)
        paired(f"{name}: SVM − logistic", first, second, "Wilcoxon", stats.wilcoxon(gaps).pvalue if gaps.any() else 1.0)
    if len(sets) > 2:
        for model in MODELS:
            own = {name: results[name, model, "nested"] for name in sets}
            aucs = np.array([one.first_fold_aucs for one in own.values()]).round(12)
            overall = stats.friedmanchisquare(*aucs).pvalue if np.ptp(aucs, axis=0).any() else 1.0
            rows.append((f"{model}: all feature sets", *[np.nan] * 4, "Friedman", overall))
            dunn = dunn_bonferroni(aucs)
            for a, b in combinations(range(len(sets)), 2):
                test = ("Dunn-Bonferroni", dunn[a, b]) if overall < 0.05 else ("", np.nan)
                paired(f"{model}: {sets[b]} − {sets[a]}", own[sets[b]], own[sets[a]], *test)
    titles = {
        "comparison": "Comparison",
        "difference": "AUC difference",
        "lower": f"Lower {level * 100:g}%",
        "upper": f"Upper {level * 100:g}%",
        "bootstrap_p": "Bootstrap P",
        "fold_test": "Test on folds",
        "fold_p": "Its P",
    }
    caption = (
        "Prefer the bootstrap of patients. Folds are not independent, and five of them cannot give a Wilcoxon P below "
        "0.0625."
    )
    columns = [Column(*own, Kind.PUBLIC) for own in titles.items()]
    columns[0] = replace(columns[0], words={str(name): _in_words(str(name)) for name, *_ in rows})
    columns[1:4] = (replace(one, kind=Kind.AVERAGE, counts=[tally.classes] * len(rows)) for one in columns[1:4])
    return Part([table_of("comparisons", "Comparisons of nested AUCs", rows, columns, caption, in_report=True)])


def _in_words(comparison: str) -> str:
    within, _, compared = comparison.rpartition(": ")
    return f"{WORDS.get(within, within)}: {compared}"


def dunn_bonferroni(scores: np.ndarray) -> np.ndarray:
    """Dunn's pairwise comparisons of mean ranks after a Friedman test, with Bonferroni's correction.

    Parameters
    ----------
    scores : ndarray, shape (sets, folds)
        The sets are ranked within each fold.

    Returns
    -------
    ndarray, shape (sets, sets)
        Two-sided p-values times the number of pairs, at most 1.
    """
    from scipy import stats

    (sets, folds), ranks = scores.shape, stats.rankdata(scores, axis=0).mean(axis=1)
    z = np.abs(ranks[:, None] - ranks) / np.sqrt(sets * (sets + 1) / (6 * folds))
    return np.asarray((stats.norm.sf(z) * sets * (sets - 1)).clip(max=1))
