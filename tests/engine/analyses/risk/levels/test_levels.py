import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError, build_study, export_result, load_study, run_study
from obverse.engine.analyses.risk.model.inversion import Inversion, by_level
from obverse.engine.disclosure.release import release
from support.disclosure.outsider import Knowledge
from support.disclosure.random_studies import TABLES
from support.level_worlds import LEVEL_WORLDS, bands, simulate
from support.shared import shared_file
from support.small_levels import SMALL, refusal, small, with_both
from support.small_risk import SmallStudy

pytestmark = pytest.mark.slow

LIMITS = ["median", "lower", "upper"]


@pytest.mark.parametrize("seed", range(3))
def test_a_cohorts_margins_give_back_its_risks_in_any_order_of_models(seed):
    random = np.random.default_rng(seed)
    people, ill, order = random.integers(200, 900, (5, 30)), random.integers(1, 100, (5, 30)), random.permutation(5)

    def conditional(counts):
        return [counts[level] / counts[order[step:]].sum(axis=0) for step, level in enumerate(order[:-1])]

    found = Inversion(
        by_level(conditional(ill), order), ill.sum(0) / people.sum(0), by_level(conditional(people), order)
    )
    np.testing.assert_allclose([found("risk", level) for level in range(5)], ill / people)
    fraction = sum(found("attributable_fraction", level) for level in range(5))
    np.testing.assert_allclose(fraction, 1 - people.sum(0) * ill[0] / people[0] / ill.sum(0))


def test_the_wilms_stages_have_their_observed_risks():
    result = run_study(load_study(shared_file("studies/risk-levels.obverse")))
    truth = pd.read_csv(shared_file("data/risk/nwtco/by_stage.csv")).rename(columns={"stage": "exposure_level"})
    both = result["risk"].query("quantity == 'risk'").merge(truth)
    assert len(both) == 24
    assert (both["relapses"] / both["children"]).between(both["lower"], both["upper"]).sum() >= 22


def test_oral_hpv_as_type_16_other_types_and_none():
    study = load_study(shared_file("studies/risk-oropharynx.obverse"))
    cases = pd.read_csv(shared_file("data/risk/example/cases.csv"))
    cases["hpv"] = (
        cases["hpv"]
        .replace("Negative", "Neither")
        .mask(cases["hpv"] == "Positive", np.resize(["Type 16"] * 6 + ["Other"], len(cases)))
    )
    rules = [
        {"when": {"ORXH16": 1}, "value": "Type 16"},
        {"when": {"ORXHPV": 1}, "value": "Other"},
        {"when": {"ORXHPV": 2}, "value": "Neither"},
    ]
    levels = {
        "exposure": "hpv",
        "levels": ["Neither", "Other", "Type 16"],
        "exposed": [],
        "unexposed": [],
        "unknown": ["(blank)"],
    }
    changes = {f"{key}.{name}": value for key in ("cases", "prevalence") for name, value in levels.items()}
    result = run_study(study.changed(changes | {"cases.file": cases, "prevalence.derive": {"hpv": {"rules": rules}}}))
    reference = pd.read_csv(shared_file("data/risk/nhanes/reference_hpv16_2011_2014.csv"))
    both = result["prevalence"].query("exposure_level == 'Type 16'").merge(reference, on=["age", "sex", "race"])
    assert len(both) == 18  # the bands that both have
    np.testing.assert_allclose(both["estimate"], both["p_weighted"], atol=1e-6)
    np.testing.assert_allclose(both["se_x"], both["se_y"], atol=1e-6)
    assert result["risk"].query("quantity == 'risk' and exposure_level == 'Type 16'")["lower"].notna().mean() > 0.8


@pytest.mark.parametrize("name", LEVEL_WORLDS)
def test_bands_hold_the_planted_truth(name):
    values, cells = simulate(name, 1)
    found = bands(LEVEL_WORLDS[name], run_study(build_study(values, ".")), cells)
    assert found["held"].mean() > 0.88
    totals = found[~found["part"].str.contains("risk|strata")]
    assert ((totals["median"] - totals["truth"]).abs() < totals["upper"] - totals["lower"]).all()


def test_the_order_of_the_levels_changes_only_the_reference():
    first, second = small(), small(with_both(levels=["Current", "Never", "Former"]))
    both = first["risk"].merge(second["risk"], on=[*SMALL.stratifiers, "exposure_level", "quantity"])
    same = both[both["quantity"].isin(["share", "prevalence", "risk"])]
    assert len(same) == 24 * 3 * 3 and same["median_x"].equals(same["median_y"])
    assert (second["risk"].query("quantity == 'relative_risk' and exposure_level == 'Never'")["median"] < 0.5).all()
    assert "prevented_cases" in set(second["totals"]["quantity"]) - set(first["totals"]["quantity"])


