"""First cancers, covariates and the period of diagnosis, as causes and as confounders."""

import numpy as np
import pandas as pd
import pytest

from obverse.engine import run_study
from obverse.engine.analyses.late_effects.model.person_time import FollowUp
from support.late_effects.confounded_registry import ROLES, confounded
from support.late_effects.small_cohort import IDS, PEOPLE, PERSONS, TREATED, counted, diagnoses, links, run, study
from support.questions import prepared

RANDOM = np.random.default_rng(5)


def treated(chance):
    return pd.DataFrame({"id": IDS, "name": "RT"})[np.random.default_rng(6).random(PEOPLE) < chance]


def test_a_first_cancer_explains_its_treatment_away(tmp_path):
    persons = PERSONS.assign(cancer=np.where(TREATED, "C71.9", "C91"))
    exposures = treated(np.where(TREATED, 0.8, 0.1))
    unadjusted = run(tmp_path, exposures, persons)
    assert links(unadjusted)[0][0] == "RT" and "not adjusted for the first cancer" in unadjusted.headline.text
    assert any("not adjusted for 'cancer'" in check.statement.text for check in unadjusted.checks)
    result = run(tmp_path, exposures, persons, persons__primary="cancer")
    assert links(result) == [["C71", *counted()[0][1:]]] and "not adjusted" not in result.headline.text
    assert result["explained_away"][["exposure", "explained_by"]].to_numpy().tolist() == [["RT", "First cancer C71"]]
    table = result["cohort_by_cancer"]
    assert table["people"].tolist() == [TREATED.sum(), (~TREATED).sum()]
    assert table["female"][0] == (TREATED & (PERSONS["sex"] == "F")).sum()


def test_a_number_is_a_covariate_in_bands(tmp_path):
    size = RANDOM.uniform(0, 80, PEOPLE)
    events = diagnoses(np.where(size >= 60, 0.5, 0.05), "I50")
    result = run(tmp_path, treated(size / 100), PERSONS.assign(size=size), events, persons__covariates="size")
    assert result["links"][["exposure", "kind"]].to_numpy().tolist() == [["size: 60 or more", "covariate"]]


def test_the_period_of_diagnosis_explains_a_treatment_away(tmp_path):
    persons = PERSONS.assign(dx=np.where(TREATED, "1978-03-10", "1983-03-10"), born="1970-01-01")
    result = run(tmp_path, treated(np.where(TREATED, 0.9, 0.1)), persons, study_start=1991)
    assert links(result) == [] and "diagnosis" in result["explained_away"]["explained_by"].item()


def test_a_first_cancer_that_the_exposures_list_is_not_its_own_rival(tmp_path):
    persons = PERSONS.assign(cancer=np.where(TREATED, "RT", "Other"))
    result = run(tmp_path, persons=persons, persons__primary="cancer")
    assert links(result) == counted() and result["links"]["status"][0] == "direct"


@pytest.mark.slow
def test_few_treatments_are_blamed_for_cancers_stages_or_eras(tmp_path):
    false, found = {1: 0, 2: 0}, 0
    for seed in range(5):
        made = confounded(seed, codes=40)[0]
        for revision in false:
            own = run_study(made.study(tmp_path, persons=ROLES, revision=revision))["links"].query("kind == 'exposure'")
            pairs = set(zip(own["exposure"], own["code"], strict=True))
            false[revision] += len(pairs - made.planted)
        found += len(pairs & made.planted)
    assert false[1] > 50 and false[2] <= 2 and found >= 22


@pytest.mark.parametrize("fatal", [False, True])
def test_the_test_holds_its_level_in_strata_of_a_few_people(tmp_path, fatal):
    random = np.random.default_rng(0)
    persons = PERSONS.assign(centre=[f"C{own}" for own in IDS % 200])
    days = pd.Timestamp("1990-04-01") + pd.to_timedelta(random.integers(0, 7000, PEOPLE), "D")
    events = pd.DataFrame({"id": IDS, "date": days, "code": "I50"})[random.random(PEOPLE) < 0.25]
    if fatal:
        persons["end"] = persons["id"].map(events.set_index("id")["date"]).fillna(pd.Timestamp("2010-03-10"))
    exposures = pd.DataFrame(1 * (random.random((PEOPLE, 300)) < 0.2)).add_prefix("drug ")
    own = prepared(
        study(
            tmp_path,
            exposures.set_axis(pd.Index(IDS, name="id")).reset_index(),
            persons,
            events,
            persons__covariates="centre",
        )
    )
    p = np.exp(FollowUp.of(own, True).outcome(0, range(300), [0]).log_p(range(300)))
    assert 0.01 < np.mean(p < 0.05) < 0.09
