"""The calendar years that each source covers, as its rows or its `period` give them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations, groupby
from typing import Any

import numpy as np

from obverse.engine.analyses.risk.inputs.comparison.filters import before_filters, refiltered
from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.analyses.risk.source_settings import RiskSource
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.wording import listed
from obverse.engine.tables.ages import calendar_span, is_unstated
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.levels import is_total, level_key

LEAST_OVERLAP = 1 / 3
"""Of the shorter period."""
_WHEN = r"(year|yr|date|dt|period)s?"
_EVENT = r"(dx|diag\w*|incidence|onset|survey|interview|exam\w*|sampl\w*|calendar|data|time|ref\w*)"
_NAMES = (
    rf"{_WHEN} ?(of |at )?(initial )?(pathologic )?{_EVENT}( .*)?|{_EVENT} ?{_WHEN}|sddsrvyr",
    rf"{_WHEN}|(survey )?(cycle|wave|round)|[is]year|(srvy|svy) ?(yr|year)|jahr|ann[ée]e|año|ano|anno|år|jaar",
    r"(.* )?(year|yr|period)( .*)?",
)
_OTHER_TIMES = r".*(birth|born|dob|yob|death|died|follow|last|contact|\bage\b|person|quit|start|stop|vacc|immigr).*"
_AMOUNTS = ("count", "person_years", "people", "rate", "positive", "tested")
_NHANES_CYCLES = {str(cycle): f"{1997 + 2 * cycle}-{1998 + 2 * cycle}" for cycle in range(1, 11)} | {
    "66": "2017-2020",
    "12": "2021-2023",
}
_MOST_LABELS = 500

type Years = frozenset[int]


@dataclass(frozen=True)
class Period:
    years: Years
    """Empty where the study's `period` is in words alone."""
    in_words: str
    column: str | None = None
    """Where the years were read, unless they are those that the study states."""
    lag: int = 0
    """By which `years` have been moved."""


def read_periods(settings: RiskStudy, tables: Mapping[str, Dataset]) -> dict[str, Period]:
    """For each source that has one."""
    found = {key: _period(tables[key], getattr(settings, key)) for key in ("cases", "incidence", "prevalence")}
    periods = {key: period for key, period in found.items() if period}
    if settings.lag and "prevalence" in periods and "cases" in periods:
        # An earlier survey is what a lag asks for. One of the cases' own years is moved in age alone.
        survey, years = periods["prevalence"], frozenset(year + settings.lag for year in periods["prevalence"].years)
        if not _is_by_period(settings, periods) and _overlap(years, periods["cases"].years):
            periods["prevalence"] = replace(survey, years=years, lag=settings.lag)
    return periods


def period_concerns(settings: RiskStudy, periods: Mapping[str, Period]) -> list[str]:
    concerns = []
    distinct = {one.years or level_key(one.in_words) for one in periods.values()}
    if len(distinct) > 1 and not _is_by_period(settings, periods):
        concerns.append(f"The periods differ: {_side_by_side(periods)}.")
    for key, period in periods.items():
        if settings.lag and key == "prevalence" and _is_by_period(settings, periods):
            continue
        stated = getattr(settings, key).period
        if period.column and (years := _years_in(stated)) and not period.years <= {year + period.lag for year in years}:
            concerns.append(f"The period of the {key} is stated as {stated}, but the rows are of {period.in_words}.")
    return concerns


def compare_periods(settings: RiskStudy, tables: Mapping[str, Dataset], periods: Mapping[str, Period]) -> None:
    """Ask where two sources have hardly a year in common."""
    dated = {key: period for key, period in periods.items() if period.years}
    apart = [pair for pair in combinations(dated, 2) if not _overlap(*(dated[key].years for key in pair))]
    if not apart or _is_by_period(settings, periods):
        return
    targets = dict.fromkeys(dated[key].years for pair in apart for key in pair)
    remedies = [remedy for years in targets if (remedy := _moved_to(years, settings, tables, dated))]
    odd = max(reversed(dated), key=lambda key: sum(key in pair for pair in apart))
    problem = (
        f"The sources' years hardly overlap: {_side_by_side(dated)}. If the exposure or the disease became more or "
        "less common in between, the risks would be wrong."
    )
    name = f"periods {listed(dict.fromkeys(_in_words(one.years, ends_only=True) for one in dated.values()))}"
    tables[odd].confirm(name, InputError(problem, f"{odd}.period"), "Combine these years", remedies)


