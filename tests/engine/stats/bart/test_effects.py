"""The groups' effects beside the trees, against draws from the prior that are weighted by the likelihood."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_ndtr, ndtr, ndtri

from obverse.engine.base.task import Task
from obverse.engine.stats.bart import gibbs
from obverse.engine.stats.bart.problem import Cells, Options
from obverse.engine.stats.bart.schedule import Schedule
from support.simulated_bart import each_row


@pytest.mark.slow
def test_the_slope_the_roughness_and_the_shares_have_their_posterior(monkeypatch):
    side, group = np.tile([0, 1], 3), np.repeat([0, 1, 2], 2)
    tested, exposed = np.array([12, 9, 14, 10, 8, 11]), np.array([6, 7, 2, 4, 6, 9])
    lean, variance = np.array([-0.6, 0.1, 0.5]), np.array([0.01, 0.04, 0.0])
    cells = Cells(side[:, None].astype(np.uint8), np.array([1]), tested, exposed, None, group, lean, variance)
    monkeypatch.setattr(Schedule, "checkpoints", lambda schedule: [schedule._cap])
    targets = replace(each_row(cells.bins), group=group)
    posterior = gibbs.sample(cells, targets, Options(trees=2, max_sweeps=30_000), Task())
    _, slope, roughness = gibbs.group_effects(posterior.stored)
    found = np.column_stack([slope, np.log(roughness), posterior.shares.reshape(-1, 6)])

    random, count = np.random.default_rng(0), 2_000_000
    leaves = random.normal(0, 3 / (2 * np.sqrt(2)), (count, 2, 2))
    trees = np.where(random.random((count, 2, 1)) < 0.95, leaves, leaves[:, :, :1]).sum(axis=1)
    slope, roughness = random.normal(1, 0.5, (count, 1)), 0.1 * np.abs(random.standard_t(3, (count, 1)))
    effects = random.normal(slope * lean, np.sqrt(roughness**2 + variance))
    fit = ndtri(exposed.sum() / tested.sum()) + trees[:, side] + effects[:, group]
    weight = np.exp(log_ndtr(fit) @ exposed + log_ndtr(-fit) @ (tested - exposed))
    drawn = np.column_stack([slope, np.log(roughness), ndtr(fit)])
    mean = np.average(drawn, 0, weight)
    spread = np.sqrt(np.average((drawn - mean) ** 2, 0, weight))
    np.testing.assert_array_less(np.abs(found.mean(axis=0) - mean) / spread, 0.06)
    np.testing.assert_allclose(found.std(axis=0), spread, rtol=0.06)
