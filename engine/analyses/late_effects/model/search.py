"""The search over every exposure and outcome, with control of false discoveries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.person_time import NOBODY, FollowUp, Outcome
from obverse.engine.analyses.late_effects.model.selection import Link, Rejected, select_links
from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.task import Task
from obverse.engine.base.threads import in_threads

PUBLISHED_LIMIT = 1e-4
FEWEST_IN_ALL = 3


@dataclass(frozen=True)
class SearchResult:
    """What the search found. Its fields' names, and those of its parts, are keys in stored work.

    Attributes
    ----------
    links : tuple of Link
        Strongest first.
    rejected : tuple of Rejected
        Of the outcomes that have a link, and whatever a factor explains away.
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

    After Holst et al. 2022, pairs that are significant alone become candidates, and `select_links` chooses among each
    outcome's. A link is then reported if it passes Benjamini-Hochberg over all pairs of its kind or, by the published
    method, if its p-value is below `PUBLISHED_LIMIT`. Each one reported is retested in the validation checks.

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
    follow_up = FollowUp.of(prepared, not prepared.published)
    time, tested = follow_up.by(causes.tolist()), 0
    candidates: dict[int, dict[int, float]] = {}
    for code in range(len(codes)):
        if code % 64 == 0:
            task.report("Testing every exposure against every outcome", code / len(codes))
        outcome = Outcome(time, code)
        if len(outcome.cases) >= max(1, min(FEWEST_IN_ALL, rules.fewest_events)):
            tested += 1
            log_p = outcome.log_p(causes, fewest=rules.fewest_events, quick=True)
            candidates[code] = {int(one): float(log_p[one]) for one in np.flatnonzero(log_p < math.log(rules.alpha))}

    def reported(pairs: Sequence[tuple[int, int, float]]) -> tuple[Mask, Floats]:
        """Of some causes, outcomes and log p-values: which pass, and their log q-values."""
        log_p, log_q, levels = np.array([own[2] for own in pairs]), np.zeros(len(pairs)), prepared.exposed.factor_of
        # First cancers have many strong links, which would buy false ones for treatments if they were pooled. So
        # each kind of cause has half of the false discoveries to itself.
        of_level = np.array([own[0] in levels for own in pairs], bool)
        for family, size in ((of_level, len(levels)), (~of_level, prepared.exposed.exposures)):
            log_q[family] = benjamini_hochberg(log_p[family], tested * size * (2 if levels else 1))
        return log_p < math.log(PUBLISHED_LIMIT) if prepared.published else log_q <= math.log(
            rules.false_discovery
        ), log_q

    # Conditioning only raises a link's p-value, so an outcome with nothing to report now will have nothing afterwards.
    pairs = [(cause, code, log_p) for code, own in candidates.items() for cause, log_p in own.items()]
    promising = np.unique(np.array([own[1] for own in pairs], int)[reported(pairs)[0]])
    links, rejected = list[Link](), list[Rejected]()
    with in_threads(lambda code: select_links(follow_up, code, candidates[code], task), promising.tolist()) as selected:
        for done, (kept, explained) in enumerate(selected):
            task.report("Telling causes from their companions", done / len(promising))
            links += kept
            rejected += explained
    task.report("Retesting the links")
    links = [
        replace(link, log_q=float(log_q), retests=_retests(follow_up, link, task))
        for link, passes, log_q in zip(
            links, *reported([(one.cause, one.code, one.log_p) for one in links]), strict=True
        )
        if passes
    ]
    linked = {link.code for link in links}
    links.sort(key=lambda link: (link.log_p, link.code, link.cause))
    return SearchResult(tuple(links), tuple(one for one in rejected if one.code in linked or one.held), tested)


def _retests(follow_up: FollowUp, link: Link, task: Task) -> tuple[float, ...]:
    """Without people who had the code before their cancer; without those who had it 0.5 to 5 years after it; and
    without outpatient records."""
    task.check()
    prepared, own = follow_up.prepared, follow_up.prepared.records.of(link.code)
    person, day = prepared.records.person[own], prepared.records.day[own]
    since = (day - prepared.people.index[person]) / YEAR
    # With a landmark under five years, records after entry are the outcome itself.
    soon = (since >= 0.5) & (since <= 5) & (day <= prepared.people.entry[person])

    def retest(without: np.ndarray, outpatient: bool = True) -> float:
        outcome = follow_up.outcome(
            link.code, [link.cause, *link.given], link.held, without=without, outpatient=outpatient
        )
        return float(outcome.log_p([0], range(1, len(link.given) + 1))[0])

    return (
        retest(person[since < 0]),
        retest(person[soon]) if prepared.settings.landmark_years >= 0.5 else math.nan,
        retest(NOBODY, outpatient=False) if prepared.registers.outpatient.any() else math.nan,
    )
