"""Whole studies in the window: running, cancelling, saving and opening again."""

import tomllib

import pandas as pd
import pytest
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QFileDialog

from obverse.engine.analyses.catalogue import find_analysis
from obverse.engine.analyses.examples import example_study
from obverse.engine.analyses.studies import load_study
from obverse.engine.stats.bart import gibbs
from obverse.engine.study.run import run_study
from obverse.engine.study.study import work_folder
from obverse.gui.session.background import stop_jobs
from obverse.gui.shell.sidebar import time_left
from support.shared import copied_study

pytestmark = pytest.mark.slow


def test_from_files_to_an_exported_figure(user, files, tmp_path):
    user.click("New risk study")
    user.settle()
    assert user.run() is None
    assert "Add cases, incidence and prevalence" in user.view.notice.text()
    for source in ("Cases", "Incidence", "Prevalence"):
        user.tab(source)
        user.drop(user.panel(source.lower()), files / f"{source.lower()}.csv")
    assert user.readiness("Match").reason == "By sex and age (guessed)"
    result = user.run()
    assert user.view.current.title == "Results"
    pd.testing.assert_frame_equal(result["risk"], run_study(user.document.study())["risk"])

    user.click("Export", user.view.buttons["Export"].parent())
    user.wait(lambda: not user.view.export.preview.picture.image.isNull())
    user.type("export.width_mm", "85")
    user.click("SVG")
    user.export_to(tmp_path / "out")

    assert QImage(str(tmp_path / "out/risk.png")).width() == round(85 / 25.4 * 300)
    assert "per year" in (tmp_path / "out/risk.svg").read_text()
    exported = pd.read_csv(tmp_path / "out/risk.csv")
    assert exported["median"].to_numpy() == pytest.approx(result["risk"]["median"].to_numpy())


def test_a_saved_study_reopens_on_its_results_without_a_refit(user, study, tmp_path, monkeypatch):
    user.open(study)
    first = user.run()
    user.save_as(tmp_path / "elsewhere")
    assert "# by PCR" in (tmp_path / "elsewhere.obverse").read_text()
    user.menu("&Close study")

    monkeypatch.setattr(gibbs, "Chains", lambda *_, **__: pytest.fail("refitted"))
    user.click("elsewhere")
    user.settle()
    assert user.view.current.title == "Results"
    pd.testing.assert_frame_equal(user.view.runner.result["risk"], first["risk"])


@pytest.mark.parametrize(("name", "strata"), [("risk-oropharynx", 30), ("risk-wilms", 12)])
def test_the_shared_studies_run_as_written(user, tmp_path, name, strata):
    user.open(copied_study(name, tmp_path))
    assert [user.readiness(step).kind for step in ("Data", "Match", "Settings")] == ["pass"] * 3
    result = user.run()
    assert (result["risk"].quantity == "risk_exposed").sum() == strata
    assert result["summary"].converged.item()
    assert not user.document.modified


def test_the_example_takes_two_clicks_and_is_saved_with_its_data(user, tmp_path, monkeypatch):
    installed = example_study(find_analysis("risk")).parent
    before = {file: file.read_bytes() for file in installed.iterdir()}
    user.click("Open the risk example")
    user.settle()
    assert user.run().simulated
    assert user.view.current.title == "Results"

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "mine.obverse"), ""))
    user.menu("&Save")
    user.document.recheck()
    user.settle()
    assert not user.view.runner.outdated
    assert {file: file.read_bytes() for file in installed.iterdir()} == before
    assert all(
        file.is_file() and tmp_path in file.parents for file in load_study(tmp_path / "mine.obverse").input_files()
    )
    user.open(tmp_path / "mine.obverse")
    assert user.view.runner.result is not None


def test_edits_and_replaced_files_outdate_the_results_but_export_settings_do_not(user, study, files):
    user.open(study)
    result = user.run()
    user.click("Export")
    user.type("export.dpi", "600")
    assert user.document.get("export") == {"dpi": 600}
    assert not user.view.runner.outdated
    user.click("Settings")
    user.type("level", "0.9")
    assert user.readiness("Results").kind == "caution" and user.view.runner.result is result
    user.type("level", "")
    user.settle()
    assert not user.view.runner.outdated

    with (files / "cases.csv").open("a") as cases:
        cases.write("900,Male,50,Single,Positive\n")
    user.document.notice_replaced_files()
    user.settle()
    assert user.view.runner.outdated and len(user.document.datasets["cases"]) == 401


