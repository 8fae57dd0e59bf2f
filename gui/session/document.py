"""The open study: its keys as the user has them so far, and what the engine makes of them."""

import copy
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from PySide6.QtCore import QObject, QTimer, Signal

from obverse.engine.analyses.catalogue import find_analysis
from obverse.engine.analyses.examples import copy_example, example_study
from obverse.engine.analyses.studies import build_study
from obverse.engine.base.arrays import Arrays
from obverse.engine.base.errors import InputError
from obverse.engine.base.files import keep_previous, replacing, writing
from obverse.engine.base.settings import STUDY_FORMAT
from obverse.engine.base.task import Task
from obverse.engine.study.analysis import Analysis
from obverse.engine.study.study import Study, read_values, relative_path, set_value, work_folder, write_values
from obverse.engine.study.work import WorkFolder
from obverse.gui.session.background import Worker
from obverse.gui.session.history import History
from obverse.gui.session.lock_and_recovery import Custody
from obverse.gui.session.sources import SourceTables, as_list, file_states, read_sources, source_sections, value_at

if TYPE_CHECKING:
    from obverse.engine.tables.dataset import Dataset

SETTLE_MS, RECOVERY_MS = 120, 500
UNCONFIRMED = "unconfirmed"


class FitStore(WorkFolder):
    """Where the folder cannot be written, a fit stays in memory and the run goes on."""

    unstored = False

    def save(self, name: str, arrays: Arrays) -> None:
        try:
            super().save(name, arrays)
            self.unstored = False
        except InputError:
            self.unstored = True


