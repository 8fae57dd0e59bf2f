"""What a rate or a proportion is per. A mistake here scales every risk, so the file's own word is checked."""

import re

import numpy as np

from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import InputError
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.names import words_of

_WORDS = {"hundred thousand": 10**5, "million": 10**6, "thousand": 1000, "mille": 1000, "cent": 100}
_PER = re.compile(rf"per (?:(10*(?: 0+)*)(?: ?(k))? )?(?:({'|'.join(_WORDS)}) )?")


def named_per(data: Dataset, column: str) -> int | None:
    """As its heading says."""
    words = f"{words_of(column)} "
    found = max(_PER.finditer(words), key=lambda own: len(own[0]), default=None)
    if found and (found[1] or found[3]):
        per = int((found[1] or "1").replace(" ", "")) * (1000 if found[2] else 1) * _WORDS.get(found[3], 1)
        # Only part of 10^5, 1 lakh or 100,000py has been understood.
        return None if per < 100 or words[found.end() :][:1].isdigit() else per
    # A workbook stores the cell that it shows as 12.5% as 0.125.
    shown_so = "sheet" in data.how_read and np.nanmax(data.column(column).cells.number, initial=0) <= 1
    return 100 if re.search(r"(?<!\d )\b(percent(age)?|pct)\b", words) and not shown_so else None


def checked_per(data: Dataset, column: str, stated: float | None) -> float:
    if data.is_percent(column):
        return 1  # a cell with a percent sign has been read as a proportion already
    if (named := named_per(data, column)) and named != (stated or 1):
        raise InputError(
            f"{data.name}, column '{column}': its heading says per {named:,}, but the study says per "
            f"{stated or 1:,.10g}. Set per = {named}, or rename the column.",
            data.field("per"),
        )
    return stated or 1


def require_plausible(data: Dataset, column: str, role: str, rate: Floats) -> None:
    """A yearly rate can pass 1 in a tiny cell, but not in most of a table."""
    if 2 * np.count_nonzero(rate > 1) > np.count_nonzero(rate > 0):
        advice = "Check what the rate is per." if role == "rate" else "Check the columns' roles, and their units."
        raise data.error(
            column, rate > 1, f"this gives more than one event for each person in each year. {advice}", role
        )
