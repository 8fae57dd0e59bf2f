"""Who counts as exposed and at risk."""

import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError
from obverse.engine.disclosure.release import release
from support.late_effects.small_cohort import (
    EVENTS,
    IDS,
    LONG,
    PEOPLE,
    PERSONS,
    TREATED,
    counted,
    diagnoses,
    links,
    run,
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "written",
    [
        "1985-03",
        "03/1985",
        "1985",
        "19850300",
        "1985-99-99",
        "unknown",
        "03/99/1985",
        "UN-MAR-1985",
        "Mar 1985",
        "1985-03-NK",
        "99999999",
    ],
)
def test_a_vague_date_before_entry_counts(tmp_path, written):
    dated = LONG.assign(date=np.resize([written, "1985-04-01"], len(LONG)))
    assert links(run(tmp_path, dated, exposures__date="date")) == counted()


@pytest.mark.parametrize("year", [lambda days: days.dt.year, lambda days: days.dt.year + 0.25])
def test_a_column_of_years_is_not_one_of_doses(tmp_path, year):
    afterwards = year(EVENTS.set_index("id")["date"]).reindex(IDS).to_numpy()
    wide = pd.DataFrame({"id": IDS, "RT": np.where(TREATED, 1985, np.nan), "Diuretic": afterwards})
    assert links(run(tmp_path, wide)) == counted()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("yes", "no", "unknown"),
    [
        ("Yes", "No", "Unknown"),
        (1, 0, None),
        (IDS % 40 + 10, 0, 999),
        (IDS % 40 + 10, 0, -1),
        (IDS * 20, 0, 999),
        (IDS % 9 + 1981, 0, 9999),
        ("1985-04-01", "", "1990"),
    ],
)
def test_a_survivor_whose_exposure_is_unknown_is_not_unexposed(tmp_path, yes, no, unknown):
    known = IDS % 4 > 0
    wide = pd.DataFrame({"id": IDS, "RT": pd.Series(np.where(TREATED, yes, no), dtype=object).where(known, unknown)})
    with pytest.raises(InputError, match=r"225 rows \(25%\) would be left out"):
        run(tmp_path, wide, exposures__blank="unknown")
    result = run(tmp_path, wide, exposures__blank="unknown", exposures__unknown="leave out")
    assert links(result) == counted(known)
    assert (result["set_aside"]["problem"] == "An exposure, or its timing, is unknown").sum() == PEOPLE // 4
    assert "225 rows (25%)" in next(check for check in result.checks if check.title == "Inputs").statement.text
    assert links(run(tmp_path, wide, exposures__blank="unknown", exposures__unknown="absent")) == counted(
        treated=TREATED & known
    )


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [("RT", "x", ""), ("RT", "x", "-"), ("RT", "1985-04-01", "Not applicable"), ("RT_cGy", 2000, 0)],
)
def test_ways_of_saying_no(tmp_path, name, yes, no):
    (link,) = links(run(tmp_path, pd.DataFrame({"id": IDS, name: np.where(TREATED, yes, no)})))
    assert link[1:] == counted()[0][1:]


def test_blanks_beside_a_no_and_round_years_are_questions(tmp_path):
    wide = pd.DataFrame({"id": IDS, "RT": np.where(TREATED, "Yes", np.where(IDS % 2, "No", ""))})
    with pytest.raises(InputError, match=r"'RT'.* it is blank, though other cells say no"):
        run(tmp_path, wide)
    assert links(run(tmp_path, wide, exposures__blank="no")) == counted()
    with pytest.raises(InputError, match="could hold years or doses"):
        run(tmp_path, wide.assign(RT=TREATED * np.where(IDS % 2, 1980, 2000)))


def test_leaving_out_everyone_is_refused(tmp_path):
    wide = pd.DataFrame({"id": IDS, "RT": 1 * TREATED, "Surgery": "Unknown"})
    with pytest.raises(InputError, match="Every survivor has some exposure that is unknown"):
        run(tmp_path, wide)


def test_zeros_that_one_table_has_lost_are_ignored(tmp_path):
    persons, events = (table.assign(id=table["id"].map("{:04}".format)) for table in (PERSONS, EVENTS))
    assert links(run(tmp_path, LONG, persons, events)) == counted()
    assert links(run(tmp_path, LONG, PERSONS, pd.concat([events[:60], EVENTS[60:]]))) == counted()


def test_people_are_not_at_risk_of_their_own_first_cancer(tmp_path):
    persons = PERSONS.assign(first=np.where(TREATED | (IDS % 3 == 0), "C81", "C50"))
    events = pd.concat([EVENTS, diagnoses(0.3, "C50")])
    assert links(run(tmp_path, LONG, persons, events, persons__primary="first")) == counted()


def test_rows_that_differ_in_the_first_cancer_are_not_duplicates(tmp_path):
    persons = pd.concat([PERSONS.assign(first="C81"), PERSONS[:100].assign(first="C50")])
    assert links(run(tmp_path, LONG, persons, persons__primary="first", persons__which_row="none")) == counted(
        IDS > 100
    )


