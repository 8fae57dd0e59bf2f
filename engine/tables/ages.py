"""Ages and age bands, as registries spell them."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.levels import level_key

OLDEST = 125
UNKNOWN_AGES = (888, 997, 998, 999, 9999)


@dataclass(frozen=True, order=True)
class Band:
    """Ages from `lower` up to, but not including, `upper`: '15-34' is [15, 35)."""

    lower: float
    upper: float

    @property
    def label(self) -> str:
        if math.isinf(self.upper):
            return f"{self.lower:g}+"
        if self.lower % 1 or self.upper % 1:
            return f"{self.lower:g} to <{self.upper:g}"
        if self.upper == self.lower + 1:
            return f"{self.lower:g}" if self.lower else "<1"
        return f"{self.lower:g}-{self.upper - 1:g}"


_AGE = r"([0-9]{1,3}(?:\.[0-9]+)?)"
_YEARS = r"[0-9]{1,3}"
_UNITS = re.compile(r"(?<![a-z])(years? old|years? of age|years?|yrs?\.?|y|age ?groups?|age[ds]?:?)(?![a-z])|\s")
_COLUMN = re.compile(rf"[np]_?({_YEARS})(?:_({_YEARS})|_?(?:\+|plus))?")
_SINGLE = re.compile(f"({_YEARS})")
_THROUGH = re.compile(rf"(?:from)?({_YEARS})(?:-+|to|through|_|\.\.)({_YEARS})")
_UP_TO = re.compile(rf"(?:from|>=|≥)?{_AGE}(?:-|to|and|,)(?:<|under|lessthan){_AGE}")
_INTERVAL = re.compile(rf"([\[(])(-inf|-1|{_AGE})[,;](inf|{_AGE})([\])])")
_BELOW = re.compile(rf"(?:<|under|below|lessthan|youngerthan|lt){_AGE}")
_AT_MOST = re.compile(rf"(?:<=|≤|upto)({_YEARS})|({_YEARS})(?:and|or|&)(?:under|younger|below|less)")
_AT_LEAST = re.compile(rf"(?:>=|≥|ge){_AGE}|{_AGE}(?:\+|-|_?plus|(?:and|or|&)(?:over|older|above|more|up))")
_ABOVE = re.compile(rf"(?:>|over|above|olderthan|morethan)({_YEARS})")

_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_DATE = re.compile(
    rf"\d{{1,2}}[-/. ]{_MONTH}([-/. ]?\d{{2,4}})?|{_MONTH}[-/. ]?\d{{1,4}}"
    r"|(\d{4}-\d\d-\d\d|\d{1,2}[/.]\d{1,2}[/.]\d{2,4})([ t]0?0:00(:00)?)?"
)
_UNSTATED = re.compile(
    r"unk(nown)?( age)?|n_?unk|not (stated|known|recorded|available)|blank(\(s\))?|missing", re.IGNORECASE
)


def is_unstated(label: str) -> bool:
    return _UNSTATED.fullmatch(label) is not None


def is_age_in_years(name: str) -> bool:
    years = is_named(r"(\w+ )?age( ?(dx|diag\w*)| (at|in) .*| years?| yrs?)?", name)
    return years and not is_named(r".*\b(months?|weeks?|days?)\b.*", name)


def is_age(name: str) -> bool:
    return re.search(r"(?<![a-z])age|^ridage", name.casefold()) is not None


@lru_cache(4096)
def band_of(label: str) -> Band | None:
    """A label's band; an exact age such as 60.4 lies in its completed year."""
    if re.fullmatch(r"\d+\.\d+", label):
        return Band(math.floor(float(label)), math.floor(float(label)) + 1)
    return parse_band(label)


def parse_band(label: object) -> Band | None:
    """The ages that a label covers, in completed years, or None if it is no age."""
    ends = _ends(_UNITS.sub("", level_key(label)).removesuffix("()").strip("_"))
    return Band(float(ends[0]), float(ends[1])) if ends and ends[0] < ends[1] else None


def looks_like_date(label: object) -> bool:
    """Whether a spreadsheet may have turned a range into this: 5-9 becomes '9-May', and 10-14 'Oct-14'."""
    return _DATE.fullmatch(level_key(label)) is not None


def _ends(text: str) -> tuple[float, float] | None:
    if found := _SINGLE.fullmatch(text):
        return int(found[1]), int(found[1]) + 1
    if found := _THROUGH.fullmatch(text):
        return int(found[1]), int(found[2]) + 1
    if found := _UP_TO.fullmatch(text):
        return float(found[1]), float(found[2])
    if found := _COLUMN.fullmatch(text):
        # Among N0_4 ... N80_84, a lone N85 is the open last band.
        return int(found[1]), int(found[2]) + 1 if found[2] else math.inf
    if found := _BELOW.fullmatch(text):
        return 0, float(found[1])
    if found := _AT_MOST.fullmatch(text):
        return 0, int(found[1] or found[2]) + 1
    if found := _AT_LEAST.fullmatch(text):
        return float(found[1] or found[2]), math.inf
    if found := _ABOVE.fullmatch(text):
        return int(found[1]) + 1, math.inf
    if found := _INTERVAL.fullmatch(text):
        lower, upper = float(found[2]), float(found[4])
        # R and pandas cut into (14, 34], which holds the completed years 15 to 34.
        if found[1] == "(" and math.isfinite(lower):
            lower = math.floor(lower) + 1
        if found[6] == "]" and math.isfinite(upper):
            upper = math.floor(upper) + 1
        return max(lower, 0), upper
    return None
