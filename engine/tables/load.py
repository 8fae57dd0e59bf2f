"""From a study's description of a table to its prepared rows."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.base.task import Task
from obverse.engine.tables.cells import fits
from obverse.engine.tables.dataset import Dataset, FlowStep, InputFile
from obverse.engine.tables.files import read_file, read_in_memory
from obverse.engine.tables.preparing import steps
from obverse.engine.tables.preparing.filters import filter_rows
from obverse.engine.tables.preparing.join import join
from obverse.engine.tables.settings import InMemory, Reading, Source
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


def load_table(source: Source, folder: Path, task: Task, key: str = "") -> Dataset:
    """Read, stack, join, rename, recode, cut and filter. `folder` holds the study; `key` is the source's section."""
    table = _read(source, folder, task, key)
    if source.join is not None:
        other = _read(source.join, folder, task, table.field("join"))
        table = join(table, other, source.join.on, source.join.to)
    table = steps.rename(table, source.columns)
    for column, groups in source.recode.items():
        task.check()
        table = steps.recode(table, column, groups)
    uncut = table
    for column, starts in source.bands.items():
        table = steps.cut(table, column, starts)
    return filter_rows(table, uncut, source, task)


def load_records(source: Source, folder: Path, task: Task, key: str = "") -> Dataset:
    """A table with a row for each person or event, in which a spreadsheet's row of totals is neither."""
    table = load_table(source, folder, task, key)
    first = table.by_name[table.columns[0]]
    totals = fits(first.cells.text, r"(?i)^(grand |sub-?)?totals?:?$")[first.codes]
    kept = np.flatnonzero(~totals)
    whole = table.unfiltered and (table.unfiltered[0], table.unfiltered[1][kept])
    return replace(steps.keep_rows(table, kept, "Totals of other rows"), unfiltered=whole) if len(kept) else table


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
            field = ".".join(filter(None, (key, error.field or "file")))
            raise InputError(error.message, field, error.choices) from None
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
