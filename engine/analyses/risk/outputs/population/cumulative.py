"""Cumulative risk between two ages, for a person whose exposure does not change."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.mortality import death_rates
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.estimates import Estimate, Estimates, estimates_table, for_the_report
from obverse.engine.analyses.risk.model.questions.sums import counts_of_sum, one_prior, thin_marks
from obverse.engine.analyses.risk.model.units import percent_with_limits
from obverse.engine.analyses.risk.outputs.charts import strata_chart
from obverse.engine.analyses.risk.outputs.population.screening import screening_part
from obverse.engine.analyses.risk.outputs.sentences import by_evidence, described
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import listed
from obverse.engine.results.chart import Axis
from obverse.engine.results.ledger import Ledger, near
from obverse.engine.results.phrases import Label
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import LIMITS, Part, central_interval
from obverse.engine.tables.ages import Band


@dataclass(frozen=True)
class CumulativeAges:
    """The years of age that a cumulative risk runs over, for each group of the other stratifiers.

    Attributes
    ----------
    years : range
        Ages in completed years.
    stratum : ndarray of int, shape (groups, years)
        The stratum that holds each; -1 where there is none.
    deaths : ndarray, shape (groups, years)
        Competing deaths per person-year; 0 without a mortality table.
    death_row : ndarray of int, shape (groups, years)
        That table's row, or its ledger entry once the deaths are counted; 0 without one.
    """

    years: range
    stratum: Codes
    deaths: Floats
    death_row: Codes


def cumulative_risk(hazard: Floats, deaths: Floats) -> Floats:
    """Cumulative incidence under piecewise-constant hazards, with death as a competing risk.

    An interval with hazards h and d adds S · h / (h + d) · (1 − exp(−h − d)), where S is the chance of reaching it
    alive and free of the disease.

    Parameters
    ----------
    hazard : ndarray, shape (intervals, draws)
        The disease's yearly rate times the interval's length in years.
    deaths : ndarray, shape (intervals, 1) or (intervals, draws)
        The same for competing death.

    Returns
    -------
    ndarray, shape (intervals, draws)
        The probability of the disease by the end of each interval.
    """
    either = hazard + deaths
    event_free = np.exp(either - np.cumsum(either, axis=0))
    return np.cumsum(
        event_free * hazard * np.divide(-np.expm1(-either), either, np.ones_like(either), where=either > 0), axis=0
    )


def cumulative_ages(prepared: Prepared) -> CumulativeAges | None:
    """The ages to accumulate over: the study's, or else the closed bands with estimates, in every group if possible.

    Parameters
    ----------
    prepared : Prepared
        The matched sources.

    Returns
    -------
    CumulativeAges or None
        None where the data allow no cumulative risk.

    Raises
    ------
    InputError
        If the study asks for one that the data cannot give.
    """
    settings, age, strata = prepared.settings, prepared.age, prepared.strata
    asked = settings.cumulative
    if age is None or not prepared.incidence.yearly or age.name in prepared.held:
        if asked.from_age is not None or asked.to_age is not None or settings.mortality or settings.screening:
            problem = (
                "A cumulative risk needs yearly incidence, age among the strata, and a profile that leaves age open."
            )
            raise InputError(
                problem, "mortality" if settings.mortality else "screening" if settings.screening else "cumulative"
            )
        return None
    groups, group = strata.groups(age)
    stratum = np.full((len(groups), 126), -1)
    surveyed = np.isfinite(prepared.prevalence.evidence.estimate)
    usable = surveyed & (np.isfinite(prepared.incidence.estimate) | settings.smooth)
    for row, band in enumerate(strata.bands(age)):
        stratum[group[row], math.ceil(band.lower) : math.ceil(min(band.upper, 126))] = row
    some, every = (test((stratum >= 0) & usable[stratum], axis=0) for test in (np.any, np.all))
    if not some.any():
        return None
    reach = Band(int(some.argmax()), int(np.flatnonzero(some)[-1]) + 1)
    for key, value in (("from_age", asked.from_age), ("to_age", asked.to_age)):
        if value is None:
            continue
        year_counted = value - 1 if key == "to_age" else value
        if not reach.lower <= year_counted < reach.upper:
            cover = Band(reach.lower, math.inf if reach.upper > 125 else reach.upper).label
            raise InputError(f"Age {value} is outside the data, which cover {cover}.", f"cumulative.{key}")
    # An open band has no end to count to.
    closed = np.arange(126) < max(band.lower if math.isinf(band.upper) else band.upper for band in age.bands or ())
    usual = np.flatnonzero(every & closed if (every & closed).any() else some & closed)
    if not len(usual) and asked.to_age is None:
        return None
    first = asked.from_age if asked.from_age is not None else int(min([*usual, reach.upper]))
    last = asked.to_age if asked.to_age is not None else int(usual[-1]) + 1
    if first >= last:
        raise InputError("Give both ages of the cumulative risk.", "cumulative.to_age")
    years, deaths = range(first, last), np.zeros((len(groups), last - first))
    death_row = np.zeros(deaths.shape, np.int64)
    if settings.mortality:
        deaths, death_row = death_rates(settings.mortality, prepared.data["mortality"], strata, age, years)
    return CumulativeAges(years, stratum[:, first:last], deaths, death_row)


def _with_deaths_counted(prepared: Prepared, ages: CumulativeAges, ledger: Ledger) -> CumulativeAges:
    """A cumulative risk would give its death rates back, and so for a release they come from stand-ins."""
    source = prepared.settings.mortality
    if source is None or not (source.restricted and source.deaths and source.person_years):
        return replace(ages, death_row=0 * ages.death_row)
    data = prepared.data["mortality"]
    deaths, years = (np.nan_to_num(data.numbers(name)) for name in (source.deaths, source.person_years))
    people = replace(ledger.people(data, True), sizes=np.ceil(deaths).astype(np.int64), role=source.deaths)
    used, place = np.unique(ages.death_row, return_inverse=True)
    entries = np.array(people.take(used).tally(np.arange(len(used)), len(used)))[place]
    errors = np.take(ledger.values, entries) - np.take(ledger.true, entries)
    return replace(ages, deaths=ages.deaths + errors / years[ages.death_row], death_row=entries)


def cumulative_part(prepared: Prepared, estimates: Estimates, ledger: Ledger) -> Part:
    """Each group's cumulative risks with and without the exposure, at every fifth birthday and each band's end.

    Parameters
    ----------
    prepared : Prepared
        The matched sources, with any competing mortality, which is taken as known.
    estimates : Estimates
        Each stratum's risks per person-year.
    ledger : Ledger
        It gains the competing deaths.

    Returns
    -------
    Part
        The `cumulative` table of probabilities, its figure and a finding. Empty where the data allow none.
    """
    ages = cumulative_ages(prepared)
    if ages is None:
        return Part()
    ages = _with_deaths_counted(prepared, ages, ledger)
    age, level, years = prepared.age, prepared.settings.level, ages.years
    assert age is not None
    edges = {int(band.upper) for band in age.bands or () if years.start < band.upper < years.stop}
    stops = sorted(edges | {years.stop} | set(range(years.start - years.start % 5 + 5, years.stop, 5)))
    quantities = {
        risk: _accumulate(prepared, estimates[risk], ages, [stop - years.start for stop in stops], level)
        for risk in prepared.exposure.keys("risk")
    }
    group = prepared.strata.groups(age)[1]
    members = np.unique(group, return_index=True)[1]
    labels = prepared.strata.frame.drop(columns=age.name).iloc[np.repeat(members, len(stops))].reset_index(drop=True)
    labels = labels.assign(from_age=years.start, to_age=pd.Series(stops * len(members)))
    found = Estimates(quantities, np.zeros(len(labels)))
    competing = (
        "allowing for death from other causes" if prepared.settings.mortality else "if nothing else causes death"
    )
    main = strata_chart(prepared)
    chart = replace(
        main,
        name="cumulative",
        title=f"Cumulative risk of {prepared.settings.disease} from age {years.start}",
        table="cumulative",
        x=Axis("to_age", "By age (years)"),
        y=Axis("median", "Cumulative risk (%)", 100),
        mark="band",
        details=("note",),
        caption=f"{main.caption} For someone whose exposure never changes, {competing}.",
    )
    findings = []
    quotable = by_evidence(prepared, estimates)
    if quotable:
        stratum = quotable[0]
        row = (int(group[stratum]) + 1) * len(stops) - 1
        if not any(one.thin[row] for one in quantities.values()):
            findings.append(_finding(prepared, stratum, found, row, years, competing))
    if not findings:
        findings.append(Statement.public("No cumulative risk is quoted, as it would rest largely on marked strata."))
    table = estimates_table("cumulative", "Cumulative risk", labels, found, level)
    whole = Part([for_the_report(table, f"Proportions, {competing}.", {"to_age": [years.stop]})], [chart], findings)
    if prepared.settings.screening is None:
        return whole
    last = np.arange(len(stops) - 1, len(labels), len(stops))
    return Part.join([whole, screening_part(prepared, estimates, found, labels.iloc[last], ages.stratum[:, 0])])


def _finding(prepared: Prepared, stratum: int, found: Estimates, row: int, years: range, competing: str) -> Statement:
    exposure, fields = prepared.exposure, dict[str, Cell | str]()
    for key, (_, level) in exposure.keys("risk").items():
        fields[f"risk_{level}"] = Cell("cumulative", found.row(row, key), LIMITS, percent_with_limits)
        fields[f"name_{level}"] = Label(exposure.levels[level])
    by_level = listed((f"{{risk_{level}}} for {{name_{level}}}" for level in range(len(exposure.levels))), 8)
    risks = by_level if exposure.named else "{risk_1} with lasting {exposure} and {risk_0} without it"
    return Statement.of(
        f"Among {{whom}}, the risk from age {{ages}} is {risks}, {{competing}}.",
        (),
        None,
        whom=described(prepared, stratum, without=prepared.age.name if prepared.age else ""),
        ages=f"{years.start} to {years.stop}",
        exposure=prepared.settings.exposure.removeprefix("the "),
        competing=competing,
        **fields,
    )


def _accumulate(prepared: Prepared, risk: Estimate, ages: CumulativeAges, lengths: list[int], level: float) -> Estimate:
    """Of its draws, only those of each group's whole span are kept."""
    found, limits, whole = Estimate(np.zeros((0, 0)), np.zeros((0, 3))), [], []
    for strata, deaths, entries in zip(ages.stratum, ages.deaths, ages.death_row, strict=True):
        # Years with the same rates are taken in one step.
        changes = np.flatnonzero((np.diff(strata) != 0) | (np.diff(deaths) != 0)) + 1
        ends = np.union1d(changes, lengths)
        width, own = np.diff(ends, prepend=0)[:, None], strata[ends - 1]
        hazard = np.where(own[:, None] < 0, np.nan, risk.draws[own])
        draws = cumulative_risk(hazard * width, deaths[ends - 1, None] * width)[np.isin(ends, lengths)]
        for place, length in enumerate(lengths):
            rows = strata[:length]
            if (rows >= 0).all():
                draws[place] *= one_prior(prepared, rows, risk.limits[rows, 0])
            found.counts.append(
                counts_of_sum(prepared, [risk], np.array(sorted({*rows.tolist()} - {-1}), np.int64))
                + near(tuple({*entries[:length].tolist()} - {0}))
            )
            found.marks.append(thin_marks(risk, rows, np.ones(length)))
        limits.append(central_interval(draws, level))
        whole.append(draws[-1])
    found.limits, found.draws = np.vstack(limits), np.array(whole)
    return found