def test_two_named_levels_give_what_exposed_and_unexposed_give():
    named = small(with_both(levels={"Others": ["Never", "Former"], "Current": ["Current"]}) | {"scenario": []})
    plain = small(with_both(levels={}, unexposed=["Never", "Former"], exposed=["Current"]) | {"scenario": []})
    for table, ours, theirs in (
        ("risk", "risk", "risk_exposed"),
        ("totals", "attributable_cases", "attributable_cases"),
    ):
        own = named[table].query(f"quantity == '{ours}' and exposure_level == 'Current'")[LIMITS]
        np.testing.assert_allclose(own, plain[table].query(f"quantity == '{theirs}'")[LIMITS])


def counted(key):
    rows = simulate("small", 1, SMALL)[0][key]["file"]
    rows = rows.assign(age=[f"{age // 10}0-{age // 10}9" for age in rows["age"]])
    return rows, rows.value_counts().reset_index(name="n")


def test_tables_of_counts_give_what_their_rows_give_even_with_totals():
    (cases, of_cases), (survey, of_survey) = counted("cases"), counted("prevalence")
    older = of_cases[of_cases["age"] >= "60"].assign(age="60-79")
    of_cases = pd.concat([of_cases, older])
    of_cases = pd.concat([of_cases, *(of_cases.assign(**{name: "Total"}) for name in ("sex", "smoking"))])
    of_survey = pd.concat([of_survey.assign(mode="Phone"), of_survey.assign(mode="All")])
    tables = {"cases.file": of_cases, "cases.count": "n", "prevalence.file": of_survey, "prevalence.count": "n"}
    pd.testing.assert_frame_equal(
        small(tables)["risk"], small({"cases.file": cases, "prevalence.file": survey})["risk"]
    )


def test_a_level_that_only_sounds_like_a_total_is_a_question():
    table = counted("cases")[1]
    table["side"] = np.resize(["Left", "Right"] * 4 + ["Both"], len(table))
    assert "a level of its own" in refusal({"cases.file": table, "cases.count": "n"})


def test_dropping_a_total_keeps_out_what_was_already_dropped():
    table = counted("cases")[1]
    table["side"] = np.resize(["Left", "Right"] * 4 + ["Both", "Midline"], len(table))
    with pytest.raises(InputError, match="a level of its own") as asked:
        small({"cases.file": table, "cases.count": "n", "cases.drop": {"side": ["Midline"]}})
    assert asked.value.answers[0].changes == {"cases.drop": {"side": ["Midline", "Both"]}}


def test_a_dose_in_bands():
    values, changes = simulate("small", 1, SMALL)[0], {"scenario": []}
    for key in ("cases", "prevalence"):
        rows = values[key]["file"]
        dose = (
            rows["smoking"].map({"Never": 0, "Former": 19.5, "Current": 20})
            + (rows["smoking"] == "Current") * rows["age"]
        )
        changes |= {f"{key}.file": rows.assign(smoking=dose), f"{key}.bands": {"smoking": [1, 20]}}
    found = small(changes | with_both(levels=["<1", "1-19", "20+"], unknown=["(blank)"]))
    np.testing.assert_allclose(found["risk"]["median"], small()["risk"]["median"])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"prevalence.levels": {"Never": ["Never"], "Ever": ["Former", "Current"]}}, "Both need the same levels"),
        (with_both(levels=["Never", "Former", "Current", "Pipe"]), "nobody has the level 'Pipe'"),
        (with_both(levels=["Never", "Current"]), "'Former' is not assigned"),
        (with_both(levels=list("abcdefghi")), "the limit is 8"),
        ({"cases.exposed": ["Current"]}, "either 'levels', or"),
        ({"case_test.sensitivity": 0.9}, "'case_test' is only for an exposure of two levels"),
        ({"cases.second": {"exposure": "kind", "levels": ["a", "b"]}}, "must be in both sources"),
        ({"prevalence.levels": {"Never": ["Never"], "Former": ["Current"], "Current": ["Former"]}}, "in one place"),
        (with_both(levels=["Never", "Current"], unknown=["Former"]), "counts everyone"),
    ],
)
def test_clear_refusals(changes, words):
    assert words in refusal(changes)


def test_levels_need_a_prevalence_by_level(tmp_path):
    with pytest.raises(InputError, match="a row for each group and level"):
        SmallStudy(tmp_path, {"cases.exposed": [], "cases.unexposed": [], "cases.levels": ["N", "P"]}).prepare()


def test_the_calculator_and_a_table_of_profiles_answer_for_each_level():
    profile = {"age": "60-69", "sex": "Male", "region": "North"}
    result = small({"profiles": {"file": pd.DataFrame([profile] * 2), "restricted": False}})
    own = result["risk"].merge(pd.DataFrame([profile])).query("quantity == 'risk'")["median"].tolist()
    assert [one.exposed.median for one in result.calculator.risk(profile).levels.values()] == pytest.approx(own)
    assert result["profile_risks"]["risk"].tolist() == pytest.approx(own * 2)


