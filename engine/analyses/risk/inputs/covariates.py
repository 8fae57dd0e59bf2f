"""The cases' covariates as BART sees them: numbers in up to 101 bins, categories as indicators."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.analyses.risk.stratification.stratifier import MISSING, is_banded, middle, read_bands
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import figure, suggestion
from obverse.engine.tables.ages import band_of, is_unstated
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.reading import Level

MOST_CUTS = 100
MOST_LEVELS = 500
MOST_COVARIATES = 200
HEAVIEST = 10
"""However many levels a category has, the trees split on it no more readily than on this many columns."""
_CODES = (
    r"(.* )?(histolog\w*|morpholog\w*|icd ?o? ?\d*|primary site|fips|zip ?code|postcode|county|registry)( type| code|"
    r" id| icd.*)?"
)
"""Their numbers only name things."""
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class NotAmongCases(InputError):
    """Its message quotes the cases' own values, so a result holds only `brief`."""

    def __init__(self, brief: str, detail: str, field: str) -> None:
        super().__init__(brief + detail, field)
        self.brief = f"{brief}."


@dataclass(frozen=True)
class Covariate:
    """A case's code is the position of its level, or its number's bin; -1 is a missing number."""

    name: str
    levels: tuple[str, ...] = ()
    """Empty for a number."""
    cut_points: tuple[float, ...] = ()
    """A number up to and including the i-th cut point is in bin i or below."""
    span: tuple[float, float] = (0, 0)
    """The lowest and highest number that the cases can have."""
    typical: int = 0
    """The commonest level, or the median's bin."""
    has_missing: bool = False
    bands: tuple[str, ...] = ()
    """Each bin's name, where the cases give the number in bands."""
    ordered: bool = False
    """Its levels are cut like a number's bins."""

    @property
    def cuts(self) -> list[int]:
        """The number of cut points in each of its columns."""
        if self.levels:
            return [1] * len(self.levels) if len(self.levels) > 2 and not self.ordered else [len(self.levels) - 1]
        return [len(self.cut_points), 1] if self.has_missing else [len(self.cut_points)]

    def columns(self, codes: Codes) -> NDArray[np.uint8]:
        if len(self.levels) > 2 and not self.ordered:
            return np.eye(len(self.levels), dtype=np.uint8)[codes]
        values = np.where(codes < 0, self.typical, codes)
        return np.column_stack([values, codes < 0] if self.has_missing else [values]).astype(np.uint8)

    def bin(self, values: Floats | float) -> Codes:
        return np.where(np.isnan(values), -1, np.searchsorted(self.cut_points, values)).astype(np.int64)

    def find(self, level: Level) -> int | None:
        keys = [level_key(known) for known in self.levels]
        return keys.index(level_key(level)) if level_key(level) in keys else None

    def code(self, value: Level, field: str) -> int:
        """The code of a value that the user asks about. The cases must be able to speak to it."""
        if self.levels:
            found = self.find(value)
            if found is None:
                raise NotAmongCases(
                    f"No case has {self.name} '{value}'", f". {suggestion(str(value), self.levels)}", field
                )
            return found
        number = as_number(value)
        if number is None or not self.span[0] <= number <= self.span[1]:
            low, high = (figure(limit).rstrip("0").rstrip(".") if limit % 1 else f"{limit:g}" for limit in self.span)
            problem = "is not a number" if number is None else "is outside the data"
            raise NotAmongCases(f"{self.name} '{value}' {problem}", f": the cases run from {low} to {high}.", field)
        return int(self.bin(number))


def as_number(value: Level) -> float | None:
    """A number, or the middle of a band."""
    try:
        return float(value)
    except ValueError:
        band = band_of(str(value))
        return None if band is None else middle(band)


@dataclass(frozen=True)
class CovariateTable:
    covariates: tuple[Covariate, ...]
    """By name, with levels in alphabetical order, so that the order of a file's columns and rows cannot matter."""
    patterns: Codes
    """The distinct combinations of codes, by covariate."""
    pattern: Codes
    """Each case's combination."""
    numbers: Mapping[str, Floats]
    """Each case's value of each numeric covariate."""

    @property
    def cuts(self) -> Codes:
        return np.array([cuts for covariate in self.covariates for cuts in covariate.cuts], np.int64)

    @property
    def weights(self) -> Codes | None:
        """Without them, the indicators of 200 counties would crowd out age and sex."""
        sizes = np.array([len(covariate.cuts) for covariate in self.covariates])
        if sizes.max() <= HEAVIEST:
            return None
        return np.repeat(np.round(MOST_LEVELS * np.minimum(HEAVIEST / sizes, 1)).astype(np.int64), sizes)

    def index(self, name: str, field: str = "") -> int:
        names = [covariate.name for covariate in self.covariates]
        keys = list(map(level_key, names))
        if level_key(name) not in keys:
            raise InputError(f"'{name}' is not a covariate. {suggestion(name, names)}", field)
        return keys.index(level_key(name))

    def bins(self, codes: Codes) -> NDArray[np.uint8]:
        return np.hstack([covariate.columns(codes[:, index]) for index, covariate in enumerate(self.covariates)])


