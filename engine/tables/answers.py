"""Columns that answer a question with yes or no."""

import re

import numpy as np
from numpy.typing import NDArray

from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key
from obverse.engine.wording import quoted

_ANSWERS = {1.0: r"1|y|yes|t|true|x|dead|died|death|deceased", 0.0: r"0|n|no|f|false|alive|living|censored"}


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
