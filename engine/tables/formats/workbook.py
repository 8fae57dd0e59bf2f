"""Reads one sheet of an Excel or OpenDocument workbook."""

import datetime
import io
import re
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import quoted, suggestion
from obverse.engine.tables.formats.archive import Archive, one_of
from obverse.engine.tables.formats.formulas import with_formulas_named
from obverse.engine.tables.formats.layout import HEAD_ROWS, extent, find_body, find_top, name_body
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.limits import ADVICE, check_shape
from obverse.engine.tables.reading import Reading
from obverse.engine.tables.sheet import STORED, Sheet

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_PIECE_CELLS = 50_000
_ENCRYPTED_PART = "EncryptedPackage".encode("utf-16-le")
# In an xls file, the FILEPASS record follows the one that opens the workbook.
_PASSWORD_RECORD = re.compile(rb"\x09\x08\x10\x00\x00\x06\x05\x00.{12}(\x86\x00\x00\x00)?\x2f\x00", re.DOTALL)


def read_workbook(data: bytes, name: str, reading: Reading, task: Task) -> Sheet:
    import python_calamine as calamine

    opendocument = b"opendocument" in data[:200]
    archive = Archive(data, name, task) if data.startswith(b"PK") else None
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        page, titles = _choose(book, name, reading.sheet, merges=not opendocument)
    except calamine.CalamineError as failure:
        # Calamine tries each format in turn, and so reports a locked file as one of no known format.
        locked = archive.is_locked if archive else _ENCRYPTED_PART in data or _PASSWORD_RECORD.search(data)
        if locked or isinstance(failure, calamine.PasswordError):
            raise InputError(f"{name} is locked with a password. Open it, and save a copy without one.") from None
        if "limit" in str(failure):
            raise InputError(f"{name} has a sheet that spans more than 100 million cells. {ADVICE}") from None
        raise InputError(
            f"{name} is cut short, damaged, or an Office file other than a workbook. Copy or save it again."
        ) from None
    if page.end is None:
        raise InputError(f"The sheet '{page.name}' of {name} is empty.", "sheet", titles)
    check_shape(name, page.height, page.width)
    grid = _grid(page, [] if opendocument else page.merged_cell_ranges, name, task)
    head = [[cell.removeprefix(STORED) for cell in row.values()] for row in grid.slice(0, 1000 + HEAD_ROWS).to_pylist()]
    if not any(map(extent, head)):
        raise InputError(f"The sheet '{page.name}' of {name} holds no table in its first rows.", "sheet", titles)
    top = find_top(head[: HEAD_ROWS + (reading.header_row or 0)], reading.header_row, name, " ")
    body = name_body(find_body(grid.slice(top.skipped), top, name, " "), top, name)
    how_read = {
        "format": "OpenDocument workbook" if opendocument else "Excel workbook",
        "sheet": page.name,
        "header row": str(top.skipped) if top.headings else "none",
    }
    offers = {"sheet": tuple(titles)}
    sheet = Sheet(name, body.table, body.rows, how_read, (*body.notes,), offers=offers, descriptions=body.descriptions)
    if archive is None or page.start is None:
        return sheet
    headings = {page.start[1] + place: heading for place, heading in body.headings.items()}
    return with_formulas_named(sheet, archive, page.name, headings)


def _choose(book: "CalamineWorkbook", name: str, wanted: str | None, merges: bool) -> "tuple[CalamineSheet, list[str]]":
    """The sheet that was asked for, or else the only visible one that holds a table; and every sheet's name."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if wanted is not None:
        found = [title for title in titles if title == wanted] or [
            title for title in titles if level_key(title) == level_key(wanted)
        ]
        if not found:
            problem = f"{name} has no sheet '{wanted}'. {suggestion(wanted, titles)}"
            raise InputError(problem, "sheet", titles, one_of("sheet", titles))
        return book.get_sheet_by_name(found[0], load_merged_cells=merges), titles
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    filled = [page for title in visible if (page := book.get_sheet_by_name(title, load_merged_cells=merges)).height]
    tables = [page for page in filled if page.height > 1 and page.width > 1] or filled
    if not tables:
        raise InputError(f"{name} is empty.")
    if len(tables) > 1:
        problem = f"{name} has tables on the sheets {quoted((page.name for page in tables), 12)}. Choose its 'sheet'."
        raise InputError(problem, "sheet", titles, one_of("sheet", [page.name for page in tables]))
    return tables[0], titles


def _grid(page: "CalamineSheet", merges: Sequence[Any], name: str, task: Task) -> pa.Table:
    """The cells as text, from the sheet's first row. A label merged over several rows belongs to each of them."""
    assert page.start is not None
    repeated = {
        (row, left - page.start[1]): top for (top, left), (bottom, _) in merges for row in range(top + 1, bottom + 1)
        if 0 <= left - page.start[1] < page.width and row < page.start[0] + page.height
    }  # fmt: skip
    rows, pieces, done = page.iter_rows(), [], 0
    previous: list[Any] = []
    while piece := list(islice(rows, max(1, _PIECE_CELLS // page.width))):
        task.report(f"Reading {name}", done / (page.start[0] + page.height))
        for number, row in enumerate(piece if repeated else (), done):
            for place, above in enumerate(previous):
                # A merged number is one number, which would be counted again in each row.
                if (number, place) in repeated and isinstance(above, str):
                    row[place] = above
            previous = row
        columns = [pa.array(list(map(_text, cells)), pa.string()) for cells in zip(*piece, strict=True)]
        pieces.append(pa.table(columns, [str(place) for place in range(page.width)]))
        done += len(piece)
    return pa.concat_tables(pieces)


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        # Spreadsheets keep 15 digits; any more are the noise of arithmetic.
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{STORED}{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return str(cell)
