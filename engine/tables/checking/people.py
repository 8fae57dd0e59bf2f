"""Tables of people: nobody counts twice, nobody is dropped on a guess, and a row is not a group."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.base.arrays import Codes, Mask
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.wording import counted
from obverse.engine.tables.cells import DATES, Kind, are_serials
from obverse.engine.tables.column import numbered
from obverse.engine.tables.dataset import Dataset, Remark
from obverse.engine.tables.guessing.names import PERSON_ID, is_named
from obverse.engine.tables.preparing.steps import keep_rows
from obverse.engine.tables.settings import People

COPY, OTHER_ROW = "Duplicate of an earlier row", "Another row of the same person"
DISPUTED = "Duplicate identifier, with other details"
MOST_CELLS_SEARCHED = 2_000_000
"""In a larger table, only a column's name can suggest that it identifies people."""
_COUNT = r"count|freq|frequency|cases|patients|n|number|(n|no|number)( of)? (cases|patients)"
_HIGHEST_STAGE = 4
"""A column named N may be the nodal stage."""
_FEWEST_TO_TELL, _MOST_ROWS_EACH, _MOST_SPREAD = 10, 30, 6


def one_row_each(
    data: Dataset, source: People, used: Iterable[str | None], within: Sequence[str] = (), linked: bool = False
) -> Dataset:
    """Leave each person the one row that the study chooses, or ask which.

    Parameters
    ----------
    data : Dataset
        A table with a row for each person, or perhaps several.
    source : People
        Its `id`, `which_row` and `order_by`.
    used : iterable of str
        The columns that the analysis uses. Without `id`, they help to tell a column of identifiers.
    within : sequence of str
        Columns, such as a scan's sequence, for each level of which a person rightly has a row.
    linked : bool
        Whether other tables refer to these people, so that one identifier cannot stand for several. Rows that
        agree in every used column then need no question.

    Returns
    -------
    Dataset
        With the rows that went entered in its flow.
    """
    used = [data.find(name) for name in used if name and data.has(name)]
    if linked and source.which_row in ("each", "distinct"):
        raise InputError("Here each identifier must be one person. Choose one row, or none.", data.field("which_row"))
    column = source.id or _repeating_identifier(data, used)
    if source.which_row == "each" or column is None or (person := _people(data, column, within)) is None:
        return data
    if linked and data.unfiltered is None:  # so that other tables' rows about those who go are not taken for strays
        data = replace(data, unfiltered=(data, np.arange(len(data))))
    if source.which_row in ("first", "last"):
        order = _order(data, source.order_by, person, last=source.which_row == "last")
        return _without(data, _duplicated(person, order), OTHER_ROW)
    copies = _duplicated(_patterns(data, used if linked else data.columns, person))
    disputed = np.isin(person, person[~copies][_duplicated(person[~copies])])
    if source.which_row is None and (disputed.any() or not linked):
        raise _which_row(data, column, person, disputed, linked, source.order_by)
    if source.which_row == "none":
        data, copies = _without(data, disputed, DISPUTED), copies[~disputed]
    return _without(data, copies, COPY)


def require_single_people(data: Dataset, has_roles: Iterable[str | None], roles: Sequence[str] = ()) -> None:
    """Ask where a row seems to stand for several people. `roles` are the keys that could take the column of sizes."""
    taken = {data.find(name) for name in has_roles if name and data.has(name)}
    declared = {sheet.weight for sheet in data.sheets}
    for name in (name for name in data.columns if name not in taken):
        if data.column(name).heading in declared:
            finding = f"{data.name} declares that its rows are weighted by '{name}'"
        elif is_named(_COUNT, name) and _holds_group_sizes(data, name):
            finding = f"{data.name} seems to have a row for each group, with its size in '{name}'"
        else:
            continue
        titles = {"count": f"A row is as many people as {name} says", "design.weight": f"{name} is a survey weight"}
        advice = "" if roles else " If that is wrong, export a row for each person."
        problem = InputError(f"{finding}, but each row would count as one person.{advice}", data.field("file"))
        remedies = [data.answer(titles[role], {role: name}) for role in roles]
        data.confirm(f"unweighted by {name}", problem, "Each row is one person", remedies)


def _holds_group_sizes(data: Dataset, name: str) -> bool:
    if not data.is_number(name) or any(is_named(PERSON_ID, other) for other in data.columns):
        return False
    numbers, others = data.column(name).cells.number, [other for other in data.columns if other != name]
    counts = np.nanmax(numbers, initial=0) > _HIGHEST_STAGE and not (numbers % 1 > 0).any()
    a_serial = len(numbers) == len(data) == np.nanmax(numbers, initial=0) - np.nanmin(numbers, initial=1e18) + 1
    return bool(counts and not a_serial and others and not _duplicated(_patterns(data, others)).any())


def _people(data: Dataset, column: str, within: Sequence[str] = ()) -> Codes | None:
    """Each row's person, where anyone has several. Rows without an identifier are all different people."""
    found = data.column(column, "id")
    whole = found.cells.are(Kind.NUMBER).all() and (found.cells.number % 1 == 0).all()
    if len(found.cells.kind) == len(data) and (whole or are_serials(found.cells.text)):
        return None
    of_cell = np.where(found.cells.are(Kind.UNSTATED), -1, numbered(found.keys))
    person = np.where(of_cell[found.codes] < 0, len(of_cell) + np.arange(len(data)), of_cell[found.codes])
    person = _patterns(data, within, person)
    return person if np.bincount(person).max() > 1 else None


