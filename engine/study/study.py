"""Study files: TOML that holds settings and level names, with paths relative to itself, and never records."""

import os
import tomllib
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from obverse.engine.base.errors import InputError
from obverse.engine.base.files import keep_previous, replacing
from obverse.engine.base.settings import STUDY_FORMAT, validate
from obverse.engine.study.analysis import Analysis
from obverse.engine.study.settings import StudySettings
from obverse.engine.tables.formats.neighbours import companions
from obverse.engine.tables.settings import BY_COLUMN

SUFFIX = ".obverse"


@dataclass(frozen=True)
class Study:
    analysis: Analysis
    settings: StudySettings
    folder: Path
    """What its file paths are relative to."""

    def values(self) -> dict[str, Any]:
        """The settings that were stated, as the study file holds them."""
        stated = self.settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        return {"format": STUDY_FORMAT, **stated}

    def changed(self, changes: Mapping[str, Any]) -> "Study":
        """A copy with some dotted keys set: `study.changed({"level": 0.9, "model.trees": 100})`."""
        values = self.values()
        for key, value in changes.items():
            set_value(values, key, value)
        return replace(self, settings=validate(self.analysis.settings, values))

    def input_files(self) -> list[Path]:
        files: list[Path] = []
        _with_files(self.values(), lambda file: files.append(self.folder / file))
        return [*files, *(other for file in files for other in companions(file))]

    def save(self, path: str | Path) -> None:
        keep_previous(Path(path))
        write_values(self.values(), self.folder, Path(path))


def work_folder(study_path: Path) -> Path:
    """Where the window keeps a study's fits."""
    return study_path.with_suffix(f"{SUFFIX}-work")


def set_value(values: MutableMapping[str, Any], key: str, value: Any) -> None:
    """Set a dotted key; None removes it, which restores its default. A number picks one of a list of sections."""
    *sections, name = key.split(".")
    inner: Any = values
    for section in sections:
        inner = inner[int(section)] if isinstance(inner, list) else inner.setdefault(section, {})
    if isinstance(inner, list):
        inner[int(name) : int(name) + 1] = [] if value is None else [value]
    elif value is None:
        inner.pop(name, None)
    else:
        inner[name] = value


def read_values(path: Path) -> dict[str, Any]:
    """A study file's keys, not yet checked, so that the window can open an unfinished study."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as failure:
        raise InputError(f"Cannot open the study {path}: {(failure.strerror or 'unreadable').lower()}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not a study file, or was not saved as UTF-8 text.") from None
    except tomllib.TOMLDecodeError as failure:
        hint = " Write paths with / or inside 'single quotes'." if "\\" in str(failure) or "hex" in str(failure) else ""
        raise InputError(f"{path.name} is not a readable study file: {failure}.{hint}") from None
    version = values.get("format", STUDY_FORMAT)
    if isinstance(version, int) and version > STUDY_FORMAT:
        raise InputError(f"{path.name} was saved by a newer Obverse (format {version}). Update Obverse to open it.")
    return values


def write_values(values: Mapping[str, Any], folder: Path | None, path: Path) -> None:
    """Save keys whose paths are relative to `folder`, if one is given. Comments already at `path` are kept."""
    import tomlkit

    try:
        document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        document = tomlkit.document()
    _update(document, relocated(values, folder, path.parent) if folder else values)
    with replacing(path) as draft:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")


def relocated(values: Any, old: Path, new: Path) -> Any:
    """The same keys with every `file` made relative to another folder."""
    return _with_files(values, lambda file: relative_path(old / file, new))


def missing_files(values: Any, folder: Path) -> list[str]:
    files: list[str] = []
    _with_files(values, files.append)
    return [file for file in dict.fromkeys(files) if not (folder / file.replace("\\", "/")).exists()]


def relinked(values: Any, folder: Path, found: Path) -> Any:
    """With the first missing file found at a new place, and any other that has moved beside it."""
    missing = missing_files(values, folder)
    moves = {file: found.with_name(PureWindowsPath(file).name) for file in missing} | dict.fromkeys(missing[:1], found)
    return _with_files(
        values, lambda file: relative_path(moves[file], folder) if file in moves and moves[file].exists() else file
    )


def _with_files(values: Any, change: Callable[[str], object], key: str = "") -> Any:
    if isinstance(values, list | tuple):
        return [_with_files(item, change, key) for item in values]
    # Under these keys the names are the user's own columns, and one of them may well be called "file".
    if isinstance(values, Mapping) and key not in ("columns", "types", "profile", *BY_COLUMN):
        return {name: _with_files(value, change, name) for name, value in values.items()}
    return change(values) if key == "file" and isinstance(values, str) else values


def relative_path(file: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return file.as_posix()


def _update(document: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    for key in [key for key in document if key not in values]:
        del document[key]
    for key, value in values.items():
        if isinstance(value, Mapping) and isinstance(document.get(key), MutableMapping):
            _update(document[key], value)
        elif _same_sections(document.get(key), value):
            for section, own in zip(document[key], value, strict=True):
                _update(section, own)
        elif key not in document or document[key] != value:
            document[key] = value


def _same_sections(old: Any, new: Any) -> bool:
    both = isinstance(old, list) and isinstance(new, list) and len(old) == len(new)
    return both and all(isinstance(section, Mapping) for section in (*old, *new))
