"""A study's scenarios, and the population that they are projected over, placed in the strata."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.options import Move
from obverse.engine.analyses.risk.stratification.grouped import amounts, read_groups
from obverse.engine.analyses.risk.stratification.stratifier import Stratifier, overlap
from obverse.engine.base.arrays import Codes, Floats, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import listed, suggestion
from obverse.engine.tables.ages import OLDEST, Band, band_of, calendar_span
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.reading import Level

OPEN_YEARS = 10
"""An open band of a projection stands for this many years from its start."""
FAR_FEWER = 400
"""Person-years in the incidence table, for each person of a projection."""


@dataclass(frozen=True)
class PlacedMove:
    origin: int
    to: int
    share: Floats
    """In each stratum."""
    born: Band | None


def place_move(prepared: Prepared, move: Move, field: str) -> PlacedMove:
    exposure, strata = prepared.exposure, prepared.strata
    origin, to = exposure.find(move.origin, f"{field}.from"), exposure.find(move.to, f"{field}.to")
    if origin == to:
        raise InputError(f"The scenario moves people from '{move.to}' to the same level.", f"{field}.to")
    chosen, by_key = np.ones(len(strata), bool), {level_key(one.name): one for one in strata.by}
    for name, levels in move.where.items():
        if (one := by_key.get(level_key(name))) is None:
            hint = suggestion(name, [one.name for one in strata.by])
            raise InputError(f"'{name}' is not among the strata. {hint}", f"{field}.where")
        wanted = np.any(
            [np.zeros(len(one.levels)), *(_levels(one, level, f"{field}.where") for level in levels)], axis=0
        )
        chosen &= wanted[strata.codes[:, strata.by.index(one)]]
    if not chosen.any():
        raise InputError("No stratum has those levels together.", f"{field}.where")
    born = None if move.born is None else _years(str(move.born).strip())
    if move.born is not None and born is None:
        raise InputError(f"'{move.born}' is not a range of years, such as 1995-2005 or 2000+.", f"{field}.born")
    return PlacedMove(origin, to, move.share * chosen, born)


def _years(text: str) -> Band | None:
    span = calendar_span(text.removesuffix("+"))
    return Band(span.lower, math.inf) if span and text.endswith("+") else span


def _levels(one: Stratifier, level: Level, field: str) -> Mask:
    """A range may take several whole bands."""
    found = np.array([level_key(own) == level_key(level) for own in one.levels])
    if not found.any() and one.bands and (band := band_of(str(level))):
        found = np.array([overlap(own, band) for own in one.bands])
        if any(own.lower < band.lower or band.upper < own.upper for own in one.bands if overlap(own, band)):
            raise InputError(f"{one.name} '{level}' takes only part of a band of {listed(one.levels, 20)}.", field)
    if not found.any():
        raise InputError(f"The strata have no {one.name} '{level}'. {suggestion(str(level), one.levels)}", field)
    return found


def read_scenarios(prepared: Prepared) -> dict[str, list[PlacedMove]]:
    scenarios: dict[str, list[PlacedMove]] = {}
    for place, move in enumerate(prepared.settings.scenario):
        own, field = scenarios.setdefault(move.name, []), f"scenario.{place}"
        own.append(placed := place_move(prepared, move, field))
        if placed.born and not (prepared.settings.projection and prepared.age):
            raise InputError("A birth cohort needs a table of projected populations, and age strata.", f"{field}.born")
        _require_at_most_everyone(prepared, move.name, [one for one in own if one.origin == placed.origin], field)
    return scenarios


def _require_at_most_everyone(prepared: Prepared, name: str, moves: Sequence[PlacedMove], field: str) -> None:
    for year in {0.0, *(move.born.lower for move in moves if move.born)}:
        moved = sum(
            (one.share for one in moves if not one.born or one.born.lower <= year < one.born.upper), np.zeros(1)
        )
        if moved.max() > 1 + 1e-9:
            level, stratum = prepared.exposure.levels[moves[0].origin], prepared.strata.labels[moved.argmax()]
            problem = f"In '{name}', the shares that leave '{level}' add up to {moved.max():.0%} in ({stratum})"
            raise InputError(f"{problem}, which is more than everyone.", f"{field}.share")


@dataclass(frozen=True)
class Projected:
    """People by calendar year and year of age. Each array has a place for each such group that lies in a stratum."""

    year: Codes
    age: Codes
    stratum: Codes
    people: Floats


def read_projection(prepared: Prepared) -> Projected | None:
    """With periods among the strata, the risks are the latest one's."""
    source, strata, age = prepared.settings.projection, prepared.strata, prepared.age
    if source is None:
        return None
    if not prepared.incidence.yearly:
        raise InputError("A projection needs yearly incidence, from rates or person-years.", "projection.file")
    data, by = prepared.data["projection"], [one for one in strata.by if one is not prepared.period]
    people, years = amounts(data, source.population, "population"), data.numbers(source.year, "year")
    names = [data.find(one.name, "columns") for one in by]
    table = read_groups(data, [data.find(source.year), *names], [age.name] if age else [], ())
    live = ~table.totals
    if (wrong := live & ~((years >= 1900) & (years <= 2200) & (years % 1 == 0))).any():
        raise data.error(source.year, wrong, "each row needs one calendar year.", "year")
    if (wrong := live & np.isnan(people)).any():
        raise data.error(source.population, wrong, "each row needs a population.", "population")
    spans = [_ages(band) for band in table.bands[age.name]] if age else [range(1)] * len(data)
    widths = np.array(list(map(len, spans))) * live
    row, ages = (
        np.repeat(np.arange(len(data)), widths),
        np.array([one for own, kept in zip(spans, live, strict=True) if kept for one in own], np.int64),
    )
    codes: list[np.ndarray] = []
    for one in strata.by:
        if one is prepared.period:
            usable = np.isfinite(prepared.incidence.estimate + prepared.prevalence.evidence.estimate)
            codes.append(np.full(len(row), strata.codes[int(np.where(usable, prepared.years, 0).argmax()), len(codes)]))
        elif one is age:
            holds = np.array([(band.lower <= ages) & (ages < band.upper) for band in one.bands or ()])
            codes.append(np.where(holds.any(axis=0), holds.argmax(axis=0), -1))
        else:
            codes.append(one.place(data).codes[row])
    row_of = {tuple(own): place for place, own in enumerate(strata.codes.tolist())}
    stratum = np.array([row_of.get(own, -1) for own in zip(*(own.tolist() for own in codes), strict=True)], np.int64)
    inside = stratum >= 0
    found = Projected(
        years[row][inside].astype(np.int64), ages[inside], stratum[inside], (people[row] / widths[row])[inside]
    )
    _require_every_stratum(prepared, found)
    return found


