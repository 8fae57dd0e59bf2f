import multiprocessing
from dataclasses import replace

import numpy as np
import pytest

from obverse.engine.base.task import Cancelled, Task
from obverse.engine.stats.bart.problem import Cells, Options, Targets
from obverse.engine.stats.bart.pymc_sampler import sample

pytestmark = pytest.mark.slow

OPTIONS = Options(chains=2, seed=3)

# Simulated: the second column sets the share at 0.3 or 0.8, and the first is noise. Its bin 5 has no cases.
BINS = np.array([(age, sex) for age in range(10) if age != 5 for sex in (1, 0)], dtype=np.uint8)
TESTED = np.full(len(BINS), 200)
CELLS = Cells(BINS, np.array([9, 1]), TESTED, np.random.default_rng(0).binomial(TESTED, np.where(BINS[:, 1], 0.8, 0.3)))
TARGETS = Targets(
    bins=np.array([(7, 1), (2, 0), (5, 1)], dtype=np.uint8),
    row=np.array([0, 1, 2, 0, 1]),
    target=np.array([0, 1, 2, 3, 3]),
    weight=np.array([1, 1, 1, 0.25, 0.75]),
    count=4,
)


@pytest.fixture(scope="module")
def posterior():
    return sample(CELLS, TARGETS, OPTIONS, Task())


def test_it_finds_a_planted_effect(posterior):
    assert posterior.shares.shape == (2, 1000, 4)
    assert posterior.sweeps == 2000
    assert posterior.shares.mean(axis=(0, 1))[[0, 1, 3]] == pytest.approx([0.8, 0.3, 0.425], abs=0.06)
    assert posterior.row_means == pytest.approx(posterior.shares.mean(axis=(0, 1))[:3])


def test_a_row_without_cases_gets_a_wider_band_that_holds_the_truth(posterior):
    """Its mean is no test: pymc-bart's chains stick at different values there, as R-hat shows."""
    lower, upper = np.quantile(posterior.shares, [0.025, 0.975], axis=(0, 1))
    assert 0.3 < lower[2] < 0.8 < upper[2]
    assert (upper - lower)[2] > (upper - lower)[0]


def test_chains_differ_and_so_short_a_run_is_not_called_converged(posterior):
    assert not np.intersect1d(*posterior.shares[:, :, 0]).size
    assert not posterior.converged


def test_a_seed_repeats_without_a_word_of_output(posterior, capfd):
    assert np.array_equal(sample(CELLS, TARGETS, OPTIONS, Task()).shares, posterior.shares)
    assert capfd.readouterr() == ("", "")


def test_another_seed_differs(posterior):
    assert not np.array_equal(sample(CELLS, TARGETS, replace(OPTIONS, seed=4), Task()).shares, posterior.shares)


def test_a_stored_answer_serves_only_the_same_targets(posterior):
    stages = []
    again = sample(CELLS, TARGETS, OPTIONS, Task(lambda progress: stages.append(progress.stage)), posterior.stored)
    assert np.array_equal(again.shares, posterior.shares)
    assert stages == ["Checking convergence"]
    reweighted = replace(TARGETS, weight=np.array([1, 1, 1, 0.75, 0.25]))
    other = sample(CELLS, reweighted, OPTIONS, Task(), posterior.stored)
    assert other.shares[:, :, 3].mean() == pytest.approx(0.675, abs=0.06)


def test_cancel_stops_at_once_and_no_process_is_ever_started():
    before, fractions, children = set(multiprocessing.active_children()), [], set()

    def watch(progress):
        children.update(multiprocessing.active_children())
        if progress.fraction:
            fractions.append(progress.fraction)
            task.cancel()

    task = Task(watch)
    with pytest.raises(Cancelled):
        sample(CELLS, TARGETS, OPTIONS, task)
    assert len(fractions) == 1
    assert children | set(multiprocessing.active_children()) <= before
