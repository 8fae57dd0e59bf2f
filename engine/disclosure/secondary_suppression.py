"""Secondary (complementary) cell suppression, by linear programming.

Each program finds the cheapest perturbation of a ledger that keeps every sum and moves some chosen counts. Whatever it
changes is withheld. This is a heuristic, so the whole pattern need not be the smallest.
"""

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.csgraph import connected_components

from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.task import Task
from obverse.engine.disclosure.algebra import Projection
from obverse.engine.disclosure.counts import CountSet

WITHHELD_COST = 0.25
TOTAL_COST = 3.0
"""How many times dearer it is to withhold a total than a plain count of its size."""
SHORTFALL_COST = 1e5
EFFORT = 20_000
"""Programs times linked entries. Past this, several counts share a program, which may withhold a little more."""
PROGRAMS, MOST_LINKED = 6, 500
NO_ROOM, FOLLOWING = 1e-6, 30
CELLS_AT_ONCE = 1_000_000


class SecondarySuppression:
    """A suppression pattern that grows until the chosen counts are protected.

    A count's cost rises with its worth and its logarithm. Totals cost more, and counts already withheld less.

    Parameters
    ----------
    counts : CountSet
        Counts of people, and the sums that tie them together.
    withheld : ndarray of bool, shape (entries,)
        The pattern to start from.
    worth : ndarray, shape (entries,)
        What a reader loses with each count.
    task : Task
        For progress and cancellation.

    Attributes
    ----------
    withheld : ndarray of bool, shape (entries,)
        With every entry that a perturbation has changed so far.
    """

    def __init__(self, counts: CountSet, withheld: Mask, worth: Floats, task: Task) -> None:
        self._counts, self._sums, terms = counts, counts.sums.astype(float).tocsc(), counts.sums.tocoo()
        self._row, self._entry, self._sign = terms.row, terms.col, terms.data
        self._cost = np.log2(2.0 + counts.value) * np.maximum(worth, 0.01)
        self._cost[terms.col[(terms.data < 0) & (np.bincount(terms.row)[terms.row] > 2)]] *= TOTAL_COST
        # Shuffled, so that counts which share a program are seldom neighbours; seeded, so that exports repeat.
        self._order = np.random.default_rng(0).permutation(len(counts))
        self._task = task
        self.withheld = withheld.copy()

    def protect(
        self, wanted: Mask, step: Ints, fall: Ints, rise: Ints, *, either_way: bool, insist: bool = True
    ) -> Mask:
        """Move each wanted entry by its step in some perturbation, or as far as it goes, and extend `withheld`.

        Parameters
        ----------
        wanted : ndarray of bool, shape (entries,)
            The entries to protect.
        step : ndarray of int, shape (entries,)
            The change to seek in each, in people. It may be negative only with `either_way`.
        fall, rise : ndarray of int, shape (entries,)
            The most that each entry may go down and up. Both are 0 for a count that outsiders know.
        either_way : bool
            Whether any change to an entry will do.
        insist : bool, default True
            Whether an entry that fails in a shared program is tried again, in a smaller one.

        Returns
        -------
        ndarray of bool, shape (entries,)
            The wanted entries that fall short.
        """
        if not wanted.any():
            return wanted
        fall, rise = self._tightened(fall, rise)
        goal = np.clip(step, -fall, rise)
        movable = fall + rise > 0
        group = self._linked(movable)
        short = wanted.copy()
        waiting = wanted & (goal != 0)
        # Where whole people for each count would take too long, fractions do.
        linked = np.bincount(group)
        large = ((linked * np.bincount(group, waiting) > EFFORT) | (linked > MOST_LINKED))[group]
        share = np.where(large, np.ceil(np.bincount(group, waiting) / PROGRAMS)[group], 1)
        while waiting.any():
            untried = waiting.copy()
            while untried.any():
                self._task.report("Withholding small counts", 1 - waiting.sum() / wanted.sum())
                if (waiting & large).any():
                    short &= ~self._can_move(waiting & large, step, fall, rise)
                    waiting &= short
                if (chosen := self._choose(untried := untried & waiting, group, share)).any():
                    aims = np.bincount(group, chosen)[group]
                    change = self._perturbation(goal * chosen, fall, rise, movable & (aims > 0), whole=~large)
                    self.withheld |= change != 0
                    short &= (np.abs(change) < 1) if either_way else (change < step)
                    # One that had a program to itself went as far as it can. Others may have got in each other's way.
                    waiting &= short & ~(chosen & ((aims == 1) | (change == goal)))
                    untried &= waiting & ~chosen
            if not insist:
                break
            share = np.ceil(np.minimum(share, np.bincount(group, waiting)[group]) / PROGRAMS)
        return short

    def _can_move(self, wanted: Mask, step: Ints, fall: Ints, rise: Ints) -> Mask:
        """Which need no program, because least squares already finds a way among the withheld entries.

        Each of those gives way in proportion to its room, and a total mostly just follows its parts.
        """
        free = np.flatnonzero(self.withheld & (fall + rise > 0))
        sums, fall, rise = self._sums[:, free].tocsr(), fall[free, None], rise[free, None]
        room = np.minimum(fall, rise).ravel().clip(NO_ROOM) * np.where(self._counts.is_total[free], FOLLOWING, 1)
        project, found, places = Projection(sums, room), np.zeros_like(wanted), np.flatnonzero(wanted[free])
        for own in np.array_split(places, 1 + len(places) * len(free) // CELLS_AT_ONCE):
            self._task.check()
            change, columns = np.zeros((len(free), len(own))), np.arange(len(own))
            change[own, columns] = 1
            change = project(change)
            kept = change[own, columns]
            change *= step[free[own]] / np.maximum(kept, 1e-3)
            within = ((-fall - 1e-3 <= change) & (change <= rise + 1e-3)).all(axis=0)
            found[free[own]] = within & (kept > 1e-3) & (np.abs(sums @ change).max(axis=0, initial=0) < 1e-3)
        return found

    def _tightened(self, fall: Ints, rise: Ints) -> tuple[Ints, Ints]:
        """The limits that single sums imply, which spare a program for each count that public totals hem in."""
        fall, rise = fall.copy(), rise.copy()
        plain = np.bincount(self._row, np.abs(self._sign) > 1)[self._row] == 0
        row, entry, part = self._row[plain], self._entry[plain], self._sign[plain] > 0
        for _ in range(20):
            before = fall.sum() + rise.sum()
            for one, other in ((rise, fall), (fall, rise)):
                # A term can go one way only as far as the rest of its sum can go the other.
                room = np.where(part, other[entry], one[entry])
                rest = np.bincount(row, room).astype(np.int64)[row] - room
                np.minimum.at(one, entry[part], rest[part])
                np.minimum.at(other, entry[~part], rest[~part])
            if fall.sum() + rise.sum() == before:
                break
        return fall, rise

    def _linked(self, movable: Mask) -> Ints:
        """A number for each set of entries that sums tie together. Separate sets never affect one another."""
        entries, live = len(movable), movable[self._entry]
        size = entries + self._sums.shape[0]
        links = sparse.coo_array((np.ones(live.sum()), (self._entry[live], entries + self._row[live])), (size, size))
        return np.unique(connected_components(links, directed=False)[1][:entries], return_inverse=True)[1]

    def _choose(self, untried: Mask, group: Ints, share: Floats) -> Mask:
        """Each linked set's share of the entries."""
        queue = self._order[untried[self._order]]
        queue = queue[np.argsort(group[queue], kind="stable")]
        place = np.arange(len(queue)) - np.searchsorted(group[queue], group[queue])
        chosen = np.zeros_like(untried)
        chosen[queue[place < share[queue]]] = True
        return chosen

    def _perturbation(self, goal: Ints, fall: Ints, rise: Ints, movable: Mask, whole: Mask) -> Floats:
        """Tables of three or more ways can give fractions of people, which an outsider would rule out.

        Integer programming can take minutes over that. Instead each fraction's limit is cut to the whole number
        below, which ends at the latest when nothing moves, and withheld entries grow dearer, since it is the long
        detours through them that bring fractions.
        """
        withheld_cost = WITHHELD_COST
        while True:
            self._task.check()
            cost = np.where(self.withheld, np.minimum(withheld_cost, self._cost), self._cost)
            change = self._solve(goal, fall, rise, movable, cost).round(6)
            fraction = whole & (change % 1 != 0)
            if not fraction.any():
                break
            below = np.abs(change).astype(np.int64)
            cut = fraction & (goal == 0) if (fraction & (goal == 0)).any() else fraction
            fall, rise = np.where(cut & (change < 0), below, fall), np.where(cut & (change > 0), below, rise)
            goal = np.clip(goal, -fall, rise)
            withheld_cost *= 2
        if np.abs(self._sums @ change).max(initial=0) > 1e-2:
            raise AssertionError("a perturbation breaks one of the ledger's sums")
        return change

    def _solve(self, goal: Ints, fall: Ints, rise: Ints, movable: Mask, cost: Floats) -> Floats:
        """Each entry's change is its goal, plus a rise, less a fall. Changing nothing is always feasible."""
        entries = np.flatnonzero(movable)
        aim, cost = goal[entries], cost[entries]
        sums = self._sums[:, entries].tocsr()
        sums = sums[np.diff(sums.indptr) > 0]
        owed = -(sums @ aim)
        most = np.concatenate([np.where(aim > 0, 0, rise[entries] - aim), np.where(aim < 0, 0, fall[entries] + aim)])
        solution = optimize.milp(
            np.concatenate([np.where(aim < 0, SHORTFALL_COST, cost), np.where(aim > 0, SHORTFALL_COST, cost)]),
            constraints=optimize.LinearConstraint(sparse.hstack([sums, -sums]), owed, owed),
            bounds=optimize.Bounds(0, most),
            # Presolving takes far longer than solving when a sum has thousands of parts.
            options={"presolve": False},
        )
        if not solution.success:
            raise AssertionError(f"the search for counts to withhold failed: {solution.message}")
        change = np.zeros(len(goal))
        change[entries] = aim + solution.x[: len(entries)] - solution.x[len(entries) :]
        return change
