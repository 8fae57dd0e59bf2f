"""The compiled loops that tally events and person-time.

A tally has a row for each stratum. Its first column is everyone, and each other one is the people with one exposure.
"""

import numpy as np

from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.compiled import kernel

type Pieces = tuple[Ints, Ints, Floats, Floats]
"""Where each person's pieces of follow-up begin; and each piece's stratum, start and stop."""
type Lists = tuple[Ints, Ints]
"""Where each list begins, and all their items."""
type Columns = tuple[Ints, Ints, Floats]
"""Where each person's list begins; and the columns in which they count, each with the day after which they do."""
type Spells = tuple[Ints, Floats, Floats]
"""Stretches of follow-up in which nobody's exposures change: each one's person, start and stop."""


@kernel
def add_person_time(
    pieces: Pieces, columns: Columns, people: Ints, since: Floats, sign: float, row_of: Ints, time: Floats
) -> None:
    """Add some people's person-time to a tally, or take it away, in place.

    Parameters
    ----------
    pieces : Pieces
        Everyone's follow-up, split by stratum, in days.
    columns : Columns
        Where each person counts, and from when.
    people : ndarray of int, shape (chosen,)
        Whose time to add.
    since : ndarray, shape (chosen,)
        For each of them, the day after which time counts.
    sign : float
        1 to add, or -1 to take away.
    row_of : ndarray of int, shape (strata,)
        Each stratum's row of `time`, or -1 if it is not kept.
    time : ndarray, shape (rows, columns)
        The tally of person-days, which is changed.
    """
    first, stratum, start, stop = pieces
    for place, person in enumerate(people):
        for piece in range(first[person], first[person + 1]):
            row, days = row_of[stratum[piece]], stop[piece] - max(start[piece], since[place])
            if row >= 0 and days > 0:
                for entry in range(columns[0][person], columns[0][person + 1]):
                    time[row, columns[1][entry]] += sign * max(min(days, stop[piece] - columns[2][entry]), 0)


@kernel
def count_events(columns: Columns, cases: Ints, days: Floats, rows: Ints, events: Floats) -> None:
    """Add an event for each case to a tally, in place.

    Parameters
    ----------
    columns : Columns
        Where each person counts, and from when.
    cases : ndarray of int, shape (cases,)
        Who had the event.
    days : ndarray, shape (cases,)
        When.
    rows : ndarray of int, shape (cases,)
        The row in which each event falls.
    events : ndarray, shape (rows, columns)
        The tally of events, which is changed.
    """
    for place, person in enumerate(cases):
        for entry in range(columns[0][person], columns[0][person + 1]):
            events[rows[place], columns[1][entry]] += days[place] > columns[2][entry]


@kernel
def pieces_at(pieces: Pieces, cases: Ints, days: Floats) -> Ints:
    """Find the piece that each case was in on the day of the event.

    Parameters
    ----------
    pieces : Pieces
        Everyone's follow-up, split by stratum. A piece includes the day on which it stops.
    cases : ndarray of int, shape (cases,)
        Who had the event.
    days : ndarray, shape (cases,)
        When. Each must lie within that person's follow-up, which is not checked.

    Returns
    -------
    ndarray of int, shape (cases,)
        The pieces.
    """
    first, _, _, stop = pieces
    found = np.empty(len(cases), np.int64)
    for place, person in enumerate(cases):
        piece = first[person]
        while stop[piece] < days[place]:
            piece += 1
        found[place] = piece
    return found


@kernel
def cross_classify(
    pieces: Pieces,
    columns: Columns,
    spells: Spells,
    members: Lists,
    given: Ints,
    cases: Ints,
    days: Floats,
    case_rows: Ints,
    row_of: Ints,
    time: Floats,
    every: bool,
) -> tuple[Floats, Floats]:
    """Stratify a tally further, by each combination of some exposures.

    People with none of those exposures keep their rows, so only the others' time has to be moved.

    Parameters
    ----------
    pieces : Pieces
        Everyone's follow-up, split by stratum, in days.
    columns : Columns
        Where each person counts, and from when.
    spells : Spells
        Between changes in the `given` exposures. Each stops at the event, or before it starts for those left out.
    members : Lists
        For each column, the spells that count in it.
    given : ndarray of int, shape (exposures,)
        The columns to condition on.
    cases : ndarray of int, shape (cases,)
        The spells in which the events fall.
    days : ndarray, shape (cases,)
        When they do.
    case_rows : ndarray of int, shape (cases,)
        The row of `time` in which each event falls.
    row_of : ndarray of int, shape (strata,)
        Each stratum's row of `time`, or -1 if it is not kept.
    time : ndarray, shape (rows, columns)
        The tally of person-days at risk, which is not changed.
    every : bool
        Whether to make new rows that have no events.

    Returns
    -------
    events, time : ndarray, shape (rows + new rows, columns)
        The tallies of events and person-days.
    """
    first, stratum, start, stop = pieces
    owner, begins, until = spells
    group, movers, moved, groups = np.zeros(len(owner), np.int64), np.empty(len(owner), np.int64), 0, 1
    for column in given:
        split = np.zeros(groups, np.int64)
        for entry in range(members[0][column], members[0][column + 1]):
            spell = members[1][entry]
            if group[spell] == 0:
                movers[moved] = spell
                moved += 1
            if split[group[spell]] == 0:
                split[group[spell]] = groups
                groups += 1
            group[spell] = split[group[spell]]
    strata, width = time.shape
    block, blocks = np.zeros(groups, np.int64), 1
    counting = movers[:moved] if every else cases
    for spell in counting:
        if group[spell] and not block[group[spell]]:
            block[group[spell]] = blocks
            blocks += 1
    new_row, rows = np.full((blocks, strata), -1, np.int64), strata
    if every:
        for later in range(1, blocks):
            for row in range(strata):
                new_row[later, row] = rows
                rows += 1
    crossed_rows = case_rows.copy()
    for place, spell in enumerate(cases):
        own = block[group[spell]]
        if own:
            if new_row[own, case_rows[place]] < 0:
                new_row[own, case_rows[place]] = rows
                rows += 1
            crossed_rows[place] = new_row[own, case_rows[place]]
    events, crossed = np.zeros((rows, width)), np.zeros((rows, width))
    count_events(columns, owner[cases], days, crossed_rows, events)
    for row in range(strata):
        for column in range(width):
            crossed[row, column] = time[row, column]
    for spell in movers[:moved]:
        person = owner[spell]
        for piece in range(first[person], first[person + 1]):
            row, last = row_of[stratum[piece]], min(stop[piece], until[spell])
            length = last - max(start[piece], begins[spell])
            if row >= 0 and length > 0:
                target = new_row[block[group[spell]], row]
                for entry in range(columns[0][person], columns[0][person + 1]):
                    own_length = max(min(length, last - columns[2][entry]), 0)
                    crossed[row, columns[1][entry]] -= own_length
                    if target >= 0:
                        crossed[target, columns[1][entry]] += own_length
    return events, crossed
