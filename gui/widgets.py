"""Small widgets that every page shares."""

import html

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QScrollArea, QWidget

from obverse.gui.theme import colour

# Strokes on a 16-unit square, so that a status never rests on colour alone.
_SYMBOLS = {
    "pass": [[(4.8, 8.3), (7, 10.5), (11.2, 5.8)]],
    "fail": [[(5.5, 5.5), (10.5, 10.5)], [(10.5, 5.5), (5.5, 10.5)]],
    "caution": [[(8, 4.4), (8, 8.6)], [(8, 11.4), (8, 11.5)]],
    "info": [[(8, 7.4), (8, 11.6)], [(8, 4.5), (8, 4.6)]],
}


def label(text: str = "", role: str = "") -> QLabel:
    """Plain text that wraps. Roles: "title", "heading" and "muted"."""
    made = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
    made.setText(text)
    made.setProperty("role", role)
    return made


def primary_button(text: str) -> QPushButton:
    button = QPushButton(text)
    button.setProperty("role", "primary")
    return button


def link_button(text: str) -> QPushButton:
    button = QPushButton(text)
    button.setProperty("role", "link")
    button.setCursor(Qt.CursorShape.PointingHandCursor)
    return button


def plain_tip(text: str) -> str:
    """A tooltip that shows exactly this text; Qt would take <b> in it for markup."""
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>" if text else ""


def plain_caption(text: str) -> str:
    """A button's or menu's caption that shows exactly this text; Qt would take & for a shortcut."""
    return text.replace("&", "&&")


def scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(content)
    return area


def paint_status(painter: QPainter, box: QRectF, kind: str) -> None:
    """A disc with the symbol for "info", "pass", "caution" or "fail"; an empty ring for any other kind."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.translate(box.topLeft())
    painter.scale(box.width() / 16, box.height() / 16)
    if kind in _SYMBOLS:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour("accent" if kind == "info" else kind))
        painter.drawEllipse(QRectF(0, 0, 16, 16))
        painter.setPen(QPen(colour("surface"), 1.8, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
        for stroke in _SYMBOLS[kind]:
            painter.drawPolyline([QPointF(*point) for point in stroke])
    else:
        painter.setPen(QPen(colour("outline"), 1.5))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawEllipse(QRectF(1, 1, 14, 14))
    painter.restore()


class Card(QFrame):
    """A raised surface. Give it a layout."""


class Banner(QFrame):
    """A message in place, hidden while there is none. Buttons may be added to its `row`."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.kind = "info"
        self._text = label()
        self._text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.row = QHBoxLayout(self)
        self.row.setContentsMargins(36, 8, 10, 8)
        self.row.addWidget(self._text, 1)
        self.hide()

    def text(self) -> str:
        return self._text.text()

    def show_message(self, text: str, kind: str = "info") -> None:
        self._text.setText(text)
        if kind != self.kind:
            self.kind = kind
            self.setProperty("kind", kind)
            self.style().polish(self)
        self.show()
        self.update()

    def clear(self) -> None:
        self._text.clear()
        self.hide()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            paint_status(painter, QRectF(11, (self.height() - 16) / 2, 16, 16), self.kind)
