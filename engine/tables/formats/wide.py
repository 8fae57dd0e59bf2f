"""Wide tables, made long: a column for each age band, or a block of columns for each group."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import Band, is_unstated, looks_like_date, parse_band
from obverse.engine.tables.levels import is_total, level_key, tidy
from obverse.engine.tables.limits import check_shape
from obverse.engine.tables.sheet import Sheet, as_text, name_columns

UNKNOWN_AGE = "Unknown"
# What a heading's first part may call the numbers under it. Any other, as in packs_20_29, may be a fact about a person.
_MEASURES = {
    "Value": r"|x|ages?",
    "Cases": r"n|cases?|counts?",
    "Population": r"p|pop|population",
    "Person-years": r"py|pyrs?|person.?years",
    "Rate": r"rates?",
}
_PREFIXED = re.compile(r"(.*?[^\W\d_])[ _.:]*((?:[\d<]|unk|under|(?<=[ _.])(?:lt|ge|less|over)).*)", re.IGNORECASE)
_PERIOD = re.compile(r"(?i)(calendar |diagnosis )?(year|period)( of \w+)?")

type ByAge = dict[str, dict[Band | None, str]]


def age_columns(headings: Sequence[str]) -> ByAge:
    """For each prefix whose bands follow one another, the heading of each band. None stands for an unknown age."""
    found: dict[str, list[tuple[Band | None, str]]] = {}
    for heading in headings:
        bare = not heading[:1].isalpha() or is_unstated(heading) or heading.casefold().startswith(("under", "less"))
        parts = None if bare and not heading.casefold().startswith("n_") else _PREFIXED.fullmatch(heading)
        prefix, rest = (level_key(parts[1]), parts[2]) if parts else ("", heading)
        band = parse_band(rest.replace(".", "-") if prefix else rest)
        # The words before the number may belong to the band, as in 'Aged 5 to 9' or 'unter 5'. Years may be a duration.
        whole = None if _measure(prefix) or prefix.startswith(("year", "yr")) else parse_band(heading)
        if whole and (whole.upper - whole.lower > 1 or whole.lower == 0):
            prefix, band = "", whole
        if band or is_unstated(rest):
            found.setdefault("" if prefix in ("age", "ages") else prefix, []).append((band, heading))
    return {prefix: bands for prefix, own in found.items() if (bands := _in_sequence(own))}


def _in_sequence(columns: list[tuple[Band | None, str]]) -> dict[Band | None, str]:
    bands = sorted(band for band, _ in columns if band)
    ranges = sum(1 < band.upper - band.lower < math.inf for band in bands)
    single_years = len(bands) >= 30 and bands[0].lower == 0 and math.isinf(bands[-1].upper)
    if not (ranges >= 2 and len(bands) >= 3) and not single_years:
        return {}
    if any(one.upper != other.lower for one, other in pairwise(bands)):
        return {}
    # After 80_84, a lone 85 is the open last band.
    last = bands[-1]
    opened = {last: Band(last.lower, math.inf)} if last.upper - last.lower == 1 < last.lower - bands[-2].lower else {}
    return {band and opened.get(band, band): heading for band, heading in columns}


def lengthen_ages(sheet: Sheet, wanted: bool | None) -> Sheet:
    """`wanted` overrides what the headings and cells suggest."""
    if wanted is False:
        return sheet
    headings = sheet.table.column_names
    _refuse_dated_headings(headings, sheet.name)
    groups = age_columns(headings)
    if wanted is None:
        groups = {prefix: own for prefix, own in groups.items() if _measure(prefix) and _holds_amounts(sheet, own)}
    if not groups and wanted:
        raise InputError(f"{sheet.name} has no run of columns named like 0-4, 5-9 or N0_4.", "age_columns")
    if not groups:
        return sheet
    bands = list(dict.fromkeys(band for own in groups.values() for band in own))
    spread = {heading for own in groups.values() for heading in own.values()}
    totals = [heading for heading in headings if is_total(heading)]
    shared = [heading for heading in headings if heading not in spread and heading not in totals]
    measures = [_measure(prefix) or prefix for prefix in groups]
    empty = pa.chunked_array([pa.repeat("", sheet.table.num_rows)])
    blocks = [[sheet.table[own[band]] if band in own else empty for own in groups.values()] for band in bands]
    labels = [band.label if band else UNKNOWN_AGE for band in bands]
    columns = lengthen([sheet.table[heading] for heading in shared], labels, blocks, sheet.name)
    # Where the file has a measure both for each band and for the whole row, the plain name goes to the bands'.
    taken = set(map(level_key, measures))
    wanted_names = [f"{heading} (all ages)" if level_key(heading) in taken else heading for heading in shared]
    names, renamed = name_columns([*wanted_names, "Age", *measures], sheet.name)
    kept, own_names = dict(zip(shared, names, strict=False)), names[len(shared) + 1 :]
    whole_row = (
        f"it has one value for all the age bands in a row of the file, so it cannot stand for each band. Only "
        f"{quoted(own_names)} is given by age. Export the table with this measure for each age band, or join a table "
        "that has it."
    )
    unusable = {name: whole_row for heading, name in kept.items() if not _PERIOD.fullmatch(heading)}
    descriptions = {name: sheet.descriptions.get(heading, "") for heading, name in kept.items()}
    for name, own in zip(own_names, groups.values(), strict=True):
        said = {sheet.descriptions.get(heading, "") for heading in own.values()}
        descriptions[name] = said.pop() if len(said) == 1 else ""
        if reasons := [sheet.unusable[heading] for heading in own.values() if heading in sheet.unusable]:
            unusable[name] = reasons[0]
    note = f"{sheet.name} has a column for each age band, so each of its rows is read as {len(bands)}, one for each."
    if totals:
        note += f" The column {quoted(totals)} covers all ages, and is left out."
    return replace(
        sheet,
        table=pa.table(columns, names),
        rows=np.repeat(sheet.rows, len(bands)),
        notes=(note, *sheet.notes, *renamed),
        descriptions=descriptions,
        unusable=unusable,
        how_read=sheet.how_read | {"ages": "a column for each band"},
    )


def _measure(prefix: str) -> str | None:
    return next((name for name, pattern in _MEASURES.items() if re.fullmatch(pattern, prefix)), None)


def _holds_amounts(sheet: Sheet, columns: dict[Band | None, str]) -> bool:
    """Columns of nothing but 0 and 1 mark each person's band."""
    numbers = np.concatenate([sheet.columns[heading].cells.number for heading in columns.values()])
    return not np.isin(numbers[~np.isnan(numbers)], (0, 1)).all() or bool(np.isnan(numbers).all())