def test_a_sex_that_is_not_understood_loses_no_diagnoses(tmp_path):
    result = run(tmp_path, LONG, PERSONS.replace({"F": "K"}), EVENTS.assign(code="N97"))
    assert result["links"]["cases"].tolist() == [len(EVENTS)]
    assert any("Recode the sexes" in check.statement.text for check in result.checks)


def test_few_visits_cannot_be_subtracted_from_the_flow(tmp_path):
    by_sex = PERSONS.groupby("sex")["id"]
    rare = pd.DataFrame({"id": [*by_sex.get_group("M")[:3], *by_sex.get_group("F")[:25]]})
    rare = rare.assign(date=pd.Timestamp("2009-12-01"), code="F50", register="psychiatric")
    result = run(tmp_path, events=pd.concat([EVENTS.assign(register="inpatient"), rare]), events__source="register")
    assert result["care"]["visits"].min() == 3
    left = release(result).result
    used = left["flow"].query("source == 'Events' and step == 'Used'")["rows"].item()
    assert pd.isna(used) or used - left["care"]["visits"].sum() > 10


def test_an_event_of_no_register_lengthens_nobodys_follow_up(tmp_path):
    changes = {"events__source": "register", "coverage": {"hospital": {"start": 1995}}}
    events = EVENTS.assign(register="hospital")
    wanted = run(tmp_path, events=events, **changes)["links"]
    events.loc[events["date"].idxmax(), "register"] = ""
    assert run(tmp_path, events=events, **changes)["links"].equals(wanted)


def test_years_that_no_register_covers_are_refused(tmp_path):
    events = EVENTS.assign(register=np.where(EVENTS["date"] < "1997", "old", "new"))
    with pytest.raises(InputError, match="No register covers 1995-01-01 to 1996-12-31"):
        run(tmp_path, events=events, events__source="register", coverage={"old": {"end": 1994}, "new": {"start": 1997}})


def test_a_survival_curve_goes_with_the_size_of_its_group(tmp_path):
    persons = PERSONS.assign(sex=PERSONS["sex"].mask(IDS <= 3), died=1 * (IDS % 3 == 0))
    persons.loc[persons["died"] == 1, "end"] = np.resize(["1993-01-01", "1998-01-01", "2009-01-01"], PEOPLE // 3)
    left = release(run(tmp_path, LONG, persons, persons__death={"column": "died"})).result
    sizes = left["cohort"].set_index("sex")["people"]
    curves = left["survival"].groupby("sex", observed=True)["median"].count()
    assert (curves > 0).to_dict() == sizes.notna().to_dict()
    # The three of unknown sex are everyone less the two sexes.
    totals = [*left["flow"].query("source == 'Persons' and step == 'Used'")["rows"], *left["summary"]["survivors"]]
    assert sizes.isna().any() or pd.isna(totals).all()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (np.where(TREATED, "1985-04-01", "1900-01-01"), "before birth"),
        (np.where(TREATED, 31_000 + IDS, 0), "spreadsheet's day numbers"),
        (np.where(IDS == 5, "about 20", IDS % 40), "'about 20' is not a number"),
    ],
)
def test_a_doubtful_column_of_exposures_is_refused(tmp_path, cells, cause):
    with pytest.raises(InputError, match=cause):
        run(tmp_path, pd.DataFrame({"id": IDS, "RT": cells}))


@pytest.mark.parametrize("wide", [False, True])
def test_a_later_exposure_counts_from_its_date_plus_the_landmark(tmp_path, wide):
    dates = pd.DataFrame({"id": IDS, "RT date": np.where(TREATED, "1995-01-01", "")})
    exposures, changes = (dates, {}) if wide else (LONG.assign(date="1995-01-01"), {"exposures__date": "date"})
    events = pd.concat([diagnoses(0.1, "I50"), LONG[["id"]][::3].assign(date=pd.Timestamp("2009-01-01"), code="I50")])
    (link,) = run(tmp_path, exposures, events=events, **changes)["links"].itertuples()
    stop = events.groupby("id")["date"].min().reindex(IDS, fill_value=pd.Timestamp("2010-03-10"))
    years = ((stop - pd.Timestamp("1995-01-01")).dt.days / 365.25 - 5).clip(0) * TREATED
    assert link.observed == ((years > 0) & np.isin(IDS, events["id"])).sum()
    assert link.exposed_years == pytest.approx(years.sum())


def test_waiting_for_an_exposure_makes_no_link(tmp_path):
    """Those who are ill by then are treated, which counting them as exposed from entry would take for an effect."""
    ill = diagnoses(0.3, "I50")
    exposures = pd.concat([LONG.assign(date="1985-06-01"), ill[["id", "date"]].assign(name="Diuretic")])
    assert links(run(tmp_path, exposures, events=ill, exposures__date="date", landmark_years=0)) == []
