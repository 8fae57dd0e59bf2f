"""The steps of an imaging study."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit, QPushButton, QStyle, QVBoxLayout, QWidget

from obverse.engine.analyses.imaging.inputs import roles
from obverse.engine.analyses.imaging.inputs.pairing import write_pairs
from obverse.engine.analyses.imaging.inputs.saved_model import write_model
from obverse.engine.base.errors import InputError
from obverse.engine.results.result import Result
from obverse.gui.analyses.imaging.regions import RegionsPage
from obverse.gui.session.background import Worker
from obverse.gui.session.document import Document
from obverse.gui.steps.data.files import name_files
from obverse.gui.steps.data.page import DataPage
from obverse.gui.steps.data.roles import ColumnField, Layout, LevelsField, RolesTab, columns
from obverse.gui.steps.data.source import SourcePanel
from obverse.gui.steps.settings_page import SettingsPage
from obverse.gui.steps.step import Readiness, Step
from obverse.gui.widgets.basic import Banner, label, link_button
from obverse.gui.widgets.form import ChecklistField, Field, FlagField, ListField, TextField, row_of
from obverse.gui.widgets.grid_field import NumbersField
from obverse.gui.widgets.table_view import TableView

REORIENT = [("To classify", None), ("Always", True), ("Never", False)]


def input_steps(document: Document) -> list[Step]:
    data = DataPage(document, [_images(document), _features(document)], {"model": _model})
    data.tabs.setCurrentIndex(int(document.get("features") is not None))
    FolderScan(document, data)

    def readiness() -> Readiness:
        sources = [document.get(section) is not None for section in ("images", "features")]
        if sum(sources) != 1:
            return (
                Readiness("fail", "Keep images or features, not both.")
                if any(sources)
                else Readiness("waiting", "Add images or features.")
            )
        return data.readiness()

    special: dict[str, Field] = {
        "extraction.spacing": NumbersField(document, "extraction.spacing", wide=True),
        "extraction.log_sigmas": NumbersField(document, "extraction.log_sigmas", wide=True),
        "extraction.features": NumbersField(document, "extraction.features", wide=True),
        "parameters.file": ParametersField(document),
        "extraction.reorient": ListField(document, "extraction.reorient", lambda: REORIENT, wide=True),
    }
    settings = SettingsPage(document, [*data.sections, "edits", ""], special)  # with no key, it is about the sources
    return [replace(data.step(), readiness=readiness), RegionsPage(document).step(), settings.step()]


def result_tabs(document: Document) -> list["ModelTab"]:
    return [ModelTab(document)]


def _panel(document: Document, section: str, required: tuple[str, ...], optional: tuple[str, ...]) -> SourcePanel:
    role_fields = [ColumnField(document, f"{section}.{role}") for role in (*required, *optional, "sequence", "label")]
    further: list[Field] = [ColumnField(document, f"{section}.{role}") for role in ("site", "group")]
    if section == "images":
        further.insert(1, FlagField(document, "images.site_from_dicom"))
    further.append(ChecklistField(document, f"{section}.covariates", lambda: columns(document, section)))
    positive = LevelsField(document, f"{section}.positive", f"{section}.label")
    negative = LevelsField(document, f"{section}.negative", f"{section}.label")
    describe = ChecklistField(document, f"{section}.describe", lambda: columns(document, section))
    fields = [*role_fields, positive, negative, *further, describe]
    negative.title.setText("Negative, if not all the rest")
    describe.add_note(describe.help())
    roles_of_fields = tuple(field.key.partition(".")[2] for field in fields[len(required) :])
    layouts = [Layout("One row for each patient and sequence", required, roles_of_fields)]
    guess = roles.guess_images if section == "images" else roles.guess_features
    return SourcePanel(document, RolesTab(document, section, layouts, fields, guess), ("credit",))


def _images(document: Document) -> SourcePanel:
    return _panel(document, "images", ("id", "image"), ("mask", "segment"))


def _features(document: Document) -> SourcePanel:
    return _panel(document, "features", ("id",), ())


def _model(document: Document) -> SourcePanel:
    return SourcePanel(document, RolesTab(document, "model", [Layout("A saved model", ())], [], lambda _: {}), ())


class ParametersField(TextField):
    def __init__(self, document: Document) -> None:
        super().__init__(document, "parameters.file", wide=True)
        choose = self.line.addAction(
            self.style().standardIcon(QStyle.StandardPixmap.SP_DirOpenIcon), QLineEdit.ActionPosition.TrailingPosition
        )
        choose.setToolTip("Choose a file")
        choose.triggered.connect(self._choose)

    def _choose(self) -> None:
        kinds = "Parameters (*.yaml *.yml *.json)"
        if path := QFileDialog.getOpenFileName(self, "PyRadiomics parameters", str(self.document.nearby), kinds)[0]:
            self.document.set(self.key, self.document.reference(Path(path)))


class FolderScan(Banner):
    """Makes the table of images from a folder, and says how that went."""

    def __init__(self, document: Document, page: DataPage) -> None:
        super().__init__()
        self._document, self._worker, button = document, Worker(self), link_button("Scan a folder of images…")
        page.heading.addWidget(button)
        page.column.insertWidget(1, self)
        beside = QPushButton("Make one from a folder…")
        page.panels["images"].drop_zone.add_button(beside)
        for own in (button, beside):
            own.clicked.connect(self._scan)
        document.changed.connect(self.clear)

    def _scan(self) -> None:
        folder = QFileDialog.getExistingDirectory(self, "Folder of images and masks", str(self._document.nearby))
        table = folder and QFileDialog.getSaveFileName(self, "Save the table", f"{folder}/images.csv", "CSV (*.csv)")[0]
        if table:
            self.show_message("Scanning…")
            self._worker.start(
                lambda task: write_pairs(Path(folder), Path(table), task),
                lambda _: self._use_table(Path(table)),
                lambda problem: self.show_message(problem.message, "fail"),
            )

    def _use_table(self, table: Path) -> None:
        name_files(self._document, "images.file", [table])
        self.show_message("Check the pairs below. To add labels, join your table of patients under Files.", "caution")


class ModelTab(QWidget):
    title = "Final model"

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self.table, self.message = document, TableView(), Banner()
        self._result: Result | None = None
        save, layout = QPushButton("Save the model…"), QVBoxLayout(self)
        words = (
            "Fitted to all patients. To apply it, save it and use Add model in the new patients' study. It holds each "
            "feature's lowest and highest value, so it is as restricted as the inputs."
        )
        for widget in (label(words, "muted"), self.table, self.message, row_of(save)):
            layout.addWidget(widget)
        save.clicked.connect(self._save)

    def show_result(self, result: Result) -> bool:
        self._result, fitted = result, any(table.name == "model" for table in result.tables)
        self.message.clear()
        if fitted:
            self.table.show_table(result.table("model"))
        return fitted

    def _save(self) -> None:
        path = QFileDialog.getSaveFileName(
            self, "Save the model", str(self._document.nearby / "model.csv"), "CSV (*.csv)"
        )[0]
        if path and self._result is not None:
            try:
                write_model(self._result["model"], Path(path))
                self.message.show_message(f"Saved {Path(path).name}.", "pass")
            except InputError as problem:
                self.message.show_message(problem.message, "fail")
