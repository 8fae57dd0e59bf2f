"""The manual's first tutorial, and the other choices that real files need, in the window alone."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest

from support.shared import shared_file
from support.tutorial import follow_tutorial

pytestmark = pytest.mark.slow

LISTING = Path(__file__).resolve().parents[3] / "docs" / "tutorial" / "simulated_listing.txt.gz"


def test_unedited_downloads_become_a_risk_figure(user, tmp_path):
    archive = shared_file("data/risk/exports/CI5-XII.zip")
    result = follow_tutorial(user, LISTING, archive, shared_file("data/risk/nhanes"))
    with zipfile.ZipFile(archive) as members:
        cases, people = (pd.read_csv(members.open(name)) for name in ("cases.csv", "pop.csv"))
    men = "REGISTRY == 384002460 and SEX == 1"
    group = "age == '55-64' and sex == 'Male' and race == 'Non-Hispanic White'"
    incidence, prevalence = result["incidence"].query(group), result["prevalence"].query(group)
    assert incidence["cases"].item() == cases.query(f"{men} and CANCER in (5, 6)")[["N55_59", "N60_64"]].sum().sum()
    assert incidence["person_years"].item() == people.query(men)[["P55_59", "P60_64"]].sum().sum()
    assert prevalence[["estimate", "se"]].iloc[0].tolist() == pytest.approx([0.13720, 0.02187], abs=5e-6)
    assert result["summary"]["cases"].item() == 8106
    user.view.buttons["Export"].click()
    user.export_to(tmp_path / "out")
    assert (tmp_path / "out" / "risk.png").exists()


def test_a_sheet_and_a_date_order_are_asked_for_and_stored(user, tmp_path):
    with pd.ExcelWriter(tmp_path / "cases.xlsx") as book:
        for title in ("First", "Second"):
            pd.DataFrame({"seen": ["03/04/2010"] * 2, title: [1, 2]}).to_excel(book, sheet_name=title, index=False)
    user.click("New risk study")
    user.settle()
    panel = user.panel("cases")
    user.drop(panel, tmp_path / "cases.xlsx")
    assert "Choose its 'sheet'" in user.view.question.text()
    assert "question at the top" in user.field("cases.sheet").message.text()
    user.pick("cases.sheet", "Second")
    user.settle()
    assert "03/04/2010" in panel.question.text()
    user.pick("cases.date_order", "Day first")
    user.settle()
    assert user.document.datasets["cases"].labels("seen")[0] == "2010-04-03" and not panel.question.text()
    assert user.document.get("cases.sheet") == "Second"


def test_ticks_can_leave_rows_out_and_a_filter_can_be_removed(user, study):
    user.open(study)
    rows = user.panel("cases").rows
    user.tab("Rows")
    user.keep_rows(rows, "marital", "Single")
    singles = len(user.document.datasets["cases"])
    user.pick(rows.step, "Leave out the ticked values")
    user.settle()
    assert len(user.document.datasets["cases"]) == 400 - singles < 400
    user.click("Remove", rows)
    user.settle()
    assert len(user.document.datasets["cases"]) == 400


def test_a_large_file_shows_its_first_rows_while_it_is_read(user, tmp_path, monkeypatch):
    (tmp_path / "large.csv").write_text("id,sex\n" + "12345,Male\n" * 300_000)
    user.click("New risk study")
    user.settle()
    monkeypatch.setattr(user.document, "recheck", lambda: None)
    user.drop(user.panel("cases"), tmp_path / "large.csv")
    assert "first rows" in user.panel("cases").summary.text()
    assert 0 < user.panel("cases").preview.model().rowCount() < 300_000
