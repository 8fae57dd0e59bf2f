"""A source that lacks a stratifier. Its rows are all given one level, whose strata then stand for the others."""

from collections.abc import Mapping

import numpy as np

from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.analyses.risk.stratification.stratifier import is_banded, overlap
from obverse.engine.base.errors import InputError
from obverse.engine.tables.ages import band_of, is_age
from obverse.engine.tables.column import Column
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key


def require_stratifier(settings: RiskStudy, tables: Mapping[str, Dataset], name: str) -> None:
    lacking = [key for key in tables if name in settings.lacking(key)]
    if "cases" in lacking and "incidence" in lacking:
        raise InputError(f"The cases or the incidence must have '{name}'. Take it out of the strata.", "strata")
    for key, data in tables.items():
        try:
            if key not in lacking:
                data.find(name, "columns")
        except InputError as absent:
            if not any(other.has(name) for other in tables.values()):
                raise
            lacks = {"lacks": [*getattr(settings, key).lacks, name]}
            answers = [data.answer(f"Assume the same {key} for every {name}", lacks)] * (not is_age(name))
            raise InputError(absent.message, absent.field, answers=answers) from None
    if lacking and level_key(name) in map(level_key, settings.profile):
        raise InputError(f"A profile cannot hold '{name}', which the {lacking[0]} lack.", "profile")
    if lacking and is_age(name) and (lacking != ["prevalence"] or settings.smooth):
        problem = "Only the prevalence can stand for every age, and then it cannot be smoothed by age."
        raise InputError(problem, f"{lacking[0]}.lacks")
    if "incidence" in lacking and is_banded(name, [tables["cases"].labels(name)]):
        raise InputError(f"The incidence table names the bands of '{name}', so it cannot lack them.", "incidence.lacks")


def with_one_level(settings: RiskStudy, tables: Mapping[str, Dataset], name: str) -> dict[str, Dataset]:
    """That level is the one with the most cases, since they inform its prevalence."""
    lacking = [key for key in tables if name in settings.lacking(key)]
    if not lacking:
        return dict(tables)
    levels = tables["cases" if "incidence" in lacking else "incidence"].stated_levels(name)
    if not levels:
        raise InputError(f"No source has any level of '{name}'. Take it out of the strata.", "strata")
    bands = {level: band for level in levels if (band := band_of(level))}
    finest = [
        level
        for level in levels
        if not any(
            level in bands
            and overlap(bands[level], own)
            and own.upper - own.lower < bands[level].upper - bands[level].lower
            for own in bands.values()
        )
    ]
    level = finest[len(finest) // 2]
    if "cases" not in lacking and not bands:
        level = max(finest, key=lambda own: tables["cases"].matches(name, [own]).sum())
    return {
        key: data.with_column(name, _constant(data, name, level)) if key in lacking else data
        for key, data in tables.items()
    }


def _constant(data: Dataset, name: str, level: str) -> Column:
    first = data.column(data.columns[0])
    same = first.regroup(np.zeros(len(first.cells.kind), np.int64), [level])
    return Column(name, first.origin, lambda: (same.codes, same.cells))