def _ages(band: Band | None) -> range:
    if band is None:
        return range(0)
    return range(
        int(band.lower), math.ceil(min(band.upper, OLDEST) if band.upper < math.inf else band.lower + OPEN_YEARS)
    )


def _require_every_stratum(prepared: Prepared, found: Projected) -> None:
    """A group that is absent, or spelt otherwise, would silently count as nobody."""
    wanted = np.isfinite(prepared.incidence.estimate + prepared.prevalence.evidence.estimate)
    if prepared.period:
        wanted &= prepared.years == prepared.years[wanted].max()
    name, bands = prepared.data["projection"].name, prepared.strata.bands(prepared.age) if prepared.age else None
    needed = np.array([1 if np.isinf(band.upper) else len(_ages(band)) for band in bands]) if bands else 1
    for year in np.unique(found.year) if len(found.year) else ["any year"]:
        ages = np.bincount(found.stratum[found.year == year], minlength=len(wanted))
        for row in np.flatnonzero(wanted & (ages < needed))[:1]:
            whom = f"{'some ages of ' if ages[row] else ''}({prepared.strata.labels[row]})"
            problem = f"{name} has no population for {whom} in {year}."
            raise InputError(f"{problem} Recode its levels, or give that group a row, if only of 0.", "projection.file")
    each_year = found.people.sum() / len(np.unique(found.year))
    if each_year * FAR_FEWER < np.nansum(prepared.population[wanted]):
        data, column = (
            prepared.data["projection"],
            prepared.settings.projection.population if prepared.settings.projection else "",
        )
        problem = f"{name} has only {each_year:,.0f} people a year, far fewer than the incidence. Is the unit right?"
        remedy = data.answer("It is in thousands", {"multiply": {column: 1000}})
        data.confirm("small population", InputError(problem, "projection.population"), "It is right", [remedy])
