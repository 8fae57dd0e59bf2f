"""The published results, and values worked out independently of Obverse."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from obverse.engine import Task, build_study, load_study, run_study
from obverse.engine.analyses.surveillance.presets import PRESETS
from obverse.engine.stats.recurrence.model import Clock, NaturalHistory, Scan
from obverse.engine.stats.recurrence.optimise import Rules, best_schedules
from obverse.engine.stats.survival.curves import cumulative_incidence, kaplan_meier, log_rank
from obverse.engine.stats.survival.guyot import reconstruct
from support.shared import shared_file
from support.simulated_surveillance import probabilities

PET, CT = ((0.93, 0.93), 0.125), ((0.73, 0.52), 0.123)


def table(name):
    return pd.read_csv(
        shared_file(f"data/surveillance/{name}.csv"), dtype={"months": str} if "table3" in name else None
    )


def course(stage, hpv, first=0, horizon=36):
    name = f"HPV-{hpv}, as published" if stage == "base" else f"HPV-{hpv} {stage}, our reconstruction"
    return NaturalHistory(probabilities(PRESETS[name])[None], Clock(horizon, first=first))


def measured(rows, latency, false_positives="all"):
    found = [
        course(row.stage, row.hpv).measure(
            [Scan(int(month), *(PET if month == "3" else CT)) for month in row.months.split()], latency, false_positives
        )
        for row in rows.itertuples()
    ]
    return pd.DataFrame(found).map(np.ndarray.item)


def test_the_presets_are_the_published_table():
    names = {"none_to_death": "other_death"}
    for (transition, hpv), rows in table("nair2022_table1").groupby(["transition", "hpv"]):
        key = names.get(transition, transition.removeprefix("none_"))
        assert PRESETS[f"HPV-{hpv}, as published"][key] == rows["monthly_probability"].tolist()
    assert [course("base", hpv, 1).survival[0, 36] for hpv in ("positive", "negative")] == pytest.approx(
        [0.842105, 0.532406], abs=1e-6
    )


def test_the_48_schedules_match_the_reference_and_the_paper():
    reference, paper = table("reference_table3"), table("nair2022_table3")
    published, ours = measured(reference, "published", "published"), measured(reference, "alive")
    assert_allclose(
        published[["sensitivity", "latency", "false_positives"]],
        reference[["sensitivity", "latency", "fp_published"]],
        1e-6,
    )
    assert_allclose(ours[["latency", "false_positives"]], reference[["latency_alive", "fp_all"]], 1e-6)
    published = measured(paper, "published", "published")
    assert_allclose(published["sensitivity"], paper["sensitivity"], atol=0.035)
    assert_allclose(published["latency"], paper["latency_months"], atol=0.9)
    assert_allclose(published["false_positives"], paper["false_positives_per_10000"], rtol=0.06)
    best = paper[paper["regimen"] == "optimised"]
    for scans, months, gain in ((7, "3 6 9 12 18 24 36", 0.6), (5, "3 6 12 24 36", 1.8)):
        own = best[best["n_scans"] == scans]
        assert (measured(own.assign(months=months), "published") - measured(own, "published"))[
            "latency"
        ].mean() == pytest.approx(gain, abs=0.1)


@pytest.mark.slow
def test_the_optima_match_the_reference():
    for (stage, hpv, first, horizon, metric), rows in table("reference_optima").groupby(
        ["stage", "hpv", "first", "horizon", "metric"]
    ):
        pet, ct = ((1, 1), (1, 1)) if metric == "onset_only" else (PET[0], CT[0])
        own = course(stage, hpv, first, horizon)
        best = best_schedules(own.gains(metric), Rules({3: pet}, ct, rows["n_scans"].max(), 4, horizon), Task())
        found = [
            own.measure([Scan(month, pet if month == 3 else ct) for month in best[scans]], metric, "all")["latency"][0]
            for scans in rows["n_scans"]
        ]
        assert_allclose(found, rows["latency"], 1e-6)


@pytest.mark.slow
def test_calibration_and_validation_match_the_reference():
    reference = table("reference_calibration")
    source = {"file": str(shared_file("data/surveillance/radcure_oropharynx.csv")), "time": "months", "died": "died"}

    def run(use):
        cohorts = [
            {
                "name": f"{row.hpv} {row.stage}",
                "preset": f"HPV-{row.hpv}, as published",
                use: source | {"keep": {"hpv": row.hpv, "stage": row.stage}},
            }
            for row in reference.itertuples()
        ]
        return run_study(build_study({"analysis": "surveillance", "cohort": cohorts}))

    fitted, tested = run("calibrate")["calibration"], run("validate_on")["validation"]
    columns = ["maximum_likelihood", "log_likelihood", "median", "lower", "upper"]
    assert_allclose(fitted[columns], reference[["mle", "log_likelihood", "median", "lower95", "upper95"]], rtol=0.005)
    assert_allclose(
        tested[["patients", "deaths", "expected", "p"]],
        reference[["n", "deaths", "base_expected", "base_p"]],
        rtol=0.005,
    )
    assert_allclose(tested["p_bonferroni"], np.minimum(6 * tested["p"], 1))


def test_curves_and_log_rank_tests_match_r():
    radcure, colon = table("radcure_oropharynx"), table("colon")
    data = {
        "radcure": radcure.assign(group=radcure["hpv"] + " " + radcure["stage"]),
        "colon": colon.assign(group=colon["arm"]),
    }
    for row in table("reference_survival").itertuples():
        every = data[row.dataset]
        own, at = every[every["group"] == row.group], np.array([row.months])
        if row.quantity.startswith("logrank"):
            own = every if row.group == "all" else every[every["hpv"] == row.group]
            groups = pd.factorize(own[row.quantity.rpartition("_")[2]])[0]
            found = log_rank(own["months"].to_numpy(), own["died"].to_numpy(bool), groups).chi_square
        elif row.quantity.startswith("km"):
            curve = kaplan_meier(own["months"].to_numpy(), own["died"].to_numpy(bool)).at(at)
            found = (curve.se if "se" in row.quantity.split("_") else curve.value)[0]
        elif row.quantity.startswith("aalen"):
            event = (own["first_event"] == row.quantity.rpartition("_")[2]).to_numpy()
            competing = ~event & (own["first_event"] != "censored").to_numpy()
            found = cumulative_incidence(own["first_event_months"].to_numpy(), event, competing).at(at).value[0]
        else:
            found = len(own) if row.quantity == "n" else own["died"].sum()
        assert found == pytest.approx(row.value, rel=1e-6), row


def test_the_bonner_curves_are_reconstructed():
    arms = []
    for arm, events, median in (("radiotherapy", 134, 14.8), ("radiotherapy_cetuximab", 111, 24.6)):
        points, at_risk = (table(name).query(f"arm == {arm!r}") for name in ("bonner2006_curve", "bonner2006_at_risk"))
        found = reconstruct(
            points["months"].to_numpy(),
            points["percent"].to_numpy() / 100,
            at_risk["months"].to_numpy(float),
            at_risk["at_risk"].to_numpy(),
        )
        curve = kaplan_meier(found.time, found.event)
        assert found.event.sum() == pytest.approx(events, abs=5)
        assert curve.time[np.argmax(curve.value <= 0.5)] == pytest.approx(median, abs=1)
        assert [(found.time >= month).sum() for month in at_risk["months"]] == at_risk["at_risk"].tolist()
        lowest = points.query("months > 0").groupby("months")["percent"].min().cummin() / 100
        assert_allclose(curve.at(lowest.index.to_numpy()).value, lowest, atol=0.02)
        assert any("lowered" in repair for repair in found.repairs)
        arms.append(found)
    test = log_rank(
        *(np.concatenate([getattr(arm, name) for arm in arms]) for name in ("time", "event")),
        np.repeat([0, 1], [213, 211]),
    )
    ratio = test.observed / test.expected
    assert ratio[1] / ratio[0] == pytest.approx(0.72, abs=0.03)


def test_the_shared_study_runs_as_written():
    result = run_study(load_study(shared_file("studies/surveillance.obverse")))
    assert result["calibration"][["median", "lower", "upper"]].iloc[0].tolist() == pytest.approx(
        [1.46, 1.11, 1.89], abs=0.005
    )
    schedules = result["schedules"].groupby("cohort")
    assert schedules.size().tolist() == [9, 9] and schedules["latency_lower"].count().tolist() == [0, 9]
