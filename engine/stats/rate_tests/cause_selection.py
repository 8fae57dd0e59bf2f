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
class Explanation:
    sets: tuple[Causes, ...]
    explained_by: dict[int, Causes]
    """For each candidate that is in no set."""
    approximate: bool


def others(causes: Causes, cause: int) -> Causes:
    return tuple(other for other in causes if other != cause)


def explain(candidates: int, test: Test, alpha: float) -> Explanation:
    """Every smallest set whose members each matter given the rest, and given which no other candidate does."""
    everyone, limit = tuple(range(candidates)), math.log(alpha)

    @functools.cache
    def matters(given: Causes) -> frozenset[int]:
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
            if all(cause in matters(others(chosen, cause)) for cause in chosen) and not matters(chosen)
        )
        if sets:
            kept = {cause for chosen in sets for cause in chosen}
            return Explanation(sets, {cause: sets[0] for cause in everyone if cause not in kept}, False)
    left, explained_by = everyone, dict[int, Causes]()
    while True:
        log_p, weakest = max((test([cause], others(left, cause), True)[0], cause) for cause in left)
        if log_p < limit:
            return Explanation((left,), explained_by, True)
        explained_by[weakest] = left = others(left, weakest)
