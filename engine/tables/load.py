"""From a study's description of a table to its prepared rows."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from obverse.engine.base.arrays import Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.base.task import Task
from obverse.engine.tables.cells import fits
from obverse.engine.tables.dataset import Dataset, FlowStep, InputFile, Loss
from obverse.engine.tables.files import read_file, read_in_memory
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.preparing import steps
from obverse.engine.tables.preparing.derive import derive
from obverse.engine.tables.preparing.filters import filter_rows
from obverse.engine.tables.preparing.join import join
from obverse.engine.tables.preparing.reshape import fill_down, widen
from obverse.engine.tables.reading import InMemory, Reading
from obverse.engine.tables.row_keys import naming_columns
from obverse.engine.tables.settings import Join, Shaping, Source
from obverse.engine.tables.sheet import Sheet


def read_table(path: str | Path | pd.DataFrame, **options: Any) -> Dataset:
    """Read and prepare one table, as a study would.

    Parameters
    ----------
    path : str, Path or DataFrame
        A file in any format that Obverse reads. Files to join are found relative to its folder.
    **options
        Any keys of a source, such as ``sheet`` or ``keep``.

    Returns
    -------
    Dataset
        Its `frame` is the table as a DataFrame, and its `flow` says what became of each row.
    """
    if isinstance(path, pd.DataFrame):
        return load_table(validate(Source, {"file": path, **options}), Path(), Task())
    path = Path(path)
    return load_table(validate(Source, {"file": path.name or str(path), **options}), path.parent, Task())


def load_table(source: Source, folder: Path, task: Task, key: str = "", count: str | None = None) -> Dataset:
    """Read, stack, fill down, widen, join, rename, derive, recode, cut and filter, in that order.

    `folder` holds the study, and `key` is the source's section. With `count`, each row of the file is first repeated
    as often as that column says.
    """
    table = replace(_shaped(source, folder, task, key), accepted=source.accept)
    naming = None if count is None else naming_columns(table.by_name)
    if count is not None:
        table = steps.expand(
            table, {level_key(new): old for new, old in source.columns.items()}.get(level_key(count), count)
        )
    table, partnerless = replace(table, as_read=table.by_name, naming=naming), []
    for join_key, how in source.joins.items():
        other = _shaped(how, folder, task, table.field(join_key))
        table, alone = join(table, other, how, join_key)
        if how.unmatched != "keep":
            partnerless.append((other, alone, how, join_key))
    table = steps.rename(table, source.columns)
    for name, derived in source.derive.items():
        task.check()
        table = derive(table, name, derived)
    for column, groups in source.recode.items():
        task.check()
        table = steps.recode(table, column, groups)
    uncut = table
    for column, starts in source.bands.items():
        table = steps.cut(table, column, starts)
    unmatched = [_without_partner(table, *one) for one in partnerless]
    return filter_rows(table, uncut, source, unmatched, task)


def _shaped(source: Shaping, folder: Path, task: Task, key: str) -> Dataset:
    table = _read(source, folder, task, key)
    for name in source.fill_down:
        table = fill_down(table, name)
    return table if source.widen is None else widen(table, source.widen)


def _without_partner(table: Dataset, other: Dataset, alone: Mask, how: Join, key: str) -> Loss:
    field = f"{key}.unmatched"
    return Loss(
        field,
        f"they have no partner in {other.name}",
        other,
        alone,
        table.columns[0],
        field,
        remedies=[table.answer("Keep them, with blanks", {field: "keep"})],
        acceptance=table.answer("Leave them out", {field: "leave out"}, assumed_before=True),
        answered=how.unmatched is not None,
    )


def load_records(source: Source, folder: Path, task: Task, key: str = "", count: str | None = None) -> Dataset:
    """A table with a row for each person or event, in which a spreadsheet's row of totals is neither."""
    table = load_table(source, folder, task, key, count)
    first = table.by_name[table.columns[0]]
    totals = fits(first.cells.text, r"(?i)^(grand |sub-?)?totals?:?$")[first.codes]
    return table if totals.all() else steps.keep_rows(table, np.flatnonzero(~totals), "Totals of other rows")


def _read(reading: Reading, folder: Path, task: Task, key: str) -> Dataset:
    # A study written on Windows opens anywhere.
    paths = [
        PurePosixPath(file.replace("\\", "/") if isinstance(file, str) else _frame_name(key, place, len(reading.file)))
        for place, file in enumerate(reading.file, 1)
    ]
    names = [path.name or str(path) for path in paths]
    if len(set(names)) < len(names):
        names = _told_apart(paths)
    parts = []
    for file, path, name in zip(reading.file, paths, names, strict=True):
        task.check()
        try:
            if isinstance(file, InMemory):
                sheet, inputs = read_in_memory(file, name, reading)
            else:
                sheet, inputs = read_file(folder / path, name, reading, task)
        except InputError as error:
            raise error.within(key) from None
        parts.append(as_dataset(sheet, name, key, inputs))
    return steps.set_types(steps.stack(parts), reading.types)


def _frame_name(key: str, place: int, files: int) -> str:
    name = f"{key} DataFrame".strip()
    return f"{name} {place}" if files > 1 else name


def as_dataset(sheet: Sheet, name: str, key: str, inputs: tuple[InputFile, ...]) -> Dataset:
    how_read = dict(sheet.how_read)
    if sheet.separator:
        how_read["decimal"] = {".": "point", ",": "comma", None: "none seen"}[sheet.shown_decimal]
    flow = (FlowStep("Read", len(sheet.rows)),)
    return Dataset(name, key, sheet.columns, flow, inputs, sheet.notes, how_read, (sheet,))


def _told_apart(paths: list[PurePosixPath]) -> list[str]:
    """Files of one name, each with as few of its folders as it takes, since names appear in exported results."""
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        names = ["/".join(path.parts[-depth:]) for path in paths]
        if len(set(names)) == len(set(paths)):
            return names
    return [str(path) for path in paths]
