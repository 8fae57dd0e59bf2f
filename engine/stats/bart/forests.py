"""Predictions from drawn trees."""

import math
from functools import cache

import numpy as np

from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.compiled import lean_kernel
from obverse.engine.base.task import Task
from obverse.engine.stats.bart.arrays import LEAF, MAX_NODES, WORD, Bits, Forests, sent_left
from obverse.engine.stats.bart.problem import Targets

REACH = 8.5
STEPS = 2048
"""Φ is interpolated between this many points per unit, out to ±REACH. Its relative error stays below 3e-6."""
BLOCK = 32
"""Words of rows that are predicted together: few enough to stay in the nearest cache."""


class Predictor:
    """Evaluates Φ(offset + sum of trees + group effect) at some rows of covariates, and averages the rows into targets.

    Parameters
    ----------
    targets : Targets
        The rows and their weights.
    cuts : ndarray of int, shape (columns,)
        The number of cut points in each column, as in the fit.
    offset : float
        The fit's offset, on the probit scale.
    groups : int
        The number of groups that have an effect in the fit.
    task : Task
        Checked for cancellation.
    """

    def __init__(self, targets: Targets, cuts: Ints, offset: float, groups: int, task: Task) -> None:
        self.rows, self.count, self._offset = len(targets.bins), targets.count, offset
        words = -(-self.rows // WORD)
        left = sent_left(targets.bins, np.minimum(np.arange(words * WORD), self.rows - 1), cuts, task)
        group = np.full(self.rows, groups, np.uint32)
        if groups and targets.group is not None:
            group[targets.group >= 0] = targets.group[targets.group >= 0]
        block = targets.row // (BLOCK * WORD)
        order = np.lexsort((targets.target, block))
        bounds = np.searchsorted(block[order], np.arange(-(-words // BLOCK) + 1))
        self._blocks = []
        for index, word in enumerate(range(0, words, BLOCK)):
            entries = order[bounds[index] : bounds[index + 1]]
            target, starts = np.unique(targets.target[entries], return_index=True)
            self._blocks.append(
                (
                    np.ascontiguousarray(left[:, word : word + BLOCK]),
                    group[word * WORD : (word + BLOCK) * WORD],
                    target.astype(np.int64),
                    np.append(starts, len(entries)),
                    (targets.row[entries] - word * WORD).astype(np.uint32),
                    targets.weight[entries].astype(np.float64),
                )
            )

    def __call__(self, forests: Forests, draws: Ints, task: Task) -> tuple[Floats, Floats]:
        """Predict from some of a chain's draws.

        Parameters
        ----------
        forests : Forests
            The chain's trees.
        draws : ndarray of int, shape (draws,)
            Which of its draws to use.
        task : Task
            Checked for cancellation.

        Returns
        -------
        shares : ndarray, shape (draws, targets)
            Each target's probability of exposure.
        sums : ndarray, shape (rows,)
            Each row's probability, summed over the draws.
        """
        shares, sums = np.zeros((len(draws), self.count)), np.zeros(self.rows)
        scratch = np.empty(BLOCK * WORD, np.float32), np.empty(BLOCK * WORD), np.empty(MAX_NODES + 1, np.uint64)
        for index, block in enumerate(self._blocks):
            task.check()
            part = sums[index * BLOCK * WORD : (index + 1) * BLOCK * WORD]
            _predict(forests, draws, self._offset, _normal_table(), *block, *scratch, shares, part)
        # Rounding in the weights must not carry a share up to 1 or past it.
        return np.minimum(shares, np.nextafter(1, 0)), sums


@cache
def _normal_table() -> Floats:
    points = np.arange(2 * REACH * STEPS + 2) / STEPS - REACH
    return np.array([math.erfc(-point / math.sqrt(2)) / 2 for point in points.tolist()])


@lean_kernel
def _predict(
    forests: Forests,
    draws: Ints,
    offset: float,
    table: Floats,
    left: Bits,
    group: np.ndarray,
    target: Ints,
    starts: Ints,
    row: np.ndarray,
    weight: Floats,
    fit: np.ndarray,
    probability: Floats,
    waiting: Bits,
    shares: Floats,
    sums: Floats,
) -> None:
    for index in range(len(draws)):
        start, end = forests.starts[draws[index]], forests.starts[draws[index] + 1]
        rules, values = forests.rules[start:end], forests.values[start:end]
        for word in range(left.shape[1]):
            part = fit[word * WORD :]
            for bit in range(WORD):
                part[bit] = offset
            # The right-hand branches wait on a stack, under which lies the next tree's root.
            rows = min(WORD, len(sums) - word * WORD)
            inside = waiting[0] = ~np.uint64(0) >> np.uint64(WORD - rows)
            depth = 0
            for node in range(len(rules)):
                if rules[node] != LEAF:
                    sent = left[rules[node], word]
                    depth += 1
                    waiting[depth] = inside & ~sent
                    inside &= sent
                    continue
                if inside:
                    value, low, high = values[node], np.uint32(inside), np.uint32(inside >> np.uint64(32))
                    for bit in range(32):
                        mask = np.uint32(1 << bit)
                        part[bit] += value if low & mask else np.float32(0)
                        part[bit + 32] += value if high & mask else np.float32(0)
                inside = waiting[depth]
                depth = max(depth - 1, 0)
        effects = forests.effects[draws[index]]
        for at in range(len(sums)):
            position = (min(max(fit[at] + effects[group[at]], -REACH), REACH) + REACH) * STEPS
            point = np.uint32(position)
            probability[at] = table[point] + (position - point) * (table[point + np.uint32(1)] - table[point])
            sums[at] += probability[at]
        for run in range(len(target)):
            total = 0.0
            for entry in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
                total += weight[entry] * probability[row[entry]]
            shares[index, target[run]] += total


def join(parts: list[Forests]) -> Forests:
    """Put sets of draws end to end.

    Parameters
    ----------
    parts : list of Forests
        In order.

    Returns
    -------
    Forests
        All their draws.
    """
    sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    rules, values = np.concatenate([part.rules for part in parts]), np.concatenate([part.values for part in parts])
    return Forests(rules, values, np.cumsum(sizes), np.concatenate([part.effects for part in parts]))


def count_splits(forests: Forests, cuts: Ints) -> Ints:
    """How many nodes split on each column.

    Parameters
    ----------
    forests : Forests
        The drawn trees.
    cuts : ndarray of int, shape (columns,)
        The number of cut points in each column.

    Returns
    -------
    ndarray of int, shape (draws, columns)
        Counts over all the trees of a draw.
    """
    draws = len(forests.starts) - 1
    splits = forests.rules != LEAF
    draw = np.repeat(np.arange(draws), np.diff(forests.starts))[splits]
    column = np.repeat(np.arange(len(cuts)), cuts)[forests.rules[splits]]
    return np.bincount(draw * len(cuts) + column, minlength=draws * len(cuts)).reshape(draws, len(cuts))