def test_cancel_stops_the_sampler_and_shows_no_result(user, study):
    study.write_text(study.read_text().replace("trees = 10", "trees = 500\nchains = 16"))
    user.open(study)
    panel = user.view.run_panel
    user.click("Run", panel)
    user.wait(lambda: panel.bar.maximum() > 0)
    assert panel.stage.text()
    user.click("Cancel", panel)
    assert panel.run_button.isVisible() and not user.view.runner.running
    assert stop_jobs(60)
    user.qtbot.wait(80)
    assert user.view.runner.result is None and not user.view.notice.isVisible()
    assert not list(work_folder(study).glob("trees-*"))


def test_continue_raises_the_cap_and_runs_on(user, study):
    study.write_text(study.read_text() + "max_sweeps = 100\n")
    user.open(study)
    first = user.run()
    user.click("Continue")
    user.settle()
    assert user.document.get("model.max_sweeps") == first.continuation["model.max_sweeps"] > 100
    assert user.view.runner.result["summary"].sweeps.item() > first["summary"].sweeps.item()
    assert not user.view.runner.outdated


def test_a_fit_that_cannot_be_stored_is_kept_in_memory(user, study, tmp_path):
    work_folder(study).touch()  # unlike a read-only folder, this stops an administrator too
    user.open(study)
    assert user.run() is not None
    assert "Save as" in user.view.notice.text()
    user.save_as(tmp_path / "copy.obverse")
    user.open(tmp_path / "copy.obverse")
    assert user.view.runner.result is not None


def test_changes_are_not_discarded_without_asking(user, study):
    user.open(study)
    user.click("Settings")
    user.type("title", "<b>=1+1</b>")
    assert user.window.isWindowModified()
    asked = user.answering("Cancel")
    assert not user.window.close()
    assert asked == ["Save the changes to small?"]
    user.answering("Save")
    user.menu("New risk study")
    assert user.document.path is None
    assert tomllib.loads(study.read_text())["title"] == "<b>=1+1</b>"


def test_an_unfinished_study_is_saved_and_opened(user, files):
    user.click("New risk study")
    user.settle()
    user.drop(user.panel("cases"), files / "cases.csv")
    user.save_as(files / "begun.obverse")
    user.open(files / "begun.obverse")
    assert user.document.get("cases.file") == "cases.csv"
    assert user.readiness("Data").reason == "Add incidence and prevalence."


def test_a_failed_save_or_open_loses_nothing(user, study, files):
    user.open(study)
    user.click("Settings")
    user.type("seed", "7")
    user.save_as(files / "cases.csv" / "inside.obverse")
    assert "Cannot write" in user.window.notice.text()
    user.answering("Discard")
    user.open(files / "cases.csv")
    assert "not a readable study file" in user.window.notice.text()
    assert (user.document.path, user.document.get("seed"), user.document.modified) == (study, 7, True)


@pytest.mark.parametrize(
    "keys",
    [
        "cases = 3\nmodel = 'x'\nprofile = 2\nexport = 1",
        "strata = 5\n[cases]\nfile = 7\njoin = 'x'\ncolumns = 1\nrecode = [1]",
        "[cases]\nfile = 'cases.csv'\nexposure = ['hpv']\nexposed = {a = 1}\ncovariates = 4\nrecode.sex = 1",
        "[export]\ndpi = 'high'\nformats = 3",
    ],
)
def test_a_mistyped_study_opens_with_a_message(user, files, keys):
    (files / "odd.obverse").write_text(f"analysis = 'risk'\n{keys}\n")
    user.open(files / "odd.obverse")
    assert user.run() is None
    assert user.view.notice.isVisible() and "fault" not in user.view.notice.text()
    assert not user.document.modified


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(2, "A few seconds"), (43, "About 45 seconds"), (200, "About 3 minutes"), (7000, "About 2 hours")],
)
def test_time_left_is_rounded(seconds, words):
    assert time_left(seconds) == f"{words} left"
