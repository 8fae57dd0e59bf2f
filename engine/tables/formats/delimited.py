"""Reads delimited text: CSV and its relatives."""

import codecs
import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import groupby, islice

import numpy as np
import pyarrow.compute as pc

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.tables.cells import fits
from obverse.engine.tables.column import row_numbers
from obverse.engine.tables.formats.decoding import as_utf8, not_text
from obverse.engine.tables.formats.layout import HEAD_ROWS, Body, Top, extent, find_body, find_top, name_body
from obverse.engine.tables.formats.records import PIECE_BYTES, Grid, split_line, split_records
from obverse.engine.tables.formats.spaced import find_spacing, read_spaced
from obverse.engine.tables.levels import is_total
from obverse.engine.tables.limits import check_shape
from obverse.engine.tables.reading import SEPARATORS, Reading
from obverse.engine.tables.sheet import Sheet

_HEAD_BYTES = 1 << 20
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1e]")


def read_delimited(data: bytes, name: str, reading: Reading, task: Task, bare: bool = False) -> Sheet:
    """A `bare` table is known to be nothing but rows, and its columns are named elsewhere."""
    data, encoding = as_utf8(data, reading.encoding, name, task)
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    # Escapes keep each line's length in bytes exact, even where the cut splits a character.
    text = data[start : start + _HEAD_BYTES].decode(errors="surrogateescape")
    lines = list(islice(io.StringIO(text, newline=""), 2 * HEAD_ROWS + (reading.header_row or 0)))
    sizes = [len(line.encode(errors="surrogateescape")) for line in lines]
    lines = [line.encode(errors="surrogateescape").decode(errors="replace") for line in lines]
    separator = reading.separator
    if lines and (stated := _SEPARATOR_LINE.fullmatch(lines[0])) and stated[1].isascii():
        separator, lines[0] = separator or stated[1], "\n"
    _check_is_table("".join(lines), name)

    if reading.widths and not bare:
        return read_spaced(data[start:], name, reading, None, encoding, task)
    whole_lines = lines[: min(HEAD_ROWS, len(lines) - 1)] if len(data) > _HEAD_BYTES else lines[:HEAD_ROWS]
    if separator in (None, " ") and not bare and (spacing := find_spacing(whole_lines, name, separator == " ")):
        return read_spaced(data[start:], name, reading, spacing, encoding, task)
    separator = separator or _find_separator(lines)
    check_shape(name, 0, max(line.count(separator) for line in lines[:HEAD_ROWS]) + 1)
    head, line_counts = _split(lines, separator, HEAD_ROWS + (reading.header_row or 0))
    if not any(map(extent, head)):
        raise InputError(f"{name} holds no table: its first rows are empty, or too long to be rows.")
    top = find_top(head, reading.header_row, name, separator)
    first_lines = [0, *line_counts]
    if top.headings:
        header = "".join(lines[first_lines[top.skipped - 1] : first_lines[top.skipped]])
        top = _fit_header(top, header, head[top.skipped :], "".join(lines[first_lines[top.skipped] :][:1]), separator)
    usual = _usual_width(head[top.skipped :])
    width = max(usual, extent(top.headings or []), 1)

    start += sum(sizes[: first_lines[top.skipped]])
    newline = b"\n" if "\n" in text else b"\r"
    line_ends = _count(data, start, newline)
    check_shape(name, line_ends, width)
    grid = split_records(data, start, newline, separator, width, name, task)
    if not grid.closed:
        raise InputError(
            f'In {name}, row {top.skipped + grid.table.num_rows + 1} opens a quote (") that never '
            "closes. Either the file is cut short or the quote is a stray one; export it again, or remove the quote."
        )
    ends_line = data.endswith((b"\n", b"\r"))
    if grid.table.num_rows < line_ends + (not ends_line):
        _check_line_breaks(grid, top, name, separator, task)
    body = _check_lengths(grid, find_body(grid.table, top, name, separator, bare), top, ends_line, name, separator)
    task.check()
    body = body if bare else name_body(body, top, name)
    how_read = {
        "format": "delimited text",
        "encoding": encoding,
        "separator": next((word for word, mark in SEPARATORS.items() if mark == separator), separator),
        "header row": str(top.skipped) if top.headings else "none",
    }
    return Sheet(name, body.table, body.rows, how_read, tuple(body.notes), separator, descriptions=body.descriptions)


def _check_is_table(head: str, name: str) -> None:
    if not head.strip():
        raise InputError(f"{name} is empty.")
    if len(_CONTROL.findall(head)) > 0.03 * len(head):
        raise not_text(name)
    if re.match(r"\s*(<[?!]|<html|<table)", head, re.IGNORECASE):
        raise InputError(f"{name} is a web page or an XML file, not a table. Download or save the table as CSV.")
    if re.match(r'\s*(\[\s*)?\{\s*"', head):
        raise InputError(f"{name} is a JSON file, not a table. Save the table as CSV.")
    if head.startswith("version https://git-lfs"):
        raise InputError(f"{name} is only a Git LFS pointer to the table. Fetch the file itself.")