def _repeating_identifier(data: Dataset, used: Sequence[str]) -> str | None:
    """By its name, or because rows that share a value of it always agree in everything that the analysis uses."""
    others = [name for name in data.columns if name not in used]
    for name in others:
        # A column with few values numbers something other than people, such as their study.
        if is_named(PERSON_ID, name) or is_named(PERSON_ID, data.column(name).heading):
            many = len(data.column(name).cells.kind) >= min(len(data) / 3, _MOST_ROWS_EACH)
            if many and _people(data, name) is not None:
                return name
    if not used or len(data) * len(others) > MOST_CELLS_SEARCHED:
        return None
    pattern = _patterns(data, used)
    for name in others:
        found = data.column(name)
        few = len(found.cells.kind) < max(2 * _FEWEST_TO_TELL, len(data) / _MOST_ROWS_EACH)
        if few or found.is_date or (found.cells.number % 1 > 0).any() or (person := _people(data, name)) is None:
            continue
        rows = np.bincount(person)
        recurs = np.sum(rows > 1) >= max(_FEWEST_TO_TELL, np.sum(rows > 0) / 10)
        repeated = pattern[rows[person] > 1]
        by_chance = np.sum((np.bincount(repeated) / len(repeated)) ** 2) > 0.5
        filled = found.blank_cells[found.codes].mean() < 0.05
        if (
            recurs
            and filled
            and not by_chance
            and np.array_equal(_duplicated(person), _duplicated(person * len(data) + pattern))
        ):
            return name
    return None


def _which_row(
    data: Dataset, column: str, person: Codes, disputed: Mask, linked: bool, order_by: str | None
) -> InputError:
    rows = np.bincount(person)
    repeated = disputed if linked else rows[person] > 1
    first = person[repeated.argmax()]

    def counting(title: str, which: str, assumed_before: bool = False) -> Answer:
        return data.answer(title, {"id": column, "which_row": which}, assumed_before)

    if disputed.any():
        order = f"by {order_by}" if order_by else "in the file"
        answers = [] if order_by else _earliest(data, column, person)
        answers += [counting(f"Use each one's first row {order}", "first"), counting("Use the last", "last")]
        answers += _widenings(data, column, person)
    else:
        answers = [counting("Count each once", "first", assumed_before=True)]
    if linked:
        answers.append(counting("Leave these people out", "none", assumed_before=True))
    else:
        if disputed.any() and _duplicated(_patterns(data, data.columns)).any():
            answers.append(counting("Drop only exact copies", "distinct", assumed_before=True))
        answers.append(data.answer("Every row is another person", {"which_row": "each"}, assumed_before=True))
    problem = (
        f"'{data.labels(column)[repeated.argmax()]}' is repeated, so one person seems to have several rows. In all, "
        f"{counted(len(data), 'row')} have {counted(int(np.count_nonzero(rows)), 'identifier')}. Which row counts?"
    )
    return data.error(column, person == first, problem, "which_row", answers)


def _earliest(data: Dataset, column: str, person: Codes) -> list[Answer]:
    """By any column of dates that can put each person's rows in order."""
    repeated, answers = np.bincount(person)[person] > 1, []
    for name, found in data.by_name.items():
        dated = found.is_date and found.cells.are(*DATES)[found.codes][repeated].all()
        if dated and _patterns(data, [name], person).max() > person.max():
            changes = {"id": column, "which_row": "first", "order_by": name}
            answers.append(data.answer(f"Use the earliest {name}", changes))
    return answers[:2]


def _widenings(data: Dataset, column: str, person: Codes) -> list[Answer]:
    """Where most people have one row for each level of some column."""
    rows = np.bincount(person)
    if not 1 < rows.max() <= _MOST_SPREAD or np.mean(rows[rows > 0] == rows.max()) < 0.5:
        return []
    return [
        data.answer(
            f"Make columns for each {name}",
            {"widen": {"id": data.column(column).heading, "by": found.heading}, "id": column},
        )
        for name, found in data.by_name.items()
        if len(found.cells.kind) == rows.max()
        and not found.origin.section
        and not _duplicated(_patterns(data, [name], person)).any()
    ][:2]


def _order(data: Dataset, column: str | None, person: Codes, last: bool) -> Codes:
    """The rows, with each person's chosen one before their others."""
    order = np.arange(len(data))[:: -1 if last else 1]
    if column is None:
        return order
    if data.column(column, "order_by").is_date:
        days = data.dates(column, "order_by")[0]
        values = np.where(np.isnat(days), np.nan, days.astype(float))
    else:
        values = data.numbers(column, "order_by")
    if (unplaced := np.isnan(values) & (np.bincount(person)[person] > 1)).any():
        raise data.error(column, unplaced, "it is blank, so this person's rows cannot be put in order.", "order_by")
    return order[np.argsort(-values[order] if last else values[order], kind="stable")]


def _patterns(data: Dataset, names: Iterable[str], start: Codes | None = None) -> Codes:
    """Rows that are alike in these columns, and in `start`, share a number."""
    pattern = np.zeros(len(data), np.int64) if start is None else start.astype(np.int64)
    for name in names:
        pattern = pd.factorize(pattern * (len(data) + 1) + data.labels(name).codes + 1)[0].astype(np.int64)
    return pattern


def _duplicated(values: Codes, order: Codes | None = None) -> Mask:
    later = np.empty(len(values), bool)
    later[slice(None) if order is None else order] = pd.Index(values if order is None else values[order]).duplicated()
    return later


def _without(data: Dataset, rows: Mask, reason: str) -> Dataset:
    if not rows.any():
        return data
    text = f"{counted(int(rows.sum()), 'row')} of {data.name} went: {reason.lower()}."
    remark = Remark(text, f"Some rows of {data.name} went: {reason.lower()}.", caution=reason == DISPUTED)
    return keep_rows(data, np.flatnonzero(~rows), reason).with_remark(remark)
