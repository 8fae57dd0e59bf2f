"""Sources that differ in their exposure, people or years are a question, whose answers give the right numbers."""

import numpy as np
import pandas as pd
import pytest

from obverse.engine.analyses.risk.outputs.sentences import notes, sources_check
from support.questions import answered, prepared, question, remarks
from support.small_risk import SmallStudy

LEVELS = ("Never", "Former", "Current")
INCIDENCE = "sex,count,years\nMale,100,100000\nFemale,100,100000\n"
BOTH = ("cases", "prevalence")


def people(numbers, levels=LEVELS, **columns):
    smoking = np.repeat(levels, numbers)
    more = {name: np.resize(np.repeat(values, 2), len(smoking)) for name, values in columns.items()}
    return pd.DataFrame({"sex": np.resize(["Male", "Female"], len(smoking)), "smoking": smoking, **more})


def cases(levels=LEVELS, **columns):
    return people([40, 40, 120], levels, **columns)


def survey(levels=LEVELS, **columns):
    return people([240, 80, 80], levels, **columns)


def in_both(**keys):
    return {f"{source}.{key}": value for source in BOTH for key, value in keys.items()}


def study(folder, changes, ours=None, theirs=None, incidence=INCIDENCE):
    keys = {
        "strata": ["sex"],
        "prevalence": {"file": "survey.csv", "restricted": False},
        **in_both(exposure="smoking", exposed=["Current"], unexposed=["Never", "Former"]),
    }
    theirs = (survey() if theirs is None else theirs).to_csv(index=False)
    return SmallStudy(folder, keys | changes, cases() if ours is None else ours, incidence, theirs).study()


def shares(chosen):
    """Of exposed people, among the cases and in the survey."""
    found = prepared(chosen)
    exposed, unexposed, _ = found.cases.by_group.sum(axis=0)
    return pytest.approx((exposed / (exposed + unexposed), found.prevalence.evidence.estimate[0]))


EVER = {"cases.exposed": ["Current", "Former"], "cases.unexposed": ["Never"]}
SPELT = ("Never smoked", "Ex-smoker", "Current smoker")
CODED = in_both(exposed=[3], unexposed=[1, 2])


@pytest.mark.parametrize(
    ("changes", "ours", "theirs"),
    [
        (EVER, LEVELS, LEVELS),
        (EVER | {"prevalence.exposed": [SPELT[2]], "prevalence.unexposed": list(SPELT[:2])}, LEVELS, SPELT),
        (CODED | {"cases.exposed": [2, 3], "cases.unexposed": [1]}, (1, 2, 3), (1, 2, 3)),
        (
            {"cases.recode": {"smoking": {"Ever": ["Current", "Former"]}}, "cases.exposed": ["Ever"]}
            | {"cases.unexposed": ["Never"]},
            LEVELS,
            LEVELS,
        ),
    ],
)
def test_a_level_means_the_same_in_both_sources(tmp_path, changes, ours, theirs):
    differing = study(tmp_path, changes, cases(ours), survey(theirs))
    assert shares(answered(differing, "counts as exposed in registry.csv", "Count as exposed")) == (0.8, 0.4)
    assert shares(answered(differing, "counts as exposed", "Count as unexposed")) == (0.6, 0.2)
    kept = prepared(answered(differing, "counts as exposed", "They mean different"))
    assert "but as unexposed in survey.csv" in remarks(kept.data["cases"])


def test_a_measurement_is_cut_in_one_place(tmp_path):
    def cut(at):
        return {"smoking": {"Current": [f"{at}-39"], "Never": [f"0-{at - 1}"]}}

    packs = people(10, np.arange(40))
    question(study(tmp_path, {"cases.recode": cut(20), "prevalence.recode": cut(10)}, packs, packs), "one place")
    assert shares(study(tmp_path, in_both(recode=cut(20)), packs, packs)) == (0.5, 0.5)


def test_the_codes_of_different_columns_are_not_compared(tmp_path):
    changes = CODED | {"prevalence.exposure": "SMQ", "prevalence.exposed": [1], "prevalence.unexposed": [2, 3]}
    theirs = survey((3, 2, 1)).rename(columns={"smoking": "SMQ"})
    assert shares(study(tmp_path, changes, cases((1, 2, 3)), theirs)) == (0.6, 0.2)


@pytest.mark.parametrize(
    ("changes", "levels"),
    [
        (in_both(unexposed=["Never"], unknown=["Former"]), LEVELS),
        (in_both(unexposed=["Never"], drop={"smoking": ["Former"]}), LEVELS),
        (in_both(unexposed=["Never"], keep={"smoking": ["Never", "Current"]}), LEVELS),
        (in_both(unexposed=["Never"], recode={"smoking": {"Unknown": ["Former"]}}), LEVELS),
        (
            in_both(unexposed=["Never"]) | {"cases.unknown": ["Former"], "prevalence.drop": {"smoking": "Former"}},
            LEVELS,
        ),
        (in_both(exposed=[2], unexposed=[1], ranges={"smoking": "1-2"}), (1, 3, 2)),
        (in_both(exposed=[2], unexposed=[1], unknown=[3]), (1, 3, 2)),
    ],
)
def test_a_third_level_is_not_left_out_unasked(tmp_path, changes, levels):
    partial = study(tmp_path, changes, cases(levels), survey(levels))
    assert shares(answered(partial, "rates.csv counts everyone", "Count them as unexposed")) == (0.6, 0.2)
    assert shares(answered(partial, "counts everyone", "Count them as exposed")) == (0.8, 0.4)
    assert shares(answered(partial, "counts everyone", "Leave them out")) == (0.75, 0.25)


