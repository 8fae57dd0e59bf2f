"""The window's process: how it starts, and how it ends."""

import os
import subprocess
import sys

import pytest
from PySide6.QtCore import QEvent, QObject

from obverse.engine import load_study, run_study
from obverse.engine.analyses.catalogue import ANALYSES
from obverse.engine.analyses.examples import example_study
from obverse.gui.shell import system, warm_up

OPEN = """
import sys, threading, time
from obverse.gui.shell import application, warm_up
from obverse.gui.shell.main_window import MainWindow
from obverse.gui.shell.recent import RecentStudies
from PySide6.QtCore import QTimer

RecentStudies.of_user = classmethod(lambda cls: cls(sys.argv[1]))
heavy = [name for name in ("numpy", "pandas", "pyqtgraph", "numba", "matplotlib") if name in sys.modules]
warm_up.load_pages = lambda *_: time.sleep(600)  # like a compiler, it never looks for Cancel
show = MainWindow.show

def show_and_close(window):
    show(window)
    print(window.isVisible(), heavy)
    QTimer.singleShot(50, window.close)

MainWindow.show = show_and_close
sys.exit(application.open_window(None))
"""


class Windows(QObject):
    def __init__(self):
        super().__init__()
        self.shown = []

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Show and watched.isWidgetType() and watched.isWindow():
            self.shown.append(type(watched).__name__)
        return False


@pytest.mark.slow
def test_no_part_of_a_page_flashes_up_as_a_window_of_its_own(user, study, qapp):
    windows = Windows()
    qapp.installEventFilter(windows)
    user.open(study)
    qapp.removeEventFilter(windows)
    assert windows.shown == []


def python(code, *arguments, environment=None):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)


@pytest.mark.slow
def test_the_window_opens_before_heavy_libraries_and_closes_during_work_that_cannot_be_stopped(tmp_path):
    ended = python(OPEN, tmp_path / "window.ini")
    assert (ended.returncode, ended.stdout) == (0, "True []\n"), ended.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_there_is_a_message():
    names = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in names}
    ended = python(
        "from obverse.gui.shell.application import open_window; exit(open_window(None))", environment=environment
    )
    assert ended.returncode == 2
    assert "display" in ended.stderr and "obverse run" in ended.stderr and "Traceback" not in ended.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Qt brings its own libraries elsewhere")
def test_a_missing_library_is_named_with_its_package(monkeypatch):
    def refuse(_):
        raise OSError("libxcb-cursor.so.0: cannot open shared object file: No such file or directory")

    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", "never opened")
    monkeypatch.setattr(system.ctypes, "CDLL", refuse)
    assert "libxcb-cursor.so.0. On Debian or Ubuntu: sudo apt install libxcb-cursor0" in system.obstacle()


@pytest.mark.slow
@pytest.mark.parametrize("analysis", ANALYSES, ids=lambda analysis: analysis.name)
def test_each_rehearsal_runs_to_its_figures(analysis):
    assert run_study(load_study(example_study(analysis)).changed(analysis.rehearsal)).charts


def test_a_rehearsal_never_displaces_a_study_that_is_opening(qtbot, monkeypatch):
    monkeypatch.setattr(warm_up, "_rehearsed", set())
    parent, opened = QObject(), []
    loader = warm_up.Warmup(parent)
    loader.when_loaded(ANALYSES[1], lambda: opened.append(True))
    loader.rehearse(ANALYSES[0])
    qtbot.waitUntil(lambda: opened == [True], timeout=60_000)