@pytest.mark.parametrize("profile", ["cms", "uk"])
def test_no_levels_small_count_leaves(profile, tmp_path):
    values = simulate("few", 2, SMALL._replace(cases=1500))[0]
    study = build_study(values, tmp_path).changed(with_both(restricted=True) | {"export.disclosure": profile})
    export_result(result := run_study(study), tmp_path / "out", TABLES, draws=True)
    for key, table, column in (("cases", "case_counts", "level_cases"), ("prevalence", "prevalence", "positive")):
        rows, knowledge = values[key]["file"], Knowledge(profile)
        rows = rows.assign(age=[f"{age // 10}0-{age // 10}9" for age in rows["age"]])
        for row in pd.read_csv(tmp_path / f"out/{table}.csv").to_dict("records"):
            own = (rows[SMALL.stratifiers] == pd.Series(row)[SMALL.stratifiers]).all(axis=1)
            knowledge.learn(f"{row}", own & (rows["smoking"] == row["exposure_level"]), row[column])
            knowledge.learn(f"{row} tested", own & (rows["smoking"] != "Unknown"), row["tested"])
        for row in pd.read_csv(tmp_path / "out/sample.csv").to_dict("records") if key == "cases" else ():
            own = rows[row["covariate"]] == row["level"] if row["covariate"] in rows else True
            for number, level in enumerate(SMALL.levels, 1):
                knowledge.learn(f"{row} {level}", own & (rows["smoking"] == level), row[f"level_{number}"])
        assert knowledge.leaks() == []
    left = release(result).result
    assert left["case_counts"]["level_cases"].isna().any() and left["totals"]["median"].notna().all()
    assert left["scenarios"]["median"].iloc[-1] != result["scenarios"]["median"].iloc[-1]


@pytest.mark.parametrize(
    "changes",
    [{"smooth": True}, {"profile": {"histology": "Other", "sex": "Male"}}, {"pool_prevalence": False}],
    ids=str,
)
def test_further_analyses_with_levels_are_drawn_and_released(changes, tmp_path):
    result = small(changes | {"cases.restricted": True})
    risk, plain = (
        one["risk"].query("quantity == 'prevalence' and sex == 'Male'")["median"].to_numpy()
        for one in (result, small())
    )
    assert np.median(np.abs(np.log(risk / plain))) < 0.1
    assert all(result.plot(name).axes for name in result.figure_names)
    assert release(result, profile="uscs", earlier=()).result["risk"]["median"].notna().all()


def test_a_code_among_doses_is_a_question_and_then_unknown():
    values, changes = (
        simulate("small", 1, SMALL)[0],
        with_both(levels=["<1", "1-19", "20+"], unknown=["(blank)"], bands={"smoking": [1, 20]}),
    )
    for key in ("cases", "prevalence"):
        rows = values[key]["file"]
        changes[f"{key}.file"] = rows.assign(
            smoking=rows["smoking"].map({"Never": 0, "Former": 9, "Current": 30, "Unknown": 999})
        )
    assert "'999' looks like a code" in refusal(changes | {"scenario": []})
    found = small(changes | {"scenario": [], "cases.unknown": [999]})
    np.testing.assert_allclose(found["risk"]["median"], small()["risk"]["median"])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (
            lambda table: table.query(
                "not (age == '60-69' and sex == 'Male' and region == 'West' and smoking == 'Current')"
            ),
            "nobody for (60-69, Male, West, Current)",
        ),
        (lambda table: pd.concat([table, table[:3]]), "these rows are the same"),
        (
            lambda table: pd.concat([table, table.query("region != 'West'").assign(region="East")]),
            "'East' is the sum of",
        ),
        (
            lambda table: pd.concat(
                [table.assign(school=school) for school in ("Low", "High")] + [table.assign(n=2 * table["n"])]
            ),
            "'(blank)' is the sum of",
        ),
    ],
)
def test_a_table_that_would_lose_people_or_count_them_twice_is_a_question(spoil, words):
    assert words in refusal({"prevalence.file": spoil(counted("prevalence")[1]), "prevalence.count": "n"})


def test_a_stratum_that_is_the_sum_of_others_is_a_question():
    rates = simulate("small", 1, SMALL)[0]["incidence"]["file"]
    both = rates.query("region != 'West'").groupby(["age", "sex"], as_index=False)[["years", "count"]].sum()
    assert "'East' is the sum of" in refusal({"incidence.file": pd.concat([rates, both.assign(region="East")])})


def test_a_second_exposure_that_is_unknown_only_in_smokers_is_a_question():
    world = LEVEL_WORLDS["joint"]
    cases = simulate("small", 1, world)[0]["cases"]["file"]
    cases.loc[(cases["smoking"] == "Ever") & (cases.index % 3 == 0), "drinking"] = "Unknown"
    assert "of those who are 'Ever', but for 0%" in refusal({"cases.file": cases}, world)


@pytest.mark.parametrize(("key", "words"), [("cases", "cases cover only part"), ("prevalence", "covers only 50-54")])
def test_a_band_that_a_table_leaves_out_marks_its_stratum(key, words):
    rows = simulate("small", 1, SMALL)[0][key]["file"]
    rows = rows.assign(age=[f"{age // 5 * 5}-{age // 5 * 5 + 4}" for age in rows["age"]]).query("age != '55-59'")
    risk = small({f"{key}.file": rows})["risk"].query("quantity == 'risk'")
    assert risk["note"].str.contains(words).tolist() == (risk["age"] == "50-59").tolist()
