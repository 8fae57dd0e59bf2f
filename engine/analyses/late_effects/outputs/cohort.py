"""Survivors beside controls, by sex: who they are, their mortality and their use of health care."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.base.arrays import Floats
from obverse.engine.base.task import Task
from obverse.engine.base.wording import SMALLEST_P, figure
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Cell, Column, Counts, Kind, Statement, Table
from obverse.engine.results.summaries import Part, central_interval, in_order
from obverse.engine.results.survival_curves import Observed, observed_curves
from obverse.engine.stats.survival.curves import kaplan_meier, log_rank

RESAMPLES = 1000
GROUP, SEX = Column("group", "Group", Kind.LABEL), Column("sex", "Sex", Kind.LABEL)


def cohort_part(prepared: Prepared, registry_counts: RegistryCounts) -> Part:
    people, size = prepared.people, [(entry,) for entry in registry_counts.people.values()]
    years = (people.exit - people.entry) / YEAR
    frame = pd.DataFrame(
        {
            "group": group,
            "sex": sex,
            "people": len(own),
            "age_at_index": (people.index - people.birth)[own].mean() / YEAR,
            "age_at_exit": (people.exit - people.birth)[own].mean() / YEAR,
            "years": round(years[own].sum()),
            "deaths": 0 if people.died is None else people.died[own].sum(),
        }
        for (group, sex), own in registry_counts.members.items()
    )
    columns = [
        GROUP,
        Column("sex", "Sex", Kind.LABEL, size),
        Column("people", "People", Kind.COUNT, size),
        Column("age_at_index", "Mean age at index", Kind.DERIVED, size),
        Column("age_at_exit", "Mean age at exit", Kind.DERIVED, size),
        Column("years", "Person-years", Kind.DERIVED, size),
    ]
    mortality = Part()
    if people.died is not None:
        deaths = {
            key: registry_counts.ledger.split(registry_counts.people[key], people.died[own].sum())
            for key, own in registry_counts.members.items()
        }
        columns.append(Column("deaths", "Deaths", Kind.COUNT, [(own[0],) for own in deaths.values()]))
        mortality = _mortality(prepared, registry_counts, years, deaths)
    table = Table("cohort", "The cohort", frame[[one.name for one in columns]], tuple(columns), in_report=True)
    return Part.join([Part([table]), mortality])


def _mortality(
    prepared: Prepared, registry_counts: RegistryCounts, years: Floats, deaths: dict[tuple[str, str], tuple[int, int]]
) -> Part:
    died, members = np.asarray(prepared.people.died), registry_counts.members
    curves = [
        Observed(
            {"sex": key[1], "group": key[0]},
            kaplan_meier(years[own], died[own]),
            prepared.restricted,
            (registry_counts.people[key],),
            deaths[key][:1],
        )
        for key, own in members.items()
    ]
    time, grid = Column("years", "Years since entry", Kind.LABEL), np.arange(5.0, 125, 5)
    shown = observed_curves(
        "survival", "Survival", curves, (SEX, GROUP), time, grid, prepared.settings.level, registry_counts.ledger
    )
    chart = Chart(
        "survival",
        "Survival from entry",
        "",
        Axis("years", time.title),
        Axis("median", "Alive (%)", 100, from_zero=False),
        "step",
        lower="lower",
        upper="upper",
        series="group",
        panels=("sex",),
        caption="Kaplan-Meier estimates from entry, with confidence limits.",
    )
    rows, counts, findings = list[tuple[object, ...]](), list[Counts](), []
    for sex in (sex for group, sex in members if group == "Controls" and ("Survivors", sex) in members):
        both = np.append(members["Survivors", sex], members["Controls", sex])
        if died[both].any():
            test = log_rank(years[both], died[both], (both >= prepared.people.survivors).astype(int))
            p = max(test.p, SMALLEST_P)
            text = (
                f"{sex} survivors had {test.observed[0]:,.0f} deaths, where {figure(test.expected[0])} would be "
                "expected if they and their controls died alike (log-rank p "
                f"{'' if p == SMALLEST_P else '= '}{figure(p, 2)})."
            )
            findings.append(Statement(text, (Cell("log_rank", len(rows), "observed"),)))
            rows.append((sex, int(test.observed[0]), test.expected[0], test.chi_square, p))
            counts.append((*deaths["Survivors", sex], *deaths["Controls", sex]))
    columns = (
        Column("sex", "Sex", Kind.LABEL),
        Column("observed", "Survivors' deaths", Kind.COUNT, counts),
        Column("expected", "Expected", Kind.DERIVED, counts),
        Column("chi_square", "Chi-square", Kind.DERIVED, counts),
        Column("p", "p", Kind.DERIVED, counts),
    )
    frame = pd.DataFrame(rows, columns=[column.name for column in columns])
    tests = Table("log_rank", "Mortality of survivors against controls", frame, columns, in_report=True)
    tables = [*shown.tables, tests] if rows else [*shown.tables]
    return Part(tables, [shown.chart(chart)], findings)


def care_part(prepared: Prepared, registry_counts: RegistryCounts, task: Task) -> Part:
    """Whole people are resampled, because one person's visits cluster."""
    people, registers, settings = prepared.people, prepared.registers, prepared.settings
    covered = np.minimum(people.exit[:, None], registers.end) - np.maximum(people.entry[:, None], registers.start)
    both, random = np.hstack([prepared.records.visits, covered.clip(0) / YEAR]), np.random.default_rng(settings.seed)
    draws, rows, counts, ratios = {}, list[list[object]](), {}, list[Counts]()
    for (group, sex), own in registry_counts.members.items():
        sums, values = np.empty((RESAMPLES + 1, both.shape[1])), both[own]
        sums[0] = values.sum(axis=0)
        for draw in range(1, RESAMPLES + 1):
            task.check()
            sums[draw] = np.bincount(random.integers(len(own), size=len(own)), minlength=len(own)) @ values
        visits, years = np.split(sums.T, 2)
        for place, name in enumerate(registers.names):
            if years[place, 0]:
                with np.errstate(invalid="ignore"):
                    draws[group, sex, name] = visits[place] / years[place]
                users = registry_counts.ledger.split(
                    registry_counts.people[group, sex], np.count_nonzero(values[:, place])
                )[0]
                counts[group, sex, name] = (users, registry_counts.tally("Visits", visits[place, 0]))
                rows.append([group, sex, name, int(visits[place, 0]), round(years[place, 0])])
    for row, (group, sex, name) in zip(rows, draws, strict=True):
        other = ("Controls", sex, name) if group == "Survivors" else ("", "", "")
        with np.errstate(invalid="ignore", divide="ignore"):
            estimates = np.array([draws[group, sex, name], draws[group, sex, name] / draws.get(other, np.nan)])
        estimates[~np.isfinite(estimates)] = np.nan
        row += (
            np.column_stack([estimates[:, 0], central_interval(estimates[:, 1:], settings.level)[:, 1:]])
            .ravel()
            .tolist()
        )
        ratios.append((*counts[group, sex, name], *counts.get(other, ())))
    own_counts, percent = list(counts.values()), f"{settings.level * 100:g}%"
    columns = (
        GROUP,
        Column("sex", "Sex", Kind.LABEL, [(registry_counts.people[key[:2]],) for key in counts]),
        Column("register", "Register", Kind.LABEL),
        Column("visits", "Visits", Kind.COUNT, own_counts),
        Column("years", "Person-years", Kind.DERIVED, own_counts),
        Column("rate", "Visits a year", Kind.DERIVED, own_counts),
        Column("lower", f"Lower {percent}", Kind.DERIVED, own_counts),
        Column("upper", f"Upper {percent}", Kind.DERIVED, own_counts),
        Column("ratio", "Times the controls'", Kind.DERIVED, ratios),
        Column("ratio_lower", "From", Kind.DERIVED, ratios),
        Column("ratio_upper", "To", Kind.DERIVED, ratios),
    )
    frame = in_order(pd.DataFrame(rows, columns=[column.name for column in columns]), "group", "sex", "register")
    caption = "A visit is a day with a record, within its register's coverage. Limits come from resampling people."
    table = Table(
        "care",
        "Use of health care",
        frame,
        columns if len(people) > people.survivors else columns[:-3],
        in_report=True,
        caption=caption,
    )
    chart = Chart(
        "care",
        table.title,
        "care",
        Axis("sex", ""),
        Axis("rate", "Visits a year"),
        "interval",
        lower="lower",
        upper="upper",
        series="group",
        panels=("register",),
        own_axes=True,
        details=("visits", "years"),
        caption=caption,
    )
    return Part([table], [chart])
