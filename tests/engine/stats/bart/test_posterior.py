"""The sampler draws from the posterior of the model that it claims."""

import itertools
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import log_ndtr, ndtr, ndtri
from scipy.stats import norm, qmc

from obverse.engine.base.task import Task
from obverse.engine.stats.bart import chains, gibbs
from obverse.engine.stats.bart.diagnostics import diagnose
from obverse.engine.stats.bart.problem import Cells, Options
from obverse.engine.stats.bart.schedule import Schedule
from support.simulated_bart import each_row, factorial_cases, grid, group, registry_cases, stratum_means

pytestmark = pytest.mark.slow


@pytest.fixture
def run_to_cap(monkeypatch):
    monkeypatch.setattr(Schedule, "checkpoints", lambda schedule: [schedule._cap])


def make_cells(bins, tested, exposed):
    bins = np.asarray(bins, np.uint8)
    each = np.ones(len(bins), np.int64)
    return Cells(bins, bins.max(axis=0).astype(np.int64), each * tested, each * exposed)


def every_tree(bins, ranges, options, weights=None, inside=None, depth=0):
    """Each tree's prior probability, its leaves as sets of rows, and its number of splits by column."""
    inside = np.ones(len(bins), bool) if inside is None else inside
    weights = np.ones(len(ranges)) if weights is None else weights
    columns = [column for column, (low, high) in enumerate(ranges) if low < high]
    split = options.split_base / (1 + depth) ** options.split_power if columns else 0
    trees = [(1 - split, [inside], np.zeros(len(ranges)))]
    for column in columns:
        low, high = ranges[column]
        for cut in range(low, high):
            left = bins[:, column] <= cut
            sides = [
                every_tree(
                    bins, [*ranges[:column], span, *ranges[column + 1 :]], options, weights, inside & side, depth + 1
                )
                for span, side in [((low, cut), left), ((cut + 1, high), ~left)]
            ]
            for (p, these, a), (q, those, b) in itertools.product(*sides):
                chance = split * weights[column] / weights[columns].sum() / (high - low) * p * q
                trees.append((chance, these + those, a + b + np.eye(len(ranges))[column]))
    return trees


def exact_moments(cells, options):
    """Posterior means of each cell's share, of its square, and of the splits by column, over every forest."""
    partitions = defaultdict(lambda: np.zeros(1 + len(cells.cuts)))
    for chance, leaves, splits in every_tree(cells.bins, [(0, cuts) for cuts in cells.cuts], options, cells.weights):
        together = sum(np.outer(leaf, leaf).astype(int) for leaf in leaves)
        partitions[tuple(together.ravel())] += chance * np.append(1, splits)
    count = len(cells.bins)
    offset = ndtri(cells.exposed.sum() / cells.tested.sum()) if cells.tested.any() else 0
    normals = norm.ppf(qmc.Sobol(count, seed=1).random(2**14))
    evidence, moments = 0, 0
    for forest in itertools.product(partitions.items(), repeat=options.trees):
        covariance = sum(np.reshape(together, (count, count)) for together, _ in forest)
        variances, axes = np.linalg.eigh(covariance * 9 / options.shrinkage**2 / options.trees)
        fit = offset + normals @ (axes * np.sqrt(variances.clip(0))).T[::-1]
        weight = np.exp(log_ndtr(fit) @ cells.exposed + log_ndtr(-fit) @ (cells.tested - cells.exposed))
        weight *= np.prod([sums[0] for _, sums in forest])
        splits = sum(sums[1:] / sums[0] for _, sums in forest)
        evidence += weight.sum()
        moments += np.concatenate([weight @ ndtr(fit), weight @ ndtr(fit) ** 2, weight.sum() * splits])
    return moments / evidence


def standard_errors(draws):
    return draws.std(axis=(0, 1)) / np.sqrt(diagnose(draws)[1])


def assert_exact(cells, options):
    posterior = gibbs.sample(cells, each_row(cells.bins), options, Task())
    splits = gibbs.split_counts(posterior.stored, len(cells.cuts))
    draws = np.concatenate([posterior.shares, posterior.shares**2, splits], axis=2)
    error = np.abs(draws.mean(axis=(0, 1)) - exact_moments(cells, options))
    assert posterior.ess_bulk.min() > 3000
    assert np.all(error <= 4 * standard_errors(draws) + 1e-9)


@pytest.mark.parametrize(
    ("cells", "trees"),
    [
        pytest.param(make_cells(grid(3, 2), [4, 6, 0, 5, 3, 7], [0, 5, 0, 1, 3, 7]), 1, id="one tree"),
        pytest.param(make_cells(grid(2, 2), [9, 4, 12, 1], [1, 3, 12, 0]), 2, id="two trees"),
        pytest.param(make_cells(grid(6), 3, [0, 0, 2, 1, 3, 3]), 1, id="many cuts"),
        pytest.param(make_cells(np.eye(3), [8, 5, 6], [1, 4, 6]), 2, id="indicators, with empty leaves"),
        pytest.param(make_cells(grid(2), 30, [30, 4]), 3, id="lone binary, one level all exposed"),
        pytest.param(make_cells(grid(1), 10, 8), 3, id="constant"),
        pytest.param(make_cells(grid(1, 3, 1), 5, [1, 2, 5]), 2, id="constants beside another"),
    ],
)
@pytest.mark.parametrize("split_power", [2.0, 0.5])
def test_it_matches_the_enumerated_posterior(run_to_cap, cells, trees, split_power):
    assert_exact(cells, Options(trees=trees, split_power=split_power, max_sweeps=16_000 if trees > 1 else 64_000))


