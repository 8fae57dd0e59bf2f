"""Ranges of numbers, dates and ICD codes, as users write them and as cells hold them."""

import datetime
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from obverse.engine.tables.levels import level_key

type Scale = Literal["number", "date", "code"]
type Span = tuple[float, float]
"""From the first value up to, but not including, the second."""

# Tewari et al. 2021: ICD-O-3 topography, and squamous cell histology.
PRESETS = {
    "oropharynx sites": ("C01.9", "C02.4", "C05.1-C05.2", "C09.0-C09.9", "C10.0-C10.9", "C14.2"),
    "oropharynx histology": ("8050-8076", "8078", "8083", "8084", "8094"),
}
# ICD-10 gives these no fourth character, and ICD-O only .9, so the two spellings are one site.
_UNDIVIDED = {f"c{number:02}" for number in (1, 7, 12, 19, 20, 23, 33, 37, 52, 55, 56, 58, 61, 64, 65, 66, 73)}
_DIGITS = 5
_CODE = r"[a-z]\d\d(?:\.?\d{1,3})?"
_VALUES: dict[Scale, tuple[str, str]] = {
    "date": (r"\d{4}-\d\d-\d\d",) * 2,
    "code": (_CODE, rf"{_CODE}|\d\d(?:\.\d{{1,3}})?"),
    "number": (r"-?\d+(?:\.\d+)?",) * 2,
}


@dataclass(frozen=True)
class Range:
    scale: Scale
    span: Span
    whole_span: Span
    """Where a number stands for a completed year, so that 18-69 reaches up to 70."""


def parse_ranges(texts: Sequence[object]) -> list[Range]:
    """Raises ValueError, in words for the user."""
    ranges = []
    for text in texts:
        for part in re.split(r"[,;]", str(text)):
            for one in PRESETS.get(level_key(part), [part] if part.strip() else []):
                if (found := parse_range(one)) is None:
                    raise ValueError(
                        f"'{one.strip()}' is not a range. Write it from low to high, like 2010-2016, 18+, <65, "
                        "C09.0-C09.9 or 2010-01-01 to 2016-06-30."
                    )
                ranges.append(found)
    if len({found.scale for found in ranges}) != 1:
        raise ValueError("give a column one or more ranges, all of numbers, of dates or of codes.")
    return ranges


def scale_of(text: object) -> Scale | None:
    """None for what is no range."""
    try:
        return parse_ranges([text])[0].scale
    except ValueError:
        return None


def parse_range(text: str) -> Range | None:
    text = level_key(text).replace(" ", "").replace("≥", ">=").replace("≤", "<=")
    for scale, (first, second) in _VALUES.items():
        found = re.fullmatch(rf"(>=?|<=?)?({first})(?:(?:-|to|\.\.)(<)?({second})|(\+))?", text)
        if found is None or (found[1] and (found[4] or found[5])):
            continue
        sign, low, high = found[1] or (">=" if found[5] else "to <" if found[3] else ""), found[2], found[4] or found[2]
        if scale == "code" and high[0].isdigit():
            high = low[0] + high
        try:
            spans = [_between(sign, _point(scale, low, whole), _point(scale, high, whole)) for whole in (False, True)]
        except ValueError:
            return None
        return Range(scale, *spans) if spans[0][0] < spans[0][1] else None
    return None


def _between(sign: str, low: Span, high: Span) -> Span:
    by_sign = {">=": (low[0], math.inf), ">": (low[1], math.inf), "<=": (-math.inf, low[1]), "<": (-math.inf, low[0])}
    return by_sign.get(sign, (low[0], high[0] if sign == "to <" else high[1]))


def _point(scale: Scale, text: str, whole: bool) -> Span:
    if scale == "date":
        day = (datetime.date.fromisoformat(text) - datetime.date(1970, 1, 1)).days
        return day, day + 1
    if scale == "code":
        digits = text[1:].replace(".", "")
        start = ord(text[0]) * 10**_DIGITS + int(digits.ljust(_DIGITS, "0"))
        return start, start + 10 ** (_DIGITS - len(digits))
    value = float(text)
    return value, value + 1 if whole and value.is_integer() else math.nextafter(value, math.inf)


def code_spans(label: str) -> list[Span]:
    """What a cell such as 'C09.9', 'C099', 'C09.9-Tonsil, NOS', 'Tonsil (C09)' or 'C82-86,C96' covers."""
    text = level_key(label)
    text = bracketed[1] if (bracketed := re.search(rf"\(({_CODE}[^)]*)\)$", text)) else text
    parts = re.split(r"[,+;]", text)
    if not all(re.fullmatch(rf"{_CODE}(-({_VALUES['code'][1]}))?", part) for part in parts):
        parts = [first[0]] if (first := re.match(rf"{_CODE}(-{_CODE})?(?!\d)", text)) else []
    ranges = [parse_range(f"{part}.9" if part in _UNDIVIDED else part) for part in parts]
    return [found.span for found in ranges if found]


def morphology(label: str) -> int | None:
    """The histology in a cell such as '8070/3: Squamous cell carcinoma' or 'M-8070/3'."""
    found = re.match(r"(?:m-?)?([89]\d{3})(?:/\d|(?<=m\d{4})\d|[:\- ][^\W\d]|$)", level_key(label))
    return int(found[1]) if found else None


def merged(spans: Sequence[Span]) -> list[Span]:
    """The same values, as spans that neither touch nor overlap."""
    result: list[Span] = []
    for lower, upper in sorted(spans):
        if result and lower <= result[-1][1]:
            result[-1] = result[-1][0], max(result[-1][1], upper)
        else:
            result.append((lower, upper))
    return result


def share_values(one: Sequence[Span], other: Sequence[Span]) -> bool:
    return any(lower < end and start < upper for lower, upper in one for start, end in other)


def lie_within(parts: Sequence[Span], wholes: Sequence[Span]) -> bool:
    return all(any(start <= lower and upper <= end for start, end in wholes) for lower, upper in parts)
