"""One slice of an image under its region, with the tools that change the region."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter

from obverse.engine.analyses.imaging.inputs import drawing
from obverse.engine.analyses.imaging.radiomics.volume import Volume
from obverse.engine.base.arrays import Floats, Mask

OVERLAY = np.array([[0, 0, 0, 0], [255, 140, 0, 70], [255, 140, 0, 220], [0, 220, 130, 90]], np.uint8)
Align = Qt.AlignmentFlag
EDGES = (
    Align.AlignLeft | Align.AlignVCenter,
    Align.AlignRight | Align.AlignVCenter,
    Align.AlignTop | Align.AlignHCenter,
    Align.AlignBottom | Align.AlignHCenter,
)


class SliceViewer(pg.GraphicsView):  # type: ignore[misc]
    edited = Signal()

    def __init__(self) -> None:
        super().__init__(background="k")
        self.tool, self.erasing, self.radius_mm, self.tolerance, self.overlaid = "look", False, 3.0, 50.0, True
        self.image: Volume | None = None
        self.region: Mask = np.zeros((1, 1, 1), bool)
        self.measured: Mask | None = None
        """What features come from, as the region was last saved."""
        self.axis = self.slice = 0
        self.history: list[tuple[int, int, Mask]] = []
        self._points: list[Floats] = []
        self.box = pg.ViewBox(lockAspect=True, enableMenu=False)
        self.pixels, self._overlay, self._outline = (
            pg.ImageItem(levels=(0, 1)),
            pg.ImageItem(),
            pg.PlotDataItem(pen="y", symbol="o", symbolSize=5),
        )
        self.setCentralItem(self.box)
        for item in (self.pixels, self._overlay, self._outline):
            self.box.addItem(item)
        self.setAccessibleName("Slice")

    def show_case(self, image: Volume | None, region: Mask, measured: Mask | None = None) -> None:
        self.image, self.region, self.measured, self.history = image, region, measured, []
        self.box.setVisible(image is not None)

    def show_slice(self, axis: int, place: int, fit: bool = False) -> None:
        if self.image is None:
            return
        self.axis, self.slice = axis, place
        self._trace([])
        self.pixels.setImage(self._of(self.image.voxels).astype(np.float32), autoLevels=False)
        self.draw_region()
        if fit:
            # As radiologists read it: the patient's left on the right, and the front or the head at the top.
            across, down = map(self.image.ends, self.image.upright(axis))
            self.box.invertX(across[0] not in "RA")
            self.box.invertY(down[0] in "AS")
            self.box.autoRange(0.02, [self.pixels])

    def sides(self) -> str:
        """The patient's sides at the left, right, top and bottom of the view."""
        if self.image is None:
            return ""
        across, down = map(self.image.ends, self.image.upright(self.axis))
        return across[:: -1 if self.box.xInverted() else 1] + down[:: 1 if self.box.yInverted() else -1]

    def drawForeground(self, painter: QPainter, _: QRectF) -> None:
        painter.resetTransform()
        painter.setPen("yellow")
        for letter, edge in zip(self.sides(), EDGES, strict=False):
            painter.drawText(self.viewport().rect().adjusted(6, 4, -6, -4), edge, letter)

    def draw_region(self) -> None:
        own = self._of(self.region)
        padded = np.pad(own, 1)
        edge = own & ~(padded[2:, 1:-1] & padded[:-2, 1:-1] & padded[1:-1, 2:] & padded[1:-1, :-2])
        shades = own.astype(int) + edge if self.overlaid else np.zeros(own.shape, int)  # outside, inside, edge
        if self.overlaid and self.measured is not None and not self.history:
            shades[self._of(self.measured) & ~edge] = 3
        self._overlay.setImage(OVERLAY[shades], levels=(0, 255))
        for item in (self.pixels, self._overlay):
            item.setRect(QRectF(*-self.spacing / 2, *self.spacing * own.shape))

    def undo(self) -> None:
        if self._points:
            self._trace(self._points[:-1])
        elif self.history:
            axis, place, before = self.history.pop()
            self._slices(self.region, axis)[place] = before
            self.draw_region()
            self.edited.emit()

    @property
    def spacing(self) -> Floats:
        return np.ones(2) if self.image is None else self.image.spacing[list(self.image.upright(self.axis))]

    def _of(self, voxels: Any) -> Any:
        return self._slices(voxels, self.axis)[self.slice]

    def _slices(self, voxels: Any, axis: int) -> Any:
        return voxels.transpose(axis, *self.image.upright(axis)) if self.image else voxels

    def _trace(self, points: list[Floats]) -> None:
        self._points = points
        self._outline.setData(*(np.reshape(points, (-1, 2)) * self.spacing).T)

    def _at(self, event: QMouseEvent) -> Floats:
        point = self.box.mapSceneToView(self.mapToScene(event.position().toPoint()))
        return np.asarray(np.divide([point.x(), point.y()], self.spacing))

    def _paint(self, pixels: Mask, anew: bool = True) -> None:
        if anew:
            self.history.append((self.axis, self.slice, self._of(self.region).copy()))
        self._of(self.region)[pixels] = not self.erasing
        self.draw_region()
        self.edited.emit()

    def _drawing(self, buttons: Qt.MouseButton) -> bool:
        return self.image is not None and self.tool != "look" and buttons == Qt.MouseButton.LeftButton

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self._drawing(event.button()):
            super().mousePressEvent(event)
            return
        at, pixels = self._at(event), self.pixels.image
        self._last = at
        if self.tool == "brush":
            self._paint(drawing.stroke(pixels.shape, self.spacing, at, at, self.radius_mm))
        elif self.tool == "polygon":
            self._trace([*self._points, at])
        elif (at.round() >= 0).all() and (at.round() < pixels.shape).all():
            self._paint(drawing.grow(pixels, (round(at[0]), round(at[1])), self.tolerance))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drawing(event.buttons()) and self.tool == "brush":
            start, self._last = self._last, self._at(event)
            self._paint(drawing.stroke(self.pixels.image.shape, self.spacing, start, self._last, self.radius_mm), False)
        elif not self._drawing(event.buttons()):
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._drawing(event.button()):
            super().mouseReleaseEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._drawing(event.button()) and self.tool == "polygon" and len(self._points) > 1:
            self._paint(drawing.polygon(self.pixels.image.shape, np.array([*self._points, self._at(event)])))
            self._trace([])
        else:
            self.mousePressEvent(event)
