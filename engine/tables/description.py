"""How a table was read, in words, for the Data step and the command line."""

import textwrap

import numpy as np

from obverse.engine.base.wording import counted, listed
from obverse.engine.tables.ages import is_age
from obverse.engine.tables.cells import Kind, flagged
from obverse.engine.tables.column import Column
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import is_total

_MOST_LEVELS = 2000


def describe_reading(table: Dataset) -> list[str]:
    lines = [f"{counted(len(table), 'row')} and {counted(len(table.columns), 'column')}"]
    how = dict(table.how_read)
    lines[0] += f", read as {how.pop('format')}" if "format" in how else ""
    if how:
        lines.append("  ·  ".join(f"{topic.capitalize()}: {value}" for topic, value in how.items()))
    if len(table.flow) > 1:
        lines.append(f"Rows read: {table.flow[0].rows:,}")
        lines += [f"{textwrap.shorten(step.label, 80, placeholder='…')}: {step.rows:,}" for step in table.flow[1:]]
    return lines


def open_questions(table: Dataset) -> list[str]:
    """About the columns of numbers or dates that can be read in two ways."""
    typed = [name for name, column in table.by_name.items() if column.is_number or column.is_date]
    return [doubt.message for doubt in map(table.doubt, typed) if doubt]


def type_of(column: Column) -> str:
    return "numbers" if column.is_number else "dates" if column.is_date else "text"


def describe_column(column: Column) -> str:
    """Its type, what it holds, and its gaps."""
    cells, rows = column.cells, np.bincount(column.codes)
    parts = [type_of(column)]
    if column.is_number or column.is_date:
        values = cells.number if column.is_number else cells.day
        known = ~np.isnan(values)
        if known.any():
            ends = (values[known].min(), values[known].max())
            parts[0] += " from {} to {}".format(*(f"{end:.10g}" if column.is_number else end for end in ends))
        gaps = {
            "withheld": cells.are(Kind.WITHHELD) & (not is_age(column.heading)),
            "missing": cells.are(Kind.MISSING, Kind.UNSTATED),
        }
        gaps["unreadable"] = cells.are(Kind.WORD)
        gaps["with a footnote mark"] = flagged(cells)
    else:
        gaps = {"missing": np.asarray(column.spellings.is_null())}
        if len(rows) <= _MOST_LEVELS:
            levels = column.labels().categories
            totals = [level for level in levels if is_total(level)]
            parts[0] += f", {counted(len(levels), 'level')}" + (f" ({listed(levels, 5)})" if len(levels) else "")
            parts += [f"totals: {listed(totals, 3)}"] if totals else []
    parts += [f"{count:,} {gap}" for gap, which in gaps.items() if (count := int(rows[which].sum()))]
    return "; ".join(parts)
