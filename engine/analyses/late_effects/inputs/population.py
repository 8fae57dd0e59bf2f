"""A population's rates by age, sex and period."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.events import Records
from obverse.engine.analyses.late_effects.inputs.lexis import lexis_split
from obverse.engine.analyses.late_effects.inputs.persons import FEMALE, MALE, People, read_sexes
from obverse.engine.analyses.late_effects.inputs.rows import YEAR, year_ends
from obverse.engine.analyses.late_effects.settings import Population
from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.stats.rate_tests.tallies import Pieces
from obverse.engine.tables.ages import Band, band_of, calendar_span, is_unstated
from obverse.engine.tables.dataset import Dataset, Remark
from obverse.engine.tables.levels import is_total, level_key

DEATH = -1
"""Stands in for an outcome's number."""
SMALL_SHARE = 0.02
HIGHEST_RATE = 5.0


@dataclass(frozen=True)
class PopulationRates:
    pieces: Pieces
    """The survivors' follow-up, split at the table's ages and years."""
    rates: Mapping[int, Floats]
    """By outcome, for each stratum of those pieces, per person-year. NaN where the table has none."""


def read_population(
    data: Dataset, source: Population, people: People, records: Records
) -> tuple[PopulationRates, Dataset]:
    """With the table again, and a remark on any follow-up that it does not reach."""
    age, ages = _bands(data, source.age, "age")
    period, years = _bands(data, source.period, "period") if source.period else (np.zeros(len(data), int), None)
    sex, of_people = _sexes(data, source, people)
    cell = np.where(
        (age < 0) | (period < 0) | (sex < 0),
        -1,
        np.ravel_multi_index(
            (sex, age, period), shape := (3, len(ages) - 1, 1 if years is None else len(years) - 1), mode="clip"
        ),
    )
    eras = np.zeros(0) if years is None else year_ends(years[np.isfinite(years)])
    pieces, strata = lexis_split(people, people.survivors, ages[np.isfinite(ages)] * YEAR, eras)
    own_age, own_period = strata["age"] - 1, strata["era"] - (years is not None)
    beyond = (own_age < 0) | (own_age >= shape[1]) | (own_period < 0) | (own_period >= shape[2])
    nearest = np.ravel_multi_index((of_people[strata["sex"]], own_age, own_period), shape, mode="clip")
    time = np.bincount(pieces[1], pieces[3] - pieces[2])
    data = _doubted(data, time[beyond].sum() / time.sum(), "beyond its ages or years", "takes the nearest rates")

    # An outcome without any record may never have been extracted, or was excluded.
    outcomes, only_in, recorded = records.codes, records.only_in, np.flatnonzero(np.diff(records.first)).tolist()
    place = {level_key(outcomes[code]): code for code in recorded} | {level_key(source.death): DEATH}
    rates, lacking = {}, 0.0
    for name, (column, rows) in _series(data, source).items():
        code = place.get(level_key(name))
        if code is not None and (code != DEATH or people.died is not None):
            rates[code] = _rates(data, source, column, np.where(rows, cell, -1), int(np.prod(shape)))[nearest]
            at_risk = people.sex.categories[strata["sex"]] == only_in[code] if code != DEATH and only_in[code] else True
            lacking = max(lacking, (time * at_risk * np.isnan(rates[code])).sum() / max((time * at_risk).sum(), 1))
    if not rates:
        problem = (
            f"{data.name} has rates of {quoted(list(_series(data, source)), 4)}. None is among the study's outcomes, "
            f"such as {quoted(outcomes[:3])}, or is 'death' in a study that knows who died. Name them alike."
        )
        raise InputError(problem, data.field("each" if source.each else "code"))
    if unused := [name for name in _series(data, source) if place.get(level_key(name)) not in rates]:
        text = f"{data.name} also has rates of {quoted(unused, 6)}, of which the study has no record to compare."
        data = data.with_remark(Remark(text, f"Some rates of {data.name} had no record to be compared with."))
    if source.sex is None and (single := [outcomes[code] for code in rates if code != DEATH and only_in[code]]):
        problem = f"{data.name} has no column of sexes, but only one sex can have {quoted(single)}."
        problem += " Rates for both together would be half of theirs."
        data.confirm("rates of one sex", InputError(problem, data.field("sex")), "They are that sex's own rates")
    data = _doubted(data, lacking, "at an age, sex or year with no rate", "is left out of that outcome's comparison")
    return PopulationRates(pieces, rates), data


