"""An outsider who has only raw rows and exported files finds nothing, and does find each leak that is planted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from obverse.engine import export_result
from obverse.engine.analyses.risk import analysis
from obverse.engine.analyses.risk.model import level_counts, stages, steps
from obverse.engine.analyses.risk.outputs import tipping_points
from obverse.engine.disclosure import protection, release
from obverse.engine.disclosure.record import Record
from obverse.engine.results.ledger import Ledger
from support.disclosure import outsider, random_studies
from support.disclosure.random_studies import TABLES, attack
from support.disclosure.rerun import Candidates
from support.small_risk import SmallStudy, small_cases

pytestmark = pytest.mark.slow

RESTRICTED = {"cases.restricted": True}


@pytest.fixture(params=[False, True], ids=["as it is", "planted"])
def plant(request, monkeypatch):
    """Puts a fault back in the second run of a test, and says whether it did."""

    def planted(owner, name, fault):
        if request.param:
            monkeypatch.setattr(owner, name, fault)
        return request.param

    return planted


def exported(study, name="package"):
    export_result(study.run(), study.folder / name, TABLES, draws=True)
    return study.folder / name


def leaks(rows, *packages, profile="cms"):
    knowledge = outsider.Knowledge(profile)
    for package, used in packages:
        outsider.read_risk(knowledge, package, rows, np.ones(len(rows), bool) & used)
    return knowledge.leaks()


@pytest.mark.parametrize("seed", range(15))
def test_random_studies_of_each_analysis_under_each_profile(seed):
    assert attack(seed).leaks() == []


@pytest.mark.parametrize(
    ("make", "seed"),
    [(random_studies.surveillance, 1), (random_studies.late_effects, 2), (random_studies.imaging, 4)],
)
def test_each_reader_finds_a_leak_when_counts_are_not_related(make, seed, monkeypatch):
    monkeypatch.setattr(protection, "related", lambda counts, *_: counts)
    assert attack(seed, make, "cms").leaks()


def test_nested_covariates(plant, tmp_path):
    planted, rows = plant(protection, "related", lambda counts, *_: counts), small_cases()
    rows["current"] = rows["ever"] = np.where(np.arange(600) < 250, "yes", "no")
    rows.loc[rows.query("hpv == 'P'").index[-3:], "ever"] = "yes"
    package = exported(SmallStudy(tmp_path, RESTRICTED | {"cases.covariates": ["current", "ever"]}, rows))
    assert bool(leaks(rows, (package, True))) == planted


def test_two_exports(plant, tmp_path):
    planted, rows = plant(Record, "earlier", lambda *_: []), small_cases()
    first = exported(SmallStudy(tmp_path, RESTRICTED, rows), "first")
    second = exported(SmallStudy(tmp_path, RESTRICTED | {"cases.ranges": {"age": "41-79"}}, rows), "second")
    assert bool(leaks(rows, (first, True), (second, (rows["age"] > 40).to_numpy()))) == planted


def test_open_defaults(plant, result):
    def trusting(_sentences, _statement):
        return True

    planted = plant(release._Sentences, "_may_leave", trusting)
    loose = replace(result, headline=release.Statement("3 patients died"), notes=(), checks=())
    assert ("3 patients" in release.release(loose).result.headline.text) == planted


def test_rerunning(plant):
    planted, candidates = plant(steps, "fits_standing_in", lambda _, __, fitted, *___: fitted), Candidates(0)
    right = sum(candidates.guesses(count)[1] == count for count in (*range(2, 10), *range(2, 10)))
    # The noise is secret, and so not seeded. At a third each, 13 or more of 16 would be right once in 8,000 runs.
    assert (right > 12) == planted


def test_rounded_counts(plant, tmp_path):
    planted, rows = plant(Ledger, "standing_in", lambda ledger, _: ledger), small_cases()
    package = exported(SmallStudy(tmp_path, RESTRICTED | {"export.disclosure": "uk"}, rows))
    observed = [row for row in outsider.table(package, "fit_check") if row["kind"] == "Observed"]
    shown = [row for row in observed if row["covariate"] == "(stratum)"]
    true = rows.assign(age=np.where(rows["age"] < 60, "40-59", "60-79")).groupby(["age", "sex"])["hpv"]
    exposed, tested = true.agg(lambda own: (own == "P").sum()), true.size()
    counts = {(row["age"], row["sex"]): row for row in outsider.table(package, "case_counts")}
    keys = [tuple(row["level"].split(", ")) for row in shown]
    seen = [counts[key] | {"share": row["share"]} for key, row in zip(keys, shown, strict=True)]
    assert len(seen) == 4
    assert (
        bool(
            outsider.rounded_counts_told(
                seen, [(exposed[key], tested[key]) for key in keys], "share", "exposed", "tested"
            )
        )
        == planted
    )


def test_row_order(plant, tmp_path):
    def by_size(prepared, *rest):
        part, sizes = original(prepared, *rest), np.bincount(prepared.cases.group)
        first, *others = part.tables
        order = np.argsort(-sizes[: len(first.frame)], kind="stable")
        return replace(part, tables=[replace(first, frame=first.frame.iloc[order].reset_index(drop=True)), *others])

    original, planted = tipping_points.tipping_points, plant(analysis, "tipping_points", by_size)
    rows = (
        small_cases()
        .assign(hpv=lambda own: own["hpv"].mask(own.index % 9 == 0, "U"))
        .query("age < 43 or age > 59 or sex == 'Male'")
    )
    package = exported(SmallStudy(tmp_path, RESTRICTED | {"cases.unknown": ["U"]}, rows))
    sizes = rows.assign(age=np.where(rows["age"] < 60, "40-59", "60-79")).groupby(["age", "sex"]).size()
    order = [(row["age"], row["sex"]) for row in outsider.table(package, "tipping_points")]
    assert outsider.ranks_told(order, sizes) == planted


def test_flags(plant, tmp_path):
    def as_on_screen(prepared, counts, *rest):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Ledger, "are_withheld", lambda _, entries: np.zeros(len(entries), bool))
            return original(prepared, counts, *rest)

    original, planted = stages.stratum_marks, plant(stages, "stratum_marks", as_on_screen)
    prevalence = "age,sex,k,n\n40-59,Male,60,400\n60-79,Male,10,300\n40-59,Female,1,40\n60-79,Female,9,300\n"
    changes = {"prevalence.restricted": True}
    risk = pd.read_csv(exported(SmallStudy(tmp_path, changes, prevalence=prevalence)) / "risk.csv")
    small = risk.query("quantity == 'relative_risk' and (sex == 'Female' or age == '60-79')")
    assert (outsider.flags_tell(small["marked"]) or outsider.flags_tell(small["note"])) == planted


def test_cut_points(plant, tmp_path):
    def halfway(values):
        return [f"below {values.max() / 2}", f"{values.max() / 2} or more"], (values > 0).astype(np.int64)

    planted, rows = plant(level_counts, "_ranges", halfway), small_cases().assign(dose=[37.26, *[0] * 599])
    package = exported(SmallStudy(tmp_path, RESTRICTED | {"cases.covariates": ["dose"]}, rows))
    labels = [row["level"] for row in outsider.table(package, "sample") if row["covariate"] == "dose"]
    assert bool(outsider.values_told(labels, rows["dose"])) == planted
    assert planted or not any(
        "18.63" in file.read_text() or "37.26" in file.read_text() for file in package.glob("*.csv")
    )
