"""Different spellings that may mean the same level. Only the user's word makes them one."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence

from obverse.engine.tables.levels import level_key
from obverse.engine.tables.reading import Level

# Patterns match the whole of a label, as `level_key` spells it.
YES, NO = r"y|yes|true", r"n|no|false|none|never"
ANSWERS = {1.0: rf"{YES}|1|t|x|dead|died|death|deceased", 0.0: rf"{NO}|0|f|alive|living|censored"}
_SYNONYMS = (
    rf"{ANSWERS[1.0]}|pos|positive|\+",
    r"0|n|no|false|neg|negative|-",
    r"controls?|ctr?ls?|comparison|comparator|reference",
)
_GRADE = re.compile(r"\d+|[ivx]+[a-d]?|[a-d]")
_SAME = {
    "male": r"m|males|men|man|boys?",
    "female": r"f|females|women|woman|girls?",
    "black": r"(black )?(or )?african americans?|blacks",
    "white": r"whites|caucasian",
    "hispanic": r"hispanic (or )?latin[oax]|latin[oax]s?|mexican american|other hispanic|hispanics",
}
_QUALIFIERS = re.compile(
    r"\b(non ?hispanic|not hispanic( or latino)?|nh|all races|any race|includes hispanic|alone|only|stage)\b"
)
_NEGATIONS = {"non", "not", "no", "never", "un", "without", "former", "ex"}


def suggest(label: str, levels: Sequence[str]) -> str | None:
    """The one level that a label seems to mean. Codes such as 1 and 2 mean different things in each source."""
    words = _words(label)
    if not words or all(word.isdigit() for word in words):
        return None
    known = {level: other for level in levels if (other := _words(level))}
    alike = [level for level, other in known.items() if other == words] or [
        level
        for level, other in known.items()
        if (other <= words or words <= other) and not _changes_meaning(other ^ words)
    ]
    found = [level for level in alike if level_key(level) == level_key(label)] or alike
    return found[0] if len(found) == 1 else None


def _words(label: str) -> frozenset[str]:
    text = " ".join(re.findall(r"[^\W_]+|[+<>]", level_key(label)))
    text = " ".join(_QUALIFIERS.sub(" ", text).split()) or text
    return frozenset(next((word for word, same in _SAME.items() if re.fullmatch(same, text)), text).split())


def _changes_meaning(extra: frozenset[str]) -> bool:
    return bool(extra & _NEGATIONS) or any(not word.isalpha() for word in extra)


def with_match(recode: Mapping[str, Sequence[Level]], label: str, level: str) -> dict[str, list[Level]]:
    """A column's recoding, with a label, or whatever was recoded to it, now going to another level."""
    groups: dict[str, list[Level]] = {
        new: [values] if isinstance(values, Level) else list(values) for new, values in recode.items()
    }
    moved = groups.pop(label, None) or [label]
    return {**groups, level: [*groups.get(level, []), *moved]}


def look_alikes(labels: Iterable[str], levels: Iterable[Level]) -> dict[str, Level]:
    """Each label that seems to be another spelling of a level, with that level."""
    levels = list(levels)
    pairs = ((label, level) for label in labels for level in levels if _may_be_the_same(label, str(level)))
    return dict(pairs)


def _may_be_the_same(label: str, level: str) -> bool:
    one, other = level_key(label), level_key(level)
    if one == other or (one[:1].isdigit() and other[:1].isdigit()):
        return False
    if any(re.fullmatch(words, one) and re.fullmatch(words, other) for words in _SYNONYMS):
        return True
    if _words(one) == _words(other) and not _QUALIFIERS.search(f"{one} {other}".replace("stage", "").replace("-", " ")):
        return not re.search(r"-$|mexican|other", f"{one}\n{other}", re.MULTILINE)
    ours, theirs = re.findall(r"\w+|[+<>]|-$", one), re.findall(r"\w+|[+<>]|-$", other)
    if "".join(ours) == "".join(theirs):
        return True
    slips = [(word, meant) for word, meant in zip(ours, theirs, strict=False) if word != meant]
    return len(ours) == len(theirs) and len(slips) == 1 and _is_slip(*slips[0])


def _is_slip(word: str, meant: str) -> bool:
    if not (word + meant).isalpha() or word[0] != meant[0] or len(meant) < 4 or _GRADE.fullmatch(meant):
        return False
    return difflib.SequenceMatcher(None, word, meant).ratio() >= 0.8
