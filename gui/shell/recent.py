"""The studies opened lately. Only their paths are kept."""

from pathlib import Path
from typing import Self

import platformdirs
from PySide6.QtCore import QSettings

MOST_STUDIES = 6


class RecentStudies:
    def __init__(self, file: Path) -> None:
        self._settings = QSettings(str(file), QSettings.Format.IniFormat)

    @classmethod
    def of_user(cls) -> Self:
        return cls(platformdirs.user_config_path("obverse", appauthor=False) / "window.ini")

    def paths(self) -> list[Path]:
        stored = self._settings.value("recent", [], list)
        return [Path(path) for path in stored] if isinstance(stored, list) else []

    def add(self, path: Path) -> None:
        self._store([path, *(other for other in self.paths() if other != path)][:MOST_STUDIES])

    def clear(self) -> None:
        self._store([])

    def _store(self, paths: list[Path]) -> None:
        self._settings.setValue("recent", [str(path) for path in paths])
        self._settings.sync()
