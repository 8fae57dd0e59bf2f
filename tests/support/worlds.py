"""Whole simulated populations with known risks, the three sources drawn from each, and a result's score against them.

A population has a cell for each year of age, sex, region and smoking habit. The truth is summed from those cells by
the definitions of the estimands alone, and shares no code with the analysis.
"""

import re
import string
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

ALL = "All"
RISKS = ["risk_exposed", "risk_unexposed"]
QUANTITIES = [*RISKS, "relative_risk"]
TOTALS = [*(f"standardised_{name}" for name in QUANTITIES), "cases", "attributable_cases", "attributable_fraction"]
LIMITS = ["median", "lower", "upper"]
UNKNOWN_SHARE = 0.1
SMOKERS = 0.25
DESIGN_STRATA = 15
CLUSTER_VARIATION = 0.3
"""The coefficient of variation of prevalence between a survey's clusters."""


def smooth(low, high):
    """Prevalence that is higher in men, peaks in middle age and differs a little by region."""

    def prevalence(cells, random):
        hump = np.exp(-(((cells["age"] - 57) / 16) ** 2))
        shape = cells["male"] + 0.6 * hump + 0.2 * np.sin(2 * cells["place"])
        return expit(np.interp(shape, [shape.min(), shape.max()], logit([low, high])))

    return prevalence


def rough(low, high, spread):
    """Smooth prevalence, with an independent normal error in each stratum's logit."""

    def prevalence(cells, random):
        errors = random.normal(0, spread, cells["stratum"].max() + 1)
        return expit(logit(smooth(low, high)(cells, random)) + errors[cells["stratum"]])

    return prevalence


def jumping(low, high):
    """Prevalence that has one of two values in each stratum, by the toss of a coin."""
    return lambda cells, random: random.choice([low, high], cells["stratum"].max() + 1)[cells["stratum"]]


def constant(ratio):
    return lambda strata: np.full(len(strata), float(ratio))


def checkerboard(low, high):
    """Relative risks that change with every step in age band, sex or region."""
    return lambda strata: np.where((strata["band"] + strata["male"] + strata["place"]) % 2, high, low)


def flat_share(share):
    """The relative risks that give every stratum the same exposed share of cases."""
    return lambda strata: np.exp(logit(share) - logit(strata["prevalence"].to_numpy()))


class World(NamedTuple):
    """The defaults are the ordinary world."""

    prevalence: Callable = smooth(0.04, 0.13)
    """From the cells and a generator, each cell's prevalence."""
    relative_risk: Callable = constant(6)
    """From the strata, each one's relative risk."""
    smoking: float = 0.6
    """The exposure's relative risk in smokers over that in others. Unless 1, smoking predicts a case's exposure."""
    edges: range = range(35, 76, 10)
    regions: int = 3
    cases: int = 8000
    respondents: int = 200
    """In each stratum."""
    clustered: bool = False

    @property
    def stratifiers(self):
        return ["age", "sex", "region"] if self.regions > 1 else ["age", "sex"]


WORLDS = {
    "ordinary": World(),
    "null": World(jumping(0.1, 0.4), constant(1), smoking=1),
    "rare": World(smooth(0.005, 0.01), constant(20)),
    "few_cases": World(cases=300),
    "checkerboard": World(smooth(0.1, 0.25), checkerboard(1, 8)),
    "flat_share": World(rough(0.1, 0.2, 0.6), flat_share(0.5)),
    "small_survey": World(rough(0.04, 0.13, 0.6), respondents=100),
    "clusters": World(clustered=True),
    "strata8": World(regions=1),
    "strata40": World(edges=range(30, 81, 5), regions=2),
    "strata300": World(rough(0.06, 0.18, 0.3), edges=range(30, 81, 5), regions=15, cases=20000, respondents=100),
}


