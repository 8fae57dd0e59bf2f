"""Survivors beside controls, by sex: who they are, their mortality and their use of health care."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.base.arrays import Floats
from obverse.engine.base.task import Task
from obverse.engine.base.wording import SMALLEST_P, figure
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.ledger import Counts
from obverse.engine.results.phrases import Label
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import Part, central_interval, in_order
from obverse.engine.results.survival_curves import Observed, observed_curves
from obverse.engine.stats.survival.curves import kaplan_meier, log_rank

RESAMPLES = 1000
type Resampled = dict[tuple[str, str], Floats]
"""By group and sex: each register's visits, then its person-years, by resample. The first is the data itself."""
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
        Column("age_at_index", "Mean age at index", Kind.AVERAGE, size),
        Column("age_at_exit", "Mean age at exit", Kind.AVERAGE, size),
        Column("years", "Person-years", Kind.AVERAGE, size),
    ]
    mortality = Part()
    if people.died is not None:
        deaths = {
            key: registry_counts.followed.count(own[people.died[own]]) for key, own in registry_counts.members.items()
        }
        columns.append(Column("deaths", "Deaths", Kind.COUNT, [(entry,) for entry in deaths.values()]))
        mortality = _mortality(prepared, registry_counts, years, deaths)
    table = Table("cohort", "The cohort", frame[[one.name for one in columns]], tuple(columns), in_report=True)
    return Part.join([Part([table]), mortality])


def _mortality(
    prepared: Prepared, registry_counts: RegistryCounts, years: Floats, deaths: dict[tuple[str, str], int]
) -> Part:
    died, members = np.asarray(prepared.people.died), registry_counts.members
    curves = [
        Observed(
            {"sex": key[1], "group": key[0]},
            kaplan_meier(years[own], died[own]),
            registry_counts.followed.take(own),
            np.where(died[own], years[own], np.nan),
            (deaths[key],),
        )
        for key, own in members.items()
    ]
    time, grid = Column("years", "Years since entry", Kind.LABEL), np.arange(5.0, 125, 5)
    shown = observed_curves("survival", "Survival", curves, (SEX, GROUP), time, grid, prepared.settings.level)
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
            own, ledger = (deaths["Survivors", sex], deaths["Controls", sex]), registry_counts.ledger
            observed, scale = ledger.values[own[0]], np.take(ledger.values, own).sum() / np.take(ledger.true, own).sum()
            expected, chi_square, p = test.expected[0], test.chi_square, test.p
            if not ledger.are_exact(own) and chi_square > 0:
                variance = scale * (test.observed[0] - expected) ** 2 / chi_square
                expected, chi_square = scale * expected, (observed - scale * expected) ** 2 / variance
                p = float(chdtrc(1, chi_square))
            statement = Statement.of(
                "{sex} survivors had {observed} deaths, where {expected} would be expected if they and their controls "
                "died alike (log-rank p {p}).",
                sex=Label(sex),
                observed=Cell("log_rank", len(rows), "observed"),
                expected=Cell("log_rank", len(rows), "expected", figure),
                p=Cell("log_rank", len(rows), "p", lambda p: f"{'' if p <= SMALLEST_P else '= '}{figure(p, 2)}"),
            )
            findings.append(statement)
            rows.append((sex, observed, expected, chi_square, max(p, SMALLEST_P)))
            counts.append(own)
    columns = (
        Column("sex", "Sex", Kind.LABEL),
        Column("observed", "Survivors' deaths", Kind.COUNT, [own[:1] for own in counts]),
        Column("expected", "Expected", Kind.RATIO, counts),
        Column("chi_square", "Chi-square", Kind.RATIO, counts),
        Column("p", "p", Kind.RATIO, counts),
    )
    frame = pd.DataFrame(rows, columns=[column.name for column in columns])
    tests = Table("log_rank", "Mortality of survivors against controls", frame, columns, in_report=True)
    tables = [*shown.tables, tests] if rows else [*shown.tables]
    return Part(tables, [shown.chart(chart)], findings)


def resampled_visits(prepared: Prepared, registry_counts: RegistryCounts, task: Task) -> Resampled:
    """Whole people are resampled, because one person's visits cluster."""
    people, registers = prepared.people, prepared.registers
    covered = np.minimum(people.exit[:, None], registers.end) - np.maximum(people.entry[:, None], registers.start)
    both, random = (
        np.hstack([prepared.records.visits, covered.clip(0) / YEAR]),
        np.random.default_rng(prepared.settings.seed),
    )
    found = {}
    for key, own in registry_counts.members.items():
        sums, values = np.empty((RESAMPLES + 1, both.shape[1])), both[own]
        sums[0] = values.sum(axis=0)
        for draw in range(1, RESAMPLES + 1):
            task.check()
            sums[draw] = np.bincount(random.integers(len(own), size=len(own)), minlength=len(own)) @ values
        found[key] = sums.T
    return found


def care_part(prepared: Prepared, registry_counts: RegistryCounts, resampled: Resampled) -> Part:
    people, registers, settings = prepared.people, prepared.registers, prepared.settings
    draws, rows, counts, ratios = {}, list[list[object]](), {}, list[Counts]()
    for (group, sex), own in registry_counts.members.items():
        (visits, years), values = np.split(resampled[group, sex], 2), prepared.records.visits[own]
        for place, name in enumerate(registers.names):
            if years[place, 0]:
                entry = registry_counts.followed.declare(("visits", group, sex, name), visits[place, 0])
                registry_counts.tallied["Visits"].append(entry)
                with np.errstate(invalid="ignore"):
                    draws[group, sex, name] = registry_counts.ledger.ratio(entry) * visits[place] / years[place]
                users = registry_counts.followed.at_least(np.count_nonzero(values[:, place]))
                counts[group, sex, name] = (entry, users, registry_counts.people[group, sex])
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
        Column("years", "Person-years", Kind.AVERAGE, own_counts),
        Column("rate", "Visits a year", Kind.RATIO, own_counts),
        Column("lower", f"Lower {percent}", Kind.RATIO, own_counts),
        Column("upper", f"Upper {percent}", Kind.RATIO, own_counts),
        Column("ratio", "Times the controls'", Kind.RATIO, ratios),
        Column("ratio_lower", "From", Kind.RATIO, ratios),
        Column("ratio_upper", "To", Kind.RATIO, ratios),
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
