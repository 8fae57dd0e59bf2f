"""Names for rows that follow from their content, so that a row is known again in a sorted, cut or newer file."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.tables.column import Column
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.names import is_named

MOST_COLUMNS = 40
"""Enough to tell rows apart, where a table has thousands of features."""
_NUMBERED = r"age|year|(.* )?code"

type Keys = NDArray[np.uint64]


def hashed(values: object) -> Keys:
    return np.asarray(pd.util.hash_array(np.asarray(values), categorize=False), np.uint64)


def naming_columns(columns: Mapping[str, Column]) -> list[str]:
    """Of a table of groups. The others hold amounts, which a revised table changes."""

    def is_code(column: Column) -> bool:
        uses = np.bincount(column.codes)
        return bool(len(uses) > 1 and uses.min() == uses.max() > 1 and np.nanmax(column.cells.number) < 100)

    return [name for name, own in columns.items() if not own.is_number or is_named(_NUMBERED, name) or is_code(own)]


def row_keys(data: Dataset, of_groups: bool = False) -> Keys:
    """A different key for each row of the table as it was read. Rows that are alike are numbered in their order."""
    keys = hashed(np.array([data.layout], object))
    columns = data.as_read or data.by_name
    names = naming_columns(columns) if of_groups else columns if data.naming is None else data.naming
    for column in map(columns.__getitem__, sorted(islice(names, MOST_COLUMNS))):
        texts = column.cells.text.fill_null("").to_numpy(zero_copy_only=False)
        keys = hashed(keys + hashed(texts)[column.codes])
    return hashed(keys + pd.Series(keys).groupby(keys).cumcount().to_numpy(np.uint64))
