import pandas as pd
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from obverse.engine import load_study, run_study
from support.late_effects.simulated_registry import example, example_plan, registry

pytestmark = pytest.mark.slow


def test_from_files_to_a_graded_link(user, tmp_path):
    registry(2, 900, controls=900, plan=example_plan).write(tmp_path)
    user.click("New late effects study")
    user.settle()
    for section in ("Persons", "Exposures", "Events"):
        user.tab(section)
        user.choose_files("Choose file…", tmp_path / f"{section.lower()}.csv")
    assert user.document.get("persons.controls") == ["control"]
    user.click("Settings")
    user.type("codes.excluded", "E20-E29, H90")
    for place, text in enumerate(("outpatient", "1997")):
        user.field("coverage").table.item(0, place).setText(text)
    result = user.run()
    assert not {"E23", "H90"} & set(result["links"]["code"])

    page = user.view.results
    (tab,) = page.own_tabs
    user.qtbot.wait(50)
    line = result["graph"].query("link.str.contains('Hypertension', case=False)").iloc[0]
    at = QPointF(0.05 * line["x"] + 0.95 * line["to_x"], line["to_y"])
    place = page.chart.canvas.mapFromScene(page.chart.panels[0][1].mapViewToScene(at))
    QTest.mouseClick(page.chart.canvas.viewport(), Qt.MouseButton.LeftButton, pos=place)
    assert page.tabs.currentWidget() is tab and tab.about.text().startswith("Nephrectomy → I10")
    assert tab.incidence.legend.count() == 3

    user.pick(tab.grade, "A: Known")
    user.type(tab.note, "As expected")
    user.settle()
    assert not user.view.runner.outdated and tab.list.currentItem().text().startswith("[A] ")
    assert "As expected" in set(user.view.runner.result["links"]["review"])
    user.click("Export")
    user.settle()
    user.export_to(tmp_path / "out")
    assert "A" in set(pd.read_csv(tmp_path / "out" / "links_in_brief.csv")["grade"])
    user.click("Results")
    user.type(tab.search, "neck")
    assert [tab.list.isRowHidden(row) for row in range(tab.list.count())].count(False) == 1
    user.save_as(tmp_path / "mine.obverse")
    again = run_study(load_study(tmp_path / "mine.obverse"))["links"].set_index("code")
    assert again.loc["I10", ["grade", "review"]].tolist() == ["A", "As expected"]
    user.run()
    user.tab("Review links")
    assert tab.note.text() == "As expected"


def test_further_tables_groups_and_doses(user, tmp_path):
    made = example()
    early = made.events["date"] < "1997"
    made.events.loc[early & (made.events["code"] == "I42"), "code"] = "4254"
    made.persons.query("died == 1").rename(columns={"exit": "death_date"})[["id", "death_date"]].to_csv(
        tmp_path / "deaths.csv", index=False
    )
    made.persons = made.persons.drop(columns="died")
    made.write(tmp_path)
    pd.DataFrame({"age": ["0-39", "40+"], "rate": [100, 300]}).to_csv(tmp_path / "population.csv", index=False)
    user.click("New late effects study")
    user.settle()
    for section in ("persons", "exposures", "events", "deaths", "population"):
        user.click(f"Add {section}") if section in ("deaths", "population") else user.tab(section.title())
        user.choose_files("Choose file…", tmp_path / f"{section}.csv")
    user.type("population.per", "100000")
    user.settle()
    assert user.readiness("Data").kind == "caution"
    user.tab("Events")
    user.field("events.systems").table.item(0, 0).setText("ICD-9 and ICD-10")
    user.field("events.systems").table.item(0, 3).setText("1996")
    assert user.document.get("events.systems") == [{"system": "both", "end": "1996"}]
    user.click("Settings")
    for key, cells in (("codes.groups", ("Heart", "I42, I50")), ("dose_bands", ("Anthracyclines", "200"))):
        for place, text in enumerate(cells):
            user.field(key).table.item(0, place).setText(text)
    result = user.run()
    assert result["links"].set_index("code")["observed"]["Heart"] == 65
    assert result["doses"]["dose"].tolist() == ["Unexposed", "under 200", "200 or more"]
    assert result["smr"].query("sex == 'All'")[["against", "observed"]].to_numpy().tolist() == [
        ["Controls", 276],
        ["Population", 276],
    ]
    user.tab("Review links")
    (tab,) = user.view.results.own_tabs
    assert not tab.views.isTabVisible(tab.views.indexOf(tab.doses))
    tab.list.setCurrentRow(result["links"]["code"].tolist().index("Heart"))
    assert tab.views.isTabVisible(tab.views.indexOf(tab.doses)) and "The rate ratio is 14.3" in tab.about.text()
