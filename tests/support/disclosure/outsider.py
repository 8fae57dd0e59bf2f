"""Someone outside the enclave who reads exported files, and knows which groups of the raw rows contain which.

Nothing here uses Obverse's own account of its counts. A reader turns each exported count into a mask over the raw rows.
"""

import itertools
import json
import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.linalg import null_space
from scipy.optimize import Bounds, LinearConstraint, milp

PROFILES = {"cms": (10, 0, 1), "uscs": (15, 0, 0), "uk": (9, 2, 0)}
"""The largest small count, how far a released one may be from the truth, and the least that a withheld one can be."""


@dataclass
class Knowledge:
    profile: str
    groups: list = field(default_factory=list)
    """Each named group's mask, and its released count or NaN."""

    def learn(self, name, mask, value=np.nan):
        mask, value = np.asarray(mask, bool), np.nan if value is None else float(value)
        assert np.isnan(value) or abs(value - mask.sum()) <= PROFILES[self.profile][1], f"{name} is misread"
        self.groups.append((name, mask, value))

    def leaks(self):
        """The small groups whose size is released, follows by subtraction, or is hemmed in."""
        largest, slack, least = PROFILES[self.profile]
        names, masks, values = map(np.array, zip(*self.groups, strict=True))
        atoms, size = np.unique(masks, axis=1, return_counts=True)
        known, true = ~np.isnan(values), masks.sum(axis=1)
        found = {f"{name} is shown" for name in names[known & (true <= largest) & (true >= least)]}
        if not slack and known.any():
            found |= _by_subtraction(names, atoms, size, known, largest)
        limits = np.where(known, values - slack, np.minimum(least, true)), np.where(known, values + slack, np.inf)
        rows = LinearConstraint(atoms.astype(float), *limits)
        small = np.flatnonzero(~known & (true > 0) & (true <= largest))
        for row in small[np.unique(atoms[small], axis=0, return_index=True)[1]][:40]:
            larger = LinearConstraint(atoms[[row]].astype(float), largest + 1, np.inf)
            if not milp(np.zeros(len(size)), constraints=[rows, larger], bounds=Bounds(0, np.inf)).success:
                found.add(f"{names[row]} is known to be small")
        return sorted(found)


def _by_subtraction(names, atoms, size, known, largest):
    """Any group, overlap or difference of two or three whose size no change that the release allows can alter."""
    free = null_space(atoms[known].astype(float))
    change = free @ np.random.default_rng(1).standard_normal(free.shape[1])
    first = np.unique(atoms, axis=0, return_index=True)[1]
    names, atoms = names[first], atoms[first].astype(float)
    found = set()
    for name, own in [("everyone", np.ones(len(size))), *zip(names, atoms, strict=True)]:
        for how, sides in (("and", atoms), ("less", 1 - atoms)):
            people, moved = ((sides * own * weight) @ (1 - atoms).T for weight in (size, change))
            for one, other in np.argwhere((people > 0) & (people <= largest) & (np.abs(moved) < 1e-9))[:1]:
                found.add(f"{name} {how} {names[one]}, less {names[other]}, is {people[one, other]:.0f}")
    return found


def table(package, name):
    path = package / f"{name}.csv"
    return pd.read_csv(path, keep_default_na=False, na_values=[""]).to_dict("records") if path.exists() else []


def _flow(knowledge, package, source, rows, used):
    left = np.ones(len(rows), bool)
    for row in table(package, "flow"):
        if row["source"] == source:
            mask = {"Read": used | True, "Used": used}.get(row["step"])
            if filtered := re.fullmatch(r"Filtered out: (\w+) is not (\w+)", row["step"]):
                mask = left & (rows[filtered[1]] != filtered[2]).to_numpy()
                left = left & ~mask
            if mask is not None:
                knowledge.learn(f"{source}: {row['step']}", mask, row["rows"])


def _at_level(rows, column, label):
    ends = [float(number) for number in re.findall(r"\d+\.?\d*", str(label))]
    if label == "any value" or column in ("Overall", "All"):
        return np.ones(len(rows), bool)
    if column not in ("age", "dose"):
        return (rows[column] == label).to_numpy()
    low, high = ends[0], ends[-1] + (column == "age")
    low, high = (
        (-np.inf, low) if label.startswith("below") else (low, np.inf) if label.endswith("more") else (low, high)
    )
    return ((low <= rows[column]) & (rows[column] < high)).to_numpy()


