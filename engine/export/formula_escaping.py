"""Keeps users' text as text when a spreadsheet opens our CSV."""

import re
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_HARMLESS = re.compile(r"[+-]+|[+-](\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?%?")


def inert_texts(text: pa.Array) -> pa.Array:
    suspect = pc.match_substring_regex(text, r"^[^!-*0-<A-~]").fill_null(False)
    return pc.replace_with_mask(text, suspect, pa.array(map(_inert, text.filter(suspect).to_pylist()), text.type))


def inert_frame(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename(columns=_inert)
    return pd.DataFrame(frame.apply(lambda cells: cells if cells.dtype.kind in "iufb" else cells.map(_inert)))


def _inert(value: Any) -> Any:
    """Spreadsheets run CSV text that starts like a formula, unless an apostrophe comes first."""
    runs = isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value)
    return f"'{value}" if runs else value
