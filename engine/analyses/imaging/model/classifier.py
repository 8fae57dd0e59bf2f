"""From a table of features to a classifier: binning, the correlation filter, backward selection and the two models."""

from dataclasses import dataclass

import numpy as np

from obverse.engine.analyses.imaging.settings import Validation
from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.task import Task
from obverse.engine.stats.classifiers import svm
from obverse.engine.stats.classifiers.linear import Classifier, binned, weights_for


def folds_of(positive: Mask, count: int) -> Ints:
    """Stratified, in the order given."""
    from sklearn.model_selection import StratifiedKFold

    folds = np.zeros(len(positive), np.int64)
    for fold, (_, tested) in enumerate(StratifiedKFold(count).split(positive, positive)):
        folds[tested] = fold
    return folds


def candidates_in(codes: Floats, positive: Mask, settings: Validation) -> Ints:
    """Features that vary, and that resemble no earlier one, whether that was kept or not."""
    varying = np.flatnonzero(np.ptp(codes, axis=0))
    centred = codes[:, varying] - codes[:, varying].mean(axis=0)
    unit, kept, block = (centred / np.linalg.norm(centred, axis=0)).T, np.arange(len(varying)), 128
    for first in range(0, len(unit), block):
        later = kept[kept > first]
        alike = np.abs(unit[later] @ unit[first : first + block].T) > settings.correlation + 1e-12
        alike &= later[:, None] > first + np.arange(alike.shape[1])
        kept = np.append(kept[kept <= first], later[~alike.any(axis=1)])
    strongest = np.argsort(-np.abs(unit[kept] @ positive).round(12), kind="stable")[: settings.most_candidates]
    return np.asarray(varying[np.sort(kept[strongest])])


@dataclass(frozen=True)
class Selection:
    order: Ints
    """The candidates as they were removed, and last the one that was left."""
    accuracy: Floats
    """After each removal."""

    @property
    def chosen(self) -> Ints:
        """The smallest set that scored best."""
        best = np.flatnonzero(self.accuracy > self.accuracy.max(initial=0) - svm.TIE)
        return np.sort(self.order[best[-1] + 1 if len(best) else 0 :])


def select(codes: Floats, positive: Mask, settings: Validation, task: Task) -> Selection:
    left, folds = candidates_in(codes, positive, settings).tolist(), folds_of(positive, settings.folds)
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
    low, high = values.min(axis=0), values.max(axis=0)
    codes = binned(values, low, high)
    selection = select(codes, positive, settings, task)
    chosen = selection.chosen
    return Classifier(chosen, low[chosen], high[chosen], weights_for(codes[:, chosen], positive)), selection
