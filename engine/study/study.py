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
from obverse.engine.tables.reading import InMemory
from obverse.engine.tables.settings import BY_COLUMN

SUFFIX = ".obverse"
ORDERED = ("derive", "levels")
"""A derived column may use those before it, and the first level is the reference."""
_BY_USERS_NAME = ("columns", "types", "profile", "derive", *BY_COLUMN)
"""Under these keys the names are the user's own columns, and one of them may well be called "file"."""


@dataclass(frozen=True)
class Study:
    """An analysis with its checked settings. It never changes; `changed` makes another.

    Attributes
    ----------
    analysis : Analysis
    settings : StudySettings
        Every key, with the defaults filled in: ``study.settings.level``.
    folder : Path
        What its file paths are relative to.
    """

    analysis: Analysis
    settings: StudySettings
    folder: Path

    def __repr__(self) -> str:
        return f"<Study: {self.settings.title or self.analysis.title} ({self.analysis.name}), in {self.folder}>"

    def values(self) -> dict[str, Any]:
        """The settings that were stated, as a study file holds them.

        Returns
        -------
        dict
            Plain dictionaries and lists, which `build_study` takes.
        """
        stated = self.settings.model_dump(exclude_unset=True, exclude_none=True)
        return {"format": STUDY_FORMAT, **_with_files(stated, lambda file: file)}

    def changed(self, changes: Mapping[str, Any]) -> "Study":
        """A copy with some keys set.

        Parameters
        ----------
        changes : mapping
            Dotted keys and their values: ``{"level": 0.9, "model.trees": 100}``. None restores a key's default, and
            a number picks one of a list of sections: ``"cohort.0.name"``.

        Returns
        -------
        Study
        """
        values = self.values()
        for key, value in changes.items():
            set_value(values, key, value)
        return replace(self, settings=validate(self.analysis.settings, values))

    def input_files(self) -> list[Path]:
        """Every file that the study names, and those that are read along with them."""
        files: list[Path] = []
        _with_files(self.values(), lambda file: files.append(self.folder / file))
        return [*files, *(other for file in files for other in companions(file))]

    def save(self, path: str | Path) -> None:
        """Write the study as a file that the window opens. An earlier version is kept beside it.

        Parameters
        ----------
        path : str or Path
            Its name should end in ``.obverse``. The inputs' paths are made relative to it.

        Raises
        ------
        InputError
            If an input is a DataFrame, since a study file holds no records.
        """
        _with_files(self.values(), _refuse_frame, kind=InMemory)
        keep_previous(Path(path))
        write_values(self.values(), self.folder, Path(path))


def _refuse_frame(_: InMemory) -> None:
    raise InputError("A study file holds no records. Save each DataFrame as a file, and name that file in the study.")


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


def _with_files(values: Any, change: Callable[[Any], object], key: str = "", kind: type = str) -> Any:
    """A copy, with lists for tuples, in which each `file` of this kind has been changed."""
    if isinstance(values, list | tuple):
        return [_with_files(item, change, key, kind) for item in values]
    if isinstance(values, Mapping):
        theirs = key in _BY_USERS_NAME
        return {name: _with_files(value, change, key if theirs else name, kind) for name, value in values.items()}
    return change(values) if key == "file" and isinstance(values, kind) else values


def relative_path(file: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return file.as_posix()


def _update(document: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    for key in [key for key in document if key not in values]:
        del document[key]
    for key, value in values.items():
        # New keys would be written last.
        if key in ORDERED and list(document.get(key, ())) != list(value)[: len(document.get(key, ()))]:
            del document[key]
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
