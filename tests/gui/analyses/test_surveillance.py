import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QInputDialog

from obverse.engine import load_study, run_study
from obverse.gui.analyses.surveillance.curves import CurveTab
from obverse.gui.analyses.surveillance.digitiser import Digitiser
from support.shared import copied_study, shared_file
from support.simulated_surveillance import patients

pytestmark = pytest.mark.slow


def new_study(user):
    user.click("New surveillance study")
    user.settle()
    user.pick(user.view.steps[0].page.add, "HPV-negative, as published")
    user.settle()
    return user.view.steps[0].page


def test_a_study_is_built_run_saved_and_exported(user, tmp_path):
    page = new_study(user)
    table = user.field("cohort.0").table
    table.item(0, 0).setText("1")
    user.settle()
    assert "more than 1" in user.field("cohort.0").message.text()
    table.item(0, 0).setText("0.02")
    patients(200, 1, 1).to_csv(tmp_path / "patients.csv", index=False)
    user.tab("Calibrate")
    user.choose_files("Choose file…", tmp_path / "patients.csv")
    assert user.document.get("cohort.0.calibrate.first_event_time") == "first_event_months"
    user.pick(page.add, "HPV-positive III, our reconstruction")
    user.click("Settings")
    user.field("compare").table.item(2, 0).setText("yearly")
    user.field("compare").table.item(2, 1).setText("3, 12, 24")
    user.field("tests").table.item(1, 4).setText("250")
    user.type("search.min_gap", "4")
    result = user.run()
    assert result["schedules"].query("schedule == 'yearly'")["cost"].min() > 0
    user.save_as(tmp_path / "mine.obverse")
    assert run_study(load_study(tmp_path / "mine.obverse"))["schedules"].equals(result["schedules"])
    user.click("Export")
    user.export_to(tmp_path / "out")
    assert {"timeline.png", "schedules.csv", "report.pdf"} <= {path.name for path in (tmp_path / "out").iterdir()}
    user.click("Data")
    user.pick(page.choice, "HPV-negative")
    user.click("Remove this cohort")
    user.settle()
    assert [group.name for group in user.document.prepared.groups] == ["HPV-positive III (reconstructed)"]


def test_dragging_a_scan_updates_its_measures(user, tmp_path):
    user.open(copied_study("surveillance", tmp_path))
    planner = user.run().calculator
    user.tab("Try a schedule")
    user.qtbot.wait(50)
    (tab,) = user.view.results.own_tabs
    canvas, box, months = tab.chart.canvas, tab.chart.panels[0][1], list(tab.months)
    start, end = (canvas.mapFromScene(box.mapViewToScene(QPointF(month, 0.1))) for month in (months[-1], 34))
    for step in (QTest.mouseMove, lambda view, at: QTest.mousePress(view, Qt.MouseButton.LeftButton, pos=at)):
        step(canvas.viewport(), start)
        user.qtbot.wait(30)
    for place in ((start + end) / 2, end):
        QTest.mouseMove(canvas.viewport(), place)
        user.qtbot.wait(30)
    assert tab.months == [*months[:-1], 34]
    assert tab.table.item(0, 0).text() == f"{planner.measure('HPV-positive', tab.months)['latency'][0]:.2f}"
    QTest.mouseRelease(canvas.viewport(), Qt.MouseButton.LeftButton, pos=end)
    user.click("Keep in the study")
    assert user.document.get("compare")["own 1"] == tab.months
    user.pick(tab.cohort, "HPV-negative IVA")
    user.run()
    assert [handle.value() for handle in tab.handles] == tab.months and tab.handles[0].scene() is canvas.scene()


def test_digitised_points_are_loaded_and_overlaid(user, monkeypatch):
    points = shared_file("data/surveillance/bonner2006_curve.csv")
    page = new_study(user)
    user.tab("Locoregional control curve")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(points), ""))
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_, **__: ("radiotherapy", True))
    user.click("Load points…")
    user.settle()
    user.type("cohort.0.locoregional_curve.at_risk_times", "0, 10, 20, 30, 40, 50")
    user.type("cohort.0.locoregional_curve.at_risk", "213, 122, 80, 51, 30, 10")
    user.settle()
    tab = page.findChild(CurveTab)
    assert "213 patients with 13" in tab.status.text() and tab.chart.legend.count() == 2


def test_a_curve_is_traced_on_an_image(user, tmp_path, monkeypatch):
    page = new_study(user)
    (image := QImage(700, 500, QImage.Format.Format_RGB32)).fill(Qt.GlobalColor.white)
    image.save(str(tmp_path / "figure.png"))
    user.tab("Distant control curve")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "figure.png"), ""))
    user.click("Open an image…")
    dialog = page.findChild(Digitiser)
    user.qtbot.wait(100)
    for pixel in ((50, 450), (650, 450), (50, 50), (250, 130), (9, 9), (550, 250)):
        at = dialog.canvas.mapFromScene(dialog.view.mapViewToScene(QPointF(*pixel)))
        QTest.mouseClick(dialog.canvas.viewport(), Qt.MouseButton.LeftButton, pos=at)
        if pixel == (9, 9):
            user.click("Undo", dialog)
    QTest.keyClick(dialog, Qt.Key.Key_Escape)
    assert dialog.isVisible()
    user.click("OK", dialog)
    (first, second) = user.document.get("cohort.0.distant_curve.points")
    assert [*first, *second] == pytest.approx([20, 80, 50, 50], abs=0.4)


def test_a_guess_stays_marked_when_the_study_is_reopened(user, tmp_path):
    new_study(user)
    patients(200, 1, 1).to_csv(tmp_path / "patients.csv", index=False)
    user.tab("Calibrate")
    user.choose_files("Choose file…", tmp_path / "patients.csv")
    user.save_as(path := tmp_path / "own.obverse")
    assert "unconfirmed" not in load_study(path).values()
    user.open(path)
    tabs = user.view.steps[0].page.tabs
    assert user.readiness("Data").reason == "Check the roles under Calibrate"
    assert [tabs.tabIcon(place).isNull() for place in range(4)] == [False, True, False, True]
    user.tab("Calibrate")
    user.settle()
    assert user.field("cohort.0.calibrate.time").guess.isVisible() and not user.document.modified
    user.click("Confirm")
    assert user.window.isWindowModified()
    user.window.save()
    user.open(path)
    assert user.readiness("Data").kind == "pass"
