"""What SAS, Stata and SPSS say of a variable: its date format, its value labels and the values declared missing."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from obverse.engine.tables.ages import is_age, is_unstated, parse_band
from obverse.engine.tables.cells import Kind, read_cells
from obverse.engine.tables.levels import DECLARED_MISSING, tidy
from obverse.engine.tables.sheet import as_text, with_labels

_DAY = 86_400


class Clock(NamedTuple):
    """What a stored number counts, and what it is shown as."""

    shows: str
    seconds: float = _DAY
    """In one unit."""
    epoch: str = "1960-01-01"
    per_year: int = 0
    """Where the unit is a part of the calendar year instead."""


# pyreadstat's own lists cannot be told of months, and take the seconds of SAS's DTDATE for days.
_WIDTH = r"\d*(\.\d*)?"
_CLOCKS = {
    "SAS": {
        rf"(DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(IS|E|B)8601DN|NLDATM(DT|MD|MN|WN|YM|YQ|YR|YW)){_WIDTH}": Clock("date", 1),
        rf"(DATETIME|DATEAMPM|MDYAMPM|(IS|E|B)8601(D[TXZ]|LX)|NLDATM(AP|[LMSWZ])?|EURDFDT){_WIDTH}": Clock("moment", 1),
        rf"(TIME|HHMM|TOD|TIMEAMPM|(IS|E|B)8601TM){_WIDTH}": Clock("time", 1),
        r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]|(IS|E|B)8601DA|JULIAN"
        r"|JULDAY|YEAR|QTRR?|MONTH|MONNAME|DAY|DOWNAME|WEEKDAY|(YY)?WEEK[UVW]|NLDATE[A-Z]*|NENGO|MINGUO"
        rf"|[A-Z]{{3}}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)){_WIDTH}": Clock("date"),
    },
    "SPSS": {
        rf"([AEJS]?DATE|MOYR|QYR|WKYR){_WIDTH}": Clock("date", 1, "1582-10-14"),
        rf"(DATETIME|YMDHMS){_WIDTH}": Clock("moment", 1, "1582-10-14"),
        rf"D?TIME{_WIDTH}": Clock("time", 1),
    },
    "Stata": {
        r"%-?t?d.*": Clock("date"),
        r"%tcHH:MM(:SS)?": Clock("time", 0.001),
        r"%-?t[cC].*": Clock("moment", 0.001),
        r"%-?tw.*": Clock("date", per_year=52),
        r"%-?tm.*": Clock("date", per_year=12),
        r"%-?tq.*": Clock("date", per_year=4),
        r"%-?th.*": Clock("date", per_year=2),
    },
}
_NO_ANSWER = re.compile(
    r"(?i)\b(refus\w*|declined|(do|does|did) ?n.?t know|dk|unknown|missing|no (answer|response)|inapplicable|skip\w*"
    r"|not (asked|answered|applicable|ascertained|sure|done|tested|stated|known|recorded|reported|available))\b"
)


@dataclass(frozen=True)
class Variable:
    cells: pa.Array
    points: Mapping[float, str] = field(default_factory=dict)
    """The labels of those values that stay numbers."""


def clock_of(program: str, display: str | None) -> Clock | None:
    shown = (display or "") if program == "Stata" else (display or "").upper()
    return next((clock for pattern, clock in _CLOCKS[program].items() if re.fullmatch(pattern, shown)), None)


def read_variable(heading: str, stored: pa.Array, tags: NDArray[np.str_] | None, about: Any, program: str) -> Variable:
    """`tags` holds, for each row, the letter of a missing value such as Stata's .a, or nothing."""
    labels = {code: label for code, label in about.variable_value_labels.get(heading, {}).items() if label.strip()}
    ranges = about.missing_ranges.get(heading, ())
    clock = None if pa.types.is_string(stored.type) else clock_of(program, about.original_variable_types[heading])
    if not labels and not ranges and tags is None:
        return Variable(_as_dates(stored, clock) if clock else stored)

    values = stored.drop_null().unique().to_pylist()
    declared = [value for value in values if value != "" and any(span["lo"] <= value <= span["hi"] for span in ranges)]
    answers = list(set(values) - set(declared))
    numeric = not pa.types.is_string(stored.type) and not clock
    names, points = _split_labels(heading, answers, labels) if numeric else (labels, {})
    if clock:
        text = as_text(pa.chunked_array([_as_dates(stored, clock)]))
    else:
        text = with_labels(pa.chunked_array([stored]), names)
    if not declared and tags is None:
        return Variable(text, points)

    cells = text.cast(pa.large_string()).to_numpy(zero_copy_only=False)
    codes = stored.to_numpy(zero_copy_only=False)
    gaps = np.isin(codes, declared)
    missing = {code: _as_missing(labels.get(code) or str(code).removesuffix(".0")) for code in declared}
    cells[gaps] = [missing[code] for code in codes[gaps]]
    if tags is not None:
        for tag in np.unique(tags[tags != ""]):
            cells[tags == tag] = _as_missing(labels.get(tag) or f".{tag}")
    return Variable(pa.array(cells, pa.large_string()), points)


