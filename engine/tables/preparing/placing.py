"""Whether each row's value lies inside some ranges of numbers, dates or codes."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Mask
from obverse.engine.base.wording import listed, quoted
from obverse.engine.tables.ages import band_of, is_age
from obverse.engine.tables.cells import Kind
from obverse.engine.tables.column import Column
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.ranges import (
    Range,
    Span,
    code_spans,
    lie_within,
    merged,
    morphology,
    parse_range,
    parse_ranges,
    share_values,
)
from obverse.engine.tables.reading import Level

OUTSIDE, INSIDE, ACROSS, UNREAD = range(4)
TOPOGRAPHY = re.compile(r"prim\w*[ _.]?site|topogra|^p?site$", re.IGNORECASE)


def place_rows(table: Dataset, name: str, texts: Sequence[Level], live: Mask) -> NDArray[np.int8]:
    column, ranges = table.column(name), parse_ranges(texts)
    if doubt := table.doubt(name):
        raise doubt
    place = _place_cells(column, name, ranges)[column.codes]
    if (across := live & (place == ACROSS)).any():
        labels = quoted(table.labels(name)[across].unique())
        problem = f"{labels} lies partly inside {listed(texts)} and partly outside. Widen or narrow the range."
        raise table.error(name, across, problem, "ranges")
    return place


def _place_cells(column: Column, name: str, ranges: list[Range]) -> NDArray[np.int8]:
    cells, scale = column.cells, ranges[0].scale
    exact, whole = merged([one.span for one in ranges]), merged([one.whole_span for one in ranges])
    place = np.full(len(cells.kind), UNREAD, np.int8)
    if scale != "code":
        values = _values(column, scale, exact)
        spans = whole if is_age(name) else exact
        inside = np.any([(lower <= values) & (values < upper) for lower, upper in spans], axis=0)
        place[~np.isnan(values)] = np.where(inside, INSIDE, OUTSIDE)[~np.isnan(values)]
    bare_sites = scale == "code" and any(map(TOPOGRAPHY.search, (name, column.heading)))
    unread = (place == UNREAD) & ~cells.are(Kind.MISSING) & (scale != "date")
    for cell, label in zip(np.flatnonzero(unread), cells.text.filter(unread).to_pylist(), strict=True):
        spans = code_spans(with_letter(label) if bare_sites else label) if scale == "code" else _number_spans(label)
        if spans:
            place[cell] = INSIDE if lie_within(spans, whole) else ACROSS if share_values(spans, whole) else OUTSIDE
    return place


def _values(column: Column, scale: str, spans: list[Span]) -> NDArray[np.float64]:
    """Each distinct cell as one point on the scale, or NaN."""
    cells = column.cells
    if scale == "date":
        return np.where(np.isnat(column.days), np.nan, column.days.astype(np.int64))
    if column.is_date:
        return np.where(np.isnat(cells.day), np.nan, cells.day.astype("datetime64[Y]").astype(np.int64) + 1970)
    known = cells.number[~np.isnan(cells.number)]
    # 80703 is the histology 8070 with its behaviour.
    if spans[0][0] >= 8000 and spans[-1][1] < 10_000 and ((known >= 80_000) & (known < 100_000)).all():
        return cells.number // 10
    return cells.number


def _number_spans(label: str) -> list[Span]:
    if (histology := morphology(label)) is not None:
        return [(histology, histology + 1)]
    if band := band_of(label):
        return [(band.lower, band.upper)]
    found = parse_range(label)
    return [found.whole_span] if found and found.scale == "number" else []


def with_letter(label: str) -> str:
    """Registries store the site C09.9 as 99, 099 or 09.9."""
    return f"C{label.replace('.', ''):0>3}" if re.fullmatch(r"\d{1,3}|\d\d?\.\d", label) else label
