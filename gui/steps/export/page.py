"""The Export step: choose formats and sizes, see what would leave, and write it."""

import functools
from pathlib import Path

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QGuiApplication, QImage, QShowEvent
from PySide6.QtWidgets import QCheckBox, QFileDialog, QHBoxLayout, QPushButton, QStackedLayout, QVBoxLayout, QWidget

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.base.task import Progress, Task
from obverse.engine.base.wording import counted, listed
from obverse.engine.disclosure.profiles import policy
from obverse.engine.disclosure.record import Package
from obverse.engine.disclosure.release import Release, record_of, release
from obverse.engine.export.folder import Exported, copy_figure, require_released, write_release
from obverse.engine.export.settings import ExportSettings
from obverse.engine.results import figure_settings, presentation
from obverse.engine.results.result import Offer, Result
from obverse.gui.session.background import Worker
from obverse.gui.session.document import SETTLE_MS, Document
from obverse.gui.session.sources import as_dict
from obverse.gui.steps.export.preview import Preview
from obverse.gui.widgets.basic import (
    Banner,
    Card,
    column_of,
    label,
    link_button,
    placeholder,
    primary_button,
    scrolling,
)
from obverse.gui.widgets.form import FlagField, ListField, NumberField, SeveralField, choices, describe
from obverse.gui.widgets.problems import StrayProblem, place_problem


@functools.cache
def _profiles() -> list[tuple[str, str | None]]:
    """The site's default first."""
    try:
        site = policy()
        usual = site.choose(None)
    except InputError:  # the page shows it
        return []
    others = [(own.title, name) for name, own in site.profiles.items() if not site.required]
    return [(f"Default: {usual.title}", None), *others]


def _what_is_lost(released: Release, result: Result) -> str:
    """In a sentence or two. The Withheld tab has the rest."""
    outputs = [released.outputs[table.name] for table in released.result.tables if not table.plot_only]
    gaps, figures = sum(one.withheld for one in outputs), len(result.charts) - len(released.result.charts)
    parts = [
        f"{counted(gaps, 'table')} will have values withheld" if gaps else "",
        f"{counted(figures, 'figure')} will be left out" if figures else "",
        "some estimates will be blurred" if any(one.blurred for one in outputs) else "",
    ]
    return f"To protect small counts, {listed(filter(None, parts))}." if any(parts) else ""


