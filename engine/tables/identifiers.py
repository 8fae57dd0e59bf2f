"""Columns that name people."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from obverse.engine.tables.cells import level_texts
from obverse.engine.tables.dataset import Dataset


def identifiers(data: Dataset, column: str, role: str) -> pa.Array:
    """As text, so that long ones keep every digit; null where missing."""
    found = data.column(column, role)
    return pc.if_else(found.spellings.is_null(), None, level_texts(found.cells.text)).take(found.codes)


def look_up(wanted: pa.Array, known: pa.Array) -> NDArray[np.int64]:
    """Places in `known`, or -1. Case is ignored, unless it tells two known identifiers apart."""
    known, wanted = known.cast(pa.large_string()), wanted.cast(pa.large_string())
    if len(pc.utf8_lower(known).unique()) == len(known.unique()):
        known, wanted = pc.utf8_lower(known), pc.utf8_lower(wanted)
    return np.asarray(pc.index_in(wanted, known, skip_nulls=True).fill_null(-1)).astype(np.int64)
