"""A published curve: its points, its numbers at risk, and the patients that they give back."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QInputDialog, QPushButton, QVBoxLayout, QWidget

from obverse.engine.analyses.surveillance.cohort_settings import Curve
from obverse.engine.analyses.surveillance.inputs.patients import ReconstructedCurve, rebuild
from obverse.engine.analyses.surveillance.inputs.roles import curve_arms
from obverse.engine.analyses.surveillance.outputs.outcomes import reconstruction_part
from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.base.wording import counted
from obverse.engine.results.result import Result
from obverse.engine.tables.load import read_table
from obverse.gui.analyses.surveillance.digitiser import Digitiser
from obverse.gui.session.background import Worker
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict
from obverse.gui.steps.data.files import TABLE_FILES, data_folder
from obverse.gui.widgets.basic import Banner, column_of, label, link_button
from obverse.gui.widgets.form import NumberField, TextField, choice_field, describe, row_of
from obverse.gui.widgets.grid_field import NumbersField
from obverse.gui.widgets.plot import ChartView

IMAGES = "Images (*.png *.jpg *.jpeg *.bmp *.gif)"


class CurveTab(QWidget):
    def __init__(self, document: Document, key: str) -> None:
        super().__init__()
        self._document, self.key, self._worker = document, key, Worker(self)
        self._source: Path | None = None
        info = describe(document, key)
        self._title = (info and info.title) or ""
        self.status, self.chart = Banner(), ChartView()
        load, trace, self._remove = QPushButton("Load points…"), QPushButton("Open an image…"), link_button("Remove")
        unit = choice_field(document, f"{key}.unit")
        times = NumbersField(document, f"{key}.at_risk_times")
        at_risk = NumbersField(document, f"{key}.at_risk")
        self._fields = column_of(
            unit,
            times,
            at_risk,
            NumberField(document, f"{key}.events"),
            TextField(document, f"{key}.credit"),
            spacing=8,
        )
        times.add_note("The times under the figure, such as 0, 12, 24, 36.")
        at_risk.add_note("One for each time, such as 213, 122, 80, 51.")
        about = label(f"{info and info.description} Load its digitised points, or click along an image of it.", "muted")
        side = column_of(about, row_of(load, trace, self._remove), self._fields, self.status)
        side.setFixedWidth(max(380, 55 * self.fontMetrics().averageCharWidth()))
        beside = QHBoxLayout()
        beside.addWidget(side)
        beside.addWidget(self.chart, 1)
        beside.addStretch()
        QVBoxLayout(self).addLayout(beside)
        load.clicked.connect(self._load)
        trace.clicked.connect(self._trace)
        self._remove.clicked.connect(lambda: document.set(key, None))
        document.checked.connect(self._rebuild)
        self._rebuild()

    def _choose(self, caption: str, kinds: str) -> Path | None:
        name = QFileDialog.getOpenFileName(self, caption, str(self._source or data_folder(self._document)), kinds)[0]
        self._source = Path(name) if name else self._source
        return Path(name) if name else None

    def _load(self) -> None:
        if (path := self._choose("Load digitised points", TABLE_FILES)) is not None:
            self._worker.start(lambda _: curve_arms(read_table(path)), self._choose_arm, self._show_failure)

    def _choose_arm(self, arms: dict[str, list[list[float]]]) -> None:
        arm, chosen = next(iter(arms)), True
        if len(arms) > 1:
            arm, chosen = QInputDialog.getItem(
                self, "Load digitised points", "Which curve?", list(arms), editable=False
            )
        if chosen:
            self._store(arms[arm], arm if len(arms) > 1 else "")

    def _trace(self) -> None:
        if (path := self._choose("Open an image of the figure", IMAGES)) is None:
            return
        try:
            dialog = Digitiser(self, path)
        except InputError as problem:
            self._show_failure(problem)
            return
        dialog.accepted.connect(lambda: self._store(dialog.points()))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _store(self, points: list[list[float]], arm: str = "") -> None:
        credit = ", ".join(filter(None, [self._source.name if self._source else "", arm]))
        self._document.update({f"{self.key}.points": points, f"{self.key}.table": None, f"{self.key}.credit": credit})

    def _rebuild(self) -> None:
        """On its own, so that it can be checked while the rest of the study is unfinished."""
        values, folder, key = as_dict(self._document.get(self.key)), self._document.folder, self.key
        for widget in (self._fields, self._remove):
            widget.setVisible(bool(values))
        self.chart.setVisible(bool(values) and self.chart.isVisible())
        if not values:
            self.status.clear()
        elif "at_risk" not in values:
            self.status.show_message("Now give the numbers at risk, from under the figure.", "caution")
        else:
            self._worker.start(
                lambda task: rebuild(validate(Curve, values, key), folder, key, task), self._show, self._show_failure
            )

    def _show(self, rebuilt: ReconstructedCurve) -> None:
        patients, part = rebuilt.patients, reconstruction_part({self._title: rebuilt})
        found = f"{counted(len(patients.time), 'patient')} with {counted(int(patients.died.sum()), 'event')}."
        self.status.show_message(" ".join([found, *rebuilt.repairs]), "pass")
        self.chart.show()
        self.chart.show_chart(part.charts[0], Result.of_tables(part.tables))

    def _show_failure(self, problem: InputError) -> None:
        self.status.show_message(problem.message, "fail")
        self.chart.hide()
