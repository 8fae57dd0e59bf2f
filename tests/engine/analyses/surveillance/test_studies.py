import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError, build_study, run_study
from obverse.engine.disclosure.release import release
from obverse.engine.results.result import Kind
from support.simulated_surveillance import NEGATIVE, patients

SURVIVAL = {"file": "p.csv", "time": "months", "died": "died"}
SOURCE = SURVIVAL | {"first_event": "first_event", "first_event_time": "first_event_months"}
BY_KIND = SURVIVAL | {"locoregional_time": "locoregional", "distant_time": "distant"}
PEOPLE = patients(400, 1, 4)


def run(folder, changes, people=PEOPLE):
    people.to_csv(folder / "p.csv", index=False)
    return run_study(
        build_study({"analysis": "surveillance", "cohort": [{"name": "A", **NEGATIVE}]}, folder).changed(changes)
    )


@pytest.mark.parametrize(
    ("changes", "people", "cause"),
    [
        ({"cohort.0.to_distant": [0.5, 0.99, 0]}, PEOPLE, "period 2 of 'A'.* add up to 1.008"),
        ({"cohort.0.multiplier": 40}, PEOPLE, "more than 1"),
        ({"cohort.0.other_death": [0.1, 0.2]}, PEOPLE, "2 values for 'other_death'"),
        ({"cohort.0.other_death": -0.1}, PEOPLE, "'cohort.0.other_death' is -0.1"),
        ({"cohort.0.other_deth": 0.1}, PEOPLE, "Did you mean 'other_death'"),
        ({"cohort.0.multiplier": 0}, PEOPLE, "no recurrences"),
        ({"horizon": 8}, PEOPLE, "7 scans do not fit.* room for 6"),
        ({"search.min_gap": 12}, PEOPLE, "room for 3"),
        ({"search.test": "mri"}, PEOPLE, "no test 'mri'"),
        ({"compare": {"long": [3, 48]}}, PEOPLE, "month 48, which is past the horizon"),
        (
            {"cohort.0.calibrate": SURVIVAL},
            PEOPLE.assign(months=PEOPLE["months"] - 2),
            "column 'months', rows .* negative",
        ),
        ({"cohort.0.calibrate": SURVIVAL}, PEOPLE.assign(died=0), "no deaths by month 36"),
        ({"cohort.0.calibrate": SURVIVAL}, PEOPLE.assign(died=PEOPLE["died"] + 1), "whether '2' means yes or no"),
        ({"cohort.0.calibrate": SOURCE}, PEOPLE.assign(first_event_months=99), "after the end of follow-up"),
        ({"cohort.0.calibrate": SOURCE}, PEOPLE.replace({"locoregional": None}), "has no kind"),
        (
            {"cohort.0.distant_curve": {"points": [[5, 90], [15, 50]], "at_risk_times": [0, 10], "at_risk": [100, 99]}},
            PEOPLE,
            "Between months 0 and 10",
        ),
    ],
)
def test_bad_input_names_its_cause(tmp_path, changes, people, cause):
    with pytest.raises(InputError, match=cause):
        run(tmp_path, changes, people)


def test_days_and_a_time_for_each_kind_give_the_same_result(tmp_path):
    days = PEOPLE[["died"]].assign(days=PEOPLE["months"] * 30.4375)
    for kind in ("locoregional", "distant"):
        days[kind] = (PEOPLE["first_event_months"] * 30.4375).where(PEOPLE["first_event"] == kind)
    source = {
        "file": "p.csv",
        "time": "days",
        "died": "died",
        "unit": "days",
        "locoregional_time": "locoregional",
        "distant_time": "distant",
    }
    one, other = run(tmp_path, {"cohort.0.calibrate": SOURCE}), run(tmp_path, {"cohort.0.calibrate": source}, days)
    assert other["calibration"]["median"].item() == pytest.approx(one["calibration"]["median"].item(), rel=1e-9)


def test_a_curve_gives_its_transition(tmp_path):
    points = [[month, 0.97**month] for month in np.arange(0.25, 40, 0.25).tolist()]
    result = run(tmp_path, {"cohort.0.locoregional_curve": {"points": points, "at_risk": 5000}})
    assert result["probabilities"].query("transition == 'to_locoregional'")["probability"].tolist() == pytest.approx(
        [0.03] * 3, rel=0.01
    )
    assert result.chart("reconstruction").series == "series"


