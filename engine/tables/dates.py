"""Dates, however they are spelt. The order of day and month, and a missing century, are never guessed."""

import datetime
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from obverse.engine.tables.cells import Cells, Kind, fits

_SAMPLE = 200
_TIME = r"(?i)([ t:_]|, | at )\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.?)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?$"
_NUMERIC = re.compile(r"(\d{4}|\d\d?)(?P<mark>[-/.]) ?(\d\d?)(?P=mark) ?(\d{4}|\d\d?)\.?")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_NAME, _DAY, _YEAR = r"(?P<month>[^\W\d_]{3,10})", r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|'?\d\d)"
_NAMED = [
    re.compile(rf"{_WEEKDAY}{_DAY}[-/. ]*(?:of |de )?{_NAME}[-/., ]*(?:de )?{_YEAR}"),
    re.compile(rf"{_WEEKDAY}{_NAME}[-/. ]*{_DAY}[-/., ]+{_YEAR}"),
    re.compile(rf"(?P<year>\d{{4}})[-/. ]*{_NAME}[-/. ]*{_DAY}"),
]
# In English and the main languages of European registries.
_MONTHS = [
    re.compile(pattern)
    for pattern in (
        r"jan(v|uar[yi]?|vier)?|ene(ro)?|gen(naio)?|jän(ner)?",
        r"feb(r|ruar[yi]?|rero|braio)?|f[ée]v(r|rier)?",
        r"m[aä]r(ch|z|s|ts|zo)?|mrz|mrt|maart",
        r"a[pvb]r(il|ile)?",
        r"ma[yij]|mayo|mei|mag(gio)?",
        r"jun[ei]?|juin|junio|giu(gno)?",
        r"jul[yi]?|juil(let)?|julio|lug(lio)?",
        r"aug(ust|usti|ustus)?|ao[uû]t|ago(sto)?",
        r"sep(t|tember|tembre|tiembre)?|set(tembre)?",
        r"o[ck]t(ober|obre|ubre)?|ott(obre)?",
        r"nov(ember|embre|iembre)?",
        r"d[eé][czs](ember|embre)?|dic(embre|iembre)?",
    )
]


class Written(NamedTuple):
    """A date's parts. Where `open_order` is set, the day and month may be the other way round."""

    year: int
    month: int
    day: int
    open_order: bool = False

    @property
    def order(self) -> str | None:
        """The order that this date proves."""
        if not self.open_order or max(self.day, self.month) <= 12:
            return None
        return "day first" if self.day > 12 else "month first"

    @property
    def reads_both_ways(self) -> bool:
        return self.open_order and self.order is None and self.day != self.month


def split_date(text: str) -> Written | None:
    """From a date without its time of day."""
    if found := _NUMERIC.fullmatch(text):
        first, middle, last = int(found[1]), int(found[3]), int(found[4])
        if len(found[1]) == 4:
            return Written(first, middle, last) if len(found[4]) <= 2 and first >= 1000 else None
        possible = 0 < min(first, middle) <= 12 and max(first, middle) <= 31
        return Written(last, middle, first, True) if possible and len(found[4]) > 1 else None
    for pattern in _NAMED:
        if found := pattern.fullmatch(text.casefold()):
            month = next((number for number, name in enumerate(_MONTHS, 1) if name.fullmatch(found["month"])), None)
            return Written(int(found["year"].lstrip("'")), month, int(found["day"])) if month else None
    return None


def split_dates(text: pa.Array) -> list[Written | None]:
    """Empty unless most of the first cells are dates."""
    for cells in (text[:_SAMPLE], text):
        days = pc.replace_substring_regex(cells, _TIME, "").dictionary_encode()
        written = [split_date(day) for day in days.dictionary.to_pylist()]
        if 2 * np.array([one is not None for one in written], bool)[days.indices.to_numpy()].sum() <= len(cells):
            return []
    return [written[index] for index in days.indices.to_numpy()]


def order_shown(dates: Iterable[Written | None]) -> set[str]:
    return {order for date in dates if date and (order := date.order)}


def with_dates(
    cells: Cells,
    order: str | None,
    first_year: int | None,
    elsewhere: Callable[[], set[str]],
    swapped: bool | None = None,
    typed: bool = False,
) -> Cells:
    """Mark the dates among a column's words. With no `order`, its own dates decide, or else the file's others.

    `typed` says that the file stores dates as dates, and `swapped` whether those have day and month the wrong way.
    """
    words = np.flatnonzero(cells.are(Kind.WORD))
    written = split_dates(cells.text.take(words))
    if not written:
        return cells
    distinct = set(filter(None, written))
    if order is None and any(date.reads_both_ways for date in distinct):
        shown = order_shown(distinct) or elsewhere()
        order = shown.pop() if len(shown) == 1 else None
    meanings = {None: (Kind.WORD, None)} | {date: _settle(date, order, first_year) for date in distinct}
    kind, day = cells.kind.copy(), cells.day.copy()
    kind[words] = [meanings[date][0] for date in written]
    day[words] = np.array([meanings[date][1] for date in written], "datetime64[D]")
    if swapped is not False and any(date.open_order for date in distinct):
        doubtful = _half_converted(cells.text.take(words), written, typed) & (kind[words] == Kind.DATE)
        if swapped:
            dates = day[words[doubtful]].tolist()
            day[words[doubtful]] = [date.replace(month=date.day, day=date.month) for date in dates]
        else:
            kind[words[doubtful]], day[words[doubtful]] = Kind.MAYBE_SWAPPED, np.datetime64("NaT", "D")
    return replace(cells, kind=kind, day=day)


def _half_converted(text: pa.Array, written: list[Written | None], typed: bool) -> NDArray[np.bool_]:
    """The dates whose day and month a spreadsheet may have swapped.

    One that expects the other order converts 04/03/2010 wrongly and leaves 24/03/2010 as text, so its dates have no
    day after the 12th. A few may have been typed in since. In a text file, nothing but that pattern tells of it.
    """
    converted = fits(text, r"^\d{4}-\d\d-\d\d") & np.array([date is not None for date in written])
    early = converted & np.array([date is not None and date.day <= 12 for date in written])
    doubtful = early & np.array([date is not None and date.day != date.month for date in written])
    left_as_text = all(date.order for date in written if date and date.open_order)
    suspect = early.sum() >= 0.8 * converted.sum() and (typed or (left_as_text and doubtful.sum() >= 10))
    return doubtful if suspect else np.zeros(len(written), bool)


def _settle(date: Written, order: str | None, first_year: int | None) -> tuple[Kind, str | None]:
    year, month, day = date[:3]
    if order is None and date.reads_both_ways:
        return Kind.EITHER_ORDER, None
    if date.open_order and (order or date.order) == "month first":
        month, day = day, month
    if year < 100:
        if first_year is None:
            return Kind.NO_CENTURY, None
        year = first_year + (year - first_year) % 100
    try:
        return Kind.DATE, datetime.date(year, month, day).isoformat()
    except ValueError:
        return Kind.WORD, None
