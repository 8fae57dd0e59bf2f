"""An incidence or prevalence table's rows: which are groups, which are totals, and how they pool into strata."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.analyses.risk.stratification.stratifier import overlap, read_bands, without_subtotals
from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.wording import listed, quoted
from obverse.engine.tables.ages import Band, band_of, calendar_span, is_unstated
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import is_total


@dataclass(frozen=True)
class GroupedTable:
    data: Dataset
    totals: Mask
    """Rows that repeat what other rows hold."""
    bands: dict[str, list[Band | None]]
    """Each row's band, for each banded stratifier."""
    spans: dict[str, list[Band | None]]
    """The ages or years that each row really covers: before any cutting into wider bands, and in pooled columns."""
    parts: pd.DataFrame
    """Codes of what tells rows apart: the strata as the file has them, before any recoding, and pooled columns."""
    pooled: tuple[str, ...]

    def distinct_bands(self, name: str) -> set[Band]:
        return {band for band, total in zip(self.bands[name], self.totals, strict=True) if band and not total}


def read_groups(data: Dataset, strata: Sequence[str], banded: Sequence[str], pool: Sequence[str]) -> GroupedTable:
    taken = {data.find(name) for name in strata}
    pool = [name for name in dict.fromkeys(data.find(name, "pool") for name in pool) if name not in taken]
    # CDC WONDER marks its total rows only here.
    totals = data.matches("Notes", ["Total"]) if data.has("Notes") else np.zeros(len(data), bool)
    totals &= not totals.all()
    for name in [*strata, *pool]:
        labels = data.labels(name)
        here = labels.isin([label for label in labels.categories if is_total(label)])
        if name in strata and (here | labels.isna()).all():
            found = f"only totals ({quoted(labels.categories)})" if here.any() else "no values"
            raise InputError(f"{data.name}, column '{name}': it has {found}. Take it out of the strata.", "strata")
        if name in strata or not here.all():
            totals |= here
    parts = pd.DataFrame({name: data.as_written(name).labels().codes for name in [*strata, *pool]})
    bands = {name: _by_row(read_bands(data, name), data.labels(name)) for name in banded}
    spans = {name: _written_bands(data, name, bands[name]) for name in banded}
    for name in banded:
        if spans[name] is not bands[name] or not data.is_recoded(name):
            # "5-9" and "05-09 years" are one band.
            parts[name] = pd.factorize(pd.Series([band.label if band else None for band in spans[name]]))[0]
    spans |= {name: own for name in pool if (own := _pooled_spans(data.as_written(name).labels()))}
    live = ~totals & ~np.any([data.labels(name).isna() for name in strata], axis=0)
    live &= np.all([[band is not None for band in own] for own in bands.values()], axis=0)
    _refuse_duplicates(data, strata, parts, live)
    for name in spans:
        totals |= _subtotals(data, name, spans[name], parts, live & ~totals)
    return GroupedTable(data, totals, bands, spans, parts, tuple(pool))


def _by_row(by_label: list[Band | None], labels: pd.Categorical) -> list[Band | None]:
    padded = [*by_label, None]
    return [padded[code] for code in labels.codes]


def _written_bands(data: Dataset, name: str, bands: list[Band | None]) -> list[Band | None]:
    """The file's own bands, if those of the study gather them. Codes that were recoded to bands are no ages."""
    labels = data.as_written(name).labels()
    written = _by_row([band_of(label) for label in labels.categories], labels)
    pairs = set(zip(written, bands, strict=True))
    gathered = all(own and band.lower <= own.lower and own.upper <= band.upper for own, band in pairs if band)
    return written if gathered and data.is_recoded(name) else bands


def _pooled_spans(labels: pd.Categorical) -> list[Band | None] | None:
    """Where a pooled column holds ranges of years or ages, some of which may hold others."""
    spans = [calendar_span(label) or band_of(label) for label in labels.categories]
    ranged = any(span and 1 < span.upper - span.lower < math.inf for span in spans)
    read = all(
        span or is_total(label) or is_unstated(label) for span, label in zip(spans, labels.categories, strict=True)
    )
    return _by_row(spans, labels) if ranged and read else None


def _refuse_duplicates(data: Dataset, strata: Sequence[str], parts: pd.DataFrame, live: Mask) -> None:
    repeated = parts[live].duplicated(keep=False)
    if not repeated.any():
        return
    rows = np.flatnonzero(live & (parts == parts[live][repeated].iloc[0]).all(axis=1).to_numpy())
    group = ", ".join(str(data.labels(name)[rows[0]]) for name in strata)
    differing = [name for name in data.columns if data.labels(name)[rows].codes.std() > 0]
    # Counts and rates differ too; a column that groups rows repeats its values throughout the file.
    grouping = [name for name in differing if _groups_rows(data, name, rows)]
    advice = (
        f"They differ in {quoted(grouping, 3)}: keep one value of it, pool over it, or add it to the strata."
        if grouping
        else "Each stratum needs one row."
    )
    problem = f"duplicate strata: these rows are all '{group}' ({listed(strata)}). {advice}"
    error = data.error(strata[0], rows, problem, "pool" if grouping else "")
    raise InputError(error.message, error.field, grouping)


def _groups_rows(data: Dataset, name: str, rows: NDArray[np.intp]) -> bool:
    """Its levels recur about equally often, which small counts do not. A column of codes only repeats its labels."""
    labels = data.labels(name)
    uses = np.bincount(labels.codes + 1)[1:]
    coded = name.casefold().endswith(" code") and data.has(name[: -len(" code")])
    recurs = 2 * len(uses) <= len(data) and np.median(uses) > 1
    return bool(recurs and not coded and not data.withheld(name)[rows].any())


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
                    raise data.error(name, clash, problem, "keep")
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


def require_plausible(data: Dataset, column: str, role: str, rate: Floats, remedies: Sequence[Answer] = ()) -> None:
    """A yearly rate can pass 1 in a tiny cell, but not in most of a table."""
    if 2 * np.count_nonzero(rate > 1) > np.count_nonzero(rate > 0):
        advice = "Check what the rate is per." if role == "rate" else "Check the columns' roles, and their units."
        problem = f"this gives more than one event for each person in each year. {advice}"
        raise data.error(column, rate > 1, problem, role, remedies)
