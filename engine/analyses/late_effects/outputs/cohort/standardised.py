"""Standardised incidence and mortality ratios, and absolute excess risks, against controls or a population."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.causes import Members
from obverse.engine.analyses.late_effects.inputs.population import DEATH, SMALL_SHARE
from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.model.person_time import NOBODY, Outcome, PersonTime, study_strata
from obverse.engine.analyses.late_effects.outputs.links import PER, ratio_with_limits, shortened
from obverse.engine.base.arrays import Ints
from obverse.engine.base.task import Task
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.ledger import PUBLIC
from obverse.engine.results.result import Check, Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import Part, in_order
from obverse.engine.stats.rate_tests.comparisons import excess_limits, ratio_limits

CONTROLS, POPULATION, BOTH_SEXES = "Controls", "Population", "All"
MOST_DRAWN, FEWEST_EXPORTED = 20, 11


@dataclass(frozen=True)
class Compared:
    """One outcome, over the strata in which the reference has a rate."""

    code: int
    against: str
    sex: str
    cases: Ints
    controls: Ints
    """The cases among them."""
    years: float
    expected: float
    variance: float
    """Of `expected`."""
    left_out: float = 0.0
    """The share of the survivors' time that the controls do not reach."""


def compare(prepared: Prepared, task: Task) -> list[Compared]:
    """Apply the rates of the controls, and of any population, to the survivors' person-time (Breslow and Day 1987).

    Parameters
    ----------
    prepared : Prepared
    task : Task
        For cancellation.

    Returns
    -------
    list of Compared
        For each outcome with a case or an expected one; and for death, in everyone and in each sex.
    """
    people, found = prepared.people, list[Compared]()
    if len(people) > people.survivors:
        controls = Members.throughout(np.arange(people.survivors, len(people)))
        time = PersonTime(prepared, study_strata(prepared, len(people)), [controls])
        for code, sex, outcome in _outcomes(time, [DEATH, *range(len(prepared.records.codes))], task):
            events, (everyone, years) = outcome.events[:, 1], outcome.time.T / YEAR
            known = years > 0
            ratio, cases = (everyone - years)[known] / years[known], outcome.cases[known[outcome.rows]]
            own = np.split(cases, np.searchsorted(cases, [people.survivors]))
            expected, variance = float(ratio @ events[known]), float(ratio**2 @ events[known])
            reached, total = (everyone - years)[known].sum(), max((everyone - years).sum(), 1e-9)
            found.append(
                Compared(code, CONTROLS, sex, own[0], own[1], reached, expected, variance, 1 - reached / total)
            )
    if population := prepared.population:
        for code, sex, outcome in _outcomes(PersonTime(prepared, population.pieces, []), list(population.rates), task):
            rates, years = population.rates[code], outcome.time[:, 0] / YEAR
            known = ~np.isnan(rates)
            cases, expected = outcome.cases[known[outcome.rows]], float(years[known] @ rates[known])
            found.append(Compared(code, POPULATION, sex, cases, NOBODY, years[known].sum(), expected, 0))
    return [one for one in found if one.years > 0 and (len(one.cases) or one.expected > 0)]


def _outcomes(time: PersonTime, codes: list[int], task: Task) -> Iterator[tuple[int, str, Outcome]]:
    people = time.prepared.people
    for code in (code for code in codes if code != DEATH or people.died is not None):
        task.check()
        yield code, BOTH_SEXES, Outcome(time, code, every=True)
        for sex in people.sex.categories if code == DEATH and len(people.sex.categories) > 1 else ():
            yield code, sex, Outcome(time, code, every=True, without=np.flatnonzero(people.sex != sex))


def standardised_part(prepared: Prepared, compared: list[Compared], registry_counts: RegistryCounts) -> Part:
    deaths = [one for one in compared if one.code == DEATH]
    diagnoses = sorted((one for one in compared if one.code != DEATH), key=lambda one: one.code)
    parts = []
    if any(
        one.left_out > SMALL_SHARE
        for one in compared
        if one.against == CONTROLS and one.code in (DEATH, compared[0].code)
    ):
        text = (
            "Some of the survivors' follow-up is at a sex, age and period that no control has. Standardised ratios "
            "against the controls leave it out, with its cases."
        )
        parts.append(Part(checks=[Check("Controls", "caution", Statement.public(text))]))
    if diagnoses:
        labels = {
            "code": [prepared.records.codes[one.code] for one in diagnoses],
            "title": [prepared.title(prepared.records.codes[one.code]) for one in diagnoses],
        }
        table = _table("sir", "Standardised incidence ratios", labels, diagnoses, prepared, registry_counts)
        parts += [Part([table]), _largest_excess(table, prepared, registry_counts)]
    if deaths:
        labels = {"sex": [one.sex for one in deaths]}
        table = _table("smr", "Standardised mortality ratios", labels, deaths, prepared, registry_counts)
        findings = [
            Statement.of(
                "Against the {reference}, the standardised mortality ratio is {ratio}.",
                reference=one.against.lower(),
                ratio=Cell("smr", row, ("smr", "lower", "upper"), ratio_with_limits),
            )
            for row, one in enumerate(deaths)
            if one.sex == BOTH_SEXES and one.expected > 0
        ]
        parts.append(Part([replace(table, in_report=True)], findings=findings))
    return Part.join(parts)


