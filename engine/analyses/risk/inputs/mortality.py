"""A table of competing mortality, looked up for each group and year of age."""

import numpy as np

from obverse.engine.analyses.risk.source_settings import Mortality
from obverse.engine.analyses.risk.stratification.grouped import amounts, read_groups, require_plausible
from obverse.engine.analyses.risk.stratification.strata import Strata
from obverse.engine.analyses.risk.stratification.stratifier import Stratifier
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.base.errors import InputError
from obverse.engine.tables.checking.units import checked_per
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import is_total


def death_rates(
    source: Mortality, data: Dataset, strata: Strata, age: Stratifier, years: range
) -> tuple[Floats, Codes]:
    """Group by year, with the row of each. A stratifier that the table lacks makes no difference to mortality."""
    data.find(age.name, "columns")
    others = [one for one in strata.by if one is not age]
    split = [one for one in others if data.has(one.name) and not all(map(is_total, data.labels(one.name).categories))]
    table = read_groups(data, [age.name, *(one.name for one in split)], [age.name], ())
    if source.rate:
        rate = amounts(data, source.rate, "rate") / checked_per(data, source.rate, source.per)
    else:
        with np.errstate(divide="ignore", invalid="ignore"):
            rate = amounts(data, source.deaths or "", "deaths") / amounts(
                data, source.person_years or "", "person_years"
            )
    require_plausible(data, source.rate or source.deaths or "", "rate" if source.rate else "deaths", rate)
    lower, upper = np.array([(band.lower, band.upper) if band else (0, 0) for band in table.bands[age.name]]).T
    holds = (
        (lower[:, None] <= years) & (np.array(years) < upper[:, None]) & (~table.totals & np.isfinite(rate))[:, None]
    )
    placed = {one.name: one.place(data).codes for one in split}
    chosen = []
    for levels in strata.groups(age)[0]:
        own = {one: level for one, level in zip(others, levels, strict=True) if one in split}
        rows = (
            holds & np.all([np.ones(len(data), bool), *(placed[one.name] == own[one] for one in own)], axis=0)[:, None]
        )
        wrong = rows.sum(axis=0) != 1
        if wrong.any():
            group = ", ".join(
                [*(one.levels[level] for one, level in own.items()), f"aged {years[int(wrong.argmax())]}"]
            )
            problem = f"{data.name} needs one death rate for {group}, and has {rows[:, wrong.argmax()].sum()}."
            raise InputError(
                f"{problem} Recode its levels, or narrow the ages of the cumulative risk.", "mortality.file"
            )
        chosen.append(rows.argmax(axis=0))
    return rate[chosen], np.array(chosen)
