"""Simulated populations whose exposure has several levels, or changes over time, and a result's score against them.

The truth is summed from the cells by the estimands' definitions alone, and shares no code with the analysis.
"""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

ALL, LEVEL = "All", "exposure_level"


class LevelWorld(NamedTuple):
    smoking: tuple = ("Never", "Former", "Current")
    drinking: tuple = ()
    ratios: tuple = (1, 4, 12)
    """Of each level's risk to the first's, in women."""
    logits: tuple = (0, -0.6, -0.9)
    years: tuple = (2010,)
    lag: int = 0
    """The survey is this much earlier, and everyone keeps the level that their birth cohort had then."""
    cases: int = 8000
    respondents: int = 200

    @property
    def levels(self):
        return [f"{one} + {other}" for one in self.smoking for other in self.drinking] or list(self.smoking)

    @property
    def stratifiers(self):
        return ["age", "sex", "period" if len(self.years) > 1 else "region"]


LEVEL_WORLDS = {
    "three_levels": LevelWorld(),
    "joint": LevelWorld(("Never", "Ever"), ("Light", "Heavy"), (1, 2, 4, 14), (0, -1.6, -0.4, -1.3)),
    "trend": LevelWorld(years=tuple(range(2000, 2020)), cases=12000, respondents=150),
    "lag": LevelWorld(lag=10),
}
SHARE_MOVED, YEARLY_CHANGE = 0.5, (0.0, -0.01, 0.02)


