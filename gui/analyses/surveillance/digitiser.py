"""Clicking along a published curve: the image, three marks that fix its axes, and the points."""

from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QImage, QKeySequence, QPixmap
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QGraphicsPixmapItem,
    QHBoxLayout,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from obverse.engine.analyses.surveillance.inputs.digitising import pixels_to_values
from obverse.engine.base.errors import InputError
from obverse.gui.widgets.basic import Banner, label
from obverse.gui.widgets.theme import colour

PROMPTS = (
    "Click where the axes meet.",
    "Click a late tick on the time axis, and type its time below.",
    "Click a high tick on the other axis, and type its value below.",
    "Click along the curve, at the foot of each step and at its end. Scroll to zoom, and drag to move.",
)
MARKS = 3


class Digitiser(QDialog):
    def __init__(self, parent: QWidget, path: Path) -> None:
        super().__init__(parent)
        if (image := QImage(str(path))).isNull():
            self.deleteLater()
            raise InputError(f"{path.name} is not an image. Save the figure as PNG or JPEG.")
        self.setWindowTitle("Digitise a curve")
        self.resize(1000, 700)
        self.clicks: list[tuple[float, float]] = []
        self.prompt, self.canvas = Banner(), pg.GraphicsLayoutWidget()
        self.canvas.setBackground(colour("surface"))
        self.view = self.canvas.addViewBox(lockAspect=True, invertY=True, enableMenu=False)
        picture = QGraphicsPixmapItem(QPixmap.fromImage(image))
        self.view.addItem(picture)
        picture.setTransformationMode(Qt.TransformationMode.SmoothTransformation)
        self._marks = pg.ScatterPlotItem(symbol="+", size=18, pen=None, brush="#0072b2")
        self._points = pg.ScatterPlotItem(size=7, pen="w", brush="#d55e00")
        for item in (self._marks, self._points):
            self.view.addItem(item, ignoreBounds=True)
        self.values = {
            name: QDoubleSpinBox(minimum=0, maximum=1e5, value=value)
            for name, value in (
                ("Value where the axes meet", 0),
                ("Time at the late tick", 60),
                ("Value at the high tick", 100),
            )
        }
        undo = QPushButton("Undo", autoDefault=False)
        undo.setShortcut(QKeySequence.StandardKey.Undo)
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        row = QHBoxLayout()
        for name, box in self.values.items():
            box.setAccessibleName(name)
            caption = label(name)
            row.addWidget(caption)
            caption.setWordWrap(False)
            row.addWidget(box)
        row.addStretch()
        row.addWidget(undo)
        row.addWidget(self.buttons)
        layout = QVBoxLayout(self)
        layout.addWidget(self.prompt)
        layout.addWidget(self.canvas, 1)
        layout.addLayout(row)
        self.canvas.scene().sigMouseClicked.connect(lambda click: self._click(click.scenePos()))
        undo.clicked.connect(self._undo)
        self.buttons.accepted.connect(self._finish)
        self.buttons.rejected.connect(lambda: self.done(QDialog.DialogCode.Rejected))
        self._show()

    def points(self) -> list[list[float]]:
        return pixels_to_values(np.array(self.clicks), *(box.value() for box in self.values.values())).round(4).tolist()  # type: ignore[no-any-return]

    def reject(self) -> None:
        """Only the Cancel button throws clicks away: Escape is too easily pressed."""
        if self.clicks:
            self.prompt.show_message("Press OK to keep these points, or Cancel to discard them.", "caution")
        else:
            super().reject()

    def _click(self, place: QPointF) -> None:
        at = self.view.mapSceneToView(place)
        self.clicks.append((at.x(), at.y()))
        self._show()

    def _undo(self) -> None:
        del self.clicks[-1:]
        self._show()

    def _show(self) -> None:
        self._marks.setData(pos=self.clicks[:MARKS])
        self._points.setData(pos=self.clicks[MARKS:])
        self.prompt.show_message(PROMPTS[min(len(self.clicks), MARKS)])
        self.buttons.button(QDialogButtonBox.StandardButton.Ok).setEnabled(len(self.clicks) > MARKS + 1)

    def _finish(self) -> None:
        try:
            self.points()
        except ValueError as problem:
            self.prompt.show_message(str(problem), "fail")
        else:
            self.accept()
