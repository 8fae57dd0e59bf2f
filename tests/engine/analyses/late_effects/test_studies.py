import numpy as np
import pandas as pd
import pytest
from scipy import stats

from obverse.engine import InputError, WorkFolder, export_result, load_study, run_study
from obverse.engine.analyses.catalogue import find_analysis
from obverse.engine.analyses.examples import example_study
from obverse.engine.disclosure.release import release
from support.late_effects.simulated_registry import EXAMPLE_LINKS, example_plan, registry
from support.questions import answered


@pytest.fixture
def small():
    return registry(2, 900, controls=900, plan=example_plan)


def pairs(result):
    return list(zip(result["links"]["exposure"], result["links"]["code"], strict=True))


def flow(result, source):
    return dict(result["flow"].query("source == @source")[["step", "rows"]].to_numpy())


@pytest.mark.slow
def test_the_example_finds_what_was_planted_and_reopens(tmp_path):
    study = load_study(example_study(find_analysis("late_effects")))
    result = run_study(study, tmp_path)
    assert set(pairs(result)) == set(EXAMPLE_LINKS)
    assert result["links"].set_index("code")["title"]["I42"] == "Cardiomyopathy"
    assert (
        result["explained_away"].query("exposure == 'Sarcoma' and code == 'N18'")["explained_by"].item() == "Ifosfamide"
    )
    assert run_study(study, WorkFolder(tmp_path))["links"].equals(result["links"])


@pytest.mark.slow
def test_a_registry_of_the_papers_size(tmp_path):
    assert pairs(run_study(registry(101, links=0).study(tmp_path))) == []
    planted = registry(102)
    _, precision, recall = planted.score(pairs(run_study(planted.study(tmp_path))))
    assert precision >= 0.9 and recall >= 0.6


@pytest.mark.slow
def test_order_and_spelling_change_nothing(tmp_path, small):
    wanted = run_study(small.study(tmp_path))
    wide = pd.crosstab(small.exposures["id"], small.exposures["exposure"]).replace({0: "No", 1: "yes"})
    small.exposures = wide.reset_index()
    small.events["code"] = small.events["code"].str.lower() + np.resize(["", ".9", "1"], len(small.events))
    small.events["id"] = small.events["id"].str.lower()
    small.persons["sex"] = small.persons["sex"].replace({"F": "female", "M": "MALE"})
    for name in ("persons", "exposures", "events"):
        setattr(small, name, getattr(small, name).sample(frac=1, random_state=1).iloc[:, ::-1])
    result = run_study(small.study(tmp_path, exposures={"name": None, "each": list(wide.columns[::-1])}))
    for table in ("links", "explained_away", "cohort", "care", "survival"):
        assert result[table].equals(wanted[table]), table


@pytest.mark.slow
def test_faulty_rows_are_counted_and_shown(tmp_path, small):
    persons, events = small.persons.astype(str), small.events.astype(str)
    person = persons.iloc[0]
    persons.loc[5, "born"] = "31/31/1990"
    small.persons = pd.concat([persons, persons.iloc[[1]], persons.iloc[[2]].assign(born="1950-01-01")])
    events.loc[:3, ["id", "date"]] = [
        ["X1", "2001-01-01"],
        *([person.id, day] for day in ("1901-01-01", "2050-01-01", "soon")),
    ]
    small.events = events
    result = run_study(answered(small.study(tmp_path), "rows 4 and 1803: .* several rows", "Leave these people out"))
    assert flow(result, "Persons")["Duplicate of an earlier row"] == 1
    assert flow(result, "Persons")["Duplicate identifier, with other details"] == 2
    assert set(map(tuple, result["set_aside"].to_numpy())) == {
        ("persons.csv", 7, "Unreadable birth date"),
        ("events.csv", 2, "Unknown identifier"),
        ("events.csv", 3, "Dated before birth"),
        ("events.csv", 4, "Dated after exit"),
        ("events.csv", 5, "Unreadable date"),
    }
    assert sum(flow(result, "Events").values()) == 2 * len(events)
    assert "set_aside" not in [table.name for table in release(result).result.tables]


