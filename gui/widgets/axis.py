"""A horizontal axis whose labels wrap, slant or thin out, so that they never overprint."""

import math
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFontMetrics, QPainter

from obverse.engine.figures.scales import Scale

LONGEST_SLANTED = 90
GAP = 8


class BottomAxis(pg.AxisItem):  # type: ignore[misc]
    def __init__(self, scale: Scale, metrics: QFontMetrics, **options: Any) -> None:
        self._scale, self._metrics, self._slanted = scale, metrics, False
        super().__init__("bottom", **options)
        self._fit(math.inf)

    def resizeEvent(self, event: Any = None) -> None:
        super().resizeEvent(event)
        self._fit(self.size().width())

    def boundingRect(self) -> QRectF:
        room = LONGEST_SLANTED if self._slanted else 0
        return QRectF(super().boundingRect()).adjusted(-room, 0, room, 0)

    def drawPicture(self, painter: QPainter, line: Any, ticks: Any, labels: Any) -> None:
        super().drawPicture(painter, line, ticks, [] if self._slanted else labels)
        painter.setClipping(False)
        if not self._slanted:
            return
        for box, _, text in labels:
            painter.save()
            painter.translate(box.center().x(), box.top())
            painter.rotate(-45)
            painter.drawText(-self._metrics.horizontalAdvance(text), self._metrics.ascent() // 2, text)
            painter.restore()

    def _fit(self, width: float) -> None:
        scale, metrics, ticks = self._scale, self._metrics, list(self._scale.ticks)
        apart = np.diff([place for place, _ in ticks]).min(initial=scale.high - scale.low)
        room = max(apart / (scale.high - scale.low) * width, 1)

        def widest() -> int:
            return max((metrics.size(0, text).width() for _, text in ticks), default=0)

        if scale.named and widest() + GAP > room:
            ticks = [(place, text.replace(" ", "\n", 1)) for place, text in ticks]
        self._slanted = scale.named and bool(widest() + GAP > room)
        if self._slanted:
            cut = Qt.TextElideMode.ElideMiddle
            ticks = [(place, metrics.elidedText(text, cut, LONGEST_SLANTED)) for place, text in scale.ticks]
            needed, depth = 1.2 * metrics.height(), 0.72 * (widest() + metrics.height())
        else:
            needed, depth = widest() + GAP, max((metrics.size(0, text).height() for _, text in ticks), default=0)
        self.setTicks([ticks[:: max(1, math.ceil(needed / room))]])
        self.setHeight(round(depth) + 8)
