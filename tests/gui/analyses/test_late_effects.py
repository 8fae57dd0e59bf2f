import pandas as pd
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from obverse.engine import load_study, run_study
from support.late_effects.simulated_registry import example_plan, registry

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
