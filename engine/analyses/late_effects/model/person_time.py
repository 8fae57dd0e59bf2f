"""Follow-up tallied by stratum and exposure, and one outcome's events and person-time within it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from obverse.engine.analyses.late_effects.inputs.causes import Members
from obverse.engine.analyses.late_effects.inputs.lexis import NO_CUTS, lexis_split
from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR, year_ends
from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.errors import InputError
from obverse.engine.stats.rate_tests import kernels, tallies
from obverse.engine.stats.rate_tests.tallies import Columns, Lists, Pieces, Spells
from obverse.engine.tables.ages import OLDEST

SINCE_ENTRY = np.array([YEAR, 5 * YEAR])
MOST_CELLS = 50_000_000
MOST_KEPT = 16
NOBODY = np.zeros(0, np.int64)


def study_strata(prepared: Prepared, count: int, lags: Floats = NO_CUTS) -> Pieces:
    """The follow-up of the first `count` people, by sex and by the study's bands of age and period."""
    search, registers = prepared.settings.search, prepared.registers
    # Diagnoses jump when a register opens or changes its codes, so that starts a new era.
    eras = [year_ends(np.arange(0, 9999, search.calendar_band)), registers.start, registers.end, registers.recoded]
    ages = np.arange(1, OLDEST // search.age_band + 2, dtype=np.float64) * search.age_band * YEAR
    return lexis_split(prepared.people, count, ages, np.unique(np.concatenate(eras)), lags)[0]


@dataclass(frozen=True)
class FollowUp:
    """The survivors' follow-up in the strata of the tests, which factors can divide further."""

    prepared: Prepared
    pieces: Pieces
    _within: dict[tuple[int, ...], Pieces] = field(default_factory=dict)

    @classmethod
    def of(cls, prepared: Prepared, stratified: bool) -> "FollowUp":
        """Unless `stratified`, there is one stratum."""
        people, count = prepared.people, prepared.people.survivors
        if stratified:
            return cls(prepared, study_strata(prepared, count, SINCE_ENTRY))
        return cls(
            prepared, (np.arange(count + 1), np.zeros(count, np.int64), people.entry[:count], people.exit[:count])
        )

    def by(self, causes: Sequence[int], held: Sequence[int] = (), also: Sequence[Members] = ()) -> "PersonTime":
        """Tally it by some causes.

        Parameters
        ----------
        causes : sequence of int
            They are numbered from 0 in the tally, in this order.
        held : sequence of int
            The factors whose levels divide the strata.
        also : sequence of Members
            Other groups, which are numbered after the causes.

        Returns
        -------
        PersonTime
        """
        return self._tallied(self._divided(tuple(sorted(held))), causes, also)

    def outcome(
        self, code: int, causes: Sequence[int], held: Sequence[int], also: Sequence[Members] = (), **options: Any
    ) -> "Outcome":
        """One outcome in the tally that `by` gives, for tests and ratios.

        Factors can leave a few people in a stratum. Stopping a case's clock would then lower the share of time of
        whichever group the case is in, and make links out of nothing. So a case counts to the end of that stratum or,
        where follow-up ends with the event, for as long again.
        """
        first, stratum, start, stop = pieces = self._divided(tuple(sorted(held)))
        if options.setdefault("whole_pieces", bool(held)):
            cases, days = self.prepared.cases(code, options.get("outpatient", True))
            own, stop = cases < self.prepared.people.survivors, stop.copy()
            last = tallies.pieces_at(pieces, cases[own], days[own])[(days == self.prepared.people.exit[cases])[own]]
            stop[last] += stop[last] - start[last]
        time = self._tallied((first, stratum, start, stop), causes, also)
        return Outcome(time, code, **options)

    def _tallied(self, pieces: Pieces, causes: Sequence[int], also: Sequence[Members]) -> "PersonTime":
        exposed = self.prepared.exposed
        members = [*(exposed.members[cause] for cause in causes), *also]
        finer = {
            place: exposed.doses[cause].reaching[1:] for place, cause in enumerate(causes) if cause in exposed.doses
        }
        return PersonTime(self.prepared, pieces, members, finer)

    def _divided(self, held: tuple[int, ...]) -> Pieces:
        if not held:
            return self.pieces
        if (pieces := self._within.get(held)) is None:
            first, stratum, start, stop = self._divided(held[:-1])
            level = self.prepared.exposed.factors[held[-1]].stratum
            stratum = pd.factorize(stratum * (level.max() + 1) + np.repeat(level, np.diff(first)))[0]
            pieces = first, stratum.astype(np.int64), start, stop
            if len(self._within) < MOST_KEPT:
                self._within[held] = pieces
        return pieces


class PersonTime:
    """Person-time by stratum and group, before any outcome stops a clock.

    Parameters
    ----------
    prepared : Prepared
        The study.
    pieces : Pieces
        The follow-up of its first so many people, split by stratum, in days since 1970.
    groups : sequence of Members
        Such as those with each exposure.
    finer : mapping of int to sequence of Members, optional
        For a group, those that divide it further wherever it is conditioned on, such as its higher doses.

    Attributes
    ----------
    time : ndarray, shape (strata, columns)
        In person-days. The first column is everyone, and those of the `finer` groups come after the first `width`.
    conditions : list of list of int
        For each group, the columns that conditioning on it takes.
    """

    def __init__(
        self,
        prepared: Prepared,
        pieces: Pieces,
        groups: Sequence[Members],
        finer: Mapping[int, Sequence[Members]] | None = None,
    ) -> None:
        self.prepared, self.pieces, self.people = prepared, pieces, len(pieces[0]) - 1
        everyone, strata = np.arange(self.people), int(pieces[1].max()) + 1
        self._groups = [Members.throughout(everyone), *groups]
        self.width, self.conditions = len(self._groups), [[place + 1] for place in range(len(groups))]
        for place, own in (finer or {}).items():
            self.conditions[place] += range(len(self._groups), len(self._groups) + len(own))
            self._groups += own
        if strata * len(self._groups) > MOST_CELLS:
            raise InputError("There are too many strata for so many exposures. Widen the bands.", "search.age_band")
        self._members = _lists([own.who for own in self._groups])
        since = np.concatenate([own.since for own in self._groups])
        by_person = sparse.csc_array(
            (since, self._members[1], self._members[0]), (self.people, len(self._groups))
        ).tocsr()
        self.columns: Columns = by_person.indptr.astype(np.int64), by_person.indices.astype(np.int64), by_person.data
        self.time = np.zeros((strata, len(self._groups)))
        tallies.add_person_time(
            pieces, self.columns, everyone, prepared.people.entry, 1.0, np.arange(strata), self.time
        )

    @cached_property
    def spells(self) -> tuple[Spells, Lists]:
        """Follow-up cut wherever a person joins a group, and the spells in each group."""
        later = np.flatnonzero(np.isfinite(self.columns[2]))
        owner = np.append(np.arange(self.people), np.searchsorted(self.columns[0], later, "right") - 1)
        begins = np.append(np.full(self.people, -np.inf), self.columns[2][later])
        if not len(later):
            return (owner, begins, -begins), self._members
        order = np.lexsort((begins, owner))
        owner, begins = owner[order], begins[order]
        ends = np.where(np.append(np.diff(owner) == 0, False), np.roll(begins, -1), np.inf)
        return (owner, begins, ends), _lists([np.flatnonzero(own.since_of(owner) <= begins) for own in self._groups])


def _lists(lists: Sequence[Ints]) -> Lists:
    return np.cumsum([0, *map(len, lists)]), np.concatenate(lists).astype(np.int64)


class Outcome:
    """One code's events and person-time at risk. A case's clock stops at the event.

    Parameters
    ----------
    time : PersonTime
        All follow-up. The methods number causes as it numbers its groups, from 0.
    code : int
        The outcome's place in ``records.codes``, or `DEATH`.
    every : bool
        Keep strata without events, as a rate difference needs. They are always kept if there is just one stratum.
    without : ndarray of int
        People to leave out, besides those who are not at risk of the code.
    outpatient : bool
        Whether outpatient records count as events.
    whole_pieces : bool
        Stop a case's clock only on leaving the stratum of the event.

    Attributes
    ----------
    cases, days, rows : ndarray, shape (cases,)
        Who had the event; when, in days since 1970; and in which row of the tallies.
    events, time : ndarray, shape (kept strata, 1 + causes)
        The tallies of events and person-days.
    """

    def __init__(
        self,
        time: PersonTime,
        code: int,
        every: bool = False,
        without: Ints = NOBODY,
        outpatient: bool = True,
        whole_pieces: bool = False,
    ) -> None:
        prepared = time.prepared
        cases, days = prepared.cases(code, outpatient)
        kept = cases < time.people
        without = np.append(without, prepared.not_at_risk(code))
        if len(without):
            without = np.unique(without[without < time.people])
            kept &= ~np.isin(cases, without)
        self.cases, self.days, self._time, self._without = cases[kept], days[kept], time, without
        self._every = every or len(time.time) == 1
        piece = tallies.pieces_at(time.pieces, self.cases, self.days)
        of_case, self._stops = time.pieces[1][piece], time.pieces[3][piece] if whole_pieces else self.days
        strata = np.arange(len(time.time)) if self._every else np.flatnonzero(np.bincount(of_case))
        self._row_of = np.full(len(time.time), -1)
        self._row_of[strata] = np.arange(len(strata))
        self.rows, self.time = self._row_of[of_case], time.time[strata]
        self.events = np.zeros(self.time.shape)
        tallies.count_events(time.columns, self.cases, self.days, self.rows, self.events)
        for who, since in ((self.cases, self._stops), (without, prepared.people.entry[without])):
            tallies.add_person_time(time.pieces, time.columns, who, since, -1.0, self._row_of, self.time)

    @cached_property
    def _at_risk(self) -> tuple[Spells, Ints]:
        """The spells, stopped at the events, and the one in which each event falls."""
        (owner, begins, ends), _ = self._time.spells
        until, event = np.full((2, self._time.people), np.inf)
        until[self.cases], until[self._without], event[self.cases] = self._stops, -np.inf, self.days
        of_cases = (begins < event[owner]) & (event[owner] <= ends) & (event[owner] < np.inf)
        return (owner, begins, np.minimum(ends, until[owner])), np.flatnonzero(of_cases)

    def tally(self, given: Sequence[int] = ()) -> tuple[Floats, Floats]:
        """Tally events and person-time, within strata and each combination of some exposures.

        Parameters
        ----------
        given : sequence of int
            The causes to condition on.

        Returns
        -------
        events, days : ndarray, shape (rows, 1 + causes)
            With nothing given, these are views of the attributes.
        """
        if not given:
            return self.events[:, : self._time.width], self.time[:, : self._time.width]
        time, (spells, cases) = self._time, self._at_risk
        own = cases, self.days, self.rows, self._row_of, self.time, self._every
        columns = np.array([column for cause in given for column in time.conditions[cause]])
        events, days = tallies.cross_classify(time.pieces, time.columns, spells, time.spells[1], columns, *own)
        return events[:, : time.width], days[:, : time.width]

    def log_p(
        self,
        causes: Sequence[int] | Ints,
        given: Sequence[int] = (),
        fewest: int = 0,
        quick: bool = False,
        enough: float = -np.inf,
    ) -> Floats:
        """Test, one-sided and by the study's method, whether each cause raises the outcome's rate.

        Parameters
        ----------
        causes : sequence of int
            The causes to test, each on its own.
        given : sequence of int
            The causes to condition on.
        fewest : int
            The fewest exposed events that are worth a test.
        quick : bool
            Skip a mid-p value that is sure to be above 0.05.
        enough : float
            A log mid-p value below which an upper bound will do.

        Returns
        -------
        ndarray, shape (len(causes),)
            Natural log p-values; 0 where a test is skipped or impossible.
        """
        tested = np.asarray(causes, np.int64) + 1
        events, days = map(np.ascontiguousarray, self.tally(given))
        return kernels.log_p_values(events, days, tested, self._time.prepared.published, float(fewest), quick, enough)
