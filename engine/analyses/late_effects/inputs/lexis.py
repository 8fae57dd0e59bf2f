"""Cutting follow-up into strata of sex, attained age, calendar period and time since entry."""

import numpy as np

from obverse.engine.analyses.late_effects.inputs.persons import People
from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.stats.rate_tests.tallies import Pieces

NO_CUTS = np.zeros(0)


def lexis_split(
    people: People, count: int, ages: Floats, eras: Floats, lags: Floats = NO_CUTS
) -> tuple[Pieces, dict[str, Ints]]:
    """Cut each person's follow-up wherever one of its bands changes.

    Parameters
    ----------
    people : People
    count : int
        How many of them, from the first.
    ages, eras, lags : ndarray
        Where bands change, ascending: in days since birth, since 1970 and since entry.

    Returns
    -------
    pieces : Pieces
        With the strata that have any time numbered from 0.
    strata : dict of str to ndarray
        Each stratum's ``age``, ``era`` and ``lag``, as the number of cuts below it, and the code of its ``sex``.
    """
    ages, eras, lags = (np.append(own[np.isfinite(own)], np.inf) for own in (ages, eras, lags))
    shape = len(ages), len(eras), len(lags), len(people.sex.categories)
    person, now, rounds = np.arange(count), people.entry[:count], []
    while len(person):
        birth, entry, leaves = people.birth[person], people.entry[person], people.exit[person]
        age, era = np.searchsorted(ages, now - birth, "right"), np.searchsorted(eras, now, "right")
        lag = np.searchsorted(lags, now - entry, "right")
        stop = np.minimum.reduce([leaves, birth + ages[age], eras[era], entry + lags[lag]])
        rounds.append((person, np.ravel_multi_index((age, era, lag, people.sex.codes[person]), shape), now, stop))
        person, now = person[stop < leaves], stop[stop < leaves]
    person, stratum, start, stop = (np.concatenate(own) for own in zip(*rounds, strict=True))
    order, (cells, strata) = np.argsort(person, kind="stable"), np.unique(stratum, return_inverse=True)
    pieces = np.searchsorted(person[order], np.arange(count + 1)), strata[order], start[order], stop[order]
    return pieces, dict(zip(("age", "era", "lag", "sex"), np.unravel_index(cells, shape), strict=True))