def test_a_multiplier_leaves_a_curves_risk_alone(tmp_path):
    curve = {"cohort.0.distant_curve": {"points": [[10, 90], [20, 80], [36, 70]], "at_risk": [100]}}
    plain, doubled = (
        run(tmp_path, curve | {"cohort.0.multiplier": times})["probabilities"]
        .groupby("transition")["probability"]
        .sum()
        for times in (1, 2)
    )
    assert (doubled / plain)[["to_locoregional", "to_distant"]].tolist() == pytest.approx([2, 1])


def test_a_simulated_curve_labels_the_result(tmp_path):
    (tmp_path / "curve.csv").write_text("month,free\n0,1\n10,0.9\n20,0.8\n36,0.7\n")
    table = {"file": "curve.csv", "time": "month", "survival": "free", "simulated": True}
    assert run(tmp_path, {"cohort.0.distant_curve": {"table": table, "at_risk": [100]}}).simulated


def test_validation_tells_a_like_cohort_from_an_unlike_one(tmp_path):
    for multiplier, status in ((1, "pass"), (2.5, "fail")):
        patients(400, multiplier, 9).to_csv(tmp_path / "other.csv", index=False)
        result = run(tmp_path, {"cohort.0.calibrate": SOURCE, "cohort.0.validate_on": SURVIVAL | {"file": "other.csv"}})
        assert {check.title: check.status for check in result.checks}["Validation: A"] == status
        assert (result["validation"]["p_between_cohorts"].item() < 0.05) == (status == "fail")


@pytest.mark.slow
def test_no_patients_own_time_leaves(tmp_path):
    result = run(tmp_path, {"cohort.0": {"name": "A", "estimate": SOURCE, "validate_on": SURVIVAL}})
    times = {time for time in PEOPLE.query("died == 1")["months"] if time % 1}

    def shows_times(tables):
        # An estimate that is rounded to two decimals can equal someone's time by chance.
        frames = (table.frame[[one.name for one in table.columns if one.kind != Kind.POOLED]] for table in tables)
        return any(times & set(frame.select_dtypes("number").to_numpy(float, na_value=0).ravel()) for frame in frames)

    released = release(result).result
    assert shows_times(result.tables) and not shows_times(released.tables)
    assert [layer.table for layer in released.chart("survival").layers] == ["curves", "observed"]
    months = released["observed"].query("outcome == 'survival'")["month"].unique()
    assert len(months) >= 4
    assert np.diff([0, *((PEOPLE["died"] * (PEOPLE["months"] <= month)).sum() for month in months)]).min() > 10
    assert (
        not released["probabilities"]["events"].between(1, 10).any() and released["schedules"]["latency"].notna().all()
    )


def test_a_calibration_that_cannot_fit_says_so(tmp_path):
    def check(people):
        result = run(tmp_path, {"cohort.0.calibrate": SOURCE}, people)
        return next(one for one in result.checks if one.title.startswith("Calibration"))

    people = patients(1500, 1.2, 3)
    assert check(people).status == "pass"
    swapped = check(people.replace({"locoregional": "distant", "distant": "locoregional"}))
    assert swapped.status == "caution" and "fewer locoregional recurrences and more distant" in swapped.statement.text


def by_kind(filler):
    times = {
        kind: PEOPLE["first_event_months"].where(PEOPLE["first_event"] == kind, filler)
        for kind in ("locoregional", "distant")
    }
    return PEOPLE.assign(**times, **{f"had_{kind}": 1 * (PEOPLE["first_event"] == kind) for kind in times})


@pytest.mark.parametrize("filler", [0, PEOPLE["first_event_months"], (PEOPLE["months"] * 0.9).where(PEOPLE.index > 0)])
def test_times_of_patients_who_did_not_recur_need_a_column_that_says_so(tmp_path, filler):
    with pytest.raises(InputError, match="times for patients who did not recur"):
        run(tmp_path, {"cohort.0": {"name": "A", "estimate": BY_KIND}}, by_kind(filler))


@pytest.mark.slow
@pytest.mark.parametrize("filler", [0, PEOPLE["first_event_months"]])
def test_every_layout_of_recurrences_gives_the_same_probabilities(tmp_path, filler):
    flagged = BY_KIND | {"had_locoregional": "had_locoregional", "had_distant": "had_distant"}
    found = [
        run(tmp_path, {"cohort.0": {"name": "A", "estimate": own}}, people)["probabilities"]
        for own, people in ((flagged, by_kind(filler)), (BY_KIND, by_kind(np.nan)), (SOURCE, PEOPLE))
    ]
    assert found[0].equals(found[2]) and found[1].equals(found[2])


