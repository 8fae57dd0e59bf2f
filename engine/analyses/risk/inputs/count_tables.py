"""A published table of people by group and level, whose totals would count them twice."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from obverse.engine.analyses.risk.inputs.exposure import exposure_columns
from obverse.engine.analyses.risk.settings import ExposureSource
from obverse.engine.analyses.risk.stratification.periods import calendar_span
from obverse.engine.analyses.risk.stratification.stratifier import is_banded, overlap, without_subtotals
from obverse.engine.base.arrays import Mask
from obverse.engine.tables.ages import band_of
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import is_total, level_key
from obverse.engine.tables.preparing.steps import keep_rows

_MOST_LEVELS, _NEARLY_HALF = 500, 0.45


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
            dropped = {"drop": {**(source.stated("drop") or {}), name: list(labels[total].unique())}}
            question = data.error(name, total, problem, "drop")
            data.confirm(f"totals in {name}", question, "It is a level", [data.answer("It is a total", dropped)])
            continue
        if name in exposures:  # 'Any' may be a level
            total &= ~data.matches(name, [value for own in exposures[name].groups.values() for value in own])
        elif is_banded(name, [labels]) or all(map(calendar_span, labels[~total].dropna().unique())):
            total |= _subtotals(data, name)
        if not total.all():
            repeated |= total
    return keep_rows(data, np.flatnonzero(~repeated), "Totals of other rows")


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
