"""A table of patients gives its true times and deaths, or a question whose answer does."""

import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError, build_study
from obverse.engine.analyses.surveillance.inputs.patients import DISTANT
from obverse.engine.analyses.surveillance.inputs.roles import guess_patients
from obverse.engine.tables.load import read_table
from support.questions import answered, prepared, question, remarks

_random = np.random.default_rng(4)
DAYS, DIED = _random.integers(30, 2400, 200), _random.random(200) < 0.4
MONTHS = DAYS / 30.4375


def study_of(frame, **keys):
    calibrate = {"file": frame.assign(**({} if "died" in frame else {"died": DIED * 1})), "died": "died", **keys}
    cohort = {"preset": "HPV-negative, as published", "calibrate": calibrate}
    return build_study({"analysis": "surveillance", "cohort": [cohort]})


def assert_true(study, rows=slice(None)):
    patients = prepared(study).groups[0].patients["calibrate"]
    assert patients.time == pytest.approx(MONTHS[rows]) and np.array_equal(patients.died, DIED[rows])


def test_the_living_are_not_lost_with_their_blank_time_to_death():
    frame = pd.DataFrame(
        {"days_to_death": np.where(DIED, DAYS, np.nan), "days_to_last_fu": np.where(DIED, np.nan, DAYS)}
    )
    assert_true(
        answered(study_of(frame, time="days_to_death"), "100% of those where 'died' is '0'", "Where it is blank")
    )