class ExportPage(QWidget):
    change_requested = Signal(object)
    """The dotted study keys to set before running again."""
    reported = Signal(str, str)
    """What became of an export, and its kind."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._result: Result | None = None
        self._release: tuple[object, Release] | None = None
        """With what it was made from."""
        self.problem: InputError | None = None
        self._previewer, self._writer = Worker(self), Worker(self)
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self.preview, self.stray, self.status, self.outdated = Preview(), StrayProblem(document), Banner(), Banner()
        self.draws, self.records = QCheckBox("Posterior draws"), QCheckBox("Tables about single people")
        self.button, self.cancel = primary_button("Export to a folder…"), link_button("Cancel")
        self.lost, self.merge, self.stop = Banner(), QPushButton(), link_button("Cancel")
        self._charts = SeveralField(document, "export.charts", self._chart_titles, columns=1)
        self._lay_out()
        self._settle.timeout.connect(self._refresh)
        document.changed.connect(self._edited)
        self.records.clicked.connect(self._refresh)
        self.button.clicked.connect(lambda: self._export())
        self.cancel.clicked.connect(self._cancel)
        self.stop.clicked.connect(self._stop_preparing)
        self.merge.clicked.connect(self._merge)
        self.preview.packages.marked.connect(self._refresh)
        self.preview.packages.failed.connect(self._show_failure)
        self._writer.progressed.connect(self._show_progress)
        self._previewer.progressed.connect(self._show_preparing)
        self._settings()

    def show_result(self, result: Result) -> None:
        self._result, self._release = presentation.restyled(result, self._document.values), None
        self._states.setCurrentIndex(1)
        self.draws.setVisible(bool(result.draws))
        self.records.setVisible(any(table.about_people for table in result.tables))
        self._charts.refresh()
        if not self._writer.busy:
            self.status.clear()
        self._refresh()

    def set_outdated(self, outdated: bool) -> None:
        if outdated:
            self.outdated.show_message("These results are from before the latest change to the study.", "caution")
        else:
            self.outdated.clear()

    def shut(self) -> None:
        self._previewer.cancel()
        self._writer.cancel()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _chart_titles(self) -> dict[str, str]:
        return {} if self._result is None else {chart.name: chart.title for chart in self._result.charts}

    def _edited(self, key: str) -> None:
        if (section := key.partition(".")[0]) in figure_settings.KEYS and self._result is not None:
            self._result, self._release = presentation.restyled(self._result, self._document.values), None
        if section in ("export", *figure_settings.KEYS):
            self._settings()
            self._settle.start()

    def _settings(self) -> ExportSettings | None:
        try:
            settings, self.problem = validate(ExportSettings, as_dict(self._document.get("export")), "export"), None
            policy().choose(settings.disclosure)
        except InputError as problem:
            settings, self.problem = None, problem
        self.stray.show_problem(None if place_problem(self, self.problem) else self.problem)
        self.button.setEnabled(settings is not None and not self._writer.busy)
        return settings

    def _packages(self) -> list[Package]:
        record = None if self._result is None else record_of(self._result)
        try:
            return record.packages() if record else []
        except InputError:  # the release says so
            return []

    def _release_basis(self, settings: ExportSettings) -> object:
        """All that a release depends on. The site's rules, and the record, may change while the window is open."""
        rules = settings.disclosure, policy().choose(settings.disclosure)
        return id(self._result), self.records.isChecked(), rules, self._packages()

    def _previewed(self, settings: ExportSettings) -> Release | None:
        return self._release[1] if self._release and self._release[0] == self._release_basis(settings) else None

    def _refresh(self) -> None:
        result, records = self._result, self.records.isChecked()
        if result is None or not self.isVisible() or (settings := self._settings()) is None:
            return
        self.preview.packages.show_packages(self._packages())
        if previewed := self._previewed(settings):
            self.preview.show_release(previewed, settings)
            self._show_lost(_what_is_lost(previewed, result), previewed.merge)
            return
        basis = self._release_basis(settings)

        def keep(released: Release) -> None:
            self._release = basis, released
            self._refresh()

        self._previewer.start(
            lambda task: release(result, records, task, settings.disclosure), keep, self._show_failure
        )

    def _show_lost(self, text: str, merge: Offer | None = None) -> None:
        if text:
            self.lost.show_message(text, "info")
        else:
            self.lost.clear()
        self.merge.setText(merge.title.replace("&", "&&") if merge else "")
        self.merge.setVisible(merge is not None)
        self.stop.setVisible(self._previewer.busy)

    def _show_preparing(self, progress: Progress) -> None:
        if self._previewer.busy:
            self._show_lost(f"{progress.stage}{f' {progress.fraction:.0%}' if progress.fraction else ''}")

    def _stop_preparing(self) -> None:
        self._previewer.cancel()
        self._show_lost("The preview was cancelled. An export works out the same.")

    def _merge(self) -> None:
        if self._release and (merge := self._release[1].merge):
            self._show_lost("")
            self.change_requested.emit(merge.changes)

    def _show_progress(self, progress: Progress) -> None:
        self.status.show_message(f"{progress.stage} {progress.detail}")

    def save_figure(self, name: str) -> None:
        """As a package of its own, with the values behind it for the checker."""
        self._export(name)

    def copy_figure(self, name: str) -> None:
        if (settings := self._settings()) is None or (result := self._result) is None:
            self._show_status(self.problem.message if self.problem else "Run the study first.", "fail")
            return
        previewed = self._previewed(settings)

        def copied(image: bytes) -> None:
            QGuiApplication.clipboard().setImage(QImage.fromData(image))
            self._show_status("Copied the figure, as it may leave.", "pass")

        self._writer.start(
            lambda task: copy_figure(
                result, previewed or release(result, False, task, settings.disclosure), name, settings
            ),
            copied,
            self._show_failure,
        )

    def _export(self, figure: str = "") -> None:
        chosen = QFileDialog.getExistingDirectory(self, "Export to this folder", str(self._document.nearby))
        result, settings = self._result, self._settings()
        if result is None or settings is None or not chosen:
            return
        folder, draws, records = Path(chosen), self.draws.isChecked() and not figure, self.records.isChecked()
        previewed = self._previewed(settings)
        if figure:  # in a folder of its own, or it would replace an earlier package there
            alone = {"charts": (figure,), "figures": settings.figures or ("png",), "tables": (), "report": ()}
            folder, settings = folder / f"figure-{figure}", settings.model_copy(update=alone)

        def write(task: Task) -> Exported:
            released = previewed or release(result, records, task, settings.disclosure)
            if figure:
                require_released(released, figure)
            return write_release(result, released, folder, settings, draws, task)

        self._writer.start(write, self._written, self._show_failure)
        self._show_status("Exporting", "info")

    def _written(self, exported: Exported) -> None:
        text = f"Wrote {counted(len(exported.files), 'file')} to {exported.files[0].parent}."
        if exported.set_aside:
            text += f" Files that were in the way are kept as {listed(path.name for path in exported.set_aside)}."
        self._show_status(f"{text} {exported.warning}".strip(), "caution" if exported.warning else "pass")
        self._refresh()

    def _cancel(self) -> None:
        self._writer.cancel()
        self._show_status("Cancelled. The folder is as it was.", "info")

    def _show_failure(self, problem: InputError) -> None:
        self._show_lost("")
        self._show_status(problem.message, "fail")

    def _show_status(self, text: str, kind: str) -> None:
        self.status.show_message(text, kind)
        self.reported.emit(text, kind)
        self.cancel.setVisible(self._writer.busy)
        self._settings()

    def _lay_out(self) -> None:
        document = self._document

        def formats(key: str) -> SeveralField:
            titles = {value: title for value, (title, _) in choices(describe(document, key)).items()}
            return SeveralField(document, key, lambda: titles, columns=4)

        sizes = [NumberField(document, f"export.{key}") for key in ("width_mm", "height_mm", "dpi")]
        log_axis = FlagField(document, "export.log_axis")
        fields = [
            ListField(document, "export.disclosure", _profiles, above=True),
            FlagField(document, "export.main_only"),
            formats("export.figures"),
            *sizes,
            log_axis,
            formats("export.tables"),
            formats("export.report"),
            self.draws,
            self.records,
        ]
        form, shown = Card(), Card()
        form.setFixedWidth(max(360, 52 * self.fontMetrics().averageCharWidth()))
        left = QVBoxLayout(form)
        left.addWidget(scrolling(column_of(*fields, self._charts, spacing=9, margin=6)), 1)
        self.button.setMinimumHeight(36)
        left.addWidget(self.button)
        QVBoxLayout(shown).addWidget(self.preview)
        body = QHBoxLayout()
        body.setSpacing(12)
        body.addWidget(form)
        body.addWidget(shown, 1)
        self.status.row.addWidget(self.cancel)
        self.lost.row.addWidget(self.merge)
        self.lost.row.addWidget(self.stop)
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.setContentsMargins(24, 18, 24, 14)
        for widget in (label("Export", "title"), self.outdated, self.stray, self.status, self.lost):
            layout.addWidget(widget)
        layout.addLayout(body, 1)
        self._states = QStackedLayout(self)
        self._states.addWidget(placeholder("Nothing to export yet", "Run the study first."))
        self._states.addWidget(page)
