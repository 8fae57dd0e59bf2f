"""A simulated registry of childhood-cancer survivors, with planted links. Run it to remake the example's data."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from obverse.engine import build_study

END = 2016
STUDY = {
    "analysis": "late_effects",
    "persons": {
        "file": "persons.csv",
        "id": "id",
        "sex": "sex",
        "birth": "born",
        "index": "diagnosed",
        "end": "exit",
        "death": {"column": "died"},
    },
    "exposures": {"file": "exposures.csv", "id": "id", "name": "exposure"},
    "events": {"file": "events.csv", "id": "id", "date": "date", "code": "code", "source": "source"},
}


@dataclass
class Registry:
    persons: pd.DataFrame
    exposures: pd.DataFrame
    events: pd.DataFrame
    planted: set

    def write(self, folder, prefix=""):
        for name in ("persons", "exposures", "events"):
            getattr(self, name).to_csv(folder / f"{prefix}{name}.csv", index=False)

    def study(self, folder, **changes):
        self.write(folder)
        values = {
            **STUDY,
            **{k: {**STUDY[k], **v} if isinstance(STUDY.get(k), dict) else v for k, v in changes.items()},
        }
        if (self.persons["group"] == "control").any():
            values["persons"] = {"group": "group", "controls": ["control"], **values["persons"]}
        return build_study(values, folder)

    def score(self, pairs):
        """False links, precision and recall."""
        pairs = set(pairs)
        true = len(pairs & self.planted)
        return len(pairs) - true, true / max(len(pairs), 1), true / max(len(self.planted), 1)


def as_dates(years):
    return np.round((years - 1970) * 365.25).astype("datetime64[D]")


def protocols(random, years, ages, causes):
    """Each of 16 diagnoses has its usual treatments, and each treatment its era and its ages."""
    diagnoses = min(16, causes // 3)
    diagnosis = random.choice(diagnoses, len(years), p=random.dirichlet(np.full(diagnoses, 3)))
    usual = np.where(random.random((diagnoses, causes)) < 0.1, random.normal(0, 1.3, (diagnoses, causes)), -4.8)
    trends = np.outer(years - 1992, random.normal(0, 0.05, causes)) + np.outer(ages - 9, random.normal(0, 0.05, causes))
    exposed = random.logistic(size=trends.shape) < usual[diagnosis] + trends + random.normal(0, 0.6, (len(years), 1))
    exposed[:, :diagnoses] = diagnosis[:, None] == np.arange(diagnoses)
    return exposed


def registry(seed, survivors=2315, causes=164, codes=1332, links=100, controls=0, plan=None):
    """A link adds a constant rate, worth 5 to 50 events in a registry of 2,315. `plan` gives the example's own."""
    random, people = np.random.default_rng(seed), survivors + controls
    partner = np.arange(people) % survivors
    index, age = random.uniform(1970, 2011, survivors)[partner], random.uniform(0, 18, survivors)[partner]
    sex, control = random.choice(["F", "M"], survivors)[partner], np.arange(people) >= survivors
    death = index + random.exponential(np.where(control, 700, 130)) + 5 * (random.random(people) < 0.97)
    end = np.minimum.reduce([death, index + random.exponential(400, people), np.full(people, END)])
    if plan:
        names, exposed, labels, planted = plan(random, index[:survivors])
    else:
        names = [f"cause {number:03}" for number in range(causes)]
        exposed = protocols(random, index[:survivors], age[:survivors], causes)
        every = [f"{letter}{number:02}" for letter in "ABEFGHIJKLMRST" for number in range(100)]
        labels, years = every[:codes], (end - index - 5).clip(0)[:survivors] @ exposed * 2315 / survivors
        pairs = zip(random.choice(np.flatnonzero(years > 300), links), random.choice(codes, links), strict=True)
        planted = {(cause, code): 5 * 10 ** random.random() / years[cause] for cause, code in pairs}
    who, when, what = [], [], []
    for code in range(len(labels)):
        base, by_age, by_era = random.normal(-8.3 + 1.2 * bool(plan), 1.3), *random.normal(0.02, [0.03, 0.02])
        # Thinning: the rate is highest at one end of a life.
        slope, start = by_age + by_era, base - by_age * 25 + by_era * (index - age - 2000) - 0.25 * control
        top = np.exp(start + np.maximum(0, slope * (end - index + age)))
        person = np.repeat(np.arange(people), random.poisson(top * (end - index + age)))
        at = random.uniform(0, (end - index + age)[person])
        kept = random.random(len(at)) < np.exp(start[person] + slope * at) / top[person]
        person, at = person[kept], (index - age)[person[kept]] + at[kept]
        for (cause, target), rate in planted.items():
            if target == code:
                own = np.flatnonzero(exposed[:, cause])
                extra = index[own] + 5 + random.exponential(1 / rate, len(own))
                person, at = np.append(person, own[extra < end[own]]), np.append(at, extra[extra < end[own]])
        again = at + random.exponential(2, len(at))
        repeats = (random.random(len(at)) < 0.3) & (again < end[person])
        who += [person, person[repeats]]
        when += [at, again[repeats]]
        what.append(np.full(len(person) + repeats.sum(), labels[code]))
    ids, (person, cause) = np.array([f"S{number:06}" for number in range(people)]), np.nonzero(exposed)
    who, when = np.concatenate(who), np.concatenate(when)
    source = np.where((when > 1997.01) & (random.random(len(who)) < 0.6), "outpatient", "inpatient")
    persons = {"id": ids, "group": np.where(control, "control", "survivor"), "sex": sex, "born": as_dates(index - age)}
    persons |= {"diagnosed": as_dates(index), "exit": as_dates(end), "died": (end == death).astype(int)}
    events = pd.DataFrame({"id": ids[who], "date": as_dates(when), "code": np.concatenate(what), "source": source})
    return Registry(
        pd.DataFrame(persons),
        pd.DataFrame({"id": ids[person], "exposure": np.array(names)[cause]}),
        events.sort_values(["id", "date"], ignore_index=True),
        {(names[cause], labels[code]) for cause, code in planted},
    )


