"""When two spellings mean the same category."""

import re
import unicodedata
from functools import lru_cache

DECLARED_MISSING = "(missing)"
"""Follows the label of a value that its file declares missing."""

_SOFT_RANGE = re.compile(r"(?<=\d) ?\u00ad ?(?=\d)")
_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN_FORMS = _INVISIBLE | _FULL_WIDTH
_DASHES = dict.fromkeys(map(ord, "‐‑‒–—―−"), "-")
_WRAPPED = re.compile(r"""=?"([^"]*)"|'([^']*)'|'([\d.,]+)""")
_IDLE = re.compile(r" (?=\W)|(?<=\W) |(?<=[^\W\d])\.$")  # a space beside a mark, or a full stop after a word
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_TOTAL = re.compile(
    r"(grand |sub-?)?totals?(,? all .*)?|overall|all|both|persons"
    r"|both (sexes|genders)( combined)?|(males?|men) ?(and|&|\+) ?(females?|women)|(females?|women) and (males?|men)"
    r"|all (ages?|age groups|races?|ethnicities|origins|sexes|genders|persons|people|sites|cancers?|stages|years)"
    r"( combined| sites( combined)?|(/| and )ethnicit(y|ies)( combined)?)?( ?\(.*\))?"
    r"|all (cancer |invasive cancer )?(sites|cancers)( combined)?,? ?(but|except|excl\.?|excluding) .*"
    r"|all (invasive )?cancer (sites|types)( combined)?"
    r"|(all|total) (sub-?sites|regions|areas|states|counties|countries|registries|(sub-?)?types|histologies|grades"
    r"|periods|groups|categories|cases|population)( combined)?"
    r"|age[- ](standardi[sz]ed|adjusted)( rates?)?( ?\(.*\))?"
    r"|total[te]|totaal|(ins)?gesamt|zusammen|ensemble|i alt|yhteensä|ogółem|razem|celkem"
    r"|alle (alter|altersgruppen|leeftijden|aldre)|alla åldrar|tous (les )?[âa]ges|todas (las edades|as idades)"
    r"|tutte le età"
)


def tidy(text: str) -> str:
    """Text without stray spaces, invisible marks, or the quotes that protect a cell from a spreadsheet."""
    if "\u00ad" in text:
        text = _SOFT_RANGE.sub("-", text)  # some publishers write 45-49 with a soft hyphen
    text = " ".join(unicodedata.normalize("NFC", text).translate(_PLAIN_FORMS).split())
    wrapped = _WRAPPED.fullmatch(text)
    return wrapped[wrapped.lastindex or 0].strip() if wrapped else text


def level_text(value: object) -> str:
    """A level as people write it: 1.0 is '1'."""
    text = tidy(str(value))
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def level_key(value: object) -> str:
    """Equal for 1, 1.0 and '1', and for ' MALE ' and 'Male'; different for '007' and '7'."""
    return _key_of_text(str(value))


@lru_cache(4096)
def _key_of_text(text: str) -> str:
    return _IDLE.sub("", level_text(text).translate(_DASHES).replace("’", "'")).casefold()


def is_total(label: object) -> bool:
    """Whether a label names the sum of other rows, such as 'Total' or 'Both sexes'."""
    return _TOTAL.fullmatch(tidy(str(label)).casefold().rstrip(":*")) is not None
