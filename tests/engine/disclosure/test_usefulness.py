"""What a reader needs still leaves."""

import pandas as pd
import pytest

from obverse.engine import export_result, load_study, run_study
from obverse.engine.analyses.catalogue import ANALYSES
from obverse.engine.analyses.examples import example_study
from obverse.engine.disclosure.release import release
from support.disclosure.random_studies import TABLES
from support.disclosure.uneven import five_small_strata_of_24
from support.shared import shared_file

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("profile", ["cms", "uscs", "uk"])
def test_totals_and_cumulative_risks_leave_beside_five_small_strata(profile, tmp_path):
    result = five_small_strata_of_24(tmp_path).run()
    left = release(result, profile=profile).result
    assert left["case_counts"]["cases"].isna().sum() >= 5
    # A cumulative risk to an earlier age rests on few cases in all.
    for name, rows in (("totals", "median > 0"), ("cumulative", "to_age > 40")):
        whole, own = result[name].query(rows), left[name].loc[result[name].eval(rows)]
        assert len(whole) >= 18 and own["median"].notna().all()
        assert ((own["median"] - whole["median"]).abs() <= (whole["upper"] - whole["lower"])).all()


@pytest.mark.parametrize(
    "changes",
    [{"smooth": True}, {"compare": ["published"]}, {"profile": {"sex": "Male"}}, {"unknown_odds": 2.0}],
    ids=lambda changes: next(iter(changes)),
)
def test_each_further_analysis_is_blurred_too(changes, tmp_path):
    result = five_small_strata_of_24(tmp_path, changes).run()
    left = release(result).result
    assert left.figure_names[0] == result.figure_names[0]
    for table in result.tables:
        if "median" in table.frame and table.name in left and len(table.frame) == len(left[table.name]):
            assert not (left[table.name]["median"] == table.frame["median"])[table.frame["median"] % 1 != 0].any()


def test_the_offered_merge_leaves_fewer_gaps(tmp_path):
    study = five_small_strata_of_24(tmp_path).study()
    before = release(run_study(study))
    assert before.merge.title.startswith("Merge age")
    after = release(run_study(study.changed(before.merge.changes))).result["case_counts"]
    assert len(after) == 22
    assert after["cases"].isna().sum() < before.result["case_counts"]["cases"].isna().sum()


def test_the_rotterdam_report_keeps_its_main_figure_and_recurrences():
    study = load_study(shared_file("faults/disclosure/over-withheld/study.obverse"))
    before = release(result := run_study(study), earlier=())
    assert before.result.figure_names[0] == result.figure_names[0]
    assert before.result["probabilities"].query("transition == 'to_locoregional'")["probability"].notna().all()
    after = release(run_study(study.changed(before.merge.changes)), earlier=())
    assert after.result["probabilities"]["events"].isna().sum() < before.result["probabilities"]["events"].isna().sum()


def test_each_link_of_the_late_effects_example_has_a_safe_bound():
    (analysis,) = (one for one in ANALYSES if one.name == "late_effects")
    result = run_study(load_study(example_study(analysis)).changed({"persons.restricted": True}))
    links = (
        release(result, earlier=())
        .result["links"]
        .merge(result["links"], on=["exposure", "code"], suffixes=("", "_true"))
    )
    assert len(links) == 10 and links["cases"].isna().any()
    assert (links["lower"] > 0).all() and (links["p"] >= links["p_true"]).all() and (links["q"] < 0.05).all()


def test_the_checker_has_a_row_for_each_file(tmp_path):
    files = export_result(five_small_strata_of_24(tmp_path).run(), tmp_path / "out", TABLES).files
    sheet = pd.read_csv(first := min(files)).set_index("file")
    assert set(sheet.index) == {file.name for file in files if file != first}
    counts = pd.read_csv(tmp_path / "out/case_counts.csv")[["cases", "tested", "exposed"]].eval(
        "rest = tested - exposed"
    )
    assert sheet.loc["case_counts.csv", "smallest_count"] == counts[counts > 0].min(axis=None)
    assert sheet.loc["case_counts.csv", "rule"] == "Counts of 1-10 withheld; some values are withheld"
    assert "model estimates" in sheet.loc["risk.csv", "kind"]
    assert int(sheet.loc["risk.csv", "people_in_model"]) == len(pd.read_csv(tmp_path / "registry.csv"))
