"""The model, its optimiser and its estimates, against enumeration, simulation and planted truths."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from obverse.engine import Task, build_study, run_study
from obverse.engine.analyses.surveillance.inputs.digitising import pixels_to_values
from obverse.engine.analyses.surveillance.inputs.patients import FollowUp
from obverse.engine.analyses.surveillance.model.calibrate import Likelihood, yearly_multipliers
from obverse.engine.analyses.surveillance.model.simulate import simulate, simulated_measures
from obverse.engine.stats.recurrence.model import Clock, NaturalHistory, Scan
from obverse.engine.stats.recurrence.optimise import Rules, best_schedules
from obverse.engine.stats.survival.curves import cumulative_incidence, kaplan_meier
from obverse.engine.stats.survival.guyot import Inconsistent, reconstruct
from support.simulated_surveillance import NEGATIVE, patients, probabilities

SOURCE = {
    "file": "p.csv",
    "time": "months",
    "died": "died",
    "first_event": "first_event",
    "first_event_time": "first_event_months",
}


@pytest.mark.parametrize("seed", range(60))
def test_the_optimiser_equals_enumeration(seed):
    random = np.random.default_rng(seed)
    horizon, gap, latency = (
        int(random.integers(8, 14)),
        int(random.integers(1, 4)),
        ("alive", "published", "onset_only")[seed % 3],
    )
    course = NaturalHistory(random.uniform(0, 0.25, (3, 5, 3)), Clock(horizon, (3, 7), seed % 2, seed % 5 > 1))
    fixed = {
        int(month): tuple(random.uniform(0.1, 1, 2))
        for month in random.choice(range(1, horizon + 1), seed % 4 % 3, replace=False)
    }
    rules = Rules(
        fixed,
        tuple(random.uniform(0.1, 1, 2)),
        5,
        int(random.integers(1, 4)),
        horizon - int(random.integers(0, 3)),
        gap,
    )

    def latency_of(months):
        scans = [Scan(month, fixed.get(month, rules.sensitivity)) for month in months]
        return course.measure(scans, latency, "all")["latency"].mean()

    def allowed(free):
        months = sorted([*fixed, *free])
        return all(late - early >= gap or {early, late} <= set(fixed) for early, late in pairwise(months))

    best = best_schedules(course.gains(latency), rules, Task())
    for count in range(max(len(fixed), 1), 6):
        months = set(range(rules.first_month, rules.last_month + 1)) - set(fixed)
        every = [latency_of([*fixed, *free]) for free in combinations(months, count - len(fixed)) if allowed(free)]
        assert (count in best) == bool(every) == (count <= rules.room())
        if every:
            assert set(fixed) <= set(best[count]) and allowed(set(best[count]) - set(fixed))
            assert latency_of(best[count]) == pytest.approx(min(every), rel=1e-10)


@pytest.mark.parametrize("clock", [Clock(36), Clock(30, (6, 18), 0, False)])
def test_the_exact_measures_are_those_of_simulated_patients(clock):
    scans = [Scan(3, (0.9, 0.9), 0.1), Scan(10, (0.7, 0.5), 0.2, 100, 50), Scan(30, (0.7, 0.5), 0.2)]
    course, paths = (
        NaturalHistory(probabilities()[None], clock),
        simulate(probabilities(), clock, scans, 300_000, np.random.default_rng(1)),
    )
    exact = course.measure(scans, "alive", "all") | {"survival": course.survival[:, -1]}
    present = {
        scan.month: (paths[["death_month"]].fillna(99) > scan.month).all(axis=1)
        & (paths["detection_month"].fillna(99) >= scan.month)
        for scan in scans
    }
    cost = present[10] * (100 + 0.2 * 50 * (paths["onset_month"].fillna(99) > 10))
    for name, values in (
        simulated_measures(paths, clock.horizon) | {"scans_attended": sum(present.values()), "cost": cost}
    ).items():
        assert exact[name][0] == pytest.approx(values.mean(), abs=4 * values.std() / np.sqrt(len(values))), name


def run(folder, people, **cohort):
    people.to_csv(folder / "p.csv", index=False)
    return run_study(build_study({"analysis": "surveillance", "cohort": [{"name": "A", **cohort}]}, folder))


@pytest.mark.slow
def test_estimates_from_patients_recover_the_planted_probabilities(tmp_path):
    found = run(tmp_path, patients(30_000, 1, 1), estimate=SOURCE)["probabilities"]
    error = (found["upper"] - found["lower"]) / 3.92
    # A death is simulated a month after onset at the soonest, which shortens the first period's exposure a little.
    np.testing.assert_array_less(
        np.abs(found["probability"] - probabilities().ravel()),
        3.5 * error + 0.06 * probabilities().ravel() * (found.index >= 9),
    )


@pytest.mark.slow
def test_recorded_recurrences_pin_the_multiplier_more_tightly_than_survival(tmp_path):
    people, survival = patients(1500, 0.7, 2), {key: SOURCE[key] for key in ("file", "time", "died")}
    recorded, unrecorded = (
        run(tmp_path, people, **NEGATIVE, calibrate=source)["calibration"].iloc[0] for source in (SOURCE, survival)
    )
    assert recorded["lower"] < 0.7 < recorded["upper"] and unrecorded["lower"] < 0.7 < unrecorded["upper"]
    assert recorded["upper"] - recorded["lower"] < 0.85 * (unrecorded["upper"] - unrecorded["lower"])


@pytest.mark.slow
def test_yearly_multipliers_match_weighting_the_prior_and_never_rise():
    people = patients(150, [1.2, 1.0, 0.6], 3)
    likelihood = Likelihood.of(
        probabilities(), Clock(36), FollowUp(people["months"].to_numpy(), people["died"].to_numpy(bool), False)
    )
    found = yearly_multipliers(likelihood, False, 4000, 1, Task())
    prior = np.random.default_rng(1).normal(size=(40_000, 3))
    prior = prior[
        (np.diff(np.exp(prior) * likelihood.risk) <= 0).all(axis=1) & (prior < likelihood.ceiling).all(axis=1)
    ]
    fits = np.array([likelihood(logs) for logs in prior])
    assert (np.diff(found["draws"] * likelihood.risk) <= 1e-12).all()
    assert_allclose(np.log(found["draws"]).mean(axis=0), np.average(prior, 0, np.exp(fits - fits.max())), atol=0.08)
    assert found["fit"][0] >= fits.max()


@pytest.mark.parametrize("seed", range(8))
def test_a_simulated_trial_is_reconstructed_from_its_own_curve(seed):
    random = np.random.default_rng(seed)
    onset, end = np.where(random.random(300) < 0.6, random.uniform(0, 22, 300), 999), random.uniform(5, 60, 300)
    time, event, starts = np.minimum(onset, end), onset < end, np.arange(0.0, 60, 12)
    curve = kaplan_meier(time, event)
    curve = curve.at(np.append(curve.time, np.arange(25.0, 60)))
    found = reconstruct(curve.time, curve.value.round(3), starts, np.array([(time >= start).sum() for start in starts]))
    assert found.event.sum() == pytest.approx(event.sum(), abs=4)
    assert found.time[found.event].max() <= time[event].max(), "the flat tail gains no deaths"


def test_a_reported_total_of_events_is_matched_and_impossible_numbers_are_named():
    time = np.arange(1.0, 41)
    survival = np.exp(-time / 40)
    assert reconstruct(time, survival, np.zeros(1), np.array([200]), 100).event.sum() == pytest.approx(100, abs=1)
    for at_risk, cause in (([200, 150, 160], "rises from 150 to 160"), ([200, 150, 145], "at most 1")):
        with pytest.raises(Inconsistent, match=f"Between months 10 and 20, .*{cause}"):
            reconstruct(time, survival, np.array([0.0, 10, 20]), np.array(at_risk))


def test_clicks_on_a_skewed_image_give_the_values():
    values = np.array([[0, 20], [60, 20], [0, 100], [15, 70], [45, 35]])
    assert_allclose(pixels_to_values(values @ [[8, 0.3], [0.2, -4]] + [50, 480], 20, 60, 100), values[3:])


def test_the_errors_of_a_cumulative_incidence_are_binomial_without_censoring():
    time, event = np.arange(1.0, 201), np.random.default_rng(1).random(200) < 0.4
    curve = cumulative_incidence(time, event, ~event).at(np.array([120.0]))
    share = event[:120].sum() / 200
    assert_allclose([curve.value[0], curve.se[0]], [share, np.sqrt(share * (1 - share) / 200)])


@pytest.mark.parametrize("slip", [-0.05, 0.05])
def test_points_far_apart_leave_events_in_their_own_year(slip):
    time, starts = np.arange(6.0, 37, 6), np.arange(0.0, 37, 12)
    found = reconstruct(time + slip, np.exp(-time / 40), starts, np.round(300 * np.exp(-starts / 40)))
    by_year = np.histogram(found.time[found.event], [0, 12, 24, 37])[0]
    assert_allclose(by_year, -np.diff(300 * np.exp(-starts / 40)), atol=2)


def test_both_corners_of_a_tall_step_keep_its_events_together():
    found = reconstruct(np.array([10.0, 10, 20]), np.array([1, 0.8, 0.8]), np.zeros(1), np.array([100]))
    assert found.time[found.event].tolist() == [10] * 20


def test_a_curve_that_stops_before_its_numbers_at_risk_is_not_taken_as_flat():
    with pytest.raises(Inconsistent, match="last point is at month 18, but patients are at risk at month 24"):
        reconstruct(np.array([6.0, 18]), np.array([0.9, 0.7]), np.array([0.0, 12, 24]), np.array([100, 70, 40]))


def test_events_found_at_yearly_visits_stay_at_them():
    visits, at_risk = np.array([12.0, 24, 36]), np.array([300, 300, 240, 200])
    found = reconstruct(visits, np.array([240, 200, 180]) / 300, np.append(0, visits), at_risk)
    assert [np.sum(found.time[found.event] == visit) for visit in visits] == [60, 40, 20]
