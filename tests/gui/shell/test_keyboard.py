"""The window without a mouse."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLineEdit

from obverse.engine.analyses.catalogue import ANALYSES
from obverse.engine.analyses.examples import example_study

pytestmark = pytest.mark.slow


def press(key):
    QTest.keyClick(QApplication.focusWidget(), key)
    QApplication.processEvents()


def activate(user):
    user.window.activateWindow()
    user.wait(user.window.isActiveWindow)


@pytest.mark.parametrize("analysis", ANALYSES, ids=lambda analysis: analysis.name)
def test_tab_reaches_every_control_and_comes_round(user, analysis):
    user.open(example_study(analysis))
    activate(user)
    for step in user.view.steps[:-2]:
        (start := user.view.buttons[step.title]).click()
        user.settle()
        start.setFocus()
        reached = []
        while len(reached) < 200 and start not in reached:
            press(Qt.Key.Key_Tab)
            reached.append(QApplication.focusWidget())
        controls = [own for kind in (QAbstractButton, QComboBox, QLineEdit) for own in step.page.findChildren(kind)]
        wanted = {
            own
            for own in controls
            if own.isVisible() and own.isEnabled() and own.focusPolicy() & Qt.FocusPolicy.TabFocus
            if own.focusProxy() is None
        }
        assert reached[-1] is start and wanted and wanted <= set(reached), step.title


def test_enter_presses_the_button_in_focus(user, study):
    user.open(study)
    activate(user)
    user.view.run_panel.run_button.setFocus()
    press(Qt.Key.Key_Return)
    user.settle()
    assert user.view.runner.result is not None
