"""Which counts to withhold so that the small ones cannot be worked out from the rest.

A count is safe once we hold a witness: another set of whole counts that obeys every sum, differs from the truth only
in withheld entries, and so gives exactly the same release. Witnesses stay valid as more is withheld.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.task import Task
from obverse.engine.results.result import Ledger


@dataclass(frozen=True)
class Suppression:
    small: NDArray[np.bool_]
    """For each ledger entry, whether it is a restricted count that is too small to leave."""
    withheld: NDArray[np.bool_]
    """The small entries and those that would reveal them."""
    complete: bool = True
    """False where public counts say something about a small one, whatever is withheld."""


def suppress(ledger: Ledger, task: Task, largest: int = 10) -> Suppression:
    values = np.array(ledger.values, dtype=np.int64)
    # Outsiders are taken to know the zeros, as they know public counts.
    secret = np.array(ledger.restricted, dtype=bool) & (values > 0)
    small = secret & (values <= largest)
    if not small.any():
        return Suppression(small, small)

    from obverse.engine.disclosure.secondary_suppression import WitnessSearch

    search = WitnessSearch(ledger, small, task)
    headroom = (largest + 1) * len(values)

    # An outsider knows only the least that a count can be: each small count must be able to pass for a large one.
    least = np.array([ledger.least.get(entry, 1) for entry in range(len(values))])
    fall, rise = np.where(secret, values - least, 0), np.where(secret, headroom, 0)
    known_small = search.find(small, largest + 1 - values, fall, rise, either_way=False, insist=True)

    # One who also knows which counts are the small ones must still be left with two values for each.
    fall = np.where(secret & ~small, np.minimum(values - largest - 1, fall), fall)
    rise = np.where(small, largest - values, rise)
    pinned = small
    for movable, insist in ((search.withheld.copy(), False), (secret, True)):  # first at no further cost
        for step in (np.ones_like(values), -np.ones_like(values)):
            pinned = search.find(pinned, step, fall * movable, rise * movable, either_way=True, insist=insist)
    return Suppression(small, search.withheld, complete=not (known_small | pinned).any())
