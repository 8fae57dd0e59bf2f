"""Names for rows that follow from their content, so that a row is known again in a sorted, cut or newer file."""

from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.tables.dataset import Dataset

MOST_COLUMNS = 40
"""Enough to tell rows apart, where a table has thousands of features."""

type Keys = NDArray[np.uint64]


def hashed(values: object) -> Keys:
    return np.asarray(pd.util.hash_array(np.asarray(values), categorize=False), np.uint64)


def row_keys(data: Dataset) -> Keys:
    """A different key for each row of the table as it was read. Rows that are alike are numbered in their order."""
    keys = hashed(np.array([data.layout], object))
    for _, column in sorted(islice((data.as_read or data.by_name).items(), MOST_COLUMNS), key=lambda pair: pair[0]):
        texts = column.cells.text.fill_null("").to_numpy(zero_copy_only=False)
        keys = hashed(keys + hashed(texts)[column.codes])
    return hashed(keys + pd.Series(keys).groupby(keys).cumcount().to_numpy(np.uint64))