@pytest.mark.slow
def test_long_identifiers_stay_apart(tmp_path, small):
    wanted = run_study(small.study(tmp_path))["links"]
    for table in (small.persons, small.exposures, small.events):
        table["id"] = table["id"].str.replace("S", "9000000000000000")
    assert run_study(small.study(tmp_path))["links"].equals(wanted)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"landmark_years": 50}, "No follow-up after entry"),
        ({"persons": {"controls": ["ctrl"]}}, "never holds 'ctrl'"),
        ({"persons": {"index": "sex"}}, "not dates"),
        ({"events": {"id": "code"}}, "no identifier is among"),
        ({"coverage": {"outpatients": {"start": 1997}}}, "Did you mean 'outpatient'"),
        ({"codes": {"excluded": ["C77.1"]}}, "three-character"),
        ({"study_end": "31/12/2010"}, "as a year, or as a date"),
    ],
)
def test_mistakes_get_a_message(tmp_path, small, changes, message):
    with pytest.raises(InputError, match=message):
        run_study(small.study(tmp_path, **changes))


@pytest.mark.parametrize(
    ("column", "value", "other", "message"),
    [
        ("died", 1, "yes", "'yes' may mean the same as '1'"),
        ("died", 1, "1?", "not one of its codes"),
        ("group", "survivor", "ctrl", "'ctrl' may mean the same as 'control'"),
        ("group", "survivor", "contorl", "'contorl' may mean the same"),
    ],
)
def test_another_spelling_of_a_listed_value_is_refused(tmp_path, column, value, other, message):
    made = registry(1, 300, controls=50, plan=example_plan)
    made.persons[column] = made.persons[column].astype(object)
    made.persons.loc[np.flatnonzero(made.persons[column] == value)[:2], column] = other
    with pytest.raises(InputError, match=message):
        run_study(made.study(tmp_path, persons={"death": {"column": "died", "values": [1]}}))


@pytest.mark.slow
def test_a_person_of_no_group_is_not_a_survivor(tmp_path):
    made = registry(1, 300, controls=50, plan=example_plan)
    before = run_study(made.study(tmp_path))["summary"]["survivors"][0]
    made.persons.loc[300:320, "group"] = None
    result = run_study(made.study(tmp_path))
    assert result["summary"]["survivors"][0] == before
    assert (result["set_aside"]["problem"] == "Not stated to be a survivor or a control").sum() == 21


def test_relapses_late_exposures_and_codes_of_one_sex(tmp_path, small):
    small.events["code"] = small.events["code"].replace({"E03": "N97"})
    small.persons["first"] = "H90.3"
    small.exposures["given"] = np.where(small.exposures["exposure"] == "Nephrectomy", "2016-06-01", "")
    changes = {"codes": {"excluded": "E20-E29"}, "persons": {"primary": "first"}, "exposures": {"date": "given"}}
    result = run_study(small.study(tmp_path, **changes))
    assert not {"E23", "H90", "Nephrectomy"} & {name for pair in pairs(result) for name in pair}
    women = small.events.merge(small.persons.query("sex == 'F' and group == 'survivor'")).query("code == 'N97'")
    after = women[(women["date"] - women["diagnosed"]).dt.days > 1826]
    assert set(result["links"].query("code == 'N97'")["cases"]) == {after["id"].nunique()}
    assert flow(result, "Events")["A code for females only"] > 0


def test_each_validation_check_catches_its_artefact(tmp_path, small):
    exposed = small.persons.merge(small.exposures.query("exposure == 'Bleomycin'")).query("exit > '2015'").head(30)

    def records(code, years, source="inpatient"):
        day = exposed["diagnosed"] + pd.Timedelta(days=round(365.25 * years))
        return pd.DataFrame({"id": exposed["id"], "date": day, "code": code, "source": source})

    artefacts = [records("Q01", -0.01), records("Q02", 2), records("Q01", 5.1), records("Q02", 5.1)]
    small.events = pd.concat([small.events, *artefacts, records("Q03", 5.1, "Out-patient")])
    small.events["source"] = small.events["source"].replace({"outpatient": "inpatient"})
    links = run_study(small.study(tmp_path))["links"].set_index("code").loc[["Q01", "Q02", "Q03"]]
    assert ((links.filter(like="without_") == "fails").to_numpy() == np.eye(3)).all()


