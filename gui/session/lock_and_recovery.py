"""Looking after a saved study while it is open: one writer at a time, and a copy of unsaved changes."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import QLockFile

from obverse.engine.base.errors import InputError
from obverse.engine.base.files import ensure_writable
from obverse.engine.study.study import read_values, relocated, work_folder, write_values


class StudyLock:
    """The right to write a study, and with it the recovery file of its unsaved changes."""

    def __init__(self, study: Path) -> None:
        """Raises if another window has the study. The lock of one that crashed is taken over."""
        self.study, self._recovery = study, work_folder(study) / "recovery.obverse"
        self._lock = QLockFile(str(study.with_name(f".{study.name}.lock")))
        self._lock.setStaleLockTime(0)
        if not self._lock.tryLock(0) and self._lock.error() == QLockFile.LockError.LockFailedError:
            raise InputError(
                f"{study.name} is open in another window. If it is not, delete .{study.name}.lock beside it."
            )

    def read_recovery(self) -> dict[str, Any] | None:
        """What a window had when it crashed. Its paths are relative to the study."""
        with suppress(InputError):
            return read_values(self._recovery)
        return None

    def write_recovery(self, values: Mapping[str, Any], folder: Path) -> None:
        with suppress(InputError):  # saving will say what is wrong with the folder
            ensure_writable(self._recovery.parent, private=True)
            write_values(relocated(values, folder, self.study.parent), None, self._recovery)

    def delete_recovery(self) -> None:
        with suppress(OSError):
            self._recovery.unlink()
            self._recovery.parent.rmdir()

    def release(self) -> None:
        self.delete_recovery()
        self._lock.unlock()