def _table(
    name: str,
    title: str,
    labels: dict[str, list[str]],
    rows: list[Compared],
    prepared: Prepared,
    registry_counts: RegistryCounts,
) -> Table:
    ledger, followed, level = registry_counts.ledger, registry_counts.followed, prepared.settings.level

    cases, others = list[int](), list[int]()
    for one in rows:
        # Hundreds of rare codes never leave, and need not be weighed against every other count.
        rare = one.code != DEATH and len(one.cases) < FEWEST_EXPORTED and followed.at_least(1)
        if not rare and one.code != DEATH:
            registry_counts.cases(one.code)  # so that it is weighed against the visits and rows that hold it
        cases.append(rare or followed.count(one.cases))
        others.append(PUBLIC[0] if one.against == POPULATION else rare or followed.count(one.controls))
    observed = np.array([len(one.cases) * ledger.ratio(own) for one, own in zip(rows, cases, strict=True)])
    scale, years = np.array([ledger.ratio(own) for own in others]), np.array([one.years for one in rows])
    expected, variance = scale * [one.expected for one in rows], scale * [one.variance for one in rows]
    frame = pd.DataFrame(labels | {"against": [one.against for one in rows]})
    frame = frame.assign(observed=observed.round().astype(np.int64), expected=expected, years=years.round())
    with np.errstate(divide="ignore", invalid="ignore"):
        frame[name] = np.where(expected > 0, observed / expected, np.nan)
    frame["lower"], frame["upper"] = np.where(expected > 0, ratio_limits(observed, expected, variance, level), np.nan)
    frame["aer"] = PER * (observed - expected) / years
    frame["aer_lower"], frame["aer_upper"] = PER * np.array(excess_limits(observed, expected, variance, level)) / years
    both, (first, *rest) = list(zip(cases, others, strict=True)), labels
    named = [(own,) for own in cases]
    if name == "smr":
        named = [(registry_counts.people.get(("Survivors", one.sex), registry_counts.survivors),) for one in rows]
    columns = (
        Column(first, first.capitalize(), Kind.LABEL, named),
        *(Column(label, label.capitalize(), Kind.LABEL) for label in (*rest, "against")),
        Column("observed", "Observed", Kind.COUNT, [(own,) for own in cases]),
        Column("expected", "Expected", Kind.RATIO, [(own,) for own in others]),
        Column(name, name.upper(), Kind.RATIO, both),
        Column("lower", f"Lower {level * 100:g}%", Kind.RATIO, both),
        Column("upper", f"Upper {level * 100:g}%", Kind.RATIO, both),
        Column("aer", f"Excess per {PER:,}", Kind.RATIO, both),
        Column("aer_lower", "From", Kind.RATIO, both),
        Column("aer_upper", "To", Kind.RATIO, both),
        Column("years", "Person-years", Kind.AVERAGE, named),
    )
    caption = (
        f"Expected at the reference's rates by sex, age and period, where it has any. The excess is per {PER:,} "
        "person-years. Limits allow for chance in the controls' rates, and take a population's as known."
    )
    return Table(name, title, frame, columns, caption=caption)


def _largest_excess(table: Table, prepared: Prepared, registry_counts: RegistryCounts) -> Part:
    """Chosen and ordered by values that leave."""
    ledger, columns = registry_counts.ledger, {column.name: column for column in table.columns}
    shown = np.array([not ledger.are_withheld(own).any() for own in columns["sir"].counts or ()])
    frame = table.frame[(table.frame["sir"] > 0) & shown]
    largest = frame.groupby("code")["aer"].max().sort_values(ascending=False, kind="stable").index[:MOST_DRAWN]
    rank = largest.get_indexer(pd.Index(frame["code"]))
    frame = frame[rank >= 0].iloc[np.argsort(rank[rank >= 0], kind="stable")]
    if not len(frame):
        return Part()
    kept = [
        replace(one, counts=one.counts and [one.counts[row] for row in frame.index])
        for one in table.columns
        if one.name not in ("title", "years")
    ]
    frame = in_order(frame.assign(code=[shortened(prepared.titled(name), 80) for name in frame["code"]]), "code")
    title, kept[0] = "Diagnoses with the largest excess", replace(kept[0], title="Outcome")
    chart = Chart(
        "sir",
        title,
        "largest_excess",
        Axis("code", ""),
        Axis("sir", "Standardised incidence ratio", log=True),
        "interval",
        lower="lower",
        upper="upper",
        series="against",
        words={CONTROLS: "Against controls", POPULATION: "Against the population"},
        horizontal=True,
        details=("observed", "expected", "aer"),
        reference=1,
        caption="Survivors' first diagnoses over those expected, in order of the absolute excess. They were chosen for "
        "being extreme, and are not adjusted for that.",
    )
    largest_excess = Table(
        "largest_excess", title, frame.reset_index(drop=True), tuple(kept), in_report=True, caption=table.caption
    )
    return Part([largest_excess], [chart])
