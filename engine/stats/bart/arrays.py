"""The arrays that the sampler's kernels work on.

A rule is one cut of one column, numbered through all columns. A tree is its nodes in preorder, each a rule or LEAF,
so that a subtree is a slice. A set of cells or rows is a bit set, 64 to the word.

Compiled kernels hold copies of these constants. After changing one, touch the kernels' files to refresh their cache.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.task import Task

type Bits = NDArray[np.uint64]

LEAF = -1
WORD = 64
FULL = ~np.uint64(0)
MAX_LEAVES = 32
MAX_NODES = 2 * MAX_LEAVES - 1
SLOTS = 208
"""Room for the leaves of one group of trees. Not a power of two, so that matrix rows fall in different cache sets."""
LOG_REACH, LOG_STEPS = 38, 128
"""log Φ is read from this many cubic pieces per unit, out to ±LOG_REACH. Its error stays below 1e-11."""
SLOPE, ROUGHNESS, BEYOND_GROUPS = -2, -1, 3
"""An array of effects has one for each group, a zero for places in none, and then these two."""
SLOPE_SLOT = 0
"""The slope is integrated out with the leaves, as one more of them. Taking turns, each would hold the other still."""
SLOPE_MEAN, SLOPE_SD, ROUGHNESS_SCALE = 1.0, 0.5, 0.1
"""The slope's prior is normal, and the roughness's half of Student's t with 3 degrees of freedom."""


class Prior(NamedTuple):
    """The prior on trees and leaves, and the proposal's choice of column.

    References
    ----------
    Chipman, George and McCulloch 2010, Ann Appl Stat 4:266-298, doi:10.1214/09-AOAS285.
    """

    first: Ints
    """Of each column that has a cut, its first rule; then the number of rules."""
    column: Ints
    """Of each rule, as an index into `first`."""
    weight: Ints
    """By column: a split's chance of using it, out of `total`."""
    total: int
    split: Floats
    """The chance that a node splits, by depth."""
    precision: float
    """Of a leaf's value."""
    proposal_columns: Ints
    """A proposal picks its column by drawing one of these."""
    proposal_chance: Floats
    """Each column's share of `proposal_columns`."""


class Likelihood(NamedTuple):
    """The cells in their places, and a normal approximation to each one's log likelihood: linear f - weight f² / 2."""

    left: Bits
    """Rule by word: the cells that it sends left."""
    occupied: Bits
    """The places that hold a cell."""
    weight: Floats
    """By word. Its cells share one weight, so that a weighted count is a count of bits."""
    linear: Floats
    exposed: Floats
    unexposed: Floats
    log_cdf: Floats
    """Piece by falling power by outcome: log Φ(f), then log Φ(-f)."""
    group: Ints
    """By place; the number of groups where it is empty."""
    lean: Floats
    lean_variance: Floats
    place_lean: Floats
    """By place, in units of the slope's prior standard deviation."""
    word_lean: Floats


class Chain(NamedTuple):
    """All that a chain carries from one sweep to the next."""

    rules: Ints
    """Tree by node."""
    sizes: Ints
    values: Floats
    """Tree by node; only leaves have one."""
    fit: Floats
    """The offset, the sum of trees and the group's effect, by place."""
    effects: Floats
    random: Bits


class Shape(NamedTuple):
    """Scratch for one tree, by node."""

    rules: Ints
    parent: Ints
    depth: Ints
    spent: Ints
    """The weight of the columns that have no cut left here."""

    @classmethod
    def empty(cls) -> Self:
        """Zeroed scratch for a tree of up to MAX_NODES nodes."""
        return cls(*np.zeros((4, MAX_NODES), np.int64))


class Leaves(NamedTuple):
    """The joint normal posterior of a group's leaves, by slot. A free slot is zero throughout."""

    taken: Ints
    members: Bits
    """Word by slot."""
    overlap: Floats
    """The weight of the cells that two leaves share."""
    linear: Floats
    mean: Floats
    covariance: Floats

    @classmethod
    def empty(cls, words: int) -> Self:
        """With every slot free.

        Parameters
        ----------
        words : int
            The number of 64-cell words.

        Returns
        -------
        Leaves
            Zeros, with `members` of shape (words, SLOTS) and matrices of shape (SLOTS, SLOTS).
        """
        overlap, covariance = _aligned(SLOTS, SLOTS), _aligned(SLOTS, SLOTS)
        members = _aligned(words, SLOTS).view(np.uint64)
        return cls(np.zeros(SLOTS, np.int64), members, overlap, np.zeros(SLOTS), np.zeros(SLOTS), covariance)


