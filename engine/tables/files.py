"""Opens a file, and remembers the last few that were parsed."""

import hashlib
import os
import stat
import threading
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import suggestion
from obverse.engine.tables.dataset import InputFile
from obverse.engine.tables.formats.detect import read_content
from obverse.engine.tables.formats.frames import read_frame
from obverse.engine.tables.formats.neighbours import Neighbours, companions, file_state
from obverse.engine.tables.formats.publishers import recognise
from obverse.engine.tables.formats.wide import lengthen_ages
from obverse.engine.tables.limits import ADVICE, check_size
from obverse.engine.tables.reading import InMemory, Reading
from obverse.engine.tables.sheet import Sheet

type Read = tuple[Sheet, tuple[InputFile, ...]]

_KEPT_FILES = 12
_KEPT_BYTES = 1_000_000_000

_parsed: OrderedDict[tuple[object, ...], Read] = OrderedDict()
_lock = threading.Lock()


def read_file(path: Path, name: str, reading: Reading, task: Task) -> Read:
    """A file's table, and the SHA-256 of the very bytes that it came from. An error's field is a key of `Reading`."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'not a file'}. Choose the table's file.")
        related = companions(path)
        options = reading.model_dump_json(include=set(Reading.model_fields) - {"file", "types"})
        key = (path.resolve(), name, options, *map(file_state, (path, *related)))
        with _lock:
            if key in _parsed:
                _parsed.move_to_end(key)
                return _parsed[key]
        task.report(f"Reading {name}")
        result = _parse(path, name, [other.name for other in related], reading, task)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no file {path}. {_nearby(path)}") from None
    except PermissionError as failure:
        raise InputError(
            f"{os.path.basename(failure.filename or name)} cannot be opened. Close any program that has it open, and "
            "check that you may read it."
        ) from None
    except OSError as failure:
        raise InputError(f"{name} cannot be read: {failure.strerror}.") from None
    except MemoryError:
        raise InputError(f"{name} does not fit in this computer's memory. {ADVICE}") from None
    with _lock:
        _parsed[key] = result
        while (
            len(_parsed) > _KEPT_FILES
            or sum(sheet.table.nbytes for sheet, _ in list(_parsed.values())[:-1]) > _KEPT_BYTES
        ):
            _parsed.popitem(last=False)
    return result


def read_in_memory(file: InMemory, name: str, reading: Reading) -> Read:
    sheet, checksum = read_frame(file.frame, name)
    return replace(lengthen_ages(recognise(sheet), reading.age_columns), stated=reading), (InputFile(name, checksum),)


def _parse(path: Path, name: str, related: list[str], reading: Reading, task: Task) -> Read:
    with ThreadPoolExecutor(1) as pool:
        checksums = {}

        def content(own: str) -> bytes:
            file, shown = path.with_name(own), name if own == path.name else own
            check_size(shown, size := file.stat().st_size, size)
            data = file.read_bytes()
            checksums[shown] = pool.submit(_checksum, data, task)
            return data

        beside = Neighbours(path.name, [path.name, *related], content)
        sheet = read_content(content(path.name), name, reading, beside, task)
        return sheet, tuple(InputFile(shown, checksum.result()) for shown, checksum in checksums.items())


def _checksum(data: bytes, task: Task) -> str:
    digest, step = hashlib.sha256(), 1 << 25
    for at in range(0, len(data), step):
        task.check()
        digest.update(memoryview(data)[at : at + step])
    return digest.hexdigest()


def _nearby(path: Path) -> str:
    try:
        names = sorted(entry.name for entry in path.parent.iterdir() if entry.suffix.lower() == path.suffix.lower())
    except OSError:
        names = []
    return suggestion(path.name, names) if names else "Paths in a study are relative to the study's own folder."
