"""The open study: its keys as the user has them so far, and what the engine makes of them."""

import copy
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from PySide6.QtCore import QObject, QTimer, Signal

from obverse.engine.analyses.catalogue import find_analysis
from obverse.engine.analyses.examples import copy_example, example_study
from obverse.engine.analyses.studies import build_study
from obverse.engine.base.arrays import Arrays
from obverse.engine.base.errors import InputError
from obverse.engine.base.files import keep_previous, replacing, writing
from obverse.engine.base.settings import STUDY_FORMAT
from obverse.engine.base.task import Task
from obverse.engine.results import figure_settings
from obverse.engine.study.analysis import Analysis
from obverse.engine.study.study import ORDERED, Study, read_values, relative_path, set_value, work_folder, write_values
from obverse.engine.study.work import WorkFolder
from obverse.gui.session.background import Worker
from obverse.gui.session.history import History
from obverse.gui.session.lock_and_recovery import StudyLock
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
    assessed = Signal()
    """Follows `checked`, once every page has taken it in."""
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
        self.pending_savers: list[Callable[[], bool]] = []
        """Each stores work that a page holds outside the study's keys, and says whether it could."""
        self.history = History(self.analysis.keys_without_undo)
        self._lock: StudyLock | None = None
        self._recovery_timer = QTimer(self, singleShot=True, interval=RECOVERY_MS)
        self._recovery_timer.timeout.connect(self._update_recovery)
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
        return any(self._origin == example_study(self.analysis, name).resolve() for name in self.analysis.examples)

    @property
    def name(self) -> str:
        if self.path is not None:
            return self.path.stem
        return f"{self.analysis.examples[self.folder.name]} example" if self.is_example else "Untitled study"

    @property
    def nearby(self) -> Path:
        """Where file dialogs start."""
        return Path.home() if self.path is None else self.path.parent

    @property
    def modified(self) -> bool:
        return _differ(self._to_save(), self._saved)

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
        for key in list(self.sources):
            top = key.partition(".")[0]
            if top in sections and sections[top] != self.get(top):
                del self.sources[key]
                self.datasets.pop(key, None)
        self.update(sections, recorded=False)
        self.datasets_changed.emit()

    def claim(self) -> dict[str, Any] | None:
        """Become the study's one writer, or else raise and go on as an unsaved copy. Returns what a crash left."""
        path = self.path
        if path is None:
            return None
        self.path = self.work.path = None
        self._lock = StudyLock(path)
        self.path, self.work.path = path, work_folder(path)
        unsaved = self._lock.read_recovery()
        return unsaved if unsaved != self.values else None

    def _update_recovery(self) -> None:
        if self._lock is None:
            return
        if self.modified:
            self._lock.write_recovery(self.values, self.folder)
        else:
            self._lock.delete_recovery()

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
        changes = {key: _plain(value) for key, value in changes.items() if _differ(_plain(value), self.get(key), key)}
        if changes:
            self._recovery_timer.start()
            if recorded and not guess:
                self.history.record(self.values, changes.keys(), typed)
        for key, value in changes.items():
            self._set_value(key, value)
        self.guessed = frozenset(key for key in self.guessed if self.get(key) is not None)
        if any(map(affects_results, changes)):
            self.recheck()
        for key in changes:
            self.changed.emit(key)
        if self.guessed != earlier:
            self.guesses_changed.emit()

    def _set_value(self, key: str, value: Any) -> None:
        """A mistyped section gives way to the key set inside it, and a section left empty is removed."""
        for section in _enclosing_sections(key):
            stated = self.get(section, {})
            if not isinstance(stated, dict) and not _is_sections(stated):
                set_value(self.values, section, None)
        set_value(self.values, key, value)
        for section in _enclosing_sections(key):
            if self.get(section) != {} or section[-1].isdecimal():
                break
            set_value(self.values, section, None)

    def confirm(self, keys: Iterable[str]) -> None:
        """Accept guesses as they stand."""
        self.update({key: self.get(key) for key in keys})

    def save_pending(self) -> bool:
        return all(save() for save in self.pending_savers)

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
        lock = self._lock if self._lock and self._lock.study == path else StudyLock(path)
        if self.is_example:
            folder = _copy_example_data(
                example_study(self.analysis, self.folder.name), path.with_name(f"{path.stem}-data")
            )
        with replacing(path) as draft:
            if self._origin is not None:
                with suppress(FileNotFoundError):  # its comments come along, if it is still there
                    shutil.copyfile(self._origin, draft)
            write_values(self._to_save(), folder, draft)
            keep_previous(path)
        if self._lock and self._lock is not lock:
            self._lock.release()
        self._lock = lock
        lock.delete_recovery()
        self.folder, self.path, self._origin, self._saved = folder, path, path, self._to_save()
        if self.work.path != work_folder(path):
            self.work.move_to(work_folder(path))
        self.saved.emit()

    @property
    def linked(self) -> str:
        """The state of the files that the tables name, such as images, as last checked. Empty without any."""
        return getattr(self.prepared, "linked", "")

    def notice_replaced_files(self) -> None:
        if self.linked or self.file_states() != self._files:
            self.recheck()

    def recheck(self) -> None:
        self._worker.cancel()
        self._settle.start(SETTLE_MS)

    def close(self) -> None:
        self._settle.stop()
        self._recovery_timer.stop()
        if self._lock is not None:
            self._lock.release()
        self._lock = None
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
            from obverse.engine.study.subgroups import subgroups

            prepared = analysis.steps.prepare(study := build_study(values, folder), task)
            subgroups(study, task)  # for its questions, which are answered before a run like any other
            return prepared

        self._worker.start(prepare, self._accept, self._refuse)
        if sources != self.sources:
            self.sources = sources
            self.datasets = {key: read.dataset for key, read in sources.items() if read.dataset is not None}
            self.datasets_changed.emit()

    def _accept(self, prepared: Any) -> None:
        self.prepared, self.problem = prepared, None
        self.checked.emit()
        self.assessed.emit()

    def _refuse(self, problem: InputError) -> None:
        self.prepared, self.problem = None, problem
        self.checked.emit()
        self.assessed.emit()


def affects_results(key: str) -> bool:
    return key.partition(".")[0] not in ("export", *figure_settings.KEYS)


def _copy_example_data(example: Path, folder: Path) -> Path:
    study = copy_example(example, folder)
    with writing(folder):
        study.unlink()
        for original in example.parent.iterdir():
            if (copied := folder / original.name).exists():  # with their dates, results do not look outdated
                os.utime(copied, ns=(original.stat().st_atime_ns, original.stat().st_mtime_ns))
    return folder


def _enclosing_sections(key: str) -> Iterator[str]:
    """The dotted keys of the sections that hold a key, innermost first."""
    while "." in key:
        key = key.rpartition(".")[0]
        yield key


def _is_sections(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(section, dict) for section in value)


def _plain(value: Any) -> Any:
    """As a study file would give it back."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _differ(one: Any, other: Any, key: str = "") -> bool:
    if not (isinstance(one, dict) and one == other):
        return bool(one != other)
    moved = key.rpartition(".")[2] in ORDERED and list(one) != list(other)
    return moved or any(_differ(one[name], other[name], name) for name in one)
