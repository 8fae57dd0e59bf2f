"""Finds the table within a grid of text: titles above, the header, empty rows and columns, and the footer."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import listed
from obverse.engine.tables.ages import is_unstated, parse_band
from obverse.engine.tables.cells import Kind, fits, read_cells
from obverse.engine.tables.column import Positions, row_numbers
from obverse.engine.tables.formats.wide import group_blocks, lengthen
from obverse.engine.tables.levels import is_total, tidy
from obverse.engine.tables.sheet import is_unnamed, name_columns

HEAD_ROWS = 200
_FOOTER_CELLS = 50_000
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\x1a\ufeff"
_NUMERAL = re.compile(r"[-+−]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)? ?%?")
_AFTER_COMMA = re.compile(r" |000\b|\d{3}(\)|\.$| [a-z])")  # a space, or the rest of 100,000
REMARK = re.compile(
    r"(?i)#(\s|#|[a-z]+[ :])|[*†‡~^]+ ?[a-z]{2}|©|```|-{3,}$|\(\d+ rows?( affected)?\)"
    r"|(data )?(sources?|(foot)?notes?|citation|abbreviations?|caveats?|quelle|fuente|fonte|bron|källa|kilde) ?:"
    r"|(generated|created|exported|downloaded|printed)( (on|by|at|from)\b|:)"
)
_STAMP = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|https?://|www\.")

type Row = Sequence[str]


@dataclass(frozen=True)
class Top:
    """How the grid begins."""

    titles: list[str]
    headings: list[str] | None
    skipped: int
    """Rows before the first row of data, and so the header's row number where there is one."""
    above: Row = ()
    """The row just above the header, which may name groups of columns."""
    display_names: Row = ()


@dataclass(frozen=True)
class Body:
    table: pa.Table
    rows: Positions
    notes: list[str]
    units: Row = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)
    headings: Mapping[int, str] = field(default_factory=dict)
    """Each named column's place in the grid."""


def extent(row: Row) -> int:
    """The row's length without the empty cells at its end."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def find_top(head: Sequence[Row], header_row: int | None, name: str, separator: str) -> Top:
    commented = _commented_headers(head)
    if header_row is None and commented:
        first, named = commented, True
    elif header_row is None:
        first = _first_table_row(head)
        named = not _is_data(head[first], head[first + 1 :])
    elif header_row == 0:
        first, named = 0, False
    elif header_row > len(head) or not extent(head[header_row - 1]):
        raise InputError(f"Row {header_row} of {name} is empty, so it cannot be the header row.", "header_row")
    else:
        first, named = header_row - 1, True
    titles = [_as_line(row, separator) for row in head[:first] if extent(row)]
    if commented and first == commented:
        return Top(titles, list(head[first]), first + 1, display_names=[head[0][0].removeprefix("#"), *head[0][1:]])
    return Top(titles, list(head[first]) if named else None, first + named, head[first - 1] if first else ())


def _commented_headers(head: Sequence[Row]) -> int:
    """The rows that begin with # and describe each column above the header proper, as cBioPortal writes them."""
    count = next((place for place, row in enumerate(head) if not row or not row[0].startswith("#")), 0)
    header = head[count]
    describes = count > 1 and extent(header) > 1 and all(len(row) == len(header) for row in head[:count])
    return count if describes and extent(head[0]) == extent(header) and not any(map(is_numeral, header)) else 0


