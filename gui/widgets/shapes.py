"""A scene's shapes as pyqtgraph items, and its legend keys as icons."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from pyqtgraph.graphicsItems.ScatterPlotItem import Symbols
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QGraphicsPathItem

from obverse.engine.figures.scene import Area, Key, Line, Points, Shape, Style
from obverse.gui.widgets.theme import colour, is_dark

SYMBOLS = {
    "circle": "o",
    "square": "s",
    "diamond": "d",
    "triangle": "p",
    "star": "star",
    "hexagon": "x",
    "up": "t1",
    "down": "t",
    "left": "t3",
    "right": "t2",
}
ANCHORS = {"left": (1, 0.5), "centre": (0.5, 0.5), "right": (0, 0.5)}


def items_of(shape: Shape) -> list[Any]:
    ink = _ink(shape.style)
    if isinstance(shape, Area):
        area = QGraphicsPathItem(pg.arrayToQPath(shape.x, shape.y, connect="finite"))
        area.setPen(QPen(Qt.PenStyle.NoPen))
        area.setBrush(_ink(shape.style, shape.opacity))
        return [area]
    if isinstance(shape, Line):
        pen = _pen(shape.style, shape.weight)
        return [pg.PlotCurveItem(shape.x, shape.y, connect="finite", pen=pen, antialias=True)]
    if isinstance(shape, Points):
        fill = colour("surface") if shape.hollow else ink
        symbol = SYMBOLS[shape.style.symbol]
        return [pg.ScatterPlotItem(shape.x, shape.y, symbol=symbol, size=8, pen=pg.mkPen(ink, width=1.4), brush=fill)]
    texts = [pg.TextItem(text, ink, anchor=ANCHORS[shape.side]) for text in shape.texts]
    for text, x, y in zip(texts, shape.x, shape.y, strict=True):
        text.setPos(x, y)
        if shape.size != 1:
            font = text.textItem.font()
            font.setPointSizeF(font.pointSizeF() * shape.size)
            text.setFont(font)
    return texts


def key_icon(key: Key) -> QIcon:
    image = QPixmap(96, 48)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(3, 3)
        painter.fillRect(QRectF(0, 2, 32, 12), _ink(key.style, key.area))
        if key.line:
            pen = _pen(key.style, 1)
            pen.setCosmetic(False)
            painter.setPen(pen)
            painter.drawLine(QPointF(0, 8), QPointF(32, 8))
        if key.point:
            painter.translate(16, 8)
            painter.scale(8, 8)
            painter.setPen(QPen(_ink(key.style), 1.4 / 8))
            painter.setBrush(colour("surface") if key.hollow else _ink(key.style))
            painter.drawPath(Symbols[SYMBOLS[key.style.symbol]])
    icon = QIcon(image)
    icon.addPixmap(image, QIcon.Mode.Disabled)
    return icon


def _ink(style: Style, opacity: float = 1.0) -> QColor:
    ink = QColor(style.colours[is_dark()])
    ink.setAlphaF(float(np.clip(opacity, 0, 1)))
    return ink


def _pen(style: Style, weight: float) -> QPen:
    pen = QPen(_ink(style), 2 * weight, c=Qt.PenCapStyle.FlatCap)
    pen.setCosmetic(True)
    if style.dash:
        pen.setDashPattern(list(style.dash))
    return pen
