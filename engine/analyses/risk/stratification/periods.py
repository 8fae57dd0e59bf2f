"""Ages and years that stand for a range: top-coded ages, and calendar years within periods."""

import math
import re
from collections.abc import Collection, Iterable

import numpy as np

from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.analyses.risk.stratification.stratifier import common_bands, without_subtotals
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import listed
from obverse.engine.tables.ages import Band, band_of, calendar_span
from obverse.engine.tables.column import Column
from obverse.engine.tables.dataset import Dataset, Remark
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.preparing.steps import keep_rows

_YOUNGEST_TOP, _HEAPING = 60, 2.5
_MOST_LABELS, _FEWEST_ROWS = 500, 30
_OFF_CENTRE = 1
"""Years by which the middle of what a source has may differ from the period's before that is a question."""


def with_open_top(data: Dataset, name: str, incidence: Dataset) -> Dataset:
    """Surveys write every age above some limit as that limit, which shows as a heap at their highest age."""
    column = data.as_written(name)
    ages = np.floor(column.cells.number)
    top = np.nanmax(ages, initial=0)
    if not column.is_number or top < _YOUNGEST_TOP:
        return data
    rows = np.bincount(column.codes, minlength=len(ages))
    below = [rows[ages == top - years].sum() for years in range(1, 6)]
    usual = float(np.mean(below))
    heaped = np.count_nonzero(below) >= 3 and rows[ages == top].sum() > _HEAPING * usual + 3 * math.sqrt(usual)
    if not (heaped or (column.heading.upper() == "RIDAGEYR" and top in (80, 85))):
        return data
    bands = [band for band in map(band_of, incidence.labels(name).categories) if band]
    current = data.column(name)
    at_top = np.unique(current.codes[(ages == top)[column.codes]])
    own = band_of(current.cells.text[at_top[0]].as_py())
    if own is None or math.isinf(own.upper):
        return data
    merges = any(own.lower < band.upper < math.inf for band in bands)
    # Within an open stratum no estimate changes, but a survey would seem to lack the oldest.
    if not (merges or (data.key == "prevalence" and any(math.isinf(band.upper) for band in bands))):
        return data
    label = Band(own.lower, math.inf).label
    home = np.where(np.isin(np.arange(len(current.cells.kind)), at_top), 0, -1)
    text = f"In {data.name}, '{name}' is top-coded, so its highest value was taken as {label}."
    harmless = f"In {data.name}, '{name}' is top-coded, so its highest value was taken as an open band."
    return data.with_column(name, current.regroup(home, [label])).with_remark(Remark(text, harmless, corrects=merges))


def calendar_periods(name: str, labels: Iterable[str]) -> list[Band] | None:
    """Where a stratifier is the time of diagnosis, the years of each of its levels."""
    spans = [calendar_span(label) for label in labels]
    is_time = spans and all(spans) and not is_named(r".*(birth|born|dob|yob|cohort).*", name)
    return list(filter(None, spans)) if is_time else None


def in_shared_periods(
    data: dict[str, Dataset], name: str, grouped: Collection[str], settings: RiskStudy
) -> dict[str, Dataset]:
    """Each source's years, gathered into the finest periods that all can give. `grouped` are the tables of groups."""
    if any(len(table.column(name).cells.kind) > _MOST_LABELS for table in data.values()):
        return data
    columns = {key: _column_of_years(table, name) for key, table in data.items()}
    spans = {key: [calendar_span(text) for text in column.cells.text.to_pylist()] for key, column in columns.items()}
    finest = {key: without_subtotals(list(filter(None, own))) for key, own in spans.items()}
    cut = [label for table in data.values() if table.is_recoded(name) for label in table.labels(name).categories]
    stated = {*(span for own in finest.values() for span in own), *filter(None, map(calendar_span, cut))}
    periods = [period for period in common_bands(stated, ()) if period.upper - period.lower > 1]
    labels = [period.label for period in periods]
    named = {level_key(label) for table in data.values() for label in table.labels(name).categories}
    gathers = any(_place(span, periods) >= 0 and span not in periods for own in finest.values() for span in own)
    if not all(finest.values()) or not gathers or named <= set(map(level_key, labels)):
        return data
    gathered, homes = {}, {key: np.array([_place(span, periods) for span in own]) for key, own in spans.items()}
    partial, first = {}, "incidence" if "incidence" in data else "cases"
    for key, table in data.items():
        rows = np.bincount(columns[key].codes, minlength=len(homes[key]))
        for place, period in enumerate(periods):
            own = [span for span, home in zip(spans[key], homes[key], strict=True) if span and home == place]
            if own and (key in grouped or rows[homes[key] == place].sum() >= _FEWEST_ROWS):
                years = Band(min(own).lower, max(span.upper for span in own))
                if abs(years.lower + years.upper - period.lower - period.upper) / 2 >= _OFF_CENTRE:
                    partial[place] = f"{table.name} has only {years.label} of the period {period.label}"
    # A period that the incidence lacks gets no estimate anyway.
    partial = {place: text for place, text in partial.items() if place in homes[first]}
    for key, table in data.items():
        home = homes[key]
        table = table.with_column(name, columns[key].regroup(home, labels))
        if key in grouped:
            total = np.array([span is not None and span not in finest[key] for span in spans[key]])
            table = keep_rows(table, np.flatnonzero(~total[columns[key].codes]), "Totals of other rows")
        gathered[key] = table.with_remark(Remark(f"The years in '{name}' were gathered into periods.", corrects=True))
    if partial:
        lost = data[first].labels(name)[np.isin(homes[first][columns[first].codes], list(partial))].dropna().unique()
        dropped = getattr(settings, first).dropping(name, lost)
        finding = f"{listed(partial.values(), 3)}{' (after the lag)' * bool(settings.lag)}."
        problem = InputError(
            f"{finding} If things changed within it, the risks and their trend would be wrong.", "strata"
        )
        remedies = [data[first].answer("Leave out such periods", dropped)] * (len(partial) < len(periods))
        data[first].confirm(f"parts of periods in {name}", problem, "They stand for the whole period", remedies)
        gathered[first] = gathered[first].with_remark(
            Remark(finding, "A source has only part of a period.", caution=True)
        )
    return gathered


def _column_of_years(table: Dataset, name: str) -> Column:
    """Cutting into bands leaves the last one open, where the file's own years say which period a row is in."""
    labels = table.labels(name).categories
    left_open = any(re.fullmatch(r"<?(19|20)\d\d\+?", label) and not label.isdecimal() for label in labels)
    return table.as_written(name) if left_open else table.column(name)


def _place(span: Band | None, periods: list[Band]) -> int:
    holding = (
        at for at, period in enumerate(periods) if span and period.lower <= span.lower and span.upper <= period.upper
    )
    return next(holding, -1)