def population(world, random):
    """Each cell's person-years, prevalence and yearly risks. Any roughness is drawn afresh."""
    edges = world.edges
    axes = [range(edges[0], edges[-1]), [0, 1], range(world.regions), [0, 1]]
    cells = pd.MultiIndex.from_product(axes, names=["age", "male", "place", "smoker"]).to_frame(index=False)
    age, male, place, smoker = (cells[name] for name in ("age", "male", "place", "smoker"))
    cells["band"] = (age - edges[0]) // edges.step
    cells["stratum"] = (cells["band"] * 2 + male) * world.regions + place
    cells["sex"] = np.where(male, "Male", "Female")
    cells["region"] = [f"Region {string.ascii_uppercase[number]}" for number in place]
    cells["smoking"] = np.where(smoker, "Smoker", "Non-smoker")
    # Regions differ in size and in age structure, so that standardising matters.
    alive = expit((72 + 4 * np.cos(2 * place) - age) / 8)
    cells["person_years"] = alive / (1 + 1.5 * place) ** 0.7 * np.where(smoker, SMOKERS, 1 - SMOKERS)
    cells["prevalence"] = world.prevalence(cells, random)
    by_group = np.where(male, 1, 0.5) * np.exp(0.25 * np.sin(3 * place + 1)) * np.where(smoker, 2.5, 1)
    cells["risk_unexposed"] = 1e-4 * expit((age - 50) / 9) * by_group
    cells["risk_exposed"] = cells["risk_unexposed"] * np.where(smoker, world.smoking, 1)
    unscaled = true_strata(world, cells)
    cells["risk_exposed"] *= (world.relative_risk(unscaled) / unscaled["relative_risk"]).to_numpy()[cells["stratum"]]
    scale = world.cases / true_strata(world, cells)["cases"].sum()
    return cells.assign(person_years=(cells["person_years"] * scale).round())


def true_strata(world, cells):
    """Each stratum's labels, person-years, expected cases, prevalence and risks."""

    def summed(values):
        return np.bincount(cells["stratum"], values)

    strata = cells.groupby("stratum")[["band", "male", "place", "sex", "region"]].first().reset_index(drop=True)
    strata["start"] = world.edges[0] + strata["band"] * world.edges.step
    strata["stop"] = strata["start"] + world.edges.step
    strata["age"] = [f"{start}-{stop - 1}" for start, stop in zip(strata["start"], strata["stop"], strict=True)]
    exposed, unexposed = _person_years(cells)
    with_it, without = summed(exposed * cells["risk_exposed"]), summed(unexposed * cells["risk_unexposed"])
    strata["person_years"], strata["cases"] = summed(cells["person_years"]), with_it + without
    strata["prevalence"] = summed(exposed) / strata["person_years"]
    strata["risk_exposed"], strata["risk_unexposed"] = with_it / summed(exposed), without / summed(unexposed)
    return strata.assign(relative_risk=strata["risk_exposed"] / strata["risk_unexposed"])


def _person_years(cells):
    return cells["person_years"] * cells["prevalence"], cells["person_years"] * (1 - cells["prevalence"])


def draw_cases(cells, random):
    """A Poisson number of exposed and of unexposed cases from every cell, in a random order."""
    parts = [
        cells.loc[cells.index.repeat(random.poisson(years * cells[risk]))].assign(exposure=level)
        for years, risk, level in zip(_person_years(cells), RISKS, ["Positive", "Negative"], strict=True)
    ]
    cases = pd.concat(parts).sample(frac=1, random_state=random).reset_index(drop=True)
    cases.loc[random.random(len(cases)) < UNKNOWN_SHARE, "exposure"] = "Unknown"
    return cases


def draw_clustered_survey(world, cells, random):
    """Weighted records from two clusters in each design stratum. A cluster's effect is shared by all the strata.

    Half of the respondents come from a quarter of the people, whose prevalence is 1.5 times the average, so the weights
    matter. That factor and the clusters' both average 1 in the population, which leaves the true prevalence as it is.
    """
    years = cells.groupby("stratum")["person_years"].transform("sum")
    chance = cells["person_years"] / years
    chosen = random.choice(len(cells), world.respondents * cells["stratum"].nunique(), p=chance / chance.sum())
    people, number = cells.iloc[chosen].reset_index(drop=True), len(chosen)
    cluster, oversampled = random.integers(2 * DESIGN_STRATA, size=number), random.random(number) < 0.5
    effects = random.gamma(CLUSTER_VARIATION**-2, CLUSTER_VARIATION**2, 2 * DESIGN_STRATA)
    exposed = random.random(number) < people["prevalence"] * effects[cluster] * np.where(oversampled, 1.5, 5 / 6)
    weight = years.to_numpy()[chosen] / world.respondents * np.where(oversampled, 0.5, 1.5)
    return people[world.stratifiers].assign(
        exposure=np.where(exposed, "Positive", "Negative"),
        weight=weight * random.gamma(16, 1 / 16, number),
        design_stratum=cluster // 2 + 1,
        cluster=cluster % 2 + 1,
    )


