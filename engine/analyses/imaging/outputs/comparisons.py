"""Models and feature sets, compared in pairs."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from obverse.engine.analyses.imaging.inputs.saved_model import RIDGE
from obverse.engine.analyses.imaging.model.baselines import CLINICAL, WITH_CLINICAL
from obverse.engine.analyses.imaging.model.measures import Scored
from obverse.engine.analyses.imaging.outputs.layout import WORDS, Key, Results, table_of
from obverse.engine.analyses.imaging.outputs.patients import Tally
from obverse.engine.results.result import Column, Kind
from obverse.engine.results.summaries import Part
from obverse.engine.stats.classifiers.linear import MODELS


def comparisons_part(results: Results, main: Key, tally: Tally, level: float) -> Part:
    """A paired resampling of patients and, for the paper's pipeline, its tests on the folds of the first repeat."""
    from scipy import stats

    sets, rows = list(dict.fromkeys(key[0] for key in results if key[1] == MODELS[0])), list[tuple[object, ...]]()

    def paired(name: str, first: Scored, second: Scored, test: str, p: float) -> None:
        gap, error = (
            first.auc - second.auc,
            np.sqrt(first.variance_inflation * (first.bootstrap_aucs - second.bootstrap_aucs).var()),
        )
        half = stats.norm.ppf((1 + level) / 2) * error
        bootstrap_p = 2 * stats.norm.sf(abs(gap) / error) if error else np.nan
        rows.append((name, *map(tally.told, (gap, gap - half, gap + half)), bootstrap_p, test, p))

    default = {key[0]: own for key, own in results.items() if key[1:] == (RIDGE, "nested")}
    pairs = [(main[0], other) for other in default if other not in (main[0], WITH_CLINICAL)]
    for first_set, other in [*pairs, *[(WITH_CLINICAL, CLINICAL)] * (CLINICAL in default)]:
        paired(f"{RIDGE}: {first_set} − {other}", default[first_set], default[other], "", np.nan)
    for model in MODELS if default and sets else ():
        paired(f"{main[0]}: {RIDGE} − {model}", default[main[0]], results[main[0], model, "nested"], "", np.nan)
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
    columns[1:4] = (replace(one, kind=Kind.AVERAGE, counts=[tally.sizes] * len(rows)) for one in columns[1:4])
    table = table_of("comparisons", "Comparisons of nested AUCs", rows, columns, caption, in_report=True)
    return Part([table if sets else replace(table, columns=table.columns[:-2], caption="")] if rows else [])


def _in_words(comparison: str) -> str:
    within, _, compared = comparison.rpartition(": ")
    return f"{WORDS.get(within, within)}: " + " − ".join(WORDS.get(own, own) for own in compared.split(" − "))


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
