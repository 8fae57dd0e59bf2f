"""The few people whom adding and subtracting counts could isolate, however many counts that takes.

Regress anything on membership of the counts. If they can isolate a set of n people, each of those has a leverage of at
least 1/n. So people of less leverage are cleared, which leaves fewer combinations and clears more. So are those whom no
n people's weights could bring to a fitted value of 1. Linear programming settles the rest.
"""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.csgraph import connected_components

from obverse.engine.base.arrays import Codes, Floats, Ints, Mask
from obverse.engine.base.task import Task
from obverse.engine.disclosure.algebra import Gram, one_hot

TRIALS, AT_ONCE = 64, 16
SURELY_BELOW, SURELY_ABOVE = 0.4, 1.5
"""An estimate from so many random trials is under the first share of its leverage once in 100,000 times, and over the
second once in 200."""
HEAVIEST_COUNT = 1e8
"""With heavier ones, a single person would be lost in the rounding error."""
SLACK = 0.02
MOST_ROUNDS, BATCH = 6, 256


class _Suspects:
    """The atoms that are not yet cleared, and the regression in which the others weigh too much to be left in."""

    def __init__(self, parts: sparse.csr_array, members: sparse.csr_array, size: Ints, largest: int) -> None:
        self._parts, self._members, self._size, self._largest = parts, members.tocsc(), size, largest
        self._everyone = self._overlaps(self._members, np.ones(len(size)))
        self.atoms = np.flatnonzero((size <= largest) & (np.diff(self._members.indptr) > 0))

    def clear(self, task: Task) -> tuple[Codes, sparse.csr_array]:
        """Returns each suspect's class, of those that no combination tells apart, and the classes' hat matrix."""
        for rounds_left in reversed(range(MOST_ROUNDS)):
            task.check()
            own, size = self._members[:, self.atoms], self._size[self.atoms]
            heavy = min(HEAVIEST_COUNT // len(self._size), 1e6)
            gram = Gram((heavy * self._everyone + self._overlaps(own, size - heavy)).tocsr())
            leverage, fitted = self._estimates(gram, own, size)
            kept = leverage >= SURELY_BELOW / self._largest
            self.atoms, own, size = self.atoms[kept], own[:, kept], size[kept]
            if rounds_left and len(size) > BATCH and kept.mean() < 0.8:  # estimates are still clearing many, cheaply
                continue
            _, first, kind = np.unique(fitted[kept].round(2) + 0, axis=0, return_index=True, return_inverse=True)
            sets, classes = (self._parts @ own[:, first]).tocsc(), np.bincount(kind, size) <= self._largest
            # To keep a suspect is always safe, so only those that may well be cleared are worked out exactly.
            doubtful = classes & (leverage[kept][first] < SURELY_ABOVE / self._largest)
            exact = [(part * found).sum(axis=0) for part, found in _solved(gram, sets[:, doubtful], task)]
            classes[doubtful] = np.concatenate([[], *exact]) >= (1 - SLACK) / self._largest
            self.atoms, sets = self.atoms[classes[kind]], sets[:, classes]
            kind = (np.cumsum(classes) - 1)[kind[classes[kind]]]
            if not len(self.atoms) or (kept.all() and classes.all()):
                break
        columns = [sparse.csr_array(np.round(sets.T @ found, 4)) for _, found in _solved(gram, sets, task)]
        return kind, sparse.hstack(columns, "csr") if columns else sparse.csr_array((0, 0))

    def _estimates(self, gram: Gram, own: sparse.csc_array, size: Ints) -> tuple[Floats, Floats]:
        """Each suspect's leverage, and a few of its fitted values."""
        random, leverage = np.random.default_rng(0), np.zeros(len(size))
        for _ in range(TRIALS // AT_ONCE):
            noise = np.sqrt(size)[:, None] * random.standard_normal((len(size), AT_ONCE))
            fitted = own.T @ (self._parts.T @ gram.solve(self._parts @ (own @ noise)))
            leverage += (fitted**2).sum(axis=1) / TRIALS
        return leverage, fitted[:, :8]

    def _overlaps(self, members: sparse.csc_array, weight: np.ndarray) -> sparse.csr_array:
        return self._parts @ (members @ sparse.diags_array(weight.astype(float)) @ members.T) @ self._parts.T


def small_sets(
    parts: sparse.csr_array, members: sparse.csr_array, size: Ints, largest: int, task: Task
) -> sparse.csr_array:
    """Find the pieces of every set of at most `largest` people that some counts could isolate.

    Parameters
    ----------
    parts : sparse array, shape (counts, finest)
        Each count, as a union of the finest ones.
    members : sparse array, shape (finest, atoms)
        The atoms in each of those.
    size : ndarray of int, shape (atoms,)
        The people in each atom.
    largest : int
    task : Task
        For cancellation.

    Returns
    -------
    sparse array, shape (pieces, atoms)
        They share no atom.
    """
    suspects = _Suspects(parts.astype(float), members.astype(float), size, largest)
    kind, hat = suspects.clear(task)
    people = np.bincount(kind, size[suspects.atoms], hat.shape[0])
    found = hat.diagonal() * people > 1 - SLACK
    block = connected_components(hat, directed=False)[1]
    for own in np.unique(block[~found]):
        rows = np.flatnonzero(block == own)
        found[rows] = _in_small_sets(hat[rows][:, rows].toarray(), people[rows], found[rows], largest, task)
    return (one_hot(kind, len(people)).T @ one_hot(suspects.atoms, len(size))).tocsr()[found]


def _solved(gram: Gram, sets: sparse.csc_array, task: Task) -> Iterator[tuple[Floats, Floats]]:
    for start in range(0, sets.shape[1], BATCH):
        task.check()
        part = sets[:, start : start + BATCH].toarray()
        yield part, gram.solve(part)


def _in_small_sets(hat: Floats, people: Floats, found: Mask, largest: int, task: Task) -> Mask:
    """Class by class: the fewest people in a combination that holds it, and nobody twice."""
    root = np.sqrt(people)
    values, vectors = np.linalg.eigh(root[:, None] * hat * root)
    basis, found, cleared = vectors[:, values > 1 - 2 * SLACK] / root[:, None], found.copy(), np.zeros_like(found)
    while (open_ := np.flatnonzero(~found & ~cleared)).size and basis.size:
        task.check()
        if (hopeless := open_[_reach(basis, people, open_, ~cleared, largest) < 1 - 2 * SLACK]).size:
            cleared[hopeless] = True
            basis = _without(basis, hopeless)
            continue
        one = open_[(basis[open_] ** 2).sum(axis=1).argmin()]
        least = np.where(np.arange(len(people)) == one, 1.0, 0.0) - SLACK / len(people) - 1e-3
        best = optimize.milp(
            people @ basis,
            constraints=optimize.LinearConstraint(basis, least, 1 + SLACK),
            bounds=optimize.Bounds(-np.inf, np.inf),
            options={"presolve": False},
        )
        if best.success and people @ (basis @ best.x).clip(0) < largest + 0.5:
            found |= basis @ best.x > 0.5
        else:
            cleared[one] = True
            basis = _without(basis, np.array([one]))
    return found


def _reach(basis: Floats, people: Floats, classes: Ints, among: Mask, largest: int) -> Floats:
    """The most that `largest` people add to each class's fitted value. In a set that can be isolated, they add 1."""
    hat = (basis[classes] @ basis[among].T).clip(0)
    each = np.repeat(hat, np.minimum(people[among], largest).astype(np.int64), axis=1)
    return np.asarray(np.sort(each, axis=1)[:, -largest:].sum(axis=1))


def _without(basis: Floats, classes: Ints) -> Floats:
    """Of the combinations that hold nobody from these classes. What is left of them by rounding is ignored."""
    values, vectors = np.linalg.eigh(basis[classes].T @ basis[classes])
    return np.asarray(basis @ vectors[:, values < 1e-4])