def _filled(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def _as_line(row: Row, separator: str) -> str:
    return tidy(separator.join(row[: extent(row)]).lstrip(separator))


def is_numeral(cell: str) -> bool:
    return _NUMERAL.fullmatch(tidy(cell)) is not None


def _runs_on(row: Row) -> bool:
    """Whether a row is a sentence that was cut at its commas."""
    cells = [cell for cell in row if cell.strip()]
    return len(cells) > 1 and " " in cells[0].strip() and all(map(_AFTER_COMMA.match, cells[1:]))


def _first_table_row(head: Sequence[Row]) -> int:
    sizes = [len(_filled(row)) for row in head]
    usual = Counter(size for size in sizes if size > 1).most_common(1)
    if not usual or max(map(len, head)) == 1:
        return next(place for place, size in enumerate(sizes) if size)
    wide = [place for place, size in enumerate(sizes) if size > 1 and size * 2 > usual[0][0]]
    for order, place in enumerate(wide[:-1][:20]):
        below = [head[later] for later in wide[order + 1 : order + 40]]
        if not _is_title(head[place], below, spaced=not sizes[place + 1]):
            # The header of a table whose first column holds row names may have a single name.
            above = head[place - 1] if place else []
            lone_name = len(above) == len(head[place]) == 2 and extent(above) == 2 and is_numeral(head[place][1])
            return place - lone_name
    return wide[min(len(wide) - 1, 20)]


def _is_title(row: Row, below: Sequence[Row], spaced: bool) -> bool:
    """Whether a row of several cells is a title: something marks it as prose, and a header is still to come."""
    following = below[0]
    if REMARK.match(_filled(row)[0]) and (len(row) != len(following) or _runs_on(row) or _heads(following, below[1:])):
        return True
    if _runs_on(row) and not any(cell.startswith(" ") for cell in below[len(below) // 2][1:]):
        recurs = any(_recurs(following, place, below[1:]) for place in range(len(following)))
        return not recurs and (len(row) != len(following) or not any(map(is_numeral, following)))
    if spaced or len(_filled(row)) < len(_filled(following)):
        return any(_heads(later, below[place + 1 :]) for place, later in enumerate(below[:5]))
    return False


def _number_columns(rows: Sequence[Row]) -> list[int]:
    numerals = Counter(place for row in rows for place, cell in enumerate(row) if is_numeral(cell))
    return [place for place, count in numerals.items() if count * 2 > len(rows)]


def _heads(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row has words above every column of numbers, and shares no cell with the rows below."""
    if any(map(is_numeral, row)):
        return False
    places = _number_columns(below)
    above = [row[place] for place in places if place < len(row) and row[place].strip()]
    return (
        len(above) >= max(1, len(places) - 1)
        and _are_words(above)
        and not any(parse_band(cell) or is_total(cell) for cell in above)
        and not any(_recurs(row, place, below) for place in range(extent(row)))
    )


def _recurs(row: Row, place: int, below: Sequence[Row]) -> bool:
    cell = row[place].strip()
    return bool(cell) and any(place < len(other) and other[place].strip() == cell for other in below)


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether the first row is a record like those below. A header of years or ages is not: its words never recur."""
    below = [other for other in below if extent(other) and list(other) != list(row)]
    numerals = [place for place, cell in enumerate(row) if is_numeral(cell)]
    if not numerals or not below:
        return False
    words = [place for place, cell in enumerate(row) if cell.strip() and place not in numerals]
    if not words:
        return bool(row[0].strip())
    return any(_recurs(row, place, below) for place in words)


def find_body(grid: pa.Table, top: Top, name: str, separator: str, bare: bool = False) -> Body:
    """The rows of data among the rows under the header. Columns keep their places, and are not yet named."""
    empty = _rows_where(grid, [""] * grid.num_columns)
    end, footer = (len(empty), []) if bare else _find_footer(grid, empty, separator)
    data = ~empty
    data[end:] = False
    notes = []
    units: Row = ()
    if top.headings is not None:
        repeats = data & _rows_where(grid, top.headings)
        if repeats.any():
            data &= ~repeats
            rows = row_numbers(np.flatnonzero(repeats) + top.skipped + 1)
            notes.append(f"{name} repeats its header in {rows}, which is left out.")
    positions = np.flatnonzero(data)
    if not len(positions):
        raise InputError(f"{name} has no rows of data under its header.")
    first, *below = _as_rows(grid, positions[:20])
    if top.headings and not bare and positions[0] == 0 and _is_units(first, below):
        notes.append(f"Row {top.skipped + 1} of {name} gives units, and is left out: {listed(_filled(first), 12)}")
        data[0], positions, units = False, positions[1:], first
    notes += [f"Below the table in {name}: " + "\n".join(footer)] if footer else []
    unbroken = positions[-1] - positions[0] + 1 == len(positions)
    table = grid.slice(positions[0], len(positions)) if unbroken else grid.filter(data)
    return Body(table, (positions + top.skipped + 1).astype(np.int32), notes, units)


def _rows_where(grid: pa.Table, cells: Row) -> NDArray[np.bool_]:
    """The rows that hold these cells, spaces aside. Each column looks only at the rows still in question."""
    found = np.ones(grid.num_rows, bool)
    for column, cell in zip(grid.columns, cells, strict=False):
        if not found.any():
            break
        text = pc.utf8_trim(column if found.all() else column.filter(found), _SPACES)
        found[found.copy()] = np.asarray(pc.equal(text, cell.strip(_SPACES)))
    return found


def _as_rows(grid: pa.Table, places: Positions) -> list[Row]:
    """A few rows in ascending order. Arrow's `take` would first copy every column into one piece."""
    chosen = np.zeros(places[-1] - places[0] + 1, bool)
    chosen[places - places[0]] = True
    part = grid.slice(places[0], len(chosen)).filter(chosen)
    return list(zip(*(column.to_pylist() for column in part.columns), strict=True))


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row under the header gives units: all in brackets, or only above the columns of numbers."""
    numbers, cells = _number_columns(below), _filled(row)
    if not numbers or any(map(is_numeral, row)):
        return False
    if all(cell[0] + cell[-1] in ("()", "[]") and not parse_band(cell) for cell in cells):
        return True
    used = {place for other in below for place, cell in enumerate(other) if cell.strip()}
    above_numbers = {place for place, cell in enumerate(row) if cell.strip()} <= set(numbers) != used
    return above_numbers and _are_words([cell for cell in cells if cell != "-"])


def _are_words(cells: Row) -> bool:
    return bool(read_cells(pa.array(cells, pa.string()), ".", None).are(Kind.WORD).all())


def _find_footer(grid: pa.Table, empty: NDArray[np.bool_], separator: str) -> tuple[int, list[str]]:
    """Where the data end, and the lines of text that follow."""
    places = np.flatnonzero(~empty)[-min(1000, max(20, _FOOTER_CELLS // grid.num_columns)) :]
    if not len(places):
        return 0, []
    rows = _as_rows(grid, places)
    filled = [_filled(row) for row in rows]
    usual = max(map(len, filled[:50]))
    records = [order for order, cells in enumerate(filled) if len(cells) > 1]
    # CDC WONDER rules off its notes, whatever they say.
    after = records[-1] + 1 if records else len(rows)
    start = next((order for order in range(after, len(rows)) if filled[order] == ["---"]), len(rows))
    for order in range(start - 1, 0, -1):
        row, cells = rows[order], filled[order]
        if REMARK.match(cells[0]) and (len(cells) < usual or _runs_on(row)):
            start = order
            continue
        is_text = (len(cells) == 1 < usual) or (_runs_on(row) and not _runs_on(rows[0]))
        is_word = re.search(r"[^\W\d]{2}", cells[0]) and not parse_band(cells[0])
        if not is_word or not (is_text or len(cells) * 2 <= usual):
            break
        place = next(place for place, cell in enumerate(row) if cell.strip())
        above = [rows[record] for record in records if record < order]
        if _recurs(row, place, above):
            break
        # A lone short cell may be a record with gaps; it joins the footer only after a gap or under a sentence.
        sentence = len(" ".join(cells).split()) > 4 or (" " in cells[0] and cells[0].endswith((".", ":")))
        spaced = empty[places[order] - 1] and not is_total(cells[0])
        foreign = is_text and _is_unlike(cells[0], [other[place] for other in above])
        if foreign or (is_text and (sentence or spaced)) or (spaced and cells[0].endswith(":")):
            start = order
    end = int(places[start]) if start < len(rows) else grid.num_rows
    return end, [line for row in rows[start:] if (line := _as_line(row, separator)).strip("-`")]


def _is_unlike(text: str, column: Row) -> bool:
    """Whether text could be no cell of a column: words under numbers, or a dated line or address under labels."""
    if is_total(text) or is_unstated(text) or not column:
        return False
    if " " in text and _STAMP.search(text) and not any(map(_STAMP.search, column)):
        return True
    is_prose = re.search(r"[^\W\d]{3}.* |^[^\W\d]{8,}$", text) and not text[0].isdigit()
    return bool(is_prose) and all(map(is_numeral, column))


def name_body(body: Body, top: Top, name: str) -> Body:
    """Name the columns, leaving out those with neither a name nor a cell, and a written row index."""
    table, rows, titles, notes = body.table, body.rows, top.titles, list(body.notes)
    headings = [*(top.headings or []), *[""] * table.num_columns][: table.num_columns]
    said = [top.display_names, body.units]
    places: Sequence[int] = range(table.num_columns)
    if top.headings is None:
        notes.insert(0, f"{name} has no header row, so its columns are numbered. If it has one, set 'header_row'.")
    elif groups := group_blocks(top.above, headings[: extent(headings)]):
        titles, blocks = titles[:-1], list(groups.values())
        shared = range(blocks[0][0])
        measures = [[table.column(place) for place in block] for block in blocks]
        columns = lengthen([table.column(place) for place in shared], list(groups), measures, name)
        grouped_by = next(filter(None, (re.match(r"By ([^,]+)", title) for title in titles)), ("", "Group"))[1]
        headings = [*headings[: len(shared)], grouped_by, *(headings[place] for place in blocks[0])]
        places = [*shared, len(places), *blocks[0]]
        table, rows = pa.table(columns, headings), np.repeat(rows, len(blocks))
        notes.insert(0, f"{name} has a set of columns for each group, so each row is read once for each group.")
    if titles:
        notes.insert(0, f"Above the table in {name}: " + "\n".join(titles))
    kept = [
        place
        for place, heading in enumerate(headings)
        if not is_unnamed(heading) or not fits(table.column(place).unique(), r"^[\s\p{Z}]*$").all()
    ]
    while top.headings and len(kept) > 1 and is_unnamed(headings[kept[0]]) and _counts_rows(table.column(kept[0])):
        notes.append(f"An unnamed first column of {name} only numbers the rows, and is left out.")
        del kept[0]
    names, renamed = name_columns([headings[place] for place in kept], name)
    named = {places[place]: heading for place, heading in zip(kept, names, strict=True)}
    descriptions = {
        heading: tidy(" ".join(row[place] for row in said if place < len(row))) for place, heading in named.items()
    }
    return Body(table.select(kept).rename_columns(names), rows, notes + renamed, (), descriptions, named)


def _counts_rows(column: pa.ChunkedArray) -> bool:
    column = pc.utf8_trim_whitespace(column)
    if not fits(column, r"^\d{1,9}$").all():
        return False
    numbers = column.cast(pa.int64()).to_numpy()
    return bool(numbers[0] <= 1 and (np.diff(numbers) == 1).all())