def _refuse_dated_headings(headings: Sequence[str], name: str) -> None:
    dated = [heading for heading in headings if looks_like_date(heading)]
    if dated and sum(bool(re.match(r"\d+ ?- ?\d+$", heading) and parse_band(heading)) for heading in headings) >= 3:
        raise InputError(
            f"Among the age bands that head the columns of {name}, a spreadsheet seems to have turned "
            f"{quoted(dated)} into dates. Retype those headings as text.",
            "age_columns",
        )


def lengthen(
    shared: Sequence[pa.ChunkedArray], labels: Sequence[str], blocks: Sequence[Sequence[pa.ChunkedArray]], name: str
) -> list[pa.ChunkedArray]:
    """Each row once for each block: the shared columns, the block's label, and its columns."""
    rows, count = len(blocks[0][0]), len(blocks)
    check_shape(name, rows * count, len(shared) + 1 + len(blocks[0]))
    row, block = np.repeat(np.arange(rows), count), np.tile(np.arange(count), rows)
    measures = [
        pa.chunked_array([as_text(column) for column in columns]).take(block * rows + row)
        for columns in zip(*blocks, strict=True)
    ]
    return [*(column.take(row) for column in shared), pa.chunked_array([pa.array(labels).take(block)]), *measures]


def group_blocks(above: Sequence[str], headings: Sequence[str]) -> dict[str, list[int]]:
    """Under a header of two rows, the places of each group's columns, if every group has the same headings."""
    names = [tidy(cell) for cell in above] + [""] * (len(headings) - len(above))
    for place in range(1, len(headings)):
        names[place] = names[place] or names[place - 1]  # a name may be merged over its columns
    runs = [(name, list(places)) for name, places in groupby(range(len(headings)), names.__getitem__) if name]
    if runs and runs[0][1][0] == 0:
        del runs[0]
    kinds = {tuple(level_key(headings[place]) for place in places) for _, places in runs}
    repeated = len(runs) > 1 or sum(bool(tidy(cell)) for cell in above[1:]) > 1
    return dict(runs) if len(kinds) == 1 and repeated and len(dict(runs)) == len(runs) else {}