def _as_dates(stored: pa.Array, clock: Clock) -> pa.Array:
    counts = stored.cast(pa.float64()).to_numpy(zero_copy_only=False)
    # A code such as 99999999 lies beyond any calendar.
    unit = 366 * _DAY / clock.per_year if clock.per_year else clock.seconds
    unknown = ~(np.abs(counts) * unit < 9000 * 366 * _DAY)
    counts = np.where(unknown, 0, counts)
    if clock.per_year:
        years, part = np.divmod(counts.astype(np.int64), clock.per_year)
        start = np.datetime64(clock.epoch, "Y") + years
        step = np.timedelta64(7, "D") if clock.per_year == 52 else np.timedelta64(12 // clock.per_year, "M")
        return pa.array((start + part * step).astype("datetime64[D]"), mask=unknown)
    seconds, fraction = np.divmod(counts * clock.seconds, 1)
    microseconds = seconds.astype(np.int64) * 10**6 + np.round(fraction * 1e3).astype(np.int64) * 1000
    if clock.shows == "time":
        return pa.array(microseconds % (_DAY * 10**6), pa.time64("us"), mask=unknown)
    moments = np.datetime64(clock.epoch, "us") + microseconds
    return pa.array(moments.astype("datetime64[D]") if clock.shows == "date" else moments, mask=unknown)


def _kind(label: str) -> int:
    return int(read_cells(pa.array([label]), ".", None).kind[0])


def _as_missing(label: str) -> str:
    return label if is_unstated(tidy(label)) and _kind(label) == Kind.UNSTATED else f"{label} {DECLARED_MISSING}"


def _split_labels(
    heading: str, values: Sequence[float], labels: Mapping[Any, str]
) -> tuple[Mapping[Any, str], dict[float, str]]:
    """The labels that replace their codes, and those that only name a point of a scale, as 'None' does 0 packs."""
    used = {value: labels[value] for value in values if value in labels}
    bare = [value for value in values if value not in used or tidy(used[value]) == f"{value:g}"]
    named = {value: label for value, label in used.items() if value not in bare}
    only_none = list(named) == [0] and tidy(named[0]).casefold() == "none"
    if not bare or (len(bare) <= len(named) and not only_none):
        return labels, {}
    names, points = {}, {}
    for value, label in named.items():
        band = parse_band(label)
        if _NO_ANSWER.search(label):
            names[value] = _as_missing(label)
        elif is_age(heading) and band and band.upper - band.lower > 1:
            names[value] = label  # a top-coded age is an open band
        elif _is_on_scale(value, label, bare):
            points[float(value)] = label
        else:
            names[value] = label
    return names, points


def _is_on_scale(value: float, label: str, others: Sequence[float]) -> bool:
    """A value set apart from the others, as 888 for 'Never smoked' is, is a code and no amount."""
    if re.search(rf"(?<![\d.]){re.escape(f'{value:g}')}(?!\d)", label):
        return _kind(label) != Kind.WITHHELD
    if _kind(label) in (Kind.MISSING, Kind.UNSTATED, Kind.WITHHELD) and tidy(label).casefold() != "none":
        return False
    if value == 0:
        return True
    if value < 0 <= min(others) or re.fullmatch(r"9+[6-9]|88+", f"{value:.0f}") or tidy(label).casefold() == "none":
        return False
    step = np.diff(sorted(others)).max(initial=1)
    return bool(min(others) - step <= value <= max(others) + step)
