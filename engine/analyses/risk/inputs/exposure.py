"""Each person's level of the exposure, by the values that the study names."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.analyses.risk.source_settings import ExposureSource
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted, suggestion
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.checking.losses import blank_in
from obverse.engine.tables.column import BLANK
from obverse.engine.tables.dataset import Dataset, Loss
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.reading import Level

EXPOSED, UNEXPOSED, UNKNOWN = 0, 1, 2
"""What a person is to one binary model."""
NOT_KNOWN, ALL = "unknown", "All"
_NOT_KNOWN = (
    r"(.* )?(unk|unknown|missing|blank|n a|na|nk|dk|refus\w*|declined|pending|equivocal|borderline|invalid|failed"
    r"|in(determinate|adequate|conclusive|sufficient)|un(tested|sure|certain|clear|specified|determined|stated"
    r"|recorded|available|satisfactory|evaluable)|(don t|do not|dont) know|prefer not|skipped|no (answer|response|data"
    r"|result|test|sample|specimen|information|record)s?|not (known|tested|done|stated|recorded|reported|available"
    r"|applicable|asked|answered|assessed|ascertained|evaluated|evaluable|performed|documented|collected|measured"
    r"|determined|specified|sure|in (universe|chart)))( .*)?|nd|nt|niu|u|"
)


def means_unknown(label: str) -> bool:
    """Whether a level says that nobody knows, rather than naming a third kind of person."""
    return is_unstated(label) or (label not in ("+", "-") and is_named(_NOT_KNOWN, label))


type Key = str | tuple[str, str]
"""A quantity's name, after that of its level where the levels are named."""


@dataclass(frozen=True)
class Exposure:
    """Its levels. Each but the last in `order` has a binary model: that level against those after it."""

    factors: tuple[tuple[str, ...], ...]
    """The levels of one exposure or of two, with the reference first."""
    named: bool
    """Otherwise they are unexposed and exposed."""
    order: tuple[int, ...] = (1, 0)

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(" + ".join(pair) for pair in itertools.product(*self.factors))

    def in_order_of(self, people: NDArray[np.int8]) -> "Exposure":
        """From the rarest, so that each model has most people and the order in the study changes no number."""
        sizes, levels = np.bincount(people[people >= 0], minlength=len(self.levels)), self.levels
        order = sorted(range(len(levels)), key=lambda level: (sizes[level], level_key(levels[level])))
        return replace(self, order=tuple(order)) if self.named else self

    def status(self, people: NDArray[np.int8], step: int) -> NDArray[np.int8]:
        """To one model. Those at an earlier level are no more part of it than those of unknown level."""
        status = np.full(len(self.order) + 1, UNKNOWN, np.int8)
        status[self.order[step]], status[list(self.order[step + 1 :])] = EXPOSED, UNEXPOSED
        return status[people]

    def sides(self, step: int) -> tuple[str, str]:
        """The two sides of a model, as adjectives."""
        own, *later = (f"'{self.levels[level]}'" if self.named else self.levels[level] for level in self.order[step:])
        return own, later[0] if len(later) == 1 else "other"

    def key(self, quantity: str, level: int) -> Key:
        if self.named:
            return self.levels[level], quantity
        if quantity in ("risk", "standardised_risk"):
            return f"{quantity}_{self.levels[level]}"
        return "exposed_share" if quantity == "share" else quantity

    def keys(self, *quantities: str) -> dict[Key, tuple[str, int]]:
        """With the quantity and level of each. Of unexposed and exposed, only risks are given for both."""
        pairs = [(quantity, level) for level in range(len(self.levels)) for quantity in quantities]
        if not self.named:
            pairs = [
                (one, level) for one in quantities for level in (1, 0) if level or self.key(one, 0) != self.key(one, 1)
            ]
        return {self.key(*pair): pair for pair in pairs}

    def overall(self, quantity: str) -> Key:
        """For what belongs to no one level."""
        return (ALL, quantity) if self.named else quantity

    def find(self, level: Level, field: str) -> int:
        keys = list(map(level_key, self.levels))
        if level_key(level) not in keys:
            raise InputError(f"The exposure has no level '{level}'. {suggestion(str(level), self.levels)}", field)
        return keys.index(level_key(level))


