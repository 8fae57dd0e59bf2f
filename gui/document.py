"""The open study: its keys as the user has them so far, and what the engine makes of them."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from PySide6.QtCore import QObject, QTimer, Signal

from obverse.engine.analyses import Analysis, find_analysis
from obverse.engine.errors import InputError
from obverse.engine.settings import STUDY_FORMAT
from obverse.engine.study import Study, build_study, read_values, set_value, work_folder
from obverse.engine.task import Task
from obverse.engine.work import WorkFolder
from obverse.gui.background import Worker
from obverse.gui.sources import Reading, read_sources

if TYPE_CHECKING:
    from obverse.engine.tables.dataset import Dataset

SETTLE_MS = 120


class Document(QObject):
    changed = Signal(str)
    """A dotted key was edited."""
    datasets_changed = Signal()
    checked = Signal()
    """`prepared` and `problem` describe the present values."""
    saved = Signal()

    def __init__(self, values: Mapping[str, Any], folder: Path, path: Path | None = None) -> None:
        super().__init__()
        self.analysis = find_analysis(values.get("analysis"))
        self.values: dict[str, Any] = copy.deepcopy(dict(values))
        self.folder = folder.resolve()
        self.path = path
        self.work = WorkFolder(work_folder(path) if path else None)
        self.datasets: dict[str, Dataset] = {}
        self.unreadable: dict[str, InputError] = {}
        """Why a section that names a file has no dataset."""
        self.prepared: Any = None
        self.problem: InputError | None = None
        self._saved = copy.deepcopy(self.values)
        self._readings: dict[str, Reading] = {}
        self._worker = Worker(self)
        self._settle = QTimer(self, singleShot=True)
        self._settle.timeout.connect(self._read)
        self._settle.start(0)

    @classmethod
    def new(cls, analysis: Analysis) -> Self:
        return cls({"format": STUDY_FORMAT, "analysis": analysis.name}, Path.home())

    @classmethod
    def open(cls, path: Path) -> Self:
        path = path.resolve()
        return cls(read_values(path), path.parent, path)

    @property
    def modified(self) -> bool:
        return self.values != self._saved

    @property
    def checking(self) -> bool:
        """Whether `datasets`, `prepared` and `problem` are still catching up with an edit."""
        return self._settle.isActive() or self._worker.busy

    def get(self, key: str, default: Any = None) -> Any:
        """A copy of what the study states, or else `default`."""
        value: Any = self.values
        for name in key.split("."):
            if not isinstance(value, Mapping) or name not in value:
                return default
            value = value[name]
        return copy.deepcopy(value)

    def set(self, key: str, value: Any) -> None:
        """None removes the key, which restores its default."""
        self.update({key: value})

    def update(self, changes: Mapping[str, Any]) -> None:
        """Set several keys before anyone hears of the first."""
        changes = {key: _plain(value) for key, value in changes.items() if _plain(value) != self.get(key)}
        for key, value in changes.items():
            set_value(self.values, key, value)
            while "." in key and self.get(key := key.rpartition(".")[0]) == {}:
                set_value(self.values, key, None)
        if any(map(affects_results, changes)):
            self.recheck()
        for key in changes:
            self.changed.emit(key)

    def study(self) -> Study:
        return build_study(self.values, self.folder)

    def recheck(self) -> None:
        self._worker.cancel()
        self._settle.start(SETTLE_MS)

    def close(self) -> None:
        self._settle.stop()
        self._worker.cancel()

    def _read(self) -> None:
        analysis, values, folder, earlier = self.analysis, copy.deepcopy(self.values), self.folder, self._readings
        self._worker.start(
            lambda task: read_sources(analysis, values, folder, earlier, task), self._prepare, self._refuse
        )

    def _prepare(self, readings: dict[str, Reading]) -> None:
        analysis, values, folder = self.analysis, copy.deepcopy(self.values), self.folder

        def prepare(task: Task) -> Any:
            return analysis.steps.prepare(build_study(values, folder), task)

        self._worker.start(prepare, self._accept, self._refuse)
        if readings != self._readings:
            self._readings = readings
            self.datasets = {key: read.dataset for key, read in readings.items() if read.dataset is not None}
            self.unreadable = {key: read.problem for key, read in readings.items() if read.problem is not None}
            self.datasets_changed.emit()

    def _accept(self, prepared: Any) -> None:
        self.prepared, self.problem = prepared, None
        self.checked.emit()

    def _refuse(self, problem: InputError) -> None:
        self.prepared, self.problem = None, problem
        self.checked.emit()


def affects_results(key: str) -> bool:
    return key.partition(".")[0] != "export"


def _plain(value: Any) -> Any:
    """As a study file would give it back."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
