"""Survey errors equal those of R's survey package, and replicate weights are never ignored or guessed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError
from obverse.engine.analyses.risk.inputs.roles import guess_prevalence
from obverse.engine.stats.survey import estimate_domains, replicate_domains
from obverse.engine.tables.load import read_table
from support.questions import answered, prepared, question, remarks
from support.small_risk import SmallStudy, small_cases

STORED = Path(__file__).parents[3] / "stored" / "r-survey"
SURVEY = pd.read_csv(STORED / "survey.csv")
REFERENCE = pd.read_csv(STORED / "reference.csv").set_index(["design", "group"])


def columns(name):
    return [column for column in SURVEY if column.startswith(f"{name}_repwt")]


def with_only(name):
    return SURVEY[["group", "x", "weight", *columns(name)]]


def study(folder, frame, **design):
    source = {"file": "survey.csv", "restricted": False, "exposure": "x", "exposed": [1], "unexposed": [0]}
    changes = {"strata": ["group"], "prevalence": source | {"design": {"weight": "weight", **design}}}
    cases = small_cases().assign(group=np.resize(["a", "b", "c"], 600))
    incidence = "group,count,years\na,50,100000\nb,50,100000\nc,50,100000\n"
    return SmallStudy(folder, changes, cases, incidence, frame.to_csv(index=False)).study()


def assert_as_in_r(found, name):
    expected, design = REFERENCE.loc[name].loc[list(found.strata.labels)], found.prevalence.design
    assert found.prevalence.evidence.estimate == pytest.approx(expected["proportion"].to_numpy(), abs=1e-12)
    assert found.prevalence.se == pytest.approx(expected["se"].to_numpy(), abs=1e-12)
    assert design.covariance == pytest.approx(expected[list(found.strata.labels)].to_numpy(), abs=1e-12)
    assert design.df.tolist() == expected["df"].tolist()


@pytest.mark.parametrize(
    ("name", "stem", "design"),
    [
        ("JK1", "jk", {"method": "JK1"}),
        ("JK1 mse", "jk", {"method": "JK1", "mse": True}),
        ("JK2", "pair", {"method": "JK1", "scale": 1}),
        ("BRR", "brr", {"method": "BRR"}),
        ("Fay", "fay", {"method": "Fay", "rho": 0.3}),
        ("SDR", "sdr", {"method": "SDR"}),
        ("ACS", "sdr", {"method": "SDR", "mse": True}),
        ("bootstrap", "boot", {"method": "bootstrap"}),
        ("bootstrap scaled", "boot", {"method": "bootstrap", "scale": 0.1, "mse": True}),
    ],
)
def test_replicate_errors_equal_those_of_r(tmp_path, name, stem, design):
    assert_as_in_r(prepared(study(tmp_path, with_only(stem), replicates=columns(stem), **design)), name)


@pytest.mark.parametrize(("name", "stratum"), [("Taylor", "stratum"), ("Taylor uneven", "uneven")])
def test_the_taylor_covariance_equals_that_of_r(tmp_path, name, stratum):
    frame = SURVEY[["group", "x", "weight", stratum, "psu"]]
    assert_as_in_r(prepared(study(tmp_path, frame, stratum=stratum, cluster="psu")), name)


def test_sizes_of_domains_and_their_clusters():
    domain, positive = np.array([0, 0, 0, 0, 1, 1]), np.array([1, 0, 0, 1, 1, 0], bool)
    weight, zeros = np.array([1.0, 1, 1, 3, 2, 2]), np.zeros(6, int)
    found = estimate_domains(domain, 3, positive, weight, zeros, np.array([0, 0, 0, 1, 0, 1]))
    assert found.kish[:2] == pytest.approx([3, 2])
    assert found.cluster_size == pytest.approx([2.5, 1, 1])
    assert not found.covariance[2].any()
    assert estimate_domains(domain, 3, positive, weight, zeros, np.arange(6)).covariance is None


def test_a_domain_within_one_cluster_has_no_degrees_of_freedom():
    cluster = np.repeat(np.arange(4), 10)
    replicates = (cluster[:, None] != np.arange(4)) * 4 / 3
    found = replicate_domains(np.minimum(cluster, 1), 2, np.arange(40) % 3 == 0, np.ones(40), replicates, 0.75, False)
    assert found.df.tolist() == [0, 2]
    assert found.effective_size[0] == pytest.approx(10)
    assert found.cluster_size == pytest.approx([2.5, 7.5])


@pytest.mark.parametrize(
    ("stem", "title", "name"),
    [
        ("jk", "Jackknife", "JK1"),
        ("pair", "Paired", "JK2"),
        ("brr", "BRR", "BRR"),
        ("sdr", "SDR", "ACS"),
    ],
)
def test_ignored_replicates_are_a_question_with_the_likeliest_method_first(tmp_path, stem, title, name):
    ignoring = study(tmp_path, with_only(stem))
    assert question(ignoring, "which the study ignores").answers[0].title.startswith(title)
    assert_as_in_r(prepared(answered(ignoring, "ignores", title)), name)


def test_fays_method_asks_for_rho_and_the_methods_text_states_it(tmp_path):
    chosen = answered(study(tmp_path, with_only("fay"), replicates=columns("fay")), "How were", "Fay")
    assert question(chosen, "rho").answers[0].title == "Rho is 0.3"
    found = prepared(answered(chosen, "rho", "Rho is 0.3"))
    assert_as_in_r(found, "Fay")
    assert found.settings.prevalence.design.in_words == (
        "weights and 8 replicate weights (Fay's method with rho 0.3; squared deviations from their mean, "
        "scaled by 0.2551)"
    )


def test_replicates_that_stay_ignored_are_remarked_on(tmp_path):
    found = prepared(answered(study(tmp_path, with_only("jk")), "ignores", "Ignore"))
    assert found.prevalence.design.covariance is None
    assert "are not used" in remarks(found.data["prevalence"])


def test_multipliers_are_not_taken_for_whole_weights(tmp_path):
    frame = with_only("brr").assign(**{name: SURVEY[name] / SURVEY["weight"] for name in columns("brr")})
    asked = study(tmp_path, frame, replicates=columns("brr"), method="BRR")
    assert_as_in_r(prepared(answered(asked, "do not average", "They multiply")), "BRR")


def test_a_blank_replicate_is_refused(tmp_path):
    frame = with_only("brr").assign(brr_repwt3=SURVEY["brr_repwt3"].mask(SURVEY.index == 4))
    with pytest.raises(InputError, match="'brr_repwt3', row 6: it is empty"):
        prepared(study(tmp_path, frame, replicates=columns("brr"), method="BRR"))


@pytest.mark.parametrize(
    ("weight", "pattern"),
    [
        ("FINALWT", "REPWT{}"),
        ("PWGTP", "PWGTP{}"),
        ("RAKEDW0", "RAKEDW{}"),
        ("WTINT2YR", "WTIREP{:02}"),
        ("PERSON_FINWT0", "PERSON_FINWT{}"),
        ("weight", "w_{}"),
    ],
)
def test_replicates_are_proposed_but_never_their_method(weight, pattern):
    names = [pattern.format(number) for number in range(1, 13)]
    frame = with_only("jk").rename(columns={"weight": weight, **dict(zip(columns("jk"), names, strict=True))})
    other_sample = {f"WTMREP{number:02}": SURVEY["weight"].to_numpy()[::-1] for number in range(1, 13)}
    guessed = guess_prevalence(read_table(frame.assign(**other_sample)))
    design = {key: value for key, value in guessed.items() if key.startswith("design")}
    assert design == {"design.weight": weight, "design.replicates": names}


def test_body_weights_at_several_visits_are_no_replicates(tmp_path):
    visits = {f"weight{visit}": 70 + visit + SURVEY.index % 9 for visit in range(1, 7)}
    assert prepared(study(tmp_path, SURVEY[["group", "x", "weight"]].assign(**visits))).prevalence.design