@pytest.mark.parametrize(("column", "cause"), [("os_days", "seems to be in days"), ("time", "over 100 years")])
def test_days_are_not_taken_for_months(tmp_path, column, cause):
    with pytest.raises(InputError, match=cause):
        run(
            tmp_path,
            {"cohort.0.calibrate": SURVIVAL | {"time": column, "unit": "months"}},
            PEOPLE.assign(**{column: PEOPLE["months"] * 30}),
        )


@pytest.mark.parametrize("seed", range(4))
def test_a_released_curve_and_the_events_of_a_period_differ_by_no_small_count(tmp_path, seed):
    people = patients(400, 1, seed)
    left = release(run(tmp_path, {"cohort.0": {"name": "A", "estimate": SOURCE}}, people)).result["observed"]
    left = left.query("outcome != 'survival'")
    assert len(left)
    for outcome, month in zip(left["outcome"], left["month"], strict=True):
        onsets = people["first_event_months"][people["first_event"] == outcome]
        assert not any(0 < abs((onsets <= month).sum() - (onsets <= end).sum()) <= 10 for end in (12, 24, 36))


def test_time_after_the_last_scan_is_not_free_of_recurrence(tmp_path):
    random = np.random.default_rng(3)
    onset, scanned = random.exponential(70, 3000), random.uniform(1, 40, 3000)
    people = pd.DataFrame({"months": 60, "died": 0, "first_event_months": np.minimum(onset, scanned).round(2)})
    people["first_event"] = np.where(onset < scanned, "locoregional", "censored")
    typed = {name: NEGATIVE[name] for name in ("locoregional_to_death", "distant_to_death")}
    found = run(tmp_path, {"cohort.0": {"name": "A", "estimate": SOURCE, **typed}}, people)["probabilities"]
    found = found.query("transition == 'to_locoregional'")
    assert found["patient_months"].sum() == pytest.approx(people["first_event_months"].clip(upper=36).sum())
    assert ((found["lower"] < 1 - np.exp(-1 / 70)) & (found["upper"] > 1 - np.exp(-1 / 70))).all()


def test_a_presets_years_are_not_moved_onto_other_periods(tmp_path):
    with pytest.raises(InputError, match="for years 1, 2 and later"):
        run(tmp_path, {"periods": [3, 6]})


def test_the_same_patients_in_another_order_are_no_validation(tmp_path):
    PEOPLE.sort_values("months").to_csv(tmp_path / "sorted.csv", index=False)
    uses = {"cohort.0.calibrate": SURVIVAL, "cohort.0.validate_on": SURVIVAL | {"file": "sorted.csv"}}
    assert any("no validation" in check.statement.text for check in run(tmp_path, uses).checks)


def test_cohorts_from_one_file_do_not_give_away_the_few_between_them(tmp_path):
    people = PEOPLE.assign(hpv=np.repeat(["pos", "neg", "other"], [200, 193, 7]))
    kept = {"All": {}, "Positive": {"keep": {"hpv": ["pos"]}}, "Negative": {"keep": {"hpv": ["neg"]}}}
    cohorts = [{"name": name, **NEGATIVE, "validate_on": SURVIVAL | own} for name, own in kept.items()]
    left = release(run(tmp_path, {"cohort": cohorts}, people)).result["validation"]
    assert left["patients"].isna().any() and left["deaths"].isna().any()


@pytest.mark.parametrize(("extra", "both_leave"), [(9, False), (600, True)])
def test_the_curves_of_a_cohort_and_one_that_holds_it_leave_unless_few_lie_between(tmp_path, extra, both_leave):
    people = patients(600 + extra, 1, 4).assign(hospital=np.repeat(["A", "B"], [600, extra]))
    cohorts = [
        {"name": name, **NEGATIVE, "validate_on": SURVIVAL | {"keep": {"hospital": kept}}}
        for name, kept in (("One", ["A"]), ("Other", ["A", "B"]))
    ]
    left = release(run(tmp_path, {"cohort": cohorts}, people)).result["observed"]
    assert left.groupby("cohort")["median"].count().gt(0).sum() == 1 + both_leave
