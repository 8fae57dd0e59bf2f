"""Survivors' follow-up cut into strata, and one outcome's events and person-time within them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.errors import InputError
from obverse.engine.stats.rate_tests import kernels
from obverse.engine.stats.rate_tests.kernels import Lists, Pieces

SINCE_ENTRY = np.array([YEAR, 5 * YEAR, np.inf])
MOST_CELLS = 50_000_000
NOBODY = np.zeros(0, np.int64)


def _lists(matrix: sparse.csr_array | sparse.csc_array) -> Lists:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)


@dataclass(frozen=True)
class PersonTime:
    """All survivors' person-time, by stratum and exposure, before any outcome stops a clock.

    A tally's first column is everyone, and column ``cause + 1`` is those with that exposure.

    Attributes
    ----------
    prepared : Prepared
        The study.
    pieces : Pieces
        Each survivor's follow-up, split by stratum, in days since 1970.
    exposed : sparse array of bool, shape (survivors, 1 + causes)
        Who counts in each column.
    columns : Lists
        The same, as a list of columns for each survivor.
    time : ndarray, shape (strata, 1 + causes)
        The tally of all follow-up, in person-days.
    """

    prepared: Prepared
    pieces: Pieces
    exposed: sparse.csc_array
    columns: Lists
    time: Floats

    @classmethod
    def of(cls, prepared: Prepared, stratified: bool) -> "PersonTime":
        """Split survivors' follow-up into strata, and tally it by exposure.

        Parameters
        ----------
        prepared : Prepared
            The study.
        stratified : bool
            Whether to split by sex, attained age, calendar period and time since entry. Otherwise there is one stratum.

        Returns
        -------
        PersonTime
            With a column for every exposure.
        """
        survivors, own = prepared.people.survivors, prepared.exposed
        everyone, pieces = np.arange(survivors), _lexis_split(prepared, stratified)
        where = np.append(everyone, own.person), np.append(np.zeros(survivors, np.int64), own.cause + 1)
        exposed = sparse.csc_array((np.ones(len(where[0]), bool), where))
        strata = int(pieces[1].max()) + 1
        if strata * exposed.shape[1] > MOST_CELLS:
            raise InputError("There are too many strata for so many exposures. Widen the bands.", "search.age_band")
        columns, time = _lists(exposed.tocsr()), np.zeros((strata, exposed.shape[1]))
        kernels.add_person_time(pieces, columns, everyone, prepared.people.entry, 1.0, np.arange(strata), time)
        return cls(prepared, pieces, exposed, columns, time)

    def only(self, causes: Sequence[int]) -> "PersonTime":
        """Narrow the tally to some exposures.

        Parameters
        ----------
        causes : sequence of int
            The exposures to keep.

        Returns
        -------
        PersonTime
            In which those causes are numbered from 0, in the order given.
        """
        wanted = [0, *(cause + 1 for cause in causes)]
        exposed = self.exposed[:, wanted]
        return replace(self, exposed=exposed, columns=_lists(exposed.tocsr()), time=self.time[:, wanted].copy())


def _lexis_split(prepared: Prepared, stratified: bool) -> Pieces:
    """Cut each survivor's follow-up wherever the band of age, calendar period or time since entry changes."""
    people, search, count = prepared.people, prepared.settings.search, prepared.people.survivors
    if not stratified:
        return np.arange(count + 1), np.zeros(count, np.int64), people.entry[:count], people.exit[:count]
    years = np.arange(0, 9999, search.calendar_band) - 1970
    # Diagnoses jump when a register opens, so that starts a new era.
    cuts = [years.astype("datetime64[Y]").astype("datetime64[D]").astype(float) - 1, [np.inf]]
    eras = np.unique(np.concatenate([*cuts, prepared.registers.start, prepared.registers.end]))
    band, person, now, rounds = search.age_band * YEAR, np.arange(count), people.entry[:count], []
    while len(person):
        birth, entry, leaves = people.birth[person], people.entry[person], people.exit[person]
        age, era = (now - birth) // band, np.searchsorted(eras, now, "right")
        lag = np.searchsorted(SINCE_ENTRY, now - entry, "right")
        stop = np.minimum.reduce([leaves, birth + (age + 1) * band, eras[era], entry + SINCE_ENTRY[lag]])
        rounds.append((person, ((age * len(eras) + era) * 3 + lag) * 8 + people.sex.codes[person], now, stop))
        person, now = person[stop < leaves], stop[stop < leaves]
    person, stratum, start, stop = (np.concatenate(own) for own in zip(*rounds, strict=True))
    order = np.argsort(person, kind="stable")
    strata = np.unique(stratum, return_inverse=True)[1]
    return np.searchsorted(person[order], np.arange(count + 1)), strata[order], start[order], stop[order]


