"""Tables of the same columns, one under another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.results.result import Column, Table


def stacked_tables(tables: Sequence[Table], label: Column, names: Sequence[str], place: int = 0) -> Table:
    """The `label` column, which stands at `place`, gives each table's rows its name."""
    frame = pd.concat([table.frame for table in tables], ignore_index=True)
    for name in tables[0].frame.select_dtypes("category"):
        frame[name] = pd.api.types.union_categoricals([table.frame[name].astype("category") for table in tables])
    codes = np.repeat(np.arange(len(tables)), [len(table.frame) for table in tables])
    frame.insert(place, label.name, pd.Series(pd.Categorical.from_codes(codes, pd.Index(names))))
    columns = list(map(Column.stack, zip(*(table.columns for table in tables), strict=True)))
    return replace(tables[0], frame=frame, columns=(*columns[:place], label, *columns[place:]))
