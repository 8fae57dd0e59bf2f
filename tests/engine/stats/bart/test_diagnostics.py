import numpy as np
import pytest
from scipy.signal import lfilter

from obverse.engine.stats.bart.diagnostics import diagnose


def test_it_tells_independent_correlated_separated_and_constant_draws_apart():
    noise = np.random.default_rng(1).normal(size=(4, 5000))
    targets = [noise, lfilter([1], [1, -0.8], noise), noise + np.arange(4)[:, None], np.ones_like(noise)]
    rhat, bulk, tail = diagnose(np.stack(targets, axis=2))
    assert rhat[[0, 1, 3]] == pytest.approx(1, abs=0.005)
    assert rhat[2] > 1.4
    assert bulk[[0, 1, 3]] == pytest.approx([20_000, 20_000 * (1 - 0.8) / (1 + 0.8), 20_000], rel=0.15)
    assert tail[[0, 3]] == pytest.approx(20_000, rel=0.15)


def test_chains_stuck_at_different_values_have_not_converged():
    rhat, _, _ = diagnose(np.arange(4.0)[:, None, None] * np.ones((4, 100, 1)))
    assert not rhat[0] <= 1.01
