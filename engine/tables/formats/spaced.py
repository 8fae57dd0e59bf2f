"""Reads text that has no mark between its cells: columns set apart by spaces, or fields of fixed widths."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.task import Task
from obverse.engine.tables.cells import fits
from obverse.engine.tables.column import row_numbers
from obverse.engine.tables.formats.decoding import not_encoded_as
from obverse.engine.tables.formats.layout import HEAD_ROWS, REMARK, find_body, find_top, is_numeral, name_body
from obverse.engine.tables.limits import check_shape
from obverse.engine.tables.reading import Reading
from obverse.engine.tables.sheet import Sheet

_QUOTED = r'"(?:[^"\\]|\\.|"")*"'
_WORD = rf"{_QUOTED}|[^ ]+"
_GAP = r"[^ ]  +[^ ]"
_RULE = r"^[-=_+ ]*[-=_]{3}[-=_+ ]*$"
_BETWEEN = "\x1f"
_WIDTHS = "Set 'widths' to the number of characters in each field, from the file's documentation."


@dataclass(frozen=True)
class Spacing:
    """How a table stands among the first lines."""

    first: int
    """Its first line, counted from 0."""
    count: int = 0
    """The words in each row, where each is a cell."""
    starts: Sequence[int] = ()
    """Otherwise, where each column begins."""
    row_names: bool = False
    """R writes no heading over them."""


def _words(line: str) -> list[str]:
    return re.findall(_WORD, line)


def _has_number(line: str) -> bool:
    return any(map(is_numeral, _words(line)))


def _is_delimited(line: str) -> bool:
    return any(re.search(r"[\t;|,]", word) for word in _words(line) if word[0] != '"' and not is_numeral(word))


def _is_record(line: str) -> bool:
    """No header is made of numbers alone, or holds a long run of digits."""
    return all(map(is_numeral, _words(line))) or re.search(r"\d{5}", line) is not None


def find_spacing(head: Sequence[str], name: str, stated: bool) -> Spacing | None:
    """None unless spaces part the columns in a way that a plain separator cannot describe."""
    lines = {place: line.rstrip() for place, line in enumerate(head) if line.strip() and not re.match(_RULE, line)}
    delimited = 0 if stated else sum(map(_is_delimited, lines.values()))
    if not lines or 2 * delimited > len(lines):
        return None
    if not stated and not delimited:
        _refuse_fixed_widths([head[place].rstrip("\r\n") for place in lines], name)
    counts = {place: len(_words(line)) for place, line in lines.items()}
    usual = Counter(counts.values()).most_common(1)[0][0]

    def is_row(place: int) -> bool:
        return not REMARK.match(lines[place]) and (counts[place] == usual or bool(re.search(_GAP, lines[place])))

    places = max((list(run) for found, run in groupby(lines, is_row) if found), key=len, default=[])
    for order, (above, below) in reversed(list(enumerate(pairwise(places[:6]), 1))):
        # Above an empty line stands a title, unless it heads the numbers below.
        titled = _has_number(lines[above]) or not _has_number(lines[below]) or counts[above] != counts[below]
        if not head[above + 1].strip() and titled and len(places) - order > 1:
            places = places[order:]
            break
    if usual < 2 or not places:
        return None
    above = places[0] - 1
    header = above if counts.get(above) == usual - 1 else places[0]
    names = [_words(lines[place])[0] for place in places if place > header]
    quoted = all(word.startswith('"') for word in (*_words(lines[header]), *names))
    numbered = names == [str(number) for number in range(1, len(names) + 1)]
    padded = any(re.search(f"^ |{_GAP}", lines[place]) for place in places)
    row_names = counts[header] == usual - 1 and (quoted or (numbered and (usual > 2 or padded or len(names) > 2)))
    places = sorted({header, *places}) if row_names else places
    rows = [lines[place] for place in places]

    if len(rows) < 2 or (not stated and _is_delimited(rows[0])):
        return None
    if not row_names:
        # One space between cells, and two around an empty one, is a separator like any other.
        plain = len({re.sub(_QUOTED, "", head[place]).count(" ") for place in places}) == 1
        if plain and not re.search(f"^  |{_GAP}", rows[0]) and (stated or len(rows) == len(lines)):
            return None
        # A single column may hold labels of several words.
        if not padded and (stated or _has_number(rows[0]) or not _has_number(rows[1]) or counts.get(above) == 1):
            return None
        if not stated and (2 * len(rows) < min(len(lines), 8) or counts.get(above) == 1 == above + 1 == usual - 1):
            return None
    if all(counts[place] == usual for place in (places[1:] if row_names else places)):
        return Spacing(places[0], usual, row_names=row_names)
    return Spacing(places[0], starts=_column_starts(rows, name))


def _refuse_fixed_widths(lines: Sequence[str], name: str) -> None:
    """In such a file a space pads a field, or is an empty one, and tells nothing of where fields end."""
    if len(lines) < 2 or not _is_record(lines[0]):
        return
    packed = all(re.search(r"(?<![\w.,])(?=\w*\d{5})\w{12}", line) for line in lines)
    uneven = len({len(_words(line)) for line in lines}) > 1
    padded = any(re.search(_GAP, line) for line in lines)
    apart = all(is_numeral(word) and len(word) < 8 for word in _words(lines[0])) and not uneven
    if packed or (len(set(map(len, lines))) == 1 and (uneven or padded) and not apart):
        raise InputError(
            f"{name} has no header and no mark between its cells, so its fields seem to have fixed widths. {_WIDTHS} "
            "If spaces do part all its cells, set 'separator' to \"space\".",
            "widths",
            answers=[] if uneven else [Answer("Spaces part all the cells", {"separator": "space"})],
        )


def _column_starts(rows: Sequence[str], name: str) -> list[int]:
    """A column is a stretch with a heading and cells, between places where every row has a space."""
    length = max(map(len, rows))
    inked = np.array([[mark != " " for mark in row.ljust(length)] for row in rows])
    edges = np.flatnonzero(np.diff(inked.any(axis=0), prepend=False, append=False))
    starts = [0]
    for (begin, end), before in zip(edges.reshape(-1, 2)[1:], edges[1::2], strict=False):
        headed, filled = inked[0, begin:end].any(), inked[1:, begin:end].any()
        if headed and (begin - before > 1 or (filled and inked[1:, starts[-1] : begin].any())):
            starts.append(int(begin))
    if any(re.search(_GAP, row[begin:end]) for row in rows for begin, end in pairwise([*starts, length])):
        raise InputError(f"Spaces part the cells of {name}, but its columns cannot be told apart. {_WIDTHS}", "widths")
    return starts


def read_spaced(data: bytes, name: str, reading: Reading, spacing: Spacing | None, encoding: str, task: Task) -> Sheet:
    """Without a `spacing`, by the widths that the user gave."""
    try:
        whole = pa.array([data], pa.large_binary()).cast(pa.large_string())
    except pa.ArrowInvalid:
        raise not_encoded_as("utf-8", name) from None
    lines = pc.utf8_rtrim(pc.split_pattern(whole, "\n" if b"\n" in data else "\r").flatten(), " \r\x1a")
    lines = pc.if_else(fits(lines, _RULE), "", lines)
    header_row, notes = reading.header_row, []
    if spacing is None:
        ends = list(accumulate(reading.widths or (), initial=0))
        check_shape(name, len(lines), len(ends) - 1)
        columns = [pc.utf8_slice_codeunits(lines, begin, end) for begin, end in pairwise(ends)]
        odd = np.zeros(len(lines), bool)
        if (longest := pc.max(pc.utf8_length(lines)).as_py()) > ends[-1]:
            notes.append(f"The widths cover {ends[-1]} of the {longest} characters in a row of {name}.")
        if header_row is None and _is_record(lines[0].as_py() or "title"):
            header_row = 0
    else:
        check_shape(name, len(lines), spacing.count or len(spacing.starts))
        columns, odd = _at_spaces(lines, spacing) if spacing.count else _at_starts(lines, spacing.starts)
        # Titles and footers stay whole, in the first cell.
        odd[: spacing.first] = True
        odd |= fits(lines, REMARK.pattern)
        odd &= fits(lines, ".")
        columns = [pc.if_else(odd, "" if place else lines, column) for place, column in enumerate(columns)]
    task.check()

    grid = pa.table([pc.utf8_trim(column, " ") for column in columns], [str(place) for place in range(len(columns))])
    head = [list(row.values()) for row in grid.slice(0, HEAD_ROWS + (header_row or 0)).to_pylist()]
    top = find_top(head, header_row, name, " ")
    body = find_body(grid.slice(top.skipped), top, name, " ")
    if len(uneven := body.rows[odd[body.rows - 1]]):
        raise InputError(
            f"In {name}, spaces do not part {row_numbers(uneven)} into the {len(columns)} columns of the other rows. "
            f"The file may be cut short, or have empty cells. {_WIDTHS}",
            "widths",
        )
    body = name_body(body, top, name)
    how_read = {
        "format": "text in columns" if spacing else "text of fixed widths",
        "encoding": encoding,
        **({"separator": "space"} if spacing else {"widths": ", ".join(map(str, reading.widths or ()))}),
        "header row": str(top.skipped) if top.headings else "none",
    }
    return Sheet(name, body.table, body.rows, how_read, (*notes, *body.notes), " ", descriptions=body.descriptions)


def _at_spaces(lines: pa.Array, spacing: Spacing) -> tuple[list[pa.Array], NDArray[np.bool_]]:
    """The columns, and the lines that do not fit them."""
    lines = pc.utf8_ltrim(lines, " ")
    if spacing.row_names:
        header = np.arange(len(lines)) == spacing.first
        lines = pc.if_else(header, f'"" {lines[spacing.first].as_py()}', lines)
    marked = pc.replace_substring_regex(lines, f"({_WORD}) *", rf"\1{_BETWEEN}")
    odd = np.asarray(pc.count_substring(marked, _BETWEEN)) != spacing.count
    cells = pc.split_pattern(pc.if_else(odd, _BETWEEN * spacing.count, marked), _BETWEEN)
    return [_unquoted(pc.list_element(cells, place)) for place in range(spacing.count)], odd


def _unquoted(column: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(column, '"')).as_py():
        return column
    return pc.replace_substring_regex(pc.replace_substring_regex(column, '^"(.*)"$', r"\1"), r'[\\"]"', '"')


def _at_starts(lines: pa.Array, starts: Sequence[int]) -> tuple[list[pa.Array], NDArray[np.bool_]]:
    columns = [pc.utf8_slice_codeunits(lines, begin, end) for begin, end in pairwise([*starts, 1 << 30])]
    cut_words = [fits(pc.utf8_slice_codeunits(lines, start - 1, start + 1), "[^ ]{2}") for start in starts[1:]]
    return columns, np.any([*cut_words, *(fits(column, _GAP) for column in columns)], axis=0)
