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
from obverse.engine.stats.rate_tests.cause_selection import Causes, explain, others

PUBLISHED_LIMIT = 1e-4
FEWEST_IN_ALL = 3


@dataclass(frozen=True)
class Link:
    cause: int
    code: int
    log_p: float
    given: Causes
    """The other causes of the outcome, in the kept set where this one is weakest."""
    alternatives: Causes
    """Those that could stand in for it; none if it is direct."""
    approximate: bool
    log_q: float = 0.0
    retests: tuple[float, ...] = ()
    """The log p-value of each validation check; NaN where the data do not allow it."""


@dataclass(frozen=True)
class Rejected:
    cause: int
    code: int
    log_p: float
    explained_by: Causes
    log_p_given: float


@dataclass(frozen=True)
class Found:
    links: tuple[Link, ...]
    """Strongest first."""
    rejected: tuple[Rejected, ...]
    """Of the outcomes that have a link."""
    outcomes: int
    """How many were tested."""


def log_q_values(log_p: Floats, tests: int) -> Floats:
    """Benjamini and Hochberg's, where the tests that are not given had p = 1."""
    order, log_q = np.argsort(log_p), np.empty(len(log_p))
    scaled = log_p[order] + np.log(tests / np.arange(1, len(log_p) + 1))
    log_q[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=0)
    return log_q


def search(prepared: Prepared, task: Task) -> Found:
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
        return log_q_values(log_p, tested * len(causes)) <= math.log(rules.false_discovery)

    # Conditioning only raises a link's p-value, so an outcome with nothing to report now will have nothing afterwards.
    pairs = [(code, log_p) for code, own in candidates.items() for log_p in own.values()]
    hopeful = np.unique(np.array([code for code, _ in pairs], int)[reported(np.array([log_p for _, log_p in pairs]))])
    links, rejected = list[Link](), list[Rejected]()
    with in_threads(lambda code: _sort_out(time, code, candidates[code], task), hopeful.tolist()) as sorted_out:
        for done, (kept, explained) in enumerate(sorted_out):
            task.report("Telling causes from their companions", done / len(hopeful))
            links += kept
            rejected += explained
    log_p = np.array([link.log_p for link in links])
    task.report("Retesting the links")
    links = [
        replace(link, log_q=float(log_q), retests=_retests(time, link, task))
        for link, log_q, passes in zip(links, log_q_values(log_p, tested * len(causes)), reported(log_p), strict=True)
        if passes
    ]
    linked = {link.code for link in links}
    links.sort(key=lambda link: (link.log_p, link.code, link.cause))
    return Found(tuple(links), tuple(one for one in rejected if one.code in linked), tested)


def _sort_out(time: PersonTime, code: int, alone: dict[int, float], task: Task) -> tuple[list[Link], list[Rejected]]:
    causes, alpha = list(alone), time.prepared.settings.search.alpha
    outcome = Outcome(time.only(causes), code)

    def test(tested: Sequence[int], given: Causes, exactly: bool) -> list[float]:
        task.check()
        return list(outcome.log_p(tested, given, quick=not exactly, enough=-np.inf if exactly else math.log(alpha)))

    def exact(cause: int, given: Causes) -> float:
        return float(outcome.log_p([cause], given)[0])

    def named(own: Sequence[int]) -> Causes:
        return tuple(causes[place] for place in own)

    found, links = explain(len(causes), test, alpha), []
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
