"""Each fault gets one message that names the file, the column and the cause."""

import pytest

from obverse.engine import InputError
from support.small_risk import INCIDENCE, PREVALENCE, SmallStudy, small_cases

RATES = {"file": "rates.csv", "rate": "count", "per": 1e5}
PROPORTIONS = {"file": "survey.csv", "proportion": "k"}
FAULTS = {
    "missing file": ({"cases.file": "gone.csv"}, {}, ["gone.csv"]),
    "missing column": ({"cases.covariates": ["maritol"]}, {}, ["registry.csv", "'maritol'", "'marital'"]),
    "missing stratifier": ({"strata": ["age", "marital"]}, {}, ["rates.csv", "'marital'"]),
    "misspelt key": ({"cases.exposure": None, "cases.exposre": "hpv"}, {}, ["cases.exposre", "'exposure'"]),
    "out of bounds": ({"level": 95}, {}, ["'level' is 95", "0.999"]),
    "half a layout": ({"incidence.person_years": None}, {}, ["incidence", "count + person_years"]),
    "rate without a unit": ({"incidence": {"file": "rates.csv", "rate": "count"}}, {}, ["per"]),
    "one level": ({}, {"cases": small_cases().assign(hpv="P")}, ["registry.csv", "'hpv'", "only one level"]),
    "unassigned level": ({"cases.unexposed": ["Neg"]}, {}, ["registry.csv", "'hpv'", "'N' is not assigned"]),
    "level listed twice": ({"cases.unknown": ["p"]}, {}, ["'hpv'", "more than one"]),
    "exposure as covariate": ({"cases.covariates": ["hpv"]}, {}, ["'hpv' is the exposure"]),
    "identifier as covariate": (
        {"cases.covariates": ["id"]},
        {"cases": small_cases().assign(id=[f"p{n}" for n in range(600)])},
        ["registry.csv", "'id'", "identifier"],
    ),
    "prevalence above 1": ({"prevalence": PROPORTIONS}, {}, ["survey.csv", "'k'", "above 1", "per = 100"]),
    "percentages taken as proportions": (
        {"prevalence": {"file": "survey.csv", "proportion": "Prevalence (%)"}},
        {"prevalence": "age,sex,Prevalence (%)\n40-59,Male,0.8\n60-79,Male,0.7\n40-59,Female,0.2\n60-79,Female,0.3\n"},
        ["survey.csv", "heading says per 100,", "study says per 1."],
    ),
    "proportions that their counts contradict": (
        {"prevalence": {"file": "survey.csv", "proportion": "p", "per": 100, "positive": "k", "tested": "n"}},
        {"prevalence": PREVALENCE.replace("00\n", "00,0.1\n").replace(",n\n", ",n,p\n")},
        ["survey.csv", "'p'", "times what"],
    ),
    "another unit in the heading": (
        {"incidence": RATES | {"rate": "Rate per million"}},
        {"incidence": INCIDENCE.replace("count", "Rate per million")},
        ["rates.csv", "per 1,000,000", "per 100,000"],
    ),
    "cases and person-years swapped": (
        {"incidence.count": "years", "incidence.person_years": "count"},
        {},
        ["rates.csv", "more than one event for each person"],
    ),
    "more positive than tested": (
        {},
        {"prevalence": PREVALENCE.replace("45,300", "345,300")},
        ["survey.csv", "'k'", "row 3", "above 1"],
    ),
    "negative count": (
        {},
        {"incidence": INCIDENCE.replace(",40,", ",-40,")},
        ["rates.csv", "'count'", "row 4", "negative"],
    ),
    "duplicate strata": (
        {},
        {"incidence": INCIDENCE + "40-59,male,1,10\n"},
        ["rates.csv", "rows 2 and 6", "duplicate"],
    ),
    "overlapping bands": ({}, {"incidence": INCIDENCE + "50-69,Male,1,10\n"}, ["rates.csv", "'age'", "overlap"]),
    "no level matches": (
        {},
        {"prevalence": PREVALENCE.replace("Male", "1").replace("Female", "2")},
        ["survey.csv", "'sex'", "none of its values", "'Male'"],
    ),
    "no age matches": ({}, {"cases": small_cases().assign(age=20)}, ["registry.csv", "'age'", "none of its values"]),
    "range turned into a date": ({}, {"incidence": INCIDENCE + "Oct-14,Male,1,10\n"}, ["rates.csv", "Oct-14", "date"]),
    "pooling rates": (
        {"incidence": RATES},
        {"prevalence": "age,sex,k,n\n40-79,Male,9,90\n40-79,Female,9,90\n"},
        ["rates.csv", "rates alone"],
    ),
    "age-adjusted without ages": (
        {"strata": ["sex"], "incidence": {**RATES, "age_adjusted": True}},
        {"incidence": "sex,count\nMale,3\nFemale,1\n", "prevalence": "sex,k,n\nMale,9,90\nFemale,9,90\n"},
        ["rates.csv", "age-adjusted"],
    ),
    "unseen profile level": ({"cases.covariates": ["marital"], "profile": {"marital": "Widowed"}}, {}, ["No case has"]),
    "profile outside the data": ({"profile": {"age": 99}}, {}, ["outside the data", "40 to 79"]),
}


@pytest.mark.parametrize(("changes", "files", "words"), FAULTS.values(), ids=FAULTS)
def test_the_message_names_the_cause(tmp_path, changes, files, words):
    with pytest.raises(InputError) as raised:
        SmallStudy(tmp_path, changes, **files).prepare()
    assert [word for word in words if word not in raised.value.message] == [], raised.value.message
