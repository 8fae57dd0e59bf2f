"""Survivors' use of health care, beside their controls'."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.outputs.cohort.description import GROUP
from obverse.engine.base.arrays import Floats
from obverse.engine.base.task import Task
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.ledger import Counts
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part, central_interval, in_order

RESAMPLES = 1000
type Resampled = dict[tuple[str, str], Floats]
"""By group and sex: each register's visits, then its person-years, by resample. The first is the data itself."""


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
                registry_counts.in_group[group][0].append(entry)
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
