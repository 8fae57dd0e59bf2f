"""Exactly what would leave: the figures and tables after the disclosure step, and what it withheld."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QStackedWidget, QTabWidget, QVBoxLayout, QWidget

from obverse.engine.base.errors import InputError
from obverse.engine.disclosure.release import Release
from obverse.engine.export.settings import MM_PER_INCH, ExportSettings
from obverse.gui.session.background import Worker
from obverse.gui.steps.export.packages import Packages
from obverse.gui.widgets.basic import Banner, Choice, column_of, label, scrolling
from obverse.gui.widgets.table_view import TableView

PREVIEW_PIXELS = 1600


def _png(release: Release, name: str, settings: ExportSettings) -> bytes:
    from obverse.engine.export.drawings import Drawings

    return Drawings(release).file(name, settings, "png")


class Picture(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()

    def show_png(self, content: bytes) -> None:
        self.image = QImage.fromData(content)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        box = QRect(self.rect().topLeft(), self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio))
        box.moveCenter(self.rect().center())
        pixels = box.size() * self.devicePixelRatioF()
        with QPainter(self) as painter:
            painter.drawImage(box, self.image.scaled(pixels, mode=Qt.TransformationMode.SmoothTransformation))


class Preview(QTabWidget):
    def __init__(self) -> None:
        super().__init__()
        self._worker = Worker(self)
        self._shown: tuple[Release, ExportSettings] | None = None
        self.choice, self.picture, self.table, self.problem = Choice(), Picture(), TableView(), Banner()
        self.choice.setAccessibleName("Output to preview")
        self.withheld, self.packages = label(), Packages()
        self._views = QStackedWidget()
        self._views.addWidget(self.picture)
        self._views.addWidget(self.table)
        outputs = QWidget()
        layout = QVBoxLayout(outputs)
        for widget, stretch in ((self.choice, 0), (self.problem, 0), (self._views, 1)):
            layout.addWidget(widget, stretch)
        self.addTab(outputs, "What will leave")
        self.addTab(scrolling(column_of(self.withheld, margin=12)), "Withheld")
        self.addTab(self.packages, "Earlier packages")
        self.choice.activated.connect(self._show_chosen)

    def show_release(self, release: Release, settings: ExportSettings) -> None:
        self._shown, result = (release, settings), release.result
        entries = [(f"Figure: {chart.title}", (True, chart.name)) for chart in result.charts if settings.wants(chart)]
        entries += [(f"Table: {table.title}", (False, table.name)) for table in result.tables if not table.plot_only]
        values = [value for _, value in entries]
        self.choice.offer(entries, self.choice.value() if self.choice.value() in values else values[0])
        self.withheld.setText("\n\n".join([release.rule, *(release.withheld or ["Nothing is withheld."])]))
        self.setTabText(1, f"Withheld ({len(release.withheld)})" if release.withheld else "Withheld")
        self._show_chosen()

    def _show_chosen(self) -> None:
        assert self._shown is not None
        (release, settings), (is_figure, name) = self._shown, self.choice.value()
        self.problem.clear()
        self._views.setCurrentWidget(self.picture if is_figure else self.table)
        if not is_figure:
            self.table.show_table(release.result.table(name))
            return
        dpi = round(PREVIEW_PIXELS * MM_PER_INCH / max(settings.width_mm, settings.height_mm))
        coarse = settings.model_copy(update={"dpi": dpi})
        self._worker.start(lambda _: _png(release, name, coarse), self.picture.show_png, self._show_failure)

    def _show_failure(self, problem: InputError) -> None:
        self.problem.show_message(problem.message, "fail")
