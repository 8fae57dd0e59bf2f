"""The earlier packages that a new one is protected against."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from obverse.engine.base.errors import InputError
from obverse.engine.disclosure.record import Package
from obverse.gui.widgets.basic import label

HEADINGS = ("Left the enclave", "Written", "Study", "Rule", "Folder")
ABOUT = (
    "Two packages can be subtracted from each other, so a new one withholds whatever these would give away. Untick one "
    "only if none of its files, or numbers, ever left."
)
NONE = "No package has been made from these restricted inputs."


class Packages(QWidget):
    marked = Signal()
    failed = Signal(InputError)

    def __init__(self) -> None:
        super().__init__()
        self._packages: list[Package] = []
        self._about, self.table = label(NONE), QTableWidget(0, len(HEADINGS))
        self.table.setAccessibleName("Earlier packages")
        self.table.setHorizontalHeaderLabels(HEADINGS)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setTabKeyNavigation(False)
        self.table.setWordWrap(False)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.verticalHeader().hide()
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        for stretching in (2, 4):
            self.table.horizontalHeader().setSectionResizeMode(stretching, QHeaderView.ResizeMode.Stretch)
        layout = QVBoxLayout(self)
        layout.addWidget(self._about)
        layout.addWidget(self.table, 1)
        self.table.itemChanged.connect(self._ticked)

    def show_packages(self, packages: list[Package]) -> None:
        """The latest comes first."""
        if packages[::-1] == self._packages:
            return
        self._packages = packages[::-1]
        self._about.setText(ABOUT if packages else NONE)
        self.table.blockSignals(True)
        self.table.setRowCount(len(packages))
        for row, package in enumerate(self._packages):
            items = [
                QTableWidgetItem(text) for text in ("", package.day, package.title, package.profile, package.folder)
            ]
            items[0].setCheckState(Qt.CheckState.Checked if package.left else Qt.CheckState.Unchecked)
            for column, item in enumerate(items):
                self.table.setItem(row, column, item)
        self.table.blockSignals(False)

    def _ticked(self, item: QTableWidgetItem) -> None:
        try:
            self._packages[item.row()] = self._packages[item.row()].marked(item.checkState() == Qt.CheckState.Checked)
        except InputError as problem:
            self._packages = []  # so that the tick is put back
            self.failed.emit(problem)
        self.marked.emit()