def _split(lines: list[str], separator: str, most: int) -> tuple[list[list[str]], list[int]]:
    """The first records, and the number of lines used up to the end of each."""
    reader = csv.reader(lines, delimiter=separator)
    records, line_counts = [], []
    try:
        for record in islice(reader, most):
            records.append(record)
            line_counts.append(reader.line_num)
    except csv.Error:
        pass  # a quote that never closes, which the full parse reports with its row
    return records, line_counts


def _find_separator(lines: list[str]) -> str:
    """The mark that gives the longest run of equally long rows. Decimal commas lose, as the header has none."""

    def longest_run(separator: str) -> int:
        widths = [len(record) for record in _split(lines, separator, HEAD_ROWS)[0] if extent(record)]
        if separator == " ":
            return 2 if len(set(widths)) == 1 and widths[0] > 1 else 0
        runs = [len(list(run)) for width, run in groupby(widths) if width > 1]
        # Rows that drop their empty last cells differ in length, yet all have the mark.
        return max(runs, default=0) + (len(widths) if widths and min(widths) > 1 else 0)

    runs = {separator: longest_run(separator) for separator in SEPARATORS.values()}
    best = max(runs, key=runs.__getitem__)
    return best if runs[best] else ","


def _usual_width(records: list[list[str]]) -> int:
    widths = Counter(len(record) for record in records if extent(record) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _fit_header(top: Top, header: str, below: list[list[str]], first_line: str, separator: str) -> Top:
    """Allow for spaces before quoted names, and for R, which writes no heading over its row names."""
    usual = _usual_width(below)
    headings = split_line(header, separator, usual)
    numbered = all(record[:1] == [str(number)] for number, record in enumerate(below[:20], 1))
    # Unquoted, '1,0,5' under two headings may as well be a decimal comma.
    quoted = first_line.startswith('"')
    has_names = (numbered and quoted) if separator == "," else (numbered or (quoted and header.startswith('"')))
    if usual == len(headings) + 1 and has_names:
        headings = ["", *headings] if any(extent(record) == usual for record in below) else headings
    return replace(top, headings=headings)


def _count(data: bytes, start: int, newline: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    return sum(
        int(np.count_nonzero(codes[at : at + PIECE_BYTES] == ord(newline)))
        for at in range(start, len(data), PIECE_BYTES)
    )


def _check_line_breaks(grid: Grid, top: Top, name: str, separator: str, task: Task) -> None:
    """A stray quote makes one cell of the rows up to the next quote, with a row's separators in each of its lines."""
    per_row = grid.table.num_columns - 1
    for column in grid.table.columns if per_row > 1 else ():
        task.check()
        breaks = np.asarray(pc.count_substring(column, "\n"))
        broken = breaks > 0
        cells = column.filter(broken)
        marks = np.asarray(pc.count_substring(cells, separator)) - np.asarray(
            pc.count_substring(cells, f"{separator} ")
        )
        if (swallowed := marks >= per_row * breaks[broken]).any():
            row = np.flatnonzero(broken)[swallowed][0] + top.skipped + 1
            raise InputError(
                f'In {name}, row {row} opens a quote (") that closes only in a later row, which makes one cell of the '
                "rows between. Remove the stray quote, or export the table again."
            )


def _check_lengths(grid: Grid, body: Body, top: Top, ends_line: bool, name: str, separator: str) -> Body:
    """Refuse rows whose cells may have slipped into the wrong columns, and note those that merely end early."""
    first = top.skipped + 1
    long = np.array(grid.long, int) + first
    # Where the last column has gaps, an empty cell too many may be such a gap, pushed along by an unquoted separator.
    if grid.padded and not fits(body.table.columns[-1], r"\S").all():
        long = np.union1d(long, np.array(grid.padded) + first)
    long = long[np.isin(long, body.rows)] if len(long) else long
    width = len(top.headings) if top.headings else body.table.num_columns
    for column in body.table.columns[width:]:
        long = np.union1d(long, body.rows[fits(column, r"\S")])
    if len(long):
        raise InputError(
            f"In {name}, {row_numbers(long)} {'has' if len(long) == 1 else 'have'} more cells than the {width} "
            f"columns of {f'the header in row {top.skipped}' if top.headings else 'the other rows'}. Put quotes around "
            f"any cell that holds {separator!r}, or set 'separator' or 'header_row' if the table was misread."
        )
    short = np.array(grid.short, int) + first
    short = short[np.isin(short, body.rows)] if len(short) else short
    if not len(short):
        return body
    last = first + grid.table.num_rows - 1
    if short[-1] == last and not ends_line and len(short) == 1 and not is_total(body.table.column(0)[-1].as_py()):
        raise InputError(
            f"{name} stops in the middle of row {last}, so it seems to be cut short. Copy or export it again."
        )
    note = f"{name} has fewer cells than columns in {row_numbers(short)}. The last columns count as missing there."
    return replace(body, notes=[*body.notes, note])
