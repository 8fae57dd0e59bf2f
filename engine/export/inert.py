"""Keeps users' text as text when a spreadsheet opens our CSV."""

import re
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_HARMLESS = re.compile(r"[+-]+|[+-](\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?%?")


def inert_frame(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename(columns=_inert)
    return pd.DataFrame(frame.apply(lambda cells: cells if cells.dtype.kind in "iufb" else cells.map(_inert)))


def _inert(value: Any) -> Any:
    """Spreadsheets run CSV text that starts like a formula, unless an apostrophe comes first."""
    runs = isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value)
    return f"'{value}" if runs else value
