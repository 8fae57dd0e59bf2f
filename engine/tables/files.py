"""Opens a file, tells its format from its content, and remembers the last few that were parsed."""

import gzip
import hashlib
import io
import stat
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from obverse.engine.errors import InputError
from obverse.engine.tables.delimited import read_delimited
from obverse.engine.tables.limits import ADVICE, check_size
from obverse.engine.tables.settings import Reading
from obverse.engine.tables.sheet import Sheet
from obverse.engine.tables.transport import read_transport
from obverse.engine.task import Task
from obverse.engine.wording import suggestion

type Reader = Callable[[bytes, str, Reading, Task], Sheet]

_SAVE = "Save the table as CSV"
_UNPACK = "Unpack it, and choose the table inside"
# By their first bytes: a reader, or what the file is and what to do about it. Anything else is delimited text.
_FORMATS: dict[bytes, Reader | tuple[str, str]] = {
    b"HEADER RECORD*******LIB": read_transport,
    b"**COMPRESSED**": ("a SAS CPORT file", "Export it with the XPORT engine or as CSV"),
    b"\0" * 12 + b"\xc2\xea\x81\x60": ("a SAS data set", _SAVE),
    b"PK\x03\x04": ("a workbook or a zip archive", f"{_SAVE}, or unpack it"),
    b"\xd0\xcf\x11\xe0": ("an Excel or other Office file", _SAVE),
    b"<stata_dta>": ("a Stata file", _SAVE),
    b"$FL2": ("an SPSS file", _SAVE),
    b"$FL3": ("an SPSS file", _SAVE),
    b"PAR1\x15": ("a Parquet file", _SAVE),
    b"SQLite format": ("a database", _SAVE),
    b"%PDF-": ("a PDF document", _SAVE),
    b"{\\rtf": ("a word processor's document", _SAVE),
    b"\x89PNG": ("an image", _SAVE),
    b"\xff\xd8\xff": ("an image", _SAVE),
    b"\xfd7zXZ": ("an xz archive", _UNPACK),
    b"7z\xbc\xaf": ("a 7-Zip archive", _UNPACK),
}
_KEPT_FILES = 12
_KEPT_BYTES = 1_000_000_000

_parsed: OrderedDict[tuple[object, ...], tuple[Sheet, str]] = OrderedDict()
_lock = threading.Lock()


def read_file(path: Path, name: str, reading: Reading, task: Task) -> tuple[Sheet, str]:
    """A file's table, and the SHA-256 of the very bytes that it came from. An error's field is a key of `Reading`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'not a file'}. Choose the table's file.")
        check_size(name, status.st_size, status.st_size)
        options = reading.model_dump_json(include=set(Reading.model_fields) - {"file", "types"})
        key = (path.resolve(), name, status.st_size, status.st_mtime_ns, status.st_ctime_ns, options)
        with _lock:
            if key in _parsed:
                _parsed.move_to_end(key)
                return _parsed[key]
        task.report(f"Reading {name}")
        data = path.read_bytes()
        with ThreadPoolExecutor(1) as pool:
            checksum = pool.submit(_checksum, data, task)
            result = _parse(data, name, reading, task), checksum.result()
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no file {path}. {_nearby(path)}") from None
    except PermissionError:
        raise InputError(
            f"{name} cannot be opened. Close any program that has it open, and check that you may read it."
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


def _checksum(data: bytes, task: Task) -> str:
    digest, step = hashlib.sha256(), 1 << 25
    for at in range(0, len(data), step):
        task.check()
        digest.update(memoryview(data)[at : at + step])
    return digest.hexdigest()


def _parse(data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    packed = data.startswith(b"\x1f\x8b")
    if packed:
        data = _unpack(data, name, task)
    if not data:
        raise InputError(f"{name} is empty.")
    reader = next((known for first, known in _FORMATS.items() if data.startswith(first)), read_delimited)
    if isinstance(reader, tuple):
        raise InputError(f"{name} is {reader[0]}, not delimited text or a SAS transport file. {reader[1]}.")
    sheet = reader(data, name, reading, task)
    if packed:
        return replace(sheet, how_read=sheet.how_read | {"format": f"{sheet.how_read['format']}, gzipped"})
    return sheet


def _unpack(data: bytes, name: str, task: Task) -> bytes:
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    try:
        with gzip.open(packed) as stream:
            while piece := stream.read(1 << 22):
                task.check()
                unpacked.write(piece)
                check_size(name, unpacked.tell(), packed.tell())
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{name} is a gzip file that is cut short or damaged. Copy or download it again.") from None
    return unpacked.getvalue()


def _nearby(path: Path) -> str:
    try:
        names = sorted(entry.name for entry in path.parent.iterdir() if entry.suffix.lower() == path.suffix.lower())
    except OSError:
        names = []
    return suggestion(path.name, names) if names else "Paths in a study are relative to the study's own folder."
