"""Columns that name people."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from obverse.engine.tables.cells import level_texts
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.names import PERSON_ID, only_named


def guess_person(data: Dataset) -> dict[str, str]:
    """The role `id`, where one column alone is named like it."""
    return {"id": name} if (name := only_named(data.columns, PERSON_ID)) else {}


def identifiers(data: Dataset, column: str, role: str) -> pa.Array:
    """As text, so that long ones keep every digit; null where missing."""
    found = data.column(column, role)
    return pc.if_else(found.spellings.is_null(), None, level_texts(found.cells.text)).take(found.codes)


def look_up(wanted: pa.Array, known: pa.Array) -> NDArray[np.int64]:
    """Places in `known`, or -1. Case is ignored, unless it tells two known identifiers apart.

    So are leading zeros, as when a spreadsheet has made 007 into 7.
    """
    known, wanted = known.cast(pa.large_string()), wanted.cast(pa.large_string())
    if len(pc.utf8_lower(known).unique()) == len(known.unique()):
        known, wanted = pc.utf8_lower(known), pc.utf8_lower(wanted)
    if (is_padded(known) or is_padded(wanted)) and survives_unpadding(known):
        known, wanted = unpadded(known), unpadded(wanted)
    return np.asarray(pc.index_in(wanted, known, skip_nulls=True).fill_null(-1)).astype(np.int64)


def is_padded(ids: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(ids.filter(pc.starts_with(ids, "0")), r"^0\d")).as_py())


def unpadded(ids: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(ids, r"^0+(\d+)$", r"\1")


def survives_unpadding(ids: pa.Array) -> bool:
    return len(unpadded(distinct := ids.unique()).unique()) == len(distinct)