def test_mortality_and_use_of_care(tmp_path, small):
    result = run_study(small.study(tmp_path, coverage={"outpatient": {"start": 1997}}))
    men = small.persons.query("sex == 'M'").assign(entry=lambda own: own["diagnosed"] + pd.Timedelta(days=1826.25))
    men = men.assign(days=(men["exit"] - men["entry"]) / pd.Timedelta(days=1)).query("days > 0")
    groups = [stats.CensoredData.right_censored(own["days"], own["died"] == 0) for _, own in men.groupby("group")]
    assert result["log_rank"].set_index("sex")["p"]["Male"] == pytest.approx(
        stats.logrank(*groups).pvalue, rel=1e-9, abs=0
    )
    men = men.query("group == 'survivor'").set_index("id")
    years = ((men["exit"] - men["entry"].clip(lower=pd.Timestamp("1996-12-31"))) / pd.Timedelta(days=365.25)).clip(0)
    visits = (
        small.events.join(men, "id").query("source == 'outpatient' and date > entry").groupby("id")["date"].nunique()
    )
    rate = visits.sum() / years.sum()
    error = np.sqrt(((visits.reindex(men.index, fill_value=0) - rate * years) ** 2).sum()) / years.sum()
    row = result["care"].query("group == 'Survivors' and sex == 'Male' and register == 'outpatient'").iloc[0]
    assert row["rate"] == pytest.approx(rate)
    assert row["upper"] - row["lower"] == pytest.approx(3.92 * error, rel=0.1)


def test_the_published_test_is_labelled(tmp_path, small):
    result = run_study(small.study(tmp_path, method="published"))
    assert ("Neck radiation", "E03") in pairs(result) and (result["links"]["p"] < 1e-4).all()
    assert "false links" in result.checks[0].statement.text


@pytest.mark.slow
def test_small_counts_and_single_times_do_not_leave(tmp_path, small):
    exposed = small.persons.merge(small.exposures.query("exposure == 'Bleomycin'")).query("exit > '2015'")
    rare = exposed.head(9).assign(date=exposed["exit"], code="Q89", source="inpatient")[small.events.columns]
    small.events = pd.concat([small.events, rare])
    whole = run_study(small.study(tmp_path))
    least = whole["links"].query("cases > 10 and (observed <= 10 or 0 < cases - observed <= 10)").iloc[0]
    review = [{"exposure": least["exposure"], "code": least["code"], "grade": "B", "note": "saw seven charts"}]
    whole = run_study(small.study(tmp_path, review=review, export={"figures": ["svg"]}))
    assert ("Bleomycin", "Q89") in pairs(whole) and "saw seven charts" in set(whole["links"]["review"])
    export_result(whole, tmp_path / "out")
    texts = [
        file.read_text("utf-8") for file in (tmp_path / "out").iterdir() if file.suffix in (".csv", ".svg", ".txt")
    ]
    assert not any(word in text for text in texts for word in ("Q89", "seven charts", "S000"))
    links = pd.read_csv(tmp_path / "out" / "links.csv")
    (graded,) = links.query("grade == 'B'").itertuples()
    assert np.isnan(graded.observed + graded.cases) and "bound only" in graded.note and graded.p > least["p"]
    for counts in (
        links["observed"],
        links["cases"] - links["observed"],
        pd.read_csv(tmp_path / "out" / "rates.csv")["cases"],
    ):
        assert not counts.between(1, 10).any()
    assert not [table.name for table in release(whole).result.tables if table.name.endswith("_steps")]


def test_the_dead_are_not_lost_with_their_blank_end_dates(tmp_path, small):
    small.persons = small.persons.assign(exit=small.persons["exit"].mask(small.persons["died"] == 1))
    answered(small.study(tmp_path), r"no end date\). That is 100% of those where 'died' is '1'", "Leave them out")