def simulate(name, seed):
    """One study of a world: the keys for `build_study`, and the truth for each stratum, indexed by the stratifiers."""
    world, random = WORLDS[name], np.random.default_rng([seed, zlib.crc32(name.encode())])
    cells, by = population(world, random), world.stratifiers
    truth, cases = true_strata(world, cells), draw_cases(cells, random)
    incidence = truth[by].assign(
        count=np.bincount(cases["stratum"], minlength=len(truth)), person_years=truth["person_years"].astype(int)
    )
    exposure = {"exposure": "exposure", "exposed": ["Positive"], "unexposed": ["Negative"]}
    if world.clustered:
        design = {"weight": "weight", "stratum": "design_stratum", "cluster": "cluster"}
        survey = {"file": draw_clustered_survey(world, cells, random), **exposure, "design": design}
    else:
        positive = random.binomial(world.respondents, truth["prevalence"])
        counts = truth[by].assign(positive=positive, tested=world.respondents)
        survey = {"file": counts, "positive": "positive", "tested": "tested"}
    public = {"restricted": False, "simulated": True}
    values = {
        "analysis": "risk",
        "seed": seed,
        "strata": by,
        "cases": {"file": cases[[*by, "smoking", "exposure"]], **exposure, "covariates": ["smoking"], **public},
        "incidence": {"file": incidence, "count": "count", "person_years": "person_years", **public},
        "prevalence": {**survey, **public},
    }
    return values, truth.set_index(by)


def true_totals(truth, levels):
    """For the strata that have these levels, with risks standardised to the ages of the whole population."""
    group = _having(truth, levels)
    within_band = group["person_years"] / group.groupby("band")["person_years"].transform("sum")
    weights = within_band * group["band"].map(truth.groupby("band")["person_years"].sum())
    exposed, unexposed = (np.average(group[risk], weights=weights) for risk in RISKS)
    cases = group["cases"].sum()
    attributable = cases - group["person_years"] @ group["risk_unexposed"]
    totals = [exposed, unexposed, exposed / unexposed, cases, attributable, attributable / cases]
    return dict(zip(TOTALS, totals, strict=True)) | {"prevented_cases": -attributable}


def true_cumulative(truth, levels, from_age, to_age):
    """With rates constant within bands, and no competing deaths."""
    group = _having(truth, levels)
    years = group["stop"].clip(from_age, to_age) - group["start"].clip(from_age, to_age)
    return {risk: -np.expm1(-(years @ group[risk])) for risk in RISKS}


def _having(truth, levels):
    chosen = np.ones(len(truth), bool)
    for name, level in levels.items():
        if level != ALL:
            chosen &= truth.index.get_level_values(name) == level
    if not chosen.any():
        raise KeyError(f"No stratum has the levels {levels}.")
    return truth[chosen]


