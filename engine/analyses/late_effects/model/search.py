"""The search over every exposure and outcome, with control of false discoveries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.person_time import NOBODY, Outcome, PersonTime
from obverse.engine.base.arrays import Floats
from obverse.engine.base.task import Task
from obverse.engine.base.threads import in_threads
from obverse.engine.stats.rate_tests.cause_selection import Causes, others, select_causes

PUBLISHED_LIMIT = 1e-4
FEWEST_IN_ALL = 3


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
    """

    cause: int
    code: int
    log_p: float
    given: Causes
    alternatives: Causes
    approximate: bool
    log_q: float = 0.0
    retests: tuple[float, ...] = ()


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
    """

    cause: int
    code: int
    log_p: float
    explained_by: Causes
    log_p_given: float


@dataclass(frozen=True)
class SearchResult:
    """What the search found. Its fields' names, and those of its parts, are keys in stored work.

    Attributes
    ----------
    links : tuple of Link
        Strongest first.
    rejected : tuple of Rejected
        Of the outcomes that have a link.
    outcomes : int
        How many were tested.
    """

    links: tuple[Link, ...]
    rejected: tuple[Rejected, ...]
    outcomes: int


def benjamini_hochberg(log_p: Floats, tests: int) -> Floats:
    """Adjust p-values for the false discovery rate (Benjamini and Hochberg 1995), on the log scale.

    Parameters
    ----------
    log_p : ndarray, shape (given,)
        Natural log p-values, in any order.
    tests : int
        The number of tests in all. Those that are not given are taken to have p = 1.

    Returns
    -------
    ndarray, shape (given,)
        Natural log q-values, in the same order.
    """
    order, log_q = np.argsort(log_p), np.empty(len(log_p))
    scaled = log_p[order] + np.log(tests / np.arange(1, len(log_p) + 1))
    log_q[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=0)
    return log_q


def search(prepared: Prepared, task: Task) -> SearchResult:
    """Test every exposure against every outcome, and keep the links that no other exposure explains away.

    After Holst et al. 2022, pairs that are significant alone become candidates, and `select_causes` chooses among each
    outcome's. A link is then reported if it passes Benjamini-Hochberg over all pairs or, by the published method, if
    its p-value is below `PUBLISHED_LIMIT`. Each one reported is retested in the validation checks.

    Parameters
    ----------
    prepared : Prepared
        The study. Controls enter no test.
    task : Task
        For progress and cancellation.

    Returns
    -------
    SearchResult
        The links, and the exposures that they explain away.
    """
    rules, causes, codes = prepared.settings.search, np.arange(len(prepared.exposed.names)), prepared.records.codes
    time, tested = PersonTime.of(prepared, not prepared.published), 0
    candidates: dict[int, dict[int, float]] = {}
    for code in range(len(codes)):
        if code % 64 == 0:
            task.report("Testing every exposure against every outcome", code / len(codes))
        outcome = Outcome(time, code)
        if len(outcome.cases) >= max(1, min(FEWEST_IN_ALL, rules.fewest_events)):
            tested += 1
            log_p = outcome.log_p(causes, fewest=rules.fewest_events, quick=True)
            candidates[code] = {int(one): float(log_p[one]) for one in np.flatnonzero(log_p < math.log(rules.alpha))}

    def reported(log_p: Floats) -> np.ndarray:
        if prepared.published:
            return log_p < math.log(PUBLISHED_LIMIT)
        return benjamini_hochberg(log_p, tested * len(causes)) <= math.log(rules.false_discovery)

    # Conditioning only raises a link's p-value, so an outcome with nothing to report now will have nothing afterwards.
    pairs = [(code, log_p) for code, own in candidates.items() for log_p in own.values()]
    promising = np.unique(np.array([code for code, _ in pairs], int)[reported(np.array([log_p for _, log_p in pairs]))])
    links, rejected = list[Link](), list[Rejected]()
    with in_threads(lambda code: _select_links(time, code, candidates[code], task), promising.tolist()) as selected:
        for done, (kept, explained) in enumerate(selected):
            task.report("Telling causes from their companions", done / len(promising))
            links += kept
            rejected += explained
    log_p = np.array([link.log_p for link in links])
    task.report("Retesting the links")
    links = [
        replace(link, log_q=float(log_q), retests=_retests(time, link, task))
        for link, log_q, passes in zip(
            links, benjamini_hochberg(log_p, tested * len(causes)), reported(log_p), strict=True
        )
        if passes
    ]
    linked = {link.code for link in links}
    links.sort(key=lambda link: (link.log_p, link.code, link.cause))
    return SearchResult(tuple(links), tuple(one for one in rejected if one.code in linked), tested)


def _select_links(
    time: PersonTime, code: int, alone: dict[int, float], task: Task
) -> tuple[list[Link], list[Rejected]]:
    causes, alpha = list(alone), time.prepared.settings.search.alpha
    outcome = Outcome(time.only(causes), code)

    def test(tested: Sequence[int], given: Causes, exactly: bool) -> list[float]:
        task.check()
        return list(outcome.log_p(tested, given, quick=not exactly, enough=-np.inf if exactly else math.log(alpha)))

    def exact(cause: int, given: Causes) -> float:
        return float(outcome.log_p([cause], given)[0])

    def named(own: Sequence[int]) -> Causes:
        return tuple(causes[place] for place in own)

    found, links = select_causes(len(causes), test, alpha), []
    for place, cause in enumerate(causes):
        if own := [chosen for chosen in found.sets if place in chosen]:
            log_p, given = max((exact(place, others(chosen, place)), others(chosen, place)) for chosen in own)
            rivals = {other for chosen in found.sets if place not in chosen for other in chosen}
            rivals -= set.intersection(*map(set, own))
            log_p = max(log_p, alone[cause])
            links.append(Link(cause, code, log_p, named(given), named(sorted(rivals)), found.approximate))
    return links, [
        Rejected(causes[place], code, alone[causes[place]], named(given), exact(place, given))
        for place, given in found.explained_by.items()
    ]


def _retests(time: PersonTime, link: Link, task: Task) -> tuple[float, ...]:
    """Without people who had the code before their cancer; without those who had it 0.5 to 5 years after it; and
    without outpatient records."""
    task.check()
    prepared, own = time.prepared, time.prepared.records.of(link.code)
    time, person, day = time.only([link.cause, *link.given]), prepared.records.person[own], prepared.records.day[own]
    since = (day - prepared.people.index[person]) / YEAR
    # With a landmark under five years, records after entry are the outcome itself.
    soon = (since >= 0.5) & (since <= 5) & (day <= prepared.people.entry[person])

    def retest(without: np.ndarray, outpatient: bool = True) -> float:
        outcome = Outcome(time, link.code, without=without, outpatient=outpatient)
        return float(outcome.log_p([0], range(1, len(link.given) + 1))[0])

    return (
        retest(person[since < 0]),
        retest(person[soon]) if prepared.settings.landmark_years >= 0.5 else math.nan,
        retest(NOBODY, outpatient=False) if prepared.registers.outpatient.any() else math.nan,
    )
