"""Simulated tables of features."""

import numpy as np
import pandas as pd

from obverse.engine import build_study


def table(patients=40, seed=1):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(patients, 6)), columns=list("abcdef"))
    frame = frame.assign(id=[f"WHO{number}" for number in range(patients)], label=np.arange(patients) % 2)
    return frame.assign(c=frame["c"] + 3 * frame["label"], site=random.choice(["x", "y"], patients))


def feature_study(frame, folder, **more):
    frame.to_csv(folder / "features.csv", index=False)
    features = {"file": "features.csv", "id": "id", "label": "label", **more.pop("features", {})}
    values = {"analysis": "imaging", "features": features, "validation": {"repeats": 2, "permutations": 19}}
    return build_study(values | more, folder)


def correlated(random, rows, features):
    return random.normal(size=(rows, 12)) @ random.normal(size=(12, features)) / 3 + random.normal(
        size=(rows, features)
    )


def without_signal(kind, seed, patients=60, features=100):
    """The label has nothing to do with the tumour: it is noise, or follows the site, or is shared by like lesions."""
    random = np.random.default_rng(seed)
    site = random.integers(3 if kind == "site" else 1, size=patients)
    label = random.random(patients) < (np.array([0.15, 0.5, 0.85])[site] if kind == "site" else 0.45)
    values = correlated(random, patients, features) * random.uniform(0.6, 1.6, (3, features))[site]
    values += random.normal(size=(3, features))[site]
    person = np.repeat(np.arange(patients), random.integers(1, 5, patients) if kind == "lesions" else 1)
    frame = pd.DataFrame(values[person] + 0.3 * random.normal(size=(len(person), features))).add_prefix("f")
    frame = frame.assign(id=[f"L{number}" for number in range(len(person))], label=label[person] * 1)
    extra = {"site": {"centre": np.take(["A", "B", "C"], site[person])}, "lesions": {"patient_id": person}}
    return frame.assign(**extra.get(kind, {}))


ROLES = {"noise": {}, "site": {"site": "centre"}, "lesions": {"group": "patient_id"}}
