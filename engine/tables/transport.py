"""Reads SAS transport files (XPT), as NHANES publishes them."""

import io
import re
from typing import Any

import numpy as np
import pyarrow as pa

from obverse.engine.errors import InputError
from obverse.engine.tables.limits import check_shape
from obverse.engine.tables.settings import Reading
from obverse.engine.tables.sheet import Sheet, name_columns
from obverse.engine.task import Task

_CARD = 80
_ROWS_HEADER = re.compile(rb"HEADER RECORD\*{7}OBS(?:V8| {2}) {3}HEADER RECORD")
_MEMBER_HEADER = b"HEADER RECORD*******MEMB"
_PIECE_BYTES = 1 << 20


def read_transport(data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    damaged = InputError(f"{name} is a SAS transport file that is cut short or damaged. Copy or download it again.")
    header = _ROWS_HEADER.search(data)
    if header is None or len(data) % _CARD:
        raise damaged
    start = header.start() + _CARD
    if data.find(_MEMBER_HEADER, start) >= 0:
        raise InputError(f"{name} holds several SAS data sets. Export the one that the study needs on its own.")
    _, about = _parse(data[:start], name, reading, damaged)
    row_bytes = sum(about.variable_storage_width.values())
    if not row_bytes:
        raise damaged
    # The format stores no row count, but what follows the last whole row can only be padding.
    count, rest = divmod(len(data) - start, row_bytes)
    if rest >= _CARD or data[len(data) - rest :].strip(b" \0"):
        raise damaged
    end = len(data) - rest
    while end - row_bytes > len(data) - _CARD and not data[end - row_bytes : end].strip(b" "):
        end -= row_bytes
    check_shape(name, count, len(about.column_names))

    # pyreadstat holds the interpreter while it reads, so it gets the header with a few rows at a time.
    step = max(1, _PIECE_BYTES // (row_bytes * _CARD)) * row_bytes * _CARD
    pieces = []
    for at in range(start, end, step):
        task.report(f"Reading {name}", at / len(data))
        columns, _ = _parse(data[:start] + data[at : min(at + step, end)], name, reading, damaged)
        pieces.append(pa.table({heading: _as_arrow(cells, about, heading) for heading, cells in columns.items()}))
    if not sum(piece.num_rows for piece in pieces):
        raise InputError(f"{name} has no rows of data.")
    table = pa.concat_tables(pieces)
    names, notes = name_columns(table.column_names, name)
    rows = np.arange(1, table.num_rows + 1, dtype=np.int32)
    return Sheet(name, table.rename_columns(names), rows, {"format": "SAS transport"}, tuple(notes), ".")


def _parse(data: bytes, name: str, reading: Reading, damaged: InputError) -> tuple[dict[str, Any], Any]:
    import pyreadstat

    try:
        columns, about = pyreadstat.read_xport(
            io.BytesIO(data), encoding=reading.encoding, output_format="dict", disable_datetime_conversion=True
        )
    except UnicodeError:
        raise InputError(
            f"The text in {name} is not UTF-8, and SAS transport files do not say what it is. "
            "Set 'encoding', most often to cp1252.",
            "encoding",
        ) from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
        raise damaged from None
    return columns, about


def _as_arrow(cells: Any, about: Any, heading: str) -> pa.Array:
    if about.readstat_variable_types[heading] == "string":
        return pa.array(cells, pa.string()).fill_null("")
    return pa.array(cells, pa.float64())
