"""Reads SAS transport files (XPT), as NHANES publishes them."""

import io
import re
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.tables.formats.statistical import as_table, damaged, described_sheet, explained
from obverse.engine.tables.limits import check_shape
from obverse.engine.tables.reading import Reading
from obverse.engine.tables.sheet import Sheet

_KIND = "SAS transport file"
_CARD = 80
_ROWS_HEADER = re.compile(rb"HEADER RECORD\*{7}OBS(?:V8| {2}) {3}HEADER RECORD")
_MEMBER_HEADER = b"HEADER RECORD*******MEMB"
_PIECE_BYTES = 1 << 20


def read_transport(data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    header = _ROWS_HEADER.search(data)
    if header is None or len(data) % _CARD:
        raise damaged(name, _KIND)
    start = header.start() + _CARD
    if data.find(_MEMBER_HEADER, start) >= 0:
        raise InputError(f"{name} holds several SAS data sets. Export the one that the study needs on its own.")
    _, about = _parse(data[:start], name, reading, task)
    row_bytes = sum(about.variable_storage_width.values())
    if not row_bytes:
        raise damaged(name, _KIND)
    # The format stores no row count, but what follows the last whole row can only be padding.
    count, rest = divmod(len(data) - start, row_bytes)
    if rest >= _CARD or data[len(data) - rest :].strip(b" \0"):
        raise damaged(name, _KIND)
    end = len(data) - rest
    while end - row_bytes > len(data) - _CARD and not data[end - row_bytes : end].strip(b" "):
        end -= row_bytes
    check_shape(name, count, len(about.column_names))

    # pyreadstat holds the interpreter while it reads, so it gets the header with a few rows at a time.
    step = max(1, _PIECE_BYTES // (row_bytes * _CARD)) * row_bytes * _CARD
    pieces = []
    for at in range(start, end, step):
        task.report(f"Reading {name}", at / len(data))
        pieces.append(as_table(*_parse(data[:start] + data[at : min(at + step, end)], name, reading, task), task))
    table = pa.concat_tables(pieces, promote_options="permissive") if pieces else pa.table({})
    rows = np.frombuffer(data, np.uint8, table.num_rows * row_bytes, start).reshape(-1, row_bytes)
    return described_sheet(table, _special_missing(table, rows, about), about, name, "SAS transport", task)


def _special_missing(table: pa.Table, rows: NDArray[np.uint8], about: Any) -> dict[str, NDArray[np.str_]]:
    """pyreadstat reads .A to .Z as blanks in this format, which stores the letter as the number's first byte."""
    tags, at = {}, 0
    for heading in table.column_names:
        if table[heading].null_count:
            letters = rows[:, at]
            special = np.asarray(table[heading].is_null()) & (letters >= ord("A")) & (letters <= ord("_"))
            if special.any():
                tags[heading] = np.where(special, letters, 0).astype(np.uint8).view("S1").astype(str)
        at += about.variable_storage_width[heading]
    return tags


def _parse(data: bytes, name: str, reading: Reading, task: Task) -> tuple[dict[str, Any], Any]:
    import pyreadstat

    with explained(name, _KIND, task):
        columns, about = pyreadstat.read_xport(
            io.BytesIO(data), encoding=reading.encoding, output_format="dict", disable_datetime_conversion=True
        )
    return columns, about
