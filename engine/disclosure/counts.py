"""The counts of one or more releases over the same rows, with each count once however often it was entered."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from obverse.engine.base.arrays import Codes, Ints, Mask
from obverse.engine.disclosure.algebra import one_hot
from obverse.engine.results.ledger import Grouping, Ledger
from obverse.engine.tables.row_keys import Keys, hashed, row_keys


@dataclass(frozen=True)
class Rows:
    """Restricted rows, gathered into atoms: the sets of rows that every count treats alike."""

    key: Keys
    size: Ints
    """The people in each row."""
    atom: Codes
    members: sparse.csr_array
    """Count by atom. Only the counts that were made from rows have any."""

    @property
    def atom_sizes(self) -> Ints:
        return np.bincount(self.atom, self.size, self.members.shape[1]).astype(np.int64)

    def fingerprints(self) -> Keys:
        """For each count, a sum over its rows, so that a total's is the sum of its parts'."""
        of_atom = one_hot(self.atom, self.members.shape[1], np.uint64).T @ (self.key * self.size.astype(np.uint64))
        return np.asarray(self.members.astype(np.uint64) @ of_atom, np.uint64)


@dataclass(frozen=True)
class CountSet:
    """Its arrays have a place for each count."""

    identity: Keys
    """The same in every release that has this count."""
    value: Ints
    restricted: Mask
    least: Ints
    """What outsiders know it to be at least, or else 0."""
    untold: Mask
    """It only guards a value, and takes no part in any sum."""
    rows: Rows
    parts: sparse.csr_array
    """Count by count: the ones made from rows that each is the union of. An aggregate has none."""
    sums: sparse.csr_array
    """Each row's counts add up to zero. In the declared ones, the total is negative."""
    is_total: Mask

    def __len__(self) -> int:
        return len(self.value)


def count_set(ledger: Ledger) -> tuple[CountSet, Codes]:
    """With each entry's place in it."""
    entries, sources = len(ledger.true), defaultdict(list)
    for grouping in ledger.groupings:
        sources[id(grouping.people.data.as_read or grouping.people.data), grouping.people.role].append(grouping)
    rows = _overlaid([_rows_of(own, entries) for own in sources.values()], entries)
    value, by_rows = np.array(ledger.true, np.int64), rows.fingerprints()

    # An empty count has no rows to know it by, and adds nothing to the fingerprint of a total that is not empty.
    if_empty = np.zeros(entries, np.uint64)
    if_empty[list(ledger.names)] = hashed(np.array(list(ledger.names.values()), object))
    fingerprint = np.where(value > 0, by_rows + if_empty, np.uint64(0))
    for one in ledger.groupings:
        own, codes = slice(one.first, one.first + one.groups), np.arange(1, one.groups + 1, dtype=np.uint64)
        if_empty[own] = hashed((by_rows[own] * codes).sum(keepdims=True) + codes)

    leaves = _leaves(ledger)
    identity = np.where(value > 0, leaves.astype(np.uint64) @ fingerprint, leaves.astype(np.uint64) @ if_empty)
    from_rows = np.diff(rows.members.indptr) > 0
    is_set = leaves @ (~from_rows & (value > 0)) == 0
    parts = sparse.diags_array(is_set, dtype=np.int64) @ leaves @ sparse.diags_array(from_rows, dtype=np.int64)
    sums = _matrix([*ledger.unions.items(), *ledger.sums], entries)
    least, untold = np.zeros(entries, np.int64), np.zeros(entries, bool)
    least[list(ledger.least)], untold[list(ledger.untold)] = list(ledger.least.values()), True
    whole = CountSet(identity, value, np.array(ledger.restricted), least, untold, rows, parts.tocsr(), sums, untold)
    return _distinct(whole)


def combined(sets: Sequence[CountSet]) -> tuple[CountSet, list[Codes]]:
    """A release's counts and those of earlier ones, with the places of each one's counts among them all."""
    starts = np.cumsum([0, *map(len, sets)])
    entries, seen, sums, layers = int(starts[-1]), np.zeros(0, np.uint64), [], []
    for start, one in zip(starts, sets, strict=False):
        shifted, new = one_hot(start + np.arange(len(one)), entries), ~np.isin(one.identity, seen)
        # A zero of an earlier release stays as it is, and a sum of the same counts says nothing new.
        own = one.sums if not start else one.sums @ sparse.diags_array(one.value > 0, dtype=np.int64)
        sums.append(own[abs(own) @ new > 0] @ shifted)
        layers.append(replace(one.rows, members=(shifted.T @ one.rows.members).tocsr()))
        seen = np.append(seen, one.identity)
    stacked = {
        name: np.concatenate([getattr(one, name) for one in sets])
        for name in ("identity", "value", "restricted", "least", "untold", "is_total")
    }
    parts = sparse.block_diag([one.parts for one in sets], "csr")
    whole, place = _distinct(
        CountSet(**stacked, rows=_overlaid(layers, entries), parts=parts, sums=sparse.vstack(sums, "csr"))
    )
    return whole, np.split(place, starts[1:-1])


def any_of(flags: Mask, place: Codes, counts: int) -> Mask:
    """For each count, whether any entry at its place is flagged."""
    return np.bincount(place, flags, counts) > 0


