"""A large text table's first rows, to look at while the rest is read."""

import zlib
from contextlib import suppress
from pathlib import Path

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.formats.delimited import read_delimited
from obverse.engine.tables.formats.detect import GZIP, read_content, reader_of
from obverse.engine.tables.formats.neighbours import Neighbours, companions
from obverse.engine.tables.load import as_dataset
from obverse.engine.tables.reading import Reading

LARGE_BYTES = 2_000_000
_HEAD_BYTES = 100_000


def first_rows(path: Path, reading: Reading, task: Task) -> Dataset | None:
    """None where the whole file is as quick to read, or its beginning cannot be read alone."""

    def head(name: str) -> bytes:
        with path.with_name(name).open("rb") as file:
            data = file.read(_HEAD_BYTES if name == path.name else 10 * _HEAD_BYTES)
        return zlib.decompressobj(wbits=31).decompress(data, _HEAD_BYTES) if data.startswith(GZIP) else data

    with suppress(InputError, OSError, ValueError, zlib.error):
        if path.stat().st_size > LARGE_BYTES and reader_of(data := head(path.name)) is read_delimited:
            dictionaries = [other.name for other in companions(path) if other.suffix.casefold() == ".dic"]
            beside = Neighbours(path.name, [path.name, *dictionaries], head)
            sheet = read_content(data[: data.rfind(b"\n") + 1], path.name, reading, beside, task)
            return as_dataset(sheet, path.name, "", ())
    return None