def test_a_level_that_one_source_leaves_out_is_a_question_too(tmp_path):
    partial = study(tmp_path, {"cases.unexposed": ["Never"], "cases.unknown": ["Former"]})
    assert shares(answered(partial, "left out of registry.csv, but", "Count them as unexposed")) == (0.6, 0.2)


@pytest.mark.parametrize("label", ["Not tested", "Refused", "Don't know", "Equivocal", "Unknown/NA", "9"])
def test_an_exposure_that_is_not_known_is_no_third_level(tmp_path, label):
    levels = ("Never", label, "Current")
    assert shares(study(tmp_path, in_both(unknown=[label]), cases(levels), survey(levels))) == (0.75, 0.25)


def test_a_level_may_be_left_out_of_all_three(tmp_path):
    incidence = "sex,smoking,count,years\n" + "".join(
        f"{sex},{level},{count},{years}\n"
        for sex in ("Male", "Female")
        for level, count, years in zip(LEVELS, (20, 20, 60), (60000, 20000, 20000), strict=True)
    )
    dropped = {"smoking": ["Former"]}
    changes = in_both(drop=dropped) | {"incidence.drop": dropped, "incidence.pool": ["smoking"]}
    assert shares(study(tmp_path, changes | {"incidence.same_people": False}, incidence=incidence)) == (0.75, 0.25)


AREAS = {"area": ["North", "South"]}
BY_AREA = (
    "sex,area,count,years\nMale,North,10,50000\nFemale,North,10,50000\nMale,South,90,50000\nFemale,South,90,50000\n"
)


@pytest.mark.parametrize("step", [{"keep": {"area": ["North"]}}, {"drop": {"area": ["South"]}}])
def test_a_filter_on_two_sources_is_a_question(tmp_path, step):
    partial = study(tmp_path, in_both(**step), cases(**AREAS), survey(**AREAS))
    assert len(prepared(answered(partial, "not out of rates.csv", "Leave nobody")).data["cases"]) == 200
    assert len(prepared(answered(partial, "not out of rates.csv", "It describes")).data["cases"]) == 100
    pooled = study(tmp_path, in_both(**step) | {"incidence.pool": ["area"]}, cases(**AREAS), survey(**AREAS), BY_AREA)
    assert prepared(answered(pooled, "'area'", "Filter the incidence")).incidence.estimate[0] == pytest.approx(2e-4)


def test_the_survey_may_be_the_source_that_holds_everyone(tmp_path):
    changes = {f"{key}.keep": {"area": ["North"]} for key in ("cases", "incidence")}
    partial = study(tmp_path, changes, cases(**AREAS), survey(**AREAS), BY_AREA)
    assert len(prepared(answered(partial, "not out of survey.csv", "Filter the")).data["prevalence"]) == 200


def test_filters_that_define_the_disease_or_a_sample_are_ordinary(tmp_path):
    changes = {f"{key}.keep": {"site": ["North"]} for key in ("cases", "incidence")}
    changes["prevalence.ranges"] = {"age": "18-69"}
    incidence = BY_AREA.replace("area", "site")
    assert prepared(study(tmp_path, changes, cases(site=AREAS["area"]), survey(age=[30, 75]), incidence))


BY_PERIOD = "sex,period,count,years\n" + "".join(
    f"{sex},{period},{count},100000\n"
    for sex in ("Male", "Female")
    for period, count in (("2000-2004", 50), ("2015-2019", 100))
)


@pytest.mark.parametrize(
    "column",
    [
        {"Year of diagnosis": [2015, 2017, 2019]},
        {"dx_date": ["2015-03-14", "2017-07-21", "2019-11-30"]},
        {"period": ["2015-19"]},
    ],
)
def test_years_that_hardly_overlap_are_a_question(tmp_path, column):
    changes = {"incidence.keep": {"period": ["2000-2004"]}, "cases.restricted": True}
    apart = study(tmp_path, changes, cases(**column), survey(SDDSRVYR=[9, 10]), BY_PERIOD)
    words = "cases 2015-2019, incidence 2000-2004 and prevalence 2015-2018"
    assert prepared(answered(apart, words, "Use 2015-2019")).incidence.estimate[0] == pytest.approx(1e-3)
    combined = prepared(answered(apart, words, "Combine"))
    assert words in sources_check(combined).statement.text
    assert f"period 2015-2019, as read from '{next(iter(column))}'" in notes(combined)[0].statements[0].text


@pytest.mark.parametrize("column", [{"year": [2001, 2016]}, {"date": ["2001-03-14", "2016-07-21"]}])
def test_the_answer_brings_all_three_sources_to_one_period(tmp_path, column):
    changes = {"incidence.keep": {"period": ["2000-2004"]}, "prevalence.ranges": {"year": "2015+"}}
    apart = study(tmp_path, changes, cases(**column), survey(year=[2001, 2016]), BY_PERIOD)
    found = prepared(answered(apart, "hardly overlap", "Use 2000-2004"))
    assert len(found.data["cases"]) == 100
    assert "cases 2001, incidence 2000-2004 and prevalence 2001" in sources_check(found).statement.text


def test_stated_periods_are_compared_too(tmp_path):
    question(study(tmp_path, {"prevalence.period": "NHANES 1999–2002"}, cases(year=[2015, 2016])), "hardly overlap")
    near = prepared(study(tmp_path, {"prevalence.period": "2013-16"}, cases(year=[2015, 2016, 2017])))
    assert sources_check(near).status == "caution"
    same = prepared(study(tmp_path, {"prevalence.period": "2015 to 2016"}, cases(year=[2015, 2016])))
    assert sources_check(same).status == "pass"


def test_years_of_birth_are_no_period(tmp_path):
    found = prepared(study(tmp_path, {"prevalence.period": "2015"}, cases(birth_year=[1950, 1960])))
    assert sources_check(found).status == "pass"
