"""Adds the columns of a second table to the rows that it identifies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from obverse.engine.base.arrays import Mask
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.wording import counted, quoted
from obverse.engine.tables.column import Column, Positions, numbered
from obverse.engine.tables.dataset import Dataset, Loss, Remark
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
    columns, keys = [], []
    for name, their_name in zip(on, their_names, strict=True):
        ours, theirs = table.column(name, f"{key}.on"), other.column(their_name, "on")
        our_keys, their_keys = ours.keys, theirs.keys
        if _lost_zeros(ours, theirs) or _lost_zeros(theirs, ours):
            our_keys, their_keys = unpadded(our_keys), unpadded(their_keys)
            notes.append(f"Only one of the joined tables has leading zeros in '{name}', so the join ignores them.")
        columns.append((ours, theirs))
        keys.append(pa.concat_arrays([our_keys, their_keys]))
    our_rows, their_rows = _identities(columns, keys)
    _refuse_repeats(other, their_rows, their_names)

    partners = _partners(our_rows, their_rows)
    alike, loosely = _spelt_otherwise(columns, keys, partners), f"{key} despite punctuation"
    remedies = []
    if (alike >= 0).any() and table.accepts(loosely):
        partners = np.maximum(partners, alike)
        text = f"rows of {other.name} were matched by the letters and digits of {quoted(on)} alone."
        table = table.with_remark(Remark(f"{np.count_nonzero(alike >= 0):,} {text}", f"Some {text}"))
    elif (alike >= 0).any():
        remedies = [table.answer("They mean the same", {"accept": [*table.accepted, loosely]})]
        table = replace(
            table, losses=(*table.losses, _misspelt(table, other, on[0], their_names[0], alike, key, remedies))
        )
    paired = np.flatnonzero(partners >= 0)
    if not len(paired):
        raise InputError(
            f"No row of {table.name} has a partner in {other.name} by {quoted(on)}. The first has values such as "
            f"{_first_values(table, on[0])}, and the second {_first_values(other, their_names[0])}. "
            "Spell them alike in both files.",
            table.field(f"{key}.on"),
            answers=remedies,
        )
    if how.unmatched == "keep" and len(paired) < len(table):
        notes.append(f"{other.name} has no partner for {counted(len(table) - len(paired), 'row')}, kept with blanks.")
    if unused := len(other) - np.count_nonzero(np.bincount(partners[paired])):
        notes.append(f"{counted(int(unused), 'row')} of {other.name} had no partner in {table.name}.")
        if how.unmatched == "keep":
            # They may belong to the rows that are kept with blanks, whose loss no flow of rows shows.
            harmless = f"Some rows of {other.name} had no partner in {table.name}."
            table = table.with_remark(Remark(notes[-1], harmless, caution=len(paired) < len(table)))

    shared = {other.find(name) for name in their_names}
    added = take_columns(
        {name: column for name, column in other.by_name.items() if name not in shared}, partners, f"{key}."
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


def _identities(columns: Sequence[tuple[Column, Column]], keys: Sequence[pa.Array]) -> tuple[Positions, Positions]:
    """Each table's rows, numbered alike where all their keys are; -1 where one is missing.

    For each pair of columns, `keys` has the first one's distinct cells and then the second's.
    """
    identity: Positions = np.zeros(sum(len(column.codes) for column in columns[0]), np.int64)
    for (ours, theirs), own in zip(columns, keys, strict=True):
        cells = numbered(own)
        part = np.concatenate([cells[ours.codes], cells[len(ours.keys) + theirs.codes]])
        combined = identity.astype(np.int64) * len(cells) + part
        identity = numbered(pa.array(combined, mask=(identity < 0) | (part < 0)))
    return identity[: len(ours.codes)], identity[len(ours.codes) :]


def _partners(ours: Positions, theirs: Positions) -> Positions:
    # One place more than there are identities, so that the -1 of a missing identifier finds no partner.
    row_of = np.full(max(ours.max(initial=0), theirs.max(initial=0)) + 2, -1)
    row_of[theirs[theirs >= 0]] = np.flatnonzero(theirs >= 0)
    return row_of[ours]


def _spelt_otherwise(
    columns: Sequence[tuple[Column, Column]], keys: Sequence[pa.Array], partners: Positions
) -> Positions:
    """For each row without a partner, the one unclaimed row with the same letters and digits; otherwise -1."""
    claimed = np.bincount(partners[partners >= 0], minlength=len(columns[0][1].codes)) > 0
    if claimed.all() or (partners >= 0).all():
        return np.full(len(partners), -1)
    bare = [
        # Between two numbers, a point or a sign is no slip.
        own if ours.is_number and theirs.is_number else pc.replace_substring_regex(own, r"[^\pL\pN+<>]", "")
        for (ours, theirs), own in zip(columns, keys, strict=True)
    ]
    our_rows, their_rows = _identities(columns, bare)
    single = np.bincount(their_rows + 1)[their_rows + 1] == 1
    return _partners(np.where(partners < 0, our_rows, -1), np.where(single & ~claimed, their_rows, -1))


def _misspelt(
    table: Dataset, other: Dataset, on: str, to: str, alike: Positions, key: str, remedies: Sequence[Answer]
) -> Loss:
    first = int((alike >= 0).argmax())
    return Loss(
        f"spellings in {key}",
        f"'{table.find(on)}' is spelt otherwise in {other.name}",
        table,
        alike >= 0,
        on,
        f"{key}.on",
        fate="left without a partner",
        remedies=remedies,
        doubt=f"'{table.labels(on)[first]}' may mean the same as '{other.labels(to)[alike[first]]}'",
    )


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
