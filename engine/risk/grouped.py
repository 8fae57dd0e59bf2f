"""An incidence or prevalence table's rows: which are groups, which are totals, and how they pool into strata."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.errors import InputError
from obverse.engine.risk.stratifier import overlap, read_bands, without_subtotals
from obverse.engine.tables.ages import Band
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import is_total
from obverse.engine.wording import listed, quoted

type Mask = NDArray[np.bool_]
type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class GroupedTable:
    data: Dataset
    totals: Mask
    """Rows that repeat what other rows hold."""
    bands: dict[str, list[Band | None]]
    """Each row's band, for each banded stratifier."""
    parts: pd.DataFrame
    """Codes of what tells rows apart: the strata as the file has them, before any recoding, and pooled columns."""

    def distinct_bands(self, name: str) -> set[Band]:
        return {band for band, total in zip(self.bands[name], self.totals, strict=True) if band and not total}


def read_groups(data: Dataset, strata: Sequence[str], banded: Sequence[str], pool: Sequence[str]) -> GroupedTable:
    totals = np.zeros(len(data), bool)
    for name in [*strata, *pool]:
        labels = data.labels(name)
        here = labels.isin([label for label in labels.categories if is_total(label)])
        if name in strata and (here | labels.isna()).all():
            found = f"only totals ({quoted(labels.categories)})" if here.any() else "no values"
            raise InputError(f"{data.name}, column '{name}': it has {found}. Take it out of the strata.", "strata")
        totals |= here if name in strata or not here.all() else False
    parts = pd.DataFrame({name: data.as_written(name).labels().codes for name in [*strata, *pool]})
    bands: dict[str, list[Band | None]] = {}
    for name in banded:
        by_label = [*read_bands(data, name), None]
        bands[name] = [by_label[code] for code in data.labels(name).codes]
        if not data.is_recoded(name):
            # "5-9" and "05-09 years" are one band.
            parts[name] = pd.factorize(pd.Series([band.label if band else None for band in bands[name]]))[0]
    blank = np.any([data.labels(name).isna() for name in strata], axis=0)
    _refuse_duplicates(data, strata, parts, ~totals & ~blank & (parts[list(banded)] >= 0).all(axis=1).to_numpy())
    for name in banded:
        totals |= _subtotals(data, name, bands[name], parts, ~totals & ~blank)
    return GroupedTable(data, totals, bands, parts)


def _refuse_duplicates(data: Dataset, strata: Sequence[str], parts: pd.DataFrame, live: Mask) -> None:
    repeated = parts[live].duplicated(keep=False)
    if not repeated.any():
        return
    rows = np.flatnonzero(live & (parts == parts[live][repeated].iloc[0]).all(axis=1).to_numpy())
    group = ", ".join(str(data.labels(name)[rows[0]]) for name in strata)
    differing = [name for name in data.columns if data.labels(name)[rows].codes.std() > 0]
    # Counts and rates differ too; a column that groups rows repeats its values throughout the file.
    grouping = [name for name in differing if 2 * len(data.labels(name).categories) <= len(data)]
    advice = (
        f"They differ in {quoted(grouping, 3)}: keep one value of it, pool over it, or add it to the strata."
        if grouping
        else "Each stratum needs one row."
    )
    raise data.error(strata[0], rows, f"duplicate strata: these rows are all '{group}' ({listed(strata)}). {advice}")


def _subtotals(data: Dataset, name: str, bands: list[Band | None], parts: pd.DataFrame, live: Mask) -> Mask:
    """Judged within each group, since men and women may be banded differently."""
    subtotal = np.zeros(len(data), bool)
    rows = pd.Series([row for row in np.flatnonzero(live) if bands[row]])
    others = [parts[other].to_numpy()[rows] for other in parts if other != name] or [np.zeros(len(rows))]
    judged: dict[frozenset[Band], set[Band]] = {}
    for _, group in rows.groupby(others):
        present = frozenset(filter(None, (bands[row] for row in group)))
        if present not in judged:
            judged[present] = without_subtotals(list(present))
            for one, other in pairwise(sorted(judged[present], key=lambda band: (band.lower, band.upper))):
                if overlap(one, other):
                    clash = np.array([row for row in group if bands[row] in (one, other)])
                    problem = f"the bands {one.label} and {other.label} overlap. Keep one of them."
                    raise data.error(name, clash, problem)
        subtotal[[row for row in group if bands[row] not in judged[present]]] = True
    return subtotal


def amounts(data: Dataset, column: str, role: str) -> Floats:
    """A column of counts, rates or the like, which cannot be negative."""
    values = data.numbers(column, role)
    wrong = (values < 0) | np.isinf(values)
    if wrong.any():
        problem = f"{values[wrong][0]:g} is {'negative' if values[wrong][0] < 0 else 'infinite'}, which is impossible."
        raise data.error(column, wrong, f"{problem} If it is a code for a withheld value, leave the cell empty.", role)
    return values


def require_at_most(data: Dataset, column: str, role: str, values: Floats, limit: Floats | float, what: str) -> None:
    above = values > limit
    if above.any():
        raise data.error(column, above, what, role)


def error_from_limits(data: Dataset, value: Floats, lower: str, upper: str, per: float) -> tuple[Floats, Floats]:
    """The standard error that 95% limits imply, and the upper limit."""
    low, high = amounts(data, lower, "lower") / per, amounts(data, upper, "upper") / per
    require_at_most(data, lower, "lower", low, value, "the lower limit is above the estimate.")
    require_at_most(data, upper, "upper", value, high, "the upper limit is below the estimate.")
    return (high - low) / (2 * 1.959964), high
