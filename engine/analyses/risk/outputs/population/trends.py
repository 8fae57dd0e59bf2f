"""Standardised risks by calendar period, and their annual percent change."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.exposure import ALL, Key
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.inputs.sources import SECTIONS
from obverse.engine.analyses.risk.model.estimates import (
    Estimates,
    estimates_table,
    for_the_report,
    per_person,
    quantities_of,
)
from obverse.engine.analyses.risk.model.inversion import INCIDENCE, PREVALENCE
from obverse.engine.analyses.risk.model.questions.sums import Sum, derived, left_out, summarised, weighted_sum
from obverse.engine.analyses.risk.outputs.charts import axis_along, of_risks, strata_chart
from obverse.engine.analyses.risk.outputs.population.standardisation import (
    Standard,
    estimated,
    groups_of,
    standardised_risks,
)
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.base.wording import listed
from obverse.engine.results.chart import Chart
from obverse.engine.results.phrases import Label, Phrase, joined
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import LIMITS, Part


def trends_part(prepared: Prepared, estimates: Estimates) -> Part:
    """Each period's standardised risks, over the same groups with the same weights, so that only risks can change.

    The annual change is exp(b) − 1, for the least-squares slope b of the logarithm on the periods' middle years.

    Parameters
    ----------
    prepared : Prepared
        The matched sources.
    estimates : Estimates
        Every quantity, for each stratum.

    Returns
    -------
    Part
        The `trends` and `annual_change` tables, a figure and a finding. Empty without estimates in two periods.
    """
    period, strata, level = prepared.period, prepared.strata, prepared.settings.level
    known, size = estimated(prepared, estimates)
    if period is None or len(years := np.unique(prepared.years[known])) < 2:
        return Part()
    groups, group = strata.groups(period)
    row_of = np.full((len(years), len(groups)), -1)
    row_of[np.searchsorted(years, prepared.years[known]), group[known]] = np.flatnonzero(known)
    if not (always := (row_of >= 0).all(axis=0)).any():
        return Part()
    standard = Standard.of(prepared, np.bincount(group, size)[group] * always[group])
    frame = strata.frame.drop(columns=[one.name for one in (prepared.age, period) if one])
    reached = np.isin(standard.band, standard.band[always[group]])
    has_people = bool(np.isfinite(prepared.population).any())
    labels, members = groups_of(frame[reached], margins=has_people, crossed=True)
    by_period, changes = [], []
    for every in members:
        rows = row_of[:, np.unique(group[every][always[group[every]]])]
        omitted = left_out(prepared, every[~always[group[every]] & np.isin(prepared.years[every], years)])
        each = [_standardised(prepared, estimates, own, standard.weights(rows[0])) for own in rows]
        by_period += (
            each := [{key: replace(one, marks=one.marks + omitted) for key, one in own.items()} for own in each]
        )
        changes.append({key: derived(partial(annual_change, years), *(own[key] for own in each)) for key in each[0]})
    names = strata.frame[period.name].iloc[row_of[:, always.argmax()]].astype(str).tolist()
    repeated = labels.iloc[np.repeat(labels.index, len(years))].assign(
        **{period.name: pd.Categorical(names * len(labels), names)}
    )
    change = summarised(changes, level)
    everyone = dict.fromkeys(map(str, labels), (ALL,)) if has_people else None
    trends = estimates_table("trends", "Standardised risks by period", repeated, summarised(by_period, level), level)
    yearly = estimates_table("annual_change", "Annual change", labels, change, level)
    tables = [
        for_the_report(trends, per_person(prepared), everyone),
        for_the_report(yearly, "Proportions: 0.02 is a rise of 2% a year.", everyone),
    ]
    return Part(tables, [_chart(prepared, labels, has_people)], _finding(prepared, change, labels, names))


def annual_change(years: Floats, *values: Floats) -> Floats:
    """The yearly proportional change of a log-linear trend, by least squares.

    Parameters
    ----------
    years : ndarray, shape (periods,)
    *values : ndarray, shape (draws,)
        Each period's.

    Returns
    -------
    ndarray, shape (draws,)
    """
    centred = years - years.mean()
    return np.asarray(np.expm1(centred @ np.log(values) / (centred @ centred)))


def _standardised(prepared: Prepared, estimates: Estimates, rows: Codes, weights: Floats) -> dict[Key, Sum]:
    exposure, found = prepared.exposure, standardised_risks(prepared, estimates, rows, weights)
    for key, (name, level) in quantities_of(exposure, (PREVALENCE, INCIDENCE)).items():
        own = (
            exposure.overall(f"standardised_{name}")
            if name == INCIDENCE
            else exposure.key(f"standardised_{name}", level)
        )
        found[own] = weighted_sum(prepared, estimates[key], rows, weights, with_incidence=name == INCIDENCE)
    return found


def _chart(prepared: Prepared, labels: pd.DataFrame, has_people: bool) -> Chart:
    assert prepared.period is not None
    main, named, others = strata_chart(prepared), prepared.exposure.named, tuple(map(str, labels))
    panels = () if has_people else others
    chart = replace(
        main,
        name="trend",
        title=f"{'Age-standardised risk' if prepared.age else 'Risk'} of {prepared.settings.disease} by period",
        table="trends",
        x=axis_along(prepared.period),
        mark="band",
        where=dict.fromkeys(others, (ALL,)) if has_people else {},
        series=main.series if named else next(iter(panels), None),
        panels=panels if named else panels[1:],
        details=("note",),
        marked_as="Thin evidence, or some strata left out",
        caption=main.caption.replace("Whiskers", "Bands"),
    )
    return of_risks(prepared, chart, "standardised_risk")


def _finding(prepared: Prepared, change: Estimates, labels: pd.DataFrame, periods: list[str]) -> list[Statement]:
    exposure, fields = prepared.exposure, dict[str, Cell | str]()
    for key, (_, level) in exposure.keys("standardised_risk").items():
        if not np.isfinite(change[key].limits[0]).all():
            return []
        fields[f"change_{level}"] = Cell("annual_change", change.row(0, key), LIMITS, _in_percent)
        fields[f"name_{level}"] = Phrase("" if exposure.named else "the ", Label(exposure.levels[level]))
    each = listed((f"{{change_{level}}} for {{name_{level}}}" for level in range(len(exposure.levels))), 8)
    whom = joined(", ", *(Label(label) for label in labels.iloc[0] if label != ALL))
    template = f"From {{first}} to {{last}}, the standardised risk{{whom}} changed each year by {each}."
    if prepared.period and any(prepared.period.name in prepared.settings.lacking(key) for key in SECTIONS):
        template += " One source stands for every period, so this holds only if what it measures did not change."
    fields |= {"first": Label(periods[0]), "last": Label(periods[-1]), "whom": whom and Phrase(" of ", whom)}
    marks = (mark for key in exposure.keys("standardised_risk") for mark in change[key].marks[0])
    note = "; ".join(dict.fromkeys(mark.text for mark in marks if mark.text and not mark.counts))
    return [Statement.of(template + "{note}", (), None, note=note and f" This {note}.", **fields)]


def _in_percent(*limits: float) -> str:
    return "{:+.1%} ({:+.1%} to {:+.1%})".format(*limits)