def _rows_of(groupings: Sequence[Grouping], entries: int) -> Rows:
    """Of one input."""
    people = groupings[0].people
    key = row_keys(people.data, of_groups=bool(people.role))
    signature, size = np.zeros(len(key), np.uint64), np.ones(len(key), np.int64)
    for one in groupings:
        marks = np.append(hashed(one.first + np.arange(one.groups)), np.uint64(0))
        signature[one.people.places] += marks[one.group]
        if one.people.sizes is not None:
            size[one.people.places] = one.people.sizes
    signature[size == 0] = 0
    atom, atoms = pd.factorize(signature)
    example = np.zeros(len(key), bool)
    example[np.unique(atom, return_index=True)[1]] = True
    example &= signature != 0
    chosen = [example[one.people.places] & (one.group >= 0) for one in groupings]
    where = (
        np.concatenate([one.first + one.group[own] for one, own in zip(groupings, chosen, strict=True)]),
        np.concatenate([atom[one.people.places[own]] for one, own in zip(groupings, chosen, strict=True)]),
    )
    members = sparse.csr_array((np.ones(len(where[0]), np.int64), where), (entries, len(atoms)))
    if people.role:
        key = hashed(key + hashed(np.array([people.role], object)))
    return Rows(key, size, atom.astype(np.int64), members)


def _overlaid(layers: Sequence[Rows], entries: int) -> Rows:
    """Rows with the same key are the same row, whichever study or release read them."""
    if len(layers) == 1:
        return layers[0]
    key, size, layers, rows = _in_common_pieces(layers)
    signature = np.zeros(len(key), np.uint64)
    for index, (one, own) in enumerate(zip(layers, rows, strict=True)):
        signature[own] += hashed(1 + index + len(layers) * one.atom)
    atom, atoms = pd.factorize(signature)
    members = sparse.csr_array((entries, len(atoms)), dtype=np.int64)
    for one, own in zip(layers, rows, strict=True):
        new, first = np.unique(atom[own], return_index=True)
        shape = one.members.shape[1], len(atoms)
        members += one.members @ sparse.csr_array((np.ones(len(new), np.int64), (one.atom[first], new)), shape)
    return Rows(key, size, atom.astype(np.int64), members)


def _in_common_pieces(layers: Sequence[Rows]) -> tuple[Keys, Ints, list[Rows], list[Codes]]:
    """A group that has grown is its earlier people and a few more. With each layer's atoms by piece, and its pieces."""
    code, key = pd.factorize(np.concatenate([np.zeros(0, np.uint64), *(one.key for one in layers)]))
    codes = np.split(code, np.cumsum([len(one.key) for one in layers]))
    span = 1 + max((int(one.size.sum()) for one in layers), default=0)
    ends = [
        own * span + pd.Series(one.size).groupby(own).cumsum().to_numpy()
        for one, own in zip(layers, codes, strict=False)
    ]
    cuts = np.unique(np.concatenate([np.zeros(0, np.int64), *ends]))
    split, pieces = [], []
    for one, end in zip(layers, ends, strict=True):
        first, last = (np.searchsorted(cuts, own, "right") for own in (end - one.size, end))
        row = np.repeat(np.arange(len(end)), last - first)
        split.append(replace(one, atom=one.atom[row]))
        pieces.append(last[row] - np.cumsum(last - first)[row] + np.arange(len(row)))
    return np.asarray(key, np.uint64)[cuts // span], np.minimum(np.diff(cuts, prepend=0), cuts % span), split, pieces


def _matrix(sums: Sequence[tuple[int, Sequence[int]]], entries: int) -> sparse.csr_array:
    starts = np.cumsum([0, *(1 + len(parts) for _, parts in sums)])
    signs = np.ones(starts[-1], np.int64)
    signs[starts[:-1]] = -1
    columns = np.fromiter((entry for total, parts in sums for entry in (total, *parts)), np.int64)
    return sparse.csr_array((signs, columns, starts), (len(sums), entries))


def _leaves(ledger: Ledger) -> sparse.csr_array:
    """Entry by entry: what each is the sum of, down to those that are no union."""
    entries, totals = len(ledger.true), np.array(list(ledger.unions), np.int64)
    step = sparse.eye_array(entries, dtype=np.int64, format="csr")
    leaves = step = step + one_hot(totals, entries).T @ _matrix(list(ledger.unions.items()), entries)
    while np.isin(leaves.indices, totals).any():
        leaves = leaves @ step
    return leaves


def _distinct(counts: CountSet) -> tuple[CountSet, Codes]:
    place, identity = pd.factorize(counts.identity)
    # A count that has rows of its own stands for its equals, since unions are written in terms of such counts.
    order = np.argsort(np.diff(counts.rows.members.indptr) == 0, kind="stable")
    first, merge = order[np.unique(place[order], return_index=True)[1]], one_hot(place, len(identity))
    sums = counts.sums @ merge
    sums.eliminate_zeros()
    kinds, rows = np.unique(sums.astype(np.uint64) @ hashed(identity), return_index=True)
    sums = sums[np.sort(rows[kinds != 0])]
    least = np.zeros(len(identity), np.int64)
    np.maximum.at(least, place, counts.least)
    is_total = np.isin(np.arange(len(identity)), sums.indices[sums.data < 0])
    distinct = CountSet(
        np.asarray(identity, np.uint64),
        counts.value[first],
        counts.restricted[first],
        least,
        counts.untold[first],
        replace(counts.rows, members=counts.rows.members[first]),
        counts.parts[first] @ merge,
        sums,
        is_total,
    )
    return distinct, place.astype(np.int64)
