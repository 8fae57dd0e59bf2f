import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from obverse.engine.base.task import Task
from obverse.engine.stats.pooling.posterior import pool
from obverse.engine.stats.pooling.prior import Basis
from obverse.engine.stats.smoothing.model import Observed


def pooled(events, size, most=None, shared=None, groups=None):
    count = len(events)
    groups = np.arange(count)[:, None] if groups is None else groups
    observed = Observed(np.arange(count), np.ones((count, 1)), events, events if most is None else most, size, False)
    return pool(Basis(1, groups), observed, np.zeros((count, 0)) if shared is None else shared, 1, Task())["cells"]


@pytest.mark.slow
def test_it_matches_weighting_prior_draws_by_the_likelihood():
    """A count, a zero, and a count that is withheld as 1-10; the first two share a sampling error."""
    size, shared = np.array([60.0, 12, 50]), np.array([[0.3], [0.3], [0]])
    found = logit(pooled(np.array([9.0, 0, 1]), size, np.array([9.0, 0, 10]), shared))

    random, count = np.random.default_rng(2), 2_000_000
    rough, level = np.abs(random.standard_t(3, (2, count, 1)))
    levels = random.standard_normal((count, 3)) * 0.7 * level * random.choice([0.15, 0.4, 1], (count, 1))
    logits = random.normal(-2, 5, (count, 1)) + levels - levels.mean(axis=1, keepdims=True)
    logits += 0.25 * rough * random.standard_normal((count, 3))
    seen = expit(logits + random.standard_normal((count, 1)) * shared.T).T
    weight = stats.binom.pmf(9, 60, seen[0].clip(1e-9)) * (1 - seen[1]) ** 12
    weight *= stats.binom.cdf(10, 50, seen[2]) - (1 - seen[2]) ** 50
    mean = np.average(logits, 0, weight)
    spread = np.sqrt(np.average((logits - mean) ** 2, 0, weight))
    np.testing.assert_array_less(np.abs(found.mean(axis=0) - mean) / spread, 0.12)
    np.testing.assert_allclose(found.std(axis=0), spread, rtol=0.15)


def test_an_error_that_all_strata_share_does_not_average_away():
    events, size = np.full(20, 500.0), np.full(20, 5000.0)
    overall = logit(pooled(events, size, shared=np.full((20, 1), 0.2))).mean(axis=1)
    assert overall.std() == pytest.approx(np.sqrt(0.2**2 + 1 / (20 * 5000 * 0.1 * 0.9)), rel=0.05)


def test_one_outlying_stratum_keeps_its_value_and_the_others_are_still_pooled():
    truth, size = np.append(0.03, np.full(29, 0.35)), np.full(30, 600.0)
    events = np.random.default_rng(3).binomial(600, truth).astype(float)
    found = pooled(events, size, groups=np.indices((5, 2, 3)).reshape(3, -1).T).mean(axis=0)
    assert abs(found[0] * 600 - events[0]) < np.sqrt(events[0]), "within its own standard error"
    assert found[1:].std() < 0.6 * (events / size)[1:].std()
