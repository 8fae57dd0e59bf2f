"""Splits delimited text into a grid of cells, in pieces that are parsed side by side."""

import csv
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.csv

from obverse.engine.base.task import Task
from obverse.engine.tables.formats.decoding import not_encoded_as
from obverse.engine.tables.formats.layout import extent

PIECE_BYTES = 1 << 22
_LONGEST_ROW_BYTES = 1 << 24
_END = "\0"


@dataclass
class Grid:
    """One row for each record, empty ones included. Rows of the wrong length are fitted, and listed by position."""

    table: pa.Table
    short: list[int] = field(default_factory=list)
    long: list[int] = field(default_factory=list)
    padded: list[int] = field(default_factory=list)
    """Too long, but only by empty cells."""
    closed: bool = True
    """False if the text ends inside quotes, in which case the table stops before that row."""


def split_records(data: bytes, start: int, newline: bytes, separator: str, width: int, name: str, task: Task) -> Grid:
    """Parse `data` from `start`. Each piece is parsed on one thread, because only then does Arrow number odd rows."""

    def parse(span: tuple[int, int]) -> Grid:
        task.check()
        try:
            return _parse(memoryview(data)[span[0] : span[1]], separator, width)
        except (pa.ArrowInvalid, csv.Error, UnicodeError) as failure:
            if isinstance(failure, UnicodeError) or "UTF8" in str(failure):
                raise not_encoded_as("utf-8", name) from None
            return Grid(_from_rows([], width), closed=False)

    spans = list(_spans(data, start, newline))
    pieces: list[Grid] = []
    pool = ThreadPoolExecutor(pa.cpu_count())
    try:
        futures = [pool.submit(parse, span) for span in spans]
        at = 0
        while at < len(spans):
            task.report(f"Reading {name}", at / len(spans))
            piece, following = futures[at].result(), at + 1
            # A cut can fall inside a quoted cell of several lines; the pieces on both sides are then parsed as one.
            while not piece.closed and following < len(spans) and following - at < 64:
                following = min(len(spans), following + following - at)
                joined = parse((spans[at][0], spans[following - 1][1]))
                piece = joined if joined.table.num_rows >= piece.table.num_rows else piece
            pieces.append(piece)
            at = following if piece.closed else len(spans)
    finally:
        pool.shutdown(cancel_futures=True)

    whole = Grid(pa.concat_tables([_from_rows([], width), *(piece.table for piece in pieces)]))
    before = 0
    for piece in pieces:
        whole.short += [before + position for position in piece.short]
        whole.long += [before + position for position in piece.long]
        whole.padded += [before + position for position in piece.padded]
        whole.closed = piece.closed
        before += piece.table.num_rows
    return whole


def _spans(data: bytes, start: int, newline: bytes) -> Iterator[tuple[int, int]]:
    while start < len(data):
        end = data.find(newline, start + PIECE_BYTES) + 1 or len(data)
        yield start, end
        start = end


def _parse(text: memoryview, separator: str, width: int) -> Grid:
    # Arrow accepts a quote that never closes, so a last row of our own shows whether the text ended inside one.
    ending = ("" if text[-1] in b"\r\n" else "\n") + _END + separator * (width - 1) + "\n"
    content = b"".join((text, ending.encode()))
    # Checked first, as Arrow cannot hand an odd row to Python unless it is valid.
    pa.array([content], pa.large_binary()).cast(pa.large_string())
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    names = _names(width)
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=_LONGEST_ROW_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            ignore_empty_lines=False,
            newlines_in_values=len(content) > _LONGEST_ROW_BYTES,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    last = table.num_rows + len(odd) - 1
    if odd.pop(last, None) is not None:
        grid = Grid(table, closed=False)
    else:
        grid = Grid(table.slice(0, table.num_rows - 1), closed=table.column(0)[-1].as_py() == _END)
    if odd:
        _put_back(grid, odd, separator)
    return grid


def _put_back(grid: Grid, odd: dict[int, str], separator: str) -> None:
    width = grid.table.num_columns
    rows = []
    for position, text in odd.items():
        cells = split_line(text, separator, width)
        if len(cells) < width:
            grid.short.append(position)
        elif len(cells) > width:
            (grid.long if extent(cells) > width else grid.padded).append(position)
        rows.append(cells[:width] + [""] * (width - len(cells)))
    is_odd = np.zeros(grid.table.num_rows + len(odd), bool)
    is_odd[list(odd)] = True
    order = np.where(is_odd, grid.table.num_rows + np.cumsum(is_odd), np.cumsum(~is_odd)) - 1
    grid.table = pa.concat_tables([grid.table, _from_rows(rows, width)]).take(order)


def split_line(text: str, separator: str, width: int) -> list[str]:
    """One record's cells. A space before an opening quote hides it, which is put right if the record then fits."""
    cells = next(csv.reader([text], delimiter=separator), [])
    if len(cells) > width and ' "' in text and separator != " ":
        unhidden = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        return unhidden if len(unhidden) <= width else cells
    return cells


def _names(width: int) -> list[str]:
    return [str(place) for place in range(width)]


def _from_rows(rows: list[list[str]], width: int) -> pa.Table:
    return pa.table([pa.array([row[place] for row in rows], pa.string()) for place in range(width)], _names(width))
