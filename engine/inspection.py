"""`obverse inspect`: what the Data step shows of a file, as text."""

from pathlib import Path
from typing import Any

from obverse.engine.errors import InputError
from obverse.engine.export.inert import inert_frame
from obverse.engine.risk import roles
from obverse.engine.settings import validate
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.description import describe_column, describe_reading, open_questions, plain_frame
from obverse.engine.tables.load import load_table
from obverse.engine.tables.settings import Source
from obverse.engine.task import Task
from obverse.engine.wording import quoted

_FIRST_ROWS = 8


def read_table(path: str | Path, **options: Any) -> Dataset:
    """One file, read and prepared as a study would. `options` are the keys of a source, such as `sheet` or `keep`."""
    path = Path(path)
    return load_table(validate(Source, {"file": path.name or str(path), **options}), path.parent, Task())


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


def as_csv(table: Dataset) -> str:
    if questions := open_questions(table):
        raise InputError(questions[0])
    return inert_frame(plain_frame(table)).to_csv(index=False, lineterminator="\n")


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
