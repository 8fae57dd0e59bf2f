"""Columns that answer a question with yes or no."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.spellings import ANSWERS, look_alikes
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.reading import Level


def answer(label: str) -> float | None:
    """1, 0, NaN for unknown, or None if it is no answer."""
    text = re.sub(r"^[01]:(?=[a-z])", "", level_key(label))  # as cBioPortal writes 1:DECEASED
    found = (value for value, words in ANSWERS.items() if re.fullmatch(words, text))
    return next(found, np.nan if is_unstated(label) else None)


def yes_or_no(data: Dataset, column: str, role: str) -> NDArray[np.float64]:
    """1, 0, or NaN where it is missing. Codes such as 1 and 2 mean different things in each file."""
    labels = data.labels(column, role)
    if data.column(column).is_date:
        problem = (
            "these are dates, where a yes or no is needed. Under Derive, make a column by a rule: No where this one "
            "is (blank), and otherwise Yes."
        )
        raise data.error(column, ~labels.isna(), problem, role)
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
    if alike := list(look_alikes(rest, values)):
        problem = f"{quoted(alike)} may mean the same as {quoted(values, last='or')}. List it too, or recode it."
        raise data.error(column, labels.isin(alike), problem, role)
    words = [label for label in rest if answer(label) is None and not label.isdecimal()]
    if words and len(words) < len(rest) and all(level_key(one).isdecimal() for one in values):
        raise data.error(column, labels.isin(words), f"{quoted(words)} is not one of its codes. Recode it.", role)
    return named
