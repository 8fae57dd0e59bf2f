"""Drives the real window as a user would: by what is written on it."""

from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QAction, QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QMessageBox, QTabBar

from obverse.gui.session.background import Worker, stop_jobs
from obverse.gui.widgets.form import Field

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
PATIENCE_MS = 180_000  # the first run compiles the sampler


class User:
    def __init__(self, window, qtbot, monkeypatch):
        self.window, self.qtbot, self.monkeypatch = window, qtbot, monkeypatch

    @property
    def view(self):
        return self.window.view

    @property
    def document(self):
        return self.view.document

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def settle(self):
        """Until reading, guessing, checking and running are over."""

        def quiet():
            workers = self.view.findChildren(Worker)
            return not self.document.checking and not any(worker.busy for worker in workers)

        self.wait(lambda: self.view is not None and quiet())

    def open(self, path):
        self.monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
        self.menu("&Open…")
        self.settle()

    def save_as(self, path):
        self.monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
        self.menu("Save &as…")

    def run(self):
        self.click("Run", self.view.run_panel)
        self.settle()
        return self.view.runner.result

    def export_to(self, folder):
        self.monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folder))
        self.click("Export to a folder…")
        self.settle()
        assert self.view.export.status.kind == "pass", self.view.export.status.text()

    def menu(self, text):
        (action,) = [action for action in self.window.findChildren(QAction) if action.text() == text]
        assert action.isEnabled()
        action.trigger()

    def click(self, text, within=None):
        buttons = (within or self.window).findChildren(QAbstractButton)
        (button,) = [
            button for button in buttons if text in (button.text(), button.accessibleName()) and button.isVisible()
        ]
        assert button.isEnabled()
        QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))

    def tab(self, *titles):
        for title in titles:
            ((bar, place),) = [
                (bar, place)
                for bar in self.window.findChildren(QTabBar)
                for place in range(bar.count())
                if bar.isVisible() and bar.tabText(place) == title
            ]
            QTest.mouseClick(bar, LEFT, pos=bar.tabRect(place).center())

    def field(self, key):
        (field,) = [field for field in self.view.findChildren(Field) if field.key == key]
        return field

    def panel(self, section):
        return self.view.steps[0].page.panels[section]

    def readiness(self, step):
        return self.view.buttons[step].readiness

    def pick(self, choice, caption):
        """From a drop-down list, or the list of the field with that key."""
        choice = self.field(choice).choice if isinstance(choice, str) else choice
        assert choice.isVisible()
        row = choice.findText(caption)
        assert row >= 0, f"{caption} is not among {[choice.itemText(row) for row in range(choice.count())]}"
        choice.showPopup()
        choice.view().setCurrentIndex(choice.model().index(row, 0))
        QTest.keyClick(choice.view(), Qt.Key.Key_Return)

    def type(self, line, text):
        line = self.field(line).line if isinstance(line, str) else line
        assert line.isVisible()
        line.selectAll()
        QTest.keyClick(line, Qt.Key.Key_Delete)
        QTest.keyClicks(line, text)
        QTest.keyClick(line, Qt.Key.Key_Return)

    def tick(self, key, name):
        names = self.field(key).list
        (item,) = names.findItems(name, Qt.MatchFlag.MatchExactly)
        names.setCurrentItem(item)
        QTest.keyClick(names, Qt.Key.Key_Space)

    def keep_rows(self, rows, column, *values):
        self.pick(rows.column, column)
        for value in values:
            (item,) = rows.list.findItems(f"{value}  ·", Qt.MatchFlag.MatchStartsWith)
            rows.list.setCurrentItem(item)
            QTest.keyClick(rows.list, Qt.Key.Key_Space)
            self.settle()

    def choose_files(self, button, *paths, within=None):
        self.monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path) for path in paths], ""))
        self.click(button, within)
        self.settle()

    def drop(self, widget, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        copy = Qt.DropAction.CopyAction
        QApplication.sendEvent(widget, QDragEnterEvent(QPointF(50, 50), copy, data, LEFT, PLAIN))
        QApplication.sendEvent(widget, QDropEvent(QPointF(50, 50), copy, data, LEFT, PLAIN))
        self.settle()

    def answering(self, answer):
        """Press this button in the next message box. Returns a list that will hold its question."""
        asked = []

        def press():
            box = QApplication.activeModalWidget()
            if isinstance(box, QMessageBox):
                asked.append(box.text())
                box.button(QMessageBox.StandardButton[answer]).click()

        QTimer.singleShot(0, press)
        return asked

    def leave(self):
        self.answering("Discard")
        assert self.window.close()
        assert stop_jobs(PATIENCE_MS / 1000)
        self.window.deleteLater()
        self.qtbot.wait(1)
