"""A published table of people by group and level, whose totals would count them twice, and whose gaps not at all."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.exposure import exposure_columns
from obverse.engine.analyses.risk.source_settings import ExposureSource
from obverse.engine.analyses.risk.stratification.overlaps import group_numbers
from obverse.engine.analyses.risk.stratification.stratifier import is_banded, overlap, without_subtotals
from obverse.engine.analyses.risk.stratification.totals import confirm_sums
from obverse.engine.base.arrays import Mask
from obverse.engine.base.errors import InputError
from obverse.engine.tables.ages import band_of, calendar_span
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.levels import is_total, level_key
from obverse.engine.tables.preparing.steps import keep_rows

_MOST_LEVELS, _NEARLY_HALF, _FEWEST_TO_TELL = 500, 0.45, 12


def without_totals(data: Dataset, source: ExposureSource, strata: Sequence[str]) -> Dataset:
    """`data` has a row for each person counted. A column of nothing but totals divides nobody, and stays."""
    exposures = {data.find(column.name, f"{column.section}exposure"): column for column in exposure_columns(source)}
    repeated = np.zeros(len(data), bool)
    for name in data.columns:
        if len((labels := data.as_written(name).labels()).categories) > _MOST_LEVELS:
            continue
        total = labels.isin([label for label in labels.categories if is_total(label)])
        if name not in exposures and level_key(name) not in map(level_key, strata) and 0 < total.mean() < _NEARLY_HALF:
            problem = "this reads like a total, but counts fewer people than the other rows. Is it a level of its own?"
            dropped = source.dropping(name, labels[total].unique())
            question = data.error(name, total, problem, "drop")
            data.confirm(f"totals in {name}", question, "It is a level", [data.answer("It is a total", dropped)])
            continue
        if name in exposures:  # 'Any' may be a level
            total &= ~data.matches(name, [value for own in exposures[name].groups.values() for value in own])
        elif is_banded(name, [labels]) or all(map(calendar_span, labels[~total].dropna().unique())):
            total |= _subtotals(data, name)
        if not total.all():
            repeated |= total
    data = keep_rows(data, np.flatnonzero(~repeated), "Totals of other rows")
    _confirm_rows(data, source, [data.find(name) for name in strata if data.has(name)], list(exposures))
    return data


def _confirm_rows(data: Dataset, source: ExposureSource, strata: list[str], exposures: list[str]) -> None:
    counting = data.column(data.columns[0])
    _, rows, people = np.unique(
        counting.origin.file.astype(np.int64) << 32 | counting.origin.row, return_index=True, return_counts=True
    )
    # Percentages and the like differ from row to row, and tell no groups apart.
    names = [
        name
        for name in data.columns
        if name in (*strata, *exposures) or not data.is_number(name) or is_named("year", name)
    ]
    labels = pd.DataFrame({name: data.as_written(name).labels().codes[rows] for name in names})
    every = pd.DataFrame({name: data.as_written(name).codes[rows] for name in data.columns})
    if (twice := every.duplicated(keep=False).to_numpy() & (people >= _FEWEST_TO_TELL)).any():
        question = data.error(
            exposures[0], rows[twice], "these rows are the same, and would count their people twice.", "count"
        )
        data.confirm("repeated counts", question, "They are different people")
    for name in names:
        confirm_sums(
            data,
            source,
            name,
            rows,
            group_numbers(labels[[own for own in (*strata, *exposures) if own != name]]),
            people.astype(float),
        )
    _confirm_gaps(data, strata, exposures)


def _confirm_gaps(data: Dataset, strata: list[str], exposures: list[str]) -> None:
    """Publishers leave out suppressed rows. Only a gap where many would be expected can be told from a zero."""
    if not strata:
        return
    people = pd.DataFrame({name: data.labels(name) for name in (*strata, *exposures)})
    counts = people.groupby([*strata, *exposures], observed=True).size().unstack(exposures, fill_value=0)
    shares = [counts.groupby(name, observed=True).transform("sum") for name in strata]
    least = np.min([own.div(own.sum(axis=1), axis=0) for own in shares], axis=0)
    for group, level in np.argwhere(
        (counts == 0) & (least * counts.sum(axis=1).to_numpy()[:, None] >= _FEWEST_TO_TELL)
    )[:1]:
        where = ", ".join(map(str, np.append(counts.index[group], counts.columns[level])))
        problem = f"{data.name} has nobody for ({where}), where many would be expected. Is that row missing?"
        data.confirm("absent rows", InputError(problem, data.field("count")), "There was nobody")


def _subtotals(data: Dataset, name: str) -> Mask:
    """Bands that finer ones fill. A level that nobody has leaves no row, so any other overlap is refused."""
    labels = data.as_written(name).labels()
    bands = {
        label: band
        for label in labels.categories
        if not is_total(label) and (band := calendar_span(label) or band_of(label))
    }
    kept = without_subtotals(list(bands.values()))
    ordered = sorted(kept, key=lambda band: (band.lower, band.upper))
    for one, other in pairwise(ordered):
        if overlap(one, other):
            rows = labels.isin([label for label, band in bands.items() if band in (one, other)])
            problem = f"the bands {one.label} and {other.label} overlap, so some people would count twice. Keep one."
            raise data.error(name, rows, problem, "keep")
    return labels.isin([label for label, band in bands.items() if band not in kept])
