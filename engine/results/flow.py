"""The table that accounts for every row of every input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from obverse.engine.results.ledger import PUBLIC, Counts, People
from obverse.engine.results.result import Check, Column, Kind, Table
from obverse.engine.results.statements import Statement
from obverse.engine.tables.dataset import Dataset, FlowStep


@dataclass(frozen=True)
class FlowRow:
    source: str
    step: str
    rows: int
    counts: Counts


def flow_of_groups(source: str, data: Dataset, losses: Sequence[tuple[str, int]]) -> list[FlowRow]:
    """For a table whose rows are groups, so that their number says nothing about any person."""
    steps = [(step.label, step.rows) for step in data.flow] + list(losses)
    used = ("Used", len(data) - sum(rows for _, rows in losses))
    return [FlowRow(source, step, rows, PUBLIC) for step, rows in [*steps, used] if rows or step == "Used"]


def flow_of_people(source: str, people: People, fates: Sequence[tuple[str, int]]) -> list[FlowRow]:
    """For records. `fates` are ledger entries, which between them hold every row of the prepared table."""
    ledger, (read, *dropped) = people.ledger, people.data.flow

    def entry(step: FlowStep) -> int:
        return (
            people.declare(step.label, step.rows)
            if step.places is None
            else replace(people, places=step.places).count()
        )

    steps = [*((step.label, entry(step)) for step in dropped), *(fate for fate in fates if ledger.true[fate[1]])]
    everyone = ledger.total([entry for _, entry in steps])
    if ledger.true[everyone] != read.rows:
        raise AssertionError("some rows are not accounted for")
    return [FlowRow(source, step, ledger.values[entry], (entry,)) for step, entry in [(read.label, everyone), *steps]]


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
        return Check("Inputs", "pass", Statement.public("No row was lost to a blank, a join or a spelling."))
    harmless = Statement.public(" ".join(dict.fromkeys(remark.harmless or remark.text for remark in remarks)))
    whole = Statement(" ".join(remark.text for remark in remarks), instead=harmless)
    return Check("Inputs", "caution" if any(remark.caution for remark in remarks) else "pass", whole)
