"""A simulated cohort of survivors whose cases can be counted by hand."""

import numpy as np
import pandas as pd

from obverse.engine import build_study, run_study

PEOPLE = 900
RANDOM = np.random.default_rng(1)
TREATED = RANDOM.random(PEOPLE) < 0.4
IDS = np.arange(1, PEOPLE + 1)
PERSONS = pd.DataFrame({"id": IDS, "sex": RANDOM.choice(["F", "M"], PEOPLE)}).assign(
    born="1975-06-01", dx="1985-03-10", end="2010-03-10"
)


def diagnoses(chance, code):
    random = np.random.default_rng(2)
    days = pd.Timestamp("1992-01-01") + pd.to_timedelta(random.integers(0, 6000, PEOPLE), "D")
    return pd.DataFrame({"id": IDS, "date": days, "code": code})[random.random(PEOPLE) < chance]


EVENTS = diagnoses(np.where(TREATED, 0.3, 0.06), "I50")
LONG = pd.DataFrame({"id": IDS[TREATED], "name": "RT"})


def study(folder, exposures=LONG, persons=PERSONS, events=EVENTS, **changes):
    for name, table in (("persons", persons), ("exposures", exposures), ("events", events)):
        table.to_csv(folder / f"{name}.csv", index=False)
    layout = {"name": "name"} if "name" in exposures else {"each": list(exposures.columns[1:])}
    values = {
        "analysis": "late_effects",
        "persons": {"file": "persons.csv", "id": "id", "sex": "sex", "birth": "born", "index": "dx", "end": "end"},
        "exposures": {"file": "exposures.csv", "id": "id", **layout},
        "events": {"file": "events.csv", "id": "id", "date": "date", "code": "code"},
    }
    return build_study(values, folder).changed({key.replace("__", "."): own for key, own in changes.items()})


def run(*tables, **changes):
    return run_study(study(*tables, **changes))


def links(result):
    return result["links"][["exposure", "code", "observed", "cases"]].to_numpy().tolist()


def counted(among=True, treated=TREATED):
    case = np.isin(IDS, EVENTS["id"]) & among
    return [["RT", "I50", np.sum(case & treated), case.sum()]]
