"""Primary and secondary cell suppression: which counts to withhold so that the small ones cannot be worked out.

A count is protected once we hold a feasible perturbation that moves it: a change by whole numbers that obeys every sum,
touches only withheld entries, and so gives exactly the same release. It stays feasible as more is withheld.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.task import Task
from obverse.engine.results.result import Ledger


@dataclass(frozen=True)
class Suppression:
    """The suppression pattern of a ledger. Both masks have shape (entries,)."""

    small: NDArray[np.bool_]
    """The primary suppressions: restricted counts that are too small to leave."""
    withheld: NDArray[np.bool_]
    """The small entries, and the secondary suppressions that would reveal them."""
    complete: bool = True
    """False where public counts say something about a small one, whatever is withheld."""


def suppress(ledger: Ledger, task: Task, largest: int = 10) -> Suppression:
    """Choose the counts to withhold: the small ones, and enough others to protect them.

    An outsider who knows every sum, zero and public count should be unable to tell that a small count is small. One who
    also knows which counts are small should be unable to tell its value.

    Parameters
    ----------
    ledger : Ledger
        Counts of people, and the sums that tie them together.
    task : Task
        For progress and cancellation.
    largest : int, default 10
        Restricted counts from 1 to this are small.

    Returns
    -------
    Suppression
        Not `complete` if some small count could not be given both protections.
    """
    values = np.array(ledger.values, dtype=np.int64)
    # Outsiders are taken to know the zeros, as they know public counts.
    secret = np.array(ledger.restricted, dtype=bool) & (values > 0)
    small = secret & (values <= largest)
    if not small.any():
        return Suppression(small, small)

    from obverse.engine.disclosure.secondary_suppression import SecondarySuppression

    secondary = SecondarySuppression(ledger, small, task)
    headroom = (largest + 1) * len(values)

    # An outsider knows only the least that a count can be: each small count must be able to pass for a large one.
    least = np.array([ledger.least.get(entry, 1) for entry in range(len(values))])
    fall, rise = np.where(secret, values - least, 0), np.where(secret, headroom, 0)
    known_small = secondary.protect(small, largest + 1 - values, fall, rise, either_way=False, insist=True)

    # One who also knows which counts are the small ones must still be left with two values for each.
    fall = np.where(secret & ~small, np.minimum(values - largest - 1, fall), fall)
    rise = np.where(small, largest - values, rise)
    disclosed = small
    for movable, insist in ((secondary.withheld.copy(), False), (secret, True)):  # first at no further cost
        for step in (np.ones_like(values), -np.ones_like(values)):
            disclosed = secondary.protect(
                disclosed, step, fall * movable, rise * movable, either_way=True, insist=insist
            )
    return Suppression(small, secondary.withheld, complete=not (known_small | disclosed).any())