def _doubted(data: Dataset, share: float, where: str, fate: str) -> Dataset:
    if not share:
        return data
    text = f"For {data.name}, {{}} of the survivors' follow-up is {where}, and {fate}."
    said = text.replace("{}", f"{share:.0%}" if share >= 0.01 else "under 1%")
    if share > SMALL_SHARE:
        problem = InputError(f"{said} That could bias the ratios. Complete the table, or go on.", data.field("file"))
        data.confirm(f"follow-up {where}", problem, "Go on as it is")
    return data.with_remark(Remark(said, text.replace("{}", "some"), caution=share > SMALL_SHARE))


def _bands(data: Dataset, column: str, role: str) -> tuple[Ints, Floats]:
    """Each row's band, or -1 for a total; and the bands' edges. Numbers that are spaced apart start their bands."""
    labels, parse = data.labels(column, role), band_of if role == "age" else calendar_span
    read = [None if is_total(label) or is_unstated(label) else parse(label) for label in labels.categories]
    odd = [
        one
        for one, band in zip(labels.categories, read, strict=True)
        if not (band or is_total(one) or is_unstated(one))
    ]
    if odd or not any(read):
        example = "55-59" if role == "age" else "1995-1999"
        problem = f"{quoted(odd or labels.categories, 4)} cannot be read as a number or a range, such as {example}."
        raise data.error(column, labels.isin(odd or labels.categories), problem, role)
    bands: list[Band] = sorted(set(filter(None, read)), key=lambda band: (band.lower, band.upper))
    starts, single = [band.lower for band in bands], all(band.upper == band.lower + 1 for band in bands)
    for low, high in pairwise(bands):
        if low.upper > high.lower or (low.upper < high.lower and not single):
            fault = "overlap" if low.upper > high.lower else "leave a gap"
            raise InputError(f"In {data.name}, '{low.label}' and '{high.label}' {fault}.", data.field(role))
    if role == "age" and single and starts[:3] == [1, 2, 3] and len(starts) <= 21:
        raise InputError(f"'{column}' seems to number its age groups. Recode them as ages.", data.field(role))
    last = 2 * starts[-1] - starts[-2] if single and len(starts) > 1 else bands[-1].upper
    place = [starts.index(band.lower) if band else -1 for band in read]
    return np.array([*place, -1])[labels.codes], np.array([*starts, last])


def _sexes(data: Dataset, source: Population, people: People) -> tuple[Ints, Ints]:
    """Each row's place among female, male and both, or -1; and the place of each of the survivors' sexes."""
    if source.sex is None:
        return np.full(len(data), 2), np.full(len(people.sex.categories), 2)
    sexes, places = read_sexes(data, source.sex), {FEMALE: 0, MALE: 1}
    for owner, key, own in ((data.name, "population.sex", sexes), ("the persons", "persons.sex", people.sex)):
        if not set(own.categories) & set(places):
            raise InputError(f"To match the rates by sex, recode the sexes of {owner} as Female and Male.", key)
    of_rows = np.array([places.get(one, 2 if is_total(one) else -1) for one in sexes.categories])[sexes.codes]
    return of_rows, np.array([places.get(one, 2) for one in people.sex.categories])


def _series(data: Dataset, source: Population) -> dict[str, tuple[str, Mask | bool]]:
    """Each outcome's column and rows."""
    if source.value is None:
        return {(name := data.find(column, "each")): (name, True) for column in source.each}
    if source.code is None:
        return {source.death: (source.value, True)}
    labels = data.column(source.code, "code").as_type("text").labels()
    return {name: (source.value, labels.codes == place) for place, name in enumerate(labels.categories)}


def _rates(data: Dataset, source: Population, column: str, cell: Ints, cells: int) -> Floats:
    """By cell. Counts of several rows, as of regions, are pooled."""
    role = "each" if source.each else "value"
    values = data.numbers(column, role)
    years = data.numbers(source.person_years, "person_years") if source.person_years else np.full(len(data), source.per)
    rows = (cell >= 0) & ~np.isnan(values + years)
    if (negative := rows & ((values < 0) | (years < 0))).any():
        raise data.error(column, negative, "a count or a rate cannot be negative.", role)
    repeated = rows & pd.Series(np.where(rows, cell, -1)).duplicated(keep=False).to_numpy()
    if repeated.any() and source.per:
        problem = "several rows give a rate for one age, sex and period. Keep one of them, or name the other columns."
        raise data.error(column, repeated, problem, role)
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = np.bincount(cell[rows], values[rows], cells) / np.bincount(cell[rows], years[rows], cells)
    if np.nanmedian(np.append(rates[rates > 0], 0)) > 1 or (rates[np.isfinite(rates)] > HIGHEST_RATE).any():
        problem = f"In {data.name}, '{column}' would be several cases a year for each person. Check its unit."
        raise InputError(problem, data.field("per" if source.per else "person_years"))
    return np.where(np.isfinite(rates), rates, np.nan)
