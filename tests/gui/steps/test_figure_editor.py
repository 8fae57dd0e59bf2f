import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

from obverse.engine.disclosure.record import Record

pytestmark = pytest.mark.slow


def test_what_is_edited_on_screen_is_what_is_saved(user, study, tmp_path):
    study.write_text(study.read_text() + '[export]\nfigures = ["svg"]\n')
    user.open(study)
    user.run()
    page = user.view.results
    user.click("Edit", page)
    user.wait(page.editor.names["Male"].isVisible)
    user.type("figure.risk.y_label", "Yearly risk")
    user.click("No title")
    user.type(page.editor.names["Male"], "Men")
    page.chart.legend.setCurrentRow([page.chart.legend.item(row).text() for row in range(2)].index("Female"))
    QTest.keyClick(page.chart.legend, Qt.Key.Key_Space)
    user.wait(lambda: user.document.get("figure.risk.hide"))
    user.click("One column")
    user.menu("&Undo")
    assert user.document.get("figure.risk") == {"y_label": "Yearly risk", "title": "", "hide": ["Female"]}
    assert not user.view.runner.outdated
    user.monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getExistingDirectory", lambda *_: str(tmp_path))
    user.click("Save this figure")
    user.settle()
    drawing = (tmp_path / "figure-risk/risk.svg").read_text()
    assert ">Men<" in drawing and "Yearly risk" in drawing and "Female" not in drawing and "Risk of" not in drawing
    for column, text in enumerate(["40-59", "40 to 59"]):
        page.editor.other_names.table.item(1, column).setText(text)
    assert user.document.get("names") == {"Male": "Men", "40-59": "40 to 59"}
    assert "aged 40 to 59" in page.headline.text()
    user.type("figure.risk.y_limits", "5, 1")
    assert "below the second" in page.edit_problem.text()


def test_a_copied_figure_passes_the_disclosure_step_and_is_recorded(user, study):
    user.open(study)
    user.run()
    user.click("Copy this figure")
    user.settle()
    assert QGuiApplication.clipboard().image().width() == 2126
    assert [package.folder for package in Record(study.parent).packages()] == ["(a figure, copied)"]
