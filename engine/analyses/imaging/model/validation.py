"""How well a classifier does on patients that it has not seen, and whether that could be chance."""

import numpy as np

from obverse.engine.analyses.imaging.model.classifier import stratified_folds, train
from obverse.engine.analyses.imaging.settings import Validation
from obverse.engine.base.arrays import Arrays, Floats, Ints, Mask
from obverse.engine.base.task import Task
from obverse.engine.base.threads import in_threads
from obverse.engine.stats.classifiers.linear import MODELS, binned, fit_weights

ALPHA = 0.05


def concordance_tables(scores: Floats, folds: Ints, positive: Mask) -> tuple[Floats, Floats]:
    """Weighted concordance of each pair of a positive and a negative patient, summed over repeats.

    A pair is compared only when both are in one test fold, with a weight of one over that fold's number of pairs. The
    ratio of the two tables' sums is therefore the mean AUC over all folds of all repeats.

    Parameters
    ----------
    scores : ndarray, shape (repeats, patients)
        Out-of-fold scores, higher for positive.
    folds : ndarray of int, shape (repeats, patients)
        The fold in which each patient was tested, from 0.
    positive : ndarray of bool, shape (patients,)
        The labels.

    Returns
    -------
    concordant : ndarray, shape (positives, negatives)
        The weight with which the positive patient scored higher. A tie counts half.
    compared : ndarray, shape (positives, negatives)
        The weight with which the pair was compared.
    """
    concordant, compared = np.zeros((2, positive.sum(), (~positive).sum()))
    for own, fold in zip(scores, folds, strict=True):
        together = fold[positive, None] == fold[~positive]
        weight = together / (np.bincount(fold[positive]) * np.bincount(fold[~positive]))[fold[positive], None]
        concordant += weight * (1 + np.sign((own[positive, None] - own[~positive]).round(9))) / 2
        compared += weight
    return concordant, compared


def mean_auc(scores: Floats, folds: Ints, positive: Mask) -> float:
    """The area under the ROC curve within each test fold, averaged over folds and repeats.

    Parameters
    ----------
    scores : ndarray, shape (repeats, patients)
        Out-of-fold scores, higher for positive.
    folds : ndarray of int, shape (repeats, patients)
        The fold in which each patient was tested, from 0.
    positive : ndarray of bool, shape (patients,)
        The labels.

    Returns
    -------
    float
        From 0 to 1.
    """
    concordant, compared = concordance_tables(scores, folds, positive)
    return float(concordant.sum() / compared.sum())


def nested(values: Floats, positive: Mask, settings: Validation, task: Task) -> tuple[Floats, Ints, Ints]:
    """One nested cross-validation, in which binning, filtering and selection see only training patients.

    Parameters
    ----------
    values : ndarray, shape (patients, features)
        Features in their own units, with none missing.
    positive : ndarray of bool, shape (patients,)
        The labels. Folds follow the order of the patients, so shuffle them first.
    settings : Validation
    task : Task
        Checked for cancellation.

    Returns
    -------
    scores : ndarray, shape (patients, models)
        Out-of-fold scores. Above 0 predicts positive.
    folds : ndarray of int, shape (patients,)
        The outer fold in which each patient was tested.
    chosen : ndarray of int, shape (features,)
        How many outer folds selected each feature.
    """
    folds, scores = stratified_folds(positive, settings.folds), np.zeros((len(positive), len(MODELS)))
    chosen = np.zeros(values.shape[1], np.int64)
    for fold in range(settings.folds):
        classifier, _ = train(values[folds != fold], positive[folds != fold], settings, task)
        scores[folds == fold] = classifier.scores(values[folds == fold])
        chosen[classifier.chosen] += 1
    return scores, folds, chosen


