"""Primary and secondary cell suppression: which counts to withhold so that the small ones cannot be worked out.

A count is protected once we hold a feasible perturbation that moves it: a change that obeys every sum, touches only
withheld counts, and so gives exactly the same release. It stays feasible as more is withheld.
"""

from dataclasses import dataclass, replace

import numpy as np

from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.task import Task
from obverse.engine.disclosure.counts import CountSet
from obverse.engine.disclosure.profiles import Profile
from obverse.engine.disclosure.secondary_suppression import SecondarySuppression


@dataclass(frozen=True)
class Suppression:
    """Its masks have a place for each count."""

    withheld: Mask
    """The small counts, those that would reveal them, and those that are never shown."""
    movable: Mask
    """Those of them that an outsider does not know."""
    complete: bool = True
    """False where what is known says something about a small count, whatever is withheld."""


def are_small(counts: CountSet, profile: Profile) -> Mask:
    return counts.restricted & (counts.value <= profile.largest_small) & ((counts.value > 0) | profile.withhold_zeros)


def suppress(counts: CountSet, profile: Profile, worth: Floats, held: Mask, known: Mask, task: Task) -> Suppression:
    """Choose the counts to withhold: the small ones, and enough others to protect them.

    An outsider who knows every sum and public count, and any zeros that the profile releases, should be unable to tell
    that a small count is small. One who also knows which counts are small should be unable to tell its value.

    Parameters
    ----------
    counts : CountSet
        With every sum that ties them together.
    profile : Profile
        Says which counts are small.
    worth : ndarray, shape (counts,)
        What a reader loses with each, about 1 for a usual one and 0 for one that is never shown.
    held, known : ndarray of bool, shape (counts,)
        Those that are withheld in any case, and those that have already left.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Suppression
        Not `complete` if some small count could not be given both protections.
    """
    found = _suppress(counts, profile, worth, held, known, task)
    equalities = np.diff(counts.sums.indptr) == 2
    if found.complete or not equalities.any():
        return found
    # Where another source gives a small group's size away, what else is true of its people can still be withheld.
    rest = _suppress(replace(counts, sums=counts.sums[~equalities]), profile, worth, found.withheld, known, task)
    return replace(rest, complete=False)


def _suppress(counts: CountSet, profile: Profile, worth: Floats, held: Mask, known: Mask, task: Task) -> Suppression:
    values, largest, small = counts.value, profile.largest_small, are_small(counts, profile)
    secret = counts.restricted & ~known & ~counts.untold & ((values > 0) | (small & (worth > 0)))
    withheld, small = small | held, small & secret
    if not small.any():
        return Suppression(withheld, withheld & secret)
    secondary = SecondarySuppression(counts, secret & (withheld | (worth == 0)), worth, task)

    # An outsider knows only the least that a count can be: each small count must be able to pass for a large one.
    # A total can, if one of its parts can.
    least = np.maximum(counts.least, int(not profile.withhold_zeros))
    fall, rise = np.where(secret, values - least, 0), np.where(secret, (largest + 1) * len(values), 0)
    known_small = secondary.protect(small & ~counts.is_total, largest + 1 - values, fall, rise, either_way=False)

    # One who also knows which counts are the small ones must still be left with two values for each.
    fall = np.where(secret & ~small, np.minimum(values - largest - 1, fall), fall)
    rise = np.where(small, largest - values, rise)
    disclosed = small
    for movable, insist in ((secondary.withheld.copy(), False), (secret, True)):  # first at no further cost
        for step in (np.ones_like(values), -np.ones_like(values)):
            disclosed = secondary.protect(
                disclosed, step, fall * movable, rise * movable, either_way=True, insist=insist
            )
    complete = not ((known_small | disclosed) & (values > 0)).any()
    return Suppression(withheld | secondary.withheld, secondary.withheld, complete)
