"""Simulated problems for the sampler's tests and its benchmark."""

import itertools

import numpy as np
from scipy.special import ndtr

from obverse.engine.stats.bart.problem import Cells, Targets


def group(bins, exposed):
    """The cells of these cases, and each case's cell."""
    bins = np.ascontiguousarray(bins, np.uint8)
    distinct, cell = np.unique(bins.view(f"V{bins.shape[1]}").ravel(), return_inverse=True)
    distinct = distinct.view(np.uint8).reshape(len(distinct), -1)
    cuts = distinct.max(axis=0).astype(np.int64)
    return Cells(distinct, cuts, np.bincount(cell), np.bincount(cell, exposed).astype(np.int64)), cell


def each_row(bins):
    rows = np.arange(len(bins))
    return Targets(np.asarray(bins, np.uint8), rows, rows, np.ones(len(rows)), len(rows))


def stratum_means(cells, cell, stratum):
    """Each stratum's mean over its cases. Cases in stratum -1 belong to none."""
    inside, count = stratum >= 0, stratum.max() + 1
    pair, cases = np.unique(cell[inside] * count + stratum[inside], return_counts=True)
    row, target = np.divmod(pair, count)
    return Targets(cells.bins, row, target, cases / np.bincount(stratum[inside])[target], count)


def grid(*levels):
    return np.array(list(itertools.product(*map(range, levels))), np.uint8)


def factorial_cases():
    """Age group, sex and stage, with cases in every cell, since dbarts forbids empty leaves and we do not."""
    # The legacy generator's stream is frozen, so the stored reference stays valid.
    random = np.random.RandomState(7)
    rows = grid(8, 2, 3)
    bins = np.repeat(rows, random.randint(2, 40, len(rows)), axis=0)
    age, male, stage = bins.T.astype(float)
    share = ndtr(0.9 - 0.09 * (age - 3) ** 2 + 0.5 * male * (age < 4) - 0.3 * stage)
    return bins, random.random_sample(len(bins)) < share


def registry_cases(count, continuous=False, seed=1):
    """Cases with the margins of the oropharyngeal study: bins, exposure, and 30 strata of age band, sex and race."""
    random = np.random.default_rng(seed)
    age = np.clip(np.round(random.normal(60, 10, count)), 20, 95)
    male = random.random(count) < 0.835
    race = random.choice(4, count, p=[0.817, 0.083, 0.059, 0.041])
    marital = random.choice(6, count, p=[0.562, 0.198, 0.127, 0.053, 0.049, 0.011])
    size = random.random(count)
    # However few the cases, every stratum has one.
    band, male[:30], race[:30] = grid(5, 2, 3).T
    age[:30] = 30 + 10 * band
    probit = (
        0.05
        + 0.45 * male
        + 0.5 * np.exp(-(((age - 52) / 14) ** 2))
        + np.array([0, -0.6, -0.22, -0.08])[race]
        + np.array([0, -0.36, -0.3, -0.3, -0.08, -0.2])[marital]
        + continuous * 0.6 * (size - 0.5)
    )
    columns = [np.unique(age, return_inverse=True)[1], male, *(race == np.arange(4)[:, None])]
    columns += [*(marital == np.arange(6)[:, None]), *([size * 101] if continuous else [])]
    stratum = np.where((age < 75) & (race < 3), np.digitize(age, [35, 45, 55, 65]) * 6 + male * 3 + race, -1)
    bins = np.column_stack([column.astype(np.uint8) for column in columns])
    return bins, random.random(count) < ndtr(probit), stratum
