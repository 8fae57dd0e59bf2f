"""OMOP's tables, as exported, give what the three plain ones do."""

import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError, build_study, run_study
from obverse.engine.analyses.late_effects.inputs import roles
from obverse.engine.tables.load import read_table
from support.late_effects.confounded_registry import confounded
from support.questions import question

MADE = confounded(1, 1500, 6, 30, 3, 2, (60, 120))[0]
PEOPLE = MADE.persons.rename(columns={"id": "person_id"})
DAY = pd.Timedelta(days=1)


def tables():
    ids, half = PEOPLE[["person_id"]], PEOPLE["diagnosed"] + 100 * DAY
    person = ids.assign(
        gender_concept_id=PEOPLE["sex"].map({"F": 8532, "M": 8507}), year_of_birth=PEOPLE["born"].dt.year
    )
    person["birth_datetime"] = PEOPLE["born"].dt.strftime("%Y-%m-%d 00:00:00")
    conditions = pd.concat(
        [
            MADE.events.rename(columns={"id": "person_id"}),
            ids.assign(date=PEOPLE["diagnosed"], code=PEOPLE["cancer"] + ".9"),
            ids.assign(date=half, code="C34.1"),
            ids.assign(date=PEOPLE["diagnosed"] - DAY, code="C44.3"),
            pd.DataFrame({"person_id": [-1], "date": pd.Timestamp("2000-01-01"), "code": "J18"}),
        ]
    )
    periods = [(PEOPLE["born"] - 900 * DAY, PEOPLE["born"] - 500 * DAY), (PEOPLE["born"] - 9 * DAY, half)]
    periods.append((half + DAY, PEOPLE["exit"] - 20 * DAY * PEOPLE["died"]))
    drugs = MADE.exposures.merge(MADE.persons).assign(concept=lambda own: 1000 + own["exposure"].str[-2:].astype(int))
    drugs = pd.concat([drugs, drugs.head(500).assign(concept=0)])
    return {
        "persons": pd.concat([person, person.head(1).assign(person_id=-1)]),
        "exposures": pd.DataFrame(
            {
                "person_id": drugs["id"],
                "drug_concept_id": drugs["concept"],
                "drug_exposure_start_date": drugs["diagnosed"],
            }
        ),
        "events": conditions.rename(columns={"date": "condition_start_date", "code": "condition_source_value"})
        .assign(condition_concept_id=0)
        .drop(columns="source"),
        "observation": pd.concat(
            ids.assign(observation_period_start_date=a, observation_period_end_date=b) for a, b in periods
        ),
        "deaths": ids.assign(death_date=PEOPLE["exit"])[PEOPLE["died"] == 1],
    }


def guessed(folder, own):
    values = {"analysis": "late_effects"}
    for key, table in (own | {"diagnoses": own["events"]}).items():
        table.to_csv(path := folder / f"{key}.csv", index=False)
        values[key] = {"file": path.name, **getattr(roles, f"guess_{key}")(read_table(path))}
    return build_study(values, folder)


def test_the_exported_tables_with_their_guessed_roles(tmp_path):
    found = run_study(guessed(tmp_path, tables()))
    wanted = run_study(MADE.study(tmp_path, persons={"primary": "cancer"}))
    numbers = ["code", "observed", "cases", "rate_ratio", "exposed_years"]
    assert len(wanted["links"]) >= 3 and found["summary"]["exposures"][0] == 6
    pd.testing.assert_frame_equal(found["links"][numbers], wanted["links"][numbers])
    for name in ("cohort", "cohort_by_cancer", "burden"):
        pd.testing.assert_frame_equal(found[name], wanted[name])
    assert found["flow"].query("step == 'No cancer among the diagnoses'")["rows"].item() == 1


def test_deaths_long_after_observation_are_a_question(tmp_path):
    own = tables()
    own["deaths"]["death_date"] += np.resize([0, 400], len(own["deaths"])) * DAY
    question(guessed(tmp_path, own), "over 60 days after")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"persons.index": "birth_datetime"}, "either a column of the persons or a table"),
        ({"observation": None}, "Say when follow-up ended"),
        ({"diagnoses.code": "person_id", "diagnoses.code_system": "other"}, "list those that are cancers"),
        ({"diagnoses.cancers": ["C50"]}, "has one of the cancers"),
    ],
)
def test_mistakes_get_a_message(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run_study(guessed(tmp_path, tables()).changed(changes))