def test_a_patient_with_a_row_for_each_treatment_counts_once():
    frame = pd.DataFrame({"case_id": range(200), "months": MONTHS, "died": DIED * 1})
    frame = frame.loc[frame.index.repeat(1 + DAYS // 500)].reset_index(names="copy").drop(columns="copy")
    assert_true(answered(study_of(frame, time="months"), "several rows", "Count each once"))


@pytest.mark.parametrize(("heading", "values"), [("OS_yrs", MONTHS / 12), ("FU (wks)", DAYS / 7), ("survdays", DAYS)])
def test_times_are_in_the_unit_of_their_heading(heading, values):
    frame = pd.DataFrame({heading: values})
    assert_true(study_of(frame, time=heading))
    assert_true(study_of(frame, time="t", columns={"t": heading}))
    assert_true(answered(study_of(frame, time=heading, unit="months"), "seems to be in", "Times are in"))


@pytest.mark.parametrize(("values", "unit"), [(MONTHS / 12, "years"), (DAYS, "days")])
def test_times_of_no_stated_unit_are_judged_by_their_size(values, unit):
    assert_true(answered(study_of(pd.DataFrame({"time": values}), time="time"), "unit", f"Times are in {unit}"))


def test_999_is_not_83_years():
    frame = pd.DataFrame({"months": np.append(MONTHS[:-3], [999] * 3)})
    assert_true(answered(study_of(frame, time="months"), "999 may be a code", "It means unknown"), slice(-3))


def test_dates_give_durations():
    start = pd.Timestamp("2010-03-01") + pd.to_timedelta(np.arange(200), "D")
    frame = pd.DataFrame(
        {"born": pd.Timestamp("1950-01-20"), "surgery": start, "seen": start + pd.to_timedelta(DAYS, "D")}
    )
    assert_true(study_of(frame, time="seen"))
    assert_true(answered(study_of(frame.rename(columns={"surgery": "d0"}), time="seen"), "From which date", "From d0"))


def test_a_status_that_is_the_other_way_round_is_a_question():
    frame = pd.DataFrame({"months": MONTHS, "died": ~DIED * 1, "event": np.where(DIED, "death", "censored")})
    frame.loc[:20, "event"] = "distant"
    study = study_of(frame, time="months", first_event="event", first_event_time="months")
    assert_true(answered(study, "alive here", "It is the other way round"))
    study = study_of(frame.assign(alive=frame["died"]), time="months", died="alive")
    assert_true(answered(study, "heading suggests", "It is the other way round"))


def test_a_calendar_year_is_no_follow_up():
    frame = pd.DataFrame({"year": np.resize([2010, 2011], 200), "died": DIED * 1})
    assert "time" not in guess_patients(read_table(frame))
    with pytest.raises(InputError, match="calendar years"):
        prepared(study_of(frame, time="year"))


def test_a_curves_heading_is_held_against_its_unit():
    table = {"file": pd.DataFrame({"Years": [0, 1, 2, 3], "s": [1, 0.8, 0.7, 0.6]}), "time": "Years", "survival": "s"}
    cohort = {"preset": "HPV-negative, as published", "survival_curve": {"table": table, "at_risk": [100]}}
    study = build_study({"analysis": "surveillance", "cohort": [cohort]})
    assert question(study, "seems to be in years").answers[0].changes == {"cohort.0.survival_curve.unit": "years"}


RECURRED = np.arange(200) % 4 == 0
ONSET = np.where(RECURRED, MONTHS * _random.uniform(0.1, 0.9, 200), np.nan)


def patients_of(study):
    return prepared(study).groups[0].patients["calibrate"]


@pytest.mark.parametrize(
    ("title", "patients", "recurrences"), [("They recurred", 200, 50), ("Leave", 190, 40), ("They did not", 200, 40)]
)
def test_an_unknown_time_of_recurrence_is_a_question(title, patients, recurrences):
    frame = pd.DataFrame({"months": MONTHS, "onset": np.where(RECURRED, ONSET.astype(str), "None")})
    assert (patients_of(study_of(frame, time="months", distant_time="onset")).kind == DISTANT).sum() == 50
    frame.loc[:39:4, "onset"] = "Unknown"
    found = patients_of(answered(study_of(frame, time="months", distant_time="onset"), "'Unknown'", title))
    assert (len(found.time), (found.kind == DISTANT).sum()) == (patients, recurrences)
    assert "10 rows (5%)" in remarks(found.data)
    if title == "They recurred":
        assert found.free_time[:40:4] == pytest.approx(MONTHS[:40:4] / 2)


def test_a_recurrence_that_only_an_unused_column_shows_is_a_question():
    frame = pd.DataFrame({"months": MONTHS, "onset": np.where(RECURRED, ONSET, np.nan), "recurred": RECURRED * 1})
    assert (patients_of(study_of(frame, time="months", distant_time="onset")).kind == DISTANT).sum() == 50
    frame.loc[:39:4, "onset"] = np.nan
    study = answered(study_of(frame, time="months", distant_time="onset"), "a yes in 'recurred'", "They recurred")
    assert (patients_of(study).kind == DISTANT).sum() == 50


@pytest.mark.parametrize("dated", [False, True])
def test_follow_up_runs_to_a_later_death(dated):
    frame = pd.DataFrame(
        {"days_to_visit": np.where(DIED, DAYS // 2, DAYS), "days_to_death": np.where(DIED, DAYS, np.nan)}
    )
    if dated:
        start = pd.Timestamp("2010-03-01")
        frame = frame.apply(lambda days: start + pd.to_timedelta(days, "D")).assign(surgery=start)
        frame.columns = ["last_contact", "date_of_death", "surgery"]
        derive = {"fu": {"between": ["surgery", "last_contact"], "unit": "months"}}
        assert_true(answered(study_of(frame, time="fu", derive=derive), "is later", "Follow the dead"))
    assert_true(answered(study_of(frame, time=frame.columns[0]), "is later", "Follow the dead"))


@pytest.mark.parametrize("heading", ["os_months", "time"])
def test_recurrences_in_years_are_not_read_as_months(heading):
    frame = pd.DataFrame({heading: MONTHS, "onset": ONSET / 12})
    found = patients_of(answered(study_of(frame, time=heading, distant_time="onset"), "another unit", "It is in years"))
    assert found.free_time[RECURRED] == pytest.approx(ONSET[RECURRED]) and found.time == pytest.approx(MONTHS)


@pytest.mark.parametrize("mark", ["Yes", 1])
def test_a_blank_can_mean_alive(mark):
    study = study_of(pd.DataFrame({"months": MONTHS, "died": np.where(DIED, mark, None)}), time="months")
    assert_true(study.changed(question(study, "'died' is blank").answers[0].changes))


def test_dates_of_death_are_no_status():
    frame = pd.DataFrame({"months": MONTHS, "died": np.where(DIED, "2015-03-20", None)})
    with pytest.raises(InputError, match="Under Derive"):
        prepared(study_of(frame, time="months"))


def test_not_knowing_who_recurred_is_listed():
    had = np.where(np.arange(200) == 1, "Unknown", np.where(RECURRED, "Yes", "No"))
    frame = pd.DataFrame({"months": MONTHS, "onset": ONSET, "had": had})
    found = patients_of(study_of(frame, time="months", distant_time="onset", had_distant="had"))
    assert "1 row (under 1%) was taken to have had no recurrence" in remarks(found.data)
