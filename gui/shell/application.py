"""Starting and ending the window's process."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from obverse.gui.shell import system

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

CLOSING_TIMEOUT = 0.5


def open_window(study: Path | None) -> int:
    if (obstacle := system.obstacle()) is not None:
        print(obstacle, file=sys.stderr)
        return 2
    application = create_application()

    from PySide6.QtCore import Qt

    from obverse.gui.shell.main_window import USUAL_SIZE, MainWindow
    from obverse.gui.shell.recent import RecentStudies

    window = MainWindow(RecentStudies.of_user())

    sys.excepthook = lambda _, error, __: window.show_fault(error)
    if window.size() != USUAL_SIZE:
        window.setWindowState(Qt.WindowState.WindowMaximized)
    window.show()
    if study is not None:
        window.open_study(study)
    return finish(application.exec())


def create_application() -> "QApplication":
    from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication

    from obverse.gui.widgets.theme import application_icon, follow_system

    def explain(kind: QtMsgType, _context: QMessageLogContext, message: str) -> None:
        if kind == QtMsgType.QtFatalMsg:  # Qt aborts as soon as this returns
            print(system.no_display(), file=sys.stderr, flush=True)
            os._exit(2)

    qInstallMessageHandler(explain)
    application = QApplication(["obverse"])
    qInstallMessageHandler(None)
    application.setApplicationName("Obverse")
    application.setWindowIcon(application_icon())
    follow_system(application)
    # One repaint passes between Qt and Python hundreds of times, and each time waits this long for a busy worker.
    sys.setswitchinterval(0.0005)
    return application


def finish(status: int) -> int:
    """Stop the background work. A compiler cannot be interrupted, so the process then ends without waiting for it."""
    import multiprocessing

    from obverse.gui.session.background import stop_jobs

    if not stop_jobs(CLOSING_TIMEOUT):
        for child in multiprocessing.active_children():
            child.kill()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(status)
    return status
