"""Guessed roles are right where names and values are plain, and absent where they are not."""

import random

import pytest

from obverse.engine.analyses.risk.inputs import roles
from obverse.engine.base.task import Task
from obverse.engine.tables.checking.units import unit_of
from obverse.engine.tables.load import load_table, read_table
from obverse.engine.tables.settings import Source
from support.shared import shared_file


@pytest.fixture
def table(tmp_path):
    def write(**columns):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        rows = [columns, *zip(*columns.values(), strict=True)]
        path.write_text("".join(";".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
        return load_table(Source(file=path.name, separator=";", header_row=1), tmp_path, Task())

    return write


def shared(*names, **options):
    return load_table(Source(file=names, **options), shared_file("data/risk"), Task())


def test_the_example_files_get_the_roles_of_their_study():
    cases, incidence, prevalence = (shared(f"example/{name}.csv") for name in ("cases", "incidence", "prevalence"))
    assert roles.guess_cases(cases) == {
        "exposure": "hpv",
        "exposed": ["Positive"],
        "unexposed": ["Negative"],
        "covariates": ["age", "sex", "race", "marital"],
    }
    assert roles.guess_incidence(incidence) == {"rate": "rate"}
    assert roles.guess_prevalence(prevalence) == {
        "proportion": "prevalence",
        "se": "se",
        "positive": "positive",
        "tested": "tested",
    }
    assert roles.guess_strata([incidence, cases, prevalence]) == ["age", "sex", "race"]


def test_a_cohort_is_told_from_person_years():
    assert roles.guess_incidence(shared("nwtco/incidence.csv")) == {"count": "cases", "people": "population"}
    assert roles.guess_prevalence(shared("nwtco/prevalence.csv")) == {"positive": "exposed", "tested": "n"}


def test_nhanes_gets_its_design_and_the_meanings_in_its_codebook():
    survey = shared("nhanes/ORHPV_G.xpt", join={"file": "nhanes/DEMO_G.xpt", "on": "SEQN"})
    assert roles.guess_prevalence(survey) == {
        "id": "SEQN",
        "exposure": "ORXHPV",
        "exposed": [1],
        "unexposed": [2],
        "unknown": [3],
        "design.weight": "WTMEC2YR",
        "design.stratum": "SDMVSTRA",
        "design.cluster": "SDMVPSU",
    }


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([1, 2], {}),
        ([0, 1, 2], {}),
        ([0, 1, 9], {}),
        (["A", "B"], {}),
        (["Positive", "Positive"], {}),
        (["Not positive", "Negative"], {}),
        ([0, 1], {"exposed": [1], "unexposed": [0]}),
        (["Non-exposed", "Exposed"], {"exposed": ["Exposed"], "unexposed": ["Non-exposed"]}),
        (["HPV+", "HPV-", "Weak"], {"exposed": ["HPV+"], "unexposed": ["HPV-"]}),
        (["yes", "NO", "Not tested"], {"exposed": ["yes"], "unexposed": ["NO"], "unknown": ["Not tested"]}),
    ],
)
def test_only_plain_levels_are_guessed(table, levels, expected):
    assert roles.guess_levels(table(row=range(len(levels)), status=levels), "status") == expected


def test_two_possible_exposures_leave_the_choice_to_the_user(table):
    answers = ["Yes", "No"] * 10
    assert "exposure" not in roles.guess_cases(table(smoker=answers, drinker=answers))


@pytest.mark.parametrize("seed", range(5))
def test_no_identifier_is_a_covariate_in_any_column_order(table, seed):
    columns = {
        "PatientID": [1, 2, 3, 4] * 10,
        "case_no": [5, 6] * 20,
        "accession": range(1000, 1040),
        "code": [f"X{number}" for number in range(40)],
        "age": range(30, 70),
        "sex": ["F", "M"] * 20,
        "p16": ["pos", "neg"] * 20,
    }
    names = random.Random(seed).sample(list(columns), len(columns))
    guessed = roles.guess_cases(table(**{name: columns[name] for name in names}))
    assert (guessed["exposure"], sorted(guessed["covariates"])) == ("p16", ["age", "sex"])


@pytest.mark.parametrize(
    ("headings", "expected"),
    [
        (["Count", "Population", "Rate"], {"count": "Count", "person_years": "Population"}),
        (["Rate per 100,000", "SE"], {"rate": "Rate per 100,000", "per": 100000, "se": "SE"}),
        (["rate", "rate_lower", "rate_upper"], {"rate": "rate", "lower": "rate_lower", "upper": "rate_upper"}),
        (["Crude rate", "Adjusted rate", "SE"], {"rate": "Crude rate"}),
        (["x", "y"], {}),
    ],
)
def test_incidence_layouts(table, headings, expected):
    assert roles.guess_incidence(table(**dict.fromkeys(headings, (3, 4)))) == expected


def test_body_weight_is_no_survey_weight(table):
    assert "design.weight" not in roles.guess_prevalence(table(hpv=["pos", "neg"], weight=[70, 82]))


def test_strata_leave_out_identifiers_and_columns_with_roles(table):
    sources = [table(id=[1, 2], Sex=["F", "M"], cases=[3, 4]), table(ID=[1, 2], sex=["F", "M"], cases=[3, 4])]
    assert roles.guess_strata(sources, with_roles=["cases"]) == ["Sex"]


@pytest.mark.parametrize(
    ("heading", "per"),
    [
        ("Rate per 100,000", 10**5),
        ("rate_per_100k", 10**5),
        ("Rate per 1,000 person-years", 1000),
        ("Rate per million", 10**6),
        ("Prevalence (%)", 100),
        ("Rate (95% CI)", None),
        ("Rate per 10^5", None),
        ("Rate per 100,000py", None),
        ("Rate per 100,000¹", None),
        ("Rate per 1 lakh", 100_000),
    ],
)
def test_a_heading_gives_its_scale_only_if_all_of_it_is_understood(tmp_path, heading, per):
    (file := tmp_path / "rates.csv").write_text(f'sex,"{heading}"\nMale,1.5\nFemale,2.5\n', encoding="utf-8")
    data = read_table(file)
    assert unit_of(data, data.columns[1]).per == per
