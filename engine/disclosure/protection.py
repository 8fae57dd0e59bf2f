"""From a ledger, and what earlier releases told, to the counts that must be withheld and what stands in for them."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.task import Task
from obverse.engine.disclosure.counts import any_of, combined, count_set
from obverse.engine.disclosure.profiles import Profile
from obverse.engine.disclosure.record import Told
from obverse.engine.disclosure.relations import related
from obverse.engine.disclosure.stand_ins import NOISE, noise
from obverse.engine.disclosure.suppression import are_small, suppress
from obverse.engine.results.ledger import Ledger, StandIns


@dataclass(frozen=True)
class Protection:
    stand_ins: StandIns
    """By entry of the ledger."""
    told: Told
    complete: bool
    for_earlier: bool
    """Whether some count is withheld only because of an earlier release."""


def protect(ledger: Ledger, worth: Floats, profile: Profile, earlier: Sequence[Told], task: Task) -> Protection:
    """Protect a release by itself, as its checker sees it, and then beside the earlier ones, as an outsider does.

    `worth` is what a reader loses with each entry, and 0 where no value rests on it.
    """
    own, place = count_set(ledger)
    worth = np.bincount(place, worth, len(own))
    worth = np.where(worth > 0, (worth / np.median(worth[worth > 0])).clip(0.1, 100), 0) if worth.any() else worth
    counts = related(own, profile.largest_small, task)
    nothing = np.zeros(len(counts), bool)
    found = alone = suppress(counts, profile, _padded(worth, len(counts)), nothing, nothing, task)
    errors, complete = np.full(len(counts), np.nan), alone.complete

    earlier = [one for one in earlier if np.isin(one.counts.rows.key, own.rows.key).any() or _shares(one, own.identity)]
    if earlier:
        # The release's own counts come first, and keep their places.
        counts, (_, *places) = combined([own, *(one.counts for one in earlier)])
        at = np.concatenate(places)
        known, held = (
            any_of(np.concatenate([getattr(one, name) for one in earlier]), at, len(counts))
            for name in ("known", "withheld")
        )
        shown = _padded(worth, len(counts)) > 0
        held = (held & ~known) | (_padded(alone.withheld[: len(own)], len(counts)) & shown)
        repeats = any(np.array_equal(np.sort(one.counts.identity), np.sort(own.identity)) for one in earlier)
        counts = related(counts, profile.largest_small, task)
        found = suppress(
            counts, profile, _padded(worth, len(counts)), _padded(held, len(counts)), _padded(known, len(counts)), task
        )
        errors, complete = np.full(len(counts), np.nan), complete and (found.complete or repeats)
        for one, own_places in zip(earlier, places, strict=True):
            errors[own_places] = np.where(np.isnan(one.error), errors[own_places], one.error)

    secret, shown = earlier[-1].secret if earlier else secrets.randbits(62), worth > 0
    small, withheld = are_small(counts, profile), found.withheld[: len(own)]
    error = np.zeros(len(own))
    if (found.movable[: len(own)] & shown).any():
        task.report("Blurring the estimates")
        errors[~found.movable] = np.nan
        error = noise(counts, found.movable, small, errors, secret)[: len(own)] * withheld
    layouts = tuple(sorted(ledger.layouts))
    told = Told(own, shown & ~withheld, shown & withheld, np.where(withheld, error, np.nan), secret, layouts)
    rounding = np.where(own.restricted & ~withheld & ~own.untold, profile.rounded(own.value) - own.value, 0)
    stand_ins = StandIns((error + rounding)[place], withheld[place], small[place], profile.round_to > 1, NOISE, secret)
    return Protection(stand_ins, told, complete, bool((shown & withheld & ~alone.withheld[: len(own)]).any()))


def _shares(told: Told, identity: np.ndarray) -> bool:
    counts = told.counts
    return bool(np.isin(counts.identity[counts.restricted & ~counts.untold & (counts.value > 0)], identity).any())


def _padded[T: (Floats, Mask)](values: T, length: int) -> T:
    return np.pad(values, (0, length - len(values)))