@dataclass(frozen=True)
class ExposureColumn:
    """One exposure in one source."""

    name: str
    groups: Mapping[str, Sequence[Level]]
    """The values that each level stands for."""
    unknown: Sequence[Level]
    named: bool
    section: str = ""

    @property
    def lists(self) -> dict[str, Sequence[Level]]:
        return {**self.groups, NOT_KNOWN: self.unknown}

    def field(self, level: str) -> str:
        return self.section + ("levels" if self.named and level != NOT_KNOWN else level)

    def listing(self, lists: Mapping[str, Sequence[Level]]) -> dict[str, Any]:
        """The source's keys that give some levels these values."""
        levels = {name: list(lists.get(name, values)) for name, values in self.groups.items()}
        return {
            self.field(name): levels if self.named and name != NOT_KNOWN else list(values)
            for name, values in lists.items()
        }

    def codes(self, data: Dataset) -> NDArray[np.int8]:
        """Each row's place among the groups, or -1."""
        role = f"{self.section}exposure"
        labels = data.labels(self.name, role)
        among = np.array([data.matches(self.name, values) for values in self.lists.values()])
        if data.is_recoded(self.name):  # a code such as 999 is not a dose, whatever band it fell in
            written = data.as_written(self.name)
            for value in (value for value in self.unknown if not data.matches(self.name, [value]).any()):
                among[:, written.find(value)[written.codes]] = (np.arange(len(among)) == len(self.groups))[:, None]
        lists = "its levels and unknown" if self.named else "exposed, unexposed and unknown"

        def levels_of(rows: NDArray[np.bool_]) -> str:
            return quoted(labels[rows].dropna().unique())

        if (twice := among.sum(axis=0) > 1).any():
            raise data.error(self.name, twice, f"{levels_of(twice)} is listed under more than one of {lists}.", role)
        unstated = labels.isna() | labels.isin([label for label in labels.categories if is_unstated(label)])
        if (unassigned := ~(among.any(axis=0) | unstated)).any():
            advice = (
                "List each value under a level, or as" if self.named else "List each level as exposed, unexposed or"
            )
            raise data.error(self.name, unassigned, f"{levels_of(unassigned)} is not assigned. {advice} unknown.", role)
        known = among[:-1].any(axis=0)
        if empty := [name for name, own in zip(self.groups, among, strict=False) if not own.any()]:
            holds = f"has only one level in use ({levels_of(known)})" if known.any() else "has no known exposure"
            problem = (
                f"nobody has the level {quoted(empty, last='or')}. Each source needs every level; gather a rare one "
                "with another."
                if self.named
                else f"the exposure {holds}, so nobody is {empty[-1]}. Both exposed and unexposed people are needed."
            )
            raise InputError(f"{data.name}, column '{self.name}': {problem}", data.field(role))
        return np.where(known, among.argmax(axis=0), -1).astype(np.int8)


def exposure_columns(source: ExposureSource) -> list[ExposureColumn]:
    groups = source.levels or {"unexposed": source.unexposed, "exposed": source.exposed}
    columns = [ExposureColumn(source.exposure, groups, source.unknown, bool(source.levels))] if source.exposure else []
    if second := source.second:
        columns.append(ExposureColumn(second.exposure, second.levels, second.unknown, True, "second."))
    return columns


def exposure_of(settings: RiskStudy) -> Exposure:
    """The cases name the levels, and the prevalence must have the same."""
    cases, survey = exposure_columns(settings.cases), exposure_columns(settings.prevalence)
    if cases[0].named and not survey:
        problem = "With several levels, the prevalence needs records, or a table with a row for each group and level."
        raise InputError(f"{problem} Name its 'exposure' column, its 'levels' and any 'count'.", "prevalence.exposure")
    if survey and len(survey) != len(cases):
        key = "prevalence" if len(survey) < len(cases) else "cases"
        raise InputError(
            f"A second exposure must be in both sources, but the {key} name none.", f"{key}.second.exposure"
        )
    for ours, theirs in zip(cases, survey, strict=False):
        if ours.named != theirs.named or set(map(level_key, ours.groups)) != set(map(level_key, theirs.groups)):
            raise InputError(
                f"The cases have the levels {quoted(ours.groups, 8)}, but the prevalence has "
                f"{quoted(theirs.groups, 8)}. Both need the same levels, under the same names.",
                f"prevalence.{theirs.field('exposed')}",
            )
    return Exposure(tuple(tuple(own.groups) for own in cases), cases[0].named)


def exposure_levels(data: Dataset, source: ExposureSource, exposure: Exposure) -> NDArray[np.int8]:
    """Each person's place among the exposure's levels, or -1 where either exposure is not known."""
    level, known = np.zeros(len(data), np.int8), np.ones(len(data), bool)
    for column, names in zip(exposure_columns(source), exposure.factors, strict=True):
        codes, keys = column.codes(data), list(map(level_key, names))
        place = np.array([keys.index(level_key(name)) for name in column.groups], np.int8)
        level, known = level * len(names) + place[codes], known & (codes >= 0)
    if (sizes := np.bincount(level[known], minlength=len(exposure.levels))).min() == 0:
        problem = (
            f"Nobody in {data.name} is '{exposure.levels[sizes.argmin()]}'. Each source needs every pair of levels"
        )
        raise InputError(f"{problem}; gather a rare level with another.", data.field("second.levels"))
    return np.where(known, level, -1).astype(np.int8)


def is_known(data: Dataset, source: ExposureSource) -> NDArray[np.bool_]:
    return np.asarray(np.all([column.codes(data) >= 0 for column in exposure_columns(source)], axis=0))


def blank_exposures(data: Dataset, column: ExposureColumn) -> list[Loss]:
    """A survey often skips a question for those to whom it does not apply, so a blank need not mean unknown."""
    loss = blank_in(data, column.name, f"{column.section}exposure", fate="taken to be of unknown exposure")
    if any(level_key(value) == BLANK for values in column.lists.values() for value in values):
        return [replace(loss, answered=True)] if BLANK in map(level_key, column.unknown) else []
    *remedies, acceptance = (
        data.answer(f"Blank means {name}", column.listing({name: [*values, BLANK]}), assumed_before=name == NOT_KNOWN)
        for name, values in column.lists.items()
    )
    return [replace(loss, remedies=remedies, acceptance=acceptance)]
