"""The table that accounts for every row of every input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from obverse.engine.results.result import Check, Column, Counts, Kind, Ledger, Statement, Table
from obverse.engine.tables.dataset import Dataset


@dataclass(frozen=True)
class FlowRow:
    source: str
    step: str
    rows: int
    counts: Counts = ()


def flow_of_groups(source: str, data: Dataset, losses: Sequence[tuple[str, int]]) -> list[FlowRow]:
    """For a table whose rows are groups, so that their number says nothing about any person."""
    steps = [(step.label, step.rows) for step in data.flow] + list(losses)
    used = ("Used", len(data) - sum(rows for _, rows in losses))
    return [FlowRow(source, step, rows) for step, rows in [*steps, used] if rows or step == "Used"]


def flow_of_people(
    source: str, data: Dataset, fates: Sequence[tuple[str, int]], ledger: Ledger, restricted: bool
) -> list[FlowRow]:
    """For records. `fates` are ledger entries, which between them hold every row of the prepared table."""
    read, *dropped = data.flow
    steps = [(step.label, ledger.enter(step.rows, restricted)) for step in dropped] + list(fates)
    everyone = ledger.total([entry for _, entry in steps])
    if ledger.values[everyone] != read.rows:
        raise AssertionError("some rows are not accounted for")
    shown = [(read.label, everyone), *((step, entry) for step, entry in steps if ledger.values[entry])]
    return [FlowRow(source, step, ledger.values[entry], (entry,)) for step, entry in shown]


def flow_table(rows: Sequence[FlowRow]) -> Table:
    frame = pd.DataFrame([(row.source, row.step, row.rows) for row in rows], columns=["source", "step", "rows"])
    columns = (
        Column("source", "Source", Kind.LABEL),
        Column("step", "What became of them", Kind.LABEL),
        Column("rows", "Rows", Kind.COUNT, [row.counts for row in rows]),
    )
    return Table("flow", "Flow of rows", frame, columns, in_report=True)


def inputs_check(data: Iterable[Dataset]) -> Check:
    """The rows that were lost unasked, and what was made of units and ages."""
    remarks = list(dict.fromkeys(remark for dataset in data for remark in dataset.remarks))
    if not remarks:
        return Check("Inputs", "pass", Statement("No row was lost to a blank, a join or a spelling."))
    harmless = Statement(" ".join(dict.fromkeys(remark.harmless or remark.text for remark in remarks)))
    whole = Statement(" ".join(remark.text for remark in remarks), instead=harmless, undeclared=True)
    return Check("Inputs", "caution" if any(remark.caution for remark in remarks) else "pass", whole)