def read_risk(knowledge, package, rows, used):
    """`rows` have age, sex, hpv and covariates, and the incidence table counts them too if it is restricted."""
    by_status = {"exposed": ["P"], "unexposed": ["N"], "unknown": ["U"], "tested": ["P", "N"], "cases": ["P", "N", "U"]}

    def learn(name, mask, **values):
        for key, statuses in by_status.items():
            knowledge.learn(f"{name} {key}", used & mask & rows["hpv"].isin(statuses), values.get(key))

    def stratum(row):
        return f"{row['age']}, {row['sex']}", _at_level(rows, "age", row["age"]) & (rows["sex"] == row["sex"])

    for row in table(package, "case_counts"):
        learn(*stratum(row), **{key: row[key] for key in ("cases", "tested", "exposed")})
    for row in table(package, "risk")[::8]:
        learn(*stratum(row), tested=row["tested_cases"], exposed=row["exposed_cases"])
    for row in table(package, "sample"):
        counts = {key: row[key] for key in ("cases", "exposed", "unexposed", "unknown")}
        learn(f"{row['covariate']} {row['level']}", _at_level(rows, row["covariate"], row["level"]), **counts)
    for row in table(package, "fit_check")[::2]:
        where = dict(zip(("age", "sex"), row["level"].split(", "), strict=False))
        own = (
            stratum(where)
            if row["covariate"] == "(stratum)"
            else (row["level"], _at_level(rows, row["covariate"], row["level"]))
        )
        exposed = np.round(row["share"] * row["tested"]) if knowledge.profile != "uk" else None
        learn(*own, tested=row["tested"], exposed=exposed)
    for row in table(package, "table_1"):
        learn(
            f"{row['stratifier']} {row['level']}",
            _at_level(rows, row["stratifier"], row["level"]),
            **{row["exposure_level"]: row["cases"]},
        )
    if "rates_of_these" in rows.attrs:
        for row in table(package, "incidence"):
            implied = np.round((row["estimate"] / row["se"]) ** 2) if knowledge.profile != "uk" and row["se"] else None
            name, mask = stratum(row)
            for value in (row.get("cases"), implied):
                knowledge.learn(f"{name} incidence", mask, value)
    summary = json.loads((package / "summary.json").read_text())
    learn("all", True, cases=summary["cases"], tested=summary["cases_used"])
    _flow(knowledge, package, "Cases", rows, used)
    for row in table(package, "flow"):
        if key := {"Exposure unk": "unknown", "Fitted, and ": "tested"}.get(row["step"][:12]):
            learn("flow", True, **{key: row["rows"]})


def read_surveillance(knowledge, package, rows, cohorts):
    """`cohorts` gives each one's rows, which serve for both estimation and validation over 36 months."""
    first, died = rows["first_event"], rows["died"] == 1
    events = {
        "to_locoregional": (first == "locoregional", "first_event_months"),
        "to_distant": (first == "distant", "first_event_months"),
        "other_death": (first == "death", "months"),
        "locoregional_to_death": (died & (first == "locoregional"), "months"),
        "distant_to_death": (died & (first == "distant"), "months"),
        "survival": (died, "months"),
    }

    def between(cohort, event, start, end):
        had, time = events.get(event) or events[f"to_{event}"]
        return cohorts[cohort] & had & (start < rows[time]) & (rows[time] <= end)

    for row in table(package, "probabilities"):
        start, end = [*map(int, re.findall(r"\d+", row["months"])), 36][:2]
        name = f"{row['cohort']} {row['transition']} {row['months']}"
        knowledge.learn(name, between(row["cohort"], row["transition"], start - 1, end), row["events"])
    for row in table(package, "validation"):
        knowledge.learn(f"{row['cohort']} patients", cohorts[row["cohort"]], row["patients"])
        knowledge.learn(f"{row['cohort']} deaths", between(row["cohort"], "survival", 0, 36), row["deaths"])
    for row in table(package, "observed"):
        # A point and its limits are taken to tell both its events and its patients exactly.
        so_far = between(row["cohort"], row["outcome"], 0, row["month"])
        for name, mask in ((f"{row['outcome']} by {row['month']}", so_far), ("patients", cohorts[row["cohort"]])):
            knowledge.learn(f"{row['cohort']} {name}", mask, None if np.isnan(row["median"]) else mask.sum())
    for cohort, use in itertools.product(cohorts, ("estimation", "validation")):
        _flow(knowledge, package, f"{cohort}, {use}", rows, cohorts[cohort])