def published(values: Floats, positive: Mask, settings: Validation, task: Task) -> Arrays:
    """The final classifier, and its cross-validation by the protocol of İnce et al. 2023.

    Features are binned and selected on all patients, and only the weights are refitted in each fold, so the scores are
    optimistic.

    Parameters
    ----------
    values : ndarray, shape (patients, features)
        Features in their own units, with none missing.
    positive : ndarray of bool, shape (patients,)
        The labels.
    settings : Validation
    task : Task
        Checked for cancellation.

    Returns
    -------
    dict of str to ndarray
        - ``chosen``, ``low``, ``high``, ``weights``: the fields of the final `Classifier`.
        - ``order``, ``accuracy``, shape (candidates,): the `Selection`, with NaN for the accuracy before any removal.
        - ``published_scores``, shape (1, patients, models), and ``published_folds``, shape (1, patients).
    """
    final, selection = train(values, positive, settings, task)
    codes, folds = binned(values[:, final.chosen], final.low, final.high), stratified_folds(positive, settings.folds)
    scores = np.zeros((len(positive), len(MODELS)))
    for fold in range(settings.folds):
        weights = fit_weights(codes[folds != fold], positive[folds != fold])
        scores[folds == fold] = codes[folds == fold] @ weights[:-1] + weights[-1]
    path = {"order": selection.order, "accuracy": np.append(np.nan, selection.accuracy)}
    return {**vars(final), **path, "published_scores": scores[None], "published_folds": folds[None]}


def validate(values: Floats, positive: Mask, settings: Validation, seed: int, name: str, task: Task) -> Arrays:
    """Repeated nested cross-validation, with a permutation test of its mean AUC.

    The mean AUC is compared with single nested runs on permuted labels. Permuting stops early by the sequential rule of
    Besag and Clifford 1991.

    Parameters
    ----------
    values : ndarray, shape (patients, features)
        Features in their own units, with none missing.
    positive : ndarray of bool, shape (patients,)
        The labels.
    settings : Validation
    seed : int
        With one seed every feature set meets the same shuffles, so that they can be compared fold by fold.
    name : str
        What progress messages call the feature set.
    task : Task
        For progress and cancellation.

    Returns
    -------
    dict of str to ndarray
        All that `published` returns, and:

        - ``nested_scores``, shape (repeats, patients, models), and ``nested_folds``, shape (repeats, patients).
        - ``times_chosen``, shape (features,): how many outer folds of all repeats selected each feature.
        - ``chance``, shape (permutations run, models): the AUCs on permuted labels.
        - ``p``, shape (models,): one-sided permutation p-values.
    """

    def repeat(number: int) -> tuple[Floats, Ints, Ints]:
        order = np.random.default_rng([seed, 0, number]).permutation(len(positive))
        scores, folds, chosen = nested(values[order], positive[order], settings, task)
        return scores[np.argsort(order)], folds[np.argsort(order)], chosen

    def permuted(number: int) -> list[float]:
        random = np.random.default_rng([seed, 1, number])
        labels = random.permutation(positive)
        scores, folds, _ = nested(random.permutation(values), labels, settings, task)
        return [mean_auc(own[None], folds[None], labels) for own in scores.T]

    found, repeats, null_aucs = published(values, positive, settings, task), [], []
    with in_threads(repeat, range(settings.repeats)) as results:
        for own in results:
            repeats.append(own)
            task.report(f"Cross-validating {name}", len(repeats) / settings.repeats)
    scores, folds, chosen = (np.array(own) for own in zip(*repeats, strict=True))
    observed = np.array([mean_auc(scores[..., model], folds, positive) for model in range(len(MODELS))])
    # Besag and Clifford's rule: once so many permutations have done as well, the rest cannot make it significant.
    enough = max(int(ALPHA * (settings.permutations + 1)), 10)
    with in_threads(permuted, range(settings.permutations)) as permutation_results:
        for aucs in permutation_results:
            null_aucs.append(aucs)
            task.report(f"Permuting the labels for {name}", len(null_aucs) / settings.permutations)
            exceedances = np.cumsum(np.array(null_aucs) >= observed - 1e-12, axis=0)
            if (exceedances[-1] >= enough).all():
                break
    p = [
        enough / (np.argmax(own >= enough) + 1) if own[-1] >= enough else (own[-1] + 1) / (len(own) + 1)
        for own in exceedances.T
    ]
    own_results = {"nested_scores": scores, "nested_folds": folds, "times_chosen": chosen.sum(axis=0)}
    return {**found, **own_results, "chance": np.array(null_aucs), "p": np.array(p)}
