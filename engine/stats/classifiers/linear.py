"""A linear SVM and a logistic regression on features that are cut into equal bins."""

from dataclasses import dataclass

import numpy as np

from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.stats.classifiers import svm

MODELS = ("svm", "logistic")


BINS = 10


def binned(values: Floats, low: Floats, high: Floats) -> Floats:
    return np.asarray(np.floor(BINS * (values - low) / np.where(high > low, high - low, np.inf)).clip(0, BINS - 1))


def weights_for(codes: Floats, positive: Mask) -> Floats:
    """Feature by model, with the intercepts last. A score above 0 says positive."""
    from sklearn.linear_model import LogisticRegression

    ordered = codes[np.argsort(positive, kind="stable")]
    weight, offset = svm.solve(ordered @ ordered.T, int((~positive).sum()))
    # The intercept is penalised like any weight, as liblinear does.
    logistic = LogisticRegression(solver="newton-cholesky", fit_intercept=False, tol=1e-10)
    logistic.fit(np.column_stack([codes, np.ones(len(codes))]), positive)
    return np.column_stack([-np.append(weight @ ordered, offset), logistic.coef_[0]])


@dataclass(frozen=True)
class Classifier:
    chosen: Ints
    low: Floats
    high: Floats
    weights: Floats

    def scores(self, values: Floats) -> Floats:
        """Patient by model."""
        return np.asarray(binned(values[:, self.chosen], self.low, self.high) @ self.weights[:-1] + self.weights[-1])
