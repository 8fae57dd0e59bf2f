"""Which of an outcome's candidate causes explain the others away. The answer does not depend on their order."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

type Causes = tuple[int, ...]
type Test = Callable[[Sequence[int], Causes, bool], Sequence[float]]
"""The log p-values of some causes, given others: exact, or else only on the right side of the threshold."""

MOST_SETS = 5000


@dataclass(frozen=True)
class Selection:
    """The causes that were kept for one outcome. Causes are numbered among its candidates, from 0.

    Attributes
    ----------
    sets : tuple of tuple of int
        The equally small sets that each account for the outcome.
    explained_by : dict of int to tuple of int
        For each candidate that is in no set, the causes given which it is not significant.
    approximate : bool
        Whether the one set came from backward elimination.
    """

    sets: tuple[Causes, ...]
    explained_by: dict[int, Causes]
    approximate: bool


def others(causes: Causes, cause: int) -> Causes:
    """Leave one cause out of a set.

    Parameters
    ----------
    causes : tuple of int
        The set.
    cause : int
        The one to leave out.

    Returns
    -------
    tuple of int
        The rest, in the same order.
    """
    return tuple(other for other in causes if other != cause)


def select_causes(candidates: int, test: Test, alpha: float) -> Selection:
    """Find every smallest set whose members are each significant given the rest, and given which no other is.

    This is the second step of the search, after Holst et al. 2022. If there is no such set before a size that has over
    `MOST_SETS` of them, the weakest candidates are removed by backward elimination instead.

    Parameters
    ----------
    candidates : int
        How many there are. Each must be significant alone.
    test : callable
        ``test(causes, given, exact)`` returns a natural log p-value for each of `causes`, conditional on `given`.
        Unless `exact`, it need only be on the right side of `alpha`.
    alpha : float
        The p-value below which a cause is significant.

    Returns
    -------
    Selection
        The sets, and what explains each other candidate away.
    """
    everyone, limit = tuple(range(candidates)), math.log(alpha)

    @functools.cache
    def significant(given: Causes) -> frozenset[int]:
        tested = [cause for cause in everyone if cause not in given]
        return frozenset(
            cause for cause, log_p in zip(tested, test(tested, given, False), strict=True) if log_p < limit
        )

    for size in range(1, candidates + 1):
        if math.comb(candidates, size) > MOST_SETS:
            break
        sets = tuple(
            chosen
            for chosen in combinations(everyone, size)
            if all(cause in significant(others(chosen, cause)) for cause in chosen) and not significant(chosen)
        )
        if sets:
            kept = {cause for chosen in sets for cause in chosen}
            return Selection(sets, {cause: sets[0] for cause in everyone if cause not in kept}, False)
    left, explained_by = everyone, dict[int, Causes]()
    while True:
        log_p, weakest = max((test([cause], others(left, cause), True)[0], cause) for cause in left)
        if log_p < limit:
            return Selection((left,), explained_by, True)
        explained_by[weakest] = left = others(left, weakest)
