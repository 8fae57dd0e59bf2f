"""Secondary (complementary) cell suppression, by linear programming.

Each program finds the cheapest perturbation of a ledger that keeps every sum and moves some chosen counts. Whatever it
changes is withheld. This is a heuristic, so the whole pattern need not be the smallest.
"""

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.csgraph import connected_components

from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.task import Task
from obverse.engine.results.result import Ledger

WITHHELD_COST = 0.25
TOTAL_COST = 10.0
"""How many times dearer it is to withhold a total than a plain count of its size."""
SHORTFALL_COST = 1e5
EFFORT = 60_000
"""Programs times linked entries. Past this, several counts share a program, which may withhold a little more."""
FEWEST_PROGRAMS = 12


class SecondarySuppression:
    """A suppression pattern that grows until the chosen counts are protected.

    An entry's cost rises with the logarithm of its count. Totals cost more, and entries already withheld less.

    Parameters
    ----------
    ledger : Ledger
        Counts of people, and the sums that tie them together.
    small : ndarray of bool, shape (entries,)
        The primary suppressions.
    task : Task
        For progress and cancellation.

    Attributes
    ----------
    withheld : ndarray of bool, shape (entries,)
        The small entries, and every entry that a perturbation has changed so far.
    """

    def __init__(self, ledger: Ledger, small: Mask, task: Task) -> None:
        terms = [
            (row, entry, sign)
            for row, (total, parts) in enumerate(ledger.sums)
            for entry, sign in [(total, -1), *((part, 1) for part in parts)]
        ]
        self._row, self._entry, self._sign = np.array(terms, dtype=np.int64).reshape(-1, 3).T
        self._sums = sparse.csc_array(
            (self._sign.astype(float), (self._row, self._entry)), shape=(len(ledger.sums), len(small))
        )
        self._cost = np.log2(2.0 + np.abs(ledger.values))
        self._cost[[total for total, parts in ledger.sums if len(parts) > 1]] *= TOTAL_COST
        # Shuffled, so that counts which share a program are seldom neighbours; seeded, so that exports repeat.
        self._order = np.random.default_rng(0).permutation(len(small))
        self._task = task
        self.withheld = small.copy()

    def protect(self, wanted: Mask, step: Ints, fall: Ints, rise: Ints, *, either_way: bool, insist: bool) -> Mask:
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
        insist : bool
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
        programs = np.maximum(EFFORT // np.bincount(group), FEWEST_PROGRAMS)
        share = np.ceil(np.bincount(group, waiting) / programs)
        while waiting.any():
            untried = waiting.copy()
            while untried.any():
                self._task.report("Withholding small counts")
                chosen = self._choose(untried, group, share)
                aims = np.bincount(group, chosen)[group]
                change = self._integer_perturbation(goal * chosen, fall, rise, movable & (aims > 0))
                self.withheld |= change != 0
                short &= (change == 0) if either_way else (change < step)
                # A count that had a program to itself went as far as it can; others may have got in each other's way.
                waiting &= short & ~(chosen & ((aims == 1) | (change == goal)))
                untried &= waiting & ~chosen
            if not insist:
                break
            share = np.ceil(share / 4)
        return short

    def _tightened(self, fall: Ints, rise: Ints) -> tuple[Ints, Ints]:
        """The limits that single sums imply, which spare a program for each count that public totals hem in."""
        fall, rise = fall.copy(), rise.copy()
        part = self._sign > 0
        for _ in range(20):
            before = fall.sum() + rise.sum()
            for one, other in ((rise, fall), (fall, rise)):
                # A term can go one way only as far as the rest of its sum can go the other.
                room = np.where(part, other[self._entry], one[self._entry])
                rest = np.bincount(self._row, room).astype(np.int64)[self._row] - room
                np.minimum.at(one, self._entry[part], rest[part])
                np.minimum.at(other, self._entry[~part], rest[~part])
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
        chosen[queue[place < share[group[queue]]]] = True
        return chosen

    def _integer_perturbation(self, goal: Ints, fall: Ints, rise: Ints, movable: Mask) -> Ints:
        """Tables of three or more ways can give fractions of people, which an outsider would rule out.

        Integer programming can take minutes over that. Instead each fraction's limit is cut to the whole number
        below, which ends at the latest when nothing moves, and withheld entries grow dearer, since it is the long
        detours through them that bring fractions.
        """
        withheld_cost = WITHHELD_COST
        while True:
            self._task.check()
            cost = np.where(self.withheld, np.minimum(withheld_cost, self._cost), self._cost)
            change = self._solve(goal, fall, rise, movable, cost)
            perturbation = change.round().astype(np.int64)
            fraction = np.abs(change - perturbation) > 1e-6
            if not fraction.any():
                break
            below = np.abs(change).astype(np.int64)
            cut = fraction & (goal == 0) if (fraction & (goal == 0)).any() else fraction
            fall, rise = np.where(cut & (change < 0), below, fall), np.where(cut & (change > 0), below, rise)
            goal = np.clip(goal, -fall, rise)
            withheld_cost *= 2
        if (self._sums @ perturbation).any():
            raise AssertionError("a perturbation breaks one of the ledger's sums")
        return perturbation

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