def bands(result, truth):
    """A row for each band that is scored, with its `part`, `quantity`, limits, `truth`, and whether it `held` that.

    The parts are strata, all, groups, cumulative and contrasts. Marked bands count like any other, a bound is a
    one-sided band, and `held` is NaN where there is no number. A total is held against the whole of its group, even if
    it leaves strata out. A stratum or overall total that the result lacks has a row without a number.
    """
    by = list(truth.index.names)
    others, strata = by[1:], truth.to_dict("index")
    found = []

    def add(part, quantity, value, row):
        found.append((part, quantity, value, *(row.get(limit, np.nan) for limit in LIMITS)))

    def records(table):
        return result[table].to_dict("records") if table in result else []

    def key(row, names):
        return tuple(str(row[name]) for name in names)

    reported = {key(row, [*by, "quantity"]): row for row in records("risk")}
    if not any(labels[:-1] in strata for labels in reported):
        raise KeyError("The result has none of the world's strata.")
    for labels, true in strata.items():
        for quantity in QUANTITIES:
            add("strata", quantity, true[quantity], reported.get((*labels, quantity), {}))

    everyone = (ALL,) * len(others)
    groups = {everyone: {}}
    for row in records("totals"):
        groups.setdefault(key(row, others), {})[row["quantity"]] = row
    for labels, rows in groups.items():
        for quantity, value in true_totals(truth, dict(zip(others, labels, strict=True))).items():
            if quantity in rows or (labels == everyone and quantity in TOTALS):
                add("all" if labels == everyone else "groups", quantity, value, rows.get(quantity, {}))

    cumulative = [row for row in records("cumulative") if row["quantity"] in RISKS]
    last = max((row["to_age"] for row in cumulative), default=None)
    for row in cumulative:
        if row["to_age"] == last:
            true = true_cumulative(truth, {name: str(row[name]) for name in others}, row["from_age"], last)
            add("cumulative", row["quantity"], true[row["quantity"]], row)

    for row in records("contrasts"):
        if (quantity := row["quantity"]) in QUANTITIES:
            partner = key(row | {row["compared_by"]: row["against"]}, by)
            add("contrasts", quantity, strata[key(row, by)][quantity] / strata[partner][quantity], row)

    frame = pd.DataFrame(found, columns=["part", "quantity", "truth", *LIMITS]).astype(dict.fromkeys(LIMITS, float))
    missed = (frame["truth"] < frame["lower"]) | (frame["truth"] > frame["upper"])
    return frame.assign(held=(~missed).astype(float).where(frame[["lower", "upper"]].notna().any(axis=1)))


def claims(result, truth):
    """Whether the overall attributable or prevented total claims an effect, and whether a sentence does."""
    by_total = False
    if "totals" in result:
        totals = result["totals"]
        everyone = (totals[list(truth.index.names[1:])] == ALL).all(axis=1)
        rows = totals[everyone & totals["quantity"].astype(str).str.contains("attributable|prevented")]
        by_total = bool(((rows["lower"] > 0) | (rows["upper"] < 0)).any())
    texts = [statement.text for statement in (result.headline, *result.findings)]
    by_sentence = any("untested" in text and re.search(r"(reach(es)?|clear of) 1\b", text) for text in texts)
    return by_total, by_sentence


def score(result, truth):
    """One study's scores, as a dictionary of numbers.

    `held.X` counts the bands that hold the truth, among the `given.X` that have a number and the `rows.X` in all. X is
    a part of `bands`, or a part and a quantity, such as `all.standardised_relative_risk`. `width` is the median width
    of the strata's two-sided log bands for the relative risk, and `width.QUANTITY` that for each quantity. `bias` is
    the standardised relative risk's median over its truth. `claim` is true if `claim.total` or `claim.sentence` is.
    """
    frame, scores = bands(result, truth), {}
    for names in (frame["part"], frame["part"] + "." + frame["quantity"]):
        for name, held in frame["held"].groupby(names):
            scores |= {f"held.{name}": held.sum(), f"given.{name}": held.count(), f"rows.{name}": len(held)}
    strata = frame[frame["part"] == "strata"]
    with np.errstate(divide="ignore", invalid="ignore"):
        widths = np.log(strata["upper"] / strata["lower"]).groupby(strata["quantity"]).median()
    overall = frame[(frame["part"] == "all") & (frame["quantity"] == "standardised_relative_risk")].iloc[0]
    by_total, by_sentence = claims(result, truth)
    convergence = [check.status for check in result.checks if "convergence" in check.title.lower()]
    return scores | {
        **{f"width.{quantity}": width for quantity, width in widths.items()},
        "width": widths["relative_risk"],
        "bias": overall["median"] / overall["truth"],
        "claim": by_total or by_sentence,
        "claim.total": by_total,
        "claim.sentence": by_sentence,
        "converged": set(convergence) == {"pass"},
    }
