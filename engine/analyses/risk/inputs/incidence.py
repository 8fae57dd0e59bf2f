"""Each stratum's incidence, from a table of counts or rates."""

import re

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.analyses.risk.source_settings import Incidence
from obverse.engine.analyses.risk.stratification.grouped import (
    amounts,
    error_from_limits,
    require_at_most,
    require_plausible,
)
from obverse.engine.analyses.risk.stratification.overlaps import deduplicated_denominators
from obverse.engine.analyses.risk.stratification.strata import Pooling, Strata
from obverse.engine.analyses.risk.stratification.totals import confirm_totals, refuse_excess
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import figure
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.checking.units import checked_per
from obverse.engine.tables.dataset import Dataset

WITHHELD = "incidence withheld or absent in its source"
NO_CASES = "no cases recorded"
USUAL_RATES = (1e-8, 0.05)
"""A year: the least for the median group, and the most for the upper quartile.

All cancers together reach 0.03 in the oldest men.
"""
# The exact upper 95% limit for a Poisson count of zero.
_ZERO_COUNT_LIMIT = -np.log(0.025)


def is_age_adjusted(source: Incidence) -> bool:
    named = re.search(r"adjusted|standardi[sz]ed|\basr\b", source.rate or "", re.IGNORECASE) is not None
    return source.rate is not None and (source.age_adjusted or (named and "unadjusted" not in source.rate.casefold()))


def read_incidence(source: Incidence, pooling: Pooling, strata: Strata) -> Evidence:
    """Each stratum's incidence, from pooled counts or from a rate.

    A rate with a standard error or 95% limits gets the person-years that would give that error, rate / se².

    Parameters
    ----------
    source : Incidence
        The roles of the table's columns.
    pooling : Pooling
        How its rows add up to strata.
    strata : Strata
        The strata.

    Returns
    -------
    Evidence
        Rates per person-year, or proportions where the denominator is people.
    """
    if source.count and is_age_adjusted(source):
        problem = (
            f"'{source.rate}' is age-adjusted, so with the cases it does not give the population. Use a crude rate."
        )
        raise InputError(problem, "incidence.rate")
    if source.count:
        return _from_counts(source, pooling, strata)
    if is_age_adjusted(source) and not strata.banded:
        raise InputError(
            f"{pooling.table.data.name}, column '{source.rate}': an age-adjusted rate is not the rate of any real "
            "population, so it cannot be inverted without age strata. Add age to the strata, or use counts.",
            "incidence.rate",
        )
    return _from_rates(source, pooling, strata)


def _require_usual(data: Dataset, source: Incidence, column: str, role: str, rate: Floats) -> None:
    """Where no heading gives the unit, only the size of the rates can show that it is wrong."""
    if not (rate > 0).any():
        return
    # Rates climb so steeply with age that the median group can look usual at a thousand times its rate.
    median, high = np.quantile(rate[rate > 0], [0.5, 0.75])
    if USUAL_RATES[0] <= median and high <= USUAL_RATES[1]:
        return
    usual = float(high if high > USUAL_RATES[1] else median)
    if role == "rate":
        remedies = [data.answer(f"Per {per:,}", {"per": per}) for per in (1, 1000, 100_000) if per != source.per]
    else:
        multiply = {**source.multiply, column: 1000 * source.multiply.get(column, 1)}
        remedies = [data.answer(f"{column} is in thousands", {"multiply": multiply})]
    require_plausible(data, column, role, rate, remedies)
    problem = f"this gives about {figure(1e5 * usual)} cases per 100,000 people a year. Is the unit right?"
    data.confirm("unusual rates", data.error(column, rate > 0, problem, role), "The rates are right", remedies)


def _from_counts(source: Incidence, pooling: Pooling, strata: Strata) -> Evidence:
    table, stratum, column = pooling.table, pooling.stratum, source.count or ""
    data, count = table.data, amounts(table.data, column, "count")
    if source.people:
        role = "people"
    elif source.person_years:
        role = "person_years"
    else:
        role = "rate"
    denominator = getattr(source, role)
    size = amounts(data, denominator, role)
    if source.rate:
        with np.errstate(divide="ignore", invalid="ignore"):
            size = np.where(size > 0, count / size * checked_per(data, source.rate, source.per), np.nan)
    if source.people:
        require_at_most(data, column, "count", count, size, f"there are more cases than '{denominator}'.")
    if not source.people:
        _require_usual(data, source, denominator, role, count / np.where((size > 0) & (stratum >= 0), size, np.nan))
    # Cases of unknown age or race come from the population of the other rows, and have none of their own.
    placed = stratum >= 0
    for labels in map(data.labels, table.pooled):
        placed &= ~labels.isin([label for label in labels.categories if is_unstated(label)])
    # An open band of ages may have all its population in its first row.
    across_ages = table.parts.drop(columns=list(table.bands)).assign(**{" ": stratum})
    nobody = pd.Series(size).groupby([across_ages[name] for name in across_ages]).transform("sum").to_numpy() == 0
    open_ended = np.any([[bool(band and np.isinf(band.upper)) for band in own] for own in table.bands.values()], axis=0)
    empty = placed & (size == 0) & (nobody | ~open_ended)
    require_at_most(data, denominator, role, np.where(empty, count, 0), 0, "it is zero, yet there are cases.")
    refuse_excess(table, stratum, count, column)
    confirm_totals(table, stratum, source, count, size)
    size = pooling.add(deduplicated_denominators(table, stratum, size, source.same_people, rounded=bool(source.rate)))
    size[size == 0] = np.nan
    count, censored = pooling.add(count), pooling.censored(column, count, size, source.withheld_below)
    estimate = count / size
    gap = tuple(WITHHELD if np.isnan(value) else "" for value in estimate)
    return Evidence(estimate, size, count, size, gap, not source.people, censored)


def _from_rates(source: Incidence, pooling: Pooling, strata: Strata) -> Evidence:
    data, column = pooling.table.data, source.rate or ""
    stated = amounts(data, column, "rate")
    per = checked_per(data, column, source.per)
    rate = stated / per
    _require_usual(data, source, column, "rate", rate)
    pooling.require_single_rows(strata, column, "rate", "counts and person-years")
    se = upper = np.full(len(data), np.nan)
    if source.se:
        se = amounts(data, source.se, "se") / per
    elif source.lower and source.upper:
        se, upper = error_from_limits(data, rate, source.lower, source.upper, per)
    with np.errstate(divide="ignore", invalid="ignore"):
        person_years = np.where(rate > 0, rate / se**2, _ZERO_COUNT_LIMIT / upper)
    rate, person_years = pooling.add(rate), pooling.add(np.where(np.isfinite(person_years), person_years, np.nan))
    bare_zero = (rate == 0) & np.isnan(person_years)
    gap = tuple(np.select([bare_zero, np.isnan(rate)], [NO_CASES, WITHHELD], "").tolist())
    unknown = np.full(len(strata), np.nan)
    return Evidence(np.where(bare_zero, np.nan, rate), person_years, unknown, unknown, gap, yearly=True)