def _moved_to(
    wanted: Years, settings: RiskStudy, tables: Mapping[str, Dataset], periods: Mapping[str, Period]
) -> Answer | None:
    """Filters that bring every source to the same years, where the files have them."""
    changes: dict[str, Any] = {}
    reached = []
    for key, period in periods.items():
        data, years = tables[key], period.years
        if period.column and years != wanted:
            whole = before_filters(data)
            labels = _years_by_label(whole, period.column)
            # A period that spans the others would count their years twice.
            fitting = {label: own for label, own in labels.items() if own <= wanted} or {
                label: own for label, own in labels.items() if _overlap(own, wanted)
            }
            years = frozenset[int]().union(*fitting.values())
            is_date = whole.as_written(period.column).is_date
            if years and years != period.years:
                filters = {"ranges" if is_date else "keep": sorted(fitting)}
                moved = refiltered(data, getattr(settings, key), period.column, filters)
                changes |= {data.field(step): value for step, value in moved.items()}
        reached.append(years)
    agree = all(_overlap(*pair) for pair in combinations(reached, 2))
    return Answer(f"Use {_in_words(wanted, ends_only=True)} throughout", changes) if agree else None


def _period(data: Dataset, source: RiskSource) -> Period | None:
    amounts = {data.find(name) for role in _AMOUNTS if (name := getattr(source, role, None)) and data.has(name)}
    amounts |= {data.find(name) for name in source.lacks if data.has(name)}
    for pattern in _NAMES:
        for name, column in data.by_name.items():
            spellings = (name, column.heading)
            if name in amounts or not any(is_named(pattern, one) for one in spellings):
                continue
            if any(is_named(_OTHER_TIMES, one) for one in spellings):
                continue
            if years := frozenset[int]().union(*_years_by_label(data, name).values()):
                # A gap in restricted records, or a year on its own, could tell of a single person.
                return Period(years, _in_words(years, ends_only=source.restricted), name)
    return Period(_years_in(source.period), source.period) if source.period else None


def _years_by_label(data: Dataset, name: str) -> dict[str, Years]:
    """Empty unless most of the column's values are years, periods or dates."""
    column = data.as_written(name)
    if column.is_date or (column.is_number and np.nanmax(column.cells.number, initial=0) > 1e7):
        days = column.days[~np.isnat(column.days)]
        years = np.unique(days.astype("datetime64[Y]").astype(int) + 1970).tolist()
        return {str(year): frozenset([year]) for year in years}
    if len(column.cells.kind) > _MOST_LABELS:
        return {}
    codes = _NHANES_CYCLES if column.heading.upper() == "SDDSRVYR" else {}
    for labels in (column.labels().categories, data.labels(name).categories):
        stated = [label for label in labels if not (is_total(label) or is_unstated(label))]
        found = {label: years for label in stated if (years := _years_in(codes.get(label, label)))}
        if 2 * len(found) > len(stated):
            return found
    return {}


def _years_in(text: str) -> Years:
    """Such as 2012, 'NHANES 2011-12 and 2013-14' or 2015/2016."""
    pattern = r"(?<![\d.])((?:19|20)\d\d)(?:(?:-|/|_| to )((?:19|20)?\d\d)(?![-/]\d))?(?!\d)"
    years: set[int] = set()
    for first, last in re.findall(pattern, level_key(text)):
        span = calendar_span(f"{first}-{last or first}")
        # 2015-03 is a month, not 88 years.
        is_month = len(last) == 2 and span is not None and span.upper - span.lower > 50
        years.update([int(first)] if span is None or is_month else range(int(span.lower), int(span.upper)))
    return frozenset(years)


def _overlap(one: Years, other: Years) -> bool:
    return bool(one & other) and len(one & other) >= LEAST_OVERLAP * min(len(one), len(other))


def _is_by_period(settings: RiskStudy, periods: Mapping[str, Period]) -> bool:
    """Where the years are a stratifier, each stratum has the same ones in every source."""
    strata = set(map(level_key, settings.strata))
    return any(period.column and level_key(period.column) in strata for period in periods.values())


def _side_by_side(periods: Mapping[str, Period]) -> str:
    return listed(f"{key} {period.in_words}" for key, period in periods.items())


def _in_words(years: Years, ends_only: bool) -> str:
    ordered = sorted(years)
    runs = [[year for _, year in run] for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])]
    if ends_only or len(runs) > 3:
        runs = [ordered]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
