"""From a study's description of a table to its prepared rows."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.base.task import Task
from obverse.engine.tables.cells import fits
from obverse.engine.tables.dataset import Dataset, FlowStep, InputFile
from obverse.engine.tables.files import read_file
from obverse.engine.tables.preparing import steps
from obverse.engine.tables.preparing.filters import filter_rows
from obverse.engine.tables.preparing.join import join
from obverse.engine.tables.settings import Reading, Source
from obverse.engine.tables.sheet import Sheet


def read_table(path: str | Path, **options: Any) -> Dataset:
    """One file, read and prepared as a study would. `options` are the keys of a source, such as `sheet` or `keep`."""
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
    paths = [PurePosixPath(file.replace("\\", "/")) for file in reading.file]
    names = [path.name or str(path) for path in paths]
    if len(set(names)) < len(names):
        names = _told_apart(paths)
    parts = []
    for path, name in zip(paths, names, strict=True):
        task.check()
        try:
            sheet, inputs = read_file(folder / path, name, reading, task)
        except InputError as error:
            field = ".".join(filter(None, (key, error.field or "file")))
            raise InputError(error.message, field, error.choices) from None
        parts.append(as_dataset(sheet, name, key, inputs))
    return steps.set_types(steps.stack(parts), reading.types)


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
