"""The normal approximation to the binomial likelihood. It only shapes proposals, so a poor one costs only time."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.task import Task
from obverse.engine.stats.bart.arrays import LOG_REACH, LOG_STEPS, SLOPE_SD, WORD, Likelihood, pack, sent_left
from obverse.engine.stats.bart.problem import Cells

WEIGHT_RATIO = 1.5
"""Cells whose weights lie within this ratio may share a word, and so a weight."""


class NormalApproximation(NamedTuple):
    """A quadratic in the probit-scale fit for each cell's log likelihood, averaged over some draws.

    Attributes
    ----------
    centre : ndarray, shape (cells,)
        The fit about which it is expanded.
    slope : ndarray, shape (cells,)
        The first derivative there: the score.
    curvature : ndarray, shape (cells,)
        Minus the second derivative: the observed information.
    """

    centre: Floats
    slope: Floats
    curvature: Floats


def taylor_expand(cells: Cells, fit: Floats) -> Floats:
    """Expand each cell's binomial probit log likelihood to second order.

    Parameters
    ----------
    cells : Cells
        The tested and exposed cases.
    fit : ndarray, shape (cells,)
        Where to expand it, on the probit scale.

    Returns
    -------
    ndarray, shape (3, cells)
        The fields of a `NormalApproximation`, stacked so that they can be averaged.
    """
    up, down = _slope(fit), _slope(-fit)
    exposed, unexposed = cells.exposed, cells.tested - cells.exposed
    curvature = exposed * up * (up + fit) + unexposed * down * (down - fit)
    return np.stack([fit, exposed * up - unexposed * down, curvature])


def _slope(fit: Floats) -> Floats:
    """Of log Φ."""
    return np.asarray(np.exp(-(fit**2) / 2 - math.log(2 * math.pi) / 2 - log_ndtr(fit)))


@cache
def _log_cdf_table() -> Floats:
    """Hermite's cubics. Working out each cell's logarithms afresh would take a quarter of a sweep."""
    signs = np.array([1, -1])
    ends = np.outer(np.arange(2 * LOG_REACH * LOG_STEPS + 2) / LOG_STEPS - LOG_REACH, signs)
    values, slopes = log_ndtr(ends), _slope(ends) * signs / LOG_STEPS
    rise, first, last = np.diff(values, axis=0), slopes[:-1], slopes[1:]
    return np.stack([first + last - 2 * rise, 3 * rise - 2 * first - last, first, values[:-1]], axis=1)


def order_by_likeness(cells: Cells) -> Ints:
    """Sort the cells by the half of each column that they lie in, then by the quarter, and so on.

    A leaf then misses most words altogether, whichever columns it splits on, and those words cost nothing.

    Parameters
    ----------
    cells : Cells
        Only their bins and cuts are used.

    Returns
    -------
    ndarray of int, shape (cells,)
        The cells' indices, in that order.
    """
    digits = [(digit, column) for digit in range(8) for column, cuts in enumerate(cells.cuts) if cuts >> digit]
    key = np.zeros(len(cells.bins), np.uint64)
    for digit, column in digits[:WORD]:
        part = cells.bins[:, column].astype(np.int32) * (2 << digit) // (cells.cuts[column] + 1)
        key = key << np.uint64(1) | (part & 1).astype(np.uint64)
    return np.argsort(key, kind="stable")


def pack_likelihood(
    cells: Cells, alike: Ints, approximation: NormalApproximation, task: Task, power: float = 1.0
) -> tuple[Likelihood, Ints]:
    """Place the cells in 64-cell words of like curvature, as the kernels need them.

    Parameters
    ----------
    cells : Cells
        The grouped cases.
    alike : ndarray of int, shape (cells,)
        From `order_by_likeness`. Cells of like curvature keep this order.
    approximation : NormalApproximation
        Each word takes the mean curvature of its cells.
    task : Task
        Checked for cancellation.
    power : float
        Tempers the approximation, which is raised to this power. The true likelihood is not.

    Returns
    -------
    likelihood : Likelihood
        Padded with empty places to whole words.
    places : ndarray of int, shape (cells,)
        Each cell's place in it.
    """
    grade = np.floor(np.log(np.maximum(approximation.curvature, 1e-4)) / math.log(WEIGHT_RATIO)).astype(np.int16)
    order = alike[np.argsort(grade[alike], kind="stable")]
    _, counts = np.unique(grade, return_counts=True)
    padding = -counts % WORD
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order)) + np.repeat(np.cumsum(padding) - padding, counts)

    def placed(by_cell: np.ndarray) -> np.ndarray:
        by_place = np.zeros((counts + padding).sum(), by_cell.dtype)
        by_place[places] = by_cell
        return by_place

    word = places // WORD
    weight = np.bincount(word, approximation.curvature) / np.bincount(word)
    group = np.full((counts + padding).sum(), cells.groups, np.int64)
    if cells.group is not None:
        group[places] = cells.group
    lean = np.zeros(0) if cells.lean is None else cells.lean
    place_lean = SLOPE_SD * np.append(lean, 0.0)[group]
    likelihood = Likelihood(
        left=sent_left(cells.bins, placed(np.arange(len(order))), cells.cuts, task),
        occupied=pack(placed(np.ones(len(order), np.bool_))),
        weight=power * weight,
        linear=power * placed(approximation.slope + weight[word] * approximation.centre),
        exposed=placed(cells.exposed.astype(np.float64)),
        unexposed=placed((cells.tested - cells.exposed).astype(np.float64)),
        log_cdf=_log_cdf_table(),
        group=group,
        lean=lean,
        lean_variance=np.zeros(0) if cells.lean_variance is None else cells.lean_variance,
        place_lean=place_lean,
        word_lean=place_lean.reshape(-1, WORD).sum(axis=1),
    )
    return likelihood, places
