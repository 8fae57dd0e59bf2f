"""Adds the columns of a second table to the rows that it identifies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from obverse.engine.base.arrays import Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import counted, quoted
from obverse.engine.tables.column import Column, Positions, numbered
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.identifiers import is_padded, survives_unpadding, unpadded
from obverse.engine.tables.preparing.steps import take_columns
from obverse.engine.tables.settings import Join
from obverse.engine.tables.sheet import name_columns


def join(table: Dataset, other: Dataset, how: Join, key: str) -> tuple[Dataset, Mask]:
    """Each row keeps its place and gains its one partner's cells, or blanks. Also returns which have no partner.

    `key` is the join's own, within the table's section.
    """
    on, to = how.on, how.to
    lacking = next((name for name in on if not other.has(name)), on[0])
    their_names = [other.find(to, "to") if to and name == lacking else name for name in on]
    notes = [*table.notes, *other.notes]
    identity: Positions = np.zeros(len(table) + len(other), np.int64)
    for name, their_name in zip(on, their_names, strict=True):
        ours, theirs = table.column(name, f"{key}.on"), other.column(their_name, "on")
        our_keys, their_keys = ours.keys, theirs.keys
        if _lost_zeros(ours, theirs) or _lost_zeros(theirs, ours):
            our_keys, their_keys = unpadded(our_keys), unpadded(their_keys)
            notes.append(f"Only one of the joined tables has leading zeros in '{name}', so the join ignores them.")
        cells = numbered(pa.concat_arrays([our_keys, their_keys]))
        part = np.concatenate([cells[ours.codes], cells[len(our_keys) + theirs.codes]])
        combined = identity.astype(np.int64) * len(cells) + part
        identity = numbered(pa.array(combined, mask=(identity < 0) | (part < 0)))
    our_rows, their_rows = identity[: len(table)], identity[len(table) :]
    _refuse_repeats(other, their_rows, their_names)

    # One place more than there are identities, so that the -1 of a missing identifier finds no partner.
    row_of = np.full(identity.max() + 2, -1)
    row_of[their_rows[their_rows >= 0]] = np.flatnonzero(their_rows >= 0)
    partners = row_of[our_rows]
    paired = np.flatnonzero(partners >= 0)
    if not len(paired):
        raise InputError(
            f"No row of {table.name} has a partner in {other.name} by {quoted(on)}. The first has values such as "
            f"{_first_values(table, on[0])}, and the second {_first_values(other, their_names[0])}. "
            "Spell them alike in both files.",
            table.field(f"{key}.on"),
        )
    if how.unmatched == "keep" and len(paired) < len(table):
        notes.append(f"{other.name} has no partner for {counted(len(table) - len(paired), 'row')}, kept with blanks.")
    if unused := len(other) - np.count_nonzero(np.bincount(partners[paired])):
        notes.append(f"{counted(int(unused), 'row')} of {other.name} had no partner in {table.name}.")

    keys = {other.find(name) for name in their_names}
    added = take_columns(
        {name: column for name, column in other.by_name.items() if name not in keys}, partners, f"{key}."
    )
    name = f"{table.name} joined with {other.name}"
    names, renamed = name_columns([*table.columns, *added], name)
    joined = replace(
        table,
        name=name,
        by_name=dict(zip(names, [*table.by_name.values(), *added.values()], strict=True)),
        inputs=table.inputs + other.inputs,
        sheets=table.sheets + other.sheets,
        notes=(*notes, *renamed),
    )
    return joined, partners < 0


def _lost_zeros(bare: Column, padded: Column) -> bool:
    """Whether a spreadsheet made 007 into 7 in one table, and the other's identifiers stay distinct without zeros."""
    return (
        bare.is_number and padded.stated_type != "text" and is_padded(padded.keys) and survives_unpadding(padded.keys)
    )


def _refuse_repeats(other: Dataset, identity: Positions, on: Sequence[str]) -> None:
    repeated = (np.bincount(identity + 1)[identity + 1] > 1) & (identity >= 0)
    if repeated.any():
        first = int(repeated.argmax())
        value = ", ".join(str(other.labels(name)[first]) for name in on)
        problem = (
            f"'{value}' occurs more than once, so the join would multiply rows. The joined table needs one row for "
            f"each value of {quoted(on)}: join on more columns, turn it from long to wide, or swap the two tables."
        )
        raise other.error(on[0], identity == identity[first], problem, "on")


def _first_values(table: Dataset, column: str) -> str:
    return quoted(table.labels(column).categories[:3])
