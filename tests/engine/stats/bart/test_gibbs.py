"""Runs repeat, resume, stop and predict as promised."""

import os
import threading
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from obverse.engine.base.task import Cancelled, Task
from obverse.engine.stats.bart import chains, forests, gibbs
from obverse.engine.stats.bart.arrays import LEAF
from obverse.engine.stats.bart.diagnostics import diagnose
from obverse.engine.stats.bart.problem import Cells, Options, Targets
from obverse.engine.stats.bart.schedule import Schedule
from support.simulated_bart import each_row, factorial_cases, group, registry_cases, stratum_means

CELLS, CELL = group(*factorial_cases())
OPTIONS = Options(trees=5)
EVERYONE = stratum_means(CELLS, CELL, np.zeros(len(CELL), np.int64))
ROWS = each_row(CELLS.bins[::6])


def run(targets, stored=None, **changes):
    return gibbs.sample(CELLS, targets, replace(OPTIONS, **changes), Task(), stored)


def assert_same(one, other):
    assert one.sweeps == other.sweeps
    for name in ["shares", "row_means", "rhat", "ess_bulk", "ess_tail"]:
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))


@pytest.fixture(scope="module")
def fitted():
    return run(ROWS)


def test_it_stops_once_every_target_has_converged(fitted):
    assert fitted.converged
    assert fitted.sweeps < OPTIONS.max_sweeps
    assert 2000 <= fitted.shares.shape[0] * fitted.shares.shape[1] <= 8000
    np.testing.assert_allclose([fitted.rhat, fitted.ess_bulk, fitted.ess_tail], diagnose(fitted.shares))
    np.testing.assert_allclose(fitted.row_means, fitted.shares.mean(axis=(0, 1)))


@pytest.mark.parametrize("cap", [1, 9, 40])
def test_it_stops_at_the_cap_and_says_so(cap):
    posterior = run(ROWS, max_sweeps=cap)
    assert posterior.sweeps == cap
    assert not posterior.converged
    assert np.all((posterior.shares > 0) & (posterior.shares < 1))


def test_chains_and_seeds_differ(fitted):
    firsts = [*fitted.shares[:, 0, 0], *run(ROWS, seed=2, max_sweeps=300).shares[:, 0, 0]]
    assert len(set(firsts)) == 8


@pytest.mark.parametrize("threads", [1, 3])
def test_the_thread_count_changes_nothing(fitted, monkeypatch, threads):
    monkeypatch.setattr(os, "cpu_count", lambda: threads)
    assert_same(run(ROWS), fitted)


@pytest.mark.parametrize("earlier_cap", [30, 333])
def test_going_on_from_a_capped_run_equals_a_fresh_run(fitted, earlier_cap):
    capped = run(ROWS, max_sweeps=earlier_cap)
    before = {name: array.copy() for name, array in capped.stored.items()}
    for array in capped.stored.values():
        array.flags.writeable = False
    assert_same(run(ROWS, capped.stored), fitted)
    np.testing.assert_equal(capped.stored, before)


@pytest.mark.slow
def test_resuming_equals_a_fresh_run_through_thinning_and_separate_groups(monkeypatch):
    monkeypatch.setattr(gibbs, "ESS_NEEDED", 10**9)
    monkeypatch.setattr(chains, "GROUP_LEAVES", 10)
    short, long = run(EVERYONE, max_sweeps=2345), run(EVERYONE, max_sweeps=4567)
    assert_same(run(EVERYONE, short.stored, max_sweeps=4567), long)
    assert_same(run(EVERYONE, long.stored, max_sweeps=2345), short)


def test_new_targets_equal_a_fresh_run_whether_they_need_fewer_sweeps_or_more(fitted, monkeypatch):
    easy = run(EVERYONE)
    assert easy.sweeps < fitted.sweeps
    assert_same(run(ROWS, easy.stored), fitted)
    monkeypatch.setattr(chains, "run_sweeps", None)
    replayed = run(EVERYONE, fitted.stored)
    assert_same(replayed, easy)
    assert replayed.cpu_seconds == fitted.cpu_seconds
    np.testing.assert_array_equal(gibbs.predict(replayed.stored, EVERYONE), easy.shares)


def test_the_same_question_needs_no_kernel(fitted, monkeypatch):
    monkeypatch.setattr(chains, "run_sweeps", None)
    monkeypatch.setattr(forests, "_predict", None)
    again = run(ROWS, fitted.stored)
    assert_same(again, fitted)
    assert again.cpu_seconds == fitted.cpu_seconds


