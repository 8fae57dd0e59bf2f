"""The paper's classifier: binning, the correlation filter, backward selection and the two models."""

from dataclasses import dataclass

import numpy as np

from obverse.engine.analyses.imaging.model.design import stratified_folds
from obverse.engine.analyses.imaging.settings import Validation
from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.task import Task
from obverse.engine.stats.classifiers import svm
from obverse.engine.stats.classifiers.linear import Classifier, binned, fit_weights


def correlation_filter(codes: Floats, positive: Mask, settings: Validation) -> Ints:
    """The features that pass the Pearson correlation filter of İnce et al. 2023.

    A feature is dropped if it is constant, or if its absolute correlation with any earlier one, kept or not, is above
    `settings.correlation`. Of the rest, the `settings.most_candidates` most correlated with the label stay.

    Parameters
    ----------
    codes : ndarray, shape (patients, features)
        Binned features, from `binned`.
    positive : ndarray of bool, shape (patients,)
        The labels.
    settings : Validation

    Returns
    -------
    ndarray of int, shape (candidates,)
        Columns of `codes`, ascending.
    """
    varying = np.flatnonzero(np.ptp(codes, axis=0))
    centred = codes[:, varying] - codes[:, varying].mean(axis=0)
    unit, kept, block = (centred / np.linalg.norm(centred, axis=0)).T, np.arange(len(varying)), 128
    for first in range(0, len(unit), block):
        later = kept[kept > first]
        correlated = np.abs(unit[later] @ unit[first : first + block].T) > settings.correlation + 1e-12
        correlated &= later[:, None] > first + np.arange(correlated.shape[1])
        kept = np.append(kept[kept <= first], later[~correlated.any(axis=1)])
    strongest = np.argsort(-np.abs(unit[kept] @ positive).round(12), kind="stable")[: settings.most_candidates]
    return np.asarray(varying[np.sort(kept[strongest])])


@dataclass(frozen=True)
class Selection:
    """The path of a backward selection.

    Attributes
    ----------
    order : ndarray of int, shape (candidates,)
        The candidates' columns as they were removed, and last the one that was left.
    accuracy : ndarray, shape (candidates - 1,)
        The mean accuracy over the inner folds after each removal, as a proportion.
    """

    order: Ints
    accuracy: Floats

    @property
    def chosen(self) -> Ints:
        """The columns of the smallest set that scored best, ascending."""
        best = np.flatnonzero(self.accuracy > self.accuracy.max(initial=0) - svm.TIE)
        return np.sort(self.order[best[-1] + 1 if len(best) else 0 :])


def select(codes: Floats, positive: Mask, settings: Validation, task: Task) -> Selection:
    """Backward selection with a linear SVM, after İnce et al. 2023.

    From the features that pass `correlation_filter`, each step removes the one whose loss leaves the highest
    cross-validated accuracy, until one is left. A tie removes the earliest column.

    Parameters
    ----------
    codes : ndarray, shape (patients, features)
        Binned features, from `binned`.
    positive : ndarray of bool, shape (patients,)
        The labels.
    settings : Validation
    task : Task
        Checked for cancellation.

    Returns
    -------
    Selection
    """
    left, folds = correlation_filter(codes, positive, settings).tolist(), stratified_folds(positive, settings.folds)
    roles = np.where(folds == np.arange(settings.folds)[:, None], 2, positive)
    rows, sizes = np.argsort(roles, axis=1, kind="stable"), np.column_stack([(roles < 2).sum(1), (roles == 0).sum(1)])
    gram, errors, removed, accuracy = codes[:, left] @ codes[:, left].T, np.zeros(settings.folds), [], []
    labels, weights = positive.astype(np.int64), np.zeros(rows.shape)
    while len(left) > 1:
        task.check()
        own = np.ascontiguousarray(codes.T[left])
        place, errors = svm.best_removal(gram, own, labels, rows, sizes, np.argsort(-errors), weights)
        gram = gram - np.outer(own[place], own[place])
        removed.append(left.pop(place))
        accuracy.append(1 - errors.mean())
    return Selection(np.array(removed + left, np.int64), np.array(accuracy))


def train(values: Floats, positive: Mask, settings: Validation, task: Task) -> tuple[Classifier, Selection]:
    """Bin, filter and select features, and fit both models to the selection.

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
    classifier : Classifier
    selection : Selection
        The path that led to its features.
    """
    low, high = values.min(axis=0), values.max(axis=0)
    codes = binned(values, low, high)
    selection = select(codes, positive, settings, task)
    chosen = selection.chosen
    return Classifier(chosen, low[chosen], high[chosen], fit_weights(codes[:, chosen], positive)), selection
