"""The Regions step: look at each patient's region, and make or mend it."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QListWidget,
    QPushButton,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from obverse.engine.analyses.imaging.inputs.cases import Case
from obverse.engine.analyses.imaging.outputs.preview import Preview, preview
from obverse.engine.base.errors import InputError
from obverse.gui.analyses.imaging.screening import Screening
from obverse.gui.analyses.imaging.viewer import SliceViewer
from obverse.gui.session.background import Worker
from obverse.gui.session.document import Document
from obverse.gui.steps.data.files import data_folder
from obverse.gui.steps.step import Readiness, Step
from obverse.gui.widgets.basic import Banner, Choice, label, plain_tip, status_icon

TOOLS = {
    "look": ("Move and zoom", "Drag to move, and scroll to zoom."),
    "polygon": ("Polygon", "Click each corner, and double-click the last."),
    "brush": ("Brush", "Drag to paint."),
    "grow": ("Grow from a seed", "Click inside the tumour."),
}


class RegionsPage(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._worker = document, Worker(self)
        self._cases: tuple[Case, ...] = ()
        self._basis: object = None
        self._screening = Screening(self)
        self._screening.changed.connect(self._mark_failures)
        self._case: Case | None = None
        self.list, self.viewer, self.status, self._hint = QListWidget(), SliceViewer(), Banner(), label(role="muted")
        self.slice, self.window_width, self.level = (QSlider(Qt.Orientation.Horizontal) for _ in range(3))
        self.tool, self.plane, self.segment, self._number = Choice(), Choice(), Choice(), label()
        self.erase, self.overlay = QCheckBox("Erase"), QCheckBox("Show the region")
        self.radius = QDoubleSpinBox(minimum=0.5, maximum=50, value=3, decimals=1, suffix=" mm")
        self.tolerance = QDoubleSpinBox(minimum=1, maximum=100, value=10, decimals=0, suffix="% of window")
        self.undo, self.save = QPushButton("Undo"), QPushButton("Save the region")
        self.restore = QPushButton("Use the mask again")
        self.restore.clicked.connect(self._restore)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._range = 0.0, 1.0
        self._as_saved: tuple[str, str] | None = None
        """What to say of the region while nothing is changed."""
        self.overlay.setChecked(True)
        self.tool.offer([(title, tool) for tool, (title, _) in TOOLS.items()], "look")
        self.plane.offer(
            [(name.capitalize(), name) for name in ("acquired", "sagittal", "coronal", "axial")], "acquired"
        )
        self._lay_out()
        for slider, middle in ((self.window_width, 500), (self.level, 500)):
            slider.setRange(1, 1000)
            slider.setValue(middle)
        for signal in (
            self.window_width.valueChanged,
            self.level.valueChanged,
            self.tool.activated,
            self.erase.toggled,
            self.overlay.toggled,
            self.radius.valueChanged,
            self.tolerance.valueChanged,
        ):
            signal.connect(self._adjust)
        self.slice.valueChanged.connect(self._show_slice)
        self.plane.activated.connect(self._show_plane)
        self.segment.activated.connect(lambda: document.set("extraction.segment", self.segment.value()))
        self.list.currentRowChanged.connect(self._choose)
        self.viewer.edited.connect(self._show_buttons)
        self.undo.clicked.connect(self.viewer.undo)
        self.save.clicked.connect(self.save_region)
        document.checked.connect(self._list_cases)
        document.pending_savers.append(self.save_region)
        self._adjust()
        self._show_buttons()

    def step(self) -> Step:
        return Step("Regions", self, self._readiness, ("edits",), undo=self._undo)

    def _undo(self, back: bool) -> None:
        """Drawing has no redo."""
        if back:
            self.viewer.undo()

    def _readiness(self) -> Readiness:
        if (problem := self._document.problem) is not None and problem.field.startswith("edits"):
            return Readiness("fail", problem.message)
        if self._document.get("features") is not None:
            return Readiness("pass", "Not needed for features")
        if self._document.prepared is None:
            return Readiness("waiting", "Needs the data")
        if lacking := sum(case.mask is None and not case.edited for case in self._document.prepared.cases):
            return Readiness("caution", f"{lacking:,} still to draw")
        if not self._screening.problems:
            return Readiness("caution", "Reading the images…")
        if failed := [problem for problem in self._screening.problems.values() if problem]:
            if len(failed) == len(set(self._document.prepared.cases)):
                return Readiness("fail", f"No image can be used. {failed[0]}")
            return Readiness("caution", f"{len(failed):,} or more cannot be used")
        return Readiness("pass", "Ready")

    def _mark_failures(self) -> None:
        for row, case in enumerate(self._cases):
            problem, item = self._screening.problems.get(case), self.list.item(row)
            item.setIcon(status_icon("fail") if problem else QIcon())
            item.setToolTip(plain_tip(problem or ""))
        self._document.assessed.emit()

    def showEvent(self, event: object) -> None:
        self._list_cases()

    def _list_cases(self) -> None:
        prepared = self._document.prepared
        if prepared is not None:
            self._screening.follow(prepared, everyone=self.isVisible())
        if not self.isVisible() or prepared is None or self.viewer.history:
            return
        self._cases, row = prepared.cases, max(self.list.currentRow(), 0)
        with QSignalBlocker(self.list):
            self.list.clear()
            self.list.addItems([f"{case.name} (edited)" if case.edited else case.name for case in self._cases])
            self.list.setCurrentRow(min(row, len(self._cases) - 1))
        self._mark_failures()
        if not self._cases:
            self.status.show_message("A table of features has no regions.")
        self._choose()

    def _choose(self) -> None:
        prepared = self._document.prepared
        if prepared is None or self.list.currentRow() < 0:
            return
        case, settings = self._cases[self.list.currentRow()], prepared.settings.extraction
        if not self.save_region():
            with QSignalBlocker(self.list):
                self.list.setCurrentRow(self._cases.index(self._case) if self._case in self._cases else -1)
        elif (basis := (case, case.edited, settings, prepared.linked)) != self._basis:
            self._basis = basis
            self.status.show_message("Reading…")
            self.viewer.setEnabled(False)
            self._worker.start(lambda _: preview(case, settings), lambda own: self._show(case, own), self._show_failure)

    def _show_failure(self, problem: InputError) -> None:
        self.viewer.show_case(None, self.viewer.region)
        self.status.show_message(problem.message, "fail")

    def _show(self, case: Case, own: Preview) -> None:
        same = self._case is not None and self._case.image == case.image and self.viewer.image is not None
        self._case, self._range, self._as_saved = case, own.window, (own.words, own.kind)
        self.viewer.show_case(own.image, own.region, own.measured)
        self._screening.record(case, own.words if own.kind == "fail" else "")
        self.viewer.setEnabled(True)
        chosen = self._document.get("extraction.segment")
        names = dict.fromkeys([*own.segments, *([] if chosen is None else [str(chosen)])])
        self.segment.offer([("Each mask's only one", None), *((name, name) for name in names)], chosen and str(chosen))
        self._form.setRowVisible(self.segment, bool(names))
        if same:
            self._show_slice()
        else:
            self._show_plane()
        self._adjust()
        self._show_buttons()

    def _show_plane(self) -> None:
        if (image := self.viewer.image) is not None:
            axis = image.across(self.plane.value())
            shown = self.viewer.region if self.viewer.measured is None else self.viewer.measured
            areas = np.moveaxis(shown, axis, 0).sum(axis=(1, 2))
            with QSignalBlocker(self.slice):
                self.slice.setRange(0, len(areas) - 1)
                self.slice.setValue(int(areas.argmax()) if areas.any() else len(areas) // 2)
            self.viewer.show_slice(axis, self.slice.value(), fit=True)
            self._show_slice()

    def _show_slice(self) -> None:
        self.viewer.show_slice(self.viewer.axis, self.slice.value())
        self._number.setText(f"Slice {self.slice.value() + 1} of {self.slice.maximum() + 1}")

    def _adjust(self) -> None:
        viewer, (low, high) = self.viewer, self._range
        middle, width = low + (high - low) * self.level.value() / 1000, (high - low) * self.window_width.value() / 500
        viewer.pixels.setLevels((middle - width / 2, middle + width / 2))
        viewer.tool, viewer.erasing, viewer.overlaid = (
            self.tool.value(),
            self.erase.isChecked(),
            self.overlay.isChecked(),
        )
        viewer.radius_mm, viewer.tolerance = self.radius.value(), width * self.tolerance.value() / 100
        self._hint.setText(TOOLS[viewer.tool][1])
        self._form.setRowVisible(self.radius, viewer.tool == "brush")
        self._form.setRowVisible(self.tolerance, viewer.tool == "grow")
        if viewer.image is not None:
            viewer.draw_region()

    def _show_buttons(self) -> None:
        self.save.setEnabled(bool(self.viewer.history))
        self.restore.setVisible(bool(self._case and self._case.mask and self._case.edited))
        if self.viewer.history:
            self.status.show_message("Changed, for this image alone. Save the region to count its voxels again.")
        elif self._as_saved:
            self.status.show_message(*self._as_saved)

    def _restore(self) -> None:
        try:
            if self._case is not None:
                self._case.set_drawings_aside()
        except InputError as problem:
            self.status.show_message(problem.message, "fail")
            return
        self.viewer.history = []
        self._document.set("edits.saved", self._document.get("edits.saved", 0) + 1)

    def save_region(self) -> bool:
        """Whether nothing drawn is left unsaved. It is also called before another patient, a run or closing."""
        document, viewer = self._document, self.viewer
        if not viewer.history or self._case is None or viewer.image is None:
            return True
        stated = document.get("edits.file")
        folder = (
            document.folder / stated
            if stated
            else Path(QFileDialog.getExistingDirectory(self, "Folder for edited regions", str(data_folder(document))))
        )
        try:
            if folder == Path():
                raise InputError("The region is not saved. Choose a folder for it, or undo the changes.")
            self._case.save_region(viewer.image, viewer.region, folder)
        except InputError as problem:
            self.status.show_message(problem.message, "fail")
            return False
        viewer.history, self._as_saved = [], None
        self._show_buttons()
        document.update(
            {"edits.file": stated or document.reference(folder), "edits.saved": document.get("edits.saved", 0) + 1}
        )
        return True

    def _lay_out(self) -> None:
        tools, middle, body = QWidget(), QVBoxLayout(), QHBoxLayout()
        self._form = QFormLayout(tools)
        self._form.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapAllRows)
        self._form.setContentsMargins(6, 0, 0, 0)
        named = {
            "Segment, for everyone": self.segment,
            "Plane": self.plane,
            "Window": self.window_width,
            "Level": self.level,
            "Tool": self.tool,
            "Radius": self.radius,
            "Tolerance": self.tolerance,
        }
        for name, widget in named.items():
            widget.setAccessibleName(name)
            self._form.addRow(name, widget)
        for other in (self._hint, self.erase, self.overlay, self.undo, self.save, self.restore):
            self._form.addRow(other)
        self._form.setRowVisible(self.segment, False)
        self.list.setAccessibleName("Patients")
        self.slice.setAccessibleName("Slice number")
        middle.addWidget(self.viewer, 1)
        middle.addWidget(self.slice)
        middle.addWidget(self._number)
        for side in (self.list, tools):
            side.setFixedWidth(self.fontMetrics().averageCharWidth() * 28)
        body.addWidget(self.list)
        body.addLayout(middle, 1)
        body.addWidget(tools)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(24, 18, 24, 14)
        layout.addWidget(label("Regions", "title"))
        layout.addWidget(self.status)
        layout.addLayout(body, 1)
