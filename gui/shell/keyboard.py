"""Tab follows the page as it is laid out. Qt would follow the order in which its widgets were made."""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QWidget


def move_focus(window: QWidget, forward: bool) -> bool:
    stops = list(_stops(window))
    current: QWidget | None = window.focusWidget()
    while current is not None and current not in stops:
        current = current.parentWidget()
    if not stops:
        return False
    if current is None:
        following = stops[0 if forward else -1]
    else:
        following = stops[(stops.index(current) + (1 if forward else -1)) % len(stops)]
    following.setFocus(Qt.FocusReason.TabFocusReason if forward else Qt.FocusReason.BacktabFocusReason)
    return True


def _stops(widget: QWidget) -> Iterator[QWidget]:
    if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and widget.focusProxy() is None:
        yield widget
    children = widget.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    shown = [child for child in children if child.isVisible() and child.isEnabled() and not child.isWindow()]
    layout = widget.layout() if len(shown) > 1 else None
    places = {child: place for place, child in enumerate(_laid_out(layout))} if layout else {}
    for child in sorted(shown, key=lambda child: (places.get(child, len(places)), child.y(), child.x())):
        yield from _stops(child)


def _laid_out(layout: QLayout) -> Iterator[QWidget]:
    for item in map(layout.itemAt, range(layout.count())):
        if item and (widget := item.widget()):
            yield widget
        elif item and (inner := item.layout()):
            yield from _laid_out(inner)
