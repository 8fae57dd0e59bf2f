"""Reading a result on screen."""

import math

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from obverse.engine.base.wording import figure
from obverse.engine.results.chart import Axis, Chart
from obverse.gui.widgets.axis import BottomAxis
from obverse.gui.widgets.plot import ChartView
from support.drawn import result_of

pytestmark = pytest.mark.slow


@pytest.fixture
def page(user, study):
    user.open(study)
    user.run()
    return user.view.results


def test_hovering_reads_out_the_value_under_the_pointer(user, page):
    user.qtbot.wait(50)
    panel, box = page.chart.panels[0]
    probes = panel.probes[0]
    place = page.chart.canvas.mapFromScene(box.mapViewToScene(QPointF(probes.x[0], probes.y[0])))
    QTest.mouseMove(page.chart.canvas.viewport(), place)
    user.wait(page.chart.readout.isVisible)
    row = page.result["risk"].iloc[probes.rows[0]]
    assert row["age"] in page.chart.readout.text()
    assert figure(row["median"] * page.result.charts[0].y.scale) in page.chart.readout.text()


def test_the_axis_can_be_logarithmic(user, page):
    linear = page.chart.panels[0][0].probes[0].y[0]
    user.click("Logarithmic axis")
    assert page.chart.panels[0][0].probes[0].y[0] == pytest.approx(math.log10(linear))


def test_the_legend_hides_a_series(page):
    before = len(page.chart.panels[0][0].probes)
    page.chart.legend.setCurrentRow(0)
    QTest.keyClick(page.chart.legend, Qt.Key.Key_Space)
    assert len(page.chart.panels[0][0].probes) == before - 1


def test_every_figure_and_table_can_be_shown(user, page):
    for row, chart in enumerate(page.result.charts):
        user.pick(page.chart_choice, page.chart_choice.itemText(row))
        assert page.chart.caption.text().startswith(chart.caption)
        assert any(panel.shapes for panel, _ in page.chart.panels), chart.name
        assert not page.chart.grab().isNull()
    user.tab("Tables")
    for table in (table for table in page.result.tables if not table.plot_only):
        user.pick(page.table_choice, table.title)
        assert page.table.model().rowCount() == len(table.frame)


def test_the_calculator_answers_as_a_profile_is_typed(user, study):
    user.open(study)
    result = user.run()
    user.tab("Calculator")
    tab = user.view.results.own_tabs[0]
    card = tab.cards[0]
    user.type(card.editors["age"], "65")
    user.pick(card.editors["sex"], "Male")
    assert card.answers[0].text()[1:-1] == result.calculator.risk(age=65, sex="Male").exposed.words[1:]
    user.click("Compare with a second profile")
    assert "probability that the first" in tab.chance.text()
    user.pick(card.editors["marital"], "Single")
    assert card.answers[0].text() == "No estimate." and "are not by marital" in card.note.text()
    assert card.answers[3].text()[1:-1] == result.calculator.risk(age=65, sex="Male", marital="Single").share.words[1:]
    assert "nan" not in tab.chance.text()
    user.type(card.editors["age"], "20")
    assert "outside the data" in card.problem.text() and not card.answers[0].isVisible()


def test_one_click_compares_with_the_published_method_and_pymc_bart(user, study, monkeypatch):
    monkeypatch.setattr("obverse.engine.stats.bart.pymc_sampler.SWEEPS", 100)
    user.open(study)
    user.run()
    user.click("Compare with the published\nmethod and pymc-bart")
    user.settle()
    assert user.view.results.chart_choice.value() == "comparison"
    assert user.view.runner.result["comparison"].dropna()["analysis"].nunique() == 3


def test_mortality_is_added_and_removed_in_the_window(user, study):
    (study.parent / "deaths.csv").write_text("age,deaths,population\n0+,20,1000\n")
    user.open(study)
    user.click("Add mortality")
    user.drop(user.panel("mortality"), study.parent / "deaths.csv")
    assert "allowing for death" in user.run().chart("cumulative").caption
    user.view.buttons["Data"].click()
    user.tab("Files")
    user.click("Remove", user.panel("mortality"))
    user.settle()
    assert user.document.get("mortality") is None and user.document.problem is None


def test_long_labels_slant_when_the_axis_is_narrow(qtbot, themed):
    frame = pd.DataFrame({"site": [f"Oropharynx, part {number}" for number in range(8)], "risk": np.arange(8.0)})
    chart = Chart("one", "", "rows", Axis("site", ""), Axis("risk", ""), "interval")
    qtbot.addWidget(view := ChartView())
    view.show_chart(chart, result_of(rows=frame))
    (axis,) = [item for item in view.canvas.scene().items() if isinstance(item, BottomAxis)]
    heights = []
    for width in (2000, 400):
        view.resize(width, 400)
        view.show()
        qtbot.wait(30)
        heights.append(axis.height())
    assert heights[1] > 2 * heights[0]
