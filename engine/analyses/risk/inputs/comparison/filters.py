"""People whom filters leave out of two sources, but not out of the third."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from obverse.engine.analyses.risk.inputs.exposure import means_unknown
from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.tables.ages import is_age
from obverse.engine.tables.dataset import Dataset, Remark
from obverse.engine.tables.guessing.answers import answer
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.guessing.spellings import look_alikes
from obverse.engine.tables.levels import is_total, level_key
from obverse.engine.tables.settings import Source

FILTERS = ("keep", "drop", "ranges")
_OF_PEOPLE = (
    r"(.* )?(sex|gender|race|ethnic\w*|origin|marital|educat\w*|income|insur\w*|smok\w*|alcohol|bmi|hiv|veteran"
    r"|urban|rural\w*|region|state|county|province|occupation)( .*)?"
)
"""Any other column that cases and incidence share may define the disease, which a survey has no need to."""
_MOST_COMPARED = 200


def before_filters(data: Dataset) -> Dataset:
    return data.unfiltered[0] if data.unfiltered else data


def filters_on(data: Dataset, source: Source, name: str) -> dict[str, str]:
    """Each step that filters a column, with the study's spelling of that column."""
    heading = data.column(name).heading
    return {
        step: stated for step in FILTERS for stated in getattr(source, step) if data.column(stated).heading == heading
    }


def refiltered(data: Dataset, source: Source, name: str, filters: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that put `filters`, given by step, in the place of those on a column."""
    present, changes = filters_on(data, source, name), {}
    for step in FILTERS:
        if step in present or step in filters:
            others = {column: own for column, own in (source.stated(step) or {}).items() if column != present.get(step)}
            changes[step] = others | ({name: filters[step]} if step in filters else {})
    return changes


@dataclass(frozen=True)
class _Filtered:
    """A column of which a source has only some levels left."""

    data: Dataset
    source: Source
    name: str
    kept: frozenset[str]
    lost: frozenset[str]

    def column_in(self, other: Dataset) -> str | None:
        names = {level_key(self.name), level_key(self.data.column(self.name).heading)}
        alike = (name for name, column in other.by_name.items() if {level_key(name), level_key(column.heading)} & names)
        return next(alike, None)

    def is_like(self, other: "_Filtered") -> bool:
        """By its name, or by losing the same levels, where these are more telling than codes or yes and no."""
        worded = all(re.search(r"[^\W\d]", level) and answer(level) is None for level in self.lost)
        return self.column_in(other.data) == other.name or (worded and self.lost == other.lost)


def compare_filters(
    settings: RiskStudy, tables: dict[str, Dataset], apart_from: Mapping[str, list[str]]
) -> list[Remark]:
    """`apart_from` names, for each source, the columns that other comparisons look at."""
    filtered = {key: _filtered(settings, data, apart_from[key]) for key, data in tables.items()}
    remarks = []
    for first, second in combinations(tables, 2):
        (last,) = tables.keys() - {first, second}
        for one in filtered[first]:
            for other in filter(one.is_like, filtered[second]):
                if _holds_the_rest(tables[last], filtered[last], one, other):
                    remarks.append(_ask(one, other, tables[last], getattr(settings, last)))
    return remarks


def _filtered(settings: RiskStudy, data: Dataset, apart_from: list[str]) -> list[_Filtered]:
    source, found = getattr(settings, data.key), []
    # The strata are those that all sources share, so a filter on a stratifier applies to all three.
    skipped = {data.column(name).heading for name in (*settings.strata, *apart_from)}
    by_age = any(map(is_age, settings.strata))
    for name in dict.fromkeys(data.find(name) for step in FILTERS for name in getattr(source, step)):
        if data.column(name).heading in skipped or (by_age and is_age(name)):
            continue
        kept = _levels(data, name)
        lost = {level for level in _levels(before_filters(data), name) - kept if not means_unknown(level)}
        if not any(map(is_total, kept)) and (lost := {level for level in lost if not is_total(level)}):
            found.append(_Filtered(data, source, name, kept, frozenset(lost)))
    return found


def _levels(data: Dataset, name: str) -> frozenset[str]:
    return frozenset(data.as_written(name).keys.drop_null().to_pylist())


def _holds_the_rest(third: Dataset, own: list[_Filtered], one: _Filtered, other: _Filtered) -> bool:
    if alike := [it for it in own if one.is_like(it) or other.is_like(it)]:
        return any(it.kept & one.lost & other.lost for it in alike)
    name = one.column_in(third) or other.column_in(third)
    if name is None:
        return third.key == "incidence" or is_age(one.name) or is_named(_OF_PEOPLE, one.name)
    levels = {level for level in _levels(third, name) if not means_unknown(level)}
    if levels & (one.lost | other.lost) or any(map(is_total, levels)):
        return True
    kept = one.kept | other.kept
    if len(levels) == 1 or len(levels) > _MOST_COMPARED or len(kept) > _MOST_COMPARED:
        return False
    return bool(levels - kept - look_alikes(levels, kept).keys())


def _ask(one: _Filtered, other: _Filtered, third: Dataset, source: Source) -> Remark:
    both = f"{one.data.name} and {other.data.name}"
    finding = f"A filter on '{one.name}' leaves people out of {both}, but not out of {third.name}."
    unfiltered = {
        it.data.field(key): value
        for it in (one, other)
        for key, value in refiltered(it.data, it.source, it.name, {}).items()
    }
    remedies = [Answer("Leave nobody out", unfiltered)]
    for it in (one, other):
        name = it.column_in(third)
        if name and len(remedies) == 1 and it.kept & _levels(before_filters(third), name):
            steps = filters_on(it.data, it.source, it.name)
            same = {step: it.source.stated(step)[column] for step, column in steps.items()}
            remedies.insert(0, third.answer(f"Filter the {third.key} too", refiltered(third, source, name, same)))
    problem = f"{finding} Unless that describes the same people already, the risks would be wrong."
    field = one.data.field(next(iter(filters_on(one.data, one.source, one.name))))
    third.confirm(f"not filtered by {one.name}", InputError(problem, field), "It describes the same people", remedies)
    return Remark(f"{finding} It is taken to describe the same people.", caution=True)
