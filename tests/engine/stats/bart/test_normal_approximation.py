"""The tables and the layout that the sweeps rely on."""

import numba
import numpy as np
import pytest
from scipy.special import log_ndtr

from obverse.engine.base.task import Task
from obverse.engine.stats.bart.arrays import FULL
from obverse.engine.stats.bart.kernels import _log_importance_weight
from obverse.engine.stats.bart.normal_approximation import (
    NormalApproximation,
    order_by_likeness,
    pack_likelihood,
    taylor_expand,
)
from obverse.engine.stats.bart.problem import Cells


def packed(cells):
    approximation = NormalApproximation(*taylor_expand(cells, np.zeros(len(cells.tested))))
    return pack_likelihood(cells, order_by_likeness(cells), approximation, Task())


@pytest.mark.parametrize("exposed", [0, 1])
def test_the_tabled_likelihood_is_the_probit_one(exposed):
    log_weight = numba.njit(lambda cells, fit: _log_importance_weight(cells, fit, np.empty_like(fit)))
    one = np.ones(1, np.int64)
    likelihood, _ = packed(Cells(np.zeros((1, 1), np.uint8), one, one, one * exposed))
    alone = likelihood._replace(weight=0 * likelihood.weight, linear=0 * likelihood.linear)
    fits = np.append(np.random.default_rng(4).normal(0, 3, 300), np.linspace(-38, 38, 51))
    found = [log_weight(alone, np.full(64, fit)) for fit in fits]
    np.testing.assert_allclose(found, log_ndtr(fits if exposed else -fits), rtol=0, atol=1e-11)
    assert log_weight(alone, np.full(64, -1e9 if exposed else 1e9)) < -700


def test_a_split_on_any_column_leaves_most_words_whole():
    bins = np.indices((64, 2, 2, 64)).reshape(4, -1).T.astype(np.uint8)
    ones = np.ones(len(bins), np.int64)
    likelihood, places = packed(Cells(bins, np.array([63, 1, 1, 63]), ones, ones))
    assert sorted(places) == list(range(len(bins)))
    whole = ((likelihood.left == 0) | (likelihood.left == FULL)).mean(axis=1)
    assert whole.min() >= 7 / 8