class Document(QObject):
    changed = Signal(str)
    """A dotted key was edited."""
    datasets_changed = Signal()
    checked = Signal()
    """`prepared` and `problem` describe the present values."""
    guesses_changed = Signal()
    saved = Signal()

    def __init__(self, values: Mapping[str, Any], folder: Path, path: Path | None = None) -> None:
        super().__init__()
        self.analysis = find_analysis(values.get("analysis"))
        self.values: dict[str, Any] = copy.deepcopy(dict(values))
        self.folder = folder.resolve()
        self.path = path
        self.work = FitStore(work_folder(path) if path else None)
        self.datasets: dict[str, Dataset] = {}
        self.prepared: Any = None
        self.problem: InputError | None = None
        self.guessed = frozenset(map(str, as_list(self.values.pop(UNCONFIRMED, None))))
        """Keys that Obverse filled in, and the user has not touched since."""
        self.keepers: list[Callable[[], bool]] = []
        """Each stores work that a page holds outside the study's keys, and says whether it could."""
        self.history, self._custody = History(), cast(Custody | None, None)
        self._unsaved = QTimer(self, singleShot=True, interval=RECOVERY_MS)
        self._unsaved.timeout.connect(self._keep_unsaved)
        self._origin = path
        self._saved = self._to_save()
        self._files = self.file_states()
        self.sources: dict[str, SourceTables] = {}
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
        document = cls(read_values(path), path.parent, path)
        if document.is_example:
            document.path = document.work.path = None
        return document

    @property
    def is_example(self) -> bool:
        """Whether this is the installed example, which is never written to."""
        return self._origin == example_study(self.analysis).resolve()

    @property
    def name(self) -> str:
        if self.path is not None:
            return self.path.stem
        return f"{self.analysis.title} example" if self.is_example else "Untitled study"

    @property
    def nearby(self) -> Path:
        """Where file dialogs start."""
        return Path.home() if self.path is None else self.path.parent

    @property
    def modified(self) -> bool:
        return self._to_save() != self._saved

    def _to_save(self) -> dict[str, Any]:
        """Guessed roles stay marked. Guessed strata would follow the tables, so saving settles them."""
        roles = sorted(key for key in self.guessed if "." in key)
        return copy.deepcopy(self.values) | ({UNCONFIRMED: roles} if roles else {})

    @property
    def checking(self) -> bool:
        """Whether `datasets`, `prepared` and `problem` are still catching up with an edit."""
        return self._settle.isActive() or self._worker.busy

    def get(self, key: str, default: Any = None) -> Any:
        """A copy of what the study states, or else `default`."""
        return copy.deepcopy(value_at(self.values, key, default))

    def set(self, key: str, value: Any, typed: bool = False) -> None:
        """None removes the key, which restores its default."""
        self.update({key: value}, typed=typed)

    def undo(self, back: bool = True) -> None:
        self.replace_values(self.history.step(self.values, back))

    def replace_values(self, sections: Mapping[str, Any]) -> None:
        """Whole top-level keys, without a step in the history."""
        for key in [
            key for key in self.sources if sections.get(top := key.partition(".")[0], self.get(top)) != self.get(top)
        ]:
            del self.sources[key]
            self.datasets.pop(key, None)
        self.update(sections, recorded=False)
        self.datasets_changed.emit()

    def claim(self) -> dict[str, Any] | None:
        """Become the study's one writer, or else raise and go on as an unsaved copy. Returns what a crash left."""
        if (path := self.path) is None:
            return None
        self.path = self.work.path = None
        self._custody = Custody(path)
        self.path, self.work.path = path, work_folder(path)
        return unsaved if (unsaved := self._custody.unsaved()) != self.values else None

    def _keep_unsaved(self) -> None:
        if self._custody is not None:
            self._custody.keep(self.values, self.folder) if self.modified else self._custody.forget()

    def update(
        self, changes: Mapping[str, Any], guess: bool = False, typed: bool = False, recorded: bool = True
    ) -> None:
        """Set several keys before anyone hears of the first."""
        earlier = self.guessed
        # Removing one of a list of sections renumbers the rest, so what was known of them no longer applies.
        lists = tuple(key.rpartition(".")[0] + "." for key in changes if key.rpartition(".")[2].isdecimal())
        moved = {key for key in (*earlier, *self.sources) if key.startswith(lists)}
        self.sources = {key: tables for key, tables in self.sources.items() if key not in moved}
        self.datasets = {key: dataset for key, dataset in self.datasets.items() if key not in moved}
        self.guessed = earlier - moved - changes.keys() | {key for key in changes if guess and changes[key] is not None}
        changes = {key: _plain(value) for key, value in changes.items() if _plain(value) != self.get(key)}
        if changes:
            self._unsaved.start()
            if recorded and not guess:
                self.history.record(self.values, changes.keys(), typed)
        for key, value in changes.items():
            section = key
            while "." in section:
                if not isinstance(self.get(section := section.rpartition(".")[0], {}), dict) and not _is_sections(
                    self.get(section)
                ):
                    set_value(self.values, section, None)  # a mistyped section gives way to the key set inside it
            set_value(self.values, key, value)
            while "." in key and self.get(key := key.rpartition(".")[0]) == {} and not key[-1].isdecimal():
                set_value(self.values, key, None)
        self.guessed = frozenset(key for key in self.guessed if self.get(key) is not None)
        if any(map(affects_results, changes)):
            self.recheck()
        for key in changes:
            self.changed.emit(key)
        if self.guessed != earlier:
            self.guesses_changed.emit()

    def confirm(self, keys: Iterable[str]) -> None:
        """Accept guesses as they stand."""
        self.update({key: self.get(key) for key in keys})

    def keep_pending(self) -> bool:
        return all(keep() for keep in self.keepers)

    def study(self) -> Study:
        return build_study(self.values, self.folder)

    def reference(self, file: Path) -> str:
        """How the study names a file."""
        # The example's folder changes when it is saved, and only its own files go with it.
        return file.resolve().as_posix() if self.is_example else relative_path(file, self.folder)

    def file_states(self) -> list[object]:
        return [file_states(self.get(section), self.folder) for section in source_sections(self.analysis, self.values)]

    def save(self, path: Path) -> None:
        """Write the study, finished or not, and keep its fits beside it from now on."""
        path, folder = path.resolve(), self.folder
        custody = self._custody if self._custody and self._custody.study == path else Custody(path)
        if self.is_example:
            folder = _copy_example_data(self.analysis, path.with_name(f"{path.stem}-data"))
        with replacing(path) as draft:
            if self._origin is not None:
                with suppress(FileNotFoundError):  # its comments come along, if it is still there
                    shutil.copyfile(self._origin, draft)
            write_values(self._to_save(), folder, draft)
            keep_previous(path)
        if self._custody and self._custody is not custody:
            self._custody.release()
        self._custody = custody
        custody.forget()
        self.folder, self.path, self._origin, self._saved = folder, path, path, self._to_save()
        if self.work.path != work_folder(path):
            self.work.move_to(work_folder(path))
        self.saved.emit()

    def notice_replaced_files(self) -> None:
        if self.file_states() != self._files:
            self.recheck()

    def recheck(self) -> None:
        self._worker.cancel()
        self._settle.start(SETTLE_MS)

    def close(self) -> None:
        self._settle.stop()
        self._unsaved.stop()
        if self._custody is not None:
            self._custody.release()
        self._custody = None
        self._worker.cancel()

    def _read(self) -> None:
        self._files = self.file_states()
        analysis, values, folder, earlier = self.analysis, copy.deepcopy(self.values), self.folder, self.sources
        self._worker.start(
            lambda task: read_sources(analysis, values, folder, earlier, task), self._prepare, self._refuse
        )

    def _prepare(self, sources: dict[str, SourceTables]) -> None:
        analysis, values, folder = self.analysis, copy.deepcopy(self.values), self.folder

        def prepare(task: Task) -> Any:
            return analysis.steps.prepare(build_study(values, folder), task)

        self._worker.start(prepare, self._accept, self._refuse)
        if sources != self.sources:
            self.sources = sources
            self.datasets = {key: read.dataset for key, read in sources.items() if read.dataset is not None}
            self.datasets_changed.emit()

    def _accept(self, prepared: Any) -> None:
        self.prepared, self.problem = prepared, None
        self.checked.emit()

    def _refuse(self, problem: InputError) -> None:
        self.prepared, self.problem = None, problem
        self.checked.emit()


def affects_results(key: str) -> bool:
    return key.partition(".")[0] != "export"


def _copy_example_data(analysis: Analysis, folder: Path) -> Path:
    study = copy_example(analysis, folder)
    with writing(folder):
        study.unlink()
        for original in example_study(analysis).parent.iterdir():
            if (copied := folder / original.name).exists():  # with their dates, results do not look outdated
                os.utime(copied, ns=(original.stat().st_atime_ns, original.stat().st_mtime_ns))
    return folder


def _is_sections(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(section, dict) for section in value)


def _plain(value: Any) -> Any:
    """As a study file would give it back."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
