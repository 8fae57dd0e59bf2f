"""Reads the data sets of SAS, Stata and SPSS, with their value labels in place of the codes."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import quoted
from obverse.engine.tables.limits import check_shape
from obverse.engine.tables.reading import Reading
from obverse.engine.tables.sheet import Sheet, typed_sheet, with_labels


def read_sas(data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    return _read("read_sas7bdat", "SAS data set", data, name, reading, task)


def read_stata(data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    # The labels come last, so a file cut among them would read as bare codes.
    if data.startswith(b"<stata_dta>") and b"</stata_dta>" not in data[-100:]:
        raise damaged(name, "Stata file")
    return _read("read_dta", "Stata file", data, name, reading, task)


def read_spss(data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    return _read("read_sav", "SPSS file", data, name, reading, task)


def damaged(name: str, kind: str) -> InputError:
    return InputError(f"{name} is cut short or damaged, so it cannot be read as a {kind}. Copy or download it again.")


class _Watched(io.BytesIO):
    """pyreadstat holds the interpreter while it reads. Reading through Python lets the window and Cancel in."""

    def __init__(self, data: bytes, task: Task) -> None:
        super().__init__(data)
        self._task = task

    def read(self, size: int | None = -1, /) -> bytes:
        return b"" if self._task.cancelled else super().read(size)


@contextmanager
def explained(name: str, kind: str, task: Task) -> Iterator[None]:
    import pyreadstat

    try:
        yield
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as failure:
        task.check()
        if isinstance(failure, UnicodeError) or "encoding" in str(failure):
            raise InputError(
                f"The text in {name} is not in the encoding that this {kind} states or implies. "
                "Set 'encoding', most often to cp1252.",
                "encoding",
            ) from None
        raise damaged(name, kind) from None
    task.check()


def _read(function: str, kind: str, data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    import pyreadstat

    options = {"encoding": reading.encoding, "output_format": "dict"}
    with explained(name, kind, task):
        _, about = getattr(pyreadstat, function)(_Watched(data, task), metadataonly=True, **options)
        check_shape(name, about.number_rows or 0, about.number_columns)
        columns, about = getattr(pyreadstat, function)(_Watched(data, task), **options)
    # A SAS data set names formats, whose labels are in a catalogue of their own.
    named = about.variable_to_label if function != "read_sas7bdat" else {}
    lost = [heading for heading in named if heading not in about.variable_value_labels]
    notes = [f"{name} lacks the value labels of {quoted(lost)}, so it may be cut short."] if lost else []
    return typed_sheet(as_table(columns, about, task), name, kind, notes)


def as_table(columns: Mapping[str, Any], about: Any, task: Task) -> pa.Table:
    arrays = {}
    for heading, cells in columns.items():
        task.check()
        stored = about.readstat_variable_types[heading]
        array = pa.array(cells, {"string": pa.string()}.get(stored), from_pandas=True)
        if stored == "float" and pa.types.is_floating(array.type):
            array = array.cast(pa.float32())  # or 0.1 would read as 0.10000000149
        labels = about.variable_value_labels.get(heading)
        arrays[heading] = with_labels(pa.chunked_array([array]), labels) if labels else array
    return pa.table(arrays)
