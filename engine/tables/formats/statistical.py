"""Reads the data sets of SAS, Stata and SPSS, with their value labels in place of the codes."""

import io
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import quoted
from obverse.engine.tables.formats.variables import clock_of, read_variable
from obverse.engine.tables.limits import check_shape
from obverse.engine.tables.reading import Reading
from obverse.engine.tables.sheet import Sheet, typed_sheet


def read_sas(data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    return _read("read_sas7bdat", "SAS data set", data, name, reading, task)


def read_stata(data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    # The labels come last, so a file cut among them would read as bare codes.
    if data.startswith(b"<stata_dta>") and b"</stata_dta>" not in data[-100:]:
        raise damaged(name, "Stata file")
    return _read("read_dta", "Stata file", data, name, reading, task)


def read_spss(data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    return _read("read_sav", "SPSS file", data, name, reading, task)


def _spss_weight(data: bytes, about: Any) -> str | None:
    """The variable of WEIGHT BY, which pyreadstat does not report. The header gives its place among the records."""
    order = "<" if data[64] else ">"
    (place,) = struct.unpack_from(f"{order}i", data, 76)
    at, short = 176, b""
    for _ in range(place):
        record, _, labelled, missing, short = struct.unpack_from(f"{order}4i8x8s", data, at)
        if record != 2:
            return None
        at += 32
        if labelled:
            at += 4 + (struct.unpack_from(f"{order}i", data, at)[0] + 3) // 4 * 4
        at += 8 * abs(missing)
    if not (short := short.rstrip()):
        return None
    # A later record pairs each name of eight bytes with the full one.
    pair = re.compile(rb"(?<![A-Z\d_.@#$])" + re.escape(short) + rb"=([^\x00-\x1f]+)").search(data, at)
    written = (pair[1] if pair else short).decode(about.file_encoding or "utf-8", errors="ignore").casefold()
    names: list[str] = [name for name in about.column_names if written.startswith(name.casefold())]
    return max(names, key=len, default=None)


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

    options = {"encoding": reading.encoding, "output_format": "dict", "disable_datetime_conversion": True}
    with explained(name, kind, task):
        _, about = getattr(pyreadstat, function)(_Watched(data, task), metadataonly=True, **options)
        check_shape(name, about.number_rows or 0, about.number_columns)
        columns, about = getattr(pyreadstat, function)(_Watched(data, task), user_missing=True, **options)
    # A SAS data set names formats, whose labels are in a catalogue of their own.
    named = about.variable_to_label if function != "read_sas7bdat" else {}
    lost = [heading for heading in named if heading not in about.variable_value_labels]
    notes = [f"{name} lacks the value labels of {quoted(lost)}, so it may be cut short."] if lost else []
    arrays, tags = {}, {}
    for heading, cells in columns.items():
        task.check()
        if about.missing_user_values.get(heading):
            tags[heading] = np.array([cell if isinstance(cell, str) else "" for cell in cells])
            arrays[heading] = [None if isinstance(cell, str) else cell for cell in cells]
    sheet = described_sheet(as_table(columns | arrays, about, task), tags, about, name, kind, task)
    weight = _spss_weight(data, about) if function == "read_sav" else None
    names = dict(zip(columns, sheet.table.column_names, strict=True))
    return replace(sheet, notes=(*notes, *sheet.notes), weight=names.get(weight))


def as_table(columns: Mapping[str, Any], about: Any, task: Task) -> pa.Table:
    """The values as they are stored."""
    arrays = {}
    for heading, cells in columns.items():
        task.check()
        stored = about.readstat_variable_types[heading]
        array = pa.array(cells, {"string": pa.string()}.get(stored), from_pandas=True)
        if stored == "float" and pa.types.is_floating(array.type):
            array = array.cast(pa.float32())  # or 0.1 would read as 0.10000000149
        arrays[heading] = array
    return pa.table(arrays)


def described_sheet(
    stored: pa.Table, tags: Mapping[str, NDArray[np.str_]], about: Any, name: str, kind: str, task: Task
) -> Sheet:
    """With all that the file says of its variables. `tags` are the letters of special missing values, row by row."""
    program = kind.split()[0]
    variables, periods = {}, []
    for heading in stored.column_names:
        task.check()
        variables[heading] = read_variable(heading, stored[heading].combine_chunks(), tags.get(heading), about, program)
        if (clock := clock_of(program, about.original_variable_types[heading])) and clock.per_year:
            periods.append(heading)
    notes = [f"{name} gives {quoted(periods)} as periods, such as months. Each is read as its first day."]
    table = pa.table({heading: variable.cells for heading, variable in variables.items()})
    sheet = typed_sheet(table, name, kind, notes if periods else [])
    names = dict(zip(variables, sheet.table.column_names, strict=True))
    return replace(
        sheet,
        descriptions={names[heading]: about.column_names_to_labels.get(heading) or "" for heading in names},
        points={names[heading]: variable.points for heading, variable in variables.items() if variable.points},
    )
