"""One column that the sources share, such as age or sex: the levels to report, and where each row falls."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import OLDEST, UNKNOWN_AGES, Band, band_of, is_age, is_unstated, looks_like_date
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import is_total, level_key

MISSING = "(missing)"


def middle(band: Band) -> float:
    """The value that stands for a band: its middle, a single year itself, or an open band's lower end."""
    return band.lower if math.isinf(band.upper) or band.upper - band.lower == 1 else (band.lower + band.upper) / 2


def years_in(band: Band) -> float:
    """An open band of ages ends at the oldest age. A range of calendar years lies beyond that."""
    return (
        band.upper - band.lower
        if OLDEST < band.lower < band.upper < math.inf
        else max(min(band.upper, OLDEST) - band.lower, 0)
    )


def is_banded(name: str, columns: Iterable[pd.Categorical]) -> bool:
    """Whether a column holds ranges of a number. Bare numbers, such as stage 1 to 4, are names unless they are ages."""
    stated = [label for column in columns for label in column.categories if not (is_total(label) or is_unstated(label))]
    bands = [band for band in map(band_of, stated) if band is not None]
    if is_age(name):
        return 2 * len(bands) > len(stated) or any(map(looks_like_date, stated))
    # N0, N1, N2 and 1+, 2+, 3+ are grades, though each could be read as an open band.
    return len(bands) == len(stated) and any(1 < band.upper - band.lower < math.inf for band in bands)


def read_bands(data: Dataset, name: str) -> list[Band | None]:
    """The band of each of a column's labels; None for totals and for unknown ages."""
    labels = data.labels(name)
    bands = [None if is_total(label) else band_of(label) for label in labels.categories]
    unread = [
        label
        for label, band in zip(labels.categories, bands, strict=True)
        if band is None and not (is_total(label) or is_unstated(label))
    ]
    if unread:
        advice = (
            "A spreadsheet seems to have turned the range into a date. Retype it as text, or recode it."
            if any(map(looks_like_date, unread))
            else "Write it like 55-64, 85+ or 60, or recode it."
        )
        raise data.error(name, labels.isin(unread), f"{quoted(unread)} is not an age or a range. {advice}")
    return bands


@dataclass(frozen=True)
class Stratifier:
    name: str
    levels: tuple[str, ...]
    """Named as the incidence table names them."""
    bands: tuple[Band, ...] | None = None
    """The range of each level, in order, where the column is banded."""

    def place(self, data: Dataset) -> pd.Categorical:
        """Each row's level. The reported levels come first; then those that match none of them."""
        labels = data.labels(self.name)
        if self.bands is None:
            known = {level_key(level): level for level in self.levels}
            placed = [known.get(level_key(label), label) for label in labels.categories]
            others = sorted(set(placed) - set(self.levels))
        else:
            bands = read_bands(data, self.name)
            self._refuse_impossible_ages(data, bands)
            placed = [self._holding(band) for band in bands]
            lowest = {level: band.lower if band else math.inf for level, band in zip(placed, bands, strict=True)}
            others = sorted(set(placed) - set(self.levels), key=lambda level: (lowest[level], level))
        levels = pd.Index(dict.fromkeys([*self.levels, *others, MISSING]).keys())
        codes: NDArray[np.intp] = levels.get_indexer(pd.Index([*placed, MISSING]))[labels.codes]
        return pd.Categorical.from_codes(codes, categories=levels)

    def _refuse_impossible_ages(self, data: Dataset, bands: Sequence[Band | None]) -> None:
        """They would otherwise join an open band of the oldest."""
        assert self.bands is not None
        labels = data.labels(self.name)
        ages = {label: band.lower for label, band in zip(labels.categories, bands, strict=True) if band}
        beyond = [label for label, age in ages.items() if age > OLDEST]
        coded = all(ages[label] in UNKNOWN_AGES for label in beyond)
        if beyond and (coded or is_age(self.name)) and self.bands[-1].lower <= OLDEST:
            problem = f"nobody is aged {quoted(beyond, last='or')}. If it is a code, recode it as Unknown."
            raise data.error(self.name, labels.isin(beyond), problem)

    def _holding(self, band: Band | None) -> str:
        """The level that holds a band, or else a name for the gap in which it lies."""
        assert self.bands is not None
        if band is None:
            return MISSING
        for level, own in zip(self.levels, self.bands, strict=True):
            if own.lower <= band.lower and band.upper <= own.upper:
                return level
            if overlap(own, band):
                return band.label
        lower = max((own.upper for own in self.bands if own.upper <= band.lower), default=0)
        return Band(lower, min((own.lower for own in self.bands if own.lower >= band.upper), default=math.inf)).label


def overlap(one: Band, other: Band) -> bool:
    return one.lower < other.upper and other.lower < one.upper


def common_bands(incidence: Iterable[Band], others: Iterable[Band]) -> tuple[Band, ...]:
    """The incidence bands, merged wherever a band of any source straddles their boundary."""
    own = sorted(set(incidence), key=lambda band: (band.lower, band.upper))
    every = np.array([(band.lower, band.upper) for band in {*own, *others}])
    merged: list[Band] = []
    for band in own:
        if merged and np.any((every[:, 0] < merged[-1].upper) & (every[:, 1] > band.lower)):
            merged[-1] = Band(merged[-1].lower, max(merged[-1].upper, band.upper))
        else:
            merged.append(band)
    return tuple(merged)


def without_subtotals(bands: Sequence[Band]) -> set[Band]:
    """Leave out each band that finer ones fill, such as 65+ beside 65-74 and 75+."""
    kept: set[Band] = set()
    for band in sorted(set(bands), key=years_in):
        inside = [finer for finer in kept if band.lower <= finer.lower and finer.upper <= band.upper]
        if not inside or sum(map(years_in, inside)) < years_in(band):
            kept.add(band)
    return kept
