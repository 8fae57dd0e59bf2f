"""A figure on screen: panels drawn by pyqtgraph, a legend that hides series, and values under the pointer."""

import html
from dataclasses import replace
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel, QListWidget, QListWidgetItem, QSizePolicy, QVBoxLayout, QWidget

from obverse.engine.figures.layout import lay_out
from obverse.engine.figures.readout import read_out
from obverse.engine.figures.scales import Scale
from obverse.engine.figures.scene import Key, Panel, Scene
from obverse.engine.results.chart import Chart
from obverse.engine.results.result import Result
from obverse.gui.widgets.axis import BottomAxis
from obverse.gui.widgets.basic import label
from obverse.gui.widgets.shapes import items_of, key_icon
from obverse.gui.widgets.theme import colour

REACH = 28
"""How near the pointer must be to a value, in pixels."""
WIDEST_LABEL = 300
SERIES = Qt.ItemDataRole.UserRole


class Legend(QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setWrapping(True)
        self.setObjectName("legend")
        self.setAccessibleName("Series shown")
        self.setIconSize(QSize(32, 16))
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_keys(self, keys: tuple[Key, ...], hidden: set[str]) -> None:
        self.clear()
        for key in keys:
            item = QListWidgetItem(key_icon(key), key.label)
            item.setData(SERIES, key.series)
            if key.series is not None:
                item.setCheckState(Qt.CheckState.Unchecked if key.series in hidden else Qt.CheckState.Checked)
            # The style sheet's tick box is wider than the room that Qt would leave for it.
            room = 76 if key.series is not None else 60
            item.setSizeHint(
                QSize(self.fontMetrics().horizontalAdvance(key.label) + room, self.fontMetrics().height() + 8)
            )
            self.addItem(item)
        self.setVisible(bool(keys))
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        if self.count():
            self.doItemsLayout()
            self.setFixedHeight(self.rectForIndex(self.model().index(self.count() - 1, 0)).bottom() + 3)


class ChartView(QWidget):
    drawn = Signal()
    picked = Signal(str, int)
    """The table and row of a value that was clicked."""
    hidden_changed = Signal(list)

    def __init__(self) -> None:
        super().__init__()
        self.legend, self.caption = Legend(), label(role="muted")
        self.canvas = pg.GraphicsLayoutWidget()
        self.canvas.setMinimumHeight(200)
        self.canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.readout = QLabel(self.canvas, textFormat=Qt.TextFormat.PlainText)
        self.readout.hide()
        self.readout.setObjectName("readout")
        self.readout.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.panels: list[tuple[Panel, Any]] = []
        """Each with its view box."""
        self._shown: tuple[Chart, Result] | None = None
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(self.legend)
        layout.addWidget(self.canvas, 1)
        layout.addWidget(self.caption)
        self.legend.itemChanged.connect(self._toggle)
        self.canvas.scene().sigMouseMoved.connect(self.point_at)
        self.canvas.scene().sigMouseClicked.connect(self._click)

    def show_chart(self, chart: Chart, result: Result) -> None:
        self._shown = chart, result
        self.legend.show_keys(self._draw().keys, set(chart.look.hide))

    def _nearest(self, place: QPointF) -> tuple[Chart, Result, int] | None:
        """The layer and row of the value nearest to a place in the canvas."""
        nearest, found = float(REACH), None
        for panel, box in self.panels:
            if self._shown is None or not box.sceneBoundingRect().contains(place):
                continue
            pointer, (wide, high) = box.mapSceneToView(place), box.viewPixelSize()
            for probes in (probes for probes in panel.probes if len(probes.rows)):
                apart = np.hypot((probes.x - pointer.x()) / wide, (probes.y - pointer.y()) / high)
                if apart.min() < nearest:
                    chart, result = self._shown
                    nearest, found = apart.min(), (chart.layers[probes.layer], result, int(probes.rows[apart.argmin()]))
        return found

    def _click(self, event: Any) -> None:
        if found := self._nearest(event.scenePos()):
            self.picked.emit(found[0].table, found[2])

    def point_at(self, place: QPointF) -> None:
        found = self._nearest(place)
        lines = read_out(*found) if found else []
        self.readout.setText("\n".join(lines))
        self.readout.adjustSize()
        corner, room = self.canvas.mapFromScene(place) + QPoint(14, 14), self.canvas.size() - self.readout.size()
        below = corner.y() <= room.height()
        self.readout.move(min(corner.x(), room.width()), corner.y() - (0 if below else self.readout.height() + 28))
        self.readout.setVisible(bool(lines))

    def leaveEvent(self, event: QEvent) -> None:
        self.readout.hide()

    def changeEvent(self, event: QEvent) -> None:
        # Later, because Qt is walking its list of widgets, and crashes if drawing frees one of them.
        if event.type() == QEvent.Type.PaletteChange and self._shown is not None:
            QTimer.singleShot(0, self, self._follow_theme)

    def _follow_theme(self) -> None:
        if self._shown is not None and self.canvas.backgroundBrush().color() != colour("surface"):
            self.show_chart(*self._shown)

    def _toggle(self, item: QListWidgetItem) -> None:
        assert self._shown is not None
        chart, result = self._shown
        hidden = sorted(set(chart.look.hide) ^ {item.data(SERIES)})
        self._shown = replace(chart, look=replace(chart.look, hide=tuple(hidden))), result
        self._draw()
        QTimer.singleShot(0, self, lambda: self.hidden_changed.emit(hidden))  # whoever hears may rebuild the legend

    def _draw(self) -> Scene:
        assert self._shown is not None
        scene = lay_out(*self._shown)
        canvas, (rows, columns), ink = self.canvas, scene.grid, colour("text").name()
        self.readout.hide()
        canvas.clear()
        canvas.setBackground(colour("surface"))
        grid = canvas.addLayout(row=0, col=1)
        grid.setContentsMargins(0, 0, 0, 0)
        canvas.addLabel(html.escape(scene.y_title), row=0, col=0, angle=-90, color=ink).setMinimumHeight(1)
        canvas.addLabel(html.escape(scene.x_title), row=1, col=1, color=ink)
        labels = [self.fontMetrics().horizontalAdvance(text) for panel in scene.panels for _, text in panel.y.ticks]
        self.panels = [
            (panel, self._add(grid, panel, min(max(labels, default=0), WIDEST_LABEL))) for panel in scene.panels
        ]
        for row in range(rows):
            grid.layout.setRowStretchFactor(2 * row + 1, 1)
        for column in range(columns):
            grid.layout.setColumnStretchFactor(column, 1)
            grid.layout.setColumnPreferredWidth(column, 100)
        self.caption.setText(scene.caption)
        self.drawn.emit()
        return scene

    def _add(self, grid: Any, panel: Panel, gutter: int) -> Any:
        if panel.title:
            title = grid.addLabel(
                html.escape(panel.title), 2 * panel.row, panel.column, color=colour("text"), bold=True
            )
            title.setMinimumWidth(1)
        cell = grid.addLayout(row=2 * panel.row + 1, col=panel.column)
        cell.setContentsMargins(0, 2, 6, 0)
        cell.setSpacing(0)
        box = cell.addViewBox(row=0, col=1, enableMouse=False, enableMenu=False, invertY=panel.y.low > panel.y.high)
        box.setRange(xRange=(panel.x.low, panel.x.high), yRange=sorted((panel.y.low, panel.y.high)), padding=0)
        left, bottom = self._axis("left", panel.y, box), self._axis("bottom", panel.x, box)
        left.setWidth(gutter + 10)
        cell.addItem(left, 0, 0)
        cell.addItem(bottom, 1, 1)
        for scale, angle in ((panel.x, 90), (panel.y, 0)):
            for place, _ in () if scale.named else scale.ticks:
                box.addItem(pg.InfiniteLine(place, angle, pg.mkPen(colour("hover"))), ignoreBounds=True)
        for shape in panel.shapes:
            for item in items_of(shape):
                box.addItem(item, ignoreBounds=True)
        return box

    def _axis(self, side: str, scale: Scale, box: Any) -> Any:
        look = {"textPen": colour("text"), "linkView": box, "maxTickLength": 4}
        if side == "bottom":
            axis = BottomAxis(
                scale, self.fontMetrics(), pen=pg.mkPen(colour("outline") if scale.ticks else None), **look
            )
        else:
            axis, elided = pg.AxisItem(side, pen=pg.mkPen(None), **look), self.fontMetrics().elidedText
            axis.setTicks([[(at, elided(text, Qt.TextElideMode.ElideRight, WIDEST_LABEL)) for at, text in scale.ticks]])
        axis.setRange(*sorted((scale.low, scale.high)))
        axis.setStyle(hideOverlappingLabels=False, tickFont=self.font())
        return axis