class Exchange(NamedTuple):
    """A proposal to put new leaves in place of old ones that cover the same cells."""

    old: Ints
    new: Ints
    members: Bits
    """New leaf by word."""
    overlap: Floats
    weight: Floats
    linear: Floats
    mean: Floats
    updates: Floats
    """Vectors whose outer products the covariance gains (one per new leaf), then loses (one per old leaf)."""
    listed: Ints

    @classmethod
    def empty(cls, words: int) -> Self:
        """With room for the leaves of one whole tree.

        Parameters
        ----------
        words : int
            The number of 64-cell words.

        Returns
        -------
        Exchange
            Zeros, with `members` of shape (MAX_LEAVES, words).
        """
        old, new = np.zeros((2, MAX_LEAVES), np.int64)
        weight, linear = np.zeros((2, MAX_LEAVES))
        members = np.zeros((MAX_LEAVES, words), np.uint64)
        overlap, updates = _aligned(MAX_LEAVES, SLOTS), _aligned(2 * MAX_LEAVES + 4, SLOTS)
        return cls(old, new, members, overlap, weight, linear, np.zeros(SLOTS), updates, np.zeros(SLOTS + 4, np.int64))


class Trial(NamedTuple):
    """A group of trees as they would be if the step is accepted."""

    order: Ints
    rules: Ints
    sizes: Ints
    slots: Ints
    fit: Floats
    linear: Floats
    """By place, less what the trees outside the group explain."""
    word_linear: Floats
    shared: Floats
    """By word, and zero between uses."""
    by_group: Floats
    """Five rows of scratch for the groups' effects."""

    @classmethod
    def empty(cls, trees: int, words: int, groups: int) -> Self:
        """With room for all of a chain's trees.

        Parameters
        ----------
        trees : int
            The number of trees.
        words : int
            The number of 64-cell words.
        groups : int
            The number of groups that have an effect.

        Returns
        -------
        Trial
            Zeros, with `rules` of shape (trees, MAX_NODES) and `fit` of shape (64 * words,).
        """
        order, sizes = np.zeros((2, trees), np.int64)
        rules, slots = np.zeros((2, trees, MAX_NODES), np.int64)
        fit, linear = _aligned(2, words * WORD)
        word_linear, shared = np.zeros((2, words))
        return cls(order, rules, sizes, slots, fit, linear, word_linear, shared, np.zeros((5, groups + 1)))


class Forests(NamedTuple):
    """Draws of all the trees, end to end."""

    rules: NDArray[np.int32]
    values: NDArray[np.float32]
    """By node, and 0 where it is not a leaf."""
    starts: Ints
    """Each draw's first node; then the number of nodes."""
    effects: NDArray[np.float32]
    """By draw."""


def _aligned(rows: int, columns: int) -> Floats:
    """Zeros that start on a cache line, where vector loads are quickest."""
    room = np.zeros(rows * columns + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + rows * columns].reshape(rows, columns)


def pack(chosen: NDArray[np.bool_]) -> Bits:
    """Turn the last axis into bit sets, the first element in the lowest bit.

    Parameters
    ----------
    chosen : ndarray of bool, shape (..., 64 * words)
        The members.

    Returns
    -------
    ndarray of uint64, shape (..., words)
        The same, 64 to the word.
    """
    return np.packbits(chosen, axis=-1, bitorder="little").view(np.uint64)


def sent_left(bins: NDArray[np.uint8], rows: Ints, cuts: Ints, task: Task) -> Bits:
    """Which rows each rule sends left, by `bin <= cut`.

    Parameters
    ----------
    bins : ndarray of uint8, shape (n, columns)
        Binned covariates.
    rows : ndarray of int, shape (64 * words,)
        The row of `bins` in each place.
    cuts : ndarray of int, shape (columns,)
        The number of cut points in each column.
    task : Task
        Checked for cancellation.

    Returns
    -------
    ndarray of uint64, shape (rules, words)
        A bit set of places for each rule.
    """
    left = np.empty((cuts.sum(), len(rows) // WORD), np.uint64)
    rule = 0
    for column, count in enumerate(cuts):
        task.check()
        left[rule : rule + count] = pack(bins[rows, column] <= np.arange(count, dtype=np.uint8)[:, None])
        rule += count
    return left