def test_trees_moved_in_separate_groups_match_the_enumerated_posterior(run_to_cap, monkeypatch):
    monkeypatch.setattr(chains, "GROUP_LEAVES", 1)
    assert_exact(make_cells(grid(3), [9, 4, 12], [1, 3, 12]), Options(trees=3, max_sweeps=16_000))


def test_columns_of_unequal_weight_match_the_enumerated_posterior(run_to_cap):
    cells = make_cells(grid(1, 3, 2), [4, 6, 0, 5, 3, 7], [0, 5, 0, 1, 3, 7])
    assert_exact(replace(cells, weights=np.array([3, 1, 6])), Options(trees=1, split_power=0.5, max_sweeps=64_000))


def test_a_wrong_approximation_leaves_the_posterior_exact(run_to_cap, monkeypatch):
    taylor_expand = chains.taylor_expand
    monkeypatch.setattr(chains, "taylor_expand", lambda cells, fit: taylor_expand(cells, fit) * [[0.7], [1.0], [0.7]])
    assert_exact(make_cells(grid(2, 2), [9, 4, 12, 1], [1, 3, 10, 0]), Options(trees=2, max_sweeps=32_000))


@pytest.mark.parametrize("split_power", [2.0, 0.3])
def test_with_no_data_it_returns_the_prior(run_to_cap, split_power):
    cells, options = make_cells(grid(4, 2), 0, 0), Options(trees=20, split_power=split_power, max_sweeps=1100)
    posterior = gibbs.sample(cells, each_row(cells.bins), options, Task())
    trees = every_tree(cells.bins, [(0, 3), (0, 1)], options)
    together = sum(chance * np.outer(leaf, leaf) for chance, leaves, _ in trees for leaf in leaves)
    splits = options.trees * sum(chance * splits for chance, _, splits in trees)

    fit = ndtri(posterior.shares)
    draws = np.concatenate([fit, fit * fit[:, :, :1], gibbs.split_counts(posterior.stored, 2)], axis=2)
    expected = np.concatenate([np.zeros(8), 1.5**2 * together[0], splits])
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - expected) < 4 * standard_errors(draws))


@pytest.fixture(scope="module")
def factorial():
    cells, _ = group(*factorial_cases())
    return cells, gibbs.sample(cells, each_row(cells.bins), Options(), Task())


def test_it_agrees_with_dbarts_run_long(factorial):
    _, posterior = factorial
    mean, sd = np.loadtxt(Path(__file__).with_name("dbarts_reference.csv"), delimiter=",", skiprows=2).T
    gap = np.abs(posterior.shares.mean(axis=(0, 1)) - mean) / sd
    ratio = posterior.shares.std(axis=(0, 1)) / sd
    assert posterior.converged
    assert gap.mean() < 0.05
    assert gap.max() < 0.15
    assert ratio.mean() == pytest.approx(1, abs=0.02)
    assert ratio == pytest.approx(1, abs=0.1)


def test_reordering_columns_levels_and_cells_changes_nothing_beyond_monte_carlo_error(factorial):
    cells, posterior = factorial
    bins = (cells.cuts - cells.bins).astype(np.uint8)[:, ::-1]
    mirrored = Cells(bins[::-1], cells.cuts[::-1], cells.tested[::-1], cells.exposed[::-1])
    other = gibbs.sample(mirrored, each_row(bins), Options(seed=2), Task())
    error = np.hypot(standard_errors(posterior.shares), standard_errors(other.shares))
    assert np.all(np.abs(posterior.row_means - other.row_means) < 4 * error)


def test_a_brief_fit_is_near_the_full_one(factorial):
    cells, posterior = factorial
    brief = gibbs.sample_briefly(cells, cells, Options(), Task())
    assert np.all(np.abs(brief - posterior.row_means) < posterior.shares.std(axis=(0, 1)))


def test_millions_of_cases_give_the_binomial_answer():
    """With this much data the prior has no say, and rounding error would show."""
    truth = np.array([0.2, 0.75, 0.5, 0.97])
    cells = make_cells(grid(2, 2), 2_000_000, (2_000_000 * truth).astype(int))
    posterior = gibbs.sample(cells, each_row(cells.bins), Options(), Task())
    sd = np.sqrt(truth * (1 - truth) / 2_000_000)
    assert posterior.converged
    assert np.all(np.abs(posterior.row_means - truth) < 0.12 * sd)
    assert posterior.shares.std(axis=(0, 1)) == pytest.approx(sd, rel=0.07)


def test_a_covariate_that_separates_the_exposed_still_converges():
    bins, exposed, stratum = registry_cases(2000)
    cells, cell = group(bins, exposed | (bins[:, 1] == 1))
    posterior = gibbs.sample(cells, stratum_means(cells, cell, stratum), Options(trees=20), Task())
    assert posterior.converged
    assert np.median(posterior.row_means[cells.bins[:, 1] == 1]) > 0.99