REGIMENS = {
    "Leukaemia": {
        "Vincristine": 0.9,
        "Steroids": 0.8,
        "Anthracyclines": 0.6,
        "Methotrexate": 0.8,
        "Cranial radiation": 0.3,
    },
    "Brain tumour": {"Cranial radiation": 0.6, "Brain surgery": 0.8, "Cisplatin": 0.3, "Vincristine": 0.3},
    "Lymphoma": {"Neck radiation": 0.5, "Anthracyclines": 0.5, "Steroids": 0.5, "Bleomycin": 0.4, "Vincristine": 0.5},
    "Kidney tumour": {"Nephrectomy": 0.8, "Vincristine": 0.8, "Abdominal radiation": 0.4, "Anthracyclines": 0.3},
    "Sarcoma": {"Cisplatin": 0.5, "Anthracyclines": 0.6, "Methotrexate": 0.4, "Ifosfamide": 0.5},
}
EXAMPLE_LINKS = {
    ("Cranial radiation", "E23"): 0.012,
    ("Cranial radiation", "D32"): 0.005,
    ("Anthracyclines", "I42"): 0.004,
    ("Cisplatin", "H90"): 0.014,
    ("Neck radiation", "E03"): 0.02,
    ("Cranial radiation", "E03"): 0.005,
    ("Brain surgery", "G40"): 0.009,
    ("Nephrectomy", "I10"): 0.016,
    ("Ifosfamide", "N18"): 0.011,
    ("Steroids", "M87"): 0.004,
}
OTHER_CODES = (
    "A09 B34 D50 E10 E11 E66 F10 F32 F41 G43 H25 H66 J18 J35 J45 K21 K35 K40 K80 L20 L40 M17 M54 N20 R10 R55 S06 S52"
)


def example_plan(random, index):
    names = list(dict.fromkeys([*REGIMENS, *(name for own in REGIMENS.values() for name in own)]))
    chances = np.array(
        [
            [{cancer: 1, **own}.get(name, 0.02 * (name not in REGIMENS)) for name in names]
            for cancer, own in REGIMENS.items()
        ]
    )
    exposed = (
        random.random((len(index), len(names))) < chances[random.choice(5, len(index), p=[0.3, 0.25, 0.2, 0.1, 0.15])]
    )
    labels = [*dict.fromkeys(code for _, code in EXAMPLE_LINKS), *OTHER_CODES.split()]
    return names, exposed, labels, {(names.index(a), labels.index(b)): rate for (a, b), rate in EXAMPLE_LINKS.items()}


def example():
    """With the first cancer beside each person, and doses of anthracyclines to which cardiomyopathy is proportional."""
    made = registry(1, 2000, controls=2000, plan=example_plan)
    is_cancer = made.exposures["exposure"].isin(REGIMENS)
    made.persons["first_cancer"] = made.persons["id"].map(made.exposures[is_cancer].set_index("id")["exposure"])
    given = made.exposures[~is_cancer]
    # Weighting a gamma distribution by its value adds 1 to its shape.
    shape = 2 + given["id"].isin(made.events.query("code == 'I42'")["id"])
    doses = 10 * np.ceil(np.random.default_rng(1).gamma(shape, 11)).astype(int)
    made.exposures = given.assign(
        dose=pd.Series(doses, given.index, "Int64").where(given["exposure"] == "Anthracyclines")
    )
    return made


if __name__ == "__main__":
    example().write(Path(sys.argv[1]), "simulated_")
