"""The candidate causes: exposures, and the levels of what survivors brought with them, such as their first cancer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.persons import People
from obverse.engine.analyses.late_effects.inputs.rows import YEAR, RowFlow
from obverse.engine.analyses.late_effects.settings import Persons
from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.errors import InputError
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key

if TYPE_CHECKING:
    from obverse.engine.analyses.late_effects.inputs.doses import Doses

FIRST_CANCER = "first cancer"
MOST_LEVELS, MOST_NUMBERS, BANDS, THIRDS = 500, 10, 4, 3
INDEX_BAND = 5
"""In years, of the age and the period at the index date."""


@dataclass(frozen=True)
class Members:
    """Some people, in ascending order, and the day after which each of them counts."""

    who: Ints
    since: Floats
    """Minus infinity for those who count from entry."""

    @classmethod
    def throughout(cls, who: Ints) -> "Members":
        return cls(who, np.full(len(who), -np.inf))

    def since_of(self, people: Ints) -> Floats:
        """Infinite for those who never count."""
        place = np.searchsorted(self.who, people)
        return np.where(np.append(self.who, -1)[place] == people, np.append(self.since, np.inf)[place], np.inf)


@dataclass(frozen=True)
class Factor:
    """Something fixed at the index date, which may both decide treatment and raise a rate."""

    name: str
    level: Ints
    """Each survivor's, from 0. Those for whom it is unknown share the last."""
    labels: tuple[str, ...] = ()
    """Of its known levels, if they are candidate causes."""
    finer: Ints | None = None
    """For a number, narrower bands within its levels."""

    @property
    def stratum(self) -> Ints:
        return self.level if self.finer is None else self.finer

    @property
    def members(self) -> list[Members]:
        order = np.argsort(self.level, kind="stable")
        return [Members.throughout(own) for own in np.split(order, np.cumsum(np.bincount(self.level))[:-1])]


@dataclass(frozen=True)
class Exposed:
    names: tuple[str, ...]
    """The exposures in alphabetical order, and then the factors' levels."""
    members: tuple[Members, ...]
    row_flow: RowFlow
    unsure: Ints
    """The survivors who may or may not have had some exposure."""
    doses: "Mapping[int, Doses]"
    factors: tuple[Factor, ...] = ()
    factor_of: Mapping[int, int] = field(default_factory=dict)
    """For each cause that is a level."""

    @property
    def exposures(self) -> int:
        return len(self.names) - len(self.factor_of)

    def who(self, cause: int) -> Ints:
        return self.members[cause].who

    def kind(self, cause: int) -> str:
        if cause not in self.factor_of:
            return "exposure"
        return FIRST_CANCER if self.factors[self.factor_of[cause]].name == FIRST_CANCER else "covariate"

    def with_factors(self, factors: list[Factor]) -> "Exposed":
        """A level that the exposures already list, under any name, is not added again."""
        names, members, factor_of = list(self.names), list(self.members), {}
        listed = {own.who.tobytes(): place for place, own in enumerate(members) if np.isinf(own.since).all()}
        for place, factor in enumerate(factors):
            for label, own in zip(factor.labels, factor.members, strict=False):
                same = listed.get(own.who.tobytes())
                if same is not None and level_key(label.rpartition(": ")[2]) in level_key(names[same]):
                    factor_of[same] = place
                elif len(own.who) < len(factor.level):
                    factor_of[len(names)] = place
                    names.append(f"{label} ({factor.name})" if label in self.names else label)
                    members.append(own)
        return replace(self, names=tuple(names), members=tuple(members), factors=tuple(factors), factor_of=factor_of)


def read_factors(data: Dataset, source: Persons, people: People) -> list[Factor]:
    """The first cancer and the covariates; then the period and the age at the index date, which are no candidates."""
    own = slice(people.survivors)
    stated = {FIRST_CANCER: people.primary[own]}
    for name in dict.fromkeys(data.find(name, "covariates") for name in source.covariates):
        stated[name] = _levels(data, name, people.rows[own])
        stated[name] = stated[name].rename_categories({one: f"{name}: {one}" for one in stated[name].categories})
    factors = []
    for name, labels in stated.items():
        labels = labels.remove_unused_categories()
        if len(labels.categories) > MOST_LEVELS:
            problem = f"The {name} has {len(labels.categories):,} levels, and the limit is {MOST_LEVELS}. Recode it."
            raise InputError(problem, "persons.primary" if name == FIRST_CANCER else "persons.covariates")
        if len(labels.categories):
            level = np.where(labels.codes < 0, len(labels.categories), labels.codes).astype(np.int64)
            finer = None
            if name != FIRST_CANCER and _is_continuous(data, name, people.rows[own]):
                rank = pd.Series(data.numbers(name)[people.rows[own]]).groupby(level).rank(pct=True).fillna(1)
                finer = level * THIRDS + np.ceil(THIRDS * rank.to_numpy()).astype(np.int64) - 1
            factors.append(Factor(name, level, tuple(labels.categories), finer))
    for name, days in (("period of diagnosis", people.index), ("age at diagnosis", people.index - people.birth)):
        factors.append(Factor(name, np.unique(days[own] // (INDEX_BAND * YEAR), return_inverse=True)[1]))
    return factors


def _is_continuous(data: Dataset, name: str, rows: Ints) -> bool:
    return data.is_number(name) and len(data.labels(name)[rows].remove_unused_categories().categories) > MOST_NUMBERS


def _levels(data: Dataset, name: str, rows: Ints) -> pd.Categorical:
    labels = data.labels(name)[rows].remove_unused_categories()
    if _is_continuous(data, name, rows):
        numbers = data.numbers(name, "covariates")[rows]
        cuts = round_quantiles(numbers[~np.isnan(numbers)], BANDS)
        bands: list[object] = [*band_names(cuts)]
        band = np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers, "right"))
        return pd.Categorical.from_codes(band, pd.Index(bands))
    return labels.set_categories(sorted((one for one in labels.categories if not is_unstated(one)), key=level_key))


def round_quantiles(values: Floats, bands: int) -> list[float]:
    """Where the higher bands start, rounded to about a fifth of the values' spread, so that none is a person's."""
    low, *inner, high = np.quantile(values, [0.05, *np.arange(1, bands) / bands, 0.95])
    digits = -round(float(np.log10(((inner[-1] - inner[0]) or (high - low) or 1) / 5)) - 0.25)
    return sorted({cut for one in inner if values.min() < (cut := round(float(one), digits)) <= values.max()})


def band_names(cuts: list[float]) -> list[str]:
    if not cuts:
        return ["any"]
    return [
        f"under {cuts[0]:g}",
        *(f"{low:g} to under {high:g}" for low, high in pairwise(cuts)),
        f"{cuts[-1]:g} or more",
    ]
