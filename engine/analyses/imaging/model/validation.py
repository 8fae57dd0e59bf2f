"""How well a classifier does on patients that it has not seen, and whether that could be chance."""

import numpy as np

from obverse.engine.analyses.imaging.model.classifier import folds_of, train
from obverse.engine.analyses.imaging.settings import Validation
from obverse.engine.base.arrays import Arrays, Floats, Ints, Mask
from obverse.engine.base.task import Task
from obverse.engine.base.threads import in_threads
from obverse.engine.stats.classifiers.linear import MODELS, binned, weights_for

ALPHA = 0.05


def pair_tables(scores: Floats, folds: Ints, positive: Mask) -> tuple[Floats, Floats]:
    """Positive by negative patient: the weight of their being in the right order, and of their being compared.

    The ratio of the two sums is the mean AUC over all folds of all repeats.
    """
    right, compared = np.zeros((2, positive.sum(), (~positive).sum()))
    for own, fold in zip(scores, folds, strict=True):
        together = fold[positive, None] == fold[~positive]
        weight = together / (np.bincount(fold[positive]) * np.bincount(fold[~positive]))[fold[positive], None]
        right += weight * (1 + np.sign((own[positive, None] - own[~positive]).round(9))) / 2
        compared += weight
    return right, compared


def mean_auc(scores: Floats, folds: Ints, positive: Mask) -> float:
    right, compared = pair_tables(scores, folds, positive)
    return float(right.sum() / compared.sum())


def nested(values: Floats, positive: Mask, settings: Validation, task: Task) -> tuple[Floats, Ints, Ints]:
    """Each patient's scores and fold, and how often each feature was chosen. Every step sees only training patients."""
    folds, scores = folds_of(positive, settings.folds), np.zeros((len(positive), len(MODELS)))
    chosen = np.zeros(values.shape[1], np.int64)
    for fold in range(settings.folds):
        classifier, _ = train(values[folds != fold], positive[folds != fold], settings, task)
        scores[folds == fold] = classifier.scores(values[folds == fold])
        chosen[classifier.chosen] += 1
    return scores, folds, chosen


def published(values: Floats, positive: Mask, settings: Validation, task: Task) -> Arrays:
    """The final classifier, and its cross-validation on the very patients who chose its features."""
    final, selection = train(values, positive, settings, task)
    codes, folds = binned(values[:, final.chosen], final.low, final.high), folds_of(positive, settings.folds)
    scores = np.zeros((len(positive), len(MODELS)))
    for fold in range(settings.folds):
        weights = weights_for(codes[folds != fold], positive[folds != fold])
        scores[folds == fold] = codes[folds == fold] @ weights[:-1] + weights[-1]
    path = {"order": selection.order, "accuracy": np.append(np.nan, selection.accuracy)}
    return {**vars(final), **path, "published_scores": scores[None], "published_folds": folds[None]}


def validate(values: Floats, positive: Mask, settings: Validation, seed: int, name: str, task: Task) -> Arrays:
    """Every feature set meets the same shuffles, so that they can be compared fold by fold."""

    def repeat(number: int) -> tuple[Floats, Ints, Ints]:
        order = np.random.default_rng([seed, 0, number]).permutation(len(positive))
        scores, folds, chosen = nested(values[order], positive[order], settings, task)
        return scores[np.argsort(order)], folds[np.argsort(order)], chosen

    def permuted(number: int) -> list[float]:
        random = np.random.default_rng([seed, 1, number])
        labels = random.permutation(positive)
        scores, folds, _ = nested(random.permutation(values), labels, settings, task)
        return [mean_auc(own[None], folds[None], labels) for own in scores.T]

    found, repeats, chance = published(values, positive, settings, task), [], []
    with in_threads(repeat, range(settings.repeats)) as results:
        for own in results:
            repeats.append(own)
            task.report(f"Cross-validating {name}", len(repeats) / settings.repeats)
    scores, folds, chosen = (np.array(own) for own in zip(*repeats, strict=True))
    observed = np.array([mean_auc(scores[..., model], folds, positive) for model in range(len(MODELS))])
    # Besag and Clifford's rule: once so many permutations have done as well, the rest cannot make it significant.
    enough = max(int(ALPHA * (settings.permutations + 1)), 10)
    with in_threads(permuted, range(settings.permutations)) as results_by_chance:
        for aucs in results_by_chance:
            chance.append(aucs)
            task.report(f"Permuting the labels for {name}", len(chance) / settings.permutations)
            if ((as_good := np.cumsum(np.array(chance) >= observed - 1e-12, axis=0))[-1] >= enough).all():
                break
    p = [
        enough / (np.argmax(own >= enough) + 1) if own[-1] >= enough else (own[-1] + 1) / (len(own) + 1)
        for own in as_good.T
    ]
    own_results = {"nested_scores": scores, "nested_folds": folds, "times_chosen": chosen.sum(axis=0)}
    return {**found, **own_results, "chance": np.array(chance), "p": np.array(p)}