def read_covariates(
    data: Dataset,
    names: Sequence[str],
    strata: Sequence[str],
    banded: Sequence[str],
    edges: Mapping[str, Sequence[float]],
    periods: Sequence[str],
) -> CovariateTable:
    """`edges` are where a number's strata begin and end, so that no bin lies across two. `periods` are in order."""
    distinct = {level_key(name): name for name in [*names, *strata]}
    if len(distinct) > MOST_COVARIATES:
        raise InputError(f"There are {len(distinct)} covariates; the limit is {MOST_COVARIATES}.", "cases.covariates")
    covariates, codes, numbers = [], [], {}
    for _, name in sorted(distinct.items()):
        data.find(name, "covariates")
        if name in banded or (name not in strata and _is_amount(data, name)):
            covariate, numbers[name] = _numeric(data, name, edges.get(name, ()))
            own = covariate.bin(numbers[name])
            covariate = replace(covariate, bands=_band_names(data, name, covariate))
        else:
            covariate, own = _categorical(data, name)
            covariate = replace(covariate, ordered=name in periods and len(covariate.levels) <= MOST_CUTS)
        covariates.append(covariate)
        codes.append(own)
    patterns, pattern = distinct_rows(codes)
    return CovariateTable(tuple(covariates), patterns, pattern, numbers)


def distinct_rows(columns: Sequence[Codes]) -> tuple[Codes, Codes]:
    """The distinct rows of columns of codes (-1 or more), in order, and each row's position among them."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if key.max(initial=0) > 2**40:
            key = pd.factorize(key, sort=True)[0]
        key = key * (int(column.max(initial=0)) + 2) + column + 1
    position, distinct = pd.factorize(key, sort=True)
    example = np.empty(len(distinct), np.int64)
    example[position] = np.arange(len(key))
    return np.column_stack([column[example] for column in columns]).astype(np.int64), position.astype(np.int64)


def systematic_sample(weight: Floats, most: int) -> tuple[Codes, Floats]:
    """All the rows if they are few, and else an evenly spaced sample by weight; with weights that sum to 1."""
    if len(weight) <= most:
        return np.arange(len(weight)), weight / weight.sum()
    drawn = np.searchsorted(np.cumsum(weight), (np.arange(most) + 0.5) / most * weight.sum())
    rows, times = np.unique(drawn, return_counts=True)
    return rows.astype(np.int64), times / most


def _is_amount(data: Dataset, name: str) -> bool:
    if is_named(_CODES, name):
        return False
    if data.is_number(name):
        return True
    labels = data.labels(name)
    stated = [label for label in labels.categories if not is_unstated(label)]
    # A column of codes that the study types as text stays a category; only "Unknown" among numbers is forgiven.
    numbers_with_gaps = 0 < len(stated) < len(labels.categories) and all(map(_NUMBER.fullmatch, stated))
    return numbers_with_gaps or (is_banded(name, [labels]) and all(map(band_of, stated)))


def _numeric(data: Dataset, name: str, edges: Sequence[float]) -> tuple[Covariate, Floats]:
    if data.is_number(name):
        values = data.numbers(name, "covariates")
        ends = values[np.isfinite(values)]
    else:
        labels = data.labels(name)
        by_label = [None if is_unstated(label) else as_number(label) for label in labels.categories]
        values = np.array([*by_label, None], float)[labels.codes]
        bands = filter(None, read_bands(data, name)) if is_banded(name, [labels]) else ()
        reach = [end for band in bands for end in (band.lower, band.upper - 1) if np.isfinite(end)]
        ends = np.concatenate([values[np.isfinite(values)], reach])
    known = values[np.isfinite(values)]
    if len(known) == 0:
        raise InputError(f"{data.name}, column '{name}': it is empty, so it cannot be a covariate.", "cases.covariates")
    distinct = np.sort(pd.unique(known))
    between = (distinct[:-1] + distinct[1:]) / 2
    if len(between) > MOST_CUTS:
        quantiles = np.quantile(known, np.arange(1, MOST_CUTS + 1) / (MOST_CUTS + 1), method="lower")
        cuts = np.append(np.searchsorted(distinct, quantiles), np.searchsorted(distinct, edges) - 1)
        between = between[np.unique(cuts.clip(0, len(between) - 1))]
    typical = int(np.searchsorted(between, np.median(known)))
    span = (float(ends.min()), float(ends.max()))
    covariate = Covariate(name, (), tuple(between.tolist()), span, typical, len(known) < len(values))
    return covariate, np.where(np.isfinite(values), values, np.nan)


def _band_names(data: Dataset, name: str, covariate: Covariate) -> tuple[str, ...]:
    labels: list[str] = [] if data.is_number(name) else list(data.labels(name).categories)
    bands = sorted({band for band in map(band_of, labels) if band}, key=middle)
    wide = sum(band.upper - band.lower > 1 for band in bands)
    one_each = len(bands) == len(covariate.cut_points) + 1
    return tuple(band.label for band in bands) if one_each and 2 * wide >= len(bands) else ()


def _categorical(data: Dataset, name: str) -> tuple[Covariate, Codes]:
    labels = data.labels(name).remove_unused_categories()
    count = len(labels.categories)
    if count > MOST_LEVELS or (count > 20 and count > 0.9 * len(data)):
        raise InputError(
            f"{data.name}, column '{name}': it has {count:,} different values, too many for a category "
            f"(at most {MOST_LEVELS}, and not one for each case). Recode it, or leave it out if it is an identifier.",
            "cases.covariates",
        )
    levels = sorted(labels.categories, key=level_key)
    if labels.isna().any():
        levels.append(MISSING)
    codes = np.append(pd.Index(levels).get_indexer(labels.categories), len(levels) - 1)[labels.codes].astype(np.int64)
    return Covariate(name, tuple(levels), typical=int(np.bincount(codes).argmax())), codes
