"""Small widgets that every page shares."""

import html
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QDropEvent, QIcon, QPainter, QPaintEvent, QPen, QPixmap, QWheelEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from obverse.gui.widgets.theme import colour

# Strokes on a 16-unit square, so that a status never rests on colour alone.
_SYMBOLS: dict[str, list[list[tuple[float, float]]]] = {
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
    content.setAutoFillBackground(False)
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


class ElidedLabel(QLabel):
    """One line of plain text that gives way in the middle, for paths and file names."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setText(text)

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(plain_tip(text))

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), shown)


class Choice(QComboBox):
    """A drop-down list that a scrolling page passes by unchanged, and that long entries cannot widen."""

    def __init__(self) -> None:
        super().__init__(minimumContentsLength=6, maxVisibleItems=16)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._entries: list[tuple[str, Any]] = []

    def offer(self, entries: Iterable[tuple[str, Any]], chosen: Any) -> None:
        """Entries are (caption, value). A chosen value that is not among them is listed too, so nothing is hidden."""
        entries = list(entries)
        if chosen is not None and chosen not in [value for _, value in entries]:
            entries.append((str(chosen), chosen))
        if entries != self._entries:
            self._entries = entries
            self.clear()
            self.addItems([caption for caption, _ in entries])
        self.choose(chosen)

    def choose(self, chosen: Any) -> None:
        self.setCurrentIndex(next((index for index, (_, value) in enumerate(self._entries) if value == chosen), -1))

    def value(self) -> Any:
        return self._entries[self.currentIndex()][1] if self.currentIndex() >= 0 else None

    def showPopup(self) -> None:
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 24, 700))
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def clear_layout(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()
        elif (inner := item.layout()) is not None:
            clear_layout(inner)


class LazyTabs(QTabWidget):
    """Each page is made when it is first shown."""

    def __init__(self, pages: Mapping[str, Callable[[], QWidget]], current: int = 0) -> None:
        super().__init__()
        self._waiting = dict(enumerate(pages.values()))
        for title in pages:
            holder = QWidget()
            self.addTab(holder, title)
            QVBoxLayout(holder).setContentsMargins(0, 0, 0, 0)
        self.setCurrentIndex(current)
        self.currentChanged.connect(self._make)
        self._make(current)

    def _make(self, index: int) -> None:
        if index in self._waiting and (holder := self.widget(index)) and (layout := holder.layout()):
            page = self._waiting.pop(index)()
            layout.addWidget(page)
            page.show()


def column_of(*widgets: QWidget, spacing: int = 12, margin: int = 0) -> QWidget:
    """Widgets one under another, at the top of the space."""
    holder = QWidget()
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for widget in widgets:
        layout.addWidget(widget)
    layout.addStretch()
    return holder


def placeholder(title: str, words: str, *buttons: QWidget) -> QWidget:
    """What a page shows while it has nothing to show."""
    holder = QWidget()
    layout = QVBoxLayout(holder)
    layout.setSpacing(10)
    layout.addStretch(2)
    for line in (label(title, "title"), label(words, "muted")):
        line.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout.addWidget(line)
    for button in buttons:
        layout.addWidget(button, alignment=Qt.AlignmentFlag.AlignCenter)
    layout.addStretch(3)
    return holder


def status_icon(kind: str) -> QIcon:
    image = QPixmap(48, 48)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        paint_status(painter, QRectF(image.rect()), kind)
    return QIcon(image)


def dropped_files(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
