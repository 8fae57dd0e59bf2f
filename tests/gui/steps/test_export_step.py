import pandas as pd
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from obverse.engine.disclosure.record import Record
from obverse.gui.steps.export import page
from support.disclosure.uneven import five_small_strata_of_24

pytestmark = pytest.mark.slow

FEW_FILES = {"export": {"figures": [], "report": [], "tables": ["csv"]}}


@pytest.fixture
def export(user, files):
    five_small_strata_of_24(files, FEW_FILES).study().save(files / "study.obverse")
    user.open(files / "study.obverse")
    user.run()
    user.click("Export")
    user.settle()
    return user.view.export


def test_the_loss_is_shown_and_one_click_merges_bands(user, export):
    assert "will have values withheld" in export.lost.text() and "blurred" in export.lost.text()
    user.click(export.merge.text())
    user.settle()
    assert len(user.view.runner.result["case_counts"]) == 22


def test_an_export_is_listed_and_can_be_said_never_to_have_left(user, export, files, tmp_path):
    user.export_to(tmp_path / "out")
    previewed = export.preview._shown[0].result["risk"]["median"]
    assert pd.read_csv(tmp_path / "out/risk.csv")["median"].tolist() == pytest.approx(previewed.tolist(), nan_ok=True)
    user.tab("Earlier packages")
    table = export.preview.packages.table
    assert (table.rowCount(), table.item(0, 4).text()) == (1, str(tmp_path / "out"))
    table.setCurrentCell(0, 0)
    QTest.keyClick(table, Qt.Key.Key_Space)
    user.settle()
    assert [package.left for package in Record(files).packages()] == [False]


def test_a_slow_preview_shows_progress_and_can_be_cancelled(user, export, monkeypatch):
    def endless(_result, _records, task, _profile):
        while True:
            task.report("Withholding small counts", 0.4)

    monkeypatch.setattr(page, "release", endless)
    user.pick("export.disclosure", "Counts under 16 (USCS)")
    user.wait(lambda: "40%" in export.lost.text())
    user.click("Cancel", export.lost)
    user.settle()
    assert "cancelled" in export.lost.text()
