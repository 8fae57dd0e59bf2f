"""How counts are related, worked out from their rows: their small differences, and every identity among them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from obverse.engine.base.arrays import Floats
from obverse.engine.base.task import Task
from obverse.engine.disclosure.algebra import Gram, Projection, one_hot
from obverse.engine.disclosure.counts import CountSet
from obverse.engine.disclosure.small_sets import small_sets

SMALLEST_PIVOT = 1e-3
BATCH = 256


def related(counts: CountSet, largest: int, task: Task) -> CountSet:
    """Add the small sets of rows that subtraction could isolate, and the sums that tie all the sets together.

    Parameters
    ----------
    counts : CountSet
    largest : int
        The most people in a small set.
    task : Task
        For progress and cancellation.

    Returns
    -------
    CountSet
        With any such sets after the counts that it had.
    """
    task.report("Relating the counts")
    sets = np.flatnonzero((counts.value > largest) & (np.diff(counts.parts.indptr) > 0))
    if len(sets) > 1:
        parts = counts.parts[sets]
        finest, rows = np.unique(parts.indices), counts.rows
        counts = _with_sets(counts, small_sets(parts[:, finest], rows.members[finest], rows.atom_sizes, largest, task))
    return replace(counts, sums=sparse.vstack([counts.sums, *_identities(counts, task)], "csr"))


def _with_sets(counts: CountSet, members: sparse.csr_array) -> CountSet:
    identity = replace(counts.rows, members=members).fingerprints()
    new = ~np.isin(identity, counts.identity)
    members, added = members[new], int(new.sum())
    if not added:
        return counts
    return CountSet(
        np.append(counts.identity, identity[new]),
        np.append(counts.value, members @ counts.rows.atom_sizes),
        np.append(counts.restricted, np.ones(added, bool)),
        np.append(counts.least, np.zeros(added, np.int64)),
        np.append(counts.untold, np.zeros(added, bool)),
        replace(counts.rows, members=sparse.vstack([counts.rows.members, members], "csr")),
        sparse.block_diag([counts.parts, sparse.eye_array(added, dtype=np.int64)], "csr"),
        counts.sums @ one_hot(np.arange(len(counts)), len(counts) + added),
        np.append(counts.is_total, np.zeros(added, bool)),
    )


def _identities(counts: CountSet, task: Task) -> Iterator[sparse.csr_array]:
    """Each set that others add up to, by Gaussian elimination, unless the declared sums already say so."""
    sets = np.flatnonzero(np.diff(counts.rows.members.indptr) > 0)
    if len(sets) < 2:
        return
    members = counts.rows.members[sets].astype(float)
    overlaps = (members @ members.T).tocsr()
    free = Gram(overlaps).pivots > SMALLEST_PIVOT
    basis, following = Gram(overlaps[free][:, free]), np.flatnonzero(~free)
    filled = (counts.value > 0).astype(float)
    keeping_declared = Projection(counts.sums, filled)(filled * np.random.default_rng(0).standard_normal(len(counts)))
    change = keeping_declared[sets]
    across = overlaps[following][:, free]
    new = np.flatnonzero(np.abs(across @ basis.solve(change[free], refinements=2) - change[following]) > 1e-6)
    for start in range(0, len(new), BATCH):
        task.report("Relating the counts", start / len(new))
        own = new[start : start + BATCH]
        weights: Floats = basis.solve(across[own].toarray().T, refinements=1).T
        # With more sets than rows, identities in fractions arise by chance. Nobody outside could know them.
        whole = np.abs(weights - weights.round()).max(axis=1) < 1e-4
        identity = sparse.csr_array(weights[whole].round().astype(np.int64)) @ one_hot(sets[free], len(counts))
        yield identity - one_hot(sets[following[own[whole]]], len(counts))
