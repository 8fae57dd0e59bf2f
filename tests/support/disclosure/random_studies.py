"""Seeded, simulated studies of each analysis with small groups in awkward places, exported for the outsider."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from obverse.engine import ExportSettings, build_study, export_result, run_study
from obverse.engine.study.work import WorkFolder
from support.disclosure import outsider
from support.late_effects.simulated_registry import STUDY as LATE_EFFECTS
from support.simulated_surveillance import patients

TABLES = ExportSettings(figures=(), tables=("csv",), report=())


def with_groups(rows, random):
    """Covariates that nest and overlap but for a few people, and a batch of a few that a second export leaves out."""
    count = len(rows)

    def a_few():
        return np.isin(np.arange(count), random.choice(count, random.integers(0, 9), replace=False))

    smoker, drinker = random.random(count) < 0.45, random.random(count) < 0.4
    drinker = drinker & ~smoker | a_few()
    stage = random.choice(["I", "II", "III", "IV"], count, p=random.dirichlet([1, 3, 3, 4]))
    flags = {"current": smoker, "ever": smoker | a_few(), "drinks": drinker, "either": smoker | drinker}
    flags["early"] = np.isin(stage, ["I", "II"]) | a_few()
    batch = np.where(a_few() | (np.arange(count) == 0), "late", "main")
    return rows.assign(stage=stage, batch=batch, **{name: np.where(own, "yes", "no") for name, own in flags.items()})


def covariates(random):
    families = [["current", "ever"], ["current", "drinks", "either"], ["stage", "early"]]
    return sorted({name for family in families if random.random() < 0.6 for name in family} or {"stage"})


def variants(rows, section, values, random):
    """The study, and half the time the same without a few rows."""
    yield values, np.ones(len(rows), bool)
    if random.random() < 0.5:
        yield values | {section: values[section] | {"keep": {"batch": ["main"]}}}, (rows["batch"] == "main").to_numpy()


def risk(folder, random):
    count, starts = random.integers(150, 900), np.arange(30, 70, random.choice([10, 20]))
    rows = pd.DataFrame({"age": 69 - random.exponential(12, count).astype(int) % 40})
    rows["sex"] = random.choice(["Male", "Female"], count, p=[0.75, 0.25])
    unknown = random.choice([0, 0.02, 0.2])
    rows["hpv"] = random.choice(["P", "N", "U"], count, p=[*(random.dirichlet([6, 3]) * (1 - unknown)), unknown])
    rows = with_groups(rows, random).assign(dose=random.gamma(2, 10, count).round(2))
    rows.to_csv(folder / "cases.csv", index=False)
    width = starts[1] - starts[0]
    groups = pd.DataFrame([(start, sex) for start in starts for sex in ("Male", "Female")], columns=["start", "sex"])
    own = [
        ((rows["age"] - start).between(0, width - 1) & (rows["sex"] == sex)).sum() for start, sex in groups.to_numpy()
    ]
    same = random.random() < 0.4
    restricted = bool(same and (min(own) < 35 or random.random() < 0.5))  # a public count tells what it tells
    rows.attrs = {"rates_of_these": True} if same else {}
    groups["age"] = [f"{start}-{start + width - 1}" for start in groups.pop("start")]
    groups.assign(count=own if same else 4 * np.array(own) + 30, years=2e6).to_csv(folder / "rates.csv", index=False)
    groups.assign(k=random.binomial(400, 0.1, len(groups)), n=400).to_csv(folder / "survey.csv", index=False)
    cases = {"file": "cases.csv", "exposure": "hpv", "exposed": ["P"], "unexposed": ["N"], "unknown": ["U"]}
    values = {
        "analysis": "risk",
        "strata": ["age", "sex"],
        "model": {"trees": 10, "max_sweeps": 400},
        "cases": cases | {"covariates": covariates(random) + ["dose"] * (random.random() < 0.3)},
        "incidence": {"file": "rates.csv", "count": "count", "person_years": "years", "restricted": restricted},
        "prevalence": {"file": "survey.csv", "positive": "k", "tested": "n", "restricted": False},
    }
    return outsider.read_risk, rows, variants(rows, "cases", values, random)


def surveillance(folder, random):
    rows = with_groups(patients(random.integers(250, 700), 1.5, random.integers(10**6)), random)
    rows.to_csv(folder / "patients.csv", index=False)
    source = {"file": "patients.csv", "time": "months", "died": "died"}
    first_events = {"first_event": "first_event", "first_event_time": "first_event_months"}
    filters = [
        [{}],
        [{"current": "yes"}, {"ever": "yes"}],
        [{}, {"current": "yes"}, {"ever": "no"}],
        [{"current": "yes"}, {"drinks": "yes"}, {"either": "yes"}],
    ][random.integers(4)]

    def variant(more):
        kept = {f"Cohort {place}": own | more for place, own in enumerate(filters)}
        cohorts = [
            {"name": name, "estimate": source | first_events | {"keep": own}, "validate_on": source | {"keep": own}}
            for name, own in kept.items()
        ]
        values = {"analysis": "surveillance", "horizon": 36, "death_clock": "treatment", "cohort": cohorts}
        return values, {name: (rows[list(own)] == pd.Series(own)).all(axis=1).to_numpy() for name, own in kept.items()}

    return outsider.read_surveillance, rows, map(variant, [{}, {"batch": "main"}][: random.integers(1, 3)])


def late_effects(folder, random):
    count = random.integers(300, 900)
    rows = pd.DataFrame({"id": [f"S{number}" for number in range(count)], "born": "1980-01-01"})
    rows = with_groups(rows, random).assign(diagnosed="1990-01-01", exit="2015-12-31")
    rows["sex"] = random.choice(["Female", "Male", "Unknown"], count, p=[0.5, 0.495, 0.005])
    rows["died"] = 1 * (random.random(count) < random.choice([0.02, 0.2]))
    exposures = ["current", "ever", "drinks", "early"]
    rows[exposures] = rows[exposures] == "yes"
    rows["cancer"] = random.choice(["Brain", "Blood", "Eye"], count, p=[0.49, 0.49, 0.02])
    rows["dose"] = random.choice([1, 2, 3], count, p=[0.5, 0.4, 0.1])
    rows.to_csv(folder / "persons.csv", index=False)
    given = pd.concat(rows.loc[rows[name], ["id", "dose"]].assign(exposure=name) for name in exposures)
    given.to_csv(folder / "exposures.csv", index=False)
    pd.DataFrame({"age": ["0+"], "H90": 50, "I42": 50, "death": 100}).to_csv(folder / "rates.csv", index=False)
    study = LATE_EFFECTS | {
        "persons": LATE_EFFECTS["persons"] | {"primary": "cancer"},
        "exposures": LATE_EFFECTS["exposures"] | {"dose": "dose"},
        "dose_bands": {name: [2, 3] for name in given["exposure"]},
        "population": {"file": "rates.csv", "age": "age", "each": ["H90", "I42", "death"], "per": 1e5},
    }
    events = []
    for code, cause in zip(("H90", "I42", "E03", "N18"), exposures, strict=True):
        rows[code] = random.random(count) < np.where(rows[cause], random.uniform(0.05, 0.3), random.uniform(0, 0.05))
        years = random.integers(1997, 2015, rows[code].sum())
        events.append(rows.loc[rows[code], ["id"]].assign(code=code, date=[f"{year}-06-15" for year in years]))
    pd.concat(events).assign(source="inpatient").to_csv(folder / "events.csv", index=False)
    return outsider.read_late_effects, rows, variants(rows, "persons", study, random)


def imaging(folder, random):
    count = random.integers(60, 200)
    rows = pd.DataFrame({"id": [f"P{number}" for number in range(count)], "label": 1 * (random.random(count) < 0.5)})
    rows = with_groups(rows, random)
    features = {f"f{number}": random.standard_normal(count) + rows["label"] for number in range(3)}
    rows.assign(**features).to_csv(folder / "features.csv", index=False)
    values = {
        "analysis": "imaging",
        "features": {"file": "features.csv", "id": "id", "label": "label", "describe": covariates(random)},
        "validation": {"repeats": 2, "permutations": 19},
    }
    return outsider.read_imaging, rows, variants(rows, "features", values, random)


MAKERS = (risk, surveillance, late_effects, risk, imaging)


def attack(seed, make=None, profile=None):
    """What the outsider knows after reading each package of one random study."""
    folder, random = Path(tempfile.mkdtemp()), np.random.default_rng(seed)
    make, profile = make or MAKERS[seed % len(MAKERS)], profile or list(outsider.PROFILES)[seed % 3]
    try:
        (read, rows, studies), knowledge, work = make(folder, random), outsider.Knowledge(profile), WorkFolder()
        for number, (values, used) in enumerate(studies):
            result = run_study(build_study(values | {"export": {"disclosure": profile}}, folder), work)
            export_result(result, package := folder / f"package-{number}", TABLES)
            read(knowledge, package, rows, used)
        return knowledge
    finally:
        shutil.rmtree(folder)
