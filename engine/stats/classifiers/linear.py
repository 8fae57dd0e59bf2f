"""A linear SVM and a logistic regression on features that are cut into equal bins."""

from dataclasses import dataclass

import numpy as np

from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.stats.classifiers import svm

MODELS = ("svm", "logistic")
BINS = 10


def binned(values: Floats, low: Floats, high: Floats) -> Floats:
    """Cut each feature into `BINS` bins of equal width, as in İnce et al. 2023.

    Parameters
    ----------
    values : ndarray, shape (patients, features)
    low, high : ndarray, shape (features,)
        Each feature's range in the training patients.

    Returns
    -------
    ndarray, shape (patients, features)
        Codes from 0 to 9, as floats. A value beyond the range takes the nearest bin, and a feature whose range
        is empty is 0.
    """
    return np.asarray(np.floor(BINS * (values - low) / np.where(high > low, high - low, np.inf)).clip(0, BINS - 1))


def fit_weights(codes: Floats, positive: Mask) -> Floats:
    """Fit a linear SVM and an L2-penalised logistic regression, both with C = 1 (İnce et al. 2023).

    Parameters
    ----------
    codes : ndarray, shape (patients, features)
        Binned features, from `binned`.
    positive : ndarray of bool, shape (patients,)
        The labels.

    Returns
    -------
    ndarray, shape (features + 1, models)
        Coefficients per bin, with the intercepts in the last row and a column for each of `MODELS`. A score
        above 0 predicts positive.
    """
    from sklearn.linear_model import LogisticRegression

    ordered = codes[np.argsort(positive, kind="stable")]
    weight, offset = svm.solve(ordered @ ordered.T, int((~positive).sum()))
    # The intercept is penalised like any weight, as liblinear does.
    logistic = LogisticRegression(solver="newton-cholesky", fit_intercept=False, tol=1e-10)
    logistic.fit(np.column_stack([codes, np.ones(len(codes))]), positive)
    return np.column_stack([-np.append(weight @ ordered, offset), logistic.coef_[0]])


@dataclass(frozen=True)
class Classifier:
    """The two fitted models, with the features and bins that they use.

    Attributes
    ----------
    chosen : ndarray of int, shape (chosen,)
        The selected columns of the table of features.
    low, high : ndarray, shape (chosen,)
        Their ranges in the training patients, which fix the bins.
    weights : ndarray, shape (chosen + 1, models)
        From `fit_weights`, with the intercepts last.
    """

    chosen: Ints
    low: Floats
    high: Floats
    weights: Floats

    def scores(self, values: Floats) -> Floats:
        """Each model's linear predictor.

        Parameters
        ----------
        values : ndarray, shape (patients, features)
            The whole table of features, not binned.

        Returns
        -------
        ndarray, shape (patients, models)
            The SVM's decision value and the logistic log odds. Above 0 predicts positive.
        """
        return np.asarray(binned(values[:, self.chosen], self.low, self.high) @ self.weights[:-1] + self.weights[-1])
