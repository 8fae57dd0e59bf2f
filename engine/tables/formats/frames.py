"""Reads a DataFrame that stands in place of a file."""

import hashlib

import pandas as pd
import pyarrow as pa

from obverse.engine.tables.formats.parquet import arrow_sheet
from obverse.engine.tables.limits import check_shape
from obverse.engine.tables.sheet import Sheet


def read_frame(frame: pd.DataFrame, name: str) -> tuple[Sheet, str]:
    """The table, and a SHA-256 of its names and values. A named index is read as columns."""
    check_shape(name, *frame.shape)
    columns = [
        (label, frame.index.get_level_values(level).to_series())
        for level, label in enumerate(frame.index.names)
        if label is not None and label not in frame.columns
    ]
    columns += frame.items()
    headings = [_heading(label) for label, _ in columns]
    sheet = arrow_sheet(pa.table([_as_arrow(column) for _, column in columns], headings), name, "DataFrame")
    digest = hashlib.sha256(repr(headings).encode())
    for column in sheet.table.columns:
        digest.update(pd.util.hash_pandas_object(column.to_pandas(), index=False).to_numpy().data)
    return sheet, digest.hexdigest()


def _heading(label: object) -> str:
    return " ".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _as_arrow(column: pd.Series) -> pa.Array:
    kind = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    if isinstance(kind, pd.IntervalDtype | pd.PeriodDtype):
        return pa.array(column.astype("str"))
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers among words, which are then read as a text file's cells are
        return pa.array(column.astype("str"))
