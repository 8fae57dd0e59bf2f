"""How well the paper's classifier does on patients that it has not seen, and whether that could be chance."""

import numpy as np

from obverse.engine.analyses.imaging.model.classifier import train
from obverse.engine.analyses.imaging.model.design import Design, stratified_folds
from obverse.engine.analyses.imaging.settings import Validation
from obverse.engine.base.arrays import Arrays, Floats, Ints, Mask
from obverse.engine.base.task import Task
from obverse.engine.base.threads import in_threads
from obverse.engine.stats.classifiers.linear import MODELS, binned, fit_weights

ALPHA = 0.05


def nested(values: Floats, positive: Mask, folds: Ints, settings: Validation, task: Task) -> tuple[Floats, Ints]:
    """One nested cross-validation, in which binning, filtering and selection see only training patients.

    Parameters
    ----------
    values : ndarray, shape (patients, features)
        Features in their own units, with none missing.
    positive : ndarray of bool, shape (patients,)
        The labels. Inner folds follow the order of the patients, so shuffle them first.
    folds : ndarray of int, shape (patients,)
        The outer fold in which each patient is tested.
    settings : Validation
    task : Task
        Checked for cancellation.

    Returns
    -------
    scores : ndarray, shape (patients, models)
        Out-of-fold scores. Above 0 predicts positive.
    chosen : ndarray of int, shape (features,)
        How many outer folds selected each feature.
    """
    scores, chosen = np.zeros((len(positive), len(MODELS))), np.zeros(values.shape[1], np.int64)
    for fold in np.unique(folds):
        classifier, _ = train(values[folds != fold], positive[folds != fold], settings, task)
        scores[folds == fold] = classifier.scores(values[folds == fold])
        chosen[classifier.chosen] += 1
    return scores, chosen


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


def validate(values: Floats, design: Design, settings: Validation, seed: int, name: str, task: Task) -> Arrays:
    """Repeated nested cross-validation, with a permutation test of its mean AUC.

    The mean AUC is compared with single nested runs on permuted labels. Permuting stops early by the sequential rule of
    Besag and Clifford 1991.

    Parameters
    ----------
    values : ndarray, shape (patients, features)
        Features in their own units, with none missing.
    design : Design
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
    positive = design.positive

    def repeat(number: int) -> tuple[Floats, Ints, Ints]:
        order = np.random.default_rng([seed, 0, number]).permutation(len(positive))
        folds = design.folds(settings.folds, np.random.default_rng([seed, 0, number]))
        scores, chosen = nested(values[order], positive[order], folds[order], settings, task)
        return scores[np.argsort(order)], folds, chosen

    def permuted(number: int) -> list[float]:
        random = np.random.default_rng([seed, 1, number])
        if design.is_plain:
            own, rows = Design.of(random.permutation(positive)), random.permutation(values)
            folds = stratified_folds(own.positive, settings.folds)
        else:
            own, rows = design.permuted(random), values
            folds = own.folds(settings.folds, random)
        return [own.auc(scores[None], folds[None]) for scores in nested(rows, own.positive, folds, settings, task)[0].T]

    found, repeats, null_aucs = published(values, positive, settings, task), [], []
    with in_threads(repeat, range(settings.repeats)) as results:
        for own in results:
            repeats.append(own)
            task.report(f"Cross-validating {name}", len(repeats) / settings.repeats)
    scores, folds, chosen = (np.array(own) for own in zip(*repeats, strict=True))
    observed = np.array([design.auc(scores[..., model], folds) for model in range(len(MODELS))])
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