def population(world, random):
    """A row for each year, year of age, sex, region and level, with its person-years and yearly risk."""
    axes = [world.years, range(40, 80), [0, 1], range(3), range(len(world.levels))]
    cells = pd.MultiIndex.from_product(axes, names=["year", "years_old", "male", "place", "level"]).to_frame(
        index=False
    )
    year, age, male, place, level = (cells[name].to_numpy() for name in cells)
    start, first = age // 10 * 10, year // 5 * 5
    cells = cells.assign(sex=np.where(male, "Male", "Female"), region=np.array(["North", "South", "West"])[place])
    cells["age"] = [f"{one}-{one + 9}" for one in start]
    cells["period"] = [f"{one}-{one + 4}" for one in first]
    cells[LEVEL], last = np.array(world.levels)[level], level == len(world.levels) - 1
    rough = random.normal(0, 0.15, (8, 2, 3, len(world.levels)))[age // 10, male, place, level]
    by_age = np.where(last, -0.035, 0.025) * (age - 60)
    logits = np.array(world.logits)[level] + (level > 0) * (0.5 * male + by_age - 0.03 * last * (year - 2010) + rough)
    shares = softmax(logits.reshape(-1, len(world.levels)), axis=1).ravel()
    # The population ages, so that a crude trend would be wrong.
    cells["years"] = shares * expit((70 + 0.4 * (year - 2010) - age) / 8) / (1 + place)
    ratio = np.array(world.ratios)[level] ** np.where(male, 1.1, 1)
    change = np.resize(YEARLY_CHANGE, len(world.levels))[level] if len(world.years) > 1 else 0
    cells["risk"] = (
        1e-4 * expit((age - 58) / 8) * (1 + 0.3 * male + 0.1 * place) * ratio * (1 + change) ** (year - 2010)
    )
    return cells.assign(years=cells["years"] * world.cases / (cells["years"] @ cells["risk"]))


def _people(world, rows):
    parts = rows[LEVEL].str.split(" + ", regex=False)
    columns = {"smoking": parts.str[0]} | ({"drinking": parts.str[1]} if world.drinking else {})
    period = {"period": rows["year"]} if len(world.years) > 1 else {"region": rows["region"]}
    return rows[["sex"]].assign(age=rows["years_old"], **period, **columns).reset_index(drop=True)


def simulate(name, seed, world=None):
    """One study of a world: the keys for `build_study`, and the world's cells."""
    world, random = world or LEVEL_WORLDS[name], np.random.default_rng([seed, zlib.crc32(name.encode())])
    cells, by = population(world, random), world.stratifiers
    ill = cells.loc[cells.index.repeat(random.poisson(cells["years"] * cells["risk"]))]
    cases = _people(world, ill)
    # One histology goes with the exposure, and is tested less often, so the untested are unlike the tested.
    squamous = random.random(len(ill)) < 0.2 + 0.5 * ill["level"].to_numpy() / (len(world.levels) - 1)
    cases["histology"] = np.where(squamous, "Squamous", "Other")
    cases.loc[random.random(len(ill)) < np.where(squamous, 0.3, 0.05), "smoking"] = "Unknown"
    incidence = cells.groupby(by)[["years"]].sum().assign(count=ill.groupby(by).size()).fillna(0).reset_index()
    survey = _people(
        world, cells.groupby(by).sample(world.respondents, replace=True, weights="years", random_state=random)
    )
    exposure = {"exposure": "smoking", "levels": list(world.smoking), "restricted": False, "simulated": True}
    if world.drinking:
        exposure["second"] = {"exposure": "drinking", "levels": list(world.drinking)}
    values = {
        "analysis": "risk",
        "seed": seed,
        "strata": by,
        "lag": world.lag,
        "lags": [],
        "cases": {"file": cases, **exposure, "covariates": ["histology"], "accept": ["uneven smoking"]},
        "incidence": {"file": incidence, "count": "count", "person_years": "years", "restricted": False},
        "prevalence": {"file": survey.assign(age=survey["age"] - world.lag), **exposure},
        "scenario": [{"name": "Half move", "from": world.levels[-1], "to": world.levels[1], "share": SHARE_MOVED}],
    }
    return values, cells


def truths(world, cells):
    """For each table, rows with its labels and their `truth`."""
    by, levels, found = world.stratifiers, world.levels, {}
    sums = cells.assign(cases=cells["years"] * cells["risk"]).groupby([*by, LEVEL])[["years", "cases"]].sum()
    years, cases = (sums[name].unstack()[levels] for name in sums)
    risk, size = cases / years, years.sum(axis=1)

    def rows(labels=(), **quantities):
        """From frames with a column for each level, or series."""
        long = {name: own.stack() if own.ndim > 1 else own for name, own in quantities.items()}
        return pd.concat(long, names=["quantity"]).rename("truth").reset_index().assign(**dict(labels))

    def against_first(values):
        return values.div(values[levels[0]], axis=0)[levels[1:]]

    def overall(values):
        return values.sum().to_frame().T

    found["risk"] = rows(risk=risk, relative_risk=against_first(risk))
    standardised, everyone = overall(risk.mul(size / size.sum(), axis=0)), dict.fromkeys(by[1:], ALL)
    excess = overall(cases - years.mul(risk[levels[0]], axis=0))[levels[1:]]
    found["totals"] = rows(
        everyone,
        standardised_risk=standardised,
        standardised_relative_risk=against_first(standardised),
        attributable_cases=excess,
    )
    by_age = risk.groupby(by[1:]).sum()
    found["cumulative"] = rows({"to_age": 80}, risk=-np.expm1(-10 * by_age))
    prevented, every = SHARE_MOVED * years[levels[-1]] * (risk[levels[-1]] - risk[levels[1]]), cases.sum(axis=1)
    total = pd.Series([prevented.sum()])
    found["scenario strata"] = rows(cases_prevented=prevented, impact_fraction=prevented / every)
    found["scenario total"] = rows(dict.fromkeys(by, ALL), cases_prevented=total, impact_fraction=total / every.sum())
    for name, own, labels in (
        ("interaction strata", risk, {}),
        ("interaction total", standardised, dict.fromkeys(by, ALL)),
    ) * bool(world.drinking):
        neither, second, first, both = (own[level] for level in levels)
        found[name] = rows(
            labels,
            additive_interaction=(both - first - second + neither) / neither,
            ratio_interaction=both * neither / (first * second),
        )
    if "period" in by:
        weights = size.groupby(by[:2]).transform("sum") / size.sum()
        trend = risk.mul(weights, axis=0).groupby("period").sum()
        slopes = np.polyfit(5 * np.arange(len(trend)), np.log(trend), 1)[0]
        found["trends"] = rows({"sex": ALL}, standardised_risk=trend)
        found["annual_change"] = rows(
            {"sex": ALL}, standardised_risk=pd.DataFrame([np.expm1(slopes)], columns=trend.columns)
        )
    return found


def bands(world, result, cells):
    """A row for each true value, with its `part`, the result's limits, and whether they `held` it."""
    scored = []
    for part, truth in truths(world, cells).items():
        table = result[part.split()[0].replace("scenario", "scenarios")]
        labels = [name for name in truth if name in table]
        both = truth.astype(dict.fromkeys(labels, str)).merge(
            table.astype(dict.fromkeys(labels, str)), "left", labels, validate="1:1"
        )
        scored.append(both.assign(part=part))
    frame = pd.concat(scored, ignore_index=True)
    return frame.assign(held=frame["truth"].between(frame["lower"], frame["upper"]))
