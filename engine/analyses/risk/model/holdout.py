"""How well BART and a logistic regression predict the exposure of cases that they were not fitted to."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Arrays, Floats
from obverse.engine.stats.bart.problem import Cells

HELD_OUT = 0.25
MODELS = ("BART", "Logistic regression")


def hold_out(cells: Cells, values: Floats, seed: int, bart: Callable[[Cells, Cells], Floats]) -> Arrays:
    """Refit both models without a quarter of the tested cases, stratified by exposure, and score them on it.

    Parameters
    ----------
    cells : Cells
        All the tested cases.
    values : ndarray, shape (cells, columns)
        The cells' covariates on their own scales, for the logistic regression.
    seed : int
        For the split.
    bart : callable
        Takes the training cells and bins of shape (held, columns); returns each row's probability of exposure.

    Returns
    -------
    dict of str to ndarray
        For the cells with held-out cases, their `exposed` and `unexposed` counts, shape (held,), and the probabilities
        `predicted` by each of MODELS, shape (2, held); and `auc` and `brier`, shape (2,). Empty where too few cases
        allow no split.
    """
    from sklearn.metrics import brier_score_loss, roc_auc_score

    random = np.random.default_rng([seed, 25])
    exposed, unexposed = (
        random.multivariate_hypergeometric(counts, round(HELD_OUT * counts.sum()))
        for counts in (cells.exposed, cells.tested - cells.exposed)
    )
    if not (exposed.any() and unexposed.any()):
        return {}
    training = replace(cells, tested=cells.tested - exposed - unexposed, exposed=cells.exposed - exposed)
    held = exposed + unexposed > 0
    kept = training.tested > 0
    compact = training.only(kept)
    predicted = np.stack([bart(compact, cells.only(held)), _logistic(values, training)[held]])
    outcome = np.repeat([1, 0], held.sum())
    weight = np.concatenate([exposed[held], unexposed[held]])
    return {
        "exposed": exposed[held],
        "unexposed": unexposed[held],
        "predicted": predicted,
        "auc": np.array([roc_auc_score(outcome, np.tile(p, 2), sample_weight=weight) for p in predicted]),
        "brier": np.array([brier_score_loss(outcome, np.tile(p, 2), sample_weight=weight) for p in predicted]),
    }


def _logistic(values: Floats, training: Cells) -> Floats:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import scale

    values = scale(values)
    weight = np.concatenate([training.exposed, training.tested - training.exposed])
    rows = np.flatnonzero(weight)
    # A trace of penalty makes redundant indicators and separated levels harmless.
    model = LogisticRegression(alpha=1e-3, solver="newton-cholesky")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(values[rows % len(values)], rows < len(values), sample_weight=weight[rows])
    return np.asarray(model.predict_proba(values)[:, 1])


def quantile_bins(predicted: Floats, cases: NDArray[np.int64], bins: int) -> NDArray[np.int64]:
    """Group cells by their prediction into bins with about equal numbers of cases. Ties stay together.

    Parameters
    ----------
    predicted : ndarray, shape (cells,)
        Probabilities of exposure.
    cases : ndarray of int, shape (cells,)
        The cases in each cell.
    bins : int
        The most bins to make.

    Returns
    -------
    ndarray of int, shape (cells,)
        Each cell's bin, numbered without gaps from the highest prediction down.
    """
    _, level = np.unique(-predicted, return_inverse=True)
    size = np.bincount(level, cases)
    position = (np.cumsum(size) - size / 2) / size.sum()
    return np.unique((position * bins).astype(int), return_inverse=True)[1][level].astype(np.int64)
