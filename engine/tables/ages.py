"""Ages and age bands, as registries spell them."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.levels import DECLARED_MISSING, level_key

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
# Other languages' words for what the patterns below say in English. Longer phrases come first.
_IN_ENGLISH = {
    "": r"jahren?|ans?|años?|anos?|ann[io]|år|jaar|lata?|let|vuotta|éves|лет|года?"
    r"|alter(?= ?\d)|âge|edad|idade|età|ålder|leeftijd",
    "+": r"(und|oder|et|ou|y|o|e|ed|en|of|och|og|eller|i|a|и) (älter|aelter|mehr|darüber|plus|m[áa]s|mais|più|oltre"
    r"|ouder|meer|äldre|över|over|derover|ældre|eldre|mer|więcej|více|старше)",
    "-<": r"bis unter|[àa] moins de|a menos de",
    "<": r"unter|moins de|menos de|menor(es)? de|meno di|jonger dan|onder|poniżej|alle(?= \d)",
    "<=": r"^(bis|hasta|até|fino a|jusqu'à)",
    ">=": r"^(ab|à partir de|vanaf)(?= )",
    ">": r"^(über|plus de|m[áa]s de|mais de|più di|oltre|ouder dan|över)",
    "-": r"bis|(?<= )(à|a|al|ai|do|até|hasta|till?|t/m|tot en met)(?= )",
    "from": r"^(von|de|da|dai|van|från|fra|od)(?= )",
}
_FOREIGN = [(re.compile(rf"(?<![^\W\d])(?:{words})(?![^\W\d])"), english) for english, words in _IN_ENGLISH.items()]
_EAST_ASIAN = {"歳": "", "岁": "", "歲": "", "세": "", "及以上": "+", "以上": "+", "이상": "+", "〜": "-", "~": "-"}
_JOINED = re.compile(r"(?<=[a-z])[-_.](?=[a-z])|_(?=[a-z])|(?<=[a-z])_|-(?=to|and|plus)|(?<=to)-")
_DUTCH = re.compile(rf"(?:from)?({_YEARS})tot({_YEARS})")
# The Global Burden of Disease study divides the first two years of life.
_INFANTS = {
    label: ends
    for labels, ends in (
        (("early neonatal", "0-6 days"), (0, 0.02)),
        (("late neonatal", "7-27 days"), (0.02, 0.08)),
        (("neonatal", "<28 days"), (0, 0.08)),
        (("post neonatal", "28-364 days"), (0.08, 1)),
        (("1-5 months",), (0.08, 0.5)),
        (("6-11 months",), (0.5, 1)),
        (("12-23 months", "12 to 23 months"), (1, 2)),
    )
    for label in labels
}
_COLUMN = re.compile(rf"[np]_?({_YEARS})(?:_({_YEARS})|_?(?:\+|plus))?")
_SINGLE = re.compile(f"({_YEARS})")
_THROUGH = re.compile(rf"(?:from)?({_YEARS})(?:-+|to|through|_|\.\.)({_YEARS})")
_UP_TO = re.compile(rf"(?:from|>=|≥)?{_AGE}(?:-|to|and|,)(?:<|under|lessthan){_AGE}")
_INTERVAL = re.compile(rf"([\[(])(-inf|-1|{_AGE})[,;](inf|{_AGE})([\])])")
_BELOW = re.compile(rf"(?:<|under|below|lessthan|youngerthan|lt){_AGE}")
_AT_MOST = re.compile(rf"(?:<=|≤|upto)({_YEARS})|({_YEARS})(?:and|or|&)(?:under|younger|below|less)")
_AT_LEAST = re.compile(rf"(?:>=|≥|ge){_AGE}|{_AGE}(?:\+|-|_?plus|(?:and|or|&)?(?:over|older|above|more|up))")
_ABOVE = re.compile(rf"(?:>|over|above|olderthan|morethan)({_YEARS})")

_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_DATE = re.compile(
    rf"\d{{1,2}}[-/. ]{_MONTH}([-/. ]?\d{{2,4}})?|{_MONTH}[-/. ]?\d{{1,4}}"
    r"|(\d{4}-\d\d-\d\d|\d{1,2}[/.]\d{1,2}[/.]\d{2,4})([ t]0?0:00(:00)?)?"
)
_UNSTATED = re.compile(
    r"\[?((age )?unk(nown)?( age)?|n_?unk|not (stated|known|recorded|available)|blank(\(s\))?|missing)\]?"
    r"|(alter )?unbekannt|(âge )?inconnu|(edad )?desconocid[ao]|(idade )?ignorad[ao]|onbekend|okänd|ukjent|ukendt"
    rf"|.* {re.escape(DECLARED_MISSING)}",
    re.IGNORECASE,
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
    key = level_key(label)
    ends = _ends(_bare(key)) or _INFANTS.get(key)
    if ends is None and len(key) < 50 and re.search(r"\d", key):
        ends = _ends(_bare(_in_english(key)))
    return Band(float(ends[0]), float(ends[1])) if ends and ends[0] < ends[1] else None


def calendar_span(label: str) -> Band | None:
    """Such as 2012, 2010-2014 or 2010-14."""
    found = re.fullmatch(r"((?:18|19|20)\d\d)(?:(?:-| to )((?:18|19|20)?\d\d))?", level_key(label))
    if found is None:
        return None
    first, last = int(found[1]), found[2] or found[1]
    return Band(first, (int(last) if len(last) == 4 else first + (int(last) - first) % 100) + 1)


def _bare(key: str) -> str:
    return _UNITS.sub("", key).removesuffix("()").strip("_")


def _in_english(key: str) -> str:
    """Also parts the words of a heading such as age_0_to_4."""
    key = _JOINED.sub(" ", key)
    for words, english in _FOREIGN:
        key = words.sub(english, key)
    for word, english in _EAST_ASIAN.items():
        key = key.replace(word, english)
    return key


def looks_like_date(label: object) -> bool:
    """Whether a spreadsheet may have turned a range into this: 5-9 becomes '9-May', and 10-14 'Oct-14'."""
    return _DATE.fullmatch(level_key(label)) is not None


def _ends(text: str) -> tuple[float, float] | None:
    if found := _SINGLE.fullmatch(text):
        return int(found[1]), int(found[1]) + 1
    if found := _THROUGH.fullmatch(text):
        return int(found[1]), int(found[2]) + 1
    if (found := _DUTCH.fullmatch(text)) and int(found[2]) % 5 in (0, 4):
        # The Netherlands writes '15 tot 20', and Belgium '15 tot 19', for the same five years.
        return int(found[1]), math.ceil(int(found[2]) / 5) * 5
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
