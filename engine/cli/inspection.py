"""`obverse inspect`: what the Data step shows of a file, as text."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from obverse.engine.analyses.risk.inputs import roles
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.export.formula_escaping import inert_texts
from obverse.engine.tables.ages import is_age
from obverse.engine.tables.cells import fits, number_text
from obverse.engine.tables.column import Column
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.description import describe_column, describe_reading, open_questions

_FIRST_ROWS = 8
_PIECE_ROWS = 50_000


def summary(table: Dataset) -> str:
    width = min(max(map(len, table.columns)), 60)
    sections = {
        table.name: describe_reading(table),
        "Columns": [f"{name:{width}}  {describe_column(column)}" for name, column in table.by_name.items()],
        "Questions": open_questions(table),
        "Proposed roles in a risk study": _proposed_roles(table),
        "Notes": [line for note in table.notes for line in note.splitlines()],
        "First rows": _first_rows(table),
    }
    return "\n\n".join(
        "\n".join([title, *(f"  {line}" for line in lines)]) for title, lines in sections.items() if lines
    )


def as_csv(table: Dataset) -> Iterator[str]:
    """As an analysis takes it: in a column of numbers, whatever is no number is missing."""
    if questions := open_questions(table):
        raise InputError(questions[0])
    yield ",".join(_as_cells(pa.array(table.columns, pa.large_string())).to_pylist()) + "\n"
    distinct = [(_as_cells(_values(name, column)), column.codes) for name, column in table.by_name.items()]
    for start in range(0, len(table), _PIECE_ROWS):
        cells = [text.take(codes[start : start + _PIECE_ROWS]) for text, codes in distinct]
        lines = pc.binary_join_element_wise(*cells, pa.scalar(",", pa.large_string())).to_pylist()
        yield "".join(f"""{line or '""'}\n""" for line in lines)


def _values(name: str, column: Column) -> pa.Array:
    if not column.is_number:
        return column.cell_labels()
    numbers = number_text(column.cells.number)
    # Among ages, <1 is an age and no withheld number.
    return pc.if_else(fits(column.cells.text, "^[<≤]"), column.cells.text, numbers) if is_age(name) else numbers


def _as_cells(text: pa.Array) -> pa.Array:
    text = inert_texts(text.fill_null(""))
    inside_quotes = pc.replace_substring_regex(pc.replace_substring(text, '"', '""'), "(?s)^(.+)$", r'"\1"')
    return pc.if_else(fits(text, '[,"\r\n]'), inside_quotes, text)


def _proposed_roles(table: Dataset) -> list[str]:
    def stated(value: Any) -> str:
        return quoted(value) if isinstance(value, list) else f"'{value}'" if isinstance(value, str) else str(value)

    guesses = {"Incidence": roles.guess_incidence(table), "Prevalence": roles.guess_prevalence(table)}
    if "exposure" in (cases := roles.guess_cases(table)):
        guesses["Cases"] = cases
    if any(guesses.values()):
        guesses["Strata"] = roles.guess_stratifiers(table)
    return [
        f"{source}: {'; '.join(f'{role} = {stated(value)}' for role, value in guess.items())}"
        for source, guess in guesses.items()
        if guess
    ]


def _first_rows(table: Dataset) -> list[str]:
    head = table.frame.head(_FIRST_ROWS).astype(object)
    return head.where(head.notna(), "").to_string(index=False, max_colwidth=30, max_cols=14).splitlines()
