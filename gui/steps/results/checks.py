"""A result's checks, which stand beside its figure."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLabel, QVBoxLayout, QWidget

from obverse.engine.results.result import Check
from obverse.gui.widgets.basic import clear_layout, label, link_button, status_icon


class ChecksView(QWidget):
    chart_requested = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(12, 10, 8, 10)
        self._column.setSpacing(12)

    def show_checks(self, checks: tuple[Check, ...]) -> None:
        clear_layout(self._column)
        self._column.addWidget(label("Checks", "heading"))
        for check in sorted(checks, key=lambda check: ("fail", "caution", "pass").index(check.status)):
            icon = QLabel(pixmap=status_icon(check.status).pixmap(16, 16))
            icon.setAccessibleName(check.status)
            grid = QGridLayout()
            grid.setVerticalSpacing(1)
            grid.setColumnStretch(1, 1)
            grid.addWidget(icon, 0, 0)
            grid.addWidget(label(check.title, "strong"), 0, 1)
            grid.addWidget(label(check.statement.text, "muted"), 1, 1, 1, 2)
            if check.chart:
                show = link_button("Show")
                show.setAccessibleName(f"Show the figure for {check.title}")
                show.clicked.connect(lambda _=False, name=check.chart: self.chart_requested.emit(name))
                grid.addWidget(show, 0, 2, Qt.AlignmentFlag.AlignRight)
            self._column.addLayout(grid)
        self._column.addStretch()