class Outcome:
    """One code's events and person-time at risk, among survivors. A case's clock stops at the event.

    Parameters
    ----------
    time : PersonTime
        All follow-up. The methods number causes as it does.
    code : int
        The outcome's place in ``records.codes``.
    every : bool
        Keep strata without events, as a rate difference needs. They are always kept if there is just one stratum.
    without : ndarray of int
        People to leave out, besides those who are not at risk of the code.
    outpatient : bool
        Whether outpatient records count as events.

    Attributes
    ----------
    cases, days : ndarray, shape (cases,)
        Who had the event, and when, in days since 1970.
    events, time : ndarray, shape (kept strata, 1 + causes)
        The tallies of events and person-days.
    """

    def __init__(
        self, time: PersonTime, code: int, every: bool = False, without: Ints = NOBODY, outpatient: bool = True
    ) -> None:
        prepared, survivors = time.prepared, time.prepared.people.survivors
        cases, days = prepared.cases(code, outpatient)
        kept = cases < survivors
        without = np.append(without, prepared.not_at_risk(code))
        if len(without):
            without = np.unique(without[without < survivors])
            kept &= ~np.isin(cases, without)
        self.cases, self.days, self._time, self._without = cases[kept], days[kept], time, without
        self._every = every or len(time.time) == 1
        of_case = kernels.strata_at(time.pieces, self.cases, self.days)
        strata = np.arange(len(time.time)) if self._every else np.flatnonzero(np.bincount(of_case))
        self._row_of = np.full(len(time.time), -1)
        self._row_of[strata] = np.arange(len(strata))
        self._case_rows, self.time = self._row_of[of_case], time.time[strata]
        self.events = np.zeros(self.time.shape)
        kernels.count_events(time.columns, self.cases, self._case_rows, self.events)
        for who, since in ((self.cases, self.days), (without, prepared.people.entry[without])):
            kernels.add_person_time(time.pieces, time.columns, who, since, -1.0, self._row_of, self.time)
        self._crossing: tuple[Lists, Floats] | None = None

    def tally(self, given: Sequence[int] = ()) -> tuple[Floats, Floats]:
        """Tally events and person-time, within strata and each combination of some exposures.

        Parameters
        ----------
        given : sequence of int
            The causes to condition on.

        Returns
        -------
        events, days : ndarray, shape (rows, 1 + causes)
            With nothing given, these are the attributes themselves, and not copies.
        """
        if not given:
            return self.events, self.time
        time = self._time
        if self._crossing is None:
            until = np.full(time.exposed.shape[0], np.inf)
            until[self.cases], until[self._without] = self.days, -np.inf
            self._crossing = _lists(time.exposed), until
        members, until = self._crossing
        own = self.cases, self._case_rows, self._row_of, self.time
        return kernels.cross_classify(time.pieces, time.columns, members, np.array(given) + 1, until, *own, self._every)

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
        return kernels.log_p_values(
            *self.tally(given), tested, self._time.prepared.published, float(fewest), quick, enough
        )
