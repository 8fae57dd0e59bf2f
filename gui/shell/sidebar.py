"""The left of the study window: its steps, and Run."""

import time

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QProgressBar, QPushButton, QVBoxLayout, QWidget

from obverse.engine.base.task import Progress
from obverse.gui.steps.step import Readiness
from obverse.gui.widgets.basic import column_of, label, paint_status, plain_tip, primary_button
from obverse.gui.widgets.theme import colour


class StepButton(QAbstractButton):
    def __init__(self, title: str) -> None:
        super().__init__(text=title, checkable=True)
        self.readiness = Readiness("waiting", "")
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def show_readiness(self, readiness: Readiness) -> None:
        if readiness != self.readiness:
            self.readiness = readiness
            self.setToolTip(plain_tip(readiness.reason))
            self.setAccessibleDescription(readiness.reason)
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(190, 3 * self.fontMetrics().lineSpacing() + 20)

    def paintEvent(self, event: QPaintEvent) -> None:
        line = self.fontMetrics().lineSpacing()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(colour("accent") if self.hasFocus() else Qt.PenStyle.NoPen)
            if self.isChecked():
                painter.setBrush(colour("accent_tint"))
            else:
                painter.setBrush(colour("hover" if self.underMouse() else "surface"))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 7, 7)
            paint_status(painter, QRectF(11, 9 + (line - 16) / 2, 16, 16), self.readiness.kind)

            box = QRectF(36, 11 + line, self.width() - 42, 2 * line)
            reason = self.fontMetrics().elidedText(
                self.readiness.brief, Qt.TextElideMode.ElideRight, int(1.7 * box.width())
            )
            painter.setPen(colour("fail" if self.readiness.kind == "fail" else "muted"))
            painter.drawText(box, Qt.TextFlag.TextWordWrap, reason)

            font = self.font()
            font.setWeight(QFont.Weight.DemiBold)
            painter.setFont(font)
            painter.setPen(colour("accent" if self.isChecked() else "text"))
            painter.drawText(QRectF(36, 9, box.width(), line), Qt.AlignmentFlag.AlignVCenter, self.text())


class RunPanel(QWidget):
    run_requested = Signal()
    cancel_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.stage, self.detail, self.time_left = label(), label(role="muted"), label(role="muted")
        self.bar = QProgressBar(textVisible=False)
        self.run_button, self.cancel_button = primary_button("Run"), QPushButton("Cancel")
        self.run_button.setToolTip("Fit the model and show the results (Ctrl+R)")
        self.run_button.clicked.connect(self.run_requested)
        self.cancel_button.clicked.connect(self.cancel_requested)
        self._status = column_of(self.stage, self.detail, self.bar, self.time_left, spacing=5)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 0, 4, 0)
        layout.addWidget(self._status)
        for button in (self.run_button, self.cancel_button):
            button.setMinimumHeight(36)
            layout.addWidget(button)
        self._progress = Progress("")
        self._since = (time.monotonic(), 0.0)
        self._running = True
        self.set_running(False)

    def set_running(self, running: bool) -> None:
        if running == self._running:
            return
        self._running = running
        self._status.setVisible(running)
        self.run_button.setVisible(not running)
        self.cancel_button.setVisible(running)
        self.show_progress(Progress("Starting" if running else ""))

    def show_progress(self, progress: Progress) -> None:
        now, fraction = time.monotonic(), progress.fraction
        if progress.stage != self._progress.stage or self._progress.fraction is None:
            self._since = (now, fraction or 0.0)
        self._progress = progress
        self.stage.setText(progress.stage)
        self.detail.setText(progress.detail)
        self.detail.setVisible(bool(progress.detail))
        self.bar.setMaximum(0 if fraction is None else 1000)
        self.bar.setValue(round(1000 * (fraction or 0)))
        elapsed, done = now - self._since[0], (fraction or 0.0) - self._since[1]
        known = fraction is not None and elapsed > 0.5 and done > 0.01
        self.time_left.setText(time_left(elapsed * (1 - (fraction or 0)) / done) if known else "")


def time_left(seconds: float) -> str:
    """No more exact than the estimate deserves."""
    if seconds < 5:
        return "A few seconds left"
    if seconds < 90:
        return f"About {5 * round(seconds / 5)} seconds left"
    if seconds < 90 * 60:
        return f"About {round(seconds / 60)} minutes left"
    return f"About {round(seconds / 3600)} hours left"
