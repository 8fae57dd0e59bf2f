import pytest

from obverse.engine import InputError, WorkFolder
from obverse.engine.disclosure.release import release
from obverse.engine.stats.bart import chains
from support.small_risk import INCIDENCE, SmallStudy, estimates

WORK = WorkFolder()
COVARIATES = {"cases.covariates": ["marital"]}
ASSUMED = COVARIATES | {"profile": {"marital": "Married"}}
MAN = {"age": 65, "sex": "Male", "marital": "Married"}


@pytest.mark.slow
def test_it_agrees_with_the_study_for_a_stratum_and_for_a_profile(tmp_path):
    result = SmallStudy(tmp_path, COVARIATES).run(WORK)
    held = SmallStudy(tmp_path, COVARIATES | {"profile": MAN}).run(WORK)
    whole = result.calculator.risk(age="60-79", sex="male").exposed
    assert whole.median == pytest.approx(estimates(result, "risk_exposed").loc["60-79, Male", "median"], rel=1e-9)
    assert held.calculator.risk(MAN).exposed.median == pytest.approx(
        estimates(held, "risk_exposed")["median"].item(), rel=0.02
    )
    assert whole.words == (
        f"about {whole.median * 1e4:.0f} in 10,000 a year, between {whole.lower * 1e4:.0f} and {whole.upper * 1e4:.0f}"
    )
    assert held.calculator.chance_higher(MAN, MAN | {"marital": "Single"}) > 0.99


def test_a_covariate_that_only_the_cases_have_gives_their_share_and_no_risk(tmp_path):
    answer = SmallStudy(tmp_path, COVARIATES).run(WORK).calculator.risk(MAN)
    assert answer.share.lower < 0.8 < answer.share.upper
    for risk in (answer.exposed, answer.unexposed, answer.relative):
        assert risk.words == "no estimate (the incidence and prevalence are not by marital)"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"age": 85}, "outside the data"),
        ({"age": -3}, "outside the data"),
        ({"age": "50-69"}, "in no one band"),
        ({"age": "old"}, "not a number"),
        ({"marital": "Widowed"}, "No case has marital 'Widowed'"),
        ({"sex": "X"}, "no sex 'X'"),
        ({"sex": None}, "needs 'sex'"),
        ({"smoking": "Yes"}, "not a covariate"),
    ],
)
def test_a_profile_beyond_the_data_gets_a_message(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        SmallStudy(tmp_path, COVARIATES).run(WORK).calculator.risk(MAN | change)


def test_a_table_of_profiles_is_scored_and_stays_inside(tmp_path):
    (tmp_path / "new.csv").write_text("ID,Age,Sex,Marital\np1,65,Male,Married\np2,20,Male,\np3,65,MALE,married\n")
    result = SmallStudy(tmp_path, ASSUMED | {"profiles": {"file": "new.csv", "id": "ID"}}).run(WORK)
    scored = result["profile_risks"].set_index("id")
    assert scored.loc[["p1", "p3"], "risk_exposed"].tolist() == [result.calculator.risk(MAN).exposed.median] * 2
    assert scored["risk_exposed"].isna()["p2"] and "outside the data" in scored.loc["p2", "note"]
    assert "profile_risks" not in [table.name for table in release(result).result.tables]
    assert release(result).result.calculator is None


@pytest.mark.slow
def test_reopening_gives_the_same_answers_and_other_questions_reuse_the_trees(tmp_path, monkeypatch):
    first = SmallStudy(tmp_path, ASSUMED).run(tmp_path / "work")
    monkeypatch.setattr(chains.Chains, "warm_up", None)
    assert SmallStudy(tmp_path, ASSUMED).run(tmp_path / "work").calculator.risk(MAN) == first.calculator.risk(MAN)
    for changes in ({"level": 0.8}, {"profile": {"marital": "Single"}}, {"standard": "europe"}):
        SmallStudy(tmp_path, COVARIATES | changes, incidence=INCIDENCE.replace("120,", "150,")).run(tmp_path / "work")