def test_cancel_stops_the_kernels_in_the_middle_of_their_work(monkeypatch):
    gibbs.compile_kernels()
    monkeypatch.setattr(chains, "MOVES", 10**12)
    reports = []

    def watch(progress):
        reports.append(progress.detail)
        if reports.count("Warming up") == 4:
            task.cancel()

    task = Task(watch)
    with pytest.raises(Cancelled):
        gibbs.sample(CELLS, ROWS, OPTIONS, task)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("sampler")]


def test_progress_rises_and_names_the_diagnostics():
    reports = []
    gibbs.sample(CELLS, ROWS, OPTIONS, Task(reports.append))
    fractions = [report.fraction for report in reports if report.stage == gibbs.STAGE]
    assert fractions == sorted(fractions)
    assert 0.3 < fractions[-1] <= 1
    assert any("R-hat" in report.detail for report in reports)


def walk(nodes, rules, bins):
    """One tree's value for each row, consuming its nodes."""
    rule, value = next(nodes)
    if rule == LEAF:
        return np.full(len(bins), float(value))
    column, cut = rules[rule]
    return np.where(bins[:, column] <= cut, walk(nodes, rules, bins), walk(nodes, rules, bins))


@pytest.mark.parametrize("rows", [1, 64, 2500])
def test_prediction_and_split_counts_match_walking_the_trees(rows):
    random = np.random.default_rng(rows)
    cells, _ = group(*registry_cases(500, continuous=True)[:2])
    bins = random.integers(0, cells.cuts + 1, (rows, len(cells.cuts))).astype(np.uint8)
    weights = random.dirichlet(np.ones(rows), 3)
    target, row = np.nonzero(weights)
    targets = Targets(bins, row, target, weights[target, row], 3)
    posterior = gibbs.sample(cells, targets, Options(trees=7, chains=2, max_sweeps=20), Task())

    stored, probabilities, counts = posterior.stored, [], []
    rules = [(column, cut) for column, cuts in enumerate(cells.cuts) for cut in range(cuts)]
    for own in np.split(np.arange(stored["tree_starts"][-1]), stored["tree_starts"][1:-1]):
        nodes = zip(stored["tree_rules"][own], stored["tree_values"][own], strict=True)
        probabilities.append(ndtr(stored["offset"] + sum(walk(nodes, rules, bins) for _ in range(7))))
        columns = [rules[rule][0] for rule in stored["tree_rules"][own] if rule != LEAF]
        counts.append(np.bincount(columns, minlength=len(cells.cuts)))
    np.testing.assert_allclose(posterior.shares.reshape(-1, 3), probabilities @ weights.T, rtol=1e-5)
    np.testing.assert_allclose(posterior.row_means, np.mean(probabilities, axis=0), rtol=1e-5)
    np.testing.assert_array_equal(gibbs.predict(stored, targets), posterior.shares)
    np.testing.assert_array_equal(gibbs.split_counts(stored, len(cells.cuts)).reshape(len(counts), -1), counts)


def test_no_targets_and_no_rows(fitted):
    nothing = each_row(CELLS.bins[:0])
    assert run(nothing, fitted.stored).shares.shape == (4, 500, 0)
    assert gibbs.sample_briefly(CELLS, CELLS.only(CELLS.tested < 0), OPTIONS, Task()).shape == (0,)


@pytest.mark.parametrize("share", [0, 1])
def test_cases_all_of_one_kind_give_shares_inside_0_and_1(share):
    cells = Cells(CELLS.bins, CELLS.cuts, CELLS.tested, share * CELLS.tested)
    shares = gibbs.sample(cells, EVERYONE, replace(OPTIONS, max_sweeps=300), Task()).shares
    assert np.all((shares > 0) & (shares < 1))
    assert np.median(shares) == pytest.approx(share, abs=0.002)


@pytest.mark.parametrize("count", [2, 4, 7])
def test_every_checkpoint_reports_a_bounded_number_of_evenly_spaced_draws(count):
    schedule = Schedule(count, 100_000)
    kept = np.flatnonzero(schedule.keep(0, 100_000)) + 1
    for checkpoint in schedule.checkpoints():
        sweeps = kept[schedule.reported(checkpoint)]
        assert 2000 <= count * len(sweeps) <= 8050
        (spacing,) = set(np.diff(sweeps))
        assert 0 <= checkpoint - sweeps[-1] < spacing
