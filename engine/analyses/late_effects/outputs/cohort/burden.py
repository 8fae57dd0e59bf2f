"""The cumulative burden: how many different diagnoses a person has had, on average, by each age."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.outputs.cohort.description import GROUP
from obverse.engine.analyses.late_effects.outputs.link_curves import FEWEST_AT_RISK
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part, in_order
from obverse.engine.stats.survival.curves import at_risk
from obverse.engine.stats.survival.recurrent import mean_cumulative_count
from obverse.engine.tables.ages import OLDEST

STEP = 5


@dataclass(frozen=True)
class Burden:
    frame: pd.DataFrame
    behind: list[list[int]]
    """For each row, the people with a diagnosis since the row before and, for a group's last, after it."""


def burden(prepared: Prepared) -> Burden | None:
    """Estimate the mean cumulative count of first diagnoses by attained age (Dong et al. 2015).

    Parameters
    ----------
    prepared : Prepared

    Returns
    -------
    Burden or None
        From the first age at which each group has `FEWEST_AT_RISK`, for as long as it keeps them: with fewer,
        one death would scale down all that follows. None if there is no such age.
    """
    people, records, ages = prepared.people, prepared.records, np.arange(OLDEST + 1.0)
    entry, leaves = (people.entry - people.birth) / YEAR, (people.exit - people.birth) / YEAR
    groups = {"Survivors": np.arange(len(people)) < people.survivors}
    groups |= {"Controls": ~groups["Survivors"]} if len(people) - people.survivors >= FEWEST_AT_RISK else {}
    entries = np.unique(entry)
    shared = np.all(
        [at_risk(entries + 1e-9, leaves[own], entry[own]) >= FEWEST_AT_RISK for own in groups.values()], axis=0
    )
    if not shared.any():
        return None
    start, (person, day) = entries[shared.argmax()], records.first_after(people.entry)
    age, died = (day - people.birth[person]) / YEAR, np.zeros(len(people), bool) if people.died is None else people.died
    frames, behind = [], list[list[int]]()
    for name, own in groups.items():
        own, later = own & (leaves > start), ages[ages > start]
        enough = np.cumprod(at_risk(later, leaves[own], entry[own]) >= FEWEST_AT_RISK) > 0
        grid, counts = later[enough & (later % STEP == 0)], own[person] & (age > start)
        who, when = (np.cumsum(own) - 1)[person[counts]], age[counts]
        count, se = mean_cumulative_count(entry[own].clip(start), leaves[own], died[own], who, when, grid)
        with np.errstate(invalid="ignore"):
            factor = np.exp(np.nan_to_num(special.ndtri((1 + prepared.settings.level) / 2) * se / count))
        frames.append(
            pd.DataFrame({"group": name, "age": grid, "count": count, "lower": count / factor, "upper": count * factor})
        )
        steps = np.searchsorted(grid, when) * len(people) + who
        *sizes, after = np.bincount(np.unique(steps) // len(people), minlength=len(grid) + 1).tolist()
        behind += [[size, after] if place == len(sizes) - 1 else [size] for place, size in enumerate(sizes)]
    frame = in_order(pd.concat(frames, ignore_index=True), "group")
    return Burden(frame, behind) if len(frame) else None


def burden_part(prepared: Prepared, found: Burden | None, registry_counts: RegistryCounts) -> Part:
    if found is None:
        return Part()
    counts, level = (
        [tuple(map(registry_counts.followed.at_least, own)) for own in found.behind],
        prepared.settings.level,
    )
    columns = (
        GROUP,
        Column("age", "Attained age", Kind.LABEL),
        Column("count", "Diagnoses per person", Kind.AVERAGE, counts),
        Column("lower", f"Lower {level * 100:g}%", Kind.AVERAGE, counts),
        Column("upper", f"Upper {level * 100:g}%", Kind.AVERAGE, counts),
    )
    deaths = "with death as a competing event" if prepared.people.died is not None else "as if nobody died"
    caption = (
        f"The mean cumulative count of different outcomes from the age when {FEWEST_AT_RISK} are followed, {deaths}."
    )
    table = Table("burden", "Cumulative burden", found.frame, columns, in_report=True, caption=caption)
    chart = Chart(
        "burden",
        table.title,
        "burden",
        Axis("age", "Attained age (years)"),
        Axis("count", "Diagnoses per person"),
        "band",
        lower="lower",
        upper="upper",
        series="group",
        caption=caption,
    )
    return Part([table], [chart])
