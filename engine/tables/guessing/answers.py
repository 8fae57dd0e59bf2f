"""Columns that answer a question with yes or no."""

import difflib
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.settings import Level

YES, NO = r"y|yes|true", r"n|no|false|none|never"
"""The words, as `level_key` spells them, that mean the same in any column."""
_ANSWERS = {1.0: rf"{YES}|1|t|x|dead|died|death|deceased", 0.0: rf"{NO}|0|f|alive|living|censored"}
_SYNONYMS = (rf"{_ANSWERS[1.0]}|pos|positive|\+", r"controls?|ctr?ls?|comparison|comparator|reference")


def answer(label: str) -> float | None:
    """1, 0, NaN for unknown, or None if it is no answer."""
    found = (value for value, words in _ANSWERS.items() if re.fullmatch(words, level_key(label)))
    return next(found, np.nan if is_unstated(label) else None)


def yes_or_no(data: Dataset, column: str, role: str) -> NDArray[np.float64]:
    """1, 0, or NaN where it is missing. Codes such as 1 and 2 mean different things in each file."""
    labels = data.labels(column, role)
    answers = list(map(answer, labels.categories))
    if unclear := [label for label, value in zip(labels.categories, answers, strict=True) if value is None]:
        problem = f"it is not clear whether {quoted(unclear, last='or')} means yes or no. Recode the column as 1 and 0."
        raise data.error(column, labels.isin(unclear), problem, role)
    return np.asarray(np.array([*answers, np.nan], float)[labels.codes])


def listed_class(data: Dataset, column: str, values: Sequence[Level], role: str) -> NDArray[np.bool_]:
    """The rows that hold one of `values`. The rest are the other class, so no other spelling may be among them."""
    whole = data.unfiltered[0] if data.unfiltered else data
    if not whole.matches(column, values, role).any():
        held = f"holds {quoted(levels)}" if len(levels := whole.labels(column).categories) else "is empty"
        raise InputError(f"'{column}' never holds {quoted(values, last='or')}; it {held}.", data.field(role))
    labels, named = data.labels(column), data.matches(column, values, role)
    rest = labels[~named].dropna().unique()
    if alike := [label for label in rest if any(_means_the_same(level_key(label), level_key(one)) for one in values)]:
        problem = f"{quoted(alike)} may mean the same as {quoted(values, last='or')}. List it too, or recode it."
        raise data.error(column, labels.isin(alike), problem, role)
    words = [label for label in rest if answer(label) is None and not label.isdecimal()]
    if words and len(words) < len(rest) and all(level_key(one).isdecimal() for one in values):
        raise data.error(column, labels.isin(words), f"{quoted(words)} is not one of its codes. Recode it.", role)
    return named


def _means_the_same(label: str, listed: str) -> bool:
    if any(re.fullmatch(words, label) and re.fullmatch(words, listed) for words in _SYNONYMS):
        return True
    words = label.isalpha() and listed.isalpha() and label[0] == listed[0] and len(listed) > 4
    return words and difflib.SequenceMatcher(None, label, listed).ratio() >= 0.8
