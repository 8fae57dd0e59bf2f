"""What a column's numbers are in, as its heading says. A mistake here scales every result."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import counted
from obverse.engine.tables.dataset import Dataset, Remark
from obverse.engine.tables.guessing.names import words_of
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.settings import Source

DAYS_IN = {"months": 30.4375, "days": 1.0, "weeks": 7.0, "years": 365.25}
CODES_FOR_UNKNOWN = (99, 888, 998, 999, 8888, 9998, 9999, 99999)
_TIMES = {"months": "months?|mos|mths?|mo$|mon$", "days": "days?", "weeks": "weeks?|wks?", "years": "years?|yrs?"}
_WORDS = {
    r"hundred thousands?|lakhs?": 10**5,
    r"millions?|millionen|millones|mio|mln": 10**6,
    r"thousands?|thous?|ths|thsd|mille|milliers|tausend|tsd|tusen(?:tal)?": 1000,
    r"hundreds|cent": 100,
}
_PERSON_TIME = r"person ?(years?|yrs?|months?|days?|time)|\b(p ?y(rs?|s|ears|ar)?|years|time|follow)\b"
_NUMBER = rf"(?:(10*(?: 0+)*)(?: ?(k))? ?)?(?:({'|'.join(_WORDS)}) )?"
_PER = re.compile(rf"\b(?:per|je|pour|por) {_NUMBER}")
_MULTIPLE = re.compile(
    r"(?:\bin|\bx|[×*(\[]) ?(1(?:[ ,.]?0){2,})(?![\d.,])|\b(1(?:[ ,.]?0){2,})'?s\b|(?<![\d,.])(?<!\d )(000)(?!\d)"
)


@dataclass(frozen=True)
class Unit:
    time: str | None = None
    """A key of `DAYS_IN`."""
    per: int | None = None
    """Of a rate or a proportion: 100 for a percentage."""
    multiplier: int | None = None
    """Of a count: 1,000 for one in thousands."""


def unit_of(data: Dataset, column: str) -> Unit:
    """From its heading, or else the name that the study gives it, or else what the file says of it."""
    found = data.column(column)
    said = [unit_in(text) for text in (found.heading, column, found.description)]
    per = next((one.per for one in said if one.per), None)
    # A workbook stores the cell that it shows as 12.5% as 0.125.
    if per == 100 and "sheet" in data.how_read and np.nanmax(found.cells.number, initial=0) <= 1:
        per = None
    time = next((one.time for one in said if one.time), None)
    return Unit(time, per, next((one.multiplier for one in said if one.multiplier), None))


def unit_in(heading: str) -> Unit:
    words = words_of(heading)
    # In 'os_5_year', the year is only how far it runs.
    times = [unit for unit, names in _TIMES.items() if re.search(rf"(?<!\d )(?<!per )\b({names})\b", words)]
    joined = re.fullmatch(r"(?:os|fu|surv|[dpr]fs|ttr)(month|day|week|year)s?", words)
    time = times[0] if len(times) == 1 else joined and f"{joined[1]}s"
    return Unit(time or None, _per(f"{words} "), None if _PER.search(f"{words} ") else _multiplier(heading, words))


def _per(words: str) -> int | None:
    found = max(_PER.finditer(words), key=lambda own: len(own[0]), default=None)
    if found and (found[1] or found[3]):
        per = int((found[1] or "1").replace(" ", "")) * (1000 if found[2] else 1) * (_worth(found[3] or "") or 1)
        # Only part of 10^5 or 100,000py has been understood.
        whole = found[0].endswith(" ") and not words[found.end() :][:1].isdigit()
        return per if per >= 100 and whole else None
    return 100 if re.search(r"(?<!\d )\b(percent(age)?|pct)\b", words) else None


def _multiplier(heading: str, words: str) -> int | None:
    if found := _MULTIPLE.search(heading.casefold().replace("_", " ")):
        return 1000 if found[3] else int(re.sub(r"\D", "", found[1] or found[2]))
    # Elsewhere a K may be a count of its own, or name a group.
    if found := re.search(r"\b(?:pop\w*|people|persons|person years|pyr?s?)(?: \w+)*? (10*)? ?k$", words):
        return 1000 * int(found[1] or 1)
    return _worth(words)


def _worth(words: str) -> int | None:
    return next((worth for names, worth in _WORDS.items() if re.search(rf"\b({names})\b", words)), None)


def in_units(data: Dataset, source: Source, roles: Mapping[str, str | None]) -> Dataset:
    """With counts as single people or events, and the column of the role `person_years` in years."""
    stated = {level_key(data.find(name, "multiply")): factor for name, factor in source.multiply.items()}
    factors: dict[str, float] = {}
    for column, role in {column: role for role, column in roles.items() if column}.items():
        unit = unit_of(data, data.find(column, role))
        factor: float = unit.multiplier or 1
        names = words_of(f"{column} {data.column(column).heading}")
        if role == "person_years" and unit.time and re.search(r"person|time|follow|risk", names):
            factor *= DAYS_IN[unit.time] / DAYS_IN["years"]
        factor = factors[column] = stated.get(level_key(column), factor)
        if factor != 1:
            by_heading = level_key(column) not in stated
            why = "its heading" if by_heading else "the study"
            text = f"'{column}' of {data.name} was multiplied by {factor:,.6g}, as {why} says."
            data = data.with_column(column, data.column(column).multiplied(factor))
            data = data.with_remark(Remark(text, corrects=by_heading))
    if (events := roles.get("count") or roles.get("deaths")) and (population := roles.get("person_years")):
        _require_same_span(data, source, events, population, factors)
    return data


def _require_same_span(
    data: Dataset, source: Source, events: str, population: str, factors: Mapping[str, float]
) -> None:
    """Five years' cases over one year's population make every rate five times too high."""
    headings = {column: words_of(f"{data.column(column).heading} or {column}") for column in (events, population)}
    years = {column: _years_in(heading) for column, heading in headings.items()}
    if years[population] is None and not re.search(_PERSON_TIME, headings[population]):
        years[population] = 1
    spans = {column: span for column, span in years.items() if span}
    if len(set(spans.values())) < 2:
        return
    short, long = sorted(spans, key=spans.__getitem__)
    ratio = spans[long] / spans[short]
    # A study may have made up for the span already, with or without a power of ten for the unit.
    stated = not {level_key(short), level_key(long)}.isdisjoint(map(level_key, source.multiply))
    if stated and round(np.log10(factors[short] / factors[long] / ratio), 2) % 1 == 0:
        return
    said = " and ".join(f"'{column}' {counted(span, 'year')}" for column, span in spans.items())
    problem = f"In {data.name}, the headings suggest different spans: {said}. Rates would be {ratio:.3g} times too "
    problem += "high." if short == population else "low."
    others = {name: factor for name, factor in source.multiply.items() if level_key(name) != level_key(short)}
    remedy = data.answer(f"Multiply {short} by {ratio:.3g}", {"multiply": {**others, short: factors[short] * ratio}})
    data.confirm(
        f"years of {events}", InputError(problem, data.field("person_years")), "Both cover the same years", [remedy]
    )


def _years_in(words: str) -> int | None:
    """How many years a column adds up, where its heading says."""
    if re.search(r"\b(annual|average|avg|mean|yearly|per (year|annum))\b", words):
        return 1
    if found := re.search(r"(?<!\d)((?:19|20)\d\d)(?: to | )((?:19|20)?\d\d)(?!\d)", words):
        years = (int(found[2]) - int(found[1])) % 100 + 1
        # 2019/20 is one financial year, and '2019, 65+' is no range.
        return 1 if len(found[2]) == 2 and not 2 < years <= 20 else years
    if found := re.search(r"\b(\d\d?) ?(?:years?|yrs?) (?:total|sum|count|cases|deaths|pop)", words):
        return int(found[1])
    return 1 if re.search(r"(?<!\d)(19|20)\d\d(?!\d)", words) else None


def checked_per(data: Dataset, column: str, stated: float | None) -> float:
    """What a rate or proportion is per, once the study and the heading agree."""
    if data.is_percent(column):
        return 1  # a cell with a percent sign has been read as a proportion already
    if (named := unit_of(data, column).per) and named != (stated or 1):
        problem = f"its heading says per {named:,}, but the study says per {stated or 1:,.10g}. Which is right?"
        remedy = data.answer(f"Per {named:,}", {"per": named})
        error = InputError(f"{data.name}, column '{column}': {problem}", data.field("per"))
        data.confirm(f"unit of {column}", error, f"Per {stated or 1:,.10g}", [remedy])
    return stated or 1


def require_no_codes(data: Dataset, source: Source, columns: Iterable[tuple[str, str]]) -> None:
    """Ask about a number such as 999 that stands far above the rest of its column. `columns` come with their roles."""
    for role, column in columns:
        numbers = data.column(column, role).cells.number
        coded = np.isin(numbers, CODES_FOR_UNKNOWN)
        highest = np.nanmax(numbers[~coded], initial=0)
        if highest > 0 and (coded := coded & (numbers > 1.5 * highest)).any():
            codes, recode = np.unique(numbers[coded]).astype(int).tolist(), source.stated("recode") or {}
            groups = recode.get(column, {})
            blanked = {**recode, column: {**groups, "NA": [*groups.get("NA", []), *codes]}}
            problem = f"{codes[0]} may be a code for unknown, since no other value is above {highest:g}."
            error = data.error(column, coded[data.column(column).codes], problem, role)
            remedy = data.answer("It means unknown", {"recode": blanked})
            data.confirm(f"high values of {column}", error, "It is a true value", [remedy])