def read_late_effects(knowledge, package, rows, used):
    """`rows` are survivors, with a column that is true or false for each exposure and each code."""

    def learn(exposure, code, exposed=None, unexposed=None, cases=None):
        for name, who, value in (("exposed", rows[exposure], exposed), ("others", ~rows[exposure], unexposed)):
            knowledge.learn(f"{exposure} {code} {name}", used & who & rows[code], value)
        knowledge.learn(code, used & rows[code], cases)

    cancers = pd.get_dummies(rows["cancer"]) if "cancer" in rows else pd.DataFrame()
    rows = rows.join(cancers)
    for row in table(package, "doses"):
        exposure, code = re.match(r"\d+\. (\w+) → (\w+)", row["link"]).groups()
        band = ["Unexposed", "under 2", "2 to under 3", "3 or more"].index(row["dose"])
        knowledge.learn(
            f"{exposure} {code} {band}", used & rows[code] & (rows["dose"] * rows[exposure] == band), row["cases"]
        )
    for row in table(package, "sir"):
        knowledge.learn(row["code"], used & rows[row["code"]], row["observed"])
    for row in table(package, "smr"):
        among = used & ((rows["sex"] == row["sex"]) | (row["sex"] == "All"))
        knowledge.learn(f"{row['sex']} deaths", among & (rows["died"] == 1), row["observed"])
    for row in table(package, "cohort_by_cancer"):
        for column, among in (("people", True), ("female", rows["sex"] == "Female"), ("deaths", rows["died"] == 1)):
            knowledge.learn(
                f"{row['first_cancer']} {column}", used & rows[row["first_cancer"]] & among, row.get(column)
            )
    for row in table(package, "links"):
        learn(row["exposure"], row["code"], row["observed"], cases=row["cases"])
    for row in table(package, "rates"):
        exposure, code = re.match(r"\d+\. (\w+) → (\w+)", row["link"]).groups()
        learn(exposure, code, **{row["group"].split()[0].lower(): row["cases"]})
    for row in table(package, "cohort"):
        knowledge.learn(row["sex"], used & (rows["sex"] == row["sex"]), row["people"])
        knowledge.learn(f"{row['sex']} deaths", used & (rows["sex"] == row["sex"]) & (rows["died"] == 1), row["deaths"])
    knowledge.learn("survivors", used, json.loads((package / "summary.json").read_text())["survivors"])
    _flow(knowledge, package, "Persons", rows, used)


def read_imaging(knowledge, package, rows, used):
    for row in table(package, "patients"):
        level = row["variable"] == "Patients" or rows[row["variable"]] == row["level"]
        for label, side in enumerate(("negative", "positive")):
            name = f"{row['variable']} {row['level']} {side}"
            knowledge.learn(name, used & level & (rows["label"] == label), row[side])
    knowledge.learn("patients", used, json.loads((package / "summary.json").read_text())["patients"])
    _flow(knowledge, package, "Features", rows, used)


def ranks_told(order, sizes):
    """Whether rows stand in the order of their true sizes."""
    sizes = np.array([sizes[row] for row in order])
    return len(set(sizes)) > 3 and bool((np.diff(sizes) <= 0).all() or (np.diff(sizes) >= 0).all())


def flags_tell(flags):
    """Whether a flag differs among rows whose counts are all withheld."""
    return pd.Series(flags).nunique(dropna=False) > 1


def values_told(labels, values):
    """The values that only one person has, and that a cut point is or lies halfway to."""
    cuts = [float(number) for label in labels for number in re.findall(r"\d+\.?\d*", str(label))]
    distinct, people = np.unique(values, return_counts=True)
    halfway = (distinct[1:] + distinct[:-1]) / 2
    told = np.append(distinct[people == 1], halfway[(people[1:] == 1) | (people[:-1] == 1)])
    return [cut for cut in cuts if np.isclose(told, cut, rtol=0, atol=1e-9).any()]


def rounded_counts_told(rows, true, share, count, size):
    """The rows in which a share fits no counts within the rounding but the true ones, which rounding had changed."""
    told = []
    for row, (had, of) in zip(rows, true, strict=True):
        if not np.isnan(row[share] + row[count] + row[size]) and had != row[count]:
            digits = len(f"{row[share]:.12g}".strip("0.").replace(".", ""))
            box = itertools.product(row[count] + np.arange(-2, 3), row[size] + np.arange(-2, 3))
            fitting = {k for k, n in box if f"{k / n:.{max(digits, 2)}g}" == f"{row[share]:.{max(digits, 2)}g}"}
            told += [(had, of)] * (fitting == {had})
    return told
