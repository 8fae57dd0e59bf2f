"""Tables of people in which a row is not one person."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from obverse.engine.base.errors import InputError
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.names import PERSON_ID, is_named
from obverse.engine.tables.preparing.steps import keep_rows

_COUNT = r"count|freq|frequency|cases|patients|n|number|(n|no|number)( of)? (cases|patients)"
_HIGHEST_STAGE = 4
"""A column named N may be the nodal stage."""


def without_repeats(data: Dataset) -> Dataset:
    """Of the rows of one file that have the same identifier and the same in every other cell, one is kept."""
    for name in (name for name in data.columns if is_named(PERSON_ID, name)):
        ids = data.column(name)
        # A column with few values numbers something other than people.
        if len(data) / 3 <= len(ids.cells.kind) < len(data):
            cells = _cells(data, data.columns).assign(**{"": ids.origin.file})
            repeated = cells.duplicated().to_numpy() & ~data.labels(name).isna()
            return keep_rows(data, np.flatnonzero(~repeated), "Duplicate of an earlier row")
    return data


def refuse_frequencies(data: Dataset) -> None:
    if any(is_named(PERSON_ID, name) for name in data.columns):
        return
    for name in (name for name in data.columns if is_named(_COUNT, name) and data.is_number(name)):
        numbers, others = data.column(name).cells.number, [other for other in data.columns if other != name]
        counts = np.nanmax(numbers, initial=0) > _HIGHEST_STAGE and not (numbers % 1 > 0).any()
        a_serial = len(numbers) == len(data) == np.nanmax(numbers, initial=0) - np.nanmin(numbers, initial=1e18) + 1
        if counts and not a_serial and others and not _cells(data, others).duplicated().any():
            raise InputError(
                f"{data.name} seems to have a row for each group, with its size in '{name}', and each row would count "
                "as one person. Export a row for each person, or rename that column if it is something else.",
                data.field("file"),
            )


def _cells(data: Dataset, names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({name: data.labels(name).codes for name in names})
