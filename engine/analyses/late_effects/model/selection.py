"""One outcome's causes, told from their companions and from the factors that confound them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from obverse.engine.analyses.late_effects.model.person_time import FollowUp
from obverse.engine.base.task import Task
from obverse.engine.stats.rate_tests.cause_selection import Causes, others, select_causes
from obverse.engine.stats.rate_tests.comparisons import score_test
from obverse.engine.stats.rate_tests.estimates import RateRatio, Strata

MATTERS_BELOW = 0.25
"""The p-value at which a factor is taken to matter. To miss one costs more than to hold one needlessly."""
SURELY, PERHAPS = 0.3, 0.1
"""The period and age at diagnosis are held only if that lowers some log rate ratio by the first share, or changes it
by the second and by more than chance would."""


@dataclass(frozen=True)
class Link:
    """An exposure that raises the rate of an outcome. Logs are natural.

    Attributes
    ----------
    cause, code : int
        Places in ``exposed.names`` and ``records.codes``.
    log_p : float
        The largest of its log p-values: alone, and given the rest of each kept set that it is in.
    given : tuple of int
        The other causes of the outcome, in the kept set where this one is weakest.
    alternatives : tuple of int
        Those that could stand in for it; none if it is direct.
    approximate : bool
        Whether it came from backward elimination.
    log_q : float
        Its log q-value over all pairs.
    retests : tuple of float
        The log p-value of each validation check; NaN where the data do not allow it.
    held : tuple of int
        The factors within whose levels it was tested.
    """

    cause: int
    code: int
    log_p: float
    given: Causes
    alternatives: Causes
    approximate: bool
    log_q: float = 0.0
    retests: tuple[float, ...] = ()
    held: tuple[int, ...] = ()


@dataclass(frozen=True)
class Rejected:
    """A candidate cause that others explain away.

    Attributes
    ----------
    cause, code : int
        Places in ``exposed.names`` and ``records.codes``.
    log_p : float
        Its natural log p-value alone.
    explained_by : tuple of int
        The causes given which it is not significant.
    log_p_given : float
        Its natural log p-value given those.
    held : tuple of int
        The factors within whose levels that was tested.
    """

    cause: int
    code: int
    log_p: float
    explained_by: Causes
    log_p_given: float
    held: tuple[int, ...] = ()


def select_links(
    follow_up: FollowUp, code: int, alone: dict[int, float], task: Task
) -> tuple[list[Link], list[Rejected]]:
    """Choose among an outcome's candidate causes.

    Single levels cannot explain away a treatment that several first cancers share. So wherever a factor still matters,
    given the causes that were kept, the choice is made again within its levels.

    Parameters
    ----------
    follow_up : FollowUp
    code : int
        The outcome.
    alone : dict of int to float
        Each candidate, with its natural log p-value.
    task : Task
        For cancellation.

    Returns
    -------
    links : list of Link
        Before the control of false discoveries.
    rejected : list of Rejected
    """
    held: tuple[int, ...] = ()
    while True:
        links, rejected, sets = _select(follow_up, code, alone, held, task)
        if follow_up.prepared.published or (factor := _confounder(follow_up, code, sets, held)) is None:
            return links, rejected
        held = tuple(sorted((*held, factor)))


def _select(
    follow_up: FollowUp, code: int, alone: dict[int, float], held: tuple[int, ...], task: Task
) -> tuple[list[Link], list[Rejected], list[Causes]]:
    everyone, alpha = list(alone), follow_up.prepared.settings.search.alpha
    factor_of, column = follow_up.prepared.exposed.factor_of, {cause: place for place, cause in enumerate(everyone)}
    # A level cannot be tested within its own factor.
    held_for = {cause: tuple(one for one in held if one != factor_of.get(cause)) for cause in everyone}
    outcome = cache(lambda within: follow_up.outcome(code, everyone, within))

    def apart(cause: int, given: Sequence[int]) -> Causes:
        """Those that the strata do not already hold."""
        return tuple(other for other in given if factor_of.get(other) not in held_for[cause])

    def log_p(tested: Sequence[int], given: Sequence[int], exactly: bool = True) -> list[float]:
        task.check()
        found: dict[int, float] = {}
        for within in dict.fromkeys(held_for[cause] for cause in tested):
            own = [cause for cause in tested if held_for[cause] == within]
            values = outcome(within).log_p(
                [column[cause] for cause in own],
                [column[cause] for cause in apart(own[0], given)],
                quick=not exactly,
                enough=-np.inf if exactly else math.log(alpha),
            )
            found.update(zip(own, values.tolist(), strict=True))
        return [found[cause] for cause in tested]

    first = dict(zip(everyone, log_p(everyone, ()), strict=True)) if held else alone
    causes = [cause for cause in everyone if first[cause] < math.log(alpha)]

    def named(places: Sequence[int]) -> Causes:
        return tuple(causes[place] for place in places)

    explained: dict[int, Causes] = {cause: () for cause in everyone if cause not in causes}
    sets, links = list[Causes](), []
    if causes:
        found = select_causes(len(causes), lambda own, given, exactly: log_p(named(own), named(given), exactly), alpha)
        sets = list(map(named, found.sets))
        explained |= {causes[place]: named(given) for place, given in found.explained_by.items()}
    for cause in causes:
        if own := [chosen for chosen in sets if cause in chosen]:
            weakest, given = max((log_p([cause], others(chosen, cause))[0], others(chosen, cause)) for chosen in own)
            rivals = {other for chosen in sets if cause not in chosen for other in chosen}
            rivals -= set.intersection(*map(set, own))
            weakest, alternatives = max(weakest, alone[cause], first[cause]), tuple(sorted(rivals))
            links.append(
                Link(cause, code, weakest, apart(cause, given), alternatives, found.approximate, held=held_for[cause])
            )
    rejected = [
        Rejected(cause, code, alone[cause], apart(cause, given), log_p([cause], given)[0], held_for[cause])
        for cause, given in explained.items()
    ]
    return links, rejected, sets


def _confounder(follow_up: FollowUp, code: int, sets: list[Causes], held: tuple[int, ...]) -> int | None:
    """The factor that matters most, whichever set is the true one, if any does."""
    exposed, found = follow_up.prepared.exposed, {}
    for place, factor in enumerate(exposed.factors):
        each = {tuple(cause for cause in chosen if exposed.factor_of.get(cause) != place) for chosen in sets}
        if place in held or not any(each):
            continue
        causes = sorted({cause for chosen in each for cause in chosen})
        outcome, levels = follow_up.outcome(code, causes, held, factor.members), slice(1 + len(causes), None)
        tallies = (outcome.tally([causes.index(cause) for cause in chosen]) for chosen in each)
        # A steady drift over many periods or ages is missed by a test for any difference.
        trend = None if factor.labels else np.arange(len(factor.members), dtype=float)
        p = np.max(
            [
                np.fmin(
                    score_test(events[:, levels], days[:, levels]),
                    score_test(events[:, levels], days[:, levels], trend),
                )
                for events, days in tallies
            ]
        )
        if p < MATTERS_BELOW and (factor.labels or _changes(follow_up, code, causes, held, place)):
            found[place] = p
    return min(found, key=found.__getitem__, default=None)


def _changes(follow_up: FollowUp, code: int, causes: list[int], held: tuple[int, ...], factor: int) -> bool:
    def ratios(within: Sequence[int]) -> list[RateRatio]:
        events, days = follow_up.outcome(code, causes, within, whole_pieces=True).tally()
        return [Strata.of(events[:, [0, own + 1]], days[:, [0, own + 1]]).rate_ratio() for own in range(len(causes))]

    for before, after in zip(ratios(held), ratios((*held, factor)), strict=True):
        if not after.exposed:
            return True
        if before.exposed and before.unexposed and after.unexposed:
            first, second = (math.log(one.exposed / one.unexposed) for one in (before, after))
            # Hausman's test: the variance of the change is what the finer strata add to the estimate's.
            added = after.spread / (after.exposed * after.unexposed) - before.spread / (
                before.exposed * before.unexposed
            )
            beyond_chance = abs(first - second) > max(PERHAPS * first, 2 * math.sqrt(max(added, 0)))
            if beyond_chance or first - second > SURELY * first:
                return True
    return False
